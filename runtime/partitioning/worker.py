"""The Dask task: one segment over one share or partition. It only adds tapes, so it can be run again."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing

from runtime.contracts.rows import BATCH_ROWS, Batch, Failure
from runtime.contracts.sources import DivisibleReader, Reader, Unreadable
from runtime.contracts.targets import Writer
from runtime.engine.graph import Gather, Source, Target
from runtime.engine.plan import Plan
from runtime.engine.session import RunningSession
from runtime.engine.stages import Stage
from runtime.errors import AbortError, OutageError, WshError
from runtime.expressions.terms import Column
from runtime.model.types import BIGINT
from runtime.partitioning.jobs import Job, Receipt, Recipe, outline
from runtime.partitioning.lookups import CopiedRows, cached_sources, resources_of
from runtime.partitioning.segments import Division, Segment
from runtime.partitioning.staging import Dealer, Tape
from runtime.transformations.spill.batches import concatenated
from runtime.workflow.planning import plan_again

_ROWS_A_SHARE = 1 << 38


def run_partition(job: Job) -> Receipt:
    directory = job.recipe.path.parent
    receipt = Receipt([Tape.within(directory)], Tape.within(directory))
    try:
        asyncio.run(_Task(job, receipt).run())
    except (AbortError, OutageError) as fault:
        receipt.fault = fault
    except WshError as fault:
        receipt.fault = WshError(str(fault))  # Not every subclass can be pickled.
    return receipt


class _Staged(Reader):
    def __init__(self, tapes: list[Tape], *, dealt: bool) -> None:
        self._tapes = tapes
        self._dealt = dealt

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        if self._dealt:
            for batch in _filled(batch for tape in self._tapes for batch in tape.batches()):
                yield batch, []
        else:
            for each in self._tapes[0]:
                yield each

    def locate(self, number: int) -> str:
        return f"row {number}"


def _filled(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Dealing leaves batches small."""
    waiting: list[Batch] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= BATCH_ROWS:
            yield concatenated(waiting)
            waiting, rows = [], 0
    yield concatenated(waiting)


class _Exit(Writer):
    """The task takes its rows from the harvest."""

    async def write(self, batch: Batch) -> int:
        return len(batch)


class _Task:
    def __init__(self, job: Job, receipt: Receipt) -> None:
        self._job = job
        self._receipt = receipt
        recipe: Recipe
        [recipe] = job.recipe
        whole, division = plan_again(recipe.project, recipe.task, recipe.values, CopiedRows.standing_in)
        if outline(whole) != recipe.outline:
            raise WshError("a Dask worker plans this mapping differently; give it the same WSH and project")
        segment = division.segments[job.segment]
        self._dealer = self._dealer_after(division, segment)
        self._keeps_batches = isinstance(segment.head, Source)
        for source, tape in zip(cached_sources(whole, segment), job.lookups, strict=True):
            assert isinstance(source, CopiedRows)
            source.tape = tape
        self._reader = self._share_reader(segment)
        task = recipe.task.model_copy(update={"tracing": "terse"})
        self._session = RunningSession(
            recipe.project, "", task, self._plan_of(whole, segment), receipt.summary
        )

    def _dealer_after(self, division: Division, segment: Segment) -> Dealer | None:
        if not (fed := division.feeds(segment)):
            return None
        following, side = fed
        first = self._job.number * _ROWS_A_SHARE if following.numbered else None
        dealer = Dealer(self._job.recipe.path.parent, following.routes[side], first)
        self._receipt.rows = dealer.tapes
        return dealer

    def _share_reader(self, segment: Segment) -> DivisibleReader | None:
        if self._job.share is None:
            return None
        assert isinstance(segment.head, Source)
        reader = segment.head.reader
        assert isinstance(reader, DivisibleReader)
        reader.restrict(*self._job.share)
        return reader

    def _plan_of(self, whole: Plan, segment: Segment) -> Plan:
        """The segment alone, between sources and a target of its own. Rows leave with what orders them."""
        head, step = segment.head, segment.steps[0]
        numbers = [[Column("", BIGINT)] if segment.numbered else [] for _ in segment.takes]
        sources = [
            Source(step, self._reader or _Staged(tapes, dealt=bool(segment.routes)), [*columns, *number])
            for tapes, columns, number in zip(self._job.inputs, segment.takes, numbers, strict=True)
        ]
        order = [each for number in numbers for each in number]
        if isinstance(head, Gather) and head.split:
            head.inputs = [*sources]
            for copies, number in zip(head.split.copies, order, strict=False):
                copies[number] = number
            order = [column for column, *_ in head.split.order] or order[::-1]
            nodes = segment.nodes
        else:
            nodes = [*segment.chain]
            for first in segment.chain[:1]:
                first.parent = sources[0]
        target = Target("", [*sources, *nodes][-1], _Exit(), [*segment.gives, *order])
        uses = {step: resources_of(whole, segment)}
        return Plan(whole.settings, [*sources, *nodes, target], uses[step], uses, outputs=whole.outputs)

    async def run(self) -> None:
        session, receipt = self._session, self._receipt
        try:
            async with session:
                session.harvest.deliver = self._deliver
                for source in session.pipeline:
                    await session.prepare(source)
                receipt.lookup_repairs = session.settings.repairs.copy()
                session.settings.repairs.clear()
                for source, stage in session.pipeline.items():
                    await self._read(source, stage)
        finally:
            receipt.landmarks = self._reader and self._reader.landmarks()

    async def _read(self, source: Source, stage: Stage) -> None:
        assert isinstance(source.reader, Reader)
        receipt = self._receipt
        async with aclosing(source.reader.read(0)) as batches:
            async for batch, unreadable in batches:
                receipt.read += len(batch) + len(unreadable)
                receipt.span = max(receipt.span - 1, *batch.origins[-1:], *dict(unreadable), -1) + 1
                self._session.harvest.failures += [Failure(at, source.step, why) for at, why in unreadable]
                await self._deliver(stage, batch)
        await stage.finish()
        self._drain()

    async def _deliver(self, stage: Stage, batch: Batch) -> None:
        if batch:
            await self._session.harvest.push(stage, batch)
        self._drain()

    def _drain(self) -> None:
        harvest, receipt = self._session.harvest, self._receipt
        failures = harvest.take_failures()
        batch = concatenated([each for batches in harvest.take_outputs().values() for each in batches])
        in_step = self._keeps_batches and not self._dealer
        if failures or in_step:
            receipt.failures.add(failures)
        if batch or in_step:
            (self._dealer or receipt.rows[0]).add(batch)
