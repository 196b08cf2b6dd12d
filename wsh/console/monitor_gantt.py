"""Lays spans of time out as a Gantt chart. Across, places are percentages, so the chart fits any width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from math import ceil

from runtime.workflow.records import Status

_DAY = 86_400
_STEPS = (
    0.1,
    0.2,
    0.5,
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10_800,
    21_600,
    43_200,
)
_MOST_TICKS = 8
_THINNEST = 0.5


@dataclass(frozen=True)
class Span:
    lane: str
    started: datetime
    ended: datetime | None
    status: Status
    title: str
    link: str


@dataclass(frozen=True)
class Bar:
    span: Span
    row: int
    left: float
    width: float


@dataclass(frozen=True)
class Gantt:
    rows: list[str]
    """A lane takes further rows, which have no name, where its spans overlap."""
    bars: list[Bar]
    ticks: list[tuple[float, str]]


def gantt(spans: Sequence[Span], now: datetime, zone: tzinfo, since: datetime | None = None) -> Gantt:
    """Lanes come in the order of their first spans. What lies before `since` is cut off."""
    if not spans:
        return Gantt([], [], [])
    start = min(each.started for each in spans)
    start = max(start, since or start)
    seconds = max((max(each.ended or now for each in spans) - start).total_seconds(), _STEPS[0])

    def place(moment: datetime) -> float:
        return max((moment - start).total_seconds(), 0) / seconds * 100

    lanes: dict[str, list[Span]] = {}
    for span in sorted(spans, key=lambda each: each.started):
        lanes.setdefault(span.lane, []).append(span)
    rows: list[str] = []
    bars = []
    for name, lane in lanes.items():
        busy_until: list[datetime] = []
        for span in lane:
            row = next((row for row, end in enumerate(busy_until) if end <= span.started), len(busy_until))
            busy_until[row : row + 1] = [span.ended or now]
            left = min(place(span.started), 100 - _THINNEST)
            width = max(place(span.ended or now) - left, _THINNEST)
            bars.append(Bar(span, len(rows) + row, round(left, 2), round(width, 2)))
        rows += [name, *[""] * (len(busy_until) - 1)]
    return Gantt(rows, bars, [(round(place(at), 2), text) for at, text in _ticks(start, seconds, zone)])


def _ticks(start: datetime, seconds: float, zone: tzinfo) -> Iterator[tuple[datetime, str]]:
    """At round times of the local clock."""
    least = seconds / _MOST_TICKS
    step = next((each for each in _STEPS if each >= least), ceil(least / _DAY) * _DAY)
    midnight = start.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    first = ceil((start.astimezone(zone) - midnight).total_seconds() / step)
    for number in range(first, first + _MOST_TICKS + 1):
        at = midnight + timedelta(seconds=number * step)
        if 0 <= at.timestamp() - start.timestamp() <= seconds:
            yield at, _tick_text(at, step)


def _tick_text(at: datetime, step: float) -> str:
    if step < 1:
        return f"{at:%H:%M:%S}.{at.microsecond // 100_000}"
    if step < 60:
        return f"{at:%H:%M:%S}"
    return f"{at:%H:%M}" if at.hour or at.minute else f"{at.day} {at:%b}"
