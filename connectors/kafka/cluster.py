"""Requests to a Kafka cluster, over aiokafka's connections.

Its consumer and producer classes would hide outages, know no topic ids and wrap each message in Python.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.offset import OffsetRequest

from connectors.kafka.access import Access, Address
from connectors.kafka.fetching import FetchedById, FetchTopic
from connectors.kafka.metadata import NO_ID, DescribeTopic
from runtime.errors import OutageError, WshError

REQUEST_SECONDS = 10.0
OLDEST, LAST_STABLE = -2, -1
_READ_COMMITTED = 1
_FETCH_WAIT_MS = 500
_PARTITION_BYTES = 2 << 20
_RESPONSE_BYTES = 8 << 20
_DENIED = (errors.TopicAuthorizationFailedError.errno, errors.ClusterAuthorizationFailedError.errno)


@dataclass(frozen=True)
class TopicState:
    id: str
    leaders: dict[int, Address | None]
    """By partition. None during an election."""


class Cluster:
    def __init__(self, bootstrap: list[Address], access: Access) -> None:
        self.name = "Kafka " + ",".join(f"{host}:{port}" for host, port in bootstrap)
        self._access = access
        self._candidates = list(bootstrap)
        self._connections: dict[tuple[Address, bool], Any] = {}
        self._connecting: defaultdict[Address, asyncio.Lock] = defaultdict(asyncio.Lock)

    def twin(self) -> "Cluster":
        """The same cluster, with connections of its own."""
        return Cluster(self._candidates, self._access)

    async def describe(self, topic: str, *, create: bool = False) -> TopicState | None:
        """None if there is no such topic."""
        reply = (await self.ask_any(DescribeTopic(topic, create))).to_object()
        brokers = {broker["node_id"]: (broker["host"], broker["port"]) for broker in reply["brokers"]}
        self._candidates += [address for address in brokers.values() if address not in self._candidates]
        (found,) = reply["topics"]
        if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
            return None
        if found["error_code"] in _DENIED and create:
            raise WshError(
                f"{self.name}: access to topic {topic} is denied; see that it exists, "
                "and grant Describe, Read and Write on it"
            )
        if found["error_code"]:
            raise self.failure(topic, found["error_code"])
        leaders = {each["partition"]: brokers.get(each["leader"]) for each in found["partitions"]}
        return TopicState(found.get("topic_id", NO_ID), leaders)

    async def offsets(self, topic: str, leaders: Mapping[int, Address | None], which: int) -> dict[int, int]:
        """The OLDEST or LAST_STABLE offsets, or the first from a time in milliseconds on (-1 if none).

        Leaves out a partition that cannot be served just now.
        """
        answers = []
        for leader in filter(None, set(leaders.values())):
            led = [(number, which) for number in leaders if leaders[number] == leader]
            reply = await self.ask(leader, OffsetRequest(-1, _READ_COMMITTED, [(topic, led)]))
            answers += [each for _, listed in reply.topics for each in listed]
        for _, code, *_ in answers:
            if code in _DENIED:
                raise self.failure(topic, code)
        return {number: offset for number, code, _, offset, *_ in answers if not code}

    async def fetch(
        self, leader: Address, topic: str, topic_id: str, offsets: Mapping[int, int]
    ) -> tuple[list[dict[str, Any]], bool]:
        """Waits a moment for committed records.

        Gives each partition's part of the reply, and whether the broker has checked the topic's id.
        """
        wanted = [(number, offset, _PARTITION_BYTES) for number, offset in offsets.items()]
        request = FetchTopic((_FETCH_WAIT_MS, 1, _RESPONSE_BYTES, _READ_COMMITTED), topic, topic_id, wanted)
        reply = await self.ask(leader, request.by_name if topic_id == NO_ID else request, waits=True)
        if code := getattr(reply, "error_code", 0):
            raise self.failure(topic, code)
        # to_object() fails on the null list of aborted transactions.
        names = reply.SCHEMA.fields[-1].array_of.fields[-1].array_of.names
        parts = [dict(zip(names, part, strict=True)) for _, listed in reply.topics for part in listed]
        return parts, isinstance(reply, FetchedById)

    async def commit(self, group: str, topic: str, offsets: Mapping[int, int]) -> bool:
        """Stores a group's offsets without joining it. Says whether that worked."""
        found = await self.ask_any(FindCoordinatorRequest(group, 0))
        if found.error_code:
            return False
        stored = [(number, offset, "") for number, offset in offsets.items()]
        reply = await self.ask(
            (found.host, found.port), OffsetCommitRequest(group, -1, "", -1, [(topic, stored)])
        )
        return not any(code for _, parts in reply.topics for _, code in parts)

    def failure(self, topic: str, code: int) -> WshError:
        if code in _DENIED:
            return WshError(f"{self.name}: access to topic {topic} is denied; grant Describe and Read on it")
        kind = WshError if code == errors.InvalidTopicError.errno else OutageError
        return kind(f"{self.name}: topic {topic} cannot be used: {errors.for_code(code).__name__}")

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    async def ask_any(self, request: Any) -> Any:
        *others, last = self._candidates
        for address in others:
            try:
                return await self.ask(address, request)
            except OutageError:
                self._candidates.remove(address)
                self._candidates.append(address)
        return await self.ask(last, request)

    async def ask(self, address: Address, request: Any, *, waits: bool = False) -> Any:
        """A broker answers in order, so requests that wait have a connection of their own."""
        key, place = (address, waits), f"Kafka {address[0]}:{address[1]}"
        new = False
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                async with self._connecting[address]:
                    if key not in self._connections or not self._connections[key].connected():
                        new = True
                        self._connections[key] = await self._access.connect(address)
                return await self._connections[key].send(request)
        except (errors.IncompatibleBrokerVersion, NotImplementedError) as error:
            raise WshError(
                f"{place}: the broker lacks a request that WSH needs ({error}); use Kafka 2.5 to 4"
            ) from error
        except (errors.KafkaError, OSError) as error:
            if key in self._connections:
                self._connections.pop(key).close()
            if new and (mistake := await self._access.mistake(address, error)):
                raise WshError(f"{place}: {mistake}") from error
            cause = str(error) or (
                f"no answer in {REQUEST_SECONDS:g}s" if isinstance(error, TimeoutError) else "it hung up"
            )
            raise OutageError(f"{place}: {cause}; check that the broker is up") from error
