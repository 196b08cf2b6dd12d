"""The workers that share a repository, and how one that has gone silent is put out."""

import time
from dataclasses import dataclass

from runtime.contracts.database import Database, bind
from runtime.model.project import Project
from runtime.repository.runs_records import ACTIVE
from runtime.repository.runs_schema import HistoryConnection, connection_label

_END_CONNECTIONS = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = ? AND datname = current_database() AND usename = session_user"
)


@dataclass(frozen=True)
class Worker:
    name: str
    room: int
    """Its `max_runs`, or 0 while it leaves."""
    runs: int
    """Without continuous workflows, which take no room."""
    last_claim: int
    era: str
    """Shared by all workers since the last time that none was alive."""


async def clock(database: Database) -> int:
    """Milliseconds on the one clock that all workers share. SQLite's is the machine's."""
    if database.dialect != "postgres":
        return time.time_ns() // 1_000_000
    [(now,)] = await database.fetch("SELECT (EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint")
    return int(now)


async def living_workers(database: Database, project: Project) -> list[Worker]:
    """Within a transaction that is alone."""
    rows = await database.fetch(
        bind(
            "SELECT name, room, (SELECT COUNT(*) FROM wsh_workflow_runs r WHERE r.project = w.project"
            f" AND r.worker = w.name AND origin = 'hub' AND {ACTIVE}), last_claim, era"
            " FROM wsh_workers w WHERE project = ? AND expires > ? ORDER BY name"
        ),
        *(project.name, await clock(database)),
    )
    return [Worker(*row) for row in rows if await is_held(database, _lock(row[0]))]


async def is_held(database: Database, lock: str) -> bool:
    """By another connection."""
    if not await database.try_lock(lock):
        return True
    await database.unlock(lock)
    return False


class Heartbeat:
    """A worker's sign of life. It has a connection of its own, which never waits for another worker's turn."""

    def __init__(self, project: Project, name: str, timeout: float) -> None:
        self._connection = HistoryConnection(project, name)
        self._project = project.name
        self._name = name
        self._timeout = timeout

    async def beat(self) -> bool:
        """False if the worker is not enrolled, or no longer."""
        async with self._connection.connected() as database:
            await database.try_lock(_lock(self._name))
            renew = bind("UPDATE wsh_workers SET expires = ? WHERE name = ?")
            return await database.execute(renew, await self._expiry(database), self._name) > 0

    async def enrol(self, database: Database, room: int, era: str) -> None:
        await database.execute(bind("DELETE FROM wsh_workers WHERE name = ?"), self._name)
        await database.execute(
            bind("INSERT INTO wsh_workers VALUES (?, ?, ?, ?, 0, ?)"),
            *(self._name, self._project, room, await self._expiry(database), era),
        )

    async def offer(self, room: int) -> None:
        await self._connection.execute("UPDATE wsh_workers SET room = ? WHERE name = ?", room, self._name)

    async def expel_silent(self) -> list[str]:
        """Their runs count as dead from here on. Gives their names."""
        expelled = []
        async with self._connection.connected() as database:
            silent, now = "FROM wsh_workers WHERE project = ? AND expires < ?", await clock(database)
            for (name,) in await database.fetch(bind(f"SELECT name {silent}"), self._project, now):
                if database.dialect == "postgres":  # It may have frozen in the middle of a transaction.
                    await database.fetch(bind(_END_CONNECTIONS), connection_label(name))
                if await database.execute(bind(f"DELETE {silent} AND name = ?"), self._project, now, name):
                    expelled.append(name)
        return expelled

    async def withdraw(self) -> None:
        await self._connection.execute("DELETE FROM wsh_workers WHERE name = ?", self._name)

    async def close(self) -> None:
        await self._connection.close()

    async def _expiry(self, database: Database) -> int:
        return await clock(database) + round(self._timeout * 1000)


def _lock(worker: str) -> str:
    return f"wsh_worker/{worker}"
