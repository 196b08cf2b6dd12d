from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from runtime.workflow.records import Status
from wsh.console.monitor_gantt import Span, gantt
from wsh.diagrams.timings import duration

NOON = datetime(2030, 3, 1, 12, tzinfo=UTC)


def at(seconds):
    return NOON + timedelta(seconds=seconds)


def span(lane, started, ended):
    return Span(lane, at(started), None if ended is None else at(ended), Status.RUNNING, "", "")


def places(chart):
    return [(bar.row, bar.left, bar.width) for bar in chart.bars]


def test_overlapping_spans_take_another_row_and_an_open_one_reaches_now():
    chart = gantt([span("b", 50, None), span("a", 0, 40), span("a", 20, 30), span("a", 40, 60)], at(100), UTC)
    assert chart.rows == ["a", "", "b"]
    assert places(chart) == [(0, 0, 40), (1, 20, 10), (0, 40, 20), (2, 50, 50)]


def test_an_instant_stays_visible_and_inside():
    assert places(gantt([span("a", 0, 0), span("a", 100, 100)], at(500), UTC)) == [
        (0, 0, 0.5),
        (0, 99.5, 0.5),
    ]


def test_a_period_cuts_off_what_came_before():
    chart = gantt([span("a", -9000, None), span("b", 50, 75)], at(100), UTC, since=NOON)
    assert places(chart) == [(0, 0, 100), (1, 50, 25)]


def test_ticks_fall_on_round_local_times():
    chart = gantt([span("a", 0, 5 * 3600)], NOON, ZoneInfo("Asia/Kolkata"))
    assert chart.ticks == [(10, "18:00"), (30, "19:00"), (50, "20:00"), (70, "21:00"), (90, "22:00")]


@pytest.mark.parametrize("seconds", [0, 0.3, 7, 1000, 90_000, 10**8])
def test_any_length_has_a_few_ticks(seconds):
    texts = [text for _, text in gantt([span("a", 0, seconds)], NOON, UTC).ticks]
    assert 1 <= len(texts) <= 9
    assert all(one != following for one, following in pairwise(texts))


def test_durations():
    assert [*map(duration, (0.04, 59.97, 3725, 90_000))] == ["40 ms", "1 min 0 s", "1 h 2 min", "1 d 1 h"]
