"""Takes a backup while the repository is in use."""

import os
import tempfile
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from runtime.contracts.database import Database
from runtime.durability import sync_directory
from runtime.errors import UsageError, WshError
from runtime.model.project import Project
from runtime.repository.components import repository_parts
from runtime.repository.lineage import count_backup
from runtime.repository.store import MAIN, SESSIONS, open_apart
from wsh.backup.archive import FORMAT, Archive, Manifest
from wsh.backup.tables import dump


async def back_up(project: Project, path: Path) -> Manifest:
    """The file appears whole or not at all, and only its owner can read it."""
    if os.path.lexists(path):  # noqa: ASYNC240 - a command, with nothing else to do
        raise UsageError(f"{path} exists; name a new file")
    await count_backup(project)
    try:
        partial, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(partial, "wb") as stream:
                manifest = await write_archive(project, stream, open_apart)
                stream.flush()
                os.fsync(partial)
            _publish(Path(name), path)
        finally:
            Path(name).unlink(missing_ok=True)  # noqa: ASYNC240
    except OSError as error:
        raise WshError(f"{path}: {error.strerror}; name a place where a new file can be written") from None
    return manifest


async def write_archive(
    project: Project, stream: IO[bytes], connect: Callable[[Project, str], Awaitable[Database]]
) -> Manifest:
    manifest = Manifest(FORMAT, version("wsh"), str(project.name), datetime.now(UTC))
    with ZipFile(stream, "w", ZIP_DEFLATED) as file:
        archive = Archive(file, manifest)
        for part in sorted(repository_parts(project), key=_turn):
            database = await connect(project, part)
            try:
                await dump(database, part, archive)
            finally:
                await database.close()
        archive.finish()
    return manifest


def _publish(partial: Path, path: Path) -> None:
    partial.replace(path)
    sync_directory(path.parent)


def _turn(part: str) -> int:
    """SQLite's files share no snapshot. So the history is read before what sessions commit, and sequences last."""
    return 2 if part == "sequences" else int(part == MAIN or part.startswith(SESSIONS))
