"""Opens a project's repository."""

import fcntl
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from runtime.contracts.database import Database, DatabaseConnector
from runtime.errors import OutageError, WshError
from runtime.model.document import Text
from runtime.model.problems import DefinitionError
from runtime.model.project import Project
from runtime.repository.migrations import migrate

STATE_DIRECTORY = ".wsh"
MAIN = ""
"""The part that is the repository's own file."""
SESSIONS = "sessions/"
PART_CONNECTION = "repository:"
"""Before a part's name, it is a connection that a step may write through."""
STAGED, DECIDED = "restoring", "restored"
"""Directories beside a SQLite repository: the files that a restore is writing, and is moving into place."""
IN_USE = "hashtext('wsh repository'), hashtext(current_schema())"
"""The key of the PostgreSQL lock that every connection shares, and that a restore takes for itself."""

_RESTORING = "the repository is being restored; try again when `wsh restore` has ended"


def repository_connector(project: Project) -> DatabaseConnector:
    written = project.file.repository or Text(f"sqlite:{STATE_DIRECTORY}/repository.db")
    connector = project.read_connector(written, "repository")
    if not isinstance(connector, DatabaseConnector):
        raise DefinitionError(
            connector.place, "the repository is a database; use a sqlite: or postgresql: URL"
        )
    return connector


def repository_exists(project: Project) -> bool:
    return bool(project.file.repository) or (project.root / STATE_DIRECTORY).is_dir()


def main_file(project: Project) -> Path | None:
    """None unless the repository is SQLite."""
    scheme, _, path = repository_connector(project).url.partition(":")
    return project.root / path.removeprefix("//") if scheme.lower() == "sqlite" else None


def part_file(main: Path, part: str) -> Path:
    return Path(f"{main}-{part}") if part else main


async def open_repository(project: Project) -> Database:
    """The caller closes it."""
    return await open_apart(project, MAIN)


async def open_apart(project: Project, part: str) -> Database:
    """The repository, or on SQLite, which has one writer at a time, a file of its own beside it.

    The caller closes it.
    """
    if main := main_file(project):
        _refuse_during_restore(main)
    database = await connect_part(project, part)
    try:
        share = f"SELECT pg_try_advisory_lock_shared({IN_USE})"
        if database.dialect == "postgres" and await database.fetch(share) == [(0,)]:
            raise OutageError(_RESTORING)
    except BaseException:
        await database.close()
        raise
    return database


async def open_migrated(
    project: Project, part: str, component: str, steps: Sequence[Sequence[str]]
) -> Database:
    """As `open_apart`, with the component's tables at their newest version."""
    database = await open_apart(project, part)
    try:
        await migrate(database, component, steps)
    except BaseException:
        await database.close()
        raise
    return database


async def connect_part(project: Project, part: str) -> Database:
    """As `open_apart`, for the restore that keeps all others out."""
    if (main := main_file(project)) and main.is_relative_to(project.root / STATE_DIRECTORY):
        (project.root / STATE_DIRECTORY).mkdir(mode=0o700, exist_ok=True)
    return await part_connector(project, part).connect(project.root, project.time_zone)


def part_connector(project: Project, part: str) -> DatabaseConnector:
    connector = repository_connector(project)
    if part and main_file(project):
        beside = project.read_connector(Text(f"{connector.url}-{part}"), "repository")
        assert isinstance(beside, DatabaseConnector)
        connector = beside
    return connector


def home_part(session: str, *, batch: bool) -> str:
    return f"{SESSIONS}{hashlib.sha256(session.encode()).hexdigest()[:16]}.db" if batch else MAIN


async def open_home(project: Project, session: str, *, batch: bool) -> Database:
    """Where a session with no table target commits."""
    return await open_apart(project, home_part(session, batch=batch))


def _refuse_during_restore(main: Path) -> None:
    for name in (STAGED, DECIDED):
        try:
            directory = os.open(f"{main}-{name}", os.O_RDONLY)
        except OSError:
            continue
        try:
            fcntl.flock(directory, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutageError(_RESTORING) from None
        finally:
            os.close(directory)
        if name == DECIDED:
            raise WshError(f"{main}: a restore was cut short; run `wsh restore --replace` again")
