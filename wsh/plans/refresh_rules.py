"""Decides from the refresh dates how each task of a plan runs, and which tables are emptied.

A date belongs to a feed, not to a table: that one target has had a source's changes says nothing of another.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from runtime.repository.refresh_dates import Feed

Mode = Literal["full", "incremental"]
FAR_PAST = datetime(1900, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Load:
    """A task instance, as far as dates are concerned."""

    name: str
    task: str
    """The same in every plan and source that has the task."""
    digest: str
    """Of its parameters, which may choose the rows that it reads."""
    primary: frozenset[str]
    reads: frozenset[str]
    writes: frozenset[str]
    truncates: Mapping[str, str]
    """`always` or `full`, by table."""
    modes: frozenset[Mode]
    """Those that it has a workflow for."""
    empties: frozenset[str] = frozenset()
    """What its mappings truncate, whatever is decided here."""


@dataclass(frozen=True)
class Turn:
    mode: Mode
    since: datetime | None
    """None to read from the beginning."""


@dataclass(frozen=True)
class Decision:
    turns: dict[str, Turn]
    """By task instance."""
    truncated: frozenset[str]
    fresh: frozenset[str]
    """The tables whose writers all run in full, and which hold nothing that another load counts on."""
    forgotten: frozenset[Feed]
    """Dates that the truncations make untrue."""
    feeds: frozenset[Feed]
    """They get the run's date when it succeeds."""
    joining: frozenset[Feed]
    """Of first loads into tables that are not emptied. Such a load cannot be done in full a second time."""


class Routes:
    """The ways that rows take through a plan, whose loads are given in order."""

    def __init__(self, loads: Sequence[Load]) -> None:
        self.loads = loads
        self.staging = {table for load in loads for table, when in load.truncates.items() if when == "always"}
        self.writers: dict[str, list[Load]] = defaultdict(list)
        self.own: dict[str, set[Feed]] = {}
        self.feeds: dict[str, set[Feed]] = {}
        self.consumers: dict[str, list[Load]] = defaultdict(list)
        """Those that read a load's staging tables, and so see only what it extracts in this run."""
        origins: dict[str, set[tuple[str, str]]] = {}
        for load in loads:
            direct = {(table, f"{load.digest} {load.task}") for table in load.primary or {""}}
            origins[load.name] = set(direct)
            for table in load.primary | (load.reads & self.staging):
                for writer in self.writers[table]:
                    origins[load.name] |= origins[writer.name]
                    if table in self.staging:
                        self.consumers[writer.name].append(load)
            self.own[load.name] = _feeds(load, direct)
            self.feeds[load.name] = _feeds(load, origins[load.name])
            for table in load.writes:
                self.writers[table].append(load)
        self.owed = {load.name: self._owed(load) for load in loads}

    def _owed(self, load: Load) -> set[Feed]:
        """The feeds that get nothing but what this load reads from its primary tables."""
        owed, reader = set(), f"{load.digest} {load.task} "
        sources, waiting, seen = load.primary or {""}, [load], {load.name}
        while waiting:
            each = waiting.pop()
            owed |= {f for f in self.feeds[each.name] if f.source in sources and f.route.startswith(reader)}
            further = {other.name: other for other in self.consumers[each.name] if other.name not in seen}
            seen.update(further)
            waiting += further.values()
        return owed

    def built_from(self, tables: Iterable[str], dates: Iterable[Feed]) -> set[str]:
        """The tables, those that any plan has filled from them, and those that hold keys looked up in them."""
        made: dict[str, set[str]] = defaultdict(set)
        for feed in dates:
            made[feed.source].add(feed.target)
        for load in self.loads:
            for table in load.reads:
                made[table] |= load.writes
        found = set(tables)
        waiting = list(found)
        while waiting:
            further = made[waiting.pop()] - found
            found |= further
            waiting += further - self.staging
        return found

    def decide(self, stored: Mapping[Feed, datetime], *, in_full: bool = False) -> Decision:
        dates = dict(stored)
        while True:  # Emptying a table makes all its writers full, and they may empty other tables.
            full = {load.name for load in self.loads} if in_full else self._full(dates)
            dated, taken = {feed.target for feed in dates}, _ways(dates)
            rebuilt = {
                table
                for load in self.loads
                if load.name in full and "full" in load.modes
                for table in load.truncates.keys() - self.staging
                # A newcomer to a table that others have loaded adds to it.
                if in_full
                or table in load.empties
                or table not in dated
                or any(way.target == table for way in _ways(self.own[load.name]) & taken)
            }
            if not (void := self.built_from(rebuilt & dated, dates) & dated):
                break
            dates = {feed: moment for feed, moment in dates.items() if feed.target not in void}
        emptied = {
            table
            for table in self.staging
            if any(
                ("full" if each.name in full else "incremental") in each.modes for each in self.writers[table]
            )
        }
        for load in self.loads:
            if load.modes == {"full"} and load.writes <= self.staging and load.writes & emptied:
                full.add(load.name)  # Otherwise its rows would be gone.
                emptied |= load.writes
        fresh = {
            table
            for table, writers in self.writers.items()
            if writers and all(each.name in full for each in writers)
            if table in self.staging or table not in dated or in_full
        }
        return Decision(
            {load.name: self._turn(load, dates, full=load.name in full) for load in self.loads},
            frozenset(rebuilt | emptied),
            frozenset(fresh),
            frozenset(stored.keys() - dates.keys()),
            frozenset(feed for feeds in self.feeds.values() for feed in feeds),
            frozenset(
                feed
                for load in self.loads
                if load.name in full and "incremental" in load.modes and load.writes - rebuilt - emptied
                for feed in self.own[load.name]
                if feed not in dates and feed.target in dated
            ),
        )

    def _full(self, dates: Mapping[Feed, datetime]) -> set[str]:
        pairs, taken = {(feed.source, feed.target) for feed in dates}, _ways(dates)
        full: set[str] = set()
        for load in reversed(self.loads):
            name = load.name
            new = any((feed.source, feed.target) not in pairs for feed in self.own[name])
            cannot_catch_up = "incremental" not in load.modes and (
                not _ways(self.own[name]) & taken
                or (load.writes <= load.truncates.keys() and not _ways(self.feeds[name]) <= taken)
            )
            wanted_whole = load.writes <= self.staging and (
                not self.owed[name] <= dates.keys() or any(each.name in full for each in self.consumers[name])
            )
            if new or cannot_catch_up or wanted_whole:
                full.add(name)
        return full

    def _turn(self, load: Load, dates: Mapping[Feed, datetime], *, full: bool) -> Turn:
        if full:
            return Turn("full", None)
        since = min(dates.get(feed, FAR_PAST) for feed in self.feeds[load.name] | self.owed[load.name])
        return Turn("incremental", since if since > FAR_PAST else None)


def _feeds(load: Load, origins: set[tuple[str, str]]) -> set[Feed]:
    # A task that writes no table, such as one that publishes, stands for its own target.
    targets = load.writes or {load.task}
    return {Feed(target, source, f"{reader} {load.task}") for target in targets for source, reader in origins}


def _ways(feeds: Iterable[Feed]) -> set[Feed]:
    """Whatever the parameters were."""
    return {feed._replace(route=feed.route.partition(" ")[2]) for feed in feeds}
