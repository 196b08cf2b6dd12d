"""What it means for rows to be in order."""

from collections.abc import Iterable, Iterator
from functools import cmp_to_key, partial
from typing import Any, NamedTuple

from runtime.contracts.rows import BATCH_ROWS, Batch, Row
from runtime.engine.columnar.ahead import mapped_ahead
from runtime.transformations.spill.batches import taken


class Key(NamedTuple):
    column: int
    descending: bool = False
    nulls_low: bool = False


class Order:
    """Stable: rows with equal keys stay as they came."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.keys = list(keys)
        self.of_row = cmp_to_key(self._compare)

    @classmethod
    def ascending(cls, columns: int) -> "Order":
        """By a row's first columns."""
        return cls(map(Key, range(columns)))

    def sort(self, batch: Batch, size: int = BATCH_ROWS, *, ahead: bool = True) -> Iterator[Batch]:
        positions = self._positions(batch)
        parts = (positions[start : start + size] for start in range(0, len(batch), size))
        ahead = ahead and batch.arrays is not None and len(batch) > max(size, BATCH_ROWS)
        yield from (mapped_ahead if ahead else map)(partial(taken, batch), parts)

    def _positions(self, batch: Batch) -> Any:
        if batch.arrays is not None and self.keys:
            from runtime.transformations.spill.arrays import sort_positions

            return sort_positions(batch.arrays, self.keys)
        positions = list(range(len(batch)))
        for column, descending, nulls_low in reversed(self.keys):
            values = [row[column] for row in batch.rows]
            nulls = [each for each in positions if values[each] is None]
            if nulls:
                positions = [each for each in positions if values[each] is not None]
            positions.sort(key=values.__getitem__, reverse=descending)
            positions = nulls + positions if descending != nulls_low else positions + nulls
        return positions

    def _compare(self, left: Row, right: Row) -> int:
        for column, descending, nulls_low in self.keys:
            one, other = left[column], right[column]
            if one != other:
                lower = (one is None) == nulls_low if one is None or other is None else one < other
                return -1 if lower != descending else 1
        return 0


def ascending_key(values: Row) -> Row:
    """Compares as `Order.ascending` does."""
    return tuple([(value is None, value) for value in values])
