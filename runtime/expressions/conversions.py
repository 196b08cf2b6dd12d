"""How one value becomes a value of another type."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from runtime.errors import RowError
from runtime.expressions import numbers
from runtime.expressions.dateformats import date_writer
from runtime.expressions.datereading import date_reader
from runtime.expressions.settings import Settings
from runtime.model.types import DataType, Kind

Convert = Callable[[Any], Any]

TEXT_CUT = "text cut to fit its port"
BAD_NUMBER = "text that is no number read as 0"
NUMBER_CUT = "text read as the number at its start"
_SHOWN_LENGTH = 40
_ONE = Decimal(1)
_ISO_DATE = re.compile(r"\s*[0-9]{4}-[0-9]{2}-")


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = str(value)
    text = text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}…"
    return repr(text) if isinstance(value, str) else text


def decimal_limit(to: DataType) -> Decimal:
    """The least number that no longer fits `to` once it is rounded."""
    assert to.precision is not None
    return Decimal((0, (9,) * to.precision + (5,), -(to.scale or 0) - 1))


def conversion(source: Kind, to: DataType, settings: Settings) -> Convert | None:
    """Converts values other than NULL. None if no value of that kind can be converted."""
    if source is Kind.ANY:
        return _from_any(to, settings)
    if to.kind is Kind.STRING:
        return _to_string(source, to, settings)
    if to.is_number and source is Kind.STRING:
        return _text_to_number(to, settings)
    if to.is_number and DataType(source).is_number:
        fit = _number_fitter(to)
        if source is Kind.DOUBLE and to.kind is not Kind.DOUBLE:
            return lambda value: fit(numbers.decimal_of(value))
        return fit
    if to.kind is Kind.DATETIME and source is Kind.STRING:
        return _text_to_datetime(settings, from_driver=False)
    if to.kind is source is Kind.DATETIME:
        return lambda value: _local(value, settings)
    if to.kind is source is Kind.BINARY:
        return _binary_fitter(to)
    return None


def _out_of_range(value: object, to: DataType) -> RowError:
    return RowError(f"{shown(value)} is out of range for {to}")


def _number_fitter(to: DataType) -> Convert:
    if to.kind is Kind.DECIMAL:
        return _decimal_fitter(to)
    low, high = numbers.integer_bounds(to)

    def to_integer(value: int | Decimal) -> int:
        whole = value if isinstance(value, int) else numbers.EXACT.quantize(value, _ONE)
        if low <= whole <= high:
            return int(whole)
        raise _out_of_range(value, to)

    def to_double(value: float | Decimal) -> float:
        if math.isfinite(result := float(value)):
            return result
        raise _out_of_range(value, to)

    return to_integer if to.kind is Kind.INTEGER else to_double


def _decimal_fitter(to: DataType) -> Convert:
    if to.scale is None:
        return numbers.EXACT.plus
    high = Decimal("Infinity") if to.precision is None else decimal_limit(to)
    low, unit, quantize = high.copy_negate(), numbers.unit(to.scale), numbers.EXACT.quantize
    zero = quantize(numbers.ZERO, unit)

    def to_decimal(value: int | Decimal) -> Decimal:
        if low < value < high:
            return quantize(value, unit) or zero
        raise _out_of_range(value, to)

    return to_decimal


def _text_to_number(to: DataType, settings: Settings) -> Convert:
    fit = _number_fitter(to)

    def convert(text: str) -> Any:
        if len(text) < 19 and text.isascii() and text.isdigit():
            return fit(int(text))
        try:
            number = numbers.read_number(text)
        except ArithmeticError:
            raise _out_of_range(text, to) from None
        if number is not None:
            return fit(number)
        if not settings.powercenter:
            raise RowError(f"{shown(text)} is not a number, so it cannot become {to}")
        settings.repairs[BAD_NUMBER] += 1
        return fit(0)

    return convert


def _to_string(source: Kind, to: DataType, settings: Settings) -> Convert | None:
    spellings: dict[Kind, Convert] = {
        Kind.STRING: str,
        Kind.INTEGER: lambda value: f"{value:d}",
        Kind.DECIMAL: numbers.decimal_text,
        Kind.DOUBLE: numbers.double_text if settings.powercenter else numbers.full_double_text,
        Kind.DATETIME: date_writer(settings.date_format) if settings.powercenter else datetime.isoformat,
        Kind.BINARY: _decoded,
    }
    spell, length = spellings.get(source), to.precision
    if spell is None or length is None:
        return spell

    def convert(value: Any) -> str:
        text: str = spell(value)
        if len(text) <= length:
            return text
        if not settings.powercenter:
            raise RowError(f"{shown(text)} has {len(text)} characters, too many for {to}")
        settings.repairs[TEXT_CUT] += 1
        return text[:length]

    return convert


def _decoded(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise RowError(f"{shown(value)} is not UTF-8 text; spell it with ENC_BASE64 or ENC_HEX") from None


def _binary_fitter(to: DataType) -> Convert:
    def convert(value: bytes) -> bytes:
        if to.precision is not None and len(value) > to.precision:
            raise RowError(f"{len(value)} bytes are too many for {to}")
        return bytes(value)

    return convert


def _local(value: datetime, settings: Settings) -> datetime:
    return value if value.tzinfo is None else value.astimezone(settings.time_zone).replace(tzinfo=None)


def _text_to_datetime(settings: Settings, *, from_driver: bool) -> Convert:
    def convert(text: str) -> datetime:
        # SQLite and JSON spell dates in ISO 8601 whatever the session's format.
        if settings.powercenter and not (from_driver and _ISO_DATE.match(text)):
            return text_to_date(text, settings)
        try:
            return _local(datetime.fromisoformat(text.strip()), settings)
        except (ValueError, OverflowError):
            raise _not_a_date(text, "ISO 8601, as in 2024-01-31 or 2024-01-31T09:30:00") from None

    return convert


def read_date(text: str, settings: Settings, written: str | None = None) -> datetime | None:
    """By the format `written`, or else by the session's, whose time may be cut short or left out."""
    reader = date_reader(settings.date_format, True) if written is None else date_reader(written)
    return reader.read(text, settings.current_year)


