"""Reads what has been published. Topics are named `folder/name`."""

import hashlib
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from datetime import datetime
from typing import Any

from runtime.contracts.database import Database, DatabaseConnector, bind
from runtime.contracts.rows import BATCH_ROWS, Row
from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository import topic_rows
from runtime.repository.migrations import migrate
from runtime.repository.store import PART_CONNECTION, open_apart
from runtime.repository.topics import Catalog, open_catalog
from wsh.topics.definitions import FolderTopic
from wsh.topics.store_events import Events
from wsh.topics.store_records import Instance, PublishedFile, read_contents, safe_name
from wsh.topics.store_tables import DECODERS, POSITION, locked, stored_table

REPOSITORY = PART_CONNECTION + topic_rows.PART
"""The place of a topic with no connection."""


def place_of(project: Project, topic: FolderTopic) -> str:
    """The connection that its new instances go to."""
    written, known = topic.definition.connection, project.connections
    return REPOSITORY if written is None else str(known.spelling(written) if written in known else written)


class Store:
    """Used by one task at a time."""

    def __init__(self, catalog: Catalog, closing: AsyncExitStack) -> None:
        self.project = catalog.project
        self.catalog = catalog
        self.events = Events(catalog)
        self.holders: set[str] = set()
        """The locks by which it holds instances that it reads."""
        self._closing = closing
        self._databases: dict[str, Database] = {}

    async def instances(self, topic: str, after: int = 0, limit: int | None = None) -> list[Instance]:
        """The visible ones, oldest first."""
        most = "" if limit is None else f" LIMIT {limit:d}"
        return await self.where(topic, f"visible = 1 AND id > ? ORDER BY id{most}", after)

    async def instance(self, topic: str, number: int) -> Instance | None:
        return next(iter(await self.where(topic, "visible = 1 AND id = ?", number)), None)

    async def latest(self, topic: str) -> Instance | None:
        """Visible or not."""
        return next(iter(await self.where(topic, "1 = 1 ORDER BY id DESC LIMIT 1")), None)

    async def latest_of_each_publication(self, topic: str) -> list[Instance]:
        """Visible or not."""
        latest = (
            "SELECT MAX(id) FROM wsh_topic_instances WHERE project = ? AND topic = ? GROUP BY publication"
        )
        return await self.where(topic, f"id IN ({latest})", self.project.name, topic)

    async def where(self, topic: str, condition: str, *values: Any) -> list[Instance]:
        rows = await self.catalog.fetch(
            "SELECT id, publication, run, published, place, draft, contents FROM wsh_topic_instances"
            f" WHERE project = ? AND topic = ? AND {condition}",
            *(topic, *values),
        )
        return [
            Instance(topic, number, name, run, datetime.fromisoformat(at), place, draft, *read_contents(text))
            for number, name, run, at, place, draft, text in rows
        ]

    async def read_table(
        self, instance: Instance, table: str, columns: Sequence[str], size: int = BATCH_ROWS
    ) -> AsyncGenerator[list[Row], None]:
        """Port values, always in one order. A column that the instance lacks is NULL; a table has no rows."""
        if (published := instance.table(table)) is None:
            return
        stored, types = await stored_table(self.catalog, instance.topic, published.name), published.columns
        names = [safe_name(name) for name in columns]
        otherwise = {published.flag.casefold(): "wsh_flag"}
        selected = [
            stored.column(name, types[name]) if name in types else otherwise.get(name.casefold(), "NULL")
            for name in names
        ]
        decoders = [DECODERS.get(types[name].kind) if name in types else None for name in names]
        sql = f"SELECT {', '.join(selected)} FROM {stored.name} WHERE wsh_batch = ? ORDER BY {POSITION}"
        database, count = await self.database(instance.place), 0
        async with (
            self.reading(instance),
            aclosing(database.stream(bind(sql), published.batch, size=size)) as batches,
        ):
            async for rows in batches:
                count += len(rows)
                values = [
                    [each and decode(each) for each in column] if decode else column
                    for decode, column in zip(decoders, zip(*rows, strict=True), strict=True)
                ]
                yield list(zip(*values, strict=True))
        if count != published.rows:
            raise _damaged(instance, f"table {published.name} has {count:,} of its {published.rows:,} rows")

    async def read_file(self, instance: Instance, file: PublishedFile) -> AsyncGenerator[bytes, None]:
        sql = bind("SELECT content FROM wsh_topic_chunks WHERE draft = ? AND file = ? ORDER BY number")
        database, digest = await self.database(instance.place), hashlib.sha256()
        async with (
            self.reading(instance),
            aclosing(database.stream(sql, instance.draft, file.number, size=1)) as chunks,
        ):
            async for [(chunk,)] in chunks:
                digest.update(chunk)
                yield chunk
        if digest.hexdigest() != file.sha256:
            raise _damaged(instance, f"{file.name} is not as it was published")

    @asynccontextmanager
    async def reading(self, instance: Instance) -> AsyncIterator[None]:
        """Keeps retention off the instance, for as long as this process lives. Raises WshError if it is gone."""
        catalog, holder = self.catalog, uuid.uuid4().hex
        await catalog.database.try_lock(holder)
        self.holders.add(holder)
        try:
            async with catalog.transaction():
                if not await self.instance(instance.topic, instance.id):
                    raise WshError(
                        f"retention has removed instance {instance.id} of {instance.topic}; read a later one"
                    )
                await catalog.insert(
                    "wsh_topic_readers", holder=holder, topic=instance.topic, instance=instance.id
                )
            yield
        finally:
            self.holders.remove(holder)
            await catalog.database.unlock(holder)  # Retention deletes the row.

    @asynccontextmanager
    async def holding(self, topic: FolderTopic) -> AsyncIterator[None]:
        """One process at a time completes a topic's publications or deletes from it."""
        database = await self.database(place_of(self.project, topic))
        async with locked(database, f"topic {self.project.name} {topic.path}"):
            yield

    async def database(self, place: str) -> Database:
        """A publication repository."""
        if place not in self._databases:
            database = await self.connect(place)
            self._closing.push_async_callback(database.close)
            await migrate(database, topic_rows.COMPONENT, topic_rows.MIGRATIONS)
            self._databases[place] = database
        return self._databases[place]

    async def connect(self, place: str) -> Database:
        """The caller closes it."""
        project = self.project
        if place.startswith(PART_CONNECTION):
            return await open_apart(project, place.removeprefix(PART_CONNECTION))
        connector = project.connector(place) if place in project.connections else None
        if not isinstance(connector, DatabaseConnector):
            raise WshError(f"publications are kept in the database '{place}'; put that connection back")
        return await connector.connect(project.root, project.time_zone)


@asynccontextmanager
async def open_store(project: Project) -> AsyncIterator[Store]:
    async with AsyncExitStack() as closing:
        yield Store(await closing.enter_async_context(open_catalog(project)), closing)


def _damaged(instance: Instance, cause: str) -> WshError:
    return WshError(
        f"instance {instance.id} of {instance.topic} is damaged: {cause};"
        " restore its database from the same moment as the repository"
    )
