"""Reads an origin's files one after another, as one source."""

import asyncio
import gzip
import shutil
import tempfile
import zlib
from bisect import bisect_right
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from itertools import pairwise
from pathlib import Path
from typing import Literal

from connectors.files.formats import LocalFile, Opener
from connectors.files.local_origins import Glob, Listed
from connectors.files.origins import Found, Origin
from runtime.contracts.resource import Session
from runtime.contracts.rows import Batch
from runtime.contracts.sources import DivisibleReader, Reader, Unreadable
from runtime.errors import WshError

Compression = Literal["gzip", "none"]


def is_gzip(name: str, compression: Compression | None) -> bool:
    return compression == "gzip" if compression else name.lower().endswith(".gz")


class FileSeries(DivisibleReader):
    def __init__(
        self, origin: Origin, opener: Opener, compression: Compression | None, *, with_name: bool = False
    ) -> None:
        self._origin = origin
        self._opener = opener
        self._compression = compression
        self._with_name = with_name
        self._starts: list[int] = []
        self._locators: list[Callable[[int], str]] = []
        self._current: tuple[Reader, int] | None = None
        self._done = self._total = 0
        self._chosen: Sequence[Found] = ()

    async def open(self, session: Session) -> None:
        self._session = session
        await self._origin.open(session)

    async def close(self) -> None:
        await self._origin.close()

    def locate(self, number: int) -> str:
        at = bisect_right(self._starts, number) - 1
        return self._locators[at](number - self._starts[at])

    def progress(self) -> tuple[int, int] | None:
        done = self._done
        if current := self._current:
            reader, size = current
            if (part := reader.progress()) and part[1]:
                done += size * part[0] // part[1]
        return (done, self._total) if self._total else None

    async def shares(self, session: Session, count: int) -> Sequence[Sequence[Found]]:
        """Whole files: what a value means may be settled anywhere in its file, so none can be cut."""
        if not isinstance(self._origin, Glob | Listed):
            return ()
        files = self._chosen = await self._origin.find()
        if len(files) < count:
            return ()
        self._total, parts = sum(each.size for each in files), min(len(files), 4 * count)
        return [files[a:b] for a, b in pairwise(len(files) * part // parts for part in range(parts + 1))]

    def restrict(self, share: Sequence[Found]) -> None:
        self._chosen = share

    def landmarks(self) -> list[int]:
        return self._starts

    def follow(self, share: Sequence[Found], first: int, landmarks: list[int] | None) -> None:
        for found, start in zip(share, landmarks or (), strict=False):
            self._starts.append(first + start)
            self._locators.append(self._opener(LocalFile(Path(found.address), found.name)).locate)
            self._done += found.size

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        files, self._chosen = self._chosen or await self._origin.find(), ()
        self._starts, self._locators = [], []
        self._done, self._total = 0, sum(each.size for each in files)
        free = first_origin
        for found in files:
            self._starts.append(free - first_origin)
            async with aclosing(self._read_file(found, free)) as batches:
                async for batch, unreadable in batches:
                    free = max(free - 1, *batch.origins[-1:], *(at for at, _ in unreadable), -1) + 1
                    yield _named(batch, found.name) if self._with_name else batch, unreadable
            self._done += found.size

    async def _read_file(
        self, found: Found, first_origin: int
    ) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        scratch = await asyncio.to_thread(tempfile.TemporaryDirectory, prefix="wsh-")
        try:
            path = await self._origin.fetch(found, Path(scratch.name, "fetched"))
            if is_gzip(found.name, self._compression):
                path = await asyncio.to_thread(_unpack, path, Path(scratch.name, "unpacked"), found.name)
            reader = self._opener(LocalFile(path, found.name))
            self._locators.append(reader.locate)
            try:
                await reader.open(self._session)
                self._current = reader, found.size
                async with aclosing(reader.read(first_origin)) as batches:
                    async for each in batches:
                        yield each
            finally:
                self._current = None
                await reader.close()
        finally:
            await asyncio.to_thread(scratch.cleanup)


def _unpack(packed: Path, plain: Path, name: str) -> Path:
    try:
        with gzip.open(packed) as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise WshError(
            f"{name} is not a whole gzip file ({error}); fetch it again, or set `compression: none`"
        ) from None
    except OSError as error:
        raise WshError(
            f"cannot unpack {name}: {error.strerror}; check the file, and room in TMPDIR"
        ) from None
    return plain


def _named(batch: Batch, name: str) -> Batch:
    if batch.arrays is None:
        return Batch([(*row, name) for row in batch.rows], batch.origins)
    import pyarrow as pa

    from runtime.engine.columnar.batch import ArrowBatch

    return ArrowBatch([*batch.arrays, pa.repeat(name, len(batch))], batch.origins)
