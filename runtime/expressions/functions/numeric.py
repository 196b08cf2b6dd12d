"""Functions of numbers."""

import math
import string
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from typing import Annotated

from runtime.errors import RowError
from runtime.expressions import numbers
from runtime.expressions.coercion import widest
from runtime.expressions.declarations import Family, function, overload
from runtime.expressions.numbers import EXACT, MAX_EXPONENT
from runtime.expressions.terms import Const, Term
from runtime.model.types import INTEGER, MAX_DECIMAL_DIGITS, DataType, Kind

_DIGITS = string.digits + string.ascii_uppercase
_MAX_CONVERTED_DIGITS = 1000
_UNITS = [numbers.unit(places) for places in range(MAX_DECIMAL_DIGITS + 1)]


def _to_places(value: Decimal, places: int, rounding: str) -> Decimal:
    """The result has no exponent, and zero has no sign."""
    if places > max(MAX_DECIMAL_DIGITS, -int(value.as_tuple().exponent)):
        return value
    result = value.quantize(numbers.unit(max(-MAX_EXPONENT, min(places, MAX_EXPONENT))), rounding, EXACT)
    return numbers.rounded(result, 0) if places < 0 else result or result.copy_abs()


def _integer_to_places(value: int, places: int, rounding: str) -> int:
    return (
        value if places >= 0 else numbers.checked_integer(int(_to_places(Decimal(value), places, rounding)))
    )


def _double_to_places(value: float, places: int, rounding: str) -> float:
    return numbers.checked_double(float(_to_places(numbers.decimal_of(value), places, rounding)))


def _rounded_type(value: Term, places: Term) -> DataType:
    if isinstance(places, Const) and places.value is not None and places.value <= MAX_DECIMAL_DIGITS:
        return DataType(Kind.DECIMAL, None, max(places.value, 0))
    return DataType(Kind.DECIMAL, None, value.type.scale)


def _whole_type(value: Term) -> DataType:
    return DataType(Kind.DECIMAL, None, 0)


def _same_type(value: Term) -> DataType:
    return value.type


@function(
    "ROUND",
    Family.NUMERIC,
    {"ROUND(2.675, 2)": Decimal("2.68"), "ROUND(-2.5)": Decimal(-3), "ROUND(1250, -2)": 1300},
    returns=_rounded_type,
)
def round_decimal(value: Decimal, places: int = 0) -> Decimal:
    """Rounds to so many decimal places, or with negative places to tens, hundreds and so on.

    Halves go away from zero.
    """
    if 0 <= places <= MAX_DECIMAL_DIGITS:
        result = EXACT.quantize(value, _UNITS[places])
        return result or result.copy_abs()
    return _to_places(value, places, ROUND_HALF_UP)


@overload("ROUND")
def round_integer(value: int, places: int = 0) -> int:
    return _integer_to_places(value, places, ROUND_HALF_UP)


@overload("ROUND")
def round_double(value: float, places: int = 0) -> float:
    return _double_to_places(value, places, ROUND_HALF_UP)


@function(
    "TRUNC",
    Family.NUMERIC,
    {"TRUNC(2.679, 2)": Decimal("2.67"), "TRUNC(-2.9)": Decimal(-2), "TRUNC(1299, -2)": 1200},
    returns=_rounded_type,
)
def truncate_decimal(value: Decimal, places: int = 0) -> Decimal:
    """Drops the digits after so many decimal places; negative places zero the digits before the point."""
    return _to_places(value, places, ROUND_DOWN)


@overload("TRUNC")
def truncate_integer(value: int, places: int = 0) -> int:
    return _integer_to_places(value, places, ROUND_DOWN)


@overload("TRUNC")
def truncate_double(value: float, places: int = 0) -> float:
    return _double_to_places(value, places, ROUND_DOWN)


@function("CEIL", Family.NUMERIC, {"CEIL(2.1)": Decimal(3), "CEIL(-2.9)": Decimal(-2)}, returns=_whole_type)
def ceiling_decimal(value: Decimal) -> Decimal:
    """The least whole number that is not below the value."""
    return _to_places(value, 0, ROUND_CEILING)


@overload("CEIL")
def ceiling_double(value: float) -> float:
    return float(math.ceil(value))


@function(
    "FLOOR", Family.NUMERIC, {"FLOOR(2.9)": Decimal(2), "FLOOR(-2.1)": Decimal(-3)}, returns=_whole_type
)
def floor_decimal(value: Decimal) -> Decimal:
    """The greatest whole number that is not above the value."""
    return _to_places(value, 0, ROUND_FLOOR)


@overload("FLOOR")
def floor_double(value: float) -> float:
    return float(math.floor(value))


@overload("CEIL", inline="value", returns=_same_type)
@overload("FLOOR", inline="value", returns=_same_type)
def already_whole(value: int) -> int:
    return value


@function("ABS", Family.NUMERIC, {"ABS(-4.50)": Decimal("4.50"), "ABS(7)": 7}, returns=_same_type)
def absolute_decimal(value: Decimal) -> Decimal:
    """The value without its sign."""
    return value.copy_abs()


