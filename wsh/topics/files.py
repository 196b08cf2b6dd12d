"""Pass-through files: copied into the publication repository, each once."""

import asyncio
import glob
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from connectors.files.origins import shown_path
from connectors.files.watch_directory import TEMPORARY_NAME, is_open_for_writing
from runtime.contracts.database import Database, bind
from runtime.durability import sync_directory
from runtime.errors import WshError
from runtime.repository.topics import Catalog
from wsh.topics.store import Store
from wsh.topics.store_drafts import Draft
from wsh.topics.store_records import PublishedFile
from wsh.topics.store_tables import writing

CHUNK_BYTES = 64 << 10
_SOURCE = "DELETE FROM wsh_topic_sources WHERE project = ? AND publication = ? AND path = ?"


@dataclass(frozen=True)
class Source:
    path: str
    """From the project's directory, where it lies within it, so that replicas agree."""
    stamp: str
    """While this stays the same, the file is not read again."""
    digest: str


class SourceFiles:
    """A file is known by its path and its content. The caller holds the topic."""

    def __init__(self, store: Store, publication: str, pattern: str, settle: float) -> None:
        self._store = store
        self._catalog: Catalog = store.catalog
        self._publication = publication
        self._root = store.project.root.resolve()
        self._directories = store.project.file.directories_at(self._root)
        self._pattern = pattern
        self._settle = settle
        self._hidden = f".wsh-published-{_digest(store.project.name, publication)}-"
        self._copied: list[Source] = []
        self.unfinished: list[str] = []
        """New files that are still being written, and so are left for a later run."""

    async def copy_new(self, draft: Draft) -> tuple[PublishedFile, ...]:
        database, known = await self._store.database(draft.place), await self._known()
        new = [
            path
            for path in await asyncio.to_thread(self._matches)
            if not (path in known and await asyncio.to_thread(self._is_there, known[path]))
        ]
        before = await asyncio.to_thread(self._closed_stamps, new)
        await asyncio.sleep(self._settle if new else 0)
        after = await asyncio.to_thread(self._closed_stamps, new)
        whole = {path: stamp for path, stamp in after.items() if before.get(path) == stamp}
        self.unfinished = [path for path in new if path not in whole]
        async with writing(database):
            await database.execute(bind("DELETE FROM wsh_topic_chunks WHERE draft = ?"), draft.id)
            return tuple(
                [await self._copy(database, draft, at, *each) for at, each in enumerate(whole.items())]
            )

    async def remember(self) -> None:
        """Within the transaction that makes the copies visible."""
        for source in self._copied:
            await self._catalog.execute(_SOURCE, self._publication, source.path)
            await self._catalog.insert("wsh_topic_sources", publication=self._publication, **vars(source))

    async def delete_published(self) -> None:
        """A file is forgotten once it is gone, so that the same one may be delivered again.

        Until then it is only hidden: after a crash, that tells it from a later one with the same content.
        """
        known = (await self._known()).values()
        for source in known:
            await asyncio.to_thread(self._hide, source)
            await self._catalog.execute(_SOURCE, self._publication, source.path)
        await asyncio.to_thread(self._delete_hidden, known)

    async def _known(self) -> dict[str, Source]:
        rows = await self._catalog.fetch(
            "SELECT path, stamp, digest FROM wsh_topic_sources WHERE project = ? AND publication = ?",
            self._publication,
        )
        return {row[0]: Source(*row) for row in rows}

    @property
    def _glob(self) -> str:
        return str(self._directories.path(self._pattern, lambda _: None)).replace("[", "[[]")

    def _matches(self) -> list[str]:
        directory = Path(self._glob.replace("[[]", "[")).parent
        if not {"*", "?"} & set(str(directory)) and not directory.is_dir():
            raise WshError(f"there is no directory {directory}; create it, or correct `files`")
        paths = sorted(filter(Path.is_file, map(Path, glob.glob(self._glob))))  # noqa: PTH207
        return [shown_path(each, self._root) for each in paths if not TEMPORARY_NAME.fullmatch(each.name)]

    def _closed_stamps(self, paths: list[str]) -> dict[str, str]:
        """Of those that are still there, and that no process has open for writing."""
        stamps = {}
        for path in paths:
            with _explained("read", path), suppress(FileNotFoundError):
                if not is_open_for_writing(self._root / path):
                    stamps[path] = self._stamp(path)
        return stamps

    def _stamp(self, path: str) -> str:
        status = (self._root / path).stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _hidden_path(self, source: Source) -> Path:
        return (self._root / source.path).with_name(self._hidden + _digest(source.path, source.stamp))

    def _is_there(self, source: Source) -> bool:
        """Whether its path still has the file that was published."""
        with _explained("read", source.path):
            if os.path.lexists(self._hidden_path(source)) or not (self._root / source.path).exists():
                return False
            if self._stamp(source.path) == source.stamp:
                return True
            with (self._root / source.path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == source.digest

    def _hide(self, source: Source) -> None:
        if self._is_there(source):
            with _explained("delete the published", source.path):
                sync_directory((self._root / source.path).replace(self._hidden_path(source)).parent)

    def _delete_hidden(self, sources: Iterable[Source]) -> None:
        """With those that a crash has left."""
        left = glob.glob(str(Path(self._glob).with_name(f"{self._hidden}*")))  # noqa: PTH207
        for path in {*map(self._hidden_path, sources), *map(Path, left)}:
            with _explained("delete the published", str(path)):
                path.unlink(missing_ok=True)

    async def _copy(
        self, database: Database, draft: Draft, number: int, path: str, stamp: str
    ) -> PublishedFile:
        digest, size, sql = hashlib.sha256(), 0, bind("INSERT INTO wsh_topic_chunks VALUES (?, ?, ?, ?)")
        with _explained("read", path):
            with await asyncio.to_thread((self._root / path).open, "rb") as file:
                count = 0
                while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                    await database.execute(sql, draft.id, number, count, chunk)
                    digest.update(chunk)
                    size, count = size + len(chunk), count + 1
            if await asyncio.to_thread(self._stamp, path) != stamp:
                raise WshError(f"{path} changed while it was read; run it again, and raise `settle`")
        self._copied.append(Source(path, stamp, digest.hexdigest()))
        return PublishedFile(Path(path).name, size, digest.hexdigest(), number)


def _digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


@contextmanager
def _explained(doing: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WshError(f"cannot {doing} {path}: {error.strerror}; correct that and run it again") from None
