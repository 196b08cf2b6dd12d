"""How XML Schema spells values. Readers and writers raise ValueError with the cause."""

import base64
import binascii
import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import Any

from runtime.model.types import (
    BIGINT,
    BINARY,
    DATETIME,
    DECIMAL,
    DOUBLE,
    INTEGER,
    SMALLINT,
    STRING,
    DataType,
    Kind,
)
from wsdl.markup import escape

PORT_TYPES = {
    "string": STRING,
    "short": SMALLINT,
    "int": INTEGER,
    "long": BIGINT,
    "decimal": DECIMAL,
    "double": DOUBLE,
    "dateTime": DATETIME,
    "base64Binary": BINARY,
}
"""By the name of the XML Schema type."""

# Python's own conversions also take underscores, other scripts' digits, NaN and numbers of any size.
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,400}+(?:\.[0-9]{0,400}+)?|\.[0-9]{1,400}+)(?:[eE][+-]?[0-9]{1,3})?")
_MOMENT = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)(?:[T ](?P<time>\d\d:\d\d:\d\d)(?P<fraction>\.\d++)?)?"
    r"(?P<zone>Z|[+-]\d\d:[0-5]\d)?",
    re.ASCII,
)
_INTEGER_BITS = {"short": 15, "int": 31}
_EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)


def xsd_type(port: DataType) -> str:
    """The name of the XML Schema type that carries a port."""
    if port.kind is Kind.INTEGER:
        return {5: "short", 10: "int"}.get(port.precision or 19, "long")
    if port.kind is Kind.DOUBLE and port.scale is not None:
        return "decimal"
    return next((name for name, each in PORT_TYPES.items() if each.kind is port.kind), "string")


def value_reader(port: DataType, zone: tzinfo) -> Callable[[str], Any]:
    """Reads text that is not empty. Except for strings, it has no whitespace around it."""
    readers: dict[Kind, Callable[[str], Any]] = {
        Kind.INTEGER: partial(_read_integer, 1 << _INTEGER_BITS.get(xsd_type(port), 63)),
        Kind.DECIMAL: _read_decimal,
        Kind.DOUBLE: _read_double,
        Kind.DATETIME: partial(_read_datetime, zone),
        Kind.BINARY: _read_binary,
    }
    return readers.get(port.kind, str)


def value_writer(port: DataType) -> Callable[[Any], str]:
    """Writes a value that is not NULL as element content."""
    if port.kind in (Kind.DECIMAL, Kind.DOUBLE) and port.scale is not None:
        return _scaled_writer(port.scale)
    writers: dict[Kind, Callable[[Any], str]] = {
        Kind.STRING: escape,
        Kind.INTEGER: str,
        Kind.DECIMAL: lambda value: format(Decimal(value), "zf"),
        Kind.DOUBLE: repr,
        Kind.DATETIME: datetime.isoformat,
        Kind.BINARY: lambda value: base64.b64encode(value).decode(),
    }
    return writers.get(port.kind, lambda value: escape(str(value)))


def _scaled_writer(scale: int) -> Callable[[Any], str]:
    step, quantize = Decimal(1).scaleb(-scale), _EXACT.quantize

    def write(value: Any) -> str:
        # A double is rounded from its shortest spelling, so that 2.675 gives 2.68.
        return format(quantize(Decimal(repr(value)) if type(value) is float else value, step), "zf")

    return write


def _read_integer(bound: int, text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError("is not an integer such as 42")
    value = int(text)
    if not -bound <= value < bound:
        raise ValueError(f"is not between {-bound} and {bound - 1}")
    return value


def _read_decimal(text: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise ValueError("is not a number such as 1234.50")
    return Decimal(text)


def _read_double(text: str) -> float:
    value = float(_read_decimal(text))
    if not math.isfinite(value):
        raise ValueError("is too large for a double")
    return value


def _read_datetime(zone: tzinfo, text: str) -> datetime:
    found = _MOMENT.fullmatch(text)
    if not found:
        raise ValueError("is not a date and time such as 2024-01-31T09:30:00")
    day, time, fraction, offset = found.groups("")
    try:
        if not time:
            return datetime.fromisoformat(day)  # A date is the same day in any zone.
        if time == "24:00:00" and not fraction.strip(".0"):
            moment = datetime.fromisoformat(f"{day}T00:00:00{offset}") + timedelta(days=1)
        else:
            moment = datetime.fromisoformat(f"{day}T{time}{fraction[:7]}{offset}")
        if not offset:
            return moment
        local = moment.astimezone(zone)
        return datetime.combine(local, local.time())  # Several times quicker than replace(tzinfo=None).
    except (ValueError, OverflowError):
        raise ValueError("is not a date and time that exists in the years 1 to 9999") from None


def _read_binary(text: str) -> bytes:
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        raise ValueError("is not base64") from None
