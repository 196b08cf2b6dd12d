"""Reads a watched directory's files one after another.

A file is read to its end into a spool before any row is handed on. So one that changes meanwhile, or turns out
to be unreadable, leaves nothing to roll back.
"""

import asyncio
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from connectors.files.origins import shown_path
from connectors.files.watch_directory import Watch, WatchedDirectory
from connectors.files.watch_record import Entry, Record, Stamp, entries_in, partition_of
from connectors.files.watch_rows import FileChunk, RowMessages
from runtime.contracts.resource import Session
from runtime.contracts.sources import Chunk, Reader, Subscription
from runtime.errors import WshError

T = TypeVar("T")

SCAN_SECONDS = 0.25
_COMMIT_PATIENCE = 5.0


class _Spooled(NamedTuple):
    name: str
    entry: Entry
    messages: IO[bytes]


class WatchSubscription(Subscription):
    def __init__(
        self,
        session: Session,
        watch: Watch,
        reader_for: Callable[[Path], Reader],
        messages: RowMessages,
        positions: Mapping[str, str],
    ) -> None:
        self._session = session
        self._reader_for = reader_for
        self._messages = messages
        self._record = Record(positions)
        self._directory = WatchedDirectory(watch, self._record)
        self._ready: deque[tuple[str, Stamp]] = deque()
        self._reading: asyncio.Task[_Spooled | None] | None = None
        self._spooled: _Spooled | None = None
        self._warned: set[str] = set()
        self._scan_at = self._handed_at = 0.0
        self._turn = threading.Lock()

    async def poll(self, limit: int, wait: float) -> list[Chunk]:
        deadline = time.monotonic() + wait
        while True:
            if self._spooled or self._record.unsaved:
                return await self._off_loop(lambda: self._chunks(limit))
            if not self._reading and not self._ready and time.monotonic() >= self._scan_at:
                await self._scan()
            if not self._reading and self._ready:
                self._reading = asyncio.create_task(self._spool(*self._ready.popleft()))
            if (left := deadline - time.monotonic()) > 0 and not self._reading:
                await asyncio.sleep(min(left, SCAN_SECONDS))
            elif self._reading and (await asyncio.wait([self._reading], timeout=max(left, 0)))[0]:
                reading, self._reading = self._reading, None
                self._spooled = reading.result()
            else:
                return []

    async def caught_up(self) -> bool:
        if self._spooled or self._reading or self._ready:
            return False
        await self._scan()
        return not self._ready and not self._directory.settling and await self._off_loop(self._is_recorded)

    def _is_recorded(self) -> bool:
        """Waits a little for a commit, so that the clearing of its files is recorded before the stream ends."""
        patient = time.monotonic() - self._handed_at < _COMMIT_PATIENCE
        clearing = patient and any(self._directory.is_to_clear(entry) for _, entry in self._record)
        return not clearing and not self._record.unsaved

    async def committed(self, positions: Mapping[str, str]) -> None:
        def clear() -> None:
            for position in positions.values():
                for name, entry in entries_in(position).items():
                    self._directory.clear(name, entry)

        await self._off_loop(clear)

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            [outcome] = await asyncio.gather(self._reading, return_exceptions=True)
            self._spooled = outcome if isinstance(outcome, _Spooled) else None
        if self._spooled:
            self._spooled.messages.close()

    async def _off_loop(self, work: Callable[[], T]) -> T:
        def in_turn() -> T:
            with self._turn:
                return work()

        try:
            return await asyncio.to_thread(in_turn)
        except OSError as error:
            place = error.filename or tempfile.gettempdir()
            raise WshError(f"cannot use {place}: {error.strerror}; check `watch` and the disk") from None

    async def _scan(self) -> None:
        started = time.monotonic()
        self._ready = deque(await self._off_loop(self._directory.scan))
        # A directory of very many files must not keep a core busy.
        self._scan_at = started + max(SCAN_SECONDS, 10 * (time.monotonic() - started))
        for name in self._directory.misnamed - self._warned:
            self._warned.add(name)
            self._session.log.warning("file skipped: its name is not UTF-8; rename it", file=ascii(name))

    def _chunks(self, limit: int) -> list[Chunk]:
        record = self._record
        if self._spooled:
            name, entry, messages = self._spooled
            if lines := [line[:-1] for line in islice(messages, limit)]:
                return [FileChunk(partition_of(name), record.position(partition_of(name)), lines)]
            messages.close()
            record.put(name, entry)
            self._spooled, self._handed_at = None, time.monotonic()
        changed, record.unsaved = record.unsaved, set()
        return [FileChunk(partition, record.position(partition)) for partition in sorted(changed)]

    async def _spool(self, name: str, stamp: Stamp) -> _Spooled | None:
        """None if the file changed meanwhile. It will be found again."""
        spool = await self._off_loop(tempfile.TemporaryFile)
        try:
            entry = await self._read(name, stamp, spool)
            known = await self._off_loop(lambda: self._record.get(name))
            if await self._off_loop(lambda: self._directory.is_unchanged(name, stamp)):
                self._directory.tried(name)
                if not (entry.error and entry == known):
                    await self._off_loop(lambda: spool.seek(0))
                    return _Spooled(name, entry, spool)
        except BaseException:
            with suppress(OSError):
                spool.close()
            raise
        spool.close()
        return None

    async def _read(self, name: str, stamp: Stamp, spool: IO[bytes]) -> Entry:
        path, root = self._directory.path / name, self._session.root
        reader, unreadable_rows = self._reader_for(path), False
        try:
            digest = await asyncio.to_thread(self._directory.digest, name)
        except OSError as error:
            cause = f"cannot read it: {error.strerror}; put that right and start the stream again"
        else:
            try:
                await reader.open(self._session)
                async with aclosing(reader.read(0)) as batches:
                    async for batch, unreadable in batches:
                        unreadable_rows |= bool(unreadable)
                        lines = await asyncio.to_thread(self._messages.lines, name, reader, batch, unreadable)
                        await asyncio.to_thread(spool.write, lines)
                return Entry(stamp, digest, unreadable_rows=unreadable_rows)
            except WshError as error:
                cause = str(error)
            except OSError as error:
                if await asyncio.to_thread(path.exists):
                    raise WshError(
                        f"cannot copy {path} to {tempfile.gettempdir()}: {error.strerror}; make room or set TMPDIR"
                    ) from None
                cause = "it is gone"
            finally:
                await reader.close()
        place = shown_path(path, root)
        refusal = self._messages.refusal(name, place, f"none of the file was loaded: {cause}")
        await self._off_loop(lambda: (spool.seek(0), spool.truncate(), spool.write(refusal)))
        return Entry(stamp, "", error=cause)
