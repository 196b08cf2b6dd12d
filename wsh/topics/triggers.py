"""Tells the scheduler which subscriptions and rules have work waiting."""

from contextlib import AsyncExitStack

from runtime.model.project import FolderWorkflow, Project
from runtime.repository.subscriptions import Subscribers
from wsh.topics.rules import enrol, next_late, next_match
from wsh.topics.store import Store, open_store
from wsh.topics.subscription_consuming import next_instances
from wsh.topics.subscription_definitions import FolderRule, FolderSubscription, rules, subscriptions


class TopicTriggers:
    """Connects when first asked, and again after `close`. Used by one task at a time."""

    def __init__(self, project: Project) -> None:
        self._project = project
        published = [each for each in subscriptions(project) if each.definition.when.published]
        self._entries: dict[str, FolderSubscription | FolderRule] = {each.path: each for each in published}
        self._entries |= {each.path: each for each in rules(project)}
        self.workflows = [project.workflow(path) for path in self._entries]
        self._closing = AsyncExitStack()
        self._open: tuple[Store, Subscribers] | None = None
        self._passed: dict[str, int] = {}
        """By rule: no change up to this one waits for it."""

    async def close(self) -> None:
        self._open = None
        await self._closing.aclose()

    async def has_work(self, workflow: FolderWorkflow) -> bool:
        if self._open is None:
            store = await self._closing.enter_async_context(open_store(self._project))
            subscribers = await self._closing.enter_async_context(Subscribers(self._project))
            for rule in rules(self._project):
                await enrol(subscribers, rule)
            self._open = store, subscribers
        (store, subscribers), entry = self._open, self._entries[workflow.path]
        progress = await subscribers.progress(entry.path)
        if progress.delivery:
            return True
        if isinstance(entry, FolderSubscription):
            return all((await next_instances(store, entry, progress)).values())
        if entry.definition.when.late:
            return await next_late(store, entry, progress) is not None
        after = max(progress.change, self._passed.get(entry.path, 0))
        change, event = await next_match(store, entry, progress.since, after)
        self._passed[entry.path] = change - 1 if event else change
        return event is not None
