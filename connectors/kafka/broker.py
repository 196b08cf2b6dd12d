"""The `kafka://` connection."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, field_validator, model_validator

from connectors.tls import tls_context
from runtime.contracts.sources import WHOLE, Broker, Message, Publisher, Share, Subscription
from runtime.errors import RowError, WshError
from runtime.model.options import Size

if TYPE_CHECKING:
    from connectors.kafka.cluster import Cluster

_ADDRESS = re.compile(r"\s*(?:([\w.-]+)|\[([0-9a-fA-F:.]+)\])(?::(\d{1,5}))?\s*")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_RECORD_FRAMING, _HEADER_FRAMING = 100, 10
"""The most bytes that Kafka adds to a lone message, and to each header."""


class Kafka(Broker):
    """A Kafka cluster, as in `kafka://host:9092,other:9092`. Only committed messages are read."""

    schemes = ("kafka",)
    divisible = True
    publishes_once = True

    tls: bool | None = None
    """Encrypts, and checks the broker's certificate and name. On by default with a certificate or `user`."""
    ca_file: str | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    cert_file: str | None = None
    """A PEM file of the client's certificate, for a broker that asks for one."""
    key_file: str | None = None
    """A PEM file of that certificate's private key, unless `cert_file` holds it."""
    key_password: str | None = Field(default=None, repr=False)
    """Opens the private key. Take it from the environment."""
    user: str | None = None
    """The name to log in with."""
    password: str | None = Field(default=None, repr=False)
    """The user's password. Take it from the environment."""
    sasl: Literal["plain", "scram-sha-256", "scram-sha-512"] = "scram-sha-512"
    """How the user logs in."""
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    """How published messages are compressed. Every kind can be read."""
    max_message: Size = 1 << 20
    """A larger message for a target is a row error. Keep it within the topic's `max.message.bytes`."""

    @field_validator("sasl", "compression", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if bool(self.user) != bool(self.password) or ("sasl" in self.model_fields_set and not self.user):
            raise ValueError("a login needs both `user` and `password`; add what is missing")
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a private key needs its certificate; add `cert_file`")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates need TLS; remove them or `tls: false`")
        return self

    async def subscribe(
        self, root: Path, topic: str, group: str, positions: Mapping[str, str], share: Share = WHOLE
    ) -> Subscription:
        from connectors.kafka.subscription import KafkaSubscription

        subscription = KafkaSubscription(await self._cluster(root, topic), topic, group, positions, share)
        try:
            await subscription.start()
        except BaseException:
            await subscription.close()
            raise
        return subscription

    async def positions_at(self, root: Path, topic: str, since: int | datetime) -> dict[str, str]:
        from connectors.kafka.replay import positions_at

        with closing(await self._cluster(root, topic)) as cluster:
            return await positions_at(cluster, topic, since)

    async def publisher(self, root: Path, topic: str, writer: str) -> Publisher:
        from connectors.kafka.publisher import KafkaPublisher

        publisher = KafkaPublisher(await self._cluster(root, topic), topic, f"wsh/{writer}")
        try:
            await publisher.start(self.compression, self.max_message)
        except BaseException:
            await publisher.close()
            raise
        return publisher

    def check_message(self, message: Message) -> None:
        size = _RECORD_FRAMING + len(message.payload) + len(message.key or b"")
        for name, value in message.headers:
            size += _HEADER_FRAMING + len(name.encode()) + len(value or b"")
        if size > self.max_message:
            raise RowError(
                f"the message takes {size:,} bytes and the limit is {self.max_message:,}; shorten it, or "
                "raise the connection's `max_message` and the topic's max.message.bytes"
            )

    async def _cluster(self, root: Path, topic: str) -> "Cluster":
        from connectors.kafka.access import Access
        from connectors.kafka.cluster import Cluster

        if not _TOPIC.fullmatch(topic):
            raise WshError(f"'{topic}' is not a Kafka topic; use up to 249 letters, digits, '.', '_' and '-'")
        encrypted = bool(self.ca_file or self.cert_file or self.user) if self.tls is None else self.tls
        files = self.ca_file, self.cert_file, self.key_file
        context = (
            await asyncio.to_thread(tls_context, root, *files, self.key_password or "") if encrypted else None
        )
        mechanism = self.sasl.upper() if self.user else None
        return Cluster(self._addresses(), Access(context, mechanism, self.user, self.password))

    def _addresses(self) -> list[tuple[str, int]]:
        addresses = []
        for part in self.url.partition("://")[2].rstrip("/").split(","):
            found = _ADDRESS.fullmatch(part)
            if not found or int(found[3] or 0) > 65535:
                raise WshError(
                    "the Kafka URL is not valid; write kafka://host:port or kafka://host:port,host:port"
                )
            addresses.append((found[1] or found[2], int(found[3] or 9092)))
        return addresses
