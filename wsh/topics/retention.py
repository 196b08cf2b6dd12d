"""Removes old instances, drafts and events."""

from datetime import UTC, datetime, timedelta

import structlog

from runtime.contracts.database import bind
from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.runs_records import stamp
from runtime.repository.runs_workers import is_held
from wsh.topics.definitions import FolderTopic, publications, topics
from wsh.topics.delta import baseline
from wsh.topics.store import Store, open_store
from wsh.topics.store_drafts import abandon, drafts, sweep
from wsh.topics.store_records import Instance
from wsh.topics.store_tables import stored_table, writing
from wsh.topics.subscriptions import oldest_unconsumed

LEAST_DRAFT_SECONDS = 86400.0
"""However short the retention, a failed run can be recovered for this long."""


async def apply_all_retention(project: Project) -> None:
    """For topics that no publication has tidied lately."""
    for topic in topics(project):
        try:
            async with open_store(project) as store:
                await apply_retention(store, topic)
        except WshError as error:
            structlog.get_logger().warning("old instances stay for now", topic=topic.path, error=str(error))


async def apply_retention(store: Store, topic: FolderTopic) -> list[int]:
    """Gives the instances that it has removed. Each is hidden first, so a crash leaves none half there."""
    path, retention = topic.path, topic.definition.retention
    too_old = stamp(_ago(max(retention, LEAST_DRAFT_SECONDS)))
    async with store.holding(topic):
        await abandon(store, await drafts(store.catalog, "topic = ? AND started < ?", path, too_old))
        await sweep(store, path)
        removed = await _hide_expired(store, topic)
        baselines = [
            await baseline(store, path, publication.path, table)
            for publication in publications(store.project, topic)
            for table in topic.definition.delta
        ]
        for instance in await store.where(path, "visible = 0"):
            if instance not in baselines:
                await _delete(store, instance)
    await store.events.forget(path, _ago(max(retention, store.project.file.keep_runs)))
    return removed


async def _hide_expired(store: Store, topic: FolderTopic) -> list[int]:
    catalog, path, definition = store.catalog, topic.path, topic.definition
    oldest = None if definition.remove_unconsumed else await oldest_unconsumed(store.project, path)
    async with catalog.transaction():
        kept = await _being_read(store, path)
        rows = await catalog.fetch(
            "SELECT id FROM wsh_topic_instances WHERE project = ? AND topic = ? AND visible = 1"
            " AND published <= ? AND id < ? ORDER BY id",
            *(path, stamp(_ago(definition.retention)), 2**62 if oldest is None else oldest),
        )
        expired = [number for (number,) in rows if number not in kept]
        for number in expired:
            await catalog.update("wsh_topic_instances", {"visible": 0}, "topic = ? AND id = ?", path, number)
    return expired


async def _being_read(store: Store, topic: str) -> set[int]:
    """Also between two sessions of a consumption."""
    catalog, own = store.catalog, "WHERE project = ? AND topic = ?"
    consumed = f"SELECT instance FROM wsh_topic_events {own} AND status = 'processing'"
    instances = {number for (number,) in await catalog.fetch(consumed, topic)}
    for holder, number in await catalog.fetch(f"SELECT holder, instance FROM wsh_topic_readers {own}", topic):
        if holder in store.holders or await is_held(catalog.database, holder):
            instances.add(number)
        else:
            await catalog.execute("DELETE FROM wsh_topic_readers WHERE project = ? AND holder = ?", holder)
    return instances


async def _delete(store: Store, instance: Instance) -> None:
    database = await store.database(instance.place)
    async with writing(database):
        for table in instance.tables:
            stored = await stored_table(store.catalog, instance.topic, table.name)
            if await database.has_table(stored.name):
                await database.execute(bind(f"DELETE FROM {stored.name} WHERE wsh_batch = ?"), table.batch)
        await database.execute(bind("DELETE FROM wsh_topic_chunks WHERE draft = ?"), instance.draft)
    await store.catalog.execute(
        "DELETE FROM wsh_topic_instances WHERE project = ? AND topic = ? AND id = ?",
        instance.topic,
        instance.id,
    )


def _ago(seconds: float) -> datetime:
    now = datetime.now(UTC)
    return now - timedelta(seconds=min(seconds, now.timestamp()))
