"""Begins a draft, and makes it an instance.

Rows and files commit in the publication repository first, under numbers that nothing refers to. One
transaction of the catalog then numbers the instance, ends the draft and completes the event.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from runtime.contracts.database import bind
from runtime.errors import WshError
from runtime.model.names import Names
from runtime.model.types import DataType
from runtime.repository.runs_records import stamp
from wsh.topics.definitions import FolderPublication, FolderTopic
from wsh.topics.delta import flag_rows
from wsh.topics.files import SourceFiles
from wsh.topics.publish_shapes import merged
from wsh.topics.store import Store, place_of
from wsh.topics.store_drafts import Draft, abandon, drafts, loads, open_draft, sweep
from wsh.topics.store_events import EventStatus
from wsh.topics.store_records import Instance, PublishedTable, safe_name
from wsh.topics.store_tables import stored_table


@dataclass(frozen=True)
class Publisher:
    """Each method may be run again, after a crash at any point."""

    store: Store
    topic: FolderTopic
    publication: FolderPublication
    run: int
    attempt: int

    async def begin(self, number: int, scope: str) -> None:
        """Replaces the draft that an earlier run of the same `scope` left unfinished."""
        store, catalog, topic = self.store, self.store.catalog, self.topic.path
        async with catalog.transaction():
            event = await self._event(number)
            if not await drafts(catalog, "id = ?", number):
                await catalog.insert(
                    "wsh_topic_drafts",
                    id=number,
                    topic=topic,
                    publication=self.publication.path,
                    scope=scope,
                    place=place_of(store.project, self.topic),
                    run=self.run,
                    event=event,
                    state="open",
                    started=stamp(),
                )
        if earlier := await drafts(catalog, "topic = ? AND scope = ? AND id <> ?", topic, scope, number):
            await abandon(store, earlier, self.run)
            async with store.holding(self.topic):
                await sweep(store, topic)

    async def complete(self, number: int) -> int | None:
        """Gives the instance's id, or None if there was nothing to publish."""
        store, definition = self.store, self.publication.definition
        sources = (
            SourceFiles(store, self.publication.path, definition.files, definition.settle)
            if definition.files
            else None
        )
        await self._displace_earlier_attempts(number)
        async with store.holding(self.topic):
            event = await store.events.find(await self._event(number))
            assert event
            instance = event.instance
            if event.status not in (EventStatus.COMPLETE, EventStatus.DISCARDED):
                instance = await self._publish(await open_draft(store.catalog, number), sources)
            if sources and definition.delete:
                await sources.delete_published()
            return instance

    async def _event(self, number: int) -> int:
        return await self.store.events.add(
            *("publication", self.publication.path, self.topic.path),
            run_id=self.run,
            attempt=self.attempt,
            key=str(number),
        )

    async def _displace_earlier_attempts(self, number: int) -> None:
        """One that froze would hold the topic for good."""
        database = await self.store.database(place_of(self.store.project, self.topic))
        await database.try_lock(f"draft {number}#{self.attempt}")
        for earlier in range(1, self.attempt):
            await database.evict(f"draft {number}#{earlier}")

    async def _publish(self, draft: Draft, sources: SourceFiles | None) -> int | None:
        store, catalog, topic = self.store, self.store.catalog, self.topic.path
        latest = await store.latest(topic)
        tables, files = ((), await sources.copy_new(draft)) if sources else (await self._tables(draft), ())
        left = sources.unfinished if sources else []
        note = f"{len(left)} still being written and left for a later run, such as {left[0]}" if left else ""
        async with catalog.transaction():
            await open_draft(catalog, draft.id)
            if await store.latest(topic) != latest:
                raise WshError("another run published the topic meanwhile; recover this one")
            await catalog.update("wsh_topic_drafts", {"state": "published"}, "id = ?", draft.id)
            if not (tables or files):
                cause = note or ("there was no new file" if sources else "no `publish` step ran")
                await store.events.set_status(draft.event, EventStatus.DISCARDED, message=cause, rows=0)
                return None
            instance = Instance(
                *(topic, await catalog.next_number(topic), draft.publication, self.run, datetime.now(UTC)),
                *(draft.place, draft.id, tables, files),
            )
            await catalog.insert(
                "wsh_topic_instances",
                topic=topic,
                id=instance.id,
                publication=draft.publication,
                run=self.run,
                published=stamp(instance.published),
                place=draft.place,
                draft=draft.id,
                contents=instance.contents(),
                visible=1,
            )
            if sources:
                await sources.remember()
            await store.events.set_status(
                draft.event,
                EventStatus.COMPLETE,
                message=note,
                instance=instance.id,
                rows=instance.rows,
                run_id=self.run,
            )
            return instance.id

    async def _tables(self, draft: Draft) -> tuple[PublishedTable, ...]:
        database = await self.store.database(draft.place)
        shapes: Names[Names[DataType]] = Names()
        for load in await loads(database, draft):
            shapes[load.table] = merged(load.table, shapes.get(load.table, Names()), load.columns)
        deltas = Names((safe_name(name), each) for name, each in self.topic.definition.delta.items())
        tables = []
        for name, columns in shapes.items():
            stored = await stored_table(self.store.catalog, draft.topic, name)
            sql = bind(f"SELECT COUNT(*) FROM {stored.name} WHERE wsh_batch = ?")
            [(rows,)] = await database.fetch(sql, draft.id)
            table = PublishedTable(
                name, {each: str(type_) for each, type_ in columns.items()}, rows, draft.id
            )
            tables.append(
                await flag_rows(self.store, draft, table, deltas[name]) if name in deltas else table
            )
        return tuple(tables)
