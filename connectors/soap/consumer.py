"""A SOAP service, called in mid-mapping, as a source or as a target."""

from collections.abc import AsyncGenerator
from typing import Literal

from pydantic import Field

from connectors.http.calls import CallOptions
from connectors.http.server import CONTROL
from connectors.soap import consumer_examples as examples
from connectors.soap.documents import find_operation, load_wsdl
from connectors.soap.exchange import Reply, SoapCalls
from connectors.soap.replies import read_reply, reply_groups
from connectors.soap.requests import Requests
from runtime.contracts.rows import DD_REJECT, Batch
from runtime.contracts.sources import Reader, Unreadable
from runtime.contracts.targets import Rejected, Writer
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Target
from runtime.engine.rehearsal import RehearsedRows
from runtime.engine.state_format import encode
from runtime.engine.step import Downstream, Port, Step
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Apply, Column, Operation, Term
from runtime.model.names import Names
from runtime.model.options import Name
from runtime.model.problems import DefinitionError, unknown
from runtime.model.types import ANY, INTEGER, STRING
from runtime.transformations.inlets import Inlet
from runtime.transformations.scoped import Scoped
from wsdl.description import SoapOperation
from wsdl.envelope import Version
from wsdl.tree import ShapeError

_REJECTED = Operation("is DD_REJECT", lambda flag: int(flag == DD_REJECT))
_NOT_REJECTED = Operation("not DD_REJECT", lambda flag: int(flag != DD_REJECT))


class _Consuming(CallOptions, Step):
    rehearsal = "adapts"

    wsdl: Name
    """The service's WSDL, from the project's directory. The address in it is never called."""
    operation: Name | None = None
    """The operation to call, where the WSDL has several."""
    soap: Literal["1.1", "1.2"] | None = None
    """The version of SOAP. Default: 1.1 if the WSDL offers it."""
    omit_missing: bool = False
    """Whether a column with no port is left out of the request. Otherwise that is a mistake."""

    def chosen(self, build: Builder) -> SoapOperation:
        with build.at(self.wsdl):
            description = load_wsdl(build.path(self.wsdl))
        names = list(description.operations)
        if self.operation is None and len(names) != 1:
            raise Mistake(f"set `operation` to one of the WSDL's: {', '.join(names) or 'it has none'}")
        with build.at(self.operation or self.wsdl):
            operation = find_operation(description, self.operation or names[0])
        if CONTROL.search(operation.action) or '"' in operation.action:
            raise Mistake(f"the soapAction of {operation.name} is no URI; correct the WSDL")
        if self.soap and self.soap not in operation.versions:
            raise Mistake(f"the WSDL does not offer {operation.name} in SOAP {self.soap}; remove `soap`")
        return operation

    def requests(self, build: Builder, operation: SoapOperation) -> Requests:
        return Requests(build, self.name, operation.input.views, omit_missing=self.omit_missing)

    def call(
        self, build: Builder, operation: SoapOperation, flow: Flow, rows: Term
    ) -> tuple[SoapCalls, Column]:
        version = Version.SOAP_11 if (self.soap or min(operation.versions)) == "1.1" else Version.SOAP_12
        try:
            calls = SoapCalls(build, self.name, self, operation, version)
        except ShapeError as error:
            raise Mistake(str(error)) from None
        if build.plan.rehearsal:
            build.plan.rehearsal.skip(f"{self.name}: SOAP calls")
            views = operation.output.views if operation.output else []
            widths = [bool(each.key) + len(each.parents) + len(each.columns) for each in views] or [0]
            nulls = Reply([(at, (None,) * width) for at, width in enumerate(widths)], 0)
            skipped = Operation("skipped SOAP call", lambda _: nulls, sees_nulls=True, effects=True)
            return calls, flow.compute("", Apply(skipped, (rows,), ANY))
        return calls, read_reply(flow, calls, calls.plan(build, flow, calls.request, [rows]))

    def answered(self, build: Builder, operation: SoapOperation, flow: Flow, rows: Term) -> dict[str, Flow]:
        calls, reply = self.call(build, operation, flow, rows)
        return reply_groups(build, self.name, flow, calls, reply, operation.output)


