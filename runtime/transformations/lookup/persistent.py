"""A lookup's rows kept in a file from run to run: a digest of the definition, then a JSON line a batch."""

import asyncio
import os
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import IO

from runtime.contracts.lookups import LookupSource
from runtime.contracts.resource import Session
from runtime.contracts.rows import Row
from runtime.engine.state_format import decode, digest, encode
from runtime.errors import WshError

_END = "end\n"


class PersistentRows(LookupSource):
    def __init__(
        self, source: LookupSource, step: str, name: str | None, *, recache: bool, saves: bool = True
    ) -> None:
        self._saves = saves
        self._source = source
        self._step = step
        self._name = name
        self._recache = recache

    async def open(self, session: Session) -> None:
        self.name = self._source.name
        stem = self._name.casefold() if self._name else digest((session.id, self._step))
        self._path = session.root / (os.environ.get("WSH_LOOKUP_DIR") or ".wsh/lookups") / f"{stem}.jsonl"
        self._header = digest(self._source.definition) + "\n"

    @property
    def definition(self) -> Row:
        return str(self._path), self._recache, self._header

    async def all_rows(self, *, aside: bool = False) -> AsyncGenerator[list[Row], None]:
        """A refresh, which reads aside, always goes to the source."""
        try:
            saved = None if aside or self._recache else self._open_saved()
            fresh = self._rebuild(aside) if self._saves else self._source.all_rows(aside=aside)
            async with aclosing(self._read(saved) if saved else fresh) as batches:
                async for rows in batches:
                    yield rows
        except OSError as error:
            raise WshError(
                f"{self._step}: cannot use the cache file {self._path}: {error.strerror};"
                " clear the way, or set WSH_LOOKUP_DIR to a directory that can be written"
            ) from None

    def _open_saved(self) -> IO[str] | None:
        if not self._path.exists():
            return None
        file = self._path.open(encoding="ascii", errors="replace")
        if file.readline() == self._header:
            return file
        file.close()
        return None

    async def _read(self, file: IO[str]) -> AsyncGenerator[list[Row], None]:
        with file:
            while (line := await asyncio.to_thread(file.readline)) != _END:
                try:
                    rows = await asyncio.to_thread(decode, line)
                except (ValueError, ArithmeticError):
                    raise WshError(
                        f"{self._step}: the cache file {self._path} is damaged; delete it or set `recache`"
                    ) from None
                yield list(rows)

    async def _rebuild(self, aside: bool) -> AsyncGenerator[list[Row], None]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, staged = tempfile.mkstemp(".tmp", dir=self._path.parent)
        try:
            with os.fdopen(descriptor, "w", encoding="ascii") as file:
                file.write(self._header)
                async with aclosing(self._source.all_rows(aside=aside)) as batches:
                    async for rows in batches:
                        await asyncio.to_thread(_append, file, rows)
                        yield rows
                file.write(_END)
                file.flush()
                await asyncio.to_thread(os.fsync, descriptor)
            await asyncio.to_thread(Path(staged).replace, self._path)
        finally:
            await asyncio.to_thread(Path(staged).unlink, missing_ok=True)


def _append(file: IO[str], rows: list[Row]) -> None:
    file.write(encode(rows) + "\n")
