"""Turns arrays of texts into arrays of values, where that gives just what the column's reader would."""

import re
from contextlib import suppress
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from connectors.files.columns import ColumnReader
from connectors.files.dates import DateColumn
from runtime.engine.columnar.batch import decimal_type, to_array
from runtime.engine.columnar.frame import Coded, DeclinedError, require
from runtime.engine.columnar.texts import lengths, made_of
from runtime.model.types import DataType, Kind

_DIGITS = 18
_ISO = r"([1-9]\d\d\d)-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
_ISO_LENGTHS = (10, 16, 19)
"""Of a date, and of one with minutes or seconds. At these, Arrow reads no spelling but ours."""
_YEAR_1000 = pa.scalar(datetime(1000, 1, 1), pa.timestamp("us"))


def plain_column(texts: pa.Array, declared: DataType, reader: ColumnReader) -> pa.Array | None:
    """None unless every value is text, a number in plain digits or an ISO date. It changes nothing."""
    if declared.kind is Kind.STRING:
        return texts
    with suppress(DeclinedError, pa.ArrowException):
        if declared.is_number:
            return _numbers(texts, declared, reader)
        if isinstance(reader, DateColumn):
            return _iso_dates(texts)
    return None


def _iso_dates(texts: pa.Array) -> pa.Array:
    shortest, longest = lengths(texts)
    alike = shortest == longest in _ISO_LENGTHS and re.fullmatch(_ISO, texts[0].as_py() or "")
    require(alike or _all_match(texts, _ISO))
    dates = texts.cast(pa.timestamp("us"))
    require(not pc.less(dates, _YEAR_1000).true_count)
    return dates


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(texts, f"^{pattern}$").false_count


def _numbers(texts: pa.Array, declared: DataType, reader: ColumnReader) -> pa.Array:
    # The reader takes a fraction at once only when it knows the column's decimal separator.
    mark = next((each for each in ".," if reader.read_plain([f"0{each}5"])), None)
    if mark == ",":
        require(not pc.match_substring(texts, ".").true_count)
        texts = pc.replace_substring(texts, ",", ".")

    def plain(digits: int, most: int, least: int = 0) -> bool:
        whole = rf"\d{{1,{min(digits, _DIGITS)}}}" if digits > 0 else "0"
        fraction = rf"(\.\d{{{least or 1},{most}}}){'' if least else '?'}" if mark and most else ""
        return _all_match(texts, f"-?{whole}{fraction}")

    # Of these characters, Arrow too reads only digits with a sign before them and one point.
    short = lengths(texts)[1] <= _DIGITS and made_of(texts, b"-0123456789." if mark else b"-0123456789")
    if declared.kind is not Kind.DECIMAL:
        require(short or plain(_DIGITS, 38))
        return texts.cast(pa.int64() if declared.kind is Kind.INTEGER else pa.float64())
    if declared.precision is None or declared.scale is None:
        # With no declared scale each value keeps its own, so they must all have the same.
        scale = len(next((text.as_py() for text in texts if text.is_valid), "").partition(".")[2])
        require(scale <= _DIGITS and plain(_DIGITS, scale, scale))
        return texts.cast(decimal_type(scale))
    # Values gain trailing zeros here. These bounds keep out any that the port would refuse and quote.
    if short and declared.scale <= _DIGITS:
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.decimal128(declared.precision, declared.scale)).view(
                decimal_type(declared.scale)
            )
    digits = declared.precision - declared.scale
    if plain(digits, declared.scale):
        return texts.cast(decimal_type(declared.scale))
    require(digits and plain(digits - 1, _DIGITS))
    return texts.cast(decimal_type(_DIGITS))


def by_distinct_text(texts: pa.Array, declared: DataType, reader: ColumnReader, first_line: int) -> pa.Array:
    """Raises if any value is bad."""
    coded = Coded.of(texts)
    first_rows = pc.index_in(pa.array(range(len(coded.values)), pa.int32()), value_set=coded.indices)
    values = [
        reader.read(stripped, first_line + row) if (stripped := (text or "").strip()) else None
        for text, row in zip(coded.values, first_rows.to_pylist(), strict=True)
    ]
    array: pa.Array = to_array(values, declared)
    require(array is not None)
    return array.take(coded.indices)
