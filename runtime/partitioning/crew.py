"""The workers of one running session, and the directory that it shares with them."""

import asyncio
import tempfile

from runtime.engine.session import RunningSession
from runtime.partitioning.area import Area
from runtime.partitioning.cluster import Cluster
from runtime.partitioning.jobs import Job, Receipt, Recipe
from runtime.partitioning.lookups import LookupCopy
from runtime.partitioning.segments import Division, Segment
from runtime.partitioning.staging import Tape, discard

_ADDED = ("step_rows", "stage_nanoseconds", "repairs", "lookup_hits", "lookup_misses")


class Crew:
    def __init__(self, session: RunningSession, division: Division) -> None:
        self.session = session
        self.count = division.count
        self.lookups: dict[Segment, list[LookupCopy]] = {}
        self._segments = division.segments
        self._tasks: set[asyncio.Task[Receipt]] = set()
        file = session.project.file
        self._area = Area(session.root / (file.staging or tempfile.gettempdir()))
        self.directory = self._area.directory
        self._recipe = Tape.within(self.directory)
        self._cluster = Cluster(file.cluster or "", self.count)

    async def brief(self, recipe: Recipe) -> None:
        await asyncio.to_thread(self._area.sweep)
        await asyncio.to_thread(self._recipe.add, recipe)

    def start(
        self, segment: Segment, number: int, inputs: list[list[Tape]], share: Tape | None = None
    ) -> asyncio.Task[Receipt]:
        lookups = [each.tape for each in self.lookups[segment]]
        job = Job(self._recipe, self._segments.index(segment), number, lookups, inputs, share)
        task = asyncio.create_task(self._run(job))
        self._tasks.add(task)
        return task

    async def receipt(self, task: asyncio.Task[Receipt]) -> Receipt:
        receipt = await task
        self._tasks.remove(task)
        return receipt

    async def _run(self, job: Job) -> Receipt:
        from runtime.partitioning.worker import run_partition  # It imports the planner, which imports this.

        receipt = await self._cluster.run(run_partition, job)
        await asyncio.to_thread(discard, [tape for tapes in job.inputs for tape in tapes])
        for name in _ADDED:
            getattr(self.session.summary, name).update(getattr(receipt.summary, name))
        if job.number == 0:
            self.session.summary.repairs.update(receipt.lookup_repairs)
        return receipt

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        try:
            await self._cluster.close()
        finally:
            await asyncio.to_thread(self._area.close)
