"""One start of a subscription: it consumes what is pending, one instance after another."""

import uuid
from contextlib import suppress
from dataclasses import replace
from functools import partial

from runtime.engine.parameters import path_filler
from runtime.errors import FencedError, WshError
from runtime.repository.subscriptions import Delivery, Progress, Subscribers, Turn
from runtime.workflow.context import ActionContext
from wsh.topics.store import Store, open_store
from wsh.topics.store_events import EventStatus
from wsh.topics.store_records import Instance
from wsh.topics.subscribe import consuming
from wsh.topics.subscription_definitions import FolderSubscription
from wsh.topics.subscription_files import deliver_files
from wsh.topics.subscription_names import filled
from wsh.topics.subscription_receipts import Receipts
from wsh.topics.subscription_stages import amend, delivery_of, given_by, run_stage


async def next_instances(
    store: Store, subscription: FolderSubscription, progress: Progress
) -> dict[str, Instance | None]:
    """By topic."""
    return {
        each.path: next(iter(await store.instances(each.path, progress.position(each.path), 1)), None)
        for each in subscription.topics(store.project)
    }


async def consume(context: ActionContext, subscription: FolderSubscription) -> None:
    async with open_store(context.project) as store, Subscribers(context.project) as subscribers:
        await _Consumer(context, subscription, store, await subscribers.take_turn(subscription.path)).run()


