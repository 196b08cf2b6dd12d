"""Kernels that call the operation itself, once for each distinct value."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from runtime.engine.columnar.batch import to_array, to_values
from runtime.engine.columnar.frame import Coded, require
from runtime.engine.columnar.kernels.declarations import kernel
from runtime.expressions.terms import Apply
from runtime.model.types import Kind


def _coded(value: Any) -> Coded:
    return value if isinstance(value, Coded) else Coded.of(value)


def _spread(term: Apply, results: list[Any], indices: pa.Array) -> pa.Array:
    array: pa.Array = to_array(results, term.type)
    require(array is not None)
    return array.take(indices)


@kernel("pack", Kind.ANY, repeats=True)
def pack(term: Apply, *parts: pa.Array) -> Coded:
    groups = None
    for part in parts:
        own = pc.dictionary_encode(part, null_encoding="encode").indices.cast(pa.int64())
        pairs = own if groups is None else pc.add(pc.multiply(groups, len(own)), own)
        groups = pc.dictionary_encode(pairs).indices.cast(pa.int64())
    one_of_each = pc.inverse_permutation(groups, max_index=pc.max(groups).as_py())
    return Coded(groups, list(zip(*(to_values(part.take(one_of_each)) for part in parts), strict=True)))


@kernel("lookup", Kind.ANY, constants=(Kind.ANY,), gives=Kind.ANY)
def look_up(term: Apply, key: Any, miss: Any) -> Coded:
    keys, find = _coded(key), term.operation.call
    found = [find(each, miss) for each in keys.values]
    if term.operation.counts:
        missed = pa.array([each is miss for each in found], pa.bool_()).take(keys.indices)
        term.operation.counts(len(missed), missed.true_count)
    return Coded(keys.indices, found)


@kernel("item", Kind.ANY, constants=(Kind.INTEGER,))
def item(term: Apply, packed: Coded, index: int) -> pa.Array:
    return _spread(term, [each[index] for each in packed.values], packed.indices)


def by_distinct_value(term: Apply, value: pa.Array, *constants: Any) -> pa.Array:
    """For a function that counts no repairs, and whose values tend to recur, as dates do."""
    coded, operation = Coded.of(value), term.operation
    results = [
        operation.call(each, *constants) if each is not None or operation.sees_nulls else None
        for each in coded.values
    ]
    return _spread(term, results, coded.indices)
