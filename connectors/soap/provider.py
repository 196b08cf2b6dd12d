"""The ends of a mapping that answers one operation of a WSDL."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

from connectors.packed_groups import group_at, unpack
from connectors.soap.documents import find_operation, load_wsdl
from connectors.soap.provider_examples import FAULT_EXAMPLE, REPLY_EXAMPLE
from runtime.contracts.rows import Row
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Source
from runtime.engine.packing import pack
from runtime.engine.requests import Reply, Request
from runtime.engine.step import Downstream, Example, Step
from runtime.errors import RowError
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Apply, Column, Const, Operation, Term
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Expression, Name
from runtime.model.problems import DefinitionError, unknown
from runtime.model.types import ANY, BIGINT, INTEGER, STRING, DataType
from wsdl.description import Description, Message, SoapOperation
from wsdl.faults import shortened
from wsdl.row_views import Place, Spot
from wsdl.simple_values import simple_writer

WHOLE_REQUEST = -1
"""Stands for a view in the one row that every request has."""
PLAIN_FAULTS = ("Client", "Server")


class WsdlRequest(Request):
    """Each row holds the index of a view of the operation's input, and that view's values."""

    def __init__(self, description: Description, operation: SoapOperation) -> None:
        super().__init__({"view": BIGINT, "row": ANY}, one_way=operation.output is None)
        self.description, self.operation = description, operation


class Destination(NamedTuple):
    fault: str | None
    view: int | None
    """None for a fault with no detail."""


class WsdlReply(Reply):
    """A fault's rows begin with its code and its text."""

    def __init__(self, columns: dict[str, DataType], tag: int, destination: Destination) -> None:
        super().__init__(columns, tag, is_fault=destination.fault is not None)
        self.destination = destination


class WsdlInput(Step):
    """One request to an operation of a WSDL, checked against its schema. Each view of the body and of the
    headers is an output group, read as `step.view`; a lone view is the plain output."""

    kind: ClassVar[str] = "source"
    selectors: ClassVar[tuple[str, ...]] = ("wsdl",)
    example: ClassVar[Example] = REPLY_EXAMPLE

    wsdl: Name
    """The WSDL file, from the project's directory. Its imports must be local files."""
    operation: Name
    """The operation that this mapping answers."""
    once: Name | None = None
    """Adds a group of this name with one row for each request, for a body that is only a list."""

    def plan(self, build: Builder) -> Flow | dict[str, Flow]:
        with build.at(self.wsdl):
            description = load_wsdl(build.path(self.wsdl))
        with build.at(self.operation):
            request = WsdlRequest(description, find_operation(description, self.operation))
        flow = build.source(request, request.columns, request.columns)
        view, row = flow.ports.pop("view"), flow.ports.pop("row")
        groups = {}
        for index, each in enumerate(request.operation.input.views):
            groups[each.name] = group_at(flow, view, index)
            unpack(build, self.name, groups[each.name], row, each.columns)
        if self.once:
            if self.once in Names(groups.items()):
                raise DefinitionError(self.once.place, f"a view is named '{self.once}'; choose another name")
            groups[self.once] = group_at(flow, view, WHOLE_REQUEST)
        return groups if len(groups) > 1 else next(iter(groups.values()))


class _Answer(Downstream):
    kind: ClassVar[str] = "target"

    def _operation(self, build: Builder) -> SoapOperation | None:
        """None if the source has a problem of its own."""
        for node in build.plan.nodes:
            if isinstance(node, Source) and isinstance(node.reader, WsdlRequest):
                if node.reader.one_way:
                    raise Mistake(
                        f"{node.reader.operation.name} is one-way, so it has no answer; remove this"
                    )
                return node.reader.operation
        if any(each is None or isinstance(each, WsdlInput) for each in build.steps.values()):
            return None
        raise Mistake("this target answers a WSDL's operation; add a source with `wsdl` and `operation`")

    def _view(self, message: Message, name: Text) -> int:
        views = Names((each.name, at) for at, each in enumerate(message.views))
        if name not in views:
            raise DefinitionError(name.place, unknown("view", name, views))
        return views[name]

    def _columns(self, build: Builder, flow: Flow, message: Message, at: int) -> dict[str, Column]:
        view = message.views[at]
        place = [each for binding in message.bindings for each in sorted(binding.places, key=_index)][at]
        spots = dict(zip(reversed(list(view.columns)), reversed(place.spots), strict=False))
        known = Names(view.columns.items())
        for port in self.inputs:
            if port not in known:
                build.problems.add(port.place, unknown(f"column of {view.name}", port, known))
        columns = {}
        for name, type_ in view.columns.items():
            value: Term = Const(None, type_)
            if name in flow.ports or flow.broken:
                value = build.convert(build.column(flow, Text(name, self.name.place)), type_, self.name)
            elif _is_required(place, spots.get(name)):
                raise Mistake(f"view {view.name} needs a port '{name}'; add it under `inputs`")
            columns[name] = flow.compute(name, value)
        checked = {name: spot for name, spot in spots.items() if spot and name in flow.ports}
        if checked:
            writers = [(n, simple_writer(s.value, False), _is_required(place, s)) for n, s in checked.items()]
            check = Operation("check reply", partial(_check, writers))
            flow.keep(Apply(check, (pack([columns[name] for name in checked]),), INTEGER))
        return columns

    def _send(self, build: Builder, flow: Flow, columns: dict[str, Column], to: Destination) -> Flow:
        types = {name: column.type for name, column in columns.items()}
        return build.target(WsdlReply(types, len(build.plan.targets), to), flow, list(columns.values()))


