"""Sorts arrays without comparing rows: each row's keys become one number, which is sorted digit by digit."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_WORD = 62
_DIGIT = 12
"""In bits. Arrow sorts by counting where values are no further apart than this."""
_WIDEST_OFFSET = 1 << 36
"""Numbers that lie further apart, such as dates in microseconds, take fewer digits when they are ranked."""
_SAMPLED = 16
_FEW = 1_000


class _Codes(NamedTuple):
    """Numbers from 0 to `top` that are ordered as a column's values are, and NULL where they are."""

    top: int
    make: Callable[[], pa.Array]


def radix_positions(arrays: list[pa.Array], keys: Sequence[tuple[int, bool, bool]]) -> pa.Array | None:
    """Stable. None if the keys have too many values."""
    keys = list(keys)
    while len(keys) > 1 and _is_in_order(arrays[keys[-1][0]], descending=keys[-1][1]):
        keys.pop()
    coded, count = [], 1
    for index, _, _ in keys:
        if (codes := _codes(arrays[index])) is None:
            return None
        coded.append(codes)
        count *= codes.top + 1 + bool(arrays[index].null_count)
        if count >> _WORD:
            return None
    numbers = _combined(coded, keys)
    coded.clear()
    return _by_digits(numbers, (count - 1).bit_length())


def _combined(coded: list[_Codes], keys: list[tuple[int, bool, bool]]) -> pa.Array:
    numbers = None
    for (top, make), (_, descending, nulls_low) in zip(coded, keys, strict=True):
        codes = pc.subtract(top, make()) if descending else make()
        size = top + 1 + bool(codes.null_count)
        if codes.null_count:
            codes = pc.add(codes, 1).fill_null(0) if descending != nulls_low else codes.fill_null(top + 1)
        numbers = codes if numbers is None else pc.add(pc.multiply(numbers, size), codes)
    return numbers


def _by_digits(numbers: pa.Array, bits: int) -> pa.Array:
    positions = None
    for shift in range(0, max(bits, 1), _DIGIT):
        digits = pc.bit_wise_and(pc.shift_right(numbers, shift), (1 << _DIGIT) - 1)
        digits = digits.cast(pa.int16(), safe=False)
        if positions is None:
            positions = pc.array_sort_indices(digits).cast(pa.uint32())
        else:
            positions = positions.take(pc.array_sort_indices(digits.take(positions)))
    return positions


def _is_in_order(values: pa.Array, *, descending: bool) -> bool:
    misplaced = pc.less if descending else pc.greater
    return not (values.null_count or misplaced(values[:-1], values[1:]).true_count)


def _codes(values: pa.Array) -> _Codes | None:
    """None where few values recur, since ranking them would take as long as the sort, and much memory."""
    if (whole := _as_integers(values)) is not None:
        least, most = (each or 0 for each in pc.min_max(whole).as_py().values())
        if most - least < _WIDEST_OFFSET:
            return _Codes(most - least, lambda: pc.subtract(whole, least))
    sample = values[: len(values) // _SAMPLED]
    if len(pc.unique(sample)) > max(0.8 * len(sample), _FEW):
        return None
    encoded = pc.dictionary_encode(values)

    def ranks() -> pa.Array:
        dense = pc.rank(encoded.dictionary, tiebreaker="dense").cast(pa.int64())
        return pc.subtract(dense, 1).take(encoded.indices)

    return _Codes(max(len(encoded.dictionary) - 1, 0), ranks)


def _as_integers(values: pa.Array) -> pa.Array | None:
    if pa.types.is_decimal(values.type):
        with suppress(pa.ArrowInvalid):
            return values.view(pa.decimal128(values.type.precision, 0)).cast(pa.int64())
    return values if pa.types.is_int64(values.type) else None
