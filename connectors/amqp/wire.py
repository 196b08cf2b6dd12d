"""What a subscription and a publisher need of either protocol."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, NamedTuple

from connectors.amqp.address import Address
from runtime.contracts.sources import Message
from runtime.errors import WshError


class Delivery(NamedTuple):
    handle: Any
    """What the protocol acknowledges it by."""
    payload: bytes
    redelivered: bool | None = None
    """None where the broker does not say: Artemis counts refusals, not lost readers."""
    id: str | None = None
    timestamp: datetime | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()


def as_bytes(value: object) -> bytes:
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else str(value).encode()


def received_headers(table: Mapping[str, object] | None) -> tuple[tuple[str, bytes | None], ...]:
    return tuple((str(k), None if v is None else as_bytes(v)) for k, v in (table or {}).items())


def sent_headers(message: Message) -> dict[str, str | bytes | None]:
    """A queue has no keys, so the key is a header too."""
    given = dict(message.headers) | ({} if message.key is None else {"key": message.key})
    return {name: None if value is None else text_if_possible(value) for name, value in given.items()}


def text_if_possible(value: bytes) -> str | bytes:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value


class Wire(ABC):
    """A connection to one queue."""

    def __init__(self, address: Address, queue: str) -> None:
        self.address = address
        self.queue = queue
        self.receipt_queue = f"wsh.receipts.{queue}"
        self.arrived: deque[Delivery] = deque()
        self._failure: WshError | None = None
        self._changed = asyncio.Event()

    @abstractmethod
    async def connect(self) -> None: ...

    @abstractmethod
    async def listen(self) -> None:
        """Checks that the queue can be read."""

    @abstractmethod
    async def request(self, limit: int) -> None:
        """Lets enough messages arrive to fill batches of that size."""

    @abstractmethod
    async def drained(self) -> bool:
        """Whether every message that is ready has arrived."""

    async def backlog(self, held: int) -> int | None:
        """The messages that are not acknowledged, of which this reader has `held`. As `Subscription.backlog`."""
        return None

    @abstractmethod
    async def open_receipts(self, *, expected: bool) -> list[bytes]:
        """The stored receipts. Raises a plain WshError, and stays usable, if the broker allows none."""

    @abstractmethod
    async def acknowledge(self, handles: Sequence[Any], receipt: bytes | None) -> None:
        """Acknowledges the oldest messages. A receipt replaces the last one in the same transaction."""

    @abstractmethod
    async def send(self, messages: Sequence[tuple[str, Message]]) -> None:
        """Returns once the broker has stored each message, under its id."""

    @abstractmethod
    async def close(self) -> None:
        """Never hangs and never raises."""

    async def until(self, condition: Callable[[], object]) -> None:
        self.check()
        while not condition():
            self.check()
            await self._changed.wait()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    @asynccontextmanager
    async def closed_on_failure(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException:
            await self.close()
            raise

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _fail(self, failure: WshError) -> None:
        self._failure = self._failure or failure
        self._wake()
