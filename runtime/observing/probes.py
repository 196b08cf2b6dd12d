"""Counts what a lookup finds."""

import sys
from itertools import repeat
from operator import length_hint

from runtime.contracts.resource import Resource


class Probes:
    """Row by row, `next(calls)` and `next(misses)` count: they are the cheapest counters that Python has."""

    def __init__(self, step: str) -> None:
        self.step = step
        self.calls = repeat(None, sys.maxsize)
        self.misses = repeat(None, sys.maxsize)
        self._hits = self._misses = 0

    def add(self, calls: int, misses: int) -> None:
        self._hits += calls - misses
        self._misses += misses

    def counts(self) -> tuple[int, int]:
        """Hits and misses."""
        left = length_hint(self.misses)
        return self._hits + left - length_hint(self.calls), self._misses + sys.maxsize - left


class Probed(Resource):
    probes: Probes
