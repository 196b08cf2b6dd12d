"""Where subscribers stand: for retention, the command line and the console."""

from dataclasses import dataclass

from runtime.model.project import Project
from runtime.repository.subscriptions import Subscribers
from wsh.topics.store import Store
from wsh.topics.store_events import Event
from wsh.topics.subscription_definitions import subscriptions


@dataclass(frozen=True)
class Standing:
    """Of one subscription in one of its topics."""

    subscription: str
    topic: str
    position: int
    """The last instance that it has consumed, or 0."""
    backlog: int
    """The kept instances that wait for it."""
    event: Event | None
    """Its latest."""


async def positions(project: Project, topic: str) -> dict[str, int]:
    """By subscription, the last instance of the topic that it has consumed."""
    if not (found := subscriptions(project, topic)):
        return {}
    async with Subscribers(project) as subscribers:
        return {each.path: (await subscribers.progress(each.path)).position(topic) for each in found}


async def oldest_unconsumed(project: Project, topic: str) -> int | None:
    """The lowest instance id that a subscription still needs, or None if the topic has no subscription."""
    return min((position + 1 for position in (await positions(project, topic)).values()), default=None)


async def standings(store: Store, topic: str) -> list[Standing]:
    kept = [each.id for each in await store.instances(topic)]
    found = []
    for name, position in (await positions(store.project, topic)).items():
        events = await store.events.latest(topic=topic, kind="subscription", name=name, limit=1)
        backlog = sum(each > position for each in kept)
        found.append(Standing(name, topic, position, backlog, events[0] if events else None))
    return found
