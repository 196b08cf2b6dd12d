"""The index of a lookup whose conditions are all `=`."""

import math
from typing import Any

from runtime.contracts.rows import Row
from runtime.transformations.lookup.shape import Shape
from runtime.transformations.lookup.spill import SpillFile, row_weight

_INSERTS_A_WEIGHING = 256


class KeyedIndex:
    """An entry for each key. A key of one value is that value, not a tuple."""

    def __init__(self, shape: Shape, memory: float) -> None:
        self._shape = shape
        self._room = memory
        self._unweighed = 0
        self.entries: dict[Any, Any] | SpillFile = {}

    def add(self, rows: list[Row]) -> None:
        """Takes converted rows."""
        shape, entries, width = self._shape, self.entries, len(self._shape.operators)
        repeats = 0
        for row in rows:
            key, entry = row[0] if width == 1 else row[:width], row[width:]
            # Without returned columns every entry is the one empty tuple, so a repeat goes unseen and unread.
            if (earlier := entries.setdefault(key, entry)) is not entry:
                entries[key] = shape.merged(key, earlier, entry)
                repeats += 1
        if rows and self._room < math.inf:
            self._take_room((len(rows) - repeats) * row_weight(rows))

    def finish(self) -> None:
        """Nothing is left to do once the rows are added."""

    def find(self, key: Any, miss: Row) -> Any:
        return self.entries.get(key, miss)

    def insert(self, key: Any, entry: Row) -> None:
        self.entries[key] = entry
        self._unweighed += 1
        if self._unweighed == _INSERTS_A_WEIGHING:
            self._take_room(self._unweighed * row_weight([(key, *entry)]))
            self._unweighed = 0

    def _take_room(self, size: int) -> None:
        self._room -= size
        if self._room < 0 and isinstance(self.entries, dict):
            spilled = SpillFile(len(self.entries))
            for key, entry in self.entries.items():
                spilled[key] = entry
            self.entries = spilled
