"""Turns Arrow arrays into the same delimited text as their rows would give."""

import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from runtime.engine.columnar import decimals
from runtime.engine.columnar.batch import to_values
from runtime.engine.columnar.frame import Coded, DeclinedError
from runtime.engine.columnar.texts import bytes_of, made_of
from runtime.model.types import DataType, Kind

Spell = Callable[[Any], str]

_MAY_BE_FORMULA = r"^[-+=@\x00-\x20\x{85}\x{ff0d}\x{ff0b}\x{ff1d}\x{ff20}\p{Z}]"
_HARMLESS_STARTS = (string.ascii_letters + string.digits).encode()


def spelled(array: pa.Array, declared: DataType, spell: Spell, *, iso_dates: bool) -> pa.Array:
    """`spell` is the rule. It is called for the values whose text Arrow may not have right."""
    with suppress(DeclinedError, pa.ArrowException):
        texts, doubtful = _by_kernels(array, declared, iso_dates)
        if doubtful is not None and doubtful.true_count:
            doubtful = doubtful.fill_null(False)
            mended = pa.array(map(spell, to_values(array.filter(doubtful))), pa.string())
            return pc.replace_with_mask(texts, doubtful, mended)
        return texts
    coded = Coded.of(array)
    distinct = [None if value is None else spell(value) for value in coded.values]
    return pa.array(distinct, pa.string()).take(coded.indices)


def _by_kernels(array: pa.Array, declared: DataType, iso_dates: bool) -> tuple[pa.Array, pa.Array | None]:
    match declared.kind:
        case Kind.STRING:
            if made_of(pc.binary_slice(array.view(pa.binary()), 0, 1), _HARMLESS_STARTS):
                return array, None
            return array, pc.match_substring_regex(array, _MAY_BE_FORMULA)
        case Kind.INTEGER:
            return array.cast(pa.string()), None
        case Kind.DATETIME if iso_dates:
            texts = pc.binary_replace_slice(array.cast(pa.string()), 10, 11, "T")
            return pc.replace_substring(texts, ".000000", ""), None
        case Kind.DOUBLE if declared.scale is None:
            texts, size = array.cast(pa.string()), pc.abs(array)
            extreme = pc.or_(pc.less(size, 1e-4), pc.greater(size, 1e15))
            return texts, pc.or_(extreme, pc.match_substring(texts, "e"))
        case Kind.DECIMAL | Kind.DOUBLE:
            if declared.scale is not None:
                fix = decimals.rescaled if declared.kind is Kind.DECIMAL else decimals.from_doubles
                array = fix(array, declared.scale)
            texts = array.cast(pa.string())
            return texts, pc.match_substring(texts, "E") if b"E" in bytes_of(texts) else None
    raise DeclinedError


def joined_lines(columns: Sequence[pa.Array], delimiter: str, line_end: str) -> str:
    fields = [_quoted(texts.fill_null(""), delimiter) for texts in columns]
    if len(fields) == 1:
        lines = pc.if_else(pc.equal(fields[0], ""), '""', fields[0])
    else:
        lines = pc.binary_join_element_wise(*fields, delimiter)
    whole: str = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), line_end)[0].as_py()
    return whole + line_end


def _quoted(texts: pa.Array, delimiter: str) -> pa.Array:
    whole = bytes_of(texts)
    if not any(each.encode() in whole for each in f'"\r\n{delimiter}'):
        return texts
    special = pc.match_substring_regex(texts, rf'["\r\n\x{{{ord(delimiter):x}}}]')
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(special, enclosed, texts)
