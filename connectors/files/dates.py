"""Dates as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any

from connectors.fields import project_time, shown
from connectors.files.conventions import AmbiguousError, Convention
from runtime.errors import RowError
from runtime.expressions.datereading import MONTHS, hour_of_day

DAY_FIRST, MONTH_FIRST = "the day first", "the month first"

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?:(?P<utc>z|utc|gmt)|(?:utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?))?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.ASCII)
    for date in (
        r"(?P<one>\d\d?)(?P<mark>[-/.]) ?(?P<two>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)",
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3,9})(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|2[01]|99)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        _DAY + r"\.?[-/ ]?(?P<month>[a-z]{3,9})\.?,?[-/ ]?(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.?[-/ ]" + _DAY + r"(?:, ?|[-/ ])(?P<year>\d{4}|\d\d)",
    )
]
_ISO_COLUMN = re.compile(r"(?:(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?)?\n)*+", re.ASCII)


def _parts(text: str) -> dict[str, Any] | None:
    tidy = " ".join(text.lower().split())
    return next((found.groupdict() for each in _SPELLINGS if (found := each.fullmatch(tidy))), None)


def _order(one: int, two: int) -> str | None:
    if 1 <= two <= 12 < one <= 31:
        return DAY_FIRST
    return MONTH_FIRST if 1 <= one <= 12 < two <= 31 else None


def reveal_order(text: str) -> str | None:
    parts = _parts(text)
    if not parts or "one" not in parts or len(parts["year"]) < 4:
        return None
    return _order(int(parts["one"]), int(parts["two"]))


class DateColumn:
    def __init__(self, column: int, convention: Convention, zone: tzinfo) -> None:
        self._column = column
        self._convention = convention
        self._zone = zone
        convention.include(column)

    def read_plain(self, texts: Sequence[str]) -> Sequence[Any] | None:
        if not _ISO_COLUMN.fullmatch("\n".join(texts) + "\n"):
            return None
        parse = datetime.fromisoformat
        try:
            return [parse(text) if text else None for text in texts]
        except ValueError:
            return None

    def read(self, text: str, line: int) -> datetime:
        parts = _parts(text)
        if parts is None:
            raise RowError(
                f"{shown(text)} is not a date such as 2026-03-14; correct it, or set `date_format`"
            )
        if len(parts["year"]) < 4:
            raise AmbiguousError(
                f"{shown(text)} does not say which century it is in; set `date_format`, such as DD/MM/RR"
            )
        try:
            month, day = self._month_and_day(parts, text, line)
            moment = datetime.fromisoformat(f"{parts['year']}-{month:02}-{day:02}T{_iso_time(parts)}")
        except ValueError:
            raise RowError(
                f"{shown(text)} is not a date that exists; correct it, or set `date_format`"
            ) from None
        return project_time(moment, self._zone)

    def _month_and_day(self, parts: dict[str, Any], text: str, line: int) -> tuple[int, int]:
        if "month" in parts:
            return MONTHS.get(parts["month"]) or int(parts["month"]), int(parts["day"])
        one, two = int(parts["one"]), int(parts["two"])
        if order := _order(one, two):
            self._convention.observe(self._column, order, line, text)
        elif one != two and 1 <= min(one, two) <= max(one, two) <= 12:
            order = self._convention.settle(self._column)
            if order is None:
                mark, time = parts["mark"], _time_format(parts)
                raise AmbiguousError(
                    f"{shown(text)} may have {DAY_FIRST} or {MONTH_FIRST}, and nothing in the file settles "
                    f"which; set `date_format` to DD{mark}MM{mark}YYYY{time} or MM{mark}DD{mark}YYYY{time}"
                )
        return (two, one) if order == DAY_FIRST else (one, two)


def _iso_time(parts: dict[str, Any]) -> str:
    hour = hour_of_day(int(parts["hour"]), parts["half"]) if parts["half"] else int(parts["hour"] or 0)
    zone = "Z" if parts["utc"] else parts["offset"] or ""
    return f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}.{parts['fraction'] or 0}{zone}"


def _time_format(parts: dict[str, Any]) -> str:
    if not parts["hour"]:
        return ""
    rest = ":MI:SS" if parts["second"] else ":MI"
    return f" HH12{rest} AM" if parts["half"] else f" HH24{rest}"
