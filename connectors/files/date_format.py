"""Reads a file's dates by a declared format, which must leave nothing about a date to guess."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from connectors.fields import shown
from runtime.errors import RowError
from runtime.expressions.datereading import date_reader


def date_parser(written: str) -> Callable[[str], datetime]:
    """Raises ValueError for a format that cannot be read by. The parser raises RowError."""
    try:
        reader = date_reader(written)
    except RowError as error:
        raise ValueError(f"cannot read by '{written}': {error}") from None
    _require_whole_date(reader.elements, written)

    @lru_cache(maxsize=4096)
    def parse(text: str) -> datetime:
        if moment := reader.read(text):
            return moment
        raise RowError(f"{shown(text)} is not a date in the format {written}; see `date_format`")

    return parse


def _require_whole_date(elements: set[str], written: str) -> None:
    has_day = "DDD" in elements or ("DD" in elements and elements & {"MM", "MON", "MONTH"})
    if not ("J" in elements or (has_day and elements & {"YYYY", "YY", "RR"})):
        raise ValueError(f"'{written}' needs a year, a month and a day, as in DD/MM/YYYY")
    if elements.isdisjoint({"HH", "HH12"}) != elements.isdisjoint({"AM", "PM", "A.M.", "P.M."}):
        raise ValueError(f"'{written}' needs either HH24, or HH12 with AM")