class _Consumer:
    def __init__(
        self, context: ActionContext, subscription: FolderSubscription, store: Store, turn: Turn
    ) -> None:
        self._context = context
        self._subscription = subscription
        self._definition = subscription.definition
        self._store = store
        self._turn = turn

    async def run(self) -> None:
        definition, turn = self._definition, self._turn
        is_early = not (turn.progress.delivery or self._context.attempt > 1)
        while True:
            if not turn.progress.delivery:
                pending = await next_instances(self._store, self._subscription, turn.progress)
                missing = [topic for topic, instance in pending.items() if instance is None]
                is_early = is_early and bool(missing)
                if len(missing) == len(pending):
                    return
                if missing and is_early and definition.early == "fail":
                    await self._refuse_early(pending, missing)
                # What a publication started must not run ahead of the other topics.
                if missing and not (
                    definition.early == "ignore" and (is_early or not definition.when.published)
                ):
                    self._context.log.info("waiting for other topics", topics=missing)
                    return
                await self._begin(pending)
            await self._deliver()

    async def _refuse_early(self, pending: dict[str, Instance | None], missing: list[str]) -> None:
        cause = f"{' and '.join(missing)} has nothing to consume yet; publish it first, or change `early`"
        for instance in filter(None, pending.values()):
            await self._report(instance.topic, instance.id, EventStatus.ERROR, cause)
        raise WshError(cause)

    async def _begin(self, pending: dict[str, Instance | None]) -> None:
        progress, ready = self._turn.progress, list(filter(None, pending.values()))
        first = ready[0]
        published = max(each.published for each in ready).astimezone(self._context.project.time_zone)
        facts = {
            "subscription": self._subscription.path.partition("/")[2],
            "topic": first.topic.partition("/")[2],
            "instance": str(first.id),
            "sequence": str(progress.sequence + 1),
            "date": f"{published:%Y%m%d}",
            "time": f"{published:%H%M%S}",
        }
        instances = {topic: each.id if each else 0 for topic, each in pending.items()}
        newcomer = tuple(each.topic for each in ready if each.publication not in progress.publications)
        delivery = Delivery(uuid.uuid4().hex, facts, instances, newcomer=newcomer)
        await self._refuse_stale_flags(delivery, [each for each in ready if each.flagged_tables])
        for each in ready:
            if position := progress.position(each.topic):
                await self._lose(each.topic, range(position + 1, each.id))
            elif each.id > 1:
                self._context.log.warning(
                    "starting at the oldest kept instance", topic=each.topic, instance=each.id
                )
        await self._turn.save(replace(progress, delivery=delivery))

    async def _receipts(self, delivery: Delivery) -> Receipts:
        given = given_by(delivery, self._definition.parameters)
        receipts = Receipts(self._context, self._store, self._subscription, given)
        await receipts.read()
        return receipts

    async def _refuse_stale_flags(self, delivery: Delivery, instances: list[Instance]) -> None:
        """A restore takes the baseline back, and leaves the targets where they were."""
        if not instances:
            return
        receipts = await self._receipts(delivery)
        for instance in instances:
            for key, table in instance.flagged_tables.items():
                applied = max(self._turn.progress.applied.get(key, 0), receipts.applied(instance, key))
                if 0 < table.baseline < applied:
                    cause = (
                        f"table {table.name} in instance {instance.id} of {instance.topic} has the changes since"
                        f" instance {table.baseline}, but instance {applied} was consumed and a restore has lost"
                        " it; empty the targets and rename the topic to start again"
                    )
                    await self._report(instance.topic, instance.id, EventStatus.ERROR, cause)
                    raise WshError(cause)

    async def _lose(self, topic: str, numbers: range) -> None:
        """Raises WshError, unless the subscription may skip them."""
        if numbers and self._definition.lost == "fail":
            which = (
                f"instances {numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else f"instance {numbers[0]}"
            )
            cause = (
                f"retention has removed {which} of {topic} unconsumed; set `lost: skip`, or empty the targets"
                " and rename the subscription to start again"
            )
            await self._report(topic, numbers[0], EventStatus.ERROR, cause)
            raise WshError(cause)
        for number in numbers:
            self._context.log.warning("instance lost to retention", topic=topic, instance=number)
            await self._report(topic, number, EventStatus.DISCARDED, "retention removed it unconsumed")

    async def _deliver(self) -> None:
        turn, instances = self._turn, []
        wanted = {topic: number for topic, number in delivery_of(turn).instances.items() if number}
        for topic, number in wanted.items():
            if instance := await self._store.instance(topic, number):
                instances.append(instance)
            else:
                await self._lose(topic, range(number, number + 1))
        if instances:
            await amend(turn, tries=delivery_of(turn).tries + 1)
            await self._report_all(instances, EventStatus.PROCESSING)
            try:
                await self._run_stages(instances)
            except FencedError:
                raise
            except WshError as error:
                with suppress(WshError):  # The history of runs then settles the events.
                    await turn.confirm()
                    await self._report_all(instances, EventStatus.ERROR, str(error))
                raise WshError(f"instance {instances[0].id} of {instances[0].topic}: {error}") from None
            await self._report_all(instances, EventStatus.COMPLETE)
        before = turn.progress
        numbers = sum(len(each.files) for each in instances) if self._definition.files_to else 1
        await turn.save(
            replace(
                before,
                positions=before.positions | wanted,
                publications=tuple(sorted({*before.publications, *(each.publication for each in instances)})),
                applied=before.applied | {key: each.id for each in instances for key in each.flagged_tables},
                sequence=before.sequence + numbers,
                delivery=None,
            )
        )

    async def _run_stages(self, instances: list[Instance]) -> None:
        context, definition, turn = self._context, self._definition, self._turn
        delivery = delivery_of(turn)
        reading = consuming.set(delivery)
        naming = path_filler.set(partial(filled, facts=delivery.facts))
        try:
            if definition.files_to:
                await deliver_files(
                    context, self._store, turn, instances, definition.files_to, replace=definition.replace
                )
            receipts = await self._receipts(delivery)
            for stage, workflow in (("workflow", definition.workflow), ("after", definition.after)):
                if workflow and receipts.cover(stage, instances):
                    context.log.info("the targets have had this consumption", stage=stage)
                elif workflow:
                    await run_stage(context, turn, stage, workflow, definition.parameters)
                    await receipts.write(stage, instances)
        finally:
            consuming.reset(reading)
            path_filler.reset(naming)

    async def _report_all(self, instances: list[Instance], status: EventStatus, message: str = "") -> None:
        for each in instances:
            self._context.log.info(f"consumption {status}", topic=each.topic, instance=each.id)
            await self._report(each.topic, each.id, status, message, each.rows)

    async def _report(
        self, topic: str, number: int, status: EventStatus, message: str, rows: int | None = None
    ) -> None:
        """A consumption has one event, however often it is tried."""
        events, run, attempt = self._store.events, self._context.run_id, self._context.attempt
        async with self._store.catalog.transaction():
            event = await events.add(
                "subscription", self._subscription.path, topic, status, instance=number, key=str(number)
            )
            await events.set_status(event, status, message=message, run_id=run, attempt=attempt, rows=rows)
