"""Version 13 of Kafka's Fetch request: the first that names a topic by its id. aiokafka stops at version 11.

https://kafka.apache.org/protocol#The_Messages_Fetch
"""

from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest, FetchRequestStruct
from aiokafka.protocol.types import CompactArray, CompactBytes, Int8, Int16, Int32, Int64

from connectors.kafka.metadata import TEXT, Uuid, flexible

_NONE = -1


class FetchedById(Response):  # type: ignore[misc]
    """Its fields have aiokafka's names for those of older versions."""

    API_KEY = 1
    API_VERSION = 13
    SCHEMA = flexible(
        throttle_time_ms=Int32,
        error_code=Int16,
        session_id=Int32,
        topics=CompactArray(
            flexible(
                topic_id=Uuid,
                partitions=CompactArray(
                    flexible(
                        partition=Int32,
                        error_code=Int16,
                        highwater_offset=Int64,
                        last_stable_offset=Int64,
                        log_start_offset=Int64,
                        aborted_transactions=CompactArray(flexible(producer_id=Int64, first_offset=Int64)),
                        preferred_read_replica=Int32,
                        message_set=CompactBytes,
                    )
                ),
            )
        ),
    )


class _Request(RequestStruct):  # type: ignore[misc]
    API_KEY = 1
    API_VERSION = 13
    RESPONSE_TYPE = FetchedById
    SCHEMA = flexible(
        replica_id=Int32,
        max_wait_ms=Int32,
        min_bytes=Int32,
        max_bytes=Int32,
        isolation_level=Int8,
        session_id=Int32,
        session_epoch=Int32,
        topics=CompactArray(
            flexible(
                topic_id=Uuid,
                partitions=CompactArray(
                    flexible(
                        partition=Int32,
                        current_leader_epoch=Int32,
                        fetch_offset=Int64,
                        last_fetched_epoch=Int32,
                        log_start_offset=Int64,
                        partition_max_bytes=Int32,
                    )
                ),
            )
        ),
        forgotten_topics=CompactArray(flexible(topic_id=Uuid, partitions=CompactArray(Int32))),
        rack_id=TEXT,
    )


class FetchTopic(Request[FetchRequestStruct | _Request]):  # type: ignore[misc]
    """Brokers older than 3.1 are asked by name. `wanted` holds each partition, its offset and most bytes."""

    API_KEY = 1

    def __init__(
        self, limits: tuple[int, int, int, int], topic: str, topic_id: str, wanted: list[tuple[int, int, int]]
    ) -> None:
        self._limits = limits
        self._topic_id = topic_id
        self._wanted = wanted
        self.by_name = FetchRequest(*limits, [(topic, wanted)])

    def build(self, version: Any) -> Any:
        if version is not _Request:
            return self.by_name.build(version)
        partitions = [(number, _NONE, offset, _NONE, _NONE, size) for number, offset, size in self._wanted]
        return _Request(_NONE, *self._limits, 0, _NONE, [(self._topic_id, partitions)], [], "")
