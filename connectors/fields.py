"""How a field of a file or message becomes a port's value and back, whatever the format around it."""

import base64
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any, TypeVar

from runtime.contracts.rows import Batch, Row
from runtime.contracts.sources import Unreadable
from runtime.errors import RowError
from runtime.expressions.casts import converter
from runtime.expressions.settings import Settings
from runtime.model.types import BIGINT, DECIMAL, STRING, DataType, Kind

T = TypeVar("T")

MAX_EXPONENT = 400
"""Beyond any double. Without a bound, a dozen bytes could stand for a billion digits."""
BIGINT_RANGE = range(-(1 << 63), 1 << 63)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt ]|$)|\d{8}(?:T|$)")


def delivered_types(declared: Mapping[str, DataType]) -> dict[str, DataType]:
    """Readers give values of the right kind. The mapping's own code rounds them and checks their size."""
    return {name: BIGINT if each.kind is Kind.INTEGER else each.unbounded for name, each in declared.items()}


def each_decoded(
    rows_of: Callable[[T], Sequence[Row]], records: Iterable[tuple[int, T]]
) -> tuple[Batch, Unreadable]:
    """Takes each record with its origin. One for which `rows_of` raises RowError is unreadable."""
    rows: list[Row] = []
    origins: list[int] = []
    unreadable: Unreadable = []
    for origin, record in records:
        try:
            found = rows_of(record)
        except RowError as error:
            unreadable.append((origin, str(error)))
        else:
            rows += found
            origins += [origin] * len(found)
    return Batch(rows, origins), unreadable


def shown(text: str) -> str:
    """Quotes a value for a one-line message."""
    return repr(text if len(text) <= 60 else f"{text[:60]}…")


class Numbers:
    """Makes values for one numeric port. Methods raise RowError."""

    def __init__(self, kind: Kind, settings: Settings) -> None:
        self._kind = kind
        self._lenient = settings.powercenter
        self._round = converter(DECIMAL, BIGINT, settings)
        self._salvage = converter(STRING, BIGINT if kind is Kind.INTEGER else DataType(kind), settings)

    def parse(self, text: str) -> Any:
        """Reads a number as programs write it: a decimal point, and no grouping."""
        try:
            number = Decimal(text)
        except ArithmeticError:
            return self.not_a_number(text)
        if not number.is_finite():
            raise RowError(f"{shown(text)} is not a finite number")
        if abs(number.adjusted()) > MAX_EXPONENT:
            raise RowError(f"{shown(text)} is out of range")
        if self._kind is Kind.DECIMAL:
            return number
        if self._kind is Kind.DOUBLE:
            if math.isinf(double := float(number)):
                raise RowError(f"{shown(text)} is out of range for a double")
            return double
        if (whole := int(number)) not in BIGINT_RANGE:
            raise RowError(f"{shown(text)} is out of range for an integer")
        if whole == number:
            return whole
        if self._lenient:
            return self._round(number)
        raise RowError(f"{shown(text)} is not a whole number; declare the column as a decimal")

    def not_a_number(self, text: str, remedy: str = "") -> Any:
        if self._lenient:
            return self._salvage(text)
        raise RowError(f"{shown(text)} is not a number{remedy}")


def project_time(moment: datetime, zone: tzinfo) -> datetime:
    if moment.tzinfo is None:
        return moment
    try:
        return moment.astimezone(zone).replace(tzinfo=None)
    except OverflowError:
        raise RowError(f"{moment.isoformat()} is out of range in the project's time zone") from None


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise RowError(f"{shown(text)} is not Base64") from None


def decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise RowError(f"the bytes are not {encoding} text") from None


def encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise RowError(f"{encoding} has no {error.object[error.start]!r}; set `encoding`") from None


def text_parser(kind: Kind, settings: Settings) -> Callable[[str], Any]:
    """Reads a value as programs spell it. The function raises RowError."""

    def moment(text: str) -> datetime:
        try:
            if _ISO_DATE.match(text):
                return project_time(datetime.fromisoformat(text.upper()), settings.time_zone)
        except ValueError:
            pass
        raise RowError(f"{shown(text)} is not an ISO date such as 2026-03-14T09:30:00Z")

    if kind is Kind.STRING:
        return str
    if kind is Kind.BINARY:
        return from_base64
    parse = moment if kind is Kind.DATETIME else Numbers(kind, settings).parse
    return lambda text: parse(bare) if (bare := text.strip()) else None


def value_reader(kind: Kind, settings: Settings, encoding: str = "utf-8") -> Callable[[Any], Any]:
    """Reads a value that has a type of its own, which need not be the port's."""
    parse = text_parser(kind, settings)

    def read(value: Any) -> Any:
        match value:
            case None:
                return None
            case bytes():
                return value if kind is Kind.BINARY else parse(decoded(value, encoding))
            case str() if kind is Kind.BINARY:
                return encoded(value, encoding)
            case _ if kind is Kind.BINARY:
                raise RowError(f"expected bytes, not {shown(str(value))}")
            case date():
                return parse(value.isoformat())
            case int() if kind is Kind.DATETIME:
                raise RowError(f"expected a time, not the number {value}")
            case int() if kind is Kind.INTEGER and value in BIGINT_RANGE:
                return int(value)
            case bool():
                return parse(str(int(value)))
            case Decimal():
                return parse(format(value, "f"))
        return parse(str(value))

    return read


def text_writer(port: DataType, settings: Settings) -> Callable[[Any], str]:
    """Spells a value that is not NULL for another program: a time with its offset, bytes in Base64."""
    if port.kind in (Kind.DECIMAL, Kind.DOUBLE) and port.scale is not None:
        exact = converter(port.unbounded, DataType(Kind.DECIMAL, 38, port.scale), settings)
        return lambda value: format(exact(value), f"z.{port.scale}f")

    def write(value: Any) -> str:
        match value:
            case Decimal():
                return format(value, "zf")
            case datetime():
                return value.replace(tzinfo=settings.time_zone).isoformat().replace("+00:00", "Z")
            case bytes():
                return base64.b64encode(value).decode()
        return str(value)

    return write


def byte_writer(port: DataType, settings: Settings, encoding: str = "utf-8") -> Callable[[Any], bytes]:
    write = text_writer(port, settings)
    return lambda value: value if isinstance(value, bytes) else encoded(write(value), encoding)
