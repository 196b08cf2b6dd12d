"""Where a cache goes when it outgrows its memory."""

import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from sys import getsizeof
from typing import Any

from runtime.errors import WshError

_OVERHEAD = 64  # A row's share of the dict or list that holds it.
_SAMPLES = 16
_BUFFER = 1 << 20
_FIRST_SLOTS = 1 << 10
_WORD = 0xFFFF_FFFF


def row_weight(rows: Sequence[Any]) -> int:
    """About how many bytes one of these takes."""
    sample = rows[:: len(rows) // _SAMPLES + 1]
    return _OVERHEAD + sum(map(_weight, sample)) // len(sample)


def _weight(value: object) -> int:
    return getsizeof(value) + (sum(map(_weight, value)) if isinstance(value, tuple) else 0)


class SpillFile:
    """As much of a dict as a cache uses, in files with no name, which cannot outlive the process.

    It is a hash table with open addressing, so a read costs one system call at any size. A slot is two words:
    the key's hash beside the length of its record, and the record's place in the file. The slots are a mapped
    file, which the system may page out. None is no value.
    """

    def __init__(self, keys: int = 0) -> None:
        """Has room for that many `keys` before it must grow."""
        with _on_disk():
            file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed with this object
        weakref.finalize(self, file.close)
        self._file = file
        self._written = 0
        self._unwritten = bytearray()
        self._count = 0
        self._make_slots(max(_FIRST_SLOTS, 2 << keys.bit_length()))

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._find(key)[2]
        return default if value is None else value

    def setdefault(self, key: Any, value: Any) -> Any:
        at, hashed, earlier = self._find(key)
        if earlier is not None:
            return earlier
        self._store(at, hashed, key, value)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        at, hashed, _ = self._find(key)
        self._store(at, hashed, key, value)

    def pop(self, key: Any, _: None) -> None:
        self[key] = None

    def _find(self, key: Any) -> tuple[int, int, Any]:
        """The key's slot or else a free one, its hash, and its value."""
        marks, mask = self._marks, self._mask
        hashed = hash((key,)) & _WORD  # A tuple mixes the bits; a number's own hash would fill slots in runs.
        at = hashed & mask
        while mark := marks[at]:
            if mark >> 32 == hashed:
                place, length = self._places[at], mark & _WORD
                if (start := place - self._written) < 0:
                    stored, value = pickle.loads(os.pread(self._file.fileno(), length, place))
                else:
                    stored, value = pickle.loads(self._unwritten[start : start + length])
                if stored == key:
                    return at, hashed, value
            at = (at + 1) & mask
        return at, hashed, None

    def _store(self, at: int, hashed: int, key: Any, value: Any) -> None:
        record, room = pickle.dumps((key, value)), self._marks[at] & _WORD
        # In place, or a stream's updates would fill the disk. pickle ignores the rest.
        if len(record) <= room:
            if (start := self._places[at] - self._written) < 0:
                self._write(record, self._places[at])
            else:
                self._unwritten[start : start + len(record)] = record
            return
        self._marks[at] = hashed << 32 | len(record)
        self._places[at] = self._written + len(self._unwritten)
        self._unwritten += record
        if len(self._unwritten) > _BUFFER:
            self._write(self._unwritten, self._written)
            self._written += len(self._unwritten)
            self._unwritten.clear()
        if not room:
            self._count += 1
            if 3 * self._count > 2 * self._mask:
                self._grow()

    def _write(self, data: bytes | bytearray, place: int) -> None:
        with _on_disk():
            done = 0
            while done < len(data):
                done += os.pwrite(self._file.fileno(), data[done:], place + done)

    def _grow(self) -> None:
        old = zip(self._marks, self._places, strict=True)
        self._make_slots(2 * len(self._marks))
        marks, places, mask = self._marks, self._places, self._mask
        for mark, place in old:
            if mark:
                at = mark >> 32 & mask
                while marks[at]:
                    at = (at + 1) & mask
                marks[at], places[at] = mark, place

    def _make_slots(self, count: int) -> None:
        with _on_disk(), tempfile.TemporaryFile() as file:
            # Written out, since a full disk under a sparse mapping would kill the process.
            file.writelines([bytes(16 * _FIRST_SLOTS)] * (count // _FIRST_SLOTS))
            file.flush()
            words = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        self._marks, self._places, self._mask = words[0::2], words[1::2], count - 1


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WshError(
            f"a lookup's cache cannot spill to disk: {error.strerror}; make room in TMPDIR or raise `memory`"
        ) from None
