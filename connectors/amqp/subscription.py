"""Reads a queue, and acknowledges what the target has committed.

The engine skips a message whose id it has committed. For one without an id, the position lists its digest
until it is acknowledged. A digest alone cannot tell it from a later twin, so each acknowledgement stores a
receipt on the broker, atomically. After a crash, only what the receipt proves unacknowledged is skipped.
"""

import asyncio
import hashlib
import sys
import uuid
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

import msgspec
import structlog

from connectors.amqp.wire import Delivery, Wire
from runtime.contracts.sources import Chunk, Envelope, Subscription
from runtime.errors import OutageError, WshError

PARTITION = "0"
_NOT_BACK_YET = sys.maxsize


class _Position(msgspec.Struct):
    reader: str
    """Names one subscription, which numbers its messages from 1."""
    through: int
    unacknowledged: list[tuple[int, str]]
    """The number and digest of committed messages that have no id."""


class _Taken(NamedTuple):
    number: int
    delivery: Delivery
    id: str | None
    digest: str | None
    repeat: bool


class QueueChunk(Chunk):
    partition = PARTITION

    def __init__(self, queue: str, taken: list[_Taken], position_at: Callable[[int], str]) -> None:
        self._queue = queue
        self._messages = [each for each in taken if not each.repeat]
        self._last = taken[-1].number
        self._position_at = position_at
        self.payloads = [each.delivery.payload for each in self._messages]
        self.ids = [each.id for each in self._messages]

    def position(self, count: int) -> str:
        whole = count == len(self._messages)
        return self._position_at(self._last if whole else self._messages[count].number - 1)

    def locate(self, index: int) -> str:
        message = self._messages[index]
        return f"{self._queue} message {message.id or f'with digest {message.digest}'}"

    def envelope(self, index: int) -> Envelope:
        _, delivery, id, _, _ = self._messages[index]
        key = dict(delivery.headers).get("key")
        return Envelope(self._queue, timestamp=delivery.timestamp, key=key, headers=delivery.headers, id=id)


class QueueSubscription(Subscription):
    def __init__(self, wire: Wire, id_header: str | None) -> None:
        self._wire = wire
        self._id_header = id_header
        self._name = uuid.uuid4().hex
        self._count = 0
        self._unacknowledged: deque[_Taken] = deque()
        self._expected: Counter[str] = Counter()
        """Digests of messages that an earlier reader committed and never acknowledged."""
        self._receipt: dict[str, int] = {}
        """How far this reader and the one before have acknowledged. Empty while no receipts are kept."""
        self._asked_for_receipts = False
        self._acknowledging = asyncio.Lock()

    async def start(self, positions: Mapping[str, str]) -> None:
        await self._wire.listen()
        if PARTITION in positions:
            stored = msgspec.json.decode(positions[PARTITION], type=_Position)
            if stored.unacknowledged:
                await self._begin_receipts(stored)

    async def _begin_receipts(self, stored: _Position | None = None) -> None:
        self._asked_for_receipts = True
        receipt = {self._name: 0}
        try:
            found = await self._wire.open_receipts(expected=stored is not None)
        except OutageError:
            raise
        except WshError as refusal:
            structlog.get_logger().warning(
                "a crash may repeat messages that have no id", queue=self._wire.queue, cause=str(refusal)
            )
            return
        receipts = [msgspec.json.decode(each) for each in found]
        if stored and (known := [each[stored.reader] for each in receipts if stored.reader in each]):
            through = receipt[stored.reader] = max(known)
            self._expected.update(digest for number, digest in stored.unacknowledged if number > through)
        await self._wire.acknowledge([], msgspec.json.encode(receipt))
        self._receipt = receipt

    async def poll(self, limit: int, wait: float) -> list[Chunk]:
        arrived = self._wire.arrived
        await self._wire.request(limit)
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await self._wire.until(lambda: arrived)
        if self._expected and not arrived and await self.caught_up():
            self._expected.clear()  # They expired or were purged.
        if not self._asked_for_receipts and not all(map(self._id_of, islice(arrived, limit))):
            async with self._acknowledging:
                await self._begin_receipts()
        taken = [self._take(arrived.popleft()) for _ in range(min(limit, len(arrived)))]
        return [QueueChunk(self._wire.queue, taken, self._position_at)] if taken else []

    def _id_of(self, delivery: Delivery) -> str | None:
        if self._id_header and (named := dict(delivery.headers).get(self._id_header)):
            return named.decode(errors="backslashreplace")
        return delivery.id or None

    def _take(self, delivery: Delivery) -> _Taken:
        id = self._id_of(delivery)
        digest = None if id else _digest(delivery)
        repeat = False
        if digest and self._expected:
            repeat = digest in self._expected and delivery.redelivered is not False
            if repeat:
                self._expected[digest] -= 1
                if not self._expected[digest]:
                    del self._expected[digest]
            elif not delivery.redelivered:
                self._expected.clear()  # Committed messages come back ahead of new ones, or not at all.
        self._count += 1
        self._unacknowledged.append(_Taken(self._count, delivery, id, digest, repeat))
        return self._unacknowledged[-1]

    def _position_at(self, through: int) -> str:
        listed = []
        if self._receipt:
            listed = [(_NOT_BACK_YET, digest) for digest in self._expected.elements()]
            for each in self._unacknowledged:
                if each.digest and (each.number <= through or each.repeat):
                    listed.append((each.number, each.digest))
        return msgspec.json.encode(_Position(self._name, through, listed)).decode()

    async def caught_up(self) -> bool:
        return await self._wire.drained() and not self._wire.arrived

    async def backlog(self, positions: Mapping[str, str]) -> int | None:
        return await self._wire.backlog(len(self._wire.arrived) + len(self._unacknowledged))

    async def committed(self, positions: Mapping[str, str]) -> None:
        if PARTITION not in positions:
            return
        position = msgspec.json.decode(positions[PARTITION], type=_Position)
        if position.reader != self._name:
            return
        async with self._acknowledging:
            done = list(takewhile(lambda each: each.number <= position.through, self._unacknowledged))
            if not done:
                return
            receipt = None
            if self._receipt and any(each.digest for each in done):
                receipt = msgspec.json.encode(self._receipt | {self._name: position.through})
            await self._wire.acknowledge([each.delivery.handle for each in done], receipt)
            for _ in done:
                self._unacknowledged.popleft()

    async def close(self) -> None:
        await self._wire.close()


def _digest(delivery: Delivery) -> str:
    # Brokers add x- headers, such as a delivery count, when they send a message again.
    headers = sorted(each for each in delivery.headers if not each[0].startswith("x-"))
    content = msgspec.msgpack.encode((delivery.payload, headers, delivery.timestamp))
    return hashlib.blake2b(content, digest_size=12).hexdigest()
