"""The next number of each shared sequence."""

from collections.abc import Callable

from runtime.contracts.database import Database, bind
from runtime.errors import DuplicateKeyError
from runtime.model.project import Project
from runtime.repository.store import open_migrated

COMPONENT = PART = "sequences"
MIGRATIONS = [
    [
        "CREATE TABLE wsh_sequences (project VARCHAR(200) NOT NULL, name VARCHAR(200) NOT NULL,"
        " next_number VARCHAR(30) NOT NULL, PRIMARY KEY (project, name))"
    ]
]


async def open_sequences(project: Project) -> Database:
    """A connection outside every session's transaction. The caller closes it."""
    return await open_migrated(project, PART, COMPONENT, MIGRATIONS)


async def next_number(database: Database, project: str, name: str) -> str | None:
    sql = "SELECT next_number FROM wsh_sequences WHERE project = ? AND name = ?"
    rows = await database.fetch(bind(sql), project, name.casefold())
    return str(rows[0][0]) if rows else None


async def advance(
    database: Database, project: str, name: str, moved: Callable[[str | None], str]
) -> str | None:
    """Replaces a sequence's next number with `moved` of it, for good, and gives what it was."""
    key = project, name.casefold()
    while True:
        before = await next_number(database, project, name)
        if before is None:
            try:
                await database.execute(bind("INSERT INTO wsh_sequences VALUES (?, ?, ?)"), *key, moved(None))
            except DuplicateKeyError:
                continue
            return None
        swap = "UPDATE wsh_sequences SET next_number = ? WHERE project = ? AND name = ? AND next_number = ?"
        if await database.execute(bind(swap), moved(before), *key, before):
            return before
