"""The rules of a slowly changing dimension, over its rows in memory."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise, takewhile
from operator import itemgetter
from typing import Any, Literal

from runtime.contracts.resource import Journal
from runtime.contracts.rows import Row
from runtime.errors import RowError

INSERT, UPDATE = 0, 1

SURROGATE, START, END, CURRENT, NUMBER, VALUES = range(6)
"""The places in a version. From VALUES on come the key, the columns of type 2, 1 and 3, and then the
previous value and change time of each type 3 column. What the table has no column for is None."""

Write = tuple[int, Row]
Outcome = tuple[int | None, str, Sequence[Write]]
"""The surrogate key that applies to a row, what happened, and the versions to write in order."""


@dataclass(slots=True)
class _Past:
    """A key's closed versions in the order that they ended, and its highest version number."""

    versions: list[Row] = field(default_factory=list)
    number: int = 0

    def copy(self) -> "_Past":
        return _Past(self.versions.copy(), self.number)


History = tuple[Row | None, _Past | None]
"""A key's current version and its closed ones."""


@dataclass(frozen=True)
class Shape:
    keys: int
    type2: int
    type1: int
    type3: tuple[bool, ...]
    """For each type 3 column, whether its change time is kept."""
    has_start: bool
    has_end: bool
    clock: Literal["event", "start", "present"]
    """Where a row's time comes from."""

    def history(self, key: Row, own: list[Row]) -> History:
        """Of a key's versions as loaded: CURRENT is None where only their order tells. Raises RowError."""
        if not own or (len(own) == 1 and own[0][CURRENT] is not False):
            return own[0] if own else None, None
        own.sort(key=lambda each: (each[START] or datetime.min, each[NUMBER] or 0, each[SURROGATE]))
        if not self.has_end:
            own[:-1] = [
                (*each[:END], after[START], bool(each[CURRENT]), *each[NUMBER:])
                for each, after in pairwise(own)
            ]
        current = [each for each in own if each[CURRENT] is not False]
        if len(current) > 1:
            raise RowError(f"the key {_spelled(key)} has {len(current)} current rows")
        closed = sorted((each for each in own if each[CURRENT] is False), key=_ended)
        return current[0] if current else None, _Past(closed, max(each[NUMBER] or 0 for each in own))


