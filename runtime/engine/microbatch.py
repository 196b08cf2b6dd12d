"""Gathers a feed's messages into micro-batches."""

import asyncio
import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass

from runtime.contracts.rows import Batch, Row
from runtime.contracts.sources import Chunk, Feed, Subscription
from runtime.engine.ledger import Reject
from runtime.model.definitions import SessionTask

_POLL_SECONDS = 0.1
_SEARCHED_FOR_TRACES = 1000


@dataclass
class Ending:
    """When a stream stops reading. What it has read is then committed."""

    stop: asyncio.Event
    idle: float | None = None
    messages: int | None = None
    """How many are still to be committed."""
    deadline: float | None = None
    """By `time.monotonic`."""


class MicroBatch:
    """Messages are numbered from 0, and a row's origin is its message's number."""

    def __init__(self) -> None:
        self.count = 0
        self.oldest = math.inf
        """When its first message was sent or, if the broker does not say, read."""
        self.unreadable: dict[int, str] = {}
        self.chunks: list[Chunk] = []
        self._starts: list[int] = []
        self._rows: list[Row] = []
        self._origins: list[int] = []

    async def add(self, feed: Feed, chunk: Chunk) -> None:
        if chunk.payloads:
            sent = chunk.envelope(0).timestamp
            self.oldest = min(self.oldest, sent.timestamp() if sent else time.time())
        await feed.prepare_for(chunk)
        batch, unreadable = feed.decode(chunk, self.count)
        self._rows += batch.rows
        self._origins += batch.origins
        self.unreadable.update(unreadable)
        self.chunks.append(chunk)
        self._starts.append(self.count)
        self.count += len(chunk.payloads)

    def rows(self, start: int, stop: int) -> Batch:
        """The rows of those messages."""
        part = slice(bisect_left(self._origins, start), bisect_left(self._origins, stop))
        return Batch(self._rows[part], self._origins[part])

    def drop(self, messages: set[int]) -> None:
        kept = [index for index, origin in enumerate(self._origins) if origin not in messages]
        self._rows, self._origins = (
            [self._rows[each] for each in kept],
            [self._origins[each] for each in kept],
        )
        self.unreadable = {at: cause for at, cause in self.unreadable.items() if at not in messages}

    def spans(self) -> Iterator[tuple[int, Chunk]]:
        return zip(self._starts, self.chunks, strict=True)

    def positions(self, start: int, stop: int) -> dict[tuple[str, str], str]:
        """By source and partition, once the messages from `start` to `stop` are committed too."""
        last = {
            (chunk.source, chunk.partition): (chunk, min(stop - first, len(chunk.payloads)))
            for first, chunk in self.spans()
            if (first < stop and first + len(chunk.payloads) > start)
            or (not chunk.payloads and start <= first <= stop)
        }
        return {key: chunk.position(count) for key, (chunk, count) in last.items()}

    def find(self, message: int) -> tuple[Chunk, int]:
        at = bisect_right(self._starts, message) - 1
        return self.chunks[at], message - self._starts[at]

    def locate(self, message: int) -> str:
        chunk, index = self.find(message)
        return chunk.locate(index)

    def traceparents(self) -> Iterator[bytes]:
        """Those of its first messages: an envelope costs too much to build for all of a large batch."""
        for message in range(min(self.count, _SEARCHED_FOR_TRACES)):
            chunk, index = self.find(message)
            for name, value in chunk.envelope(index).headers:
                if value and name.lower() == "traceparent":
                    yield value

    def reject(self, message: int, cause: str) -> Reject:
        chunk, index = self.find(message)
        return Reject(
            chunk.source, chunk.locate(index), cause, bytes(chunk.payloads[index]), chunk.envelope(index)
        )


class Subscriptions:
    """Takes turns among a feed's topics, but never leaves one in the middle of its own transaction."""

    def __init__(self) -> None:
        self.by_name: dict[str, Subscription] = {}
        self._turn = 0
        self.mid_transaction = False

    async def poll(self, limit: int, wait: float) -> list[Chunk]:
        names = list(self.by_name)
        for _ in names:
            self._turn = (self._turn + (not self.mid_transaction)) % len(names)
            name = names[self._turn]
            if chunks := await self.by_name[name].poll(limit, wait / len(names)):
                for chunk in chunks:
                    chunk.source = name
                self.mid_transaction = not chunks[-1].complete
                return chunks
        return []

    async def caught_up(self) -> bool:
        return not self.mid_transaction and all([await each.caught_up() for each in self.by_name.values()])

    async def committed(self, positions: Mapping[str, Mapping[str, str]]) -> None:
        for name, partitions in positions.items():
            await self.by_name[name].committed(partitions)

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self.by_name.values()))


async def micro_batches(
    feed: Feed,
    subscriptions: Subscriptions,
    task: SessionTask,
    ending: Ending,
    interrupted: Callable[[], bool],
) -> AsyncIterator[MicroBatch]:
    """A batch closes at `batch_size` messages, or `flush_latency` after its first."""
    active_at, left = time.monotonic(), ending.messages

    def room(batch: MicroBatch) -> int:
        """A limit waits for the end of the source's own transaction."""
        if ending.stop.is_set() or interrupted():
            return 0
        if subscriptions.mid_transaction:
            return task.batch_size - batch.count
        if ending.deadline is not None and time.monotonic() >= ending.deadline:
            return 0
        return min(task.batch_size, task.batch_size if left is None else left) - batch.count

    while room(batch := MicroBatch()) > 0:
        closes_at = None
        while (limit := room(batch)) > 0:
            wait = _POLL_SECONDS if closes_at is None else min(closes_at - time.monotonic(), _POLL_SECONDS)
            if wait <= 0:
                break
            chunks = await subscriptions.poll(limit, wait)
            if chunks and closes_at is None:
                closes_at = time.monotonic() + task.flush_latency
            for chunk in chunks:
                await batch.add(feed, chunk)
            quiet = (
                closes_at is None and ending.idle is not None and time.monotonic() - active_at >= ending.idle
            )
            if quiet and await subscriptions.caught_up():
                return
        if batch.count:
            active_at = time.monotonic()
            left = None if left is None else left - batch.count
        if batch.chunks:
            yield batch