def text_to_date(text: str, settings: Settings, written: str | None = None) -> datetime:
    if moment := read_date(text, settings, written):
        return moment
    raise _not_a_date(text, written or settings.date_format)


def _not_a_date(text: str, expected: str) -> RowError:
    return RowError(f"{shown(text)} is not a valid datetime; the format is {expected}")


_KINDS: dict[type, Kind] = {
    str: Kind.STRING,
    int: Kind.INTEGER,
    Decimal: Kind.DECIMAL,
    float: Kind.DOUBLE,
    datetime: Kind.DATETIME,
    bytes: Kind.BINARY,
}


def _from_any(to: DataType, settings: Settings) -> Convert:
    by_class = {held_as: conversion(kind, to, settings) for held_as, kind in _KINDS.items()}
    if to.kind is Kind.DATETIME:
        by_class[str] = _text_to_datetime(settings, from_driver=True)

    def convert(value: Any) -> Any:
        held_as = type(value)
        if held_as not in by_class:
            held_as, value = _standard_form(value, to, settings)
        if (held_as is Decimal and not value.is_finite()) or (held_as is float and not math.isfinite(value)):
            raise RowError(f"{value} is not a finite number, so it cannot become {to}")
        if held_as is datetime:
            value = _local(value, settings)
        if (step := by_class.get(held_as)) is None:
            raise RowError(f"{shown(value)} ({_KINDS.get(held_as, held_as.__name__)}) cannot become {to}")
        return step(value)

    return convert


def _standard_form(value: Any, to: DataType, settings: Settings) -> tuple[type, Any]:
    """A driver's own class of value, as the nearest class that ports hold."""
    if isinstance(value, bool):
        return int, int(value)
    if isinstance(value, float):
        return float, float(value)
    for held_as in _KINDS:
        if isinstance(value, held_as):
            return held_as, value
    if isinstance(value, date):
        if to.kind is Kind.STRING and not settings.powercenter:
            return str, value.isoformat()
        return datetime, datetime.combine(value, time())
    if isinstance(value, bytearray | memoryview):
        return bytes, bytes(value)
    if isinstance(value, UUID | time):
        return str, str(value)
    return type(value), value
