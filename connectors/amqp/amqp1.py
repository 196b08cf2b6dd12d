"""Queues over AMQP 1.0, with messages laid out as JMS clients do it."""

import asyncio
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
import proton
from proton import Described, Endpoint, symbol, ulong

from connectors.amqp.proton_connection import ProtonConnection
from connectors.amqp.wire import Delivery, as_bytes, received_headers, sent_headers, text_if_possible
from runtime.contracts.sources import Message
from runtime.errors import WshError

_BATCHES_AHEAD = 2  # Unlike RabbitMQ's prefetch, credit does not count what the engine holds.
_ACCEPTED, _TRANSACTIONAL = 0x24, 0x34
_MISSING = "amqp:not-found"


class Amqp1Wire(ProtonConnection):
    _receiver: Any = None
    _sender: Any = None
    _receipts_in: Any = None
    _ahead = 0

    async def _attach(self, link: Any) -> Any:
        link.open()
        far = link.remote_target if link.is_sender else link.remote_source
        # A broker refuses by attaching without a terminus, and then detaching.
        await self._answer(lambda: link.state & Endpoint.REMOTE_CLOSED or far.type != far.UNSPECIFIED)
        if link.state & Endpoint.REMOTE_CLOSED:
            link.close()
            if (reason := link.remote_condition) and reason.name == _MISSING:
                raise WshError(f"{self.address} refused: {reason.description}; create the queue there")
            raise self._failure_of(reason)
        self._vital.append(link)
        return link

    def _link(self, queue: str, *, sending: bool) -> Any:
        link = (self._session.sender if sending else self._session.receiver)(uuid.uuid4().hex)
        link.snd_settle_mode = link.SND_UNSETTLED
        terminus = link.target if sending else link.source
        terminus.address = queue
        terminus.capabilities.put_object(symbol("queue"))  # Artemis would create a topic otherwise.
        return link

    async def listen(self) -> None:
        self._receiver = await self._attach(self._link(self.queue, sending=False))

    def _collect(self) -> None:
        for link in filter(None, (self._receiver, self._receipts_in)):
            while (handle := link.current) and (handle.aborted or not handle.partial):
                if handle.aborted:
                    handle.settle()
                    continue
                encoded = bytes(link.recv(handle.pending) or b"")
                link.advance()
                into = self.arrived if link is self._receiver else self._receipts
                into.append(_decoded(handle, encoded))

    async def request(self, limit: int) -> None:
        self._ahead = max(self._ahead, limit * _BATCHES_AHEAD, 100)
        room = self._ahead - len(self.arrived) - self._receiver.credit
        if room >= self._ahead // 4 and not self._receiver.drain_mode:
            self._receiver.flow(room)
            self._flush()

    async def drained(self) -> bool:
        await self._drain(self._receiver, 1)
        return not self.arrived

    async def _drain(self, link: Any, more: int) -> None:
        """The broker uses the credit or gives it back."""
        link.drain(more)
        try:
            await self._answer(lambda: not link.draining())
        finally:
            link.drain_mode = False

    async def open_receipts(self, *, expected: bool) -> list[bytes]:
        self._receipts: list[Delivery] = []
        control = self._session.sender(uuid.uuid4().hex)
        control.target.type = proton.Terminus.COORDINATOR
        control.target.capabilities.put_object(symbol("amqp:local-transactions"))
        self._control = await self._attach(control)
        self._receipts_out = await self._attach(self._link(self.receipt_queue, sending=True))
        self._receipts_in = await self._attach(self._link(self.receipt_queue, sending=False))
        await self._drain(self._receipts_in, 1000)
        # Each receipt comes straight back and is held, so nobody trusts it while this reader may yet act.
        self._receipts_in.flow(1000)
        self._flush()
        if expected and not self._receipts:  # The broker has yet to find that the last reader is dead.
            with suppress(TimeoutError):
                async with asyncio.timeout(self.address.heartbeat * 3):
                    await self.until(lambda: self._receipts)
                await self._drain(self._receipts_in, 0)
                self._receipts_in.flow(1000)
        return [each.payload for each in self._receipts]

    async def acknowledge(self, handles: Sequence[Any], receipt: bytes | None) -> None:
        self.check()
        if receipt:
            await self._acknowledge_with(handles, receipt)
        else:
            for handle in handles:
                handle.update(_ACCEPTED)
                handle.settle()
        self._flush()

    async def _acknowledge_with(self, handles: Sequence[Any], receipt: bytes) -> None:
        transaction = bytes((await self._command("declare", None))[0])
        replaced, self._receipts = self._receipts, []
        self._receipts_in.flow(len(replaced))
        handles = [*handles, *(each.handle for each in replaced)]
        for handle in handles:
            handle.local.data = [transaction, Described(ulong(_ACCEPTED), [])]
            handle.update(_TRANSACTIONAL)
        sent: Any = proton.Message(body=receipt, inferred=True, durable=True).send(self._receipts_out)
        sent.local.data = [transaction]
        sent.update(_TRANSACTIONAL)
        await self._answer(lambda: sent.remote_state)
        if sent.remote_state != _TRANSACTIONAL or sent.remote.data[1].descriptor != _ACCEPTED:
            raise self.address.failure(f"queue '{self.receipt_queue}' did not take a receipt")
        await self._command("discharge", transaction, False)
        for handle in (*handles, sent):
            handle.settle()

    async def _command(self, name: str, *fields: Any) -> Any:
        sent = proton.Message(body=Described(symbol(f"amqp:{name}:list"), list(fields))).send(self._control)
        await self._answer(lambda: sent.remote_state)
        if sent.remote_state == sent.REJECTED:
            raise self._failure_of(sent.remote.condition)
        answer = [bytes(each) for each in sent.remote.data or ()]
        sent.settle()
        return answer

    async def send(self, messages: Sequence[tuple[str, Message]]) -> None:
        self._sender = self._sender or await self._attach(self._link(self.queue, sending=True))
        for sent in [_encodable(id, message).send(self._sender) for id, message in messages]:
            await self._accepted(sent)

    async def _accepted(self, sent: Any) -> None:
        if not sent.remote_state:
            await self._answer(lambda: sent.remote_state or sent.settled)
        if sent.remote_state != _ACCEPTED:
            raise self._failure_of(sent.remote.condition)
        sent.settle()


