"""The Arrow forms of the work in `batches` and `order`."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from runtime.contracts.rows import Batch
from runtime.engine.columnar.ahead import mapped_ahead
from runtime.engine.columnar.batch import ArrowBatch, origin_array, to_arrays
from runtime.model.types import BIGINT, BINARY, DATETIME, DOUBLE, STRING, DataType, Kind
from runtime.transformations.spill.radix import radix_positions

_ARRAY_BYTES = (1 << 31) - 1
"""An array holds no more text."""
_THREADED_ROWS = 500_000
_RADIX_ROWS = 2_000
"""Fewer are sorted sooner by comparing them."""
_PORT_TYPES = {
    pa.string(): STRING,
    pa.int64(): BIGINT,
    pa.float64(): DOUBLE,
    pa.timestamp("us"): DATETIME,
    pa.binary(): BINARY,
}


def chunked(batches: Sequence[Batch]) -> list[pa.ChunkedArray] | None:
    """The columns, and last the origins. None unless all fit the types of the first batch that has arrays."""
    model = next(batch.arrays for batch in batches if batch.arrays is not None)
    types = [_PORT_TYPES.get(each.type) or DataType(Kind.DECIMAL, None, each.type.scale) for each in model]
    parts = []
    for batch in batches:
        if (arrays := to_arrays(batch, types)) is None:
            return None
        parts.append([*arrays, origin_array(batch.origins)])
    columns = list(map(pa.chunked_array, zip(*parts, strict=True)))
    return columns if all(map(_fits_an_array, columns)) else None


def _fits_an_array(column: pa.ChunkedArray) -> bool:
    return column.type not in (pa.string(), pa.binary()) or column.nbytes < _ARRAY_BYTES


def concatenated(batches: Sequence[Batch]) -> ArrowBatch | None:
    """None where they cannot be `chunked`."""
    if (columns := chunked(batches)) is None:
        return None
    each = mapped_ahead if len(columns[-1]) > _THREADED_ROWS else map
    *arrays, origins = each(pa.concat_arrays, [column.chunks for column in columns])
    return ArrowBatch(arrays, origins)


def taken(batch: Batch, positions: Any) -> ArrowBatch:
    """A position of None gives a row of NULLs."""
    assert batch.arrays is not None
    if not isinstance(positions, pa.Array):
        positions = pa.array(positions, pa.int64())
    return ArrowBatch(
        [array.take(positions) for array in batch.arrays], origin_array(batch.origins).take(positions)
    )


def sort_positions(arrays: list[pa.Array], keys: Sequence[tuple[int, bool, bool]]) -> pa.Array:
    """Arrow's sort is stable, and orders UTF-8 by byte, which is by code point."""
    if len(arrays[0]) >= _RADIX_ROWS and (positions := radix_positions(arrays, keys)) is not None:
        return positions
    columns, directions = [], []
    for index, descending, nulls_low in keys:
        if arrays[index].null_count:
            columns.append(arrays[index].is_null())
            directions.append(descending != nulls_low)
        columns.append(arrays[index])
        directions.append(descending)
    names = [str(index) for index in range(len(columns))]
    by = [(name, "descending" if down else "ascending") for name, down in zip(names, directions, strict=True)]
    return pc.sort_indices(pa.record_batch(columns, names=names), sort_keys=by)


def changes(arrays: Sequence[pa.Array], rows: int) -> pa.Array:
    """The positions, after the first, of the rows that differ from the row before."""
    differs = pa.repeat(False, rows - 1)
    for array in arrays:
        before, after = array[:-1], array[1:]
        unequal = pc.coalesce(pc.not_equal(before, after), pc.xor(before.is_null(), after.is_null()))
        differs = pc.or_(differs, unequal)
    return pc.add(pc.indices_nonzero(differs).cast(pa.int64()), 1)
