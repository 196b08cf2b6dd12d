"""Plans a mapping: each step adds its nodes through the `Builder`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from runtime.contracts.connector import Connector
from runtime.contracts.resource import Resource
from runtime.contracts.rows import DD_REJECT
from runtime.contracts.targets import Rejected, Writer
from runtime.engine.connection_names import checked_connection, chosen_names
from runtime.engine.flow import Flow
from runtime.engine.graph import Node, Source, Target
from runtime.engine.parameters import Parameters
from runtime.engine.plan import Link, Mode, Output, Plan
from runtime.engine.reuse import resolved
from runtime.engine.step import Caller, Downstream, Port, Step, kind_of, read_step
from runtime.engine.tracing import trace_rows
from runtime.engine.user_functions import call_function
from runtime.expressions.casts import cast
from runtime.expressions.checker import check, check_condition
from runtime.expressions.functions import FUNCTIONS
from runtime.expressions.scope import Mistake, Scope
from runtime.expressions.syntax import ExpressionError
from runtime.expressions.terms import Case, Column, Const, Term
from runtime.model.definitions import Mapplet, SessionTask
from runtime.model.document import NOWHERE, Table, Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, Place, Problems, unknown
from runtime.model.project import Project
from runtime.model.types import ANY, INTEGER, INVALID, STRING, DataType, Kind

R = TypeVar("R", bound=Resource)
S = TypeVar("S", bound=str)

_INVALID = Const(None, INVALID)


@dataclass
class Instance:
    """One use of a mapplet."""

    name: str
    within: tuple[Mapplet, ...]
    inputs: Callable[[Text], Flow]
    outputs: dict[str, Flow] = field(default_factory=dict)


class PortScope(Scope):
    """What the names in a step's expression mean."""

    _expanding: tuple[str, ...] = ()

    def __init__(self, build: "Builder", flow: Flow) -> None:
        self.settings = build.settings
        self.build = build
        self.flow = flow

    def name(self, name: str) -> Term:
        parameters = self.build.parameters
        if not name.startswith("$"):
            return (name not in self.flow.ports and parameters.built_in(name)) or self.flow.port(name)
        fragment = parameters.fragment(name, "expression")
        if fragment is None:
            return parameters.value(name)
        if name.casefold() in self._expanding:
            raise Mistake(f"{name} is defined by itself; break the circle")
        self._expanding += (name.casefold(),)
        term = self.build.expression(fragment, self)
        self._expanding = self._expanding[:-1]
        return term

    def call(self, prefix: str, name: str, arguments: tuple[Term, ...]) -> Term:
        if prefix == "UDF":
            return call_function(self.build, name, arguments, self.build.written_at)
        term = self.build.caller(prefix, name)(self, arguments)
        if step := self.build.steps[name]:
            self.build.plan.calls.append((term, step))
        return term

    def set_variable(self, function: str, variable: Term, value: Term | None) -> Term:
        if variable.type.kind is Kind.INVALID:
            return variable
        found = self.build.parameters.variable(variable)
        if found is None:
            raise Mistake(f"{function} takes a variable first; declare one under `variables:`")
        found.setters.add(self.flow.step)
        self.build.plan.row_by_row |= len(found.setters) > 1
        return found.setter(function, value, self.flow.row_type, self.settings)

    def running(self, initial: object, update: Callable[[Term], Term]) -> Term:
        column = Column("", ANY)
        self.flow.carry(column, update(column), Const(initial, ANY))
        return column


