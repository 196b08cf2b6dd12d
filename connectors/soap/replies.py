"""A consumer's replies as its output groups."""

from collections.abc import Callable
from itertools import accumulate
from operator import sub

from connectors.packed_groups import group_at
from connectors.soap.exchange import FAULT, Reply, SoapCalls
from connectors.soap.requests import Rows
from connectors.xml.groups import split
from runtime.contracts.rows import Row
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.packing import item
from runtime.engine.saved import SavedValues
from runtime.expressions.terms import Apply, Column, Const, Operation, Term
from runtime.model.document import Text
from runtime.model.types import ANY, BIGINT, STRING
from wsdl.description import Message, MessageView

_FAULT_PORTS = ("fault_code", "fault_text", "fault_detail")


def read_reply(flow: Flow, calls: SoapCalls, response: Column) -> Column:
    return flow.compute("", Apply(Operation("SOAP reply", calls.read, effects=True), (response,), ANY))


def reply_groups(
    build: Builder, step: Text, flow: Flow, calls: SoapCalls, reply: Column, message: Message | None
) -> dict[str, Flow]:
    """A group for each view, or `sent` if the operation is one-way, and `fault`."""
    rows = item(reply, 0, ANY)
    if message and any(view.key for view in message.views):
        shift = Operation("number SOAP rows", _shifter(message.views))
        rows = Apply(shift, (reply, _keys_used(build, step, flow, reply)), ANY)
    tagged = flow.expand(rows)
    view, row = flow.compute("", item(tagged, 0, BIGINT)), flow.compute("", item(tagged, 1, ANY))
    groups, first = {}, 0
    for binding in message.bindings if message else ():
        within = Apply(Operation("SOAP view", sub), (view, Const(first, BIGINT)), BIGINT)
        for name, group in split(build, step, flow, binding, within, row).items():
            groups[f"{name}_view" if name.casefold() == "fault" else name] = group
        first += len(binding.views)
    if not message:
        groups["sent"] = group_at(flow, view, 0)
    faults = groups["fault"] = group_at(flow, view, FAULT)
    for at, name in enumerate(_FAULT_PORTS):
        faults.define(name, item(row, at, STRING))
    node, plan = faults.node, build.plan
    calls.faults_are_read = lambda: node in plan.useful_nodes()
    return groups


def _shifter(views: list[MessageView]) -> Callable[[Reply, int], Rows]:
    widths = {at: bool(view.key) + len(view.parents) for at, view in enumerate(views)} | {FAULT: 0}

    def shifted(reply: Reply, used: int) -> Rows:
        before = used - reply.span
        return [
            (at, (*(key and key + before for key in row[: widths[at]]), *row[widths[at] :]))
            for at, row in reply.rows
        ]

    return shifted


def _keys_used(build: Builder, step: Text, flow: Flow, reply: Column) -> Term:
    """By this reply and those before it. A stream keeps the count between runs."""
    if build.mode != "stream":
        used = Column("", BIGINT)
        more = Operation("count SOAP keys", lambda total, each: total + each.span)
        flow.carry(used, Apply(more, (used, reply), BIGINT), Const(0, BIGINT))
        return used
    saved = build.use(SavedValues(f"soap_keys:{step}"))

    async def count(replies: list[Row]) -> list[int]:
        totals = list(accumulate((each.span for (each,) in replies), initial=saved.entries.get("used", 0)))
        saved.put("used", totals[-1])
        return totals[1:]

    return flow.fetch([reply], count)
