"""How far each schedule has got, shared by every hub on the repository."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

import msgspec

from runtime.contracts.database import Database, bind
from runtime.errors import DuplicateKeyError, WshError
from runtime.model.project import Project
from runtime.repository.store import open_migrated

COMPONENT = PART = "schedules"
MIGRATIONS = [
    [
        "CREATE TABLE wsh_schedules (project VARCHAR(200) NOT NULL, workflow VARCHAR(400) NOT NULL,"
        " state VARCHAR(2000) NOT NULL, PRIMARY KEY (project, workflow))"
    ]
]


@dataclass(frozen=True)
class ScheduleState:
    definition: str
    """A digest of the keys that decide its times."""
    enabled: bool
    """What the definition said when last seen."""
    on: bool
    handled: datetime
    """Every time up to this one has been run or passed over."""
    due: datetime | None
    runs: int = 0
    claimed: datetime | None = None
    """The firing whose run's end has not been noted yet. Any scheduler may see it through."""
    reason: str = ""
    """Why it switched itself off."""


class Schedules:
    """Connects when first used, and again after an error. Tasks of one event loop may share it."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._database: Database | None = None
        self._turn = asyncio.Lock()

    async def close(self) -> None:
        database, self._database = self._database, None
        if database:
            await database.close()

    async def all(self) -> dict[str, ScheduleState]:
        """By the workflow's casefolded path."""
        sql = bind("SELECT workflow, state FROM wsh_schedules WHERE project = ?")
        async with self._connection() as database:
            rows = await database.fetch(sql, self._project.name)
        return {workflow: msgspec.json.decode(state, type=ScheduleState) for workflow, state in rows}

    async def change(
        self, workflow: str, changed: Callable[[ScheduleState | None], ScheduleState]
    ) -> ScheduleState:
        """Replaces a state with `changed` of it, atomically. Gives the new one."""
        key = self._project.name, workflow.casefold()
        read = bind("SELECT state FROM wsh_schedules WHERE project = ? AND workflow = ?")
        swap = bind("UPDATE wsh_schedules SET state = ? WHERE project = ? AND workflow = ? AND state = ?")
        while True:
            async with self._connection() as database:
                rows = await database.fetch(read, *key)
            before = msgspec.json.decode(rows[0][0], type=ScheduleState) if rows else None
            after = changed(before)
            if after == before:
                return after
            text = msgspec.json.encode(after).decode()
            async with self._connection() as database:
                try:
                    if not rows:
                        await database.execute(bind("INSERT INTO wsh_schedules VALUES (?, ?, ?)"), *key, text)
                    elif not await database.execute(swap, text, *key, rows[0][0]):
                        continue
                except DuplicateKeyError:
                    continue
            return after

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Database]:
        async with self._turn:
            try:
                if self._database is None:
                    self._database = await open_migrated(self._project, PART, COMPONENT, MIGRATIONS)
                yield self._database
            except WshError:
                await self.close()
                raise
