"""Runs a session on a feed, until it is told to end."""

import asyncio
import time
from contextlib import suppress

from runtime.contracts.sources import Feed
from runtime.engine.commit import Committer
from runtime.engine.messages import MessageRun, Positions, target_names
from runtime.engine.microbatch import Ending, MicroBatch, Subscriptions, micro_batches
from runtime.engine.ownership import Ownership
from runtime.engine.session import RunningSession
from runtime.engine.start import Start, Starting
from runtime.errors import PositionMovedError
from runtime.observing import spans
from runtime.observing.progress import progress_of

_BATCHES_AHEAD = 2
_LARGE_BATCH = 5000
_HEAD_START_SECONDS = 0.003
_SWEEP_SECONDS = 3600

_Queue = asyncio.Queue[MicroBatch | Exception | None]


class StreamRun(MessageRun):
    """Use it with `async with`."""

    def __init__(self, session: RunningSession, committer: Committer, ending: Ending) -> None:
        super().__init__(session, committer)
        self._ending = ending
        [self._source] = session.pipeline
        assert isinstance(self._source.reader, Feed)
        self._feed = self._source.reader
        self._targets = target_names(session)
        self._ownership = Ownership(session, self._ledger, self._feed, ending.stop)
        self._keeping: asyncio.Task[None] | None = None
        self._subscriptions = Subscriptions()
        self._stored: Positions = {}
        self._swept_at = 0.0
        self._has_position = False
        self._progress = progress_of(*session.name)

    async def __aenter__(self) -> "StreamRun":
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._keeping:
            self._keeping.cancel()
            await asyncio.gather(self._keeping, return_exceptions=True)
        await self._subscriptions.close()

    @property
    def has_worked(self) -> bool:
        """Some worker has run this stream, so a server that does not answer is down rather than misnamed."""
        return self._ownership.stood_by or self._has_position

    async def take_over(self, start: Start, siblings: set[str]) -> bool:
        """Stands by until the stream is this worker's. False if it was stopped first."""
        if not await self._ownership.take():
            return False
        self._committer.lease = self._ownership.lease
        self._keeping = asyncio.create_task(self._ownership.keep())
        self._has_position = any([await self._ledger.positions(name) for name in self._feed.names])
        await self._committer.recover()
        return await Starting(self._session, self._committer, self._ownership, self._feed).settle(
            start, siblings
        )

    async def start(self) -> None:
        await self._committer.run_alone(self._session.before_load)
        await self._session.prepare(self._source)
        await self._subscribe()

    async def _subscribe(self) -> None:
        await self._subscriptions.close()
        await self.reset()
        self._subscriptions, share = Subscriptions(), self._ownership.share
        self._ownership.changed.clear()
        await self._ownership.lease.fence()
        for name in self._feed.names:
            self._stored[name] = await self._ledger.positions(name)
            self._subscriptions.by_name[name] = await self._feed.subscribe(
                name, dict(self._stored[name]), share
            )
        self._progress.following = {
            name: (each, self._stored[name]) for name, each in self._subscriptions.by_name.items()
        }
        self._session.log.info("stream started", source=", ".join(self._feed.names), **share._asdict())

    async def run(self) -> None:
        assert self._keeping
        while True:
            with suppress(PositionMovedError):
                await self._consume()
                if self._keeping.done():
                    self._keeping.result()
                if self._ending.stop.is_set() or not self._ownership.changed.is_set():
                    break
            await self._subscribe()
        if self._committer.in_transaction:
            self._session.log.info("the last transaction has not ended, and is left for the next run")
        self._progress.leave()
        await self.reset()
        await self._committer.run_alone(self._session.after_load)

    async def _consume(self) -> None:
        queue: _Queue = asyncio.Queue(_BATCHES_AHEAD)
        reading = asyncio.create_task(self._read(queue))
        try:
            while (batch := await queue.get()) is not None:
                if isinstance(batch, Exception):
                    raise batch
                await self._take_observed(batch)
                if queue.empty():
                    self._committer.writing.set()  # or the reader would wait for a write that never comes
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    async def _take_observed(self, batch: MicroBatch) -> None:
        session = self._session
        self._progress.took(batch.oldest)
        attributes: spans.Attributes = {
            **session.span_attributes,
            "messaging.batch.message_count": batch.count,
        }
        with spans.span(
            f"process {'/'.join(session.name)}", attributes, "CONSUMER", spans.no_parent()
        ) as span:
            if span and span.is_recording():
                spans.link(span, batch.traceparents())
            await self.take(batch)

    async def _read(self, queue: _Queue) -> None:
        def interrupted() -> bool:
            return self._ownership.changed.is_set() or bool(self._keeping and self._keeping.done())

        task = self._session.task
        try:
            async for batch in micro_batches(
                self._feed, self._subscriptions, task, self._ending, interrupted
            ):
                await queue.put(batch)
                if batch.count >= _LARGE_BATCH:
                    await self._give_way()
        except Exception as error:  # Raised by `_consume`, after the batches before it.
            await queue.put(error)
        else:
            await queue.put(None)

    async def _give_way(self) -> None:
        """Holds the reader back until the database is busy with a batch, so that both work at once.

        Otherwise it would decode the next batch during the first short statement, while the database idles.
        """
        self._committer.writing.clear()
        await self._committer.writing.wait()
        await asyncio.sleep(_HEAD_START_SECONDS)  # A bulk load begins with a round trip of its own.

    async def record(self, positions: Positions) -> None:
        for name, partitions in positions.items():
            await self._ledger.store_positions(name, self._targets, partitions, self._stored[name])
        if self._seen and (now := time.time()) > self._swept_at + _SWEEP_SECONDS:
            self._swept_at = now
            await self._ledger.forget_seen(int(now - self._session.task.remember_ids))

    async def committed(self, positions: Positions, messages: int) -> None:
        for name, partitions in positions.items():
            self._stored[name].update(partitions)
        self._progress.committed()
        if self._ending.messages is not None:
            self._ending.messages -= messages
        if not self._session.plan.rehearsal:
            await self._subscriptions.committed(positions)
