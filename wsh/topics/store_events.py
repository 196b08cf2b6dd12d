"""The record of each publication and each consumption."""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from runtime.repository.runs import History
from runtime.repository.runs_records import Run, stamp
from runtime.repository.topics import Catalog

EventKind = Literal["publication", "subscription"]

_COLUMNS = "id, kind, name, topic, status, instance, run, attempt, row_count, message, started, changed"
_EVENTS, _CHANGES = "#events", "#changes"


class EventStatus(StrEnum):
    DELAYED = "delayed"
    """An instance waits for its subscription."""
    PROCESSING = "processing"
    COMPLETE = "complete"
    ERROR = "error"
    DISCARDED = "discarded"
    """There was nothing to publish, or the instance was removed unconsumed."""


@dataclass(frozen=True)
class Event:
    id: int
    kind: EventKind
    name: str
    """The publication's or subscription's `folder/name`."""
    topic: str
    status: EventStatus
    instance: int | None
    run_id: int | None
    attempt: int
    rows: int | None
    """Or files."""
    message: str
    started: datetime
    """With a zone, as `changed` is."""
    changed: datetime


class Events:
    """`add` and `set_status` join the catalog's transaction, if one is open."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def add(
        self,
        kind: EventKind,
        name: str,
        topic: str,
        status: EventStatus = EventStatus.PROCESSING,
        *,
        instance: int | None = None,
        run_id: int | None = None,
        attempt: int = 1,
        message: str = "",
        key: str | None = None,
    ) -> int:
        """Gives its id. With a `key` that it was given before, it only gives the earlier event's."""
        catalog, now = self._catalog, stamp()
        identity = key and hashlib.sha256(json.dumps([kind, name, topic, key]).encode()).hexdigest()
        async with catalog.transaction():
            if identity and (earlier := await self._where("identity = ?", identity)):
                return earlier[0].id
            event = await catalog.next_number(_EVENTS)
            await catalog.insert(
                "wsh_topic_events",
                id=event,
                kind=kind,
                name=name,
                topic=topic,
                status=status.value,
                instance=instance,
                run=run_id,
                attempt=attempt,
                message=json.dumps(message),
                started=now,
                changed=now,
                identity=identity,
            )
            await self._log(event, status)
            return event

    async def set_status(
        self,
        event: int,
        status: EventStatus,
        *,
        message: str = "",
        instance: int | None = None,
        run_id: int | None = None,
        attempt: int | None = None,
        rows: int | None = None,
    ) -> None:
        """What is None stays as it is."""
        given = {"instance": instance, "run": run_id, "attempt": attempt, "row_count": rows}
        changes = {"status": status.value, "message": json.dumps(message), "changed": stamp(), **given}
        async with self._catalog.transaction():
            before = await self.find(event)
            known = {name: value for name, value in changes.items() if value is not None}
            await self._catalog.update("wsh_topic_events", known, "id = ?", event)
            if before and before.status is not status:
                await self._log(event, status)

    async def find(self, event: int) -> Event | None:
        return next(iter(await self._where("id = ?", event)), None)

    async def latest(
        self,
        *,
        topic: str | None = None,
        kind: EventKind | None = None,
        name: str | None = None,
        status: str | None = None,
        instance: int | None = None,
        limit: int = 100,
    ) -> list[Event]:
        """Newest first, and true to the history of runs."""
        await self.settle()
        wanted = {"topic": topic, "kind": kind, "name": name, "instance": instance}
        wanted["status"] = status and str(status)
        given = {column: value for column, value in wanted.items() if value is not None}
        condition = " AND ".join(["1 = 1", *(f"{column} = ?" for column in given)])
        return await self._where(f"{condition} ORDER BY id DESC LIMIT {limit:d}", *given.values())

    async def changes(self, after: int, limit: int = 100) -> list[tuple[int, Event]]:
        """Each status that an event has taken, with a number that rises in commit order."""
        await self.settle()
        rows = await self._catalog.fetch(
            f"SELECT id, event, status FROM wsh_topic_changes WHERE project = ? AND id > ? ORDER BY id LIMIT {limit:d}",
            after,
        )
        return [
            (int(number), replace(event, status=EventStatus(status)))
            for number, which, status in rows
            if (event := await self.find(which))
        ]

    async def settle(self) -> None:
        """A run that failed or was killed could not say so, nor does one that is being recovered."""
        working = await self._where("status = 'processing' AND run IS NOT NULL")
        async with History(self._catalog.project) as history:
            active = {run.id: run for run in await history.active()}
            for event in working:
                if event.run_id not in active:
                    for run in await history.where("id = ? AND ended IS NOT NULL", event.run_id):
                        cause = run.error or f"run {run.id} ended ({run.status}) before this was done"
                        await self._follow(event, run, EventStatus.ERROR, cause)
        for run in active.values():
            if run.attempt > 1:
                for event in await self._where("status = 'error' AND run = ?", run.id):
                    if event.attempt < run.attempt:
                        await self._follow(event, run, EventStatus.PROCESSING, "")

    async def forget(self, topic: str, before: datetime) -> None:
        """Those that have ended, unless their instance or draft is still kept."""
        async with self._catalog.transaction():
            await self._catalog.execute(
                "DELETE FROM wsh_topic_events AS e WHERE project = ? AND topic = ? AND changed < ?"
                " AND status IN ('complete', 'error', 'discarded')"
                " AND NOT EXISTS (SELECT 1 FROM wsh_topic_instances i"
                " WHERE i.project = e.project AND i.topic = e.topic AND i.id = e.instance)"
                " AND id NOT IN (SELECT event FROM wsh_topic_drafts d WHERE d.project = e.project)",
                *(topic, stamp(before)),
            )
            await self._catalog.execute(
                "DELETE FROM wsh_topic_changes AS c WHERE project = ? AND NOT EXISTS"
                " (SELECT 1 FROM wsh_topic_events e WHERE e.project = c.project AND e.id = c.event)"
            )

    async def _follow(self, event: Event, run: Run, status: EventStatus, message: str) -> None:
        async with self._catalog.transaction():
            if await self.find(event.id) == event:
                await self.set_status(event.id, status, message=message, attempt=run.attempt)

    async def _log(self, event: int, status: EventStatus) -> None:
        number = await self._catalog.next_number(_CHANGES)
        await self._catalog.insert("wsh_topic_changes", id=number, event=event, status=status.value)

    async def _where(self, condition: str, *values: Any) -> list[Event]:
        sql = f"SELECT {_COLUMNS} FROM wsh_topic_events WHERE project = ? AND {condition}"
        return [_event(*row) for row in await self._catalog.fetch(sql, *values)]


def _event(*row: Any) -> Event:
    number, kind, name, topic, status, instance, run, attempt, rows, message, started, changed = row
    times = datetime.fromisoformat(started), datetime.fromisoformat(changed)
    return Event(
        number,
        kind,
        name,
        topic,
        EventStatus(status),
        instance,
        run,
        attempt,
        rows,
        json.loads(message),
        *times,
    )
