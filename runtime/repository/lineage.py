"""A random name for a repository's unbroken past and a count of its backups, to tell what it has gone on from."""

import uuid

from runtime.contracts.database import bind
from runtime.model.project import Project
from runtime.repository.store import open_migrated

COMPONENT, PART = "lineage", "audit"
MIGRATIONS = [
    ["CREATE TABLE wsh_lineage (id INTEGER PRIMARY KEY, name VARCHAR(32) NOT NULL, backups BIGINT NOT NULL)"]
]


async def count_backup(project: Project) -> None:
    database = await open_migrated(project, PART, COMPONENT, MIGRATIONS)
    try:
        sql = bind(
            "INSERT INTO wsh_lineage VALUES (1, ?, 1) ON CONFLICT (id) DO UPDATE SET backups = wsh_lineage.backups + 1"
        )
        await database.execute(sql, uuid.uuid4().hex)
    finally:
        await database.close()
