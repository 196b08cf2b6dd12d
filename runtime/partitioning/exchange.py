"""Stands in the session's pipeline for a segment that starts at a partition point."""

import asyncio
import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from runtime.contracts.rows import BATCH_ROWS, Batch
from runtime.engine.graph import Gather, Operator
from runtime.engine.stages import Fan
from runtime.partitioning.crew import Crew
from runtime.partitioning.jobs import Receipt
from runtime.partitioning.merging import merged, with_whole_origins
from runtime.partitioning.segments import Segment
from runtime.partitioning.staging import Dealer, Tape, discard
from runtime.transformations.spill.batches import selected
from runtime.transformations.spill.order import Key, Order


class Exchange(Operator):
    """Deals its inputs, has each partition run once they have all ended, and merges the results."""

    def __init__(self, crew: Crew, segment: Segment) -> None:
        self._crew = crew
        self._segment = segment
        first = 0 if segment.numbered else None
        self._dealers = [Dealer(crew.directory, route, first) for route in segment.routes]
        self.hands: list[list[list[Tape]]] = [[dealer.tapes] for dealer in self._dealers]
        """For each input, in order, sets of a tape for each partition. A source's workers add theirs."""
        self._unfinished = len(segment.routes)
        self._results: list[Tape] = []

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        self._dealers[side].add(batch)
        return ()

    async def before_finish(self, side: int) -> None:
        self._unfinished -= 1
        if self._unfinished:
            return
        crew = self._crew
        tasks = [
            crew.start(self._segment, number, [[hand[number] for hand in hands] for hands in self.hands])
            for number in range(crew.count)
        ]
        receipts = [await crew.receipt(task) for task in tasks]
        await self._report(receipts)
        self._results = [receipt.rows[0] for receipt in receipts]

    async def _report(self, receipts: list[Receipt]) -> None:
        harvest = self._crew.session.harvest
        assert harvest.deliver is not None
        lists = (chain.from_iterable(receipt.failures) for receipt in receipts)
        failures = heapq.merge(*lists, key=lambda failure: failure.origin)
        while some := list(islice(failures, BATCH_ROWS)):
            harvest.failures += some
            await harvest.deliver(Fan([]), Batch([], []))
            await asyncio.sleep(0)
        for receipt in sorted(receipts, key=lambda each: getattr(each.fault, "origin", None) or 0):
            receipt.raise_fault()

    def finish(self, side: int) -> Iterator[Batch]:
        segment, width = self._segment, len(self._segment.gives)
        split = segment.head.split if isinstance(segment.head, Gather) else None
        # Row numbers: a joiner's detail's, which an unmatched master lacks, and then the master's.
        ways = [(down, low) for _, down, low in split.order] if split else []
        ways = ways or [(False, False)] * len(segment.routes)
        order = Order(Key(width + index, *way) for index, way in enumerate(ways))
        runs = [tape.batches() for tape in self._results]
        batches = (selected(batch, 0, width) for batch in merged(runs, order))
        yield from batches if split else with_whole_origins(batches)
        discard(self._results)