class _ForEachRow(_Consuming, Downstream, Scoped):
    groups: dict[Name, Inlet] = Field(default_factory=dict)
    """For a nested request: the input of each view. Each row of the outermost gives a call, and the others
    find it by their keys. Otherwise one row feeds every view that it has ports for."""

    def fed(self, build: Builder, operation: SoapOperation, *, drops_rejected: bool) -> tuple[Flow, Term]:
        def read(flow: Flow) -> Flow:
            if drops_rejected and flow.row_type:
                rejected = flow.fork()
                rejected.keep(Apply(_REJECTED, (flow.row_type,), INTEGER))
                build.plan.add(Target(flow.step, rejected.node, Rejected(), [flow.row_type], flow.row_type))
                flow.keep(Apply(_NOT_REJECTED, (flow.row_type,), INTEGER))
            return flow

        requests = self.requests(build, operation)
        if not self.groups:
            if "scope" in self.model_fields_set:
                raise Mistake("`scope` says how far `groups` are gathered; remove it")
            flow = read(build.input())
            return flow, requests.flat(flow)
        if self.from_ or self.inputs:
            raise Mistake("`groups` names the inputs; move `from` and `inputs` there")
        flows = {name: read(inlet.flow(build)) for name, inlet in self.groups.items()}
        return requests.nested(flows, per_transaction=self.per_transaction or build.mode != "batch")


class WebServiceConsumer(_ForEachRow):
    """Calls a SOAP operation for each row. Each view of the reply is an output group, read as `step.view`, and
    the input's ports pass through to each; a one-way operation has the group `sent`. A fault goes to the group
    `fault`, with `fault_code`, `fault_text` and `fault_detail`, or is a row error if nothing reads that. A call
    is no part of the session's transaction: it is made at least once, and never undone."""

    kind = "web_service"
    example = examples.CONSUMER

    def plan(self, build: Builder) -> dict[str, Flow]:
        operation = self.chosen(build)
        return self.answered(build, operation, *self.fed(build, operation, drops_rejected=False))


class WebServiceSource(_Consuming):
    """Calls a SOAP operation once. Its output groups are those of a `web_service` step."""

    kind = "source"
    selectors = ("calls",)
    example = examples.SOURCE

    wsdl: Name = Field(alias="calls")
    """The service's WSDL, from the project's directory. The address in it is never called."""
    request: dict[Name, Port] = Field(default_factory=dict)
    """Each column of the request, with its value: an expression of constants and parameters."""

    def plan(self, build: Builder) -> dict[str, Flow]:
        operation, nothing = self.chosen(build), {"#call": INTEGER}
        known = Names((name, None) for view in operation.input.views for name in view.columns)
        if stray := next((name for name in self.request if name not in known), None):
            raise DefinitionError(stray.place, unknown("column of the request", stray, known))
        flow = build.source(_OneCall(operation.name), nothing, nothing)
        flow.ports = Names()
        build.outputs(flow, self.request, flow)
        rows = self.requests(build, operation).flat(flow)
        return self.answered(build, operation, flow, rows)


class WebServiceTarget(_ForEachRow):
    """Calls a SOAP operation for each row, at least once. A fault is a row error. A call is no part of the
    session's transaction, and is never undone."""

    kind = "target"
    selectors = ("calls",)
    example = examples.TARGET

    wsdl: Name = Field(alias="calls")
    """The service's WSDL, from the project's directory. The address in it is never called."""

    def plan(self, build: Builder) -> Flow:
        operation = self.chosen(build)
        flow, rows = self.fed(build, operation, drops_rejected=True)
        if rehearsal := build.plan.rehearsal:
            request = flow.compute("request", Apply(Operation("SOAP request", encode), (rows,), STRING))
            shown = flow.fork()
            shown.row_type = None
            build.target(RehearsedRows(rehearsal, self.name, ["request"]), shown, [request])
            return flow
        _, reply = self.call(build, operation, flow, rows)
        called = flow.fork()
        called.row_type = None
        build.target(_Called(), called, [reply])
        return flow


class _OneCall(Reader):
    def __init__(self, operation: str) -> None:
        self._operation = operation

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        yield Batch([(1,)], [first_origin]), []

    def locate(self, number: int) -> str:
        return f"the call to {self._operation}"


class _Called(Writer):
    """The calls are made on the way here, so that a fault is one row's error and no other's call is repeated."""

    async def write(self, batch: Batch) -> int:
        return len(batch)
