"""Version 10 of Kafka's Metadata request: the first that gives topic ids. aiokafka stops at version 5.

https://kafka.apache.org/protocol#The_Messages_Metadata
"""

from io import BytesIO
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Schema

NO_ID = "0" * 32
TEXT = CompactString("utf-8")


class Uuid:
    encode = staticmethod(bytes.fromhex)

    @staticmethod
    def decode(data: BytesIO) -> str:
        return data.read(16).hex()


def flexible(**fields: Any) -> Any:
    return Schema(*fields.items(), tagged_fields=())


class _Response(Response):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = flexible(
        throttle_time_ms=Int32,
        brokers=CompactArray(flexible(node_id=Int32, host=TEXT, port=Int32, rack=TEXT)),
        cluster_id=TEXT,
        controller_id=Int32,
        topics=CompactArray(
            flexible(
                error_code=Int16,
                topic=TEXT,
                topic_id=Uuid,
                is_internal=Boolean,
                partitions=CompactArray(
                    flexible(
                        error_code=Int16,
                        partition=Int32,
                        leader=Int32,
                        leader_epoch=Int32,
                        replicas=CompactArray(Int32),
                        isr=CompactArray(Int32),
                        offline_replicas=CompactArray(Int32),
                    )
                ),
                topic_authorized_operations=Int32,
            )
        ),
        cluster_authorized_operations=Int32,
    )


class _Request(RequestStruct):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    RESPONSE_TYPE = _Response
    SCHEMA = flexible(
        topics=CompactArray(flexible(topic_id=Uuid, topic=TEXT)),
        allow_auto_topic_creation=Boolean,
        include_cluster_authorized_operations=Boolean,
        include_topic_authorized_operations=Boolean,
    )


class DescribeTopic(Request[MetadataRequest_v4 | _Request]):  # type: ignore[misc]
    """With `create`, asks for a missing topic to be made. Brokers older than 2.8 answer without an id."""

    API_KEY = 3

    def __init__(self, topic: str, create: bool) -> None:
        self._topic = topic
        self._create = create

    def build(self, version: Any) -> Any:
        if version is _Request:
            return _Request([(NO_ID, self._topic)], self._create, False, False)
        return version([self._topic], self._create)