class Builder:
    """Its methods report a problem and carry on where they can, so that one check finds them all."""

    def __init__(
        self,
        project: Project,
        plan: Plan,
        parameters: Parameters,
        problems: Problems,
        task: SessionTask | None,
    ) -> None:
        self.project = project
        self.plan = plan
        self.settings = plan.settings
        self.parameters = parameters
        self.run = parameters.facts
        self.problems = problems
        self.task = task or SessionTask(session=Text(""))
        self.memory = self.task.memory
        self.steps: Names[Step | None] = Names()
        """None stands for a step that is invalid."""
        self.step: Step
        """The one being planned."""
        self.instance: Instance | None = None
        """Set while the steps are a mapplet's."""
        self.written_at = NOWHERE
        """The place of the expression being checked."""
        self._outputs: Names[Flow | dict[str, Flow]] = Names()
        self._callers: Names[Caller] = Names()
        self._above: str | None = None

    @property
    def mode(self) -> Mode:
        """Known to every step but a source, since sources are planned first."""
        return self.plan.mode

    def add_steps(self, owner: Mapplet) -> None:
        with self.parameters.declaring(owner, self._prefixes(owner)):
            self._add_steps(owner)

    def _prefixes(self, owner: Mapplet) -> list[str]:
        """What a parameter file may call a mapplet: by this use of it, or by its own name."""
        if self.instance is None:
            return []
        mapplets = (each for folder in self.project.folders.values() for each in folder.mapplets.items())
        return [self.instance.name, *(name for name, each in mapplets if each is owner)]

    def _add_steps(self, owner: Mapplet) -> None:
        for raw in owner.steps:
            self._read_step(raw, owner.place)
        steps = {name: step for name, step in self.steps.items() if step is not None}
        if self.instance is None:
            self.plan.steps = {str(name): step for name, step in steps.items()}
        for name, step in steps.items():
            if step.kind == "source":
                self._add_step(name, step)
        for name, step in steps.items():
            if step.called_as:
                self.step, self._callers[name] = step, lambda *_: _INVALID
                with self.problems.collect(), self.at(step.name):
                    self.admit(step)
                    self._callers[name] = step.declare(self)
        for name in self.steps:
            if name not in self._callers:
                if name not in self._outputs:
                    self._add_step(name, steps.get(name))
                self._above = name

    def _read_step(self, raw: Any, within: Place) -> None:
        name = next(iter(raw.values()), None) if isinstance(raw, dict) else None
        registry, step = self.project.registry, None
        with self.problems.collect():
            kind = kind_of(raw, registry, within)
            if isinstance(name := raw[kind], Text):
                full_name = Text(f"{self.instance.name}.{name}", name.place) if self.instance else name
                self.plan.places[str(full_name)] = name.place
                raw = resolved(raw, kind, Names(self.task.overrides.items()).get(full_name), self.project)
                raw = Table.at(raw.place, {**raw, **dict(chosen_names(self, raw)), kind: full_name})
            step = read_step(raw, kind, registry)
        if isinstance(name, Text) and name in self.steps:
            self.problems.add(name.place, f"there is already a step named '{name}'; rename one")
            name = step = None
        self.steps[name if isinstance(name, Text) else f"#{len(self.steps)}"] = step
        if isinstance(table := getattr(step, "table", None), str):
            self.parameters.define(f"$PM{name}@TableName", Const(str(table), STRING))

    def _add_step(self, name: str, step: Step | None) -> None:
        output: Flow | dict[str, Flow] = self._broken(name)
        if step is not None:
            self.step = step
            with self.problems.collect(), self.at(step.name):
                output = self.plan_step(step)
                for group, flow in ({"": output} if isinstance(output, Flow) else output).items():
                    reference = f"{step.name}.{group}" if group else str(step.name)
                    self.plan.outputs.append(Output(step, reference, flow.node, flow.ports.copy()))
            if self.task.tracing == "verbose_data" and step.kind != "target":
                trace_rows(output)
        self._outputs[name] = output

    def plan_step(self, step: Step) -> Flow | dict[str, Flow]:
        """Adds the step's nodes. A subclass may give other flows in its place."""
        self.admit(step)
        return step.plan(self)

    def admit(self, step: Step) -> None:
        """Raises Mistake for a step that this kind of plan cannot have."""
        if self.plan.rehearsal and step.rehearsal is None:
            raise Mistake(
                f"'{step.name}' cannot be rehearsed, since it would change what a real run finds;"
                " give the session another source, or run it on a copy"
            )

    def caller(self, prefix: str, name: str) -> Caller:
        """Raises Mistake."""
        if name in self.steps and self.steps[name] is None:
            return lambda *_: _INVALID
        known = Names(
            (n, self._callers[n])
            for n, s in self.steps.items()
            if n in self._callers and s and s.called_as == prefix
        )
        if name not in known:
            raise Mistake(unknown(f"unconnected step for :{prefix}", name, known))
        called, uses = self.steps[name], self.plan.uses
        uses.setdefault(str(self.step.name), []).extend(uses.get(called.name, ()) if called else ())
        self._link(name, "", is_call=True)
        return known[name]

    def _link(self, source: str, group: str, *, is_call: bool = False) -> None:
        if self.instance is None:
            spelled = str(self.steps.spelling(source))
            self.plan.links.append(Link(spelled, str(group), str(self.step.name), is_call))

    @contextmanager
    def at(self, text: Text) -> Iterator[None]:
        """Gives a Mistake the place of `text`."""
        try:
            yield
        except Mistake as mistake:
            raise DefinitionError(text.place, str(mistake)) from None

    def flow(self, reference: Text) -> Flow:
        """The output of an earlier step, or of its group when written `step.group`."""
        name, _, group = (reference, "", "") if reference in self.steps else reference.rpartition(".")
        with self.problems.collect(), self.at(reference):
            if name not in self.steps:
                raise Mistake(unknown("step", name or reference, self.steps))
            if name not in self._outputs:
                raise Mistake(f"step '{name}' is not above this one; move it up")
            output = self._outputs[name]
            self._link(name, group)
            if isinstance(output, Flow):
                if group and not output.broken:
                    raise Mistake(f"step '{name}' has no groups; write {name}")
                return output.fork(str(self.step.name))
            groups = Names(output.items())
            if not group:
                choices = ", ".join(f"{name}.{each}" for each in groups)
                raise Mistake(f"step '{name}' has several outputs; set `from:` to one of {choices}")
            if group not in groups:
                raise Mistake(unknown(f"group of {name}", group, groups))
            return groups[group].fork(str(self.step.name))
        return self._broken(self.step.name)

    def input(self) -> Flow:
        """What the step reads: `from:` or the step above, with `inputs:` applied."""
        step = self.step
        assert isinstance(step, Downstream)
        references = step.from_ or ([Text(self._above, step.name.place)] if self._above else [])
        if not references:
            self.problems.add(step.name.place, f"'{step.name}' has nothing to read; put a source above it")
            return self._broken(step.name)
        return self.linked(references, step.inputs)

    def linked(self, references: list[Text], inputs: Mapping[Text, Port]) -> Flow:
        branches = Names((reference, self.flow(reference)) for reference in references)
        flow = branches[references[0]].fork()
        flow.inputs = branches
        for reference in references[1:]:
            with self.problems.collect(), self.at(reference):
                flow.join_branch(branches[reference].fork(str(reference)))
                continue
            flow.broken = True
        for name, value in [(name, self._input_port(port, flow)) for name, port in inputs.items()]:
            flow.define(name, value)
        return flow

    def _input_port(self, port: Port, flow: Flow) -> Term:
        value = self.port(port, flow)
        if port.default is None:
            return value
        column, default = flow.compute("", value), self._default(port.default, value.type, flow)
        missing = FUNCTIONS["ISNULL"].bind((column,), PortScope(self, flow))
        return Case(
            ((missing, default),), column, default.type if value.type.kind is Kind.NULL else value.type
        )

    def _default(self, text: Text, type_: DataType, scope: Flow | Scope) -> Term:
        default = self.expression(text, scope)
        return default if type_.kind is Kind.NULL else self.convert(default, type_, text)

    def outputs(self, flow: Flow, ports: Mapping[Text, Port], scope: Flow | Scope) -> None:
        """Adds a step's own ports to `flow`. None of them can read another."""
        values = {name: self.port(port, scope) for name, port in ports.items()}
        defaults = {
            name: self._default(port.default, values[name].type, scope)
            for name, port in ports.items()
            if port.default is not None
        }
        for name, value in values.items():
            if name in defaults:
                flow.define_with_fallback(name, value, defaults[name])
            else:
                flow.define(name, value)

    def expression(self, text: Text, scope: Flow | Scope) -> Term:
        return self._checked(check, text, scope)

    def condition(self, text: Text, scope: Flow | Scope) -> Term:
        return self._checked(check_condition, text, scope)

    def port(self, port: Port, scope: Flow | Scope) -> Term:
        value = self.expression(port.expr, scope)
        return value if port.type is None else self.convert(value, port.type, port.expr)

    def convert(self, value: Term, declared: DataType, where: Text) -> Term:
        with self.problems.collect(), self.at(where):
            return cast(value, self.settings.carried(declared), self.settings)
        return _INVALID

    def column(self, flow: Flow, name: Text) -> Column:
        with self.problems.collect(), self.at(name):
            return flow.port(name)
        return Column(name, INVALID)

    def columns(self, flow: Flow, names: Iterable[str]) -> list[Column]:
        texts = [Text(name, getattr(name, "place", self.step.name.place)) for name in names]
        seen: Names[None] = Names()
        for text in texts:
            if text in seen:
                self.problems.add(text.place, f"'{text}' is listed twice; keep one")
            seen[text] = None
        return [self.column(flow, text) for text in texts]

    def source(
        self, reader: Resource, delivered: Mapping[S, DataType], declared: Mapping[S, DataType]
    ) -> Flow:
        """Rows arrive in the `delivered` types, and each is converted to the `declared` ones or is an error."""
        step = self.step.name
        columns = [Column(str(name), type_) for name, type_ in delivered.items()]
        flow = Flow(self.plan, str(step), self.plan.add(Source(str(step), reader, columns)), Names())
        for column, name in zip(columns, declared, strict=True):
            where = name if isinstance(name, Text) else step
            if name in flow.ports:
                self.problems.add(where.place, f"column '{name}' is declared twice, since names ignore case")
            flow.define(name, self.convert(column, declared[name], where), checked=True)
        return flow

    def target(self, writer: Writer, flow: Flow, columns: list[Column]) -> Flow:
        """Gives the flow on, so that the next step reads the same rows."""
        if (rehearsal := self.plan.rehearsal) and (writer.connection or flow.step not in rehearsal.outputs):
            raise Mistake(f"'{flow.step}' has no file to be rehearsed into; run it on a copy")
        accepted = flow.fork()
        if flow.row_type:
            rejected = flow.fork()
            flagged = flow.row_type, Const(DD_REJECT, INTEGER)
            rejected.keep(FUNCTIONS["="].bind(flagged, PortScope(self, flow)))
            accepted.keep(FUNCTIONS["<>"].bind(flagged, PortScope(self, flow)))
        self.plan.add(Target(flow.step, accepted.node, writer, columns, flow.row_type))
        if flow.row_type:
            self.plan.add(Target(flow.step, rejected.node, Rejected(), list(columns), flow.row_type))
        return flow

    def use(self, resource: R) -> R:
        """Has the session open and close a resource."""
        if self.plan.stand_in:
            resource = self.plan.stand_in(resource)  # type: ignore[assignment]
        self.plan.resources.append(resource)
        self.plan.uses.setdefault(str(self.step.name), []).append(resource)
        return resource

    def path(self, written: Text) -> Path:
        with self.at(written):
            return self.parameters.path(written)

    def connection(self, name: Text, needed: type[Connector]) -> str:
        """Checks that a connection exists and suits the step, and gives its name as `wsh.yaml` spells it."""
        return checked_connection(self, name, needed)

    def _checked(self, checker: Callable[[str, Scope], Term], text: Text, scope: Flow | Scope) -> Term:
        outer, self.written_at = self.written_at, text.place
        try:
            return checker(text, PortScope(self, scope) if isinstance(scope, Flow) else scope)
        except ExpressionError as error:
            for offset, message in error.findings:
                self.problems.add(text.place_at(offset), message)
            return _INVALID
        finally:
            self.written_at = outer

    def _broken(self, step: str) -> Flow:
        return Flow(self.plan, step, Node(step), Names(), broken=True)
