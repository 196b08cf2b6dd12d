"""AMQP 0-9-1, as RabbitMQ speaks it. aiormq is the protocol layer of aio-pika."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiormq
from aiormq import exceptions, spec
from aiormq.abc import AbstractChannel, DeliveredMessage
from yarl import URL

from connectors.amqp.address import ANSWER_SECONDS, CLOSE_SECONDS
from connectors.amqp.wire import Delivery, Wire, received_headers, sent_headers
from runtime.contracts.sources import Message

_BATCHES_AHEAD = 5  # three that the engine holds, one that it fills, and one on its way
_PERSISTENT = 2
_REFUSALS = (
    exceptions.AuthenticationError,
    exceptions.ProbableAuthenticationError,
    exceptions.ConnectionNotAllowed,
    exceptions.ChannelAccessRefused,
    exceptions.ChannelPreconditionFailed,
)


class RabbitWire(Wire):
    _connection: aiormq.Connection | None = None
    _channel: AbstractChannel
    _sending: Any = None
    _consumer: str | None = None
    _prefetch = 0
    _last_tag = 0
    _window_start = 0
    """The consumer's prefetch counts the deliveries after this tag."""

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        self.check()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                yield
        except exceptions.PublishError:
            raise self.address.failure(f"queue '{self.queue}' is gone, so a message came back") from None
        except exceptions.DeliveryError:
            raise self.address.failure(f"queue '{self.queue}' is full or cannot store a message") from None
        except _REFUSALS as error:
            if "in exclusive use" in str(error):
                raise self.address.failure(f"queue '{self.queue}' has another consumer") from None
            raise self.address.refusal(error) from None
        except exceptions.InvalidFrameError as error:
            if "Connection.Close" in str(error):  # how a wrong virtual host is answered
                raise self.address.refusal("the virtual host is unknown or closed to this user") from None
            raise self.address.failure(error) from None
        except (exceptions.AMQPError, OSError, EOFError, RuntimeError) as error:
            raise self.address.failure(error.__cause__ or error) from None
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise self.address.failure("the connection was lost") from None  # aiormq cancels its calls

    async def connect(self) -> None:
        at = self.address
        url = URL.build(
            scheme="amqps" if at.tls else "amqp",
            user=at.user,
            password=at.password or None,
            host=at.host,
            port=at.port,
            path=f"/{at.virtual_host}",
            query={"heartbeat": math.ceil(at.heartbeat), "name": f"wsh {self.queue}"},
        )
        async with self._asking():
            self._connection = aiormq.Connection(url, context=at.tls)
            await self._connection.connect()
            await self._ensure(self.queue)

    async def _open_channel(self, *, confirms: bool = False) -> AbstractChannel:
        assert self._connection
        return await self._connection.channel(publisher_confirms=confirms)

    async def _ensure(self, queue: str, arguments: dict[str, Any] | None = None) -> None:
        """Declaring a queue that exists would need its arguments, and the right to configure it."""
        channel = await self._open_channel()
        try:
            await channel.queue_declare(queue, passive=True)
        except exceptions.ChannelNotFoundEntity:
            channel = await self._open_channel()
            await channel.queue_declare(queue, durable=True, arguments=arguments)
        await channel.close()

    async def listen(self) -> None:
        async with self._asking():
            self._channel = await self._open_channel()
            self._channel.closing.add_done_callback(self._closed)
            self._channel.on_consumer_cancel_callbacks.add(self._cancelled)
            await self._channel.tx_select()
            # Holding the queue first shows that no earlier reader can still acknowledge or leave a receipt.
            await self._consume(1)

    def _closed(self, closing: "asyncio.Future[Any]") -> None:
        cause = None if closing.cancelled() else closing.exception()
        self._fail(self.address.failure(cause or "the connection was lost"))

    def _cancelled(self, _: object) -> None:
        self._fail(self.address.failure(f"it cancelled the consumer of queue '{self.queue}'"))

    async def _consume(self, prefetch: int) -> None:
        if self._consumer:
            await self._channel.basic_cancel(self._consumer)
        self._prefetch, self._window_start = prefetch, self._last_tag
        await self._channel.basic_qos(prefetch_count=prefetch)
        started = await self._channel.basic_consume(self.queue, self._receive, exclusive=True)
        self._consumer = started.consumer_tag

    async def _receive(self, message: DeliveredMessage) -> None:
        about = message.header.properties
        self._last_tag = message.delivery_tag or 0
        headers, again = received_headers(about.headers), bool(message.redelivered)
        id = None if about.message_id is None else str(about.message_id)
        self.arrived.append(Delivery(self._last_tag, message.body, again, id, about.timestamp, headers))
        self._wake()

    async def request(self, limit: int) -> None:
        wanted = min(max(limit * _BATCHES_AHEAD, 100), 65535)
        # A transaction that spans the whole prefetch can end only if more arrives.
        starved = not self.arrived and self._last_tag - self._window_start >= self._prefetch
        if starved or wanted > self._prefetch:
            async with self._asking():
                # Cancelling a call closes the channel, on which read messages are yet to be acknowledged.
                await asyncio.shield(self._consume(max(wanted, self._prefetch)))

    async def drained(self) -> bool:
        async with self._asking():
            # The first answer can overtake deliveries that have left the queue; the second cannot.
            for _ in range(2):
                state = await asyncio.shield(self._channel.queue_declare(self.queue, passive=True))
                if state.message_count:
                    return False
        return True

    async def backlog(self, held: int) -> int | None:
        twin = RabbitWire(self.address, self.queue)
        try:
            await twin.connect()
            async with twin._asking():
                state = await (await twin._open_channel()).queue_declare(self.queue, passive=True)
        finally:
            await twin.close()
        # The broker leaves out what it has delivered, until the connection ends and it takes that back.
        return (state.message_count or 0) + (0 if self._failure else held)

    async def open_receipts(self, *, expected: bool) -> list[bytes]:
        async with self._asking():
            await self._ensure(self.receipt_queue, {"x-queue-type": "classic", "x-max-length": 1})
            channel = await self._open_channel(confirms=True)
            await channel.basic_publish(b"", routing_key="")  # goes nowhere; tries the right to publish
            found = await channel.basic_get(self.receipt_queue)
            if not found.delivery_tag:
                await channel.close()
                return []
            await channel.basic_reject(found.delivery_tag, requeue=True)
            await channel.queue_declare(self.receipt_queue, passive=True)  # it is back before the next one
            await channel.close()
            return [found.body]

    async def acknowledge(self, handles: Sequence[Any], receipt: bytes | None) -> None:
        async with self._asking():
            if receipt:
                stored = spec.Basic.Properties(delivery_mode=_PERSISTENT)
                await self._channel.basic_publish(receipt, routing_key=self.receipt_queue, properties=stored)
            if handles:
                await self._channel.basic_ack(handles[-1], multiple=True)
                self._window_start = max(self._window_start, handles[-1])
            await self._channel.tx_commit()

    async def send(self, messages: Sequence[tuple[str, Message]]) -> None:
        async with self._asking():
            self._sending = self._sending or await self._open_channel(confirms=True)
            confirmations = [
                self._sending.basic_publish(
                    message.payload,
                    routing_key=self.queue,
                    properties=_properties(id, message),
                    mandatory=True,
                    wait=False,
                )
                for id, message in messages
            ]
            for outcome in await asyncio.gather(*confirmations, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    async def close(self) -> None:
        self._fail(self.address.failure("the connection is closed"))
        connection, self._connection = self._connection, None
        if connection:
            closing = asyncio.ensure_future(_close(connection))
            await asyncio.wait([closing], timeout=CLOSE_SECONDS * 2)
            closing.cancel()


async def _close(connection: aiormq.Connection) -> None:
    with suppress(Exception):
        await connection.close(timeout=CLOSE_SECONDS)


def _properties(id: str, message: Message) -> spec.Basic.Properties:
    headers: dict[str, Any] = {
        name: bytearray(value) if isinstance(value, bytes) else value
        for name, value in sent_headers(message).items()
    }
    return spec.Basic.Properties(delivery_mode=_PERSISTENT, message_id=id, headers=headers or None)
