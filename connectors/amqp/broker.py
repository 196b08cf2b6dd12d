"""The `amqp://` and `amqp1://` connections."""

from abc import abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import unquote, urlsplit

from pydantic import Field

from connectors.tls import tls_context
from runtime.contracts.sources import WHOLE, Broker, Message, Publisher, Share, Subscription
from runtime.errors import RowError, WshError
from runtime.model.options import Duration, Name, Size

if TYPE_CHECKING:
    from connectors.amqp.address import Address
    from connectors.amqp.wire import Wire

_LONGEST_QUEUE_NAME = 240  # of AMQP's 255 bytes, the receipt queue's prefix takes the rest


class QueueBroker(Broker):
    longest_header_name: ClassVar[int] = 128
    header_room: ClassVar[int] = 60_000
    """RabbitMQ needs all properties in one frame, and Artemis in one journal record."""

    id_header: Name | None = None
    """The header (in JMS, the property) that identifies a message, to use in place of its message id."""
    heartbeat: Duration = 30.0
    """How long a connection may be silent before it is taken for dead."""
    max_message_size: Size = Field(default=16 << 20, gt=0)
    """A larger message is a row error in a target. Keep it within the broker's own limit."""
    ca_file: Name | None = None
    """For TLS, a PEM file of the authorities to trust in place of the system's."""
    cert_file: Name | None = None
    """For TLS, a PEM file with the client's certificate and its key."""

    @abstractmethod
    def _wire(self, address: "Address", queue: str) -> "Wire": ...

    async def subscribe(
        self, root: Path, topic: str, group: str, positions: Mapping[str, str], share: Share = WHOLE
    ) -> Subscription:
        from connectors.amqp.subscription import QueueSubscription

        wire = await self._connect(root, topic)
        async with wire.closed_on_failure():
            subscription = QueueSubscription(wire, self.id_header)
            await subscription.start(positions)
        return subscription

    async def publisher(self, root: Path, topic: str, writer: str) -> Publisher:
        from connectors.amqp.publisher import QueuePublisher

        return QueuePublisher(await self._connect(root, topic))

    def check_message(self, message: Message) -> None:
        if len(message.payload) > self.max_message_size:
            raise RowError(
                f"the message has {len(message.payload)} bytes and the connection's `max_message_size` is"
                f" {self.max_message_size}; shorten it, or raise that and the broker's limit"
            )
        size = len(message.key or b"")
        for name, value in message.headers:
            if not 0 < len(name.encode()) <= self.longest_header_name:
                raise RowError(f"a header's name needs 1 to {self.longest_header_name} bytes; rename it")
            size += len(name.encode()) + len(value or b"") + 10
        if size > self.header_room:
            raise RowError(f"the key and headers pass {self.header_room} bytes; move data into the body")

    async def _connect(self, root: Path, queue: str) -> "Wire":
        if not 0 < len(queue.encode()) <= _LONGEST_QUEUE_NAME:
            raise WshError(f"'{queue}' is not a queue's name; use 1 to {_LONGEST_QUEUE_NAME} bytes")
        wire = self._wire(self._address(root), queue)
        async with wire.closed_on_failure():
            await wire.connect()
        return wire

    def _address(self, root: Path) -> "Address":
        from connectors.amqp.address import Address

        plain, secure = self.schemes
        invalid = WshError(
            f"the queue URL is not valid; write {plain}://user:password@host:port, with any of / ? # @ in"
            " the password percent-encoded, and options as keys of the connection"
        )
        try:
            url = urlsplit(self.url)
            port = url.port or (5671 if url.scheme == secure else 5672)
        except ValueError:
            raise invalid from None
        if not url.hostname or url.query or url.fragment or "@" in url.path:
            raise invalid
        tls = None
        if url.scheme == secure:
            tls = tls_context(root, self.ca_file, self.cert_file)
        elif self.ca_file or self.cert_file:
            raise WshError(f"`ca_file` and `cert_file` need TLS; start the URL with {secure}://")
        user, password = url.username and unquote(url.username), unquote(url.password or "")
        return Address(url.hostname, port, user, password, unquote(url.path[1:]), tls, self.heartbeat)


class RabbitMQ(QueueBroker):
    """A RabbitMQ server, as in `amqp://user:password@host:5672/vhost`. A step's `topic` names a queue."""

    schemes = ("amqp", "amqps")

    def check_message(self, message: Message) -> None:
        super().check_message(message)
        if any(name in ("CC", "BCC") for name, _ in message.headers):
            raise RowError("RabbitMQ routes by the headers CC and BCC; give the header another name")

    def _wire(self, address: "Address", queue: str) -> "Wire":
        from connectors.amqp.rabbitmq import RabbitWire

        return RabbitWire(address, queue)


class Amqp1(QueueBroker):
    """An AMQP 1.0 broker, as in `amqp1://user:password@host:5672`. A step's `topic` names a queue."""

    schemes = ("amqp1", "amqp1s")

    def _wire(self, address: "Address", queue: str) -> "Wire":
        if not find_spec("proton"):
            raise WshError("amqp1: connections need Qpid Proton; run: pip install 'wsh[amqp1]'")
        from connectors.amqp.amqp1 import Amqp1Wire

        return Amqp1Wire(address, queue)
