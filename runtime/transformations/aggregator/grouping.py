"""Brings each group's rows together, whatever their order and however many groups there are."""

import heapq
from collections.abc import Iterable, Iterator

from runtime.contracts.rows import BATCH_ROWS, Batch, Row
from runtime.engine.graph import Operator
from runtime.transformations.aggregator.adjacent import folded
from runtime.transformations.aggregator.fold import Fold, Group
from runtime.transformations.spill import batches
from runtime.transformations.spill.order import Order, ascending_key
from runtime.transformations.spill.sorting import Sorting
from runtime.transformations.spill.space import Space

_CONDENSE_ROWS = 1 << 17
_TABLE_BYTES = 100
"""What a group takes in a hash table, beside its values."""


class Grouping(Operator):
    """Three tiers, each of which sees a group's rows in their order.

    Large input is condensed by Arrow while that is exact and the result is small. Other input is folded into
    a table. The rows of groups that have no room there are sorted, and folded as they come back.
    """

    def __init__(self, fold: Fold, space: Space) -> None:
        self._fold = fold
        self._memory = space.memory // 2
        self._order = Order.ascending(fold.keys)
        self._condensing = fold.combines
        self._waiting: list[Batch] = []
        self._rows = self._bytes = self._condensed_rows = 0
        self._groups: dict[Row, Group] = {}
        self._full = any(slot.grows for slot in fold.slots)
        self._overflow = Sorting(self._order, fold.types, space, self._memory)

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        if not self._condensing:
            self._add(batch)
            return ()
        self._waiting.append(batch := batches.compact(batch, self._fold.types))
        self._rows += len(batch)
        self._bytes += batches.weight(batch)
        if self._rows >= max(_CONDENSE_ROWS, 3 * self._condensed_rows) or self._load() > self._memory:
            self._condense()
        return ()

    def finish(self, side: int) -> Iterator[Batch]:
        if self._condensing and self._condense():
            return self._order.sort(self._waiting.pop())
        fold, keys = self._fold, self._fold.keys
        overflow = folded(self._overflow.read(), fold)
        if not self._groups:
            return overflow
        held = (fold.result(self._groups[key]) for key in sorted(self._groups, key=ascending_key))
        return batches.batched(
            heapq.merge(held, batches.unbatched(overflow), key=lambda each: ascending_key(each[0][:keys]))
        )

    def _load(self) -> int:
        return 2 * self._bytes + _TABLE_BYTES * self._rows

    def _condense(self) -> bool:
        """Leaves one row for each group waiting, or passes all on to the next tier for good."""
        if fewer := self._condensed():
            self._waiting, self._bytes = [fewer], batches.weight(fewer)
            self._rows = self._condensed_rows = len(fewer)
            self._full = self._load() > self._memory // 2
            if not self._full:
                return True
        waiting, self._waiting, self._condensing = self._waiting, [], False
        for batch in waiting:
            for start in range(0, len(batch), BATCH_ROWS):
                self._add(batch.slice(start, start + BATCH_ROWS))
        return False

    def _condensed(self) -> Batch | None:
        if self._rows >= batches.LARGE and all(batch.arrays is None for batch in self._waiting):
            self._waiting = [batches.as_arrays(batches.concatenated(self._waiting), self._fold.types)]
        if all(batch.arrays is None for batch in self._waiting):
            return None
        from runtime.transformations.aggregator.condensing import condensed

        return condensed(self._waiting, self._fold)

    def _add(self, batch: Batch) -> None:
        groups, keys, fold = self._groups, self._fold.keys, self._fold
        if self._full and not groups:
            self._overflow.add(batch)
            return
        add, full = fold.add, self._full
        others = []
        group = None
        for position, (row, origin) in enumerate(zip(batch.rows, batch.origins, strict=True)):
            group = groups.get(row[:keys])
            if group is None:
                if full:
                    others.append(position)
                    continue
                group = groups[row[:keys]] = fold.begin()
            add(group, row, origin)
        if others:
            self._overflow.add(batches.taken(batch, others))
        if group and not full:
            self._full = len(groups) * (batches.size_of(group) + 2 * _TABLE_BYTES) > self._memory
