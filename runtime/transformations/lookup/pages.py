"""Records in sorted order, a page at a time, in memory or on disk."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from runtime.contracts.rows import Row
from runtime.transformations.lookup.spill import SpillFile, row_weight

_PAGE_IN_MEMORY = 8
_PAGE_ON_DISK = 64


class SortedPages:
    def __init__(self, memory: float) -> None:
        self._memory = self._room = memory
        self._pending: list[Row] = []
        self._pages: list[list[Row]] = []
        self._file: SpillFile | None = None
        self._runs: list[range] = []

    def add(self, records: list[Row]) -> None:
        if records:
            self._pending += records
            self._room -= len(records) * row_weight(records)
            if self._room < 0:
                self._write_run()

    def sort(self) -> Iterator[list[Row]]:
        """Gives each page as it is made, once all records are added."""
        if self._file is None:
            self._pending.sort()
            self._pages, self._pending = list(_paged(self._pending, _PAGE_IN_MEMORY)), []
            yield from self._pages
            return
        self._write_run()
        runs = [chain.from_iterable(map(self._file.get, run)) for run in self._runs]
        for number, page in enumerate(_paged(heapq.merge(*runs), _PAGE_ON_DISK)):
            self._file[number] = page
            yield page

    def page(self, number: int) -> list[Row]:
        return self._file.get(number) if self._file else self._pages[number]

    def _write_run(self) -> None:
        """Its pages have negative names, which leaves the others for the merged ones."""
        self._file = self._file or SpillFile()
        self._pending.sort()
        first = self._runs[-1].stop if self._runs else -1
        run = range(first, first + -len(self._pending) // _PAGE_ON_DISK, -1)
        for name, page in zip(run, _paged(self._pending, _PAGE_ON_DISK), strict=True):
            self._file[name] = page
        self._runs.append(run)
        self._pending, self._room = [], self._memory


def _paged(records: Iterable[Row], size: int) -> Iterator[list[Row]]:
    rest = iter(records)
    while page := list(islice(rest, size)):
        yield page
