import random
import statistics
from decimal import Decimal

import pytest

from runtime.engine import state_format
from runtime.errors import RowError
from runtime.expressions.checker import check
from runtime.expressions.rowcode import function_of
from runtime.expressions.syntax import ExpressionError

ROWS = [{"n": n} for n in (None, 40, 10, None, 30, 20, None)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FIRST(n)", 40),
        ("FIRST(n, n < 40)", 10),
        ("FIRST(n - 40)", 0),
        ("LAST(n)", 20),
        ("LAST(n, n > 20)", 30),
        ("MEDIAN(n)", 25),
        ("MEDIAN(n, n > 10)", 30),
        ("PERCENTILE(n, 0)", 10),
        ("PERCENTILE(n, 75)", Decimal("37.5")),
        ("PERCENTILE(n, 99.5)", 40),
        ("PERCENTILE(n, 50, n > 99)", None),
        ("VARIANCE(n, n > 10)", 100),
        ("STDDEV(n, n > 10)", 10),
        ("STDDEV(n, n = 10)", 0),
    ],
)
@pytest.mark.parametrize("high_precision", [True, False])
def test_nulls_and_filtered_rows_are_left_out(ports_with, high_precision, text, expected):
    assert ports_with(high_precision=high_precision).over(text, ROWS) == expected


@pytest.mark.parametrize("count", [3, 8, 101, 1000])
def test_statistics_agree_with_the_standard_library(ports, count):
    draw = random.Random(count)
    amounts = [Decimal(draw.randrange(10**6)).scaleb(-2) + 10**9 for _ in range(count)]
    rows = [{"amount": each, "ratio": float(each)} for each in amounts]
    for text, expected in {
        "MEDIAN({})": statistics.median(amounts),
        "PERCENTILE({}, 25)": statistics.quantiles(amounts)[0],
        "VARIANCE({})": statistics.variance(amounts),
        "STDDEV({})": statistics.stdev(amounts),
    }.items():
        assert abs(ports.over(text.format("amount"), rows) - expected) < Decimal("1e-18")
        assert ports.over(text.format("ratio"), rows) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("port", ["amount", "ratio"])
@pytest.mark.parametrize(
    "text", ["AVG({})", "FIRST({})", "MEDIAN({})", "PERCENTILE({}, 30)", "STDDEV({})", "SUM({})"]
)
def test_a_state_survives_being_saved_after_each_row(ports, text, port):
    values = [(Decimal if port == "amount" else float)(each) for each in ("3.5", "1.25", "9", "4", "7.75")]
    expected = ports.over(text.format(port), [{port: each} for each in values])
    [call] = ports.aggregates.values()
    read, state = function_of(call.value, [ports.columns[port]]), call.start
    for value in values:
        state = state_format.decode(state_format.encode(call.add(state, read(value))))
    assert call.result(state) == expected


def test_a_median_keeps_few_runs(ports):
    check("MEDIAN(ratio)", ports)
    [call] = ports.aggregates.values()
    state = call.start
    for value in range(4095):
        state = call.add(state, float(-value))
    assert (len(state), call.result(state)) == (12, -2047.0)


def test_a_percent_out_of_range_is_refused(ports):
    with pytest.raises(ExpressionError, match="from 0 to 100"):
        check("PERCENTILE(n, 101)", ports)
    with pytest.raises(RowError, match="from 0 to 100"):
        ports.value("PERCENTILE(n, n)", n=-1)
