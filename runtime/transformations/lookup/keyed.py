"""The index of a lookup whose conditions are all `=`."""

import math
from typing import Any

from runtime.contracts.rows import Row
from runtime.engine.state_format import digest
from runtime.transformations.lookup.shape import Shape
from runtime.transformations.lookup.spill import SpillFile, row_weight

_INSERTS_A_WEIGHING = 256


class _SpilledEntries:
    """As much of a dict as the index uses."""

    def __init__(self, entries: dict[Any, Any]) -> None:
        self._file = SpillFile()
        self._file.put((digest(key), entry) for key, entry in entries.items())

    def get(self, key: Any, default: Any = None) -> Any:
        return self._file.get(digest(key), default)

    def __setitem__(self, key: Any, entry: Any) -> None:
        self._file.put([(digest(key), entry)])

    def setdefault(self, key: Any, entry: Any) -> Any:
        if (earlier := self.get(key)) is None:
            self[key] = earlier = entry
        return earlier

    def pop(self, key: Any, _: None) -> None:
        self._file.remove(digest(key))


class KeyedIndex:
    """An entry for each key. A key of one value is that value, not a tuple."""

    def __init__(self, shape: Shape, memory: float) -> None:
        self._shape = shape
        self._room = memory
        self._unweighed = 0
        self.entries: dict[Any, Any] | _SpilledEntries = {}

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
            self.entries = _SpilledEntries(self.entries)
