"""Output groups of a source whose rows each hold a group's index and that group's values, packed."""

from collections.abc import Mapping

from connectors.fields import delivered_types
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.packing import item
from runtime.expressions.terms import Apply, Const, Operation, Term
from runtime.model.document import Text
from runtime.model.types import BIGINT, INTEGER, DataType

_SAME = Operation("same group", lambda one, other: int(one == other))


def group_at(flow: Flow, group: Term, index: int) -> Flow:
    """The rows whose `group` is `index`."""
    chosen = flow.fork()
    chosen.keep(Apply(_SAME, (group, Const(index, BIGINT)), INTEGER))
    return chosen


def unpack(build: Builder, step: Text, flow: Flow, values: Term, declared: Mapping[str, DataType]) -> None:
    """Gives `flow` the declared ports, from the items of `values` in order."""
    for at, (port, delivered) in enumerate(delivered_types(declared).items()):
        flow.define(port, build.convert(item(values, at, delivered), declared[port], step), checked=True)
