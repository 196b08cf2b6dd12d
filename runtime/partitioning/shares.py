"""Stands in the session's pipeline for a source and the steps that follow it."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from itertools import zip_longest
from typing import Any

from runtime.contracts.rows import Batch
from runtime.contracts.sources import DivisibleReader, Reader, Unreadable
from runtime.engine.graph import Source
from runtime.errors import WshError
from runtime.partitioning.crew import Crew
from runtime.partitioning.jobs import Receipt
from runtime.partitioning.segments import Segment
from runtime.partitioning.staging import Tape, discard, shifted

SHARE_ROWS = 100_000
"""About how many rows the session deals to one task. More where the task must fill large caches first."""

Started = tuple[asyncio.Task[Receipt], Any]
"""With the share that the task reads by itself, if it does."""


class SharedOut(Reader):
    """Shares are stretches of the source, so their results need only be taken in turn."""

    def __init__(self, crew: Crew, segment: Segment, hands: list[list[Tape]] | None) -> None:
        """With `hands`, the workers deal their rows to the next segment, and only row errors come here."""
        assert isinstance(segment.head, Source)
        assert isinstance(segment.head.reader, Reader)
        self._crew = crew
        self._segment = segment
        self._step = segment.head.step
        self._reader = segment.head.reader
        self._hands = hands
        self._outputs = [each.name for each in crew.session.plan.outputs if each.node is segment.head]
        self._fault: WshError | None = None

    async def after_load(self) -> None:
        await self._reader.after_load()

    def locate(self, number: int) -> str:
        return self._reader.locate(number)

    def progress(self) -> tuple[int, int] | None:
        return self._reader.progress()

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        session, reader = self._crew.session, self._reader
        read = span = 0
        async with aclosing(self._in_turn(first_origin)) as tasks:
            async for task, share in tasks:
                receipt, shift = await self._crew.receipt(task), 0
                if share is not None and isinstance(reader, DivisibleReader):
                    reader.follow(share, span, receipt.landmarks)
                    shift, span = first_origin + span, span + receipt.span
                if self._hands is not None:
                    self._hands.append([Tape(each.path, each.length, shift) for each in receipt.rows])
                own = receipt.rows if self._hands is None else []
                pieces = zip_longest(receipt.failures, own[0] if own else ())
                while piece := await asyncio.to_thread(next, pieces, None):
                    failures, batch = piece
                    session.harvest.failures += [f._replace(origin=f.origin + shift) for f in failures]
                    yield shifted(batch or Batch([], []), shift), []
                receipt.raise_fault(shift)
                await asyncio.to_thread(discard, [receipt.failures, *own])
                read += receipt.read
                session.summary.read[self._step] = read
                yield Batch([], []), []  # Shows the progress.
        if self._fault:
            raise self._fault
        session.summary.read[self._step] = read
        for name in self._outputs:
            session.summary.step_rows[name] = read

    async def _in_turn(self, first_origin: int) -> AsyncGenerator[Started, None]:
        """Keeps a task ahead for each partition."""
        shares = await self._shares()
        running: deque[Started] = deque()
        async with aclosing(self._sent(shares) if shares else self._dealt(first_origin)) as starting:
            async for started in starting:
                running.append(started)
                if len(running) > self._crew.count:
                    yield running.popleft()
        while running:
            yield running.popleft()

    async def _shares(self) -> Sequence[Any]:
        reader = self._reader
        if not isinstance(reader, DivisibleReader) or reader.in_database != self._segment.in_database:
            return ()
        shares = await reader.shares(self._crew.session, self._crew.count)
        if shares:
            self._crew.session.log.info("workers read the source", step=self._step, shares=len(shares))
        return shares

    async def _sent(self, shares: Sequence[Any]) -> AsyncGenerator[Started, None]:
        for number, share in enumerate(shares):
            tape = Tape.within(self._crew.directory)
            await asyncio.to_thread(tape.add, share)
            yield self._crew.start(self._segment, number, [[]], tape), share

    async def _dealt(self, first_origin: int) -> AsyncGenerator[Started, None]:
        crew = self._crew
        size = max(SHARE_ROWS, 2 * sum(each.rows for each in crew.lookups[self._segment]))
        tape, rows, number = Tape.within(crew.directory), 0, 0
        try:
            async with aclosing(self._reader.read(first_origin)) as batches:
                async for batch, unreadable in batches:
                    await asyncio.to_thread(tape.add, (batch, unreadable))
                    if (rows := rows + len(batch) + len(unreadable)) >= size:
                        yield crew.start(self._segment, number, [[tape]]), None
                        tape, rows, number = Tape.within(crew.directory), 0, number + 1
        except WshError as fault:
            self._fault = fault  # A bad row before it comes first.
        if rows or not number:
            yield crew.start(self._segment, number, [[tape]]), None
