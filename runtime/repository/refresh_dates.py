"""How far execution plans have carried each table's rows, and the plan runs that have not succeeded yet."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from runtime.contracts.database import Database, bind
from runtime.model.project import Project
from runtime.repository.store import open_migrated

COMPONENT, PART = "refresh_dates", "plans"
MIGRATIONS = [
    [
        "CREATE TABLE wsh_refresh_dates (project VARCHAR(200) NOT NULL, target VARCHAR(400) NOT NULL,"
        " source VARCHAR(400) NOT NULL, route VARCHAR(1000) NOT NULL, refreshed VARCHAR(40) NOT NULL,"
        " PRIMARY KEY (project, target, source, route))",
        "CREATE TABLE wsh_open_plans (project VARCHAR(200) NOT NULL, plan VARCHAR(400) NOT NULL,"
        " run BIGINT NOT NULL, token VARCHAR(40) NOT NULL, decided TEXT NOT NULL, PRIMARY KEY (project, plan))",
    ]
]
_FORGET = "DELETE FROM wsh_refresh_dates WHERE project = ? AND target = ? AND source = ? AND route = ?"


class Feed(NamedTuple):
    """A way by which rows of one table reach another. Tables are `connection:table`, casefolded."""

    target: str
    source: str
    route: str
    """A digest of the reading task's parameters, that task, and the task that writes the target."""


@dataclass(frozen=True)
class OpenPlan:
    plan: str
    run: int
    token: str
    decided: str
    """What the run fixed at its start, as JSON."""


class RefreshStore:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def dates(self) -> dict[Feed, datetime]:
        sql = "SELECT target, source, route, refreshed FROM wsh_refresh_dates WHERE project = ?"
        rows = await self._database.fetch(bind(sql), self._project)
        return {Feed(*feed): datetime.fromisoformat(moment) for *feed, moment in rows}

    async def forget(self, feeds: Iterable[Feed]) -> None:
        for feed in feeds:
            await self._database.execute(bind(_FORGET), self._project, *feed)

    async def move(self, feeds: Iterable[Feed], moment: datetime) -> None:
        for feed in feeds:
            await self.forget([feed])
            sql = bind("INSERT INTO wsh_refresh_dates VALUES (?, ?, ?, ?, ?)")
            await self._database.execute(sql, self._project, *feed, moment.isoformat())

    async def open_plans(self) -> dict[str, OpenPlan]:
        """By casefolded path."""
        sql = bind("SELECT plan, run, token, decided FROM wsh_open_plans WHERE project = ?")
        rows = await self._database.fetch(sql, self._project)
        return {plan: OpenPlan(plan, int(run), token, decided) for plan, run, token, decided in rows}

    async def open(self, plan: OpenPlan) -> None:
        sql = bind("INSERT INTO wsh_open_plans VALUES (?, ?, ?, ?, ?)")
        await self._database.execute(sql, self._project, plan.plan, plan.run, plan.token, plan.decided)

    async def close(self, plan: OpenPlan) -> None:
        sql = bind("DELETE FROM wsh_open_plans WHERE project = ? AND plan = ?")
        await self._database.execute(sql, self._project, plan.plan)


@asynccontextmanager
async def refresh_store(project: Project, *, changing: bool = False) -> AsyncIterator[RefreshStore]:
    """When `changing`, it is one transaction, and takes turns with others across processes."""
    database = await open_migrated(project, PART, COMPONENT, MIGRATIONS)
    try:
        if changing:
            await database.begin()
            await database.execute(
                "UPDATE wsh_schema SET version = version WHERE component = 'refresh_dates'"
            )
        yield RefreshStore(database, project.name)
        if changing:
            await database.commit()
    finally:
        await database.close()
