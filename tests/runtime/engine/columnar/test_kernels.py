"""Each kernel gives what its operation's own function gives."""

from decimal import Decimal

import pyarrow as pa
import pytest

from runtime.engine import packing
from runtime.engine.columnar.evaluation import has_kernels, value_of
from runtime.engine.columnar.frame import DeclinedError, Frame
from runtime.engine.columnar.kernels import KERNELS, kernel_for
from runtime.errors import AbortError
from runtime.expressions.rowcode import ROW_ERRORS
from runtime.expressions.terms import Apply, Column, Const, Operation, walk
from runtime.model.types import ANY, parse_type

NUMBERS = ["n", "big", "amount", "wide", "ratio"]
PAIRS = [
    ("n", "big"),
    ("big", "big"),
    ("amount", "rate"),
    ("wide", "n"),
    ("ratio", "ratio"),
    ("big", "ratio"),
]
EXPRESSIONS = [
    *(f"{a} {sign} {b} {sign} {a}" for sign in "+-*" for a, b in PAIRS),
    *(f"{a} {sign} {b}" for sign in ("=", "<>", "<", "<=", ">", ">=") for a, b in [
        *PAIRS, ("name", "digits"), ("name", "'\uffff'"), ("day", "TRUNC(day)")
    ]),
    *(form.format(each) for each in NUMBERS for form in ("-{}", "ABS({})", "SIGN({})", "NOT {}", "ISNULL({})")),
    *(f"ROUND({each}, {places})" for each in ("rate", "wide", "ratio") for places in (0, 2, 9)),
    *(f"TO_CHAR({each})" for each in ("big", "amount", "wide", "name")),
    *(f"SUBSTR(name, {start}, {length})" for start in (-9, -2, 0, 1, 3) for length in (-1, 0, 2)),
    *(f"{each}(name)" for each in ("UPPER", "LOWER", "LTRIM", "RTRIM", "LENGTH", "REVERSE", "INITCAP")),
    *(f"GET_DATE_PART(day, '{each}')" for each in ("YY", "MON", "DD", "HH24", "MI", "SS", "MS", "US")),
    *("ratio / n", "ratio / 3", "big % n", "MOD(big, 7)", "TRUNC(rate, 2)", "TRUNC(amount, 5)", "UPPER(digits)"),
    *("name || digits || n", "LTRIM(name, 'aK ')", "RTRIM(name, '')", "SUBSTR(name, 2)", "LPAD(name, 5, 'é')"),
    *("RPAD(name, 3)", "IN(n, 1, big, NULL)", "IN(amount, 0.5, rate)", "IN(name, '', 'zZ')", "LAST_DAY(day)"),
    *("TO_CHAR(day, 'YYYY-MM-DD')", "ROUND(day, 'MM')", "ADD_TO_DATE(day, 'MM', 1)"),
    *("TO_DATE(dated, 'YYYY-MM-DD')", "IS_DATE(dated, 'YYYY-MM-DD')"),
]  # fmt: skip
CASTS = [
    *((each, to) for each in (*NUMBERS, "rate", "digits") for to in ("smallint", "decimal(4,2)", "decimal(38,12)")),
    *((each, "bigint") for each in ("wide", "ratio", "digits")),
    *((each, to) for each in ("big", "amount", "wide") for to in ("double", "string(5)")),
    ("name", "string(4)"),
]  # fmt: skip


def terms_of(run):
    n, name = run.ports["n"], run.ports["name"]
    entries = {(1, ""): (Decimal("1.50"),), (None, None): (Decimal("0.00"),), 7: (Decimal("7.00"),)}
    find = Operation("lookup", entries.get, sees_nulls=True)
    found = [Apply(find, (packing.key(keys), Const((None,), ANY)), ANY) for keys in ([n], [n, name])]
    searches = [run.term(f"DECODE({each}, {each}, 1, NULL, 2)") for each in (*NUMBERS, "name", "day")]
    return [
        *map(run.term, EXPRESSIONS),
        *(run.term(*each) for each in CASTS),
        *(packing.item(each, 0, parse_type("decimal(4,2)")) for each in found),
        *(condition for each in searches for condition, _ in each.branches),
    ]


def by_calls(term, row):
    if isinstance(term, Column | Const):
        return row[term] if isinstance(term, Column) else term.value
    values = [by_calls(each, row) for each in term.arguments]
    return term.operation.call(*values) if term.operation.sees_nulls or None not in values else None


def agrees(term, rows):
    """False if the kernels declined. Where they did not, no row may be bad."""
    frame = Frame(len(rows), {column: [row[column] for row in rows] for column in rows[0]})
    result = Column("", term.type)
    try:
        frame[result] = value_of(term, frame)
    except (DeclinedError, pa.ArrowException, *ROW_ERRORS):
        return False
    assert repr(frame.values(result)) == repr([by_calls(term, row) for row in rows]), (term, rows)
    return True


def test_every_kernel_runs_and_equals_its_operation(new_run):
    run, ran = new_run(), set()
    ordinary, extreme = (
        [dict(zip(run.inputs, row, strict=True)) for row in run.rows(count, extremes=share)]
        for count, share in ((200, 0), (40, 0.5))
    )
    for term in terms_of(run):
        assert has_kernels(term), term
        good = [row for row in ordinary[:30] if agrees(term, [row])]
        for row in extreme:
            agrees(term, [row, good[0]])
        agrees(term, ordinary)
        assert agrees(term, good), term
        ran |= {kernel_for(each) for each in walk(term) if isinstance(each, Apply)}
    elsewhere = ("error", "abort", "aggregate_total")
    declared = {each for name, kernels in KERNELS.items() for each in kernels if name not in elsewhere}
    assert [(each.name, each.kinds) for each in declared - ran] == []


@pytest.mark.parametrize("text", ["ERROR(name)", "ABORT(name)"])
def test_a_kernel_leaves_the_end_of_a_row_to_the_row_path(new_run, text):
    run = new_run()
    term, row = run.term(text), {run.ports["name"]: "why"}
    assert has_kernels(term)
    assert not agrees(term, [row])
    with pytest.raises((AbortError, *ROW_ERRORS), match="why"):
        by_calls(term, row)
