"""Joins by a table of the master in memory, or by sorting both sides where the master does not fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from runtime.contracts.rows import BATCH_ROWS, Batch, Row
from runtime.engine.graph import Operator
from runtime.model.types import BIGINT, DataType
from runtime.transformations.spill import batches
from runtime.transformations.spill.order import Order, ascending_key
from runtime.transformations.spill.sorting import Sorting
from runtime.transformations.spill.space import Backlog, Space

if TYPE_CHECKING:
    from runtime.transformations.joiner.array_index import ArrayIndex

MASTER, DETAIL = 0, 1
_INDEX_BYTES = 200
"""What a master row's key and position take in the table."""
_AFTER_ALL = 1 << 62


@dataclass(frozen=True)
class Shape:
    """Each side's rows begin with the keys. An output row is the rest of the detail's, then of the master's."""

    keys: int
    master: list[DataType]
    detail: list[DataType]
    all_masters: bool
    all_details: bool

    def nulls(self, side: list[DataType]) -> Row:
        return (None,) * (len(side) - self.keys)


class Join(Operator):
    def __init__(self, shape: Shape, space: Space) -> None:
        self._shape = shape
        self._space = space
        self._masters: list[Batch] = []
        self._room = space.memory * 3 // 4
        self._early = Backlog(space, space.memory // 4)
        """Detail rows that come before the master has ended, as when both have one source."""
        self._matcher: _Table | _Merge | None = None
        self._ended: set[int] = set()

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        if isinstance(self._matcher, _Merge):
            self._matcher.add(side, batch)
        elif self._matcher:
            return self._matcher.probe(batch)
        elif side == DETAIL:
            self._early.add(batches.compact(batch, self._shape.detail))
        else:
            self._hold(batches.compact(batch, self._shape.master))
        return ()

    def finish(self, side: int) -> Iterator[Batch]:
        self._ended.add(side)
        if self._matcher is None and side == MASTER:
            self._matcher = _Table(self._shape, batches.concatenated(self._masters))
            self._masters = []
            for batch in self._early.read():
                yield from self._matcher.probe(batch)
        if self._matcher and self._ended == {MASTER, DETAIL}:
            yield from self._matcher.rest()

    def _hold(self, batch: Batch) -> None:
        self._masters.append(batch)
        self._room -= batches.weight(batch) + _INDEX_BYTES * len(batch)
        if self._room < 0:
            self._matcher = _Merge(self._shape, self._space)
            while self._masters:
                self._matcher.add(MASTER, self._masters.pop(0))
            for early in self._early.read():
                self._matcher.add(DETAIL, early)


class _Table:
    def __init__(self, shape: Shape, master: Batch) -> None:
        self._shape = shape
        self._keys = batches.selected(master, 0, shape.keys)
        self._master = batches.selected(master, shape.keys, len(shape.master))
        self._arrays: Batch | None = None
        self._matched: set[int | None] = set()

    @cached_property
    def _positions(self) -> dict[Any, list[int]]:
        positions: dict[Any, list[int]] = {}
        for position, key in enumerate(self._keys_of(self._keys)):
            if key is not None and (self._shape.keys == 1 or None not in key):
                positions.setdefault(key, []).append(position)
        return positions

    @cached_property
    def _unique(self) -> bool:
        return all(len(each) == 1 for each in self._positions.values())

    @cached_property
    def _array_index(self) -> "ArrayIndex | None":
        from runtime.transformations.joiner.array_index import ArrayIndex

        keys = batches.as_arrays(self._keys, self._shape.master[: self._shape.keys]).arrays
        return ArrayIndex(keys) if keys else None

    def probe(self, batch: Batch) -> Iterator[Batch]:
        shape, positions = self._shape, None
        has_arrays = batch.arrays is not None or self._keys.arrays is not None
        if has_arrays and self._array_index and self._array_index.pays_for(len(batch)):
            batch = batches.as_arrays(batch, shape.detail)
            positions = self._array_index.positions(batch.arrays[: shape.keys]) if batch.arrays else None
        detail = batches.selected(batch, shape.keys, len(shape.detail))
        if positions is None:
            yield from self._probe_each(detail, self._keys_of(batch))
            return
        if positions.null_count and not shape.all_details:
            from runtime.transformations.joiner.array_index import matched_only

            detail, positions = matched_only(detail, positions)
        yield self._paired(detail, positions)

    def _probe_each(self, detail: Batch, keys: Sequence[Any]) -> Iterator[Batch]:
        missing: Sequence[int | None] = (None,) if self._shape.all_details else ()
        find = self._positions.get
        found = [find(key, missing) for key in keys]
        if self._unique:
            if not all(found):
                detail = batches.taken(detail, [position for position, each in enumerate(found) if each])
            yield self._paired(detail, [each[0] for each in found if each])
            return
        details: list[int] = []
        masters: list[int | None] = []
        for position, matches in enumerate(found):
            details += [position] * len(matches)
            masters += matches
            if len(details) >= BATCH_ROWS or position == len(found) - 1:
                yield self._paired(batches.taken(detail, details), masters)
                details, masters = [], []

    def rest(self) -> Iterator[Batch]:
        if self._shape.all_masters:
            nulls = self._shape.nulls(self._shape.detail)
            left = [each for each in range(len(self._master)) if each not in self._matched]
            for start in range(0, len(left), BATCH_ROWS):
                part = batches.taken(self._master, left[start : start + BATCH_ROWS])
                yield Batch([nulls + row for row in part.rows], part.origins)

    def _keys_of(self, batch: Batch) -> Sequence[Any]:
        if self._shape.keys > 1:
            return batches.selected(batch, 0, self._shape.keys).rows
        if batch.arrays is None:
            return [row[0] for row in batch.rows]
        from runtime.engine.columnar.batch import to_values

        return to_values(batch.arrays[0])

    def _paired(self, detail: Batch, masters: Any) -> Batch:
        """`masters` has a position or None for each detail row, in a list or an array."""
        if self._shape.all_masters:
            self._matched.update(_listed(masters))
        if detail.arrays is not None:
            from runtime.engine.columnar.batch import ArrowBatch, origin_array

            if self._arrays is None:
                master = batches.as_arrays(self._master, self._shape.master[self._shape.keys :])
                self._arrays = (
                    ArrowBatch(master.arrays, origin_array(master.origins))
                    if master.arrays is not None
                    else master
                )
            if self._arrays.arrays is not None:
                beside = batches.taken(self._arrays, masters).arrays or []
                return ArrowBatch(detail.arrays + beside, detail.origins)
        rows, nulls = self._master.rows, self._shape.nulls(self._shape.master)
        pairs = zip(detail.rows, _listed(masters), strict=True)
        return Batch([row + (nulls if at is None else rows[at]) for row, at in pairs], detail.origins)


def _listed(positions: Any) -> Any:
    return positions if isinstance(positions, list) else positions.to_pylist()


class _Merge:
    """Numbers each side's rows, matches them in key order, and sorts the pairs back by their numbers."""

    def __init__(self, shape: Shape, space: Space) -> None:
        self._shape = shape
        self._counts = [0, 0]
        share = space.memory // 3
        self._sides = [
            Sorting(Order.ascending(shape.keys), [*types, BIGINT], space, share)
            for types in (shape.master, shape.detail)
        ]
        types = [BIGINT, BIGINT, *shape.detail[shape.keys :], *shape.master[shape.keys :]]
        self._pairs = Sorting(Order.ascending(2), types, space, share)

    def add(self, side: int, batch: Batch) -> None:
        rows = [(*row, number) for number, row in enumerate(batch.rows, self._counts[side])]
        self._counts[side] += len(rows)
        self._sides[side].add(Batch(rows, batch.origins))

    def rest(self) -> Iterator[Batch]:
        for batch in batches.batched(self._matches()):
            self._pairs.add(batch)
        width = len(self._shape.master) + len(self._shape.detail) - 2 * self._shape.keys
        return (batches.selected(batch, 2, 2 + width) for batch in self._pairs.read())

    def _matches(self) -> Iterator[tuple[Row, int]]:
        shape, keys = self._shape, self._shape.keys
        no_master = shape.nulls(shape.master)
        masters, details = (
            groupby(batches.unbatched(side.read()), lambda each: each[0][:keys]) for side in self._sides
        )
        master = next(masters, None)
        for key, group in details:
            while master and ascending_key(master[0]) < ascending_key(key):
                yield from self._unmatched(master[1])
                master = next(masters, None)
            matches = [(0, no_master)] if shape.all_details else []
            if master and master[0] == key and None not in key:
                matches = [(row[-1], row[keys:-1]) for row, _ in master[1]]
                master = next(masters, None)
            for row, origin in group:
                for number, values in matches:
                    yield (row[-1], number, *row[keys:-1], *values), origin
        while master and shape.all_masters:
            yield from self._unmatched(master[1])
            master = next(masters, None)

    def _unmatched(self, masters: Iterable[tuple[Row, int]]) -> Iterator[tuple[Row, int]]:
        if self._shape.all_masters:
            no_detail = self._shape.nulls(self._shape.detail)
            for row, origin in masters:
                yield (_AFTER_ALL, row[-1], *no_detail, *row[self._shape.keys : -1]), origin
