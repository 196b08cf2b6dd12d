"""Monitoring rules: each follows the changes of events, and answers those that match."""

import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from runtime.model.document import Text
from runtime.model.project import full_path
from runtime.repository.subscriptions import Delivery, Progress, Subscribers
from runtime.workflow.context import ActionContext
from wsh.topics.definitions import find_topic
from wsh.topics.store import Store, open_store
from wsh.topics.store_events import Event, EventStatus
from wsh.topics.subscription_definitions import EventFilter, FolderRule
from wsh.topics.subscription_stages import amend, delivery_of, run_stage

LOOK_BACK = 3600.0
"""How old an event may be, in seconds, for a rule that is new."""


async def enrol(subscribers: Subscribers, rule: FolderRule) -> None:
    await subscribers.enrol(rule.path, Progress(since=time.time() - LOOK_BACK))


async def next_match(store: Store, rule: FolderRule, since: float, after: int) -> tuple[int, Event | None]:
    """The number of the first change that matches, or else of the last that there is."""
    while changes := await store.events.changes(after):
        for after, event in changes:
            fits = event.changed.timestamp() >= since and _matches(rule.definition.when, event)
            if fits and not await _is_repeated(store, event, after):
                return after, event
    return after, None


async def next_late(store: Store, rule: FolderRule, progress: Progress) -> tuple[str, int] | None:
    """A topic and the instance that is overdue. The rule's position is the last one that it has reported."""
    wanted = rule.definition.when
    for topic in (find_topic(store.project, each).path for each in wanted.topic):
        latest = await store.latest(topic)
        awaited = latest.id + 1 if latest else 1
        since = latest.published.timestamp() if latest else progress.since + LOOK_BACK
        if wanted.late and time.time() > since + wanted.late and progress.position(topic) < awaited:
            return topic, awaited
    return None


def _matches(wanted: EventFilter, event: Event) -> bool:
    def among(path: str, references: list[Text]) -> bool:
        return any(full_path(each).casefold() == path.casefold() for each in references)

    names = wanted.publication if event.kind == "publication" else wanted.subscription
    return (
        event.status in wanted.status
        and (not wanted.topic or among(event.topic, wanted.topic))
        and (not (wanted.publication or wanted.subscription) or among(event.name, names))
    )


async def _is_repeated(store: Store, event: Event, change: int) -> bool:
    """A consumption that fails at every retry is one event."""
    sql = "SELECT 1 FROM wsh_topic_changes WHERE project = ? AND event = ? AND status = ? AND id < ? LIMIT 1"
    return bool(await store.catalog.fetch(sql, event.id, event.status.value, change))


async def answer(context: ActionContext, rule: FolderRule) -> None:
    """Runs the rule's workflow for each event that waits, oldest first."""
    definition = rule.definition
    async with open_store(context.project) as store, Subscribers(context.project) as subscribers:
        await enrol(subscribers, rule)
        turn = await subscribers.take_turn(rule.path)
        while True:
            if not turn.progress.delivery:
                await turn.save(await _advanced(store, rule, turn.progress))
                if not turn.progress.delivery:
                    return
            await amend(turn, tries=delivery_of(turn).tries + 1)
            context.log.info("answering an event", id=delivery_of(turn).facts["event_id"])
            await run_stage(context, turn, "workflow", definition.workflow, definition.parameters)
            await turn.save(replace(turn.progress, delivery=None))


async def _advanced(store: Store, rule: FolderRule, progress: Progress) -> Progress:
    """With a delivery, if anything waits."""
    event = None
    if not rule.definition.when.late:
        change, event = await next_match(store, rule, progress.since, progress.change)
        progress = replace(progress, change=change)
    elif late := await next_late(store, rule, progress):
        (topic, number), now = late, datetime.now(UTC)
        message = f"instance {number} of {topic} is late"
        event = Event(0, "publication", topic, topic, EventStatus.DELAYED, number, 0, 1, 0, message, now, now)
        progress = replace(progress, positions=progress.positions | {topic: number})
    return replace(progress, delivery=Delivery(uuid.uuid4().hex, _facts(event)) if event else None)


def _facts(event: Event) -> dict[str, str]:
    return {
        "event_id": str(event.id),
        "event_kind": event.kind,
        "event_name": event.name,
        "event_status": event.status.value,
        "event_topic": event.topic,
        "event_instance": str(event.instance or 0),
        "event_run": str(event.run_id or 0),
        "event_message": event.message,
    }
