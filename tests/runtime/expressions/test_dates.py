from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.errors import RowError
from runtime.expressions.casts import converter
from runtime.expressions.checker import check
from runtime.expressions.dateformats import date_writer
from runtime.expressions.datereading import date_reader
from runtime.expressions.rowcode import function_of
from runtime.expressions.syntax import ExpressionError
from runtime.model.types import DATETIME, STRING


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.datetimes())
def test_what_a_format_writes_it_reads_back(moment):
    for written in (
        "YYYYMMDDHH24MISSUS",
        'DAY, MONTH DD YYYY "at" HH12:MI:SS.NS P.M.',
        "J SSSSS US",
        "DY DDD/YYYY HHMISSAM US",
        "DDMONYYYY:HH24:MI:SS.US",
    ):
        assert date_reader(written).read(date_writer(written)(moment)) == moment


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        (" 2024.3.9 ", "YYYY-MM-DD", datetime(2024, 3, 9)),
        ("2020120", "YYYYMMDD", None),
        ("2024-03-09 10:00", "YYYY-MM-DD", None),
        ("03/09/24", "MM/DD/YYYY", None),
        ("2023 366", "YYYY DDD", None),
        ("13:00", "HH:MI", None),
        ("86400", "SSSSS", None),
        ("0000-01-01", "YYYY-MM-DD", None),
        ("Xyz 2024", "DY YYYY", None),
        ("12:30", "HH:MI", datetime(1987, 1, 1, 12, 30)),
        ("3", "Y", datetime(1983, 1, 1)),
        ("812", "YYY", datetime(1812, 1, 1)),
        ("49", "RR", datetime(2049, 1, 1)),
        ("2024年3月9日", "YYYY年MM月DD日", datetime(2024, 3, 9)),
    ],
)
def test_reading(text, written, expected):
    assert date_reader(written).read(text, current_year=1987) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TO_DATE(name, 'YYYY-MM-DD HH24:MM')", "minutes are MI"),
        ("IS_DATE(name, 'YYYY Q')", "Q does not fix a date"),
        ("TRUNC(day, 'WEEK')", "not a part of a date"),
        ("TO_INTEGER(day)", "takes text or a number"),
    ],
)
def test_a_wrong_constant_is_found_before_any_row(ports, text, message):
    with pytest.raises(ExpressionError, match=message):
        check(text, ports)


def test_the_session_format_serves_functions_and_links(ports_with):
    scope = ports_with(powercenter=True, date_format="DD.MM.YYYY HH24:MI")
    assert scope.value("TO_CHAR(TO_DATE('9.3.2024')) || '|' || TO_DATE('9.3.2024 7:05')") == (
        "09.03.2024 00:00|09.03.2024 07:05"
    )
    link = converter(STRING, DATETIME, scope.settings)
    assert link("01.02.2024") == datetime(2024, 2, 1)
    with pytest.raises(RowError, match=r"the format is DD\.MM\.YYYY"):
        link("12/31/2024")


@pytest.mark.parametrize(
    ("later", "earlier", "months"),
    [("03/15/2023", "02/15/2023", 1), ("02/01/2023", "01/31/2023", 1 / 31), ("02/15/2024", "02/15/2023", 12)],
)
def test_months_between(ports, later, earlier, months):
    assert ports.value(f"DATE_DIFF(TO_DATE('{later}'), TO_DATE('{earlier}'), 'MM')") == pytest.approx(months)


def test_the_clock_is_read_for_each_row_in_the_projects_zone(ports_with):
    scope = ports_with(time_zone=ZoneInfo("Asia/Tokyo"))
    read = function_of(check("SYSTIMESTAMP", scope), [])
    before = datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=9)
    assert before <= read() <= datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=9)
    assert scope.value("sysdate").microsecond == 0
