"""The tables of the run history, and the connection to them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from runtime.contracts.database import Database, bind
from runtime.contracts.rows import Row
from runtime.errors import OutageError, WshError
from runtime.model.project import Project
from runtime.repository.migrations import migrate
from runtime.repository.store import open_apart

COMPONENT, PART = "history", "runs"
MIGRATIONS = [
    [
        "CREATE TABLE wsh_workflow_runs (id BIGINT PRIMARY KEY, project VARCHAR(200) NOT NULL,"
        " workflow VARCHAR(400) NOT NULL, instance TEXT NOT NULL, origin VARCHAR(20) NOT NULL,"
        " token VARCHAR(40) NOT NULL, request TEXT NOT NULL, status VARCHAR(20) NOT NULL,"
        " started VARCHAR(40) NOT NULL, ended VARCHAR(40), error TEXT NOT NULL,"
        " attempt INTEGER NOT NULL, recoveries INTEGER NOT NULL)",
        "CREATE INDEX wsh_runs_by_workflow ON wsh_workflow_runs (project, workflow, id)",
        "CREATE INDEX wsh_runs_by_status ON wsh_workflow_runs (project, status)",
        "CREATE TABLE wsh_task_runs (run BIGINT NOT NULL, path VARCHAR(2000) NOT NULL,"
        " record TEXT NOT NULL, summary TEXT, PRIMARY KEY (run, path))",
        "CREATE TABLE wsh_run_orders (run BIGINT NOT NULL, task TEXT NOT NULL, aborts INTEGER NOT NULL)",
        "CREATE TABLE wsh_run_logs (run BIGINT NOT NULL, line BIGINT NOT NULL, task TEXT NOT NULL,"
        " record TEXT NOT NULL, PRIMARY KEY (run, line))",
        "CREATE TABLE wsh_workflow_variables (project VARCHAR(200) NOT NULL, workflow VARCHAR(400) NOT NULL,"
        " instance TEXT NOT NULL, saved TEXT NOT NULL)",
    ],
    [
        "ALTER TABLE wsh_workflow_runs ADD COLUMN worker VARCHAR(300) NOT NULL DEFAULT ''",
        "ALTER TABLE wsh_workflow_runs ADD COLUMN firing VARCHAR(100) NOT NULL DEFAULT ''",
        "CREATE INDEX wsh_runs_by_firing ON wsh_workflow_runs (project, firing)",
        "CREATE TABLE wsh_workers (name VARCHAR(300) PRIMARY KEY, project VARCHAR(200) NOT NULL,"
        " room INTEGER NOT NULL, expires BIGINT NOT NULL, last_claim BIGINT NOT NULL, era VARCHAR(40) NOT NULL)",
        "CREATE TABLE wsh_continuous (project VARCHAR(200) NOT NULL, workflow VARCHAR(400) NOT NULL,"
        " halted INTEGER NOT NULL, request TEXT, PRIMARY KEY (project, workflow))",
    ],
]
# A process that freezes during its turn must not hold up the others for good.
_LIMIT_TURNS = "SET idle_in_transaction_session_timeout = '30s'"


def connection_label(worker: str) -> str:
    """The application name of a worker's connections, within PostgreSQL's 63 ASCII characters."""
    return f"wsh {worker.encode('ascii', 'replace').decode()[-59:]}"


class HistoryConnection:
    """Shared by the tasks of one event loop. After an outage it connects again and takes its locks back."""

    def __init__(self, project: Project, worker: str = "") -> None:
        self._project = project
        self._worker = worker
        self._database: Database | None = None
        self._turn = asyncio.Lock()
        self.locks: set[str] = set()

    async def close(self) -> None:
        self.locks.clear()
        async with self._turn:
            await self._drop()

    async def fetch(self, sql: str, *values: Any) -> list[Row]:
        async with self.connected() as database:
            return await database.fetch(bind(sql), *values)

    async def execute(self, sql: str, *values: Any) -> int:
        async with self.connected() as database:
            return await database.execute(bind(sql), *values)

    async def unlock(self, name: str) -> None:
        self.locks.discard(name)
        async with self.connected() as database:
            await database.unlock(name)

    @asynccontextmanager
    async def transaction(self, *, alone: bool = False) -> AsyncIterator[Database]:
        """Transactions that are `alone` take turns, across processes."""
        async with self.connected() as database:
            held = set(self.locks)
            await database.begin()
            try:
                if alone:
                    await database.execute(
                        "UPDATE wsh_schema SET version = version WHERE component = 'history'"
                    )
                yield database
                await database.commit()
            except BaseException:
                # Nobody will execute a run whose claim is in doubt, and a lock outlives the rollback.
                taken = self.locks - held
                self.locks -= taken
                await database.rollback()
                for name in taken:
                    await database.unlock(name)
                raise

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Database]:
        async with self._turn:
            database = self._database = self._database or await self._connect()
            try:
                yield database
            except OutageError:
                await self._drop()
                raise
            except asyncio.CancelledError:
                # Closing would free the locks, and so show living runs as dead.
                await database.rollback()
                raise

    async def _connect(self) -> Database:
        try:
            database = await open_apart(self._project, PART)
        except OSError as error:
            raise WshError(
                f"{error.filename}: cannot keep the run history: {error.strerror}; set `repository` in wsh.yaml"
            ) from None
        try:
            if database.dialect == "sqlite":
                await database.fetch("PRAGMA journal_mode = WAL")
            if database.dialect == "postgres":
                await database.execute(_LIMIT_TURNS)
                if self._worker:
                    label = bind("SELECT set_config('application_name', ?, false)")
                    await database.fetch(label, connection_label(self._worker))
            await migrate(database, COMPONENT, MIGRATIONS)
            for name in list(self.locks):
                await database.try_lock(name)
        except BaseException:
            await database.close()
            raise
        return database

    async def _drop(self) -> None:
        database, self._database = self._database, None
        if database:
            await database.close()
