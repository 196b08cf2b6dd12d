"""Replaces each group's rows with one row that folds to the same states, using Arrow's kernels."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from runtime.contracts.rows import Batch
from runtime.engine.columnar.batch import ArrowBatch
from runtime.engine.columnar.kernels.declarations import kernel
from runtime.expressions.numbers import BIGINT_MAX, BIGINT_MIN
from runtime.expressions.terms import Apply
from runtime.model.types import MAX_DECIMAL_DIGITS, DataType, Kind
from runtime.transformations.aggregator.fold import Fold
from runtime.transformations.spill.arrays import chunked

_ROW_COUNT_DIGITS = 19


def condensed(batches: list[Batch], fold: Fold) -> ArrowBatch | None:
    """Groups come in the order of their last rows. None where the result might differ from the fold's."""
    if (whole := chunked(batches)) is None:
        return None
    *inputs, origins = whole
    keys, operands = inputs[: fold.keys], inputs[fold.plain :]
    if any(map(_has_negative_zero, keys + operands)):
        return None
    positions = pa.arange(0, len(origins))
    # With a key and one thread Arrow adds doubles in row order; with no key it adds them in pairs.
    columns = {f"key{index}": key for index, key in enumerate(keys or [pa.repeat(True, len(origins))])}
    by = list(columns)
    columns["row"] = positions
    functions = {"row": "max"}
    for index, (slot, values) in enumerate(zip(fold.slots, operands, strict=True)):
        name = f"slot{index}"
        if slot.combine == "sum" and _may_wrap(values, fold.types[fold.plain + index]):
            return None
        if slot.combine in ("first", "last"):
            columns[name] = pc.if_else(values.is_valid(), positions, None)
            functions[name] = "min" if slot.combine == "first" else "max"
        else:
            columns[name], functions[name] = values, str(slot.combine)
    grouped = pa.table(columns).group_by(by, use_threads=False).aggregate(list(functions.items()))
    last, *results = (grouped[f"{name}_{function}"].combine_chunks() for name, function in functions.items())
    order = pc.sort_indices(last)
    last = last.take(order)
    arrays = [_picked(grouped[name], order) for name in by[: fold.keys]]
    arrays += [_picked(column, last) for column in inputs[fold.keys : fold.plain]]
    for slot, values, result in zip(fold.slots, operands, results, strict=True):
        states = _picked(values, result) if slot.combine in ("first", "last") else result
        if pa.types.is_floating(states.type) and not pc.all(pc.is_finite(states), min_count=0).as_py():
            return None
        arrays.append(states.take(order))
    return ArrowBatch(arrays, _picked(origins, last))


def _picked(column: pa.ChunkedArray, positions: pa.Array) -> pa.Array:
    return pa.concat_arrays(column.chunks).take(positions)


@kernel("aggregate_total", Kind.ANY)
def _total(term: Apply, sums: pa.Array) -> pa.Array:
    """A sum that failed is never in an array, so there is nothing to check."""
    return sums


def _has_negative_zero(values: pa.ChunkedArray) -> bool:
    """Arrow groups it apart from zero, and loses its sign in a sum."""
    return pa.types.is_floating(values.type) and any(
        pc.min(chunk.view(pa.int64())).as_py() == BIGINT_MIN for chunk in values.chunks
    )


def _may_wrap(values: pa.ChunkedArray, type_: DataType) -> bool:
    if pa.types.is_floating(values.type) or values.null_count == len(values):
        return False
    if pa.types.is_integer(values.type):
        if max(map(abs, pc.min_max(values).as_py().values())) * len(values) <= BIGINT_MAX // 2:
            return False
        return bool(pc.sum(pc.abs(values.cast(pa.float64(), safe=False))).as_py() > BIGINT_MAX // 2)
    if type_.precision and type_.precision + _ROW_COUNT_DIGITS <= MAX_DECIMAL_DIGITS:
        return False
    largest = max(map(Decimal.copy_abs, pc.min_max(values).as_py().values()))
    return bool((int(largest) + 1) * len(values) >= 10 ** (MAX_DECIMAL_DIGITS - values.type.scale))
