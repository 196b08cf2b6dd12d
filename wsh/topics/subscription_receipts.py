"""What a subscription has consumed, kept in its target databases too: a restored repository may have forgotten."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime

from runtime.engine.ledger import Ledger
from runtime.errors import UsageError, WshError
from runtime.model.names import Names
from runtime.workflow.context import ActionContext
from runtime.workflow.ledgers import usual_occasion
from runtime.workflow.planning import Occasion, plan_session
from wsh.topics.store import Store
from wsh.topics.store_records import Instance
from wsh.topics.store_tables import writing
from wsh.topics.subscription_definitions import FolderSubscription

_STATE = "receipts"

_Receipts = dict[tuple[str, str], tuple[int, datetime]]
"""By stage and by topic or flagged table: the last instance's id, and when it was published."""


class Receipts:
    def __init__(
        self, context: ActionContext, store: Store, subscription: FolderSubscription, given: Mapping[str, str]
    ) -> None:
        self._context, self._store, self._subscription, self._given = context, store, subscription, given
        self._found: dict[str, _Receipts] = {}
        """By connection."""
        self._outage: WshError | None = None

    async def read(self) -> None:
        for home in dict.fromkeys(self._homes()):
            try:
                async with self._ledger(home) as ledger:
                    is_there = await ledger.database.has_table("wsh_state")
                    self._found[home] = await ledger.load_state(_STATE) if is_there else {}
            except WshError as error:  # A session that needs it will say so.
                self._outage = error

    def cover(self, stage: str, instances: list[Instance]) -> bool:
        """Whether every target has had them all. Raises WshError if only one that is down could tell."""
        covered = bool(self._found) and all(
            _covers(receipts, stage, each) for receipts in self._found.values() for each in instances
        )
        if covered and self._outage:
            raise self._outage
        return covered

    def applied(self, instance: Instance, key: str) -> int:
        """The last instance whose flags a target has had for that table, if it still lacks this one."""
        lacking = (each for each in self._found.values() if not _covers(each, "workflow", instance))
        return max((each["workflow", key][0] for each in lacking if ("workflow", key) in each), default=0)

    async def write(self, stage: str, instances: list[Instance]) -> None:
        """The next makes up for one that fails."""
        for home, receipts in self._found.items():
            new = {
                (stage, key): (each.id, each.published)
                for each in instances
                if not _covers(receipts, stage, each)
                for key in (each.topic, *each.flagged_tables)
            }
            try:
                async with self._ledger(home) as ledger:
                    await ledger.create()
                    async with writing(ledger.database):
                        await ledger.save_state(_STATE, new)
            except WshError as error:
                self._context.log.warning("the target keeps no receipt", connection=home, error=str(error))

    def _homes(self) -> Iterator[str]:
        project, definition = self._context.project, self._subscription.definition
        for workflow in (
            project.find_workflow(each) for each in (definition.workflow, definition.after) if each
        ):
            for session in (each for each in workflow.definition.sessions if not each.disabled):
                plan = plan_session(project, workflow, session, Occasion())
                with suppress(UsageError):  # A parameter may choose the database.
                    given = Names((usual_occasion(project, workflow, session).given or {}).items())
                    given.update(self._given)
                    plan = plan_session(project, workflow, session, Occasion(given))
                if not plan.guesses_connections:
                    yield from (each for each in plan.target_connections[:1] if each in project.connections)

    @asynccontextmanager
    async def _ledger(self, home: str) -> AsyncIterator[Ledger]:
        database = await self._store.connect(home)
        try:
            yield Ledger(database, self._context.project.name, self._subscription.path.casefold())
        finally:
            await database.close()


def _covers(receipts: _Receipts, stage: str, instance: Instance) -> bool:
    """The id alone would not do: a restore into a new repository gives the ids of lost instances again."""
    last = receipts.get((stage, instance.topic))
    return last is not None and instance.id <= last[0] and instance.published <= last[1]