@overload("ABS")
def absolute_integer(value: int) -> int:
    return numbers.checked_integer(abs(value))


@overload("ABS", returns=_same_type)
def absolute_double(value: float) -> float:
    return abs(value)


@function("SIGN", Family.NUMERIC, {"SIGN(-0.2)": -1, "SIGN(0)": 0}, returns=lambda value: INTEGER)
def sign_decimal(value: Decimal) -> int:
    """-1 for a negative number, 0 for zero and 1 for a positive number."""
    return (value > 0) - (value < 0)


@overload("SIGN", returns=lambda value: INTEGER)
def sign_double(value: float) -> int:
    return (value > 0) - (value < 0)


def _require_divisor(divisor: Decimal | float) -> None:
    if not divisor:
        raise RowError("division by zero")


@function(
    "MOD",
    Family.NUMERIC,
    {"MOD(17, 5)": 2, "MOD(-7.5, 2)": Decimal("-1.5"), "MOD(1, 0)": RowError},
    returns=lambda *operands: widest(operands, "the arguments of MOD"),
)
def modulo_decimal(value: Decimal, divisor: Decimal) -> Decimal:
    """The remainder of a division, with the sign of the value."""
    _require_divisor(divisor)
    return EXACT.remainder(value, divisor) or numbers.ZERO


@overload("MOD")
def modulo_integer(value: int, divisor: int) -> int:
    _require_divisor(divisor)
    size = abs(value) % abs(divisor)
    return -size if value < 0 else size


@overload("MOD")
def modulo_double(value: float, divisor: float) -> float:
    _require_divisor(divisor)
    return math.fmod(value, divisor) or 0.0


@function("SQRT", Family.NUMERIC, {"SQRT(6.25)": 2.5, "SQRT(-1)": RowError})
def square_root(value: float) -> float:
    """The square root."""
    if value < 0:
        raise RowError("SQRT needs a number that is not negative")
    return math.sqrt(value)


@function("EXP", Family.NUMERIC, {"EXP(0)": 1.0, "EXP(1000)": RowError})
def exponential(exponent: float) -> float:
    """The number e raised to a power."""
    return math.exp(exponent)


@function("LN", Family.NUMERIC, {"LN(1)": 0.0, "LN(0)": RowError})
def natural_logarithm(value: float) -> float:
    """The logarithm to the base e."""
    if value <= 0:
        raise RowError("LN needs a number above 0")
    return math.log(value)


@function("LOG", Family.NUMERIC, {"LOG(10, 1000)": 3.0, "LOG(1, 5)": RowError})
def logarithm(base: float, value: float) -> float:
    """The power to which the base must be raised to give the value."""
    if base <= 0 or base == 1 or value <= 0:
        raise RowError("LOG needs a base and a value above 0, and a base other than 1")
    power = math.log(value, base)
    whole = round(power)
    # A quotient of logarithms makes LOG(10, 1000) 2.9999999999999996, which FLOOR would turn into 2.
    return float(whole) if abs(power - whole) < 1e-12 and _is_power(value, base, whole) else power


def _is_power(value: float, base: float, exponent: int) -> bool:
    try:
        return math.pow(base, exponent) == value
    except OverflowError:
        return False


@function(
    "POWER", Family.NUMERIC, {"POWER(2, 10)": 1024.0, "POWER(4, -0.5)": 0.5, "POWER(9, 9e99)": RowError}
)
def power(base: float, exponent: float) -> float:
    """The base raised to a power, as a double. For a negative base the exponent is rounded to a whole number."""
    if exponent < 0:
        _require_divisor(base)
    return math.pow(base, round_double(exponent) if base < 0 else exponent) or 0.0


def _require_base(base: int) -> None:
    if not 2 <= base <= len(_DIGITS):
        raise RowError(f"a base must be from 2 to {len(_DIGITS)}")


Base = Annotated[int, _require_base]


@function("CONV", Family.NUMERIC, {"CONV('1010', 2, 10)": "10"})
@function(
    "CONVERT_BASE",
    Family.NUMERIC,
    {"CONVERT_BASE('255', 10, 16)": "FF", "CONVERT_BASE('12', 2, 10)": RowError},
)
def convert_base(value: str, from_base: Base, to_base: Base) -> str:
    """Rewrites a whole number of up to 1,000 digits in another base. Bases go from 2 to 36."""
    _require_base(from_base)
    _require_base(to_base)
    text = value.strip()
    digits = text[1:] if text.startswith(("+", "-")) else text
    if len(digits) > _MAX_CONVERTED_DIGITS:
        raise RowError(f"a number to convert has at most {_MAX_CONVERTED_DIGITS} digits")
    if not (digits and digits.isascii()) or digits.upper().strip(_DIGITS[:from_base]):
        raise RowError(f"the value is no whole number in base {from_base}")
    rest, written = int(digits, from_base), []
    while rest:
        rest, digit = divmod(rest, to_base)
        written.append(_DIGITS[digit])
    return ("-" if written and text[0] == "-" else "") + ("".join(reversed(written)) or "0")
