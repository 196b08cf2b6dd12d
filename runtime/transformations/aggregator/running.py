"""Totals that a stream brings up to date with each row."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from runtime.contracts.rows import DD_INSERT, DD_UPDATE, Row
from runtime.engine.flow import Flow
from runtime.engine.graph import Assign
from runtime.errors import RowError
from runtime.expressions.rowcode import ROW_ERRORS, describe
from runtime.expressions.terms import Apply, Column, Operation
from runtime.model.types import ANY
from runtime.transformations.aggregator.calls import AggregateScope
from runtime.transformations.aggregator.fold import Slot
from runtime.transformations.aggregator.incremental import SavedGroups


def keep_running(
    flow: Flow, keys: list[Column], scope: AggregateScope, saved: SavedGroups, flag: Column
) -> None:
    """Adds each row of `flow` to its group, and sets the columns of the group's states and `flag`."""
    totals = _Totals(len(keys), [state.slot for state in scope.inner.values()], saved)
    operands = scope.operands(flow, scope.inner)
    add = Operation("running totals", totals.add, sees_nulls=True, effects=True)
    group = flow.compute("", Apply(add, (*keys, *operands.values()), ANY))
    for index, column in enumerate((*scope.inner, flag)):
        value = Apply(Operation("running total", itemgetter(index)), (group,), column.type)
        flow.node = flow.plan.add(Assign(flow.step, flow.node, column, value))


class _Totals:
    def __init__(self, keys: int, slots: Sequence[Slot], saved: SavedGroups) -> None:
        self._keys = keys
        self._slots = slots
        self._start = tuple(slot.start for slot in slots)
        self._saved = saved

    def add(self, *row: Any) -> Row:
        """Takes the keys and a value for each slot. Gives the new states and the flag."""
        key = row[: self._keys]
        before = self._saved.entries.get(key)
        states = tuple(map(_added, self._slots, before or self._start, row[self._keys :]))
        self._saved.keep(key, states)
        return *states, DD_INSERT if before is None else DD_UPDATE


def _added(slot: Slot, state: Any, value: Any) -> Any:
    try:
        return state if value is None else slot.add(state, value)
    except ROW_ERRORS as error:
        raise RowError(f"{slot.name}: {describe(error)}") from None
