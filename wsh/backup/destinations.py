"""Where a restore writes: out of everybody's sight, until all of it takes effect at once."""

import fcntl
import json
import os
import shutil
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import IO

from connectors.sql.sqlite_database import SqliteDatabase
from runtime.contracts.database import Database
from runtime.durability import sync_directory
from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.components import repository_parts
from runtime.repository.store import (
    DECIDED,
    IN_USE,
    MAIN,
    SESSIONS,
    STAGED,
    connect_part,
    main_file,
    part_file,
)
from wsh.backup.tables import own_tables, table_names
from wsh.backup.taking import write_archive

_BUSY = "the repository is in use by a hub, a run or another command; stop them all, then restore"
_OUTDATED = "outdated.json"


class Destination(ABC):
    @abstractmethod
    async def begin(self, copy: IO[bytes]) -> None:
        """Writes an archive of what is there now. From here on the parts are empty."""

    @abstractmethod
    def part(self, name: str) -> AbstractAsyncContextManager[Database]:
        """In a transaction."""

    @abstractmethod
    async def commit(self) -> None: ...


@asynccontextmanager
async def destination(project: Project) -> AsyncIterator[Destination]:
    """Keeps all others out of the repository. Without `commit`, nothing has changed."""
    if main := main_file(project):
        with _staging(main) as directory:
            yield _Files(project, main, directory)
        return
    database = await connect_part(project, MAIN)
    try:
        if await database.fetch(f"SELECT pg_try_advisory_lock({IN_USE})") != [(1,)]:
            raise WshError(_BUSY)
        yield _Server(project, database)
    finally:
        await database.close()


class _Server(Destination):
    def __init__(self, project: Project, database: Database) -> None:
        self._project = project
        self._database = database

    async def begin(self, copy: IO[bytes]) -> None:
        await write_archive(self._project, copy, connect_part)
        await self._database.begin()
        if names := await own_tables(self._database):
            await self._database.execute(f"DROP TABLE {', '.join(map(self._database.quote, names))}")

    @asynccontextmanager
    async def part(self, name: str) -> AsyncIterator[Database]:
        yield self._database

    async def commit(self) -> None:
        await self._database.commit()


class _Files(Destination):
    """New files are written in one directory. To rename that decides the restore, and they then move out."""

    def __init__(self, project: Project, main: Path, directory: Path) -> None:
        self._project = project
        self._main = main
        self._directory = directory

    async def begin(self, copy: IO[bytes]) -> None:
        self._refuse_busy()
        database = await connect_part(self._project, MAIN)
        try:
            others = set(await table_names(database)) - set(await own_tables(database))
        finally:
            await database.close()
        if others:
            raise WshError(
                f"{self._main} also has the table {min(others)}, which a restore would remove;"
                " give `repository` in wsh.yaml a file of its own"
            )
        await write_archive(self._project, copy, connect_part)

    @asynccontextmanager
    async def part(self, name: str) -> AsyncIterator[Database]:
        path = part_file(self._directory / self._main.name, name)
        database = await SqliteDatabase.open(path, self._project.time_zone)
        try:
            await database.begin()
            yield database
            await database.commit()
            await database.fetch("PRAGMA wal_checkpoint(TRUNCATE)")  # The file moves without its log.
        finally:
            await database.close()

    async def commit(self) -> None:
        self._refuse_busy()  # Someone may have been about to connect as the restore began.
        self._decide()
        _move_into_place(self._main)

    def _decide(self) -> None:
        staged = self._directory / self._main.name
        gone = [part for part in repository_parts(self._project) if not part_file(staged, part).exists()]
        with (self._directory / _OUTDATED).open("w") as note:
            json.dump(gone, note)
            note.flush()
            os.fsync(note)
        sync_directory(self._directory)
        self._directory.rename(part_file(self._main, DECIDED))
        sync_directory(self._main.parent)

    def _refuse_busy(self) -> None:
        """Every connection to a file with a write-ahead log holds a shared lock on it, even while idle."""
        for path in (part_file(self._main, part) for part in repository_parts(self._project)):
            try:
                with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as probe:
                    probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
            except sqlite3.Error as error:
                if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                    raise WshError(_BUSY) from None
                raise WshError(
                    f"{path}: {error}; move it away, with every {self._main.name}*, and restore"
                ) from None


@contextmanager
def _staging(main: Path) -> Iterator[Path]:
    """While its lock is held, `open_apart` lets nobody in."""
    directory = part_file(main, STAGED)
    main.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _locked(main.parent):
        _move_into_place(main)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(mode=0o700)
        try:
            with _locked(directory):
                yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    directory = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WshError(_BUSY) from None
        yield
    finally:
        os.close(directory)


def _move_into_place(main: Path) -> None:
    """Carries out a restore that has been decided. After a crash it is run again."""
    if not (directory := part_file(main, DECIDED)).is_dir():
        return
    if (note := directory / _OUTDATED).exists():
        for part in json.loads(note.read_text()):
            _remove(part_file(main, part), "", "-wal", "-shm", "-journal")
        note.unlink()
    for path in [each for each in directory.rglob("*") if each.is_file()]:
        final = main.parent / path.relative_to(directory)
        final.parent.mkdir(exist_ok=True)
        _remove(final, "-wal", "-shm", "-journal")
        path.chmod(0o600)
        path.replace(final)
    for each in filter(Path.is_dir, (part_file(main, SESSIONS), main.parent)):
        sync_directory(each)
    shutil.rmtree(directory)


def _remove(path: Path, *endings: str) -> None:
    for ending in endings:
        Path(f"{path}{ending}").unlink(missing_ok=True)
