"""How far each subscription and monitoring rule has got, and the delivery that it is in the middle of."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

import msgspec

from runtime.contracts.database import Database, bind
from runtime.errors import FencedError, WshError
from runtime.model.project import Project
from runtime.repository.runs_records import read_task, summary_text, task_text
from runtime.repository.store import open_migrated
from runtime.workflow.records import TaskRun

COMPONENT = PART = "subscriptions"
_OWNER = "project VARCHAR(200) NOT NULL, name VARCHAR(400) NOT NULL"
MIGRATIONS = [
    [
        f"CREATE TABLE wsh_subscribers ({_OWNER}, turn BIGINT NOT NULL, progress TEXT NOT NULL,"
        " PRIMARY KEY (project, name))",
        f"CREATE TABLE wsh_subscriber_tasks ({_OWNER}, stage VARCHAR(20) NOT NULL, path TEXT NOT NULL,"
        " record TEXT NOT NULL, summary TEXT, PRIMARY KEY (project, name, stage, path))",
    ]
]
_OWN = "project = ? AND name = ?"


@dataclass(frozen=True)
class Delivery:
    """One consumption, or one firing of a rule. Every try of it finds the same facts here."""

    token: str
    """Names the marks that its sessions commit in their targets."""
    facts: dict[str, str]
    instances: dict[str, int] = field(default_factory=dict)
    """By topic. 0 for one that was not ready."""
    tries: int = 0
    done: tuple[str, ...] = ()
    """The stages that have succeeded."""
    newcomer: tuple[str, ...] = ()
    """The topics whose instance is the first that it gets from that publication."""


@dataclass(frozen=True)
class Progress:
    positions: dict[str, int] = field(default_factory=dict)
    """By topic, the last instance consumed."""
    publications: tuple[str, ...] = ()
    """Those that it has consumed an instance of."""
    applied: dict[str, int] = field(default_factory=dict)
    """By topic, publication and table, the last instance consumed that had delta flags."""
    sequence: int = 0
    """The last number that `($sequence)` stood for."""
    delivery: Delivery | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """The persistent variables of each stage's workflow."""
    since: float = 0.0
    """A rule answers no event from before this time."""
    change: int = 0
    """The last change of an event that a rule has dealt with."""

    def position(self, topic: str) -> int:
        return self.positions.get(topic, 0)


class Subscribers:
    """Use it with `async with`, from one task at a time."""

    database: Database

    def __init__(self, project: Project) -> None:
        self.project = project

    async def __aenter__(self) -> Self:
        self.database = await open_migrated(self.project, PART, COMPONENT, MIGRATIONS)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.database.close()

    async def progress(self, name: str) -> Progress:
        sql = bind(f"SELECT progress FROM wsh_subscribers WHERE {_OWN}")
        rows = await self.database.fetch(sql, self.project.name, name.casefold())
        return msgspec.json.decode(rows[0][0], type=Progress) if rows else Progress()

    async def enrol(self, name: str, first: Progress) -> None:
        """Unless it is known already."""
        await self.database.execute(
            bind("INSERT INTO wsh_subscribers VALUES (?, ?, 0, ?) ON CONFLICT DO NOTHING"),
            *(self.project.name, name.casefold(), msgspec.json.encode(first).decode()),
        )

    async def take_turn(self, name: str) -> "Turn":
        """Whoever had the turn before can change nothing from now on."""
        key = self.project.name, name.casefold()
        await self.enrol(name, Progress())
        await self.database.begin()
        await self.database.execute(bind(f"UPDATE wsh_subscribers SET turn = turn + 1 WHERE {_OWN}"), *key)
        sql = bind(f"SELECT turn, progress FROM wsh_subscribers WHERE {_OWN}")
        [(number, progress)] = await self.database.fetch(sql, *key)
        await self.database.commit()
        return Turn(self.database, key, int(number), msgspec.json.decode(progress, type=Progress))


class Turn:
    """Its methods raise FencedError once another run has taken the turn. Tasks may share it."""

    def __init__(self, database: Database, key: tuple[str, str], number: int, progress: Progress) -> None:
        self._database = database
        self._key = key
        self._number = number
        self._alone = asyncio.Lock()
        self.progress = progress

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Database]:
        async with self._alone:
            try:
                await self._database.begin()
                sql = bind(f"UPDATE wsh_subscribers SET turn = turn WHERE {_OWN} AND turn = ?")
                if not await self._database.execute(sql, *self._key, self._number):
                    raise FencedError(f"another run has taken {self._key[1]} over, and goes on from here")
                yield self._database
            except BaseException:
                with suppress(WshError):
                    await self._database.rollback()
                raise
            await self._database.commit()

    async def confirm(self) -> None:
        async with self._transaction():
            pass

    async def save(self, progress: Progress) -> None:
        """The records of tasks end with their delivery."""
        async with self._transaction() as database:
            text = msgspec.json.encode(progress).decode()
            await database.execute(
                bind(f"UPDATE wsh_subscribers SET progress = ? WHERE {_OWN}"), text, *self._key
            )
            if progress.delivery is None:
                await database.execute(bind(f"DELETE FROM wsh_subscriber_tasks WHERE {_OWN}"), *self._key)
        self.progress = progress

    async def tasks(self, stage: str) -> list[TaskRun]:
        async with self._transaction() as database:
            sql = bind(f"SELECT record, summary FROM wsh_subscriber_tasks WHERE {_OWN} AND stage = ?")
            return [read_task(*row) for row in await database.fetch(sql, *self._key, stage)]

    async def save_task(self, stage: str, task: TaskRun) -> None:
        async with self._transaction() as database:
            await self._forget(stage, task.path)
            await database.execute(
                bind("INSERT INTO wsh_subscriber_tasks VALUES (?, ?, ?, ?, ?, ?)"),
                *(*self._key, stage, task.path, task_text(task), summary_text(task.summary)),
            )

    async def forget_tasks(self, stage: str, paths: list[str]) -> None:
        async with self._transaction():
            for path in paths:
                await self._forget(stage, path)

    async def _forget(self, stage: str, path: str) -> None:
        sql = bind(f"DELETE FROM wsh_subscriber_tasks WHERE {_OWN} AND stage = ? AND path = ?")
        await self._database.execute(sql, *self._key, stage, path)
