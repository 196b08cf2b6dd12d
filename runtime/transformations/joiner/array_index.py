"""Finds the master rows for a whole batch of arrays at once."""

import pyarrow as pa
import pyarrow.compute as pc

from runtime.contracts.rows import Batch
from runtime.engine.columnar.batch import ArrowBatch
from runtime.transformations.spill.arrays import taken

_HASHED_FOR_A_PROBE = 16
"""Arrow hashes the master anew for each batch: about this many rows in the time that Python finds one."""
_SMALL_BATCHES = 16
"""So many cost less than a Python table of the master does. A file's first and last rows come that way."""
_DENSE = 8
"""Integers with gaps no wider than this, on average, are found by subtraction and not by a hash."""


class _Places:
    """Gives equal values the same position among some values, and NULL to NULL and to any other."""

    def __init__(self, among: pa.Array) -> None:
        self.among = among
        self._table = None
        if pa.types.is_int64(among.type) and among.null_count < len(among):
            self._least, self._most = pc.min_max(among).as_py().values()
            if (span := self._most - self._least) < _DENSE * len(among):
                self._table = pc.inverse_permutation(pc.subtract(among, self._least), max_index=span)

    def of(self, values: pa.Array) -> pa.Array:
        if self._table is None:
            return pc.index_in(values, value_set=self.among, skip_nulls=True)
        inside = pc.and_(pc.greater_equal(values, self._least), pc.less_equal(values, self._most))
        return self._table.take(pc.if_else(inside, pc.subtract(values, self._least), None))


class ArrayIndex:
    """A row's code is the position of one master row that has the same keys so far."""

    def __init__(self, keys: list[pa.Array]) -> None:
        self._rows = len(keys[0])
        self._keys = list(map(_Places, keys))
        self._pairs: list[_Places] = []
        codes = self._keys[0].of(keys[0])
        for key in self._keys[1:]:
            pairs = self._paired(codes, key.of(key.among))
            self._pairs.append(_Places(pairs))
            codes = self._pairs[-1].of(pairs)
        repeats = pc.not_equal(codes, pa.arange(0, len(codes))).true_count
        # Arrow tells 0.0 from -0.0.
        self._usable = not repeats and not any(pa.types.is_floating(each.type) for each in keys)
        self._small_batches = 0

    def pays_for(self, rows: int) -> bool:
        """Asked once for each batch."""
        if rows * _HASHED_FOR_A_PROBE >= self._rows:
            return self._usable
        self._small_batches += 1
        return self._usable and self._small_batches <= _SMALL_BATCHES

    def positions(self, keys: list[pa.Array]) -> pa.Array | None:
        """NULL where no master row matches. None if the keys are held in other types than the master's."""
        if [each.type for each in keys] != [each.among.type for each in self._keys]:
            return None
        codes = self._keys[0].of(keys[0])
        for key, own, pairs in zip(keys[1:], self._keys[1:], self._pairs, strict=True):
            codes = pairs.of(self._paired(codes, own.of(key)))
        return codes

    def _paired(self, first: pa.Array, second: pa.Array) -> pa.Array:
        return pc.add(pc.multiply(first.cast(pa.int64()), self._rows), second)


def matched_only(detail: Batch, positions: pa.Array) -> tuple[ArrowBatch, pa.Array]:
    return taken(detail, pc.indices_nonzero(positions.is_valid())), positions.drop_null()
