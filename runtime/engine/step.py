"""How a step is declared."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from runtime.engine.flow import Flow
from runtime.expressions.scope import Scope
from runtime.expressions.terms import Term
from runtime.model.document import Table
from runtime.model.options import Expression, Name, OneOrMore, Options, PortType
from runtime.model.problems import DefinitionError, Place, unknown
from runtime.registry import Registry

if TYPE_CHECKING:
    from runtime.engine.builder import Builder


class Port(Options):
    """A computed port: an expression alone, or with the keys below."""

    shorthand = "expr"

    expr: Expression
    type: PortType | None = None
    """The value is converted to this. Default: the expression's own type."""
    default: Expression | None = None
    """For an input, what stands in for NULL. For an output, what stands in for an error."""
    description: str = ""


@dataclass(frozen=True)
class Example:
    """Shown in the reference, and run as a test on the connections `dwh` (SQLite) and `events`."""

    steps: str
    """A mapping's steps, as YAML."""
    gives: str
    """The lines of `out.csv`, or of the result of `query` as CSV without a header."""
    files: Mapping[str, str] = field(default_factory=dict)
    sql: str = ""
    """Statements run first, separated by semicolons."""
    query: str = ""
    needs_postgres: bool = False
    """`dwh` is then PostgreSQL, and `sql` is one statement."""
    runs: tuple[str, ...] = ("f/w",)
    """The workflows to run, in order. `f/w` has one session, of `steps`; `files` may define others."""


Caller = Callable[[Scope, tuple[Term, ...]], Term]


class Step(Options):
    """One transformation, source or target. A subclass's docstring and fields are its reference page."""

    kind: ClassVar[str]
    """The key that names the step, as `filter` does in `filter: fil_large`."""
    selectors: ClassVar[tuple[str, ...]] = ()
    """Where several classes share a kind: the keys that choose this one, as `file` does for a source."""

    formats: ClassVar[tuple[str, ...]] = ()
    """Where several classes share selectors too: the values of their `format` key that choose this one."""
    default_format: ClassVar[bool] = False
    example: ClassVar[Example]
    rehearsal: ClassVar[Literal["runs", "adapts"] | None] = None
    """`runs` if it changes nothing outside the session; `adapts` if its plan honours `Plan.rehearsal`.
    A rehearsal refuses any other step."""

    name: Name
    description: str = ""

    @abstractmethod
    def plan(self, build: "Builder") -> Flow | dict[str, Flow]:
        """Adds the step's work to the plan, with no I/O, and gives its output or its output groups."""

    @property
    def called_as(self) -> str | None:
        """The prefix, such as `LKP`, of a step that is unconnected: it has no input, and expressions call it."""
        return None

    def declare(self, build: "Builder") -> Caller:
        """Takes the place of `plan` for an unconnected step. The caller raises Mistake for wrong arguments."""
        raise NotImplementedError


class Downstream(Step):
    """A step that reads one flow of rows."""

    from_: OneOrMore[Name] = Field(default_factory=list, alias="from")
    """The step or `step.group` to read. Default: the step above. Several passive branches of one
    pipeline may be named; `step.port` then tells namesakes apart."""
    inputs: dict[Name, Port] = Field(default_factory=dict)
    """Renames or converts ports on the way in. Each expression reads the incoming ports."""


def kind_of(raw: Any, registry: Registry, within: Place) -> str:
    if not isinstance(raw, Table) or not raw:
        raise DefinitionError(
            getattr(raw, "place", within), "a step begins with its kind and name, as in `- filter: fil_large`"
        )
    kind = next((key for key in raw if key in registry.steps), None)
    if kind is None:
        raise DefinitionError(raw.place, unknown("kind of step", next(iter(raw)), registry.steps))
    return kind


def read_step(raw: Table, kind: str, registry: Registry) -> Step:
    """Validates a step as it was written. Raises InvalidProjectError."""
    if "name" in raw:
        raise DefinitionError(raw.key("name").place, f"remove 'name'; the step is named by `{kind}: NAME`")
    options = Table.at(raw.place, {"name" if key == kind else key: value for key, value in raw.items()})
    classes = registry.candidates(kind, options)
    chosen = [each for each in classes if any(key in options for key in each.selectors)]
    chosen = chosen or [each for each in classes if not each.selectors]
    if formats := {name: each for each in chosen for name in each.formats}:
        wanted = options.get("format") or next(name for name in formats if formats[name].default_format)
        if not isinstance(wanted, str) or wanted not in formats:
            raise DefinitionError(
                getattr(wanted, "place", raw.place), unknown("format", str(wanted), formats)
            )
        chosen = [formats[wanted]]
    if chosen:
        return chosen[0].read(options)
    selectors = [key for each in classes for key in each.selectors]
    known = {key for each in classes for key in each.key_names()}
    if stray := next((key for key in options if key not in known), None):
        raise DefinitionError(raw.key(stray).place, unknown("key", stray, known))
    raise DefinitionError(raw.place, f"a {kind} needs one of the keys {', '.join(selectors)}; add one")
