import pytest

from runtime.expressions.checker import check, check_condition
from runtime.expressions.scope import Scope
from runtime.expressions.syntax import MAX_LENGTH, MAX_NESTING, ExpressionError
from runtime.expressions.terms import Const, columns_in
from runtime.model.types import BIGINT, DOUBLE, INTEGER, INVALID, STRING, DataType, Kind


def findings(text, scope, checker=check):
    with pytest.raises(ExpressionError) as raised:
        checker(text, scope)
    return raised.value.findings


class Echo(Scope):
    def name(self, name):
        return Const(name, STRING)

    def call(self, prefix, name, arguments):
        return Const((prefix, name, len(arguments)), STRING)


@pytest.mark.parametrize(
    "name",
    [
        "step.port",
        "$$MIN",
        "$PMRootDir",
        "$PMsrc@TableName",
        "größe",
        "名前",
        "acct#",
        "a$b@c",
        "order",
        "not_x",
    ],
)
def test_names_reach_the_scope_as_written(name):
    assert check(f" {name} -- note", Echo()).value == name


def test_prefixed_calls():
    assert check(":lkp.Rates(a, 1)", Echo()).value == ("LKP", "Rates", 2)
    assert check(":SEQ.keys.NEXTVAL", Echo()).value == ("SEQ", "keys.NEXTVAL", 0)


@pytest.mark.parametrize(
    ("text", "offset", "message"),
    [
        ("", 0, "is empty"),
        ("-- only a note", 0, "is empty"),
        ("1 + ", 3, "a value is expected"),
        ("UPPER(name", 10, "')' is expected"),
        ("(1))", 3, "no '(' is open"),
        ("n == 1", 3, "a value is expected"),
        ("name = 'a", 7, "no closing quote"),
        ('name = "a"', 7, "single quotes"),
        ("'it''s'", 4, "CHR(39)"),
        ("name IS NULL", 5, "ISNULL"),
        ("n 1", 2, "operator"),
        ("SUM(*)", 4, "only in COUNT(*)"),
        ("1 + amout", 4, "did you mean 'amount'?"),
        ("UPER(name)", 0, "did you mean 'UPPER'?"),
        ("SUBSTR(name)", 0, "write SUBSTR(text: string, start: integer, [length: integer])"),
        ("IIF(1)", 0, "write IIF(condition, then, [otherwise])"),
        ("ROUND(name)", 0, "cannot take (string)"),
        ("name + 'a'", 5, "|| joins text"),
        ("name = 1", 5, "mix string and integer"),
        ("raw = 1", 4, "declare the type"),
        ("NOT name = 'a'", 0, "NOT binds tighter"),
        ("IIF(n, 1, day)", 0, "mix integer and datetime"),
        ("TO_CHAR(day, 'YYYY-XX')", 0, "'XX' is not part of a date format"),
        ("1e999", 0, "too large"),
        ("1" * 5000, 0, "at most 38 digits"),
        (":LKP.rates(1)", 0, "cannot be called here"),
        (" " * MAX_LENGTH + "1", 0, "longer than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_reported_once_with_its_place(ports, text, offset, message):
    ((found_at, found),) = findings(text, ports)
    assert message in found
    assert found_at == offset


def test_all_findings_come_at_once(ports):
    found = findings("IIF(nme > 1, UPER(amout), 1 + 'a') || SQRT(day)", ports)
    assert [offset for offset, _ in found] == [4, 13, 18, 28, 38]


def test_a_port_already_reported_fits_everywhere(ports):
    text = "IIF(broken, -broken + 1, SUBSTR(broken, broken)) || DECODE(broken, 1, 2) = SUM(broken) OR broken"
    assert check_condition(text, ports).type == INVALID


def test_a_condition_is_a_number(ports):
    assert "not string" in findings("name", ports, check_condition)[0][1]


def test_the_base_scope_offers_nothing():
    assert len(findings("a + SUM(1) + :SP.p()", Scope())) == 3


def scaled(scale):
    return DataType(Kind.DECIMAL, None, scale)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n + 1", BIGINT),
        ("n > 1", INTEGER),
        ("amount + rate - n", scaled(4)),
        ("amount * rate * 2", scaled(6)),
        ("amount / 2", scaled(None)),
        ("amount / 2 * 1.5", scaled(None)),
        ("ROUND(amount / 3, 1)", scaled(1)),
        ("ROUND(amount, -1)", scaled(0)),
        ("IIF(n, amount, IIF(big, rate, 0))", scaled(4)),
        ("SUM(amount)", scaled(2)),
        ("SUM(n)", BIGINT),
        ("amount * ratio", DOUBLE),
        ("IIF(n, name, 'longer than ten')", STRING),
    ],
)
def test_types(ports, text, expected):
    assert check(text, ports).type == expected


@pytest.mark.parametrize("text", ["1.5", "n / 2", "amount * 2", "ROUND(amount, 1)", "AVG(n)"])
def test_without_high_precision_fractions_are_doubles(ports_with, text):
    assert check(text, ports_with(high_precision=False)).type == DOUBLE


def test_decode_needs_only_the_rows_columns(ports):
    assert columns_in(check("DECODE(n + 1, 1, 2, 3, 4)", ports)) == [ports.columns["n"]]


def nested(pattern, depth):
    text = "n"
    for _ in range(depth):
        text = pattern.format(text)
    return text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" || ".join(["n"] * 500), "1" * 500),
        (" + ".join(["n"] * 5000), 5000),
        ("n" + " + n * 2 - 0.5" * 250, 376),
        (" OR ".join(f"n = {499 - each}" for each in range(500)), 1),
        (" AND ".join(["n > 0"] * 500), 1),
        (f"DECODE(n + 498, {', '.join(f'{each}, {-each}' for each in range(500))})", -499),
        (nested("IIF(n = 0, 0, {})", 100), 1),
        (nested("IIF(n = 1, {}, 0)", 100), 1),
        (nested("DECODE({}, 0, 0, 1, 1, 2, 2)", 60), 1),
        (nested("(n + 0) * ({})", MAX_NESTING - 2), 1),
        (nested("n AND ({})", MAX_NESTING - 1), 1),
        (nested("DECODE(n, 4, 0, 3, 0, 2, 0, 1, {})", MAX_NESTING - 2), 1),
        (nested("({})", 5000), 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_long_and_deep_expressions_work(ports, text, expected):
    assert ports.value(text, n=1) == expected
    assert isinstance(hash(check(text, ports)), int)


@pytest.mark.parametrize(
    "text", [nested("UPPER({})", 5000), "NOT " * 5000 + "n", "n" + " = n" * 5000], ids=lambda text: text[:10]
)
def test_deeper_ones_are_refused(ports, text):
    assert "levels deep" in findings(text, ports)[0][1]
