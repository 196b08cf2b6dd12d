"""A stable sort of any number of rows: sorted runs go to tapes, which are merged a block at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from runtime.contracts.rows import BATCH_ROWS, Batch
from runtime.engine.columnar.ahead import THREADS, mapped_ahead
from runtime.model.types import DataType
from runtime.transformations.spill.batches import as_arrays, compact, concatenated, row_at, weight
from runtime.transformations.spill.order import Order
from runtime.transformations.spill.space import Space, Tape

_FAN_IN = 48
"""How many runs are merged at once."""
_COPIES = 2
"""Rows are held twice while their batches are joined for sorting."""
_AS_ROWS = 8
"""About how many times more room arrays take as rows."""
_SORTING_BYTES = 40
"""What finding the order takes for each row, once the first copy is gone."""
_TURNS = THREADS + 2
"""How many turns of a merge are held at once."""
_LEAST_BLOCK = 16


class Sorting:
    def __init__(self, order: Order, types: Sequence[DataType], space: Space, memory: int) -> None:
        self._order = order
        self._types = types
        self._space = space
        self._run_bytes = memory // _COPIES
        self._held: list[Batch] = []
        self._bytes = 0
        self._mixed = False
        """The held batches differ in form, so they may have to be sorted as rows."""
        self._block = BATCH_ROWS
        self._runs: list[tuple[int, Tape]] = []
        """Oldest first, each with the number of merges that it has been through."""

    def add(self, batch: Batch) -> None:
        if not batch:
            return
        form = _form(self._held[-1]) if self._held else None
        batch = compact(as_arrays(batch, self._types) if form else batch, self._types)
        if self._held and not self._mixed and _form(batch) != form:
            if self._bytes * _AS_ROWS > self._run_bytes:
                self._spill()
            else:
                self._mixed, self._bytes = True, self._bytes * (_AS_ROWS if form else 1)
        self._held.append(batch)
        size = weight(batch)
        size = max(size, (size + _SORTING_BYTES * len(batch)) // _COPIES)
        self._bytes += size * (_AS_ROWS if self._mixed and batch.arrays else 1)
        if self._bytes > self._run_bytes:
            self._spill()

    def read(self) -> Iterator[Batch]:
        """Once, after the last `add`."""
        if not self._runs:
            return self._order.sort(self._take_held())
        if self._held:
            self._spill()
        while len(self._runs) > _FAN_IN:
            self._merge_latest(min(_FAN_IN, len(self._runs) - _FAN_IN + 1))
        return self._merged([tape for _, tape in self._runs], BATCH_ROWS)

    def _take_held(self) -> Batch:
        held, self._held, self._bytes, self._mixed = self._held, [], 0, False
        return concatenated(held)

    def _spill(self) -> None:
        # A turn of a merge has up to a block of each run, and a copy of them.
        fitting = sum(map(len, self._held)) * self._run_bytes // self._bytes // (_TURNS * _FAN_IN)
        self._block = min(self._block, max(fitting, _LEAST_BLOCK))
        self._runs.append((0, Tape(self._space).write(self._order.sort(self._take_held(), self._block))))
        while len(self._runs) >= _FAN_IN and self._runs[-_FAN_IN][0] == self._runs[-1][0]:
            self._merge_latest(_FAN_IN)

    def _merge_latest(self, count: int) -> None:
        merged = self._merged([tape for _, tape in self._runs[-count:]], self._block)
        self._runs[-count:] = [(self._runs[-1][0] + 1, Tape(self._space).write(merged))]

    def _merged(self, tapes: list[Tape], size: int) -> Iterator[Batch]:
        for turn in mapped_ahead(partial(self._sorted, size), self._turns(tapes)):
            yield from turn

    def _sorted(self, size: int, parts: list[Batch]) -> list[Batch]:
        return list(self._order.sort(concatenated(parts), size, ahead=False))

    def _turns(self, tapes: list[Tape]) -> Iterator[list[Batch]]:
        """Each has the rows that no unread row can precede: those up to the least of the last rows."""
        runs = [_Run(tape, self._order) for tape in tapes]
        rows = max(self._block * _FAN_IN // (2 * len(runs)), 1)
        while runs := [run for run in runs if run.fill(rows)]:
            lasts = [run.key_at(len(run.head) - 1) for run in runs]
            bound = min(lasts)
            least = lasts.index(bound)
            yield [run.take(bound, equal_too=index <= least) for index, run in enumerate(runs)]


def _form(batch: Batch) -> list[Any] | None:
    return batch.arrays and [array.type for array in batch.arrays]


class _Run:
    def __init__(self, tape: Tape, order: Order) -> None:
        self._blocks = tape.read()
        self._order = order
        self.head = Batch([], [])

    def fill(self, rows: int) -> bool:
        parts, count = [self.head], len(self.head)
        while count < rows and (block := next(self._blocks, None)):
            parts.append(block)
            count += len(block)
        self.head = concatenated(parts)
        return bool(self.head)

    def key_at(self, position: int) -> Any:
        return self._order.of_row(row_at(self.head, position))

    def take(self, bound: Any, *, equal_too: bool) -> Batch:
        head = self.head
        cut = (bisect_right if equal_too else bisect_left)(range(len(head)), bound, key=self.key_at)
        self.head = head.slice(cut, len(head))
        return head.slice(0, cut)