class WsdlOutput(_Answer):
    """The rows of one view of an operation's reply: of its body or of a header. Ports are matched by name,
    and an optional column with no port is left out. Keys put each row in its parent; they are not needed
    where there is only one parent row."""

    selectors: ClassVar[tuple[str, ...]] = ("reply",)
    example: ClassVar[Example] = REPLY_EXAMPLE

    reply: Name
    """The view. Several targets may write one view."""

    def plan(self, build: Builder) -> Flow:
        flow, operation = build.input(), self._operation(build)
        if operation is None or operation.output is None:
            return flow
        view = self._view(operation.output, self.reply)
        self._send(build, flow, self._columns(build, flow, operation.output, view), Destination(None, view))
        return flow


class WsdlFault(_Answer):
    """A row that reaches this target undoes the request, and the caller gets a SOAP fault in place of the
    reply. Ports are matched by name to the columns of the fault's detail."""

    selectors: ClassVar[tuple[str, ...]] = ("fault",)
    example: ClassVar[Example] = FAULT_EXAMPLE

    fault: Name
    """A fault that the operation declares; or `Client` or `Server`, for one with no detail."""
    view: Name | None = None
    """The view of the detail to write. Default: the first."""
    code: Expression | None = None
    """`'Client'` if the caller is to blame, or with a subcode as in `'Client.NoFunds'`. Default: `'Server'`."""
    text: Expression | None = None
    """The fault's message. Default: its name."""

    def plan(self, build: Builder) -> Flow:
        flow, operation = build.input(), self._operation(build)
        if operation is None:
            return flow
        message = operation.faults.get(self.fault)
        if message is None and self.fault not in PLAIN_FAULTS:
            known = [*operation.faults, *PLAIN_FAULTS]
            raise DefinitionError(self.fault.place, unknown("fault", self.fault, known))
        if message is None and self.view:
            raise Mistake(f"a {self.fault} fault has no detail; remove `view`")
        columns = {}
        for name, written in (("fault code", self.code), ("fault text", self.text)):
            value = build.convert(build.expression(written, flow), STRING, written) if written else None
            columns[name] = flow.compute(name, value or Const(None, STRING))
        view = None
        if message:
            view = self._view(message, self.view) if self.view else 0
            columns |= self._columns(build, flow, message, view)
        return self._send(build, flow, columns, Destination(str(self.fault), view))


def _index(place: Place) -> int:
    return place.view


def _is_required(place: Place, spot: Spot | None) -> bool:
    """Whether every row of the view must have this value."""
    if spot is None or not all(each.required and not each.nillable for each in spot.way[len(place.way) :]):
        return False
    if spot.attribute:
        return spot.attribute.required
    return spot.way[-1].required and not spot.way[-1].nillable and not spot.value.default


def _check(writers: list[tuple[str, Callable[[Any], str], bool]], row: Row) -> int:
    """A value that cannot be sent fails here, as a row error that names its step."""
    for (name, write, required), value in zip(writers, row, strict=True):
        try:
            if value is not None:
                write(value)
            elif required:
                raise RowError(f"{name} is NULL, but the schema requires it")
        except ValueError as error:
            raise RowError(f"{name}: {shortened(str(value))!r} {error}") from None
    return 1
