"""The values of a mapping's parameters and variables for one run."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from runtime.contracts.resource import Resource, Session
from runtime.engine.given_values import Given, is_null, looks_secret, shown
from runtime.engine.run_facts import RunFacts
from runtime.engine.variables import MappingVariable
from runtime.errors import RowError, UsageError
from runtime.expressions.casts import converter
from runtime.expressions.scope import Mistake
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Const, Term
from runtime.model.definitions import Mapplet, Parameter, Variable
from runtime.model.directories import REFERENCE, SESSION_PARAMETER, Directories
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from runtime.model.types import ANY, STRING, DataType, Kind

_DECLARABLE = re.compile(rf"\$\$\w+|{SESSION_PARAMETER.pattern}")
_TYPE_DEFAULTS = {Kind.STRING: "", Kind.BINARY: b"", Kind.DATETIME: datetime(1753, 1, 1)}
_SLASHED_DATE = re.compile(r"\s*(\d\d?)/(\d\d?)/(\d{4}|\d\d)(?:\s+(\d\d?)(:\d\d)(:\d\d(?:\.\d+)?)?)?\s*")
_UNSET = "_"
"""Stands for a value while a mapping is only being checked."""

path_filler: ContextVar[Callable[[str], str]] = ContextVar("path_filler", default=str)
"""Lets whoever runs a workflow fill patterns of their own in its steps' paths. It must add no directory."""


@dataclass(frozen=True)
class Values:
    """What a run brings to its plan."""

    given: Names[str] | None = None
    """None when the mapping is only being checked."""
    saved: dict[str, Any] = field(default_factory=dict)
    """Variables as the last run left them, by their names in small letters."""
    built_in: Names[Const] = field(default_factory=Names)
    facts: RunFacts = field(default_factory=RunFacts)
    side_by_side: bool = False
    """A first plan has shown that its branches cannot be spliced."""


class Preset(Given):
    """From an environment's overlay. It is there at every run, so it must not reset a saved variable."""

    __slots__ = ()


class Origins(Resource):
    """Tells the session's log where each value came from."""

    def __init__(self) -> None:
        self.values: Names[tuple[str, str]] = Names()

    def note(self, name: str, value: str, otherwise: str = "the call") -> None:
        self.values[name] = shown(name, value), value.origin if isinstance(value, Given) else otherwise

    async def open(self, session: Session) -> None:
        for name, (value, origin) in self.values.items():
            session.log.info("parameter", name=str(name), value=value, origin=origin)