def _encodable(id: str, message: Message) -> Any:
    """A JMS TextMessage if the payload is UTF-8, and otherwise a BytesMessage."""
    properties = sent_headers(message)
    properties["_AMQ_DUPL_ID"] = id  # Artemis drops a message whose value here it has seen lately.
    body = text_if_possible(message.payload)
    return proton.Message(body, id=id, durable=True, inferred=isinstance(body, bytes), properties=properties)


def _decoded(handle: Any, encoded: bytes) -> Delivery:
    """A message that cannot be read is passed on as it came, to be rejected with its bytes."""
    message = proton.Message()
    try:
        message.decode(encoded)
        body, id, created = message.body, message.id, message.creation_time
        if isinstance(body, dict | list):
            body = msgspec.json.encode(body, enc_hook=_plain)
        return Delivery(
            handle,
            b"" if body is None else as_bytes(body),
            True if message.delivery_count else None,
            None if id is None else bytes(id).hex() if isinstance(id, bytes | memoryview) else str(id),
            datetime.fromtimestamp(created, UTC) if created else None,
            received_headers(message.properties),
        )
    except (proton.ProtonException, ValueError, TypeError, OverflowError):
        return Delivery(handle, encoded)


def _plain(value: Any) -> object:
    """Proton's values subclass Python's, as its int32 does."""
    kinds: tuple[Any, ...] = (int, float, str, list, dict)
    for kind in kinds:
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(type(value))