class Versions:
    def __init__(self, shape: Shape, journal: Journal, check: Callable[[Row], None]) -> None:
        """`check` raises RowError for a version that the table could not take."""
        self._shape = shape
        self._journal = journal
        self._check = check
        self._keys = shape.keys
        self._timed = shape.clock == "event" and shape.has_start
        self._tracked = slice(VALUES, VALUES + shape.keys + shape.type2)
        self._given = slice(VALUES, self._tracked.stop + shape.type1 + len(shape.type3))
        self.clear()

    def clear(self, highest: int = 0) -> None:
        self._current: dict[Row, Row] = {}
        self._past: dict[Row, _Past] = {}
        self._several: dict[Row, list[Row]] = {}
        self.highest = highest

    def add(self, versions: list[Row]) -> None:
        key_of, several = itemgetter(slice(VALUES, VALUES + self._keys)), self._several
        for version in versions:
            key = key_of(version)
            first = self._current.setdefault(key, version)
            if first is not version:
                several.setdefault(key, [first]).append(version)
            elif version[CURRENT] is False:
                several[key] = [version]

    def withdraw(self, keys: Iterable[Row]) -> Iterator[Row]:
        """Takes back what was added for these keys."""
        for key in keys:
            if first := self._current.pop(key, None):
                yield from self._several.pop(key, [first])

    def finish(self) -> None:
        """After the last `add`. Raises RowError."""
        for key, own in self._several.items():
            self.put(key, self._shape.history(key, own))
        self._several = {}

    def history(self, key: Row) -> History:
        return self._current.get(key), self._past.get(key)

    def put(self, key: Row, history: History) -> None:
        _set(self._current, key, history[0])
        _set(self._past, key, history[1])

    def apply(self, values: Row, time: datetime) -> Outcome:
        """`values` are the key and the columns of type 2, 1 and 3. A RowError leaves everything as it was."""
        key = values[: self._keys]
        current = self._current.get(key)
        if (
            current is not None
            and current[self._given] == values
            and not (self._timed and current[START] and time < current[START])
        ):
            return current[SURROGATE], "unchanged", ()
        tracked = values[: self._tracked.stop - VALUES]
        latest = self._latest_change(key, current)
        if time < latest and self._timed:
            return self._seen_before(key, tracked, time, latest)
        last = current or (self._past[key].versions[-1] if key in self._past else None)
        if last is None:
            first: Row = (
                self.highest + 1,
                time,
                None,
                True,
                1,
                *values,
                *(None,) * (2 * len(self._shape.type3)),
            )
            self._check(first)
            self._make_current(key, first)
            return first[SURROGATE], "new", ((INSERT, first),)
        overwritten = self._overwritten(last, values, time)
        if current is not None and current[self._tracked] == tracked:
            updated = (*current[: self._tracked.stop], *overwritten)
            if updated == current:
                return current[SURROGATE], "unchanged", ()
            self._check(updated)
            self._make_current(key, updated)
            return current[SURROGATE], "updated", (*self._overwrite_past(key, overwritten), (UPDATE, updated))
        time = self._not_before(latest, time, key)
        number = max(last[NUMBER] or 0, self._past[key].number if key in self._past else 0) + 1
        version: Row = (self.highest + 1, time, None, True, number, *tracked, *overwritten)
        self._check(version)
        writes = self._overwrite_past(key, overwritten) if overwritten != last[self._tracked.stop :] else []
        if current is not None:
            writes.append(self._close(key, (*current[: self._tracked.stop], *overwritten), time))
        if earlier := self._reopen(key, tracked, time):
            version = (*earlier[:END], None, True, *earlier[NUMBER:])
        self._make_current(key, version)
        writes.append((UPDATE if earlier else INSERT, version))
        return version[SURROGATE], "changed" if current else "returned", writes

    def retire(self, key: Row, time: datetime) -> Outcome:
        current = self._current.get(key)
        latest = self._latest_change(key, current)
        if time < latest and self._timed:
            around = self._around(key, time)
            if ended := [each for each in around if each[END] == time]:
                return ended[-1][SURROGATE], "unchanged", ()
            if any(_started(each) < time for each in around):
                raise _too_old(key, time, latest)
        elif current is not None:
            time = self._not_before(latest, time, key)
            self._check((*current[:END], time, *current[CURRENT:]))
            return current[SURROGATE], "retired", (self._close(key, current, time),)
        return None, "unchanged", ()

    def _latest_change(self, key: Row, current: Row | None) -> datetime:
        started: datetime = (current and current[START]) or datetime.min
        if (past := self._past.get(key)) and past.versions:
            started = max(started, _ended(past.versions[-1]))
        return started

    def _not_before(self, latest: datetime, time: datetime, key: Row) -> datetime:
        # The present can step back, as when another worker takes over, but a stream's order stands.
        shape = self._shape
        if time < latest and shape.clock != "present" and (shape.has_start or shape.has_end):
            raise _too_old(key, time, latest)
        return max(time, latest)

    def _around(self, key: Row, time: datetime) -> list[Row]:
        """The versions whose range holds or touches `time`."""
        closed = self._past[key].versions if key in self._past else []
        found = []
        for index in range(bisect_left(closed, time, key=_ended), len(closed)):
            found.append(closed[index])
            if _ended(closed[index]) > max(time, _started(closed[index])):  # The rest begin after `time`.
                break
        found += [self._current[key]] if key in self._current else []
        return [each for each in found if _started(each) <= time]

    def _seen_before(self, key: Row, tracked: Row, time: datetime, latest: datetime) -> Outcome:
        for version in reversed(self._around(key, time)):
            if version[self._tracked] == tracked:
                return version[SURROGATE], "unchanged", ()
        raise _too_old(key, time, latest)

    def _overwritten(self, last: Row, values: Row, time: datetime) -> Row:
        """All that follows the type 2 columns, once `values` are applied."""
        own = list(last[self._tracked.stop :])
        type1, type3 = self._shape.type1, len(self._shape.type3)
        new = values[self._tracked.stop - VALUES :]
        own[:type1] = new[:type1]
        for index in range(type1, type1 + type3):
            previous = type1 + type3 + 2 * (index - type1)
            outdated = self._shape.clock == "event" and time < (own[previous + 1] or datetime.min)
            if own[index] != new[index] and not outdated:
                own[previous], own[index] = own[index], new[index]
                own[previous + 1] = time if self._shape.type3[index - type1] else None
        return tuple(own)

    def _overwrite_past(self, key: Row, overwritten: Row) -> list[Write]:
        if key not in self._past:
            return []
        past = self._past[key]
        self._journal.record(setattr, past, "versions", past.versions)
        past.versions = [(*each[: self._tracked.stop], *overwritten) for each in past.versions]
        return [(UPDATE, each) for each in past.versions]

    def _close(self, key: Row, current: Row, time: datetime) -> Write:
        if key not in self._past:
            self._journal.record(self._past.pop, key, None)
            self._past[key] = _Past()
        past = self._past[key]
        closed: Row = (*current[:END], time, False, *current[NUMBER:])
        self._journal.record(past.versions.pop)
        self._journal.record(setattr, past, "number", past.number)
        past.versions.append(closed)
        past.number = max(past.number, closed[NUMBER] or 0)
        self._make_current(key, None)
        return UPDATE, closed

    def _reopen(self, key: Row, tracked: Row, time: datetime) -> Row | None:
        """Takes back a like version that ended at this very time, so that a rerun of ties adds none."""
        if not (self._timed and self._shape.has_end):
            return None
        closed = self._past[key].versions
        tied = list(takewhile(lambda each: each[END] == time, reversed(closed)))
        if all(each[START] != time for each in tied):
            return None  # A delete ended it, and a rerun must find a trace of that.
        for back, version in enumerate(tied, 1):
            if version[self._tracked] == tracked:
                self._journal.record(closed.insert, len(closed) - back, version)
                return closed.pop(-back)
        return None

    def _make_current(self, key: Row, version: Row | None) -> None:
        if self._journal.recording:
            self._journal.record(_set, self._current, key, self._current.get(key))
            self._journal.record(setattr, self, "highest", self.highest)
        _set(self._current, key, version)
        if version is not None and version[SURROGATE] > self.highest:
            self.highest = version[SURROGATE]


def _set(entries: dict[Row, Any], key: Row, entry: object) -> None:
    if entry is None:
        entries.pop(key, None)
    else:
        entries[key] = entry


def _started(version: Row) -> Any:
    return version[START] or datetime.min


def _ended(version: Row) -> Any:
    return version[END] or _started(version)


def _spelled(key: Row) -> str:
    return ", ".join("NULL" if each is None else str(each) for each in key)


def _too_old(key: Row, time: datetime, latest: datetime) -> RowError:
    return RowError(
        f"the row for the key {_spelled(key)} takes effect at {time}, before that key's last change at"
        f" {latest}; load each key's changes in time order"
    )
