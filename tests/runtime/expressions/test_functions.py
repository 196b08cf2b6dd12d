import decimal
from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest

from runtime.errors import RowError
from runtime.expressions import declarations
from runtime.expressions.checker import check
from runtime.expressions.functions import FUNCTIONS
from runtime.expressions.settings import Settings
from runtime.expressions.syntax import ExpressionError

EXAMPLES = [example for each in FUNCTIONS.values() for example in each.examples.items()]
AT = datetime(2024, 2, 29, 13, 5, 9, 12345)


def assert_gives(scope, text, expected, rows):
    if isinstance(expected, type):
        with pytest.raises(expected):
            scope.over(text, rows)
    else:
        assert repr(scope.over(text, rows)) == repr(expected)


@pytest.mark.parametrize("declared", FUNCTIONS.values(), ids=FUNCTIONS)
def test_each_function_is_described_and_has_an_example(declared):
    assert declared.description and declared.usage
    assert any(declared.name in text for text in declared.examples)


@pytest.mark.parametrize(("text", "expected"), EXAMPLES)
def test_examples(ports, text, expected):
    assert_gives(ports, text, expected, [{}])


@pytest.mark.parametrize(
    ("text", "row", "expected"),
    [
        ("IIF(amount > 500, ROUND(amount * 0.01, 2), 0)", {"amount": Decimal("512.50")}, Decimal("5.13")),
        ("IIF(amount > 500, ROUND(amount * 0.01, 2), 0)", {}, Decimal(0)),
        (
            "amount * amount * amount * amount",
            {"amount": Decimal("9999999999.99")},
            Decimal(f"{999999999999**4}e-8"),
        ),
        ("2 / 3", {}, Decimal("0." + "6" * 37 + "7")),
        ("amount * 0", {"amount": Decimal("-1.50")}, Decimal("0.00")),
        ("ROUND(amount)", {"amount": Decimal("-0.40")}, Decimal(0)),
        ("ROUND(amount, -big)", {"amount": Decimal("12.5"), "big": 10**18}, Decimal(0)),
        ("ROUND(ratio, 2)", {"ratio": 2.675}, 2.68),
        ("ROUND(big, -1)", {"big": 2**63 - 1}, RowError),
        ("-big", {"big": -(2**63)}, RowError),
        ("n + 0 - big", {"n": -1, "big": -(2**63)}, 2**63 - 1),
        ("big * 2", {"big": 2**62}, RowError),
        ("0 / amount", {"amount": Decimal(0)}, RowError),
        ("1 / ratio", {"ratio": 0.0}, RowError),
        ("n + 1 - 2 + 0.5 - ratio", {"n": 5, "ratio": 0.25}, 4.25),
        ("n - 1 - 2 + 4 - n", {"n": 5}, 1),
        ("n + ERROR('checked')", {}, RowError),
        ("n <> 0 AND 1 / n > 0", {"n": 0}, 0),
        ("DECODE(n + 1, 1, 'a', NULL, 'none')", {}, "none"),
        ("DECODE(amount, 1, 'one', 'other')", {"amount": Decimal("1.00")}, "one"),
        ("IIF(FALSE, day)", {"day": AT}, None),
        ("name || ratio || amount", {"ratio": 0.1 + 0.2, "amount": Decimal("100.00")}, "0.3100"),
        ("SUBSTR(name, -9, 2)", {"name": "abc"}, "ab"),
        ("UPPER(raw)", {"raw": "a"}, "A"),
        ("TO_CHAR(day)", {"day": AT}, "02/29/2024 13:05:09.012345"),
        ("TO_CHAR(day, 'yyyy-mm-dd\"T\"HH24:MI')", {"day": AT}, "2024-02-29T13:05"),
        ("TO_CHAR(day, 'DY DAY MON Q HH12 P.M. NS')", {"day": AT}, "Thu Thursday Feb 1 01 P.M. 012345000"),
        ("TO_CHAR(day, name)", {"day": AT, "name": "XX"}, RowError),
    ],
)
def test_values_whatever_the_decimal_context(ports, text, row, expected):
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_DOWN):
        assert_gives(ports, text, expected, [row])


GROUP = [
    {"n": 1, "amount": Decimal("1.25"), "name": "b"},
    {"n": 2},
    {"n": 4, "amount": Decimal("2.50"), "name": "a"},
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COUNT(*)", 3),
        ("COUNT(amount)", 2),
        ("COUNT(*, n > 1)", 2),
        ("SUM(amount)", Decimal("3.75")),
        ("SUM(n, amount > 2)", 4),
        ("SUM(9223372036854775807)", RowError),
        ("SUM(1e308)", RowError),
        ("AVG(amount)", Decimal("1.875")),
        ("AVG(n, n < 4)", Decimal("1.5")),
        ("AVG(n * 1e0, n > 1)", 3.0),
        ("MIN(name) || MAX(name)", "ab"),
        ("MAX(n, n > 9)", None),
    ],
)
def test_aggregates(ports, text, expected):
    assert_gives(ports, text, expected, GROUP)


def test_a_signature_is_the_whole_declaration(ports, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "TAG", None)
    del FUNCTIONS["TAG"]

    def not_empty(text):
        if not text:
            raise RowError("the label is empty")

    @declarations.function("TAG", declarations.Family.CHARACTER, {})
    def tag(label: Annotated[str, not_empty], *numbers: int | None, settings: Settings) -> str:
        return f"{label}{numbers}{settings.time_zone}"

    assert ports.value("tag(7, 1.5, n)") == "7(2, None)UTC"
    assert ports.value("TAG(name, 1)") is None
    with pytest.raises(ExpressionError, match="the label is empty"):
        check("TAG('')", ports)
    with pytest.raises(ExpressionError, match=r"write TAG\(label: string, numbers: integer…\)"):
        check("TAG()", ports)
