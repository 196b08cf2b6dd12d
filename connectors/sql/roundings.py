"""What a column of a narrower type does to a port's value, on more than one server."""

import struct
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any
from uuid import UUID

from connectors.fields import shown
from runtime.errors import RefusedError, RowError

Rounding = Callable[[Any], Any]


def single_precision(value: float) -> Any:
    return struct.unpack("f", struct.pack("f", value))[0]


def unpadded(text: str) -> str:
    return text.rstrip(" ")


def canonical_uuid(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        raise RowError(f"{shown(text)} is not a UUID") from None


def whole_day(value: datetime) -> date:
    if value.time() != time.min:
        raise RefusedError(
            f"a date column would lose the time of {value}; TRUNC it or use a timestamp column"
        )
    return value.date()


def time_rounding(digits: int) -> Callable[[datetime], datetime]:
    """Some servers round a fraction of a second and some cut it, so it is rounded before they see it."""
    unit: int = 10 ** (6 - digits)

    def rounded(value: datetime) -> datetime:
        try:
            return value + timedelta(microseconds=unit // 2 - (value.microsecond + unit // 2) % unit)
        except OverflowError:  # the end of 9999, which stands for "no end"
            return value.replace(microsecond=value.microsecond // unit * unit)

    return rounded
