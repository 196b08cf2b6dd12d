"""Totals of what this process's sessions have done. Sessions keep their own counts; a scrape adds them up."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
"""The bounds of every histogram, in seconds."""
BOUNDS = (*map(str, BUCKETS), "+Inf")

SessionName = tuple[str, str]
"""A workflow's path and a session's name."""
Tally = Counter[tuple[str, str]]
"""By measure and by what it is of, such as a step."""


class Tallies:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._closed: dict[SessionName, Tally] = defaultdict(Counter)
        self._open: dict[Callable[[], Tally], tuple[SessionName, Tally]] = {}

    def open(self, name: SessionName, read: Callable[[], Tally]) -> None:
        """`read` is called from any thread. What it gives now was counted before."""
        with self._lock:
            self._open[read] = name, read()

    def close(self, read: Callable[[], Tally]) -> None:
        with self._lock:
            if found := self._open.pop(read, None):
                add_growth(self._closed[found[0]], read(), found[1])

    def totals(self) -> dict[SessionName, Tally]:
        with self._lock:
            totals = {name: each.copy() for name, each in self._closed.items()}
            for read, (name, before) in self._open.items():
                add_growth(totals.setdefault(name, Counter()), read(), before)
        return totals


def add_growth(total: Tally, now: Tally, before: Tally) -> None:
    """A count may start again, as in a second attempt; a total never falls."""
    total.update({key: max(count - before[key], 0) for key, count in now.items()})


tallies = Tallies()