class Parameters:
    def __init__(
        self, values: Values, settings: Settings, problems: Problems, directories: Directories
    ) -> None:
        self._run = values
        self.facts = values.facts
        self._given = values.given or Names()
        self._settings = settings
        self._problems = problems
        self._directories = directories
        self._values = values.built_in.copy()
        self._texts: Names[str] = Names()
        self._fragments: Names[tuple[str, Text | None]] = Names()
        self._settable: Names[None] = Names()
        self._mapplets_own: Names[None] = Names()
        self.variables: list[MappingVariable] = []
        self.origins = Origins()

    @property
    def declared(self) -> list[str]:
        """With the session parameters in use."""
        return list(self._settable)

    @property
    def checking(self) -> bool:
        return self._run.given is None

    @contextmanager
    def declaring(self, owner: Mapplet, prefixes: Sequence[str] = ()) -> Iterator[None]:
        """A mapplet's names join the mapping's, which keeps any that both declare.

        A parameter given as `prefix.$$name` has that value for this mapplet alone.
        """
        for name in owner.parameters.keys() & owner.variables.keys():
            self._problems.add(name.place, f"{name} is both a parameter and a variable; keep one")
        outer = self._values.copy(), self._texts.copy(), self._fragments.copy()
        own: list[str] = []
        declarations: dict[Text, Parameter | Variable] = {**owner.parameters, **owner.variables}
        for name, declaration in declarations.items():
            if not _DECLARABLE.fullmatch(name):
                self._problems.add(name.place, f"this name begins with $$; write $${name.lstrip('$')}")
            spellings = [*(f"{prefix}.{name}" for prefix in prefixes), str(name)]
            self._settable.update(dict.fromkeys(spellings))
            spelling = next((each for each in spellings if each in self._given), name)
            is_new = name not in self._texts or name in self._mapplets_own
            if isinstance(declaration, Variable):
                if is_new:
                    self._declare_variable(name, declaration, spelling)
            elif is_new or spelling != name:
                self._declare_parameter(name, declaration, spelling)
                own += [name] if spelling != name else []
            self._mapplets_own.pop(name, None)
        try:
            yield
        finally:
            for each in own:
                self._restore(each, *outer)

    def _restore(
        self, name: str, values: Names[Const], texts: Names[str], fragments: Names[tuple[str, Text | None]]
    ) -> None:
        if name not in texts:
            self._mapplets_own[name] = None
            return
        self._texts[name] = texts[name]
        self._fragments.pop(name, None)
        if name in fragments:
            self._fragments[name] = fragments[name]
        else:
            self._values[name] = values[name]

    def _declare_parameter(self, name: Text, parameter: Parameter, spelling: str) -> None:
        given = self._given.get(spelling)
        text = parameter.default if given is None else given
        by_type = text is None and not self.checking
        if by_type and not self._settings.powercenter:
            raise UsageError(f"parameter {name} has no default; pass --param '{name}=VALUE'")
        if parameter.fragment:
            if isinstance(given, Given) and not given.trusted:
                raise UsageError(
                    f"{name} is an {parameter.fragment} fragment, which {given.origin} may not set; "
                    "put it in a parameter file in the project, or ask an administrator"
                )
            text = "" if by_type else text
            place = getattr(text, "place", name.place)
            self._fragments[name] = parameter.fragment, None if text is None else Text(text, place)
        else:
            self._fragments.pop(name, None)
            value = self._type_default(parameter.type) if by_type else self._read(name, text, parameter.type)
            self._values[name], text = value, str(value.value) if by_type else text
        self._texts[name] = _UNSET if text is None else text
        default = "its type's default" if by_type else "its default"
        self.origins.note(spelling, self._texts[name], default if given is None else "the call")

    def _declare_variable(self, name: Text, variable: Variable, spelling: str) -> None:
        type_, saved = self._settings.carried(variable.type), self._run.saved.get(name.casefold())
        if variable.aggregation == "count" and type_.kind is not Kind.INTEGER:
            self._problems.add(name.place, f"{name} is a count; give it the type integer or bigint")
        # A blank line in a file must not wipe out a saved high-water mark.
        given = None if is_null(self._given.get(spelling)) else self._given.get(spelling)
        if saved is not None and isinstance(given, Preset):
            given = None
        if given is not None:
            start, origin = self._read(name, given, type_), "the call"
        elif saved is not None:
            start, origin = self._read(name, saved, type_, ANY), "the last run"
        elif variable.initial is not None:
            start, origin = self._read(name, variable.initial, type_), "its initial value"
        else:
            start, origin = self._type_default(type_), "its type's default"
        self._values[name], self._texts[name] = start, str(start.value)
        self.origins.note(spelling, self._texts[name] if given is None else given, origin)
        overridden = given is not None and not isinstance(given, Preset)
        self.variables.append(
            MappingVariable(name, variable.aggregation, start, saved, overridden=overridden)
        )

    def _type_default(self, declared: DataType) -> Const:
        type_ = self._settings.carried(declared)
        return Const(converter(ANY, type_, self._settings)(_TYPE_DEFAULTS.get(type_.kind, 0)), type_)

    def _read(self, name: str, value: Any, declared: DataType, held_as: DataType = STRING) -> Const:
        settings, carried = self._settings, self._settings.carried(declared)
        if is_null(value):
            return Const(None, carried)
        plain = str(value) if isinstance(value, str) else value
        slashed = carried.kind is Kind.DATETIME and (settings.powercenter or getattr(value, "in_file", False))
        if slashed and isinstance(plain, str):
            plain = _iso_date(plain)
        # A mistyped value is refused under either semantics.
        strict = Settings(False, settings.high_precision, settings.time_zone)
        try:
            return Const(converter(held_as, carried, strict)(plain), carried)
        except (RowError, Mistake) as error:
            cause = f"the value is no {declared}" if looks_secret(name, str(value)) else str(error)
            if not isinstance(value, Text):
                source = f" (from {value.origin})" if isinstance(value, Given) else ""
                raise UsageError(f"{name}: {cause}{source}") from None
            self._problems.add(value.place, f"{name}: {cause}")
            return Const(None, carried)

    def value(self, name: str) -> Const:
        """Raises Mistake."""
        if name in self._fragments:
            raise Mistake(f"{name} is an {self._fragments[name][0]} fragment, and a value is needed here")
        if name in self._values:
            return self._values[name]
        if name in self._directories.configured:
            text = self._given.get(name) or Given(self._directories.configured[name], "wsh.yaml")
            self.origins.note(name, text)
            return Const(str(text), STRING)
        if SESSION_PARAMETER.match(name) or (name in self._given and not name.startswith("$$")):
            text = self._undeclared(name)
            return Const(None if is_null(text) else str(text), STRING)
        raise Mistake(unknown("parameter", name, self._texts if name.startswith("$$") else self._values))

    def _undeclared(self, name: str) -> str:
        self._settable[name] = None
        if self.checking:
            return _UNSET
        if name not in self._given:
            raise Mistake(
                f"{name} has no value; set it in the parameter file, or pass --param '{name}=VALUE'"
            )
        self.origins.note(name, self._given[name])
        return self._given[name]

    def text(self, name: str) -> str:
        """For a part of a path or a name. Raises Mistake."""
        value = self.value(name).value
        if value is None and not self.checking:
            raise Mistake(f"{name} is NULL, and a name or a path needs its text; give it a value")
        return str(self._texts.get(name, value))

    def connection(self, name: str) -> str | None:
        """What a connection variable holds, or None if only a run will tell. Raises Mistake."""
        is_declared = name in self._texts or name.startswith("$$")
        text = self.text(name) if is_declared else self._undeclared(name)
        return None if self.checking and text == _UNSET else str(text)

    def table(self, written: str) -> str:
        """A value may be a part of a name, or else a whole name with its schema. Raises Mistake."""

        def part(found: re.Match[str]) -> str:
            text = self.text(found[0])
            if not re.fullmatch(r"[\w$#]+(\.[\w$#]+)?" if found[0] == written else r"[\w$#]*", text):
                raise Mistake(f"{found[0]} is part of a table's name; give it letters, digits and _ alone")
            return text

        table = REFERENCE.sub(part, written)
        if table != written and table.rpartition(".")[2].strip('"').casefold().startswith("wsh_"):
            raise Mistake(f"'{written}' leads to {table}, and the wsh_ tables are WSH's own; choose another")
        return table

    def define(self, name: str, value: Const) -> None:
        self._values[name] = value

    def built_in(self, name: str) -> Const | None:
        return self._run.built_in.get(name)

    def fragment(self, name: str, language: str = "sql") -> Text | None:
        """The text to paste, if the parameter is declared as a fragment of that language."""
        kind, text = self._fragments.get(name, (None, None))
        return None if kind != language else Text("NULL") if text is None else text

    def variable(self, term: Term) -> MappingVariable | None:
        return next((each for each in self.variables if each.start is term), None)

    def path(self, written: str) -> Path:
        """On this machine. Raises Mistake."""
        try:
            return Path(path_filler.get()(str(self._directories.path(written, self.text))))
        except UsageError as error:
            raise Mistake(str(error)) from None

    def remote_path(self, written: str) -> str:
        """On a file server, where a value cannot leave the directory written before it. Raises Mistake."""

        def filled(text: str) -> str:
            return REFERENCE.sub(lambda found: self.text(found[0]), text)

        path = filled(written)
        for found in REFERENCE.finditer(written):
            directory = posixpath.normpath(filled(written[: written.rfind("/", 0, found.start()) + 1]))
            if ".." in Path(path).parts or not Path(path).is_relative_to(directory):
                raise Mistake(f"the parameters in '{written}' lead to {path}; keep them within {directory}")
        return path_filler.get()(path)


def _iso_date(text: str) -> str:
    """From MM/DD/RR or MM/DD/YYYY, with or without a time. Other text is left as it is."""
    if not (found := _SLASHED_DATE.fullmatch(text)):
        return text
    month, day, year, hour, minutes, seconds = found.groups()
    if len(year) == 2:
        year = ("20" if year < "50" else "19") + year
    return f"{year}-{month:0>2}-{day:0>2} {hour or 0:0>2}{minutes or ':00'}{seconds or ':00'}"
