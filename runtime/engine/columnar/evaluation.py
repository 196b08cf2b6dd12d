"""The Arrow back end of terms. A branch is evaluated on just the rows that take it."""

from decimal import Decimal
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from runtime.engine.columnar.batch import arrow_type, decimal_type
from runtime.engine.columnar.decimals import aligned
from runtime.engine.columnar.frame import Coded, Frame, Held, require
from runtime.engine.columnar.kernels import kernel_for
from runtime.engine.columnar.kernels.conditions import COMPARISONS, truth
from runtime.expressions.terms import Apply, Case, Column, Const, Let, Logic, Term, operations_in, walk
from runtime.model.types import MAX_DECIMAL_DIGITS, Kind

_HARMLESS = {*COMPARISONS, "not", "isnull"}
"""Cheaper to run on every row than to pick rows for."""
_LONG = range(1 << 15, 1 << 18)


def has_kernels(term: Term) -> bool:
    return all(kernel_for(each) for each in walk(term) if isinstance(each, Apply))


def value_of(term: Term, frame: Frame, *, any_scale: bool = False) -> Held:
    """Raises if some row is bad or a kernel declines.

    On the row path 1.5 and 2.25 keep their own decimal places, which an array cannot do. With `any_scale`,
    the caller reads only their value, so they may share an array.
    """
    result = _evaluate(term, frame, any_scale)
    return result.cast(pa.int64()) if isinstance(result, pa.BooleanArray) else result


def holds(condition: Term, frame: Frame) -> pa.Array:
    """True where the condition is neither 0 nor NULL, and otherwise false."""
    return _truth_of(condition, frame).fill_null(False)


def _truth_of(condition: Term, frame: Frame) -> pa.Array:
    return truth(_evaluate(condition, frame, True))


def _evaluate(term: Term, frame: Frame, any_scale: bool) -> Held:
    match term:
        case Column():
            return frame.array(term)
        case Const():
            return _repeated(term, frame.size)
        case Apply():
            return _apply(term, frame, any_scale)
        case Case():
            return _case(term, frame, any_scale)
        case Logic():
            return _logic(term, frame)
        case Let():
            frame[term.column] = value_of(term.value, frame)
            return _evaluate(term.body, frame, any_scale)


def _repeated(constant: Const, size: int) -> pa.Array:
    held_as = arrow_type(constant.type)
    if constant.value is None:
        return pa.nulls(size, decimal_type(0) if constant.type.kind is Kind.DECIMAL else held_as)
    if constant.type.kind is Kind.DECIMAL:
        scale = -int(Decimal(constant.value).as_tuple().exponent)
        require(0 <= scale <= MAX_DECIMAL_DIGITS)
        held_as = decimal_type(scale)
    require(held_as is not None)
    if size not in _LONG or constant.type.kind not in (Kind.INTEGER, Kind.DECIMAL):
        return pa.repeat(pa.scalar(constant.value, held_as), size)
    return _long_run(constant.value, held_as, 1 << size.bit_length())[:size]


@lru_cache(maxsize=8)
def _long_run(number: int | Decimal, held_as: pa.DataType, size: int) -> pa.Array:
    """Kept for the next batch, since filling it takes as long as using it."""
    return pa.repeat(pa.scalar(number, held_as), size)


def _apply(term: Apply, frame: Frame, any_scale: bool) -> Held:
    kernel = kernel_for(term)
    assert kernel
    count = kernel.arrays_in(term)
    sets_scale = kernel.name in ("round", "trunc") or (kernel.name == "cast" and term.type.scale is not None)
    any_scale = any_scale or sets_scale or term.type.kind not in (Kind.DECIMAL, Kind.ANY)
    arrays = [value_of(each, frame, any_scale=any_scale) for each in term.arguments[:count]]
    if kernel.name != "lookup":
        require(all(isinstance(each, Coded) == (kernel.name == "item") for each in arrays))
    constants = [each.value for each in term.arguments[count:] if isinstance(each, Const)]
    return kernel.run(term, *arrays, *constants)


def _case(term: Case, frame: Frame, any_scale: bool) -> pa.Array:
    undecided = pa.arange(0, frame.size)
    places, parts = [], []
    for condition, value in (*term.branches, (None, term.otherwise)):
        taken = undecided
        if condition is not None:
            mask = holds(condition, frame.take(undecided))
            taken, undecided = undecided.filter(mask), undecided.filter(pc.invert(mask))
        if len(taken):
            part = value_of(value, frame.take(taken), any_scale=any_scale)
            require(isinstance(part, pa.Array))
            if part.null_count < len(part):
                places.append(taken)
                parts.append(part)
        if not len(undecided):
            break
    if not parts:
        return _repeated(Const(None, term.type), frame.size)
    require(any_scale or len({part.type for part in parts}) == 1)
    order = pc.inverse_permutation(pa.concat_arrays(places), max_index=frame.size - 1)
    return pa.concat_arrays(aligned(*parts)).take(order)


def _logic(term: Logic, frame: Frame) -> pa.Array:
    result = _truth_of(term.operands[0], frame)
    for operand in term.operands[1:]:
        undecided = (result if term.is_and else pc.invert(result)).fill_null(True)
        if not undecided.true_count:
            break
        if all(each.name in _HARMLESS for each in operations_in(operand)):
            following = _truth_of(operand, frame)
        else:
            some = _truth_of(operand, frame.take(pc.indices_nonzero(undecided)))
            following = pc.replace_with_mask(undecided, undecided, some)
        result = (pc.and_kleene if term.is_and else pc.or_kleene)(result, following)
    return result
