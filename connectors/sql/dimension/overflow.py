"""Keeps a dimension within its memory, by holding the histories of further keys in a temporary file."""

import pickle
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from operator import itemgetter

from connectors.sql.dimension.versions import VALUES, History, Outcome, Shape, Versions
from runtime.contracts.resource import Journal
from runtime.contracts.rows import Row
from runtime.errors import WshError
from runtime.transformations.lookup.spill import row_weight

_CHANGES_A_WEIGHING = 256
_SAMPLES = 16


class _HistoryFile:
    """Records by the hash of their key: versions as they were loaded, or the history that replaced them."""

    def __init__(self, step: str, shape: Shape) -> None:
        self._step = step
        self._shape = shape
        self._key_of = itemgetter(slice(VALUES, VALUES + shape.keys))
        # SQLite unlinks the file as it opens it, so nothing outlives the process or gets in.
        self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        self._connection.executescript("PRAGMA journal_mode = OFF; CREATE TABLE held (hash, record); BEGIN")

    def add(self, versions: Iterable[Row]) -> None:
        records = ((hash(self._key_of(each)), pickle.dumps(each)) for each in versions)
        with self._writing():
            self._connection.executemany("INSERT INTO held VALUES (?, ?)", records)

    def finish(self) -> None:
        """Raises RowError for versions that make no history."""
        with self._writing():
            self._connection.execute("CREATE INDEX by_hash ON held (hash)")
        for (shared,) in self._connection.execute("SELECT hash FROM held GROUP BY 1 HAVING count(*) > 1"):
            for key in {self._key_of(version) for _, version in self._records(shared)}:
                self.find(key)

    def find(self, key: Row) -> tuple[History, list[int]]:
        """Also gives the records that it is made of."""
        versions, numbers = [], []
        for number, record in self._records(hash(key)):
            if isinstance(record, dict):
                if key in record:
                    return record[key], [number]
            elif self._key_of(record) == key:
                versions.append(record)
                numbers.append(number)
        return self._shape.history(key, versions), numbers

    def put(self, key: Row, history: History, replaced: list[int] | None = None) -> None:
        replaced = self.find(key)[1] if replaced is None else replaced
        with self._writing():
            self._connection.executemany("DELETE FROM held WHERE rowid = ?", zip(replaced))
            self._connection.execute(
                "INSERT INTO held VALUES (?, ?)", (hash(key), pickle.dumps({key: history}))
            )

    def _records(self, hashed: int) -> list[tuple[int, Row | dict[Row, History]]]:
        found = self._connection.execute("SELECT rowid, record FROM held WHERE hash = ?", (hashed,))
        return [(number, pickle.loads(record)) for number, record in found]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise WshError(
                f"{self._step}: cannot write a temporary file: {error};"
                " set TMPDIR to a directory with room, or raise `memory`"
            ) from None


class BoundedVersions:
    """`Versions` until the memory is full. From then on, a key that is loaded or changes goes to the file."""

    def __init__(
        self, step: str, shape: Shape, journal: Journal, check: Callable[[Row], None], memory: int
    ) -> None:
        self._step = step
        self._shape = shape
        self._journal = journal
        self._memory = memory
        self._held = Versions(shape, journal, check)
        self._visiting = Versions(shape, Journal(), check)
        self._key_of = itemgetter(slice(VALUES, VALUES + shape.keys))
        self.clear()

    def clear(self) -> None:
        self._held.clear()
        self._room = self._memory
        self._changes = 0
        self._file: _HistoryFile | None = None

    @property
    def overflows(self) -> bool:
        return self._file is not None

    def add(self, versions: list[Row], shared: list[bool]) -> None:
        """`shared` tells the places whose values are held once for many versions."""
        held = self._held
        if self._room >= 0:
            sample = versions[:: len(versions) // _SAMPLES + 1]
            own = [
                tuple(None if free else value for value, free in zip(each, shared, strict=True))
                for each in sample
            ]
            self._room -= len(versions) * row_weight(own)
            held.add(versions)
            return
        self._file = self._file or _HistoryFile(self._step, self._shape)
        self._file.add(held.withdraw(map(self._key_of, versions)))
        self._file.add(versions)

    def finish(self, highest: int) -> None:
        """After the last `add`, with the table's highest surrogate key. Raises RowError."""
        self._held.highest = highest
        self._held.finish()
        if self._file:
            self._file.finish()

    def apply(self, values: Row, time: datetime) -> Outcome:
        if self._file:
            return self._visit(self._file, values[: self._shape.keys], Versions.apply, values, time)
        outcome = self._held.apply(values, time)
        if writes := outcome[2]:
            self._changes += 1
            if self._changes % _CHANGES_A_WEIGHING == 1:
                self._take_room(_CHANGES_A_WEIGHING * row_weight([writes[-1][1]]))
        return outcome

    def retire(self, key: Row, time: datetime) -> Outcome:
        if self._file:
            return self._visit(self._file, key, Versions.retire, key, time)
        return self._held.retire(key, time)

    def _take_room(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            self._file = _HistoryFile(self._step, self._shape)
            self._file.finish()

    def _visit(
        self,
        file: _HistoryFile,
        key: Row,
        rule: Callable[[Versions, Row, datetime], Outcome],
        values: Row,
        time: datetime,
    ) -> Outcome:
        """Applies the rule to a copy of the key's history, so that undoing it is putting the old one back."""
        held, visiting = self._held, self._visiting
        before, records = held.history(key), list[int]()
        if not (in_memory := any(before)):
            before, records = file.find(key)
        current, past = before
        visiting.clear(held.highest)
        visiting.put(key, (current, past and past.copy()))
        outcome = rule(visiting, values, time)
        if outcome[2]:
            self._journal.record(setattr, held, "highest", held.highest)
            held.highest = visiting.highest
            self._journal.record(file.put, key, (None, None) if in_memory else before)
            file.put(key, visiting.history(key), None if in_memory else records)
            if in_memory:
                self._journal.record(held.put, key, before)
                held.put(key, (None, None))
        return outcome
