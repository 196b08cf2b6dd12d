"""The catalog of topics: what is visible, what is being written, and the events. No transaction here is long."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from runtime.contracts.database import Database, bind
from runtime.contracts.rows import Row
from runtime.model.project import Project
from runtime.repository.store import open_migrated

COMPONENT = PART = "topics"
_TOPIC = "project VARCHAR(200) NOT NULL, topic VARCHAR(400) NOT NULL"
MIGRATIONS = [
    [
        "CREATE TABLE wsh_topic_counters (project VARCHAR(200) NOT NULL, name VARCHAR(400) NOT NULL,"
        " latest BIGINT NOT NULL, PRIMARY KEY (project, name))",
        f"CREATE TABLE wsh_topic_columns ({_TOPIC}, table_name VARCHAR(400) NOT NULL, number INTEGER NOT NULL,"
        " name TEXT NOT NULL, kind VARCHAR(20) NOT NULL, PRIMARY KEY (project, topic, table_name, number))",
        f"CREATE TABLE wsh_topic_drafts (id BIGINT PRIMARY KEY, {_TOPIC}, publication VARCHAR(400) NOT NULL,"
        " place TEXT NOT NULL, run BIGINT NOT NULL, scope TEXT NOT NULL, event BIGINT NOT NULL,"
        " state VARCHAR(20) NOT NULL, started VARCHAR(40) NOT NULL)",
        f"CREATE TABLE wsh_topic_instances ({_TOPIC}, id BIGINT NOT NULL, publication VARCHAR(400) NOT NULL,"
        " run BIGINT NOT NULL, published VARCHAR(40) NOT NULL, place TEXT NOT NULL, draft BIGINT NOT NULL,"
        " contents TEXT NOT NULL, visible INTEGER NOT NULL, PRIMARY KEY (project, topic, id))",
        f"CREATE TABLE wsh_topic_readers (holder VARCHAR(40) PRIMARY KEY, {_TOPIC}, instance BIGINT NOT NULL)",
        "CREATE TABLE wsh_topic_sources (project VARCHAR(200) NOT NULL, publication VARCHAR(400) NOT NULL,"
        " path VARCHAR(2000) NOT NULL, stamp TEXT NOT NULL, digest VARCHAR(64) NOT NULL,"
        " PRIMARY KEY (project, publication, path))",
        f"CREATE TABLE wsh_topic_events ({_TOPIC}, id BIGINT NOT NULL, kind VARCHAR(20) NOT NULL,"
        " name VARCHAR(400) NOT NULL, status VARCHAR(20) NOT NULL, instance BIGINT, run BIGINT,"
        " attempt INTEGER NOT NULL, row_count BIGINT, message TEXT NOT NULL, started VARCHAR(40) NOT NULL,"
        " changed VARCHAR(40) NOT NULL, identity VARCHAR(64), PRIMARY KEY (project, id))",
        "CREATE INDEX wsh_topic_events_by_status ON wsh_topic_events (project, status)",
        "CREATE UNIQUE INDEX wsh_topic_events_by_identity ON wsh_topic_events (project, identity)",
        "CREATE TABLE wsh_topic_changes (project VARCHAR(200) NOT NULL, id BIGINT NOT NULL,"
        " event BIGINT NOT NULL, status VARCHAR(20) NOT NULL, PRIMARY KEY (project, id))",
    ]
]
_TURN = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('wsh topics'), hashtext(current_schema()))"
# A process that freezes during its turn must not hold up the others for good.
_LIMIT_TURN = "SET LOCAL idle_in_transaction_session_timeout = '30s'"


class Catalog:
    """Used by one task at a time. The first `?` of each statement is the project's name."""

    def __init__(self, project: Project, database: Database) -> None:
        self.project = project
        self.database = database

    async def fetch(self, sql: str, *values: Any) -> list[Row]:
        return await self.database.fetch(bind(sql), self.project.name, *values)

    async def execute(self, sql: str, *values: Any) -> int:
        return await self.database.execute(bind(sql), self.project.name, *values)

    async def update(self, table: str, changes: dict[str, Any], condition: str, *values: Any) -> int:
        assignments = ", ".join(f"{name} = ?" for name in changes)
        sql = f"UPDATE {table} SET {assignments} WHERE project = ? AND {condition}"
        return await self.database.execute(bind(sql), *changes.values(), self.project.name, *values)

    async def insert(self, table: str, **values: Any) -> None:
        marks = ", ?" * len(values)
        await self.execute(
            f"INSERT INTO {table} (project, {', '.join(values)}) VALUES (?{marks})", *values.values()
        )

    async def next_number(self, counter: str) -> int:
        """Within a transaction. Numbers rise in commit order, and none comes twice."""
        rows = await self.fetch(
            "SELECT latest FROM wsh_topic_counters WHERE project = ? AND name = ?", counter
        )
        if not rows:
            await self.insert("wsh_topic_counters", name=counter, latest=1)
            return 1
        number = int(rows[0][0]) + 1
        await self.update("wsh_topic_counters", {"latest": number}, "name = ?", counter)
        return number

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """One at a time, among all processes. Within another, it is part of that one."""
        if self.database.in_transaction:
            yield
            return
        await self.database.begin()
        try:
            if self.database.dialect == "postgres":
                await self.database.execute(_LIMIT_TURN)
                await self.database.fetch(_TURN)
            yield
        except BaseException:
            await self.database.rollback()
            raise
        await self.database.commit()


@asynccontextmanager
async def open_catalog(project: Project) -> AsyncIterator[Catalog]:
    database = await open_migrated(project, PART, COMPONENT, MIGRATIONS)
    try:
        yield Catalog(project, database)
    finally:
        await database.close()
