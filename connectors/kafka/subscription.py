"""Reads a share of a Kafka topic's partitions from stored positions, without joining a group."""

import asyncio
import time
from collections import deque
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

from aiokafka.errors import OffsetOutOfRangeError

from connectors.kafka.access import Address
from connectors.kafka.cluster import LAST_STABLE, OLDEST, Cluster
from connectors.kafka.group_offsets import GroupOffsets
from connectors.kafka.metadata import NO_ID
from connectors.kafka.records import Fetched, Partition, parse_position
from runtime.contracts.sources import Chunk, Share, Subscription
from runtime.errors import OutageError, WshError

STALL_SECONDS = 15.0
_SURVEY_SECONDS = 0.5
_RETRY_SECONDS = 0.1
_CLOSE_SECONDS = 1.0
_REPLIES_AHEAD = 2
_START_ANEW = "check what the target is missing, then run the stream once with --cold-start"


class KafkaSubscription(Subscription):
    """One task for each leader fetches ahead of `poll`. Another watches for new partitions and leaders."""

    def __init__(
        self, cluster: Cluster, topic: str, group: str, positions: Mapping[str, str], share: Share
    ) -> None:
        self._cluster = cluster
        self._share = share
        self._topic = topic
        self._stored = {int(number): parse_position(text) for number, text in positions.items()}
        self._known_ids = {topic_id for _, topic_id in self._stored.values()}
        self._group = GroupOffsets(cluster, topic, group)
        self._partitions: dict[int, Partition] = {}
        self._leaders: dict[int, Address | None] = {}
        self._stalled_since: dict[int, float] = {}
        self._replies: deque[deque[Fetched]] = deque()
        self._news = asyncio.Event()
        self._room = asyncio.Event()
        self._tasks: dict[object, asyncio.Task[None]] = {}
        self._failure: BaseException | None = None

    async def start(self) -> None:
        await self._survey()
        self._spawn("watch", self._watch())
        self._spawn("group", self._group.keep_storing())

    async def poll(self, limit: int, wait: float) -> list[Chunk]:
        if self._replies or self._failure:
            await asyncio.sleep(0)  # lets the next fetch proceed while a backlog is drained
        else:
            self._news.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._news.wait()
        if self._failure:
            raise self._failure
        chunks: list[Chunk] = []
        while self._replies and limit > 0:
            reply = self._replies[0]
            chunks.append(reply[0].take(limit))
            limit -= len(chunks[-1].payloads)
            if reply[0].exhausted:
                reply.popleft()
            if not reply:
                self._replies.popleft()
                self._room.set()
        return chunks

    async def caught_up(self) -> bool:
        if self._failure:
            raise self._failure
        if self._replies:
            return False
        await self._survey()
        numbers = list(self._leaders)
        ends = await self._offsets(numbers, LAST_STABLE)
        for number in numbers:
            partition, end = self._partitions.get(number), ends.get(number)
            if partition is None or end is None or max(partition.delivered, partition.empty_until) < end:
                return False
            if partition.delivered > end and not partition.confirmed:
                return False  # the first fetch will tell whether the position lies past the end
        return not self._replies

    async def backlog(self, positions: Mapping[str, str]) -> int | None:
        rank, workers = self._share
        with closing(self._cluster.twin()) as cluster:
            state = await cluster.describe(self._topic)
            leaders = {n: each for n, each in state.leaders.items() if n % workers == rank} if state else {}
            starts = await cluster.offsets(self._topic, leaders, OLDEST)
            ends = await cluster.offsets(self._topic, leaders, LAST_STABLE)
        if not starts.keys() == ends.keys() == leaders.keys():
            return None
        stored = {int(number): parse_position(text)[0] for number, text in positions.items()}
        return sum(max(end - max(starts[n], stored.get(n, 0)), 0) for n, end in ends.items())

    async def committed(self, positions: Mapping[str, str]) -> None:
        self._group.latest.update(
            {int(number): parse_position(text)[0] for number, text in positions.items()}
        )

    async def close(self) -> None:
        self._failure = OutageError(f"{self._cluster.name}: the subscription is closed")
        self._news.set()
        for task in self._tasks.values():
            task.cancel()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await asyncio.gather(*self._tasks.values(), return_exceptions=True)
                    await self._group.store()
        finally:
            self._cluster.close()

    def _spawn(self, key: object, work: Coroutine[Any, Any, None]) -> None:
        def report(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._failure = self._failure or error
                self._news.set()

        self._tasks[key] = asyncio.create_task(work)
        self._tasks[key].add_done_callback(report)

    async def _watch(self) -> None:
        while not self._failure:
            for leader in set(self._leaders.values()):
                if leader and (leader not in self._tasks or self._tasks[leader].done()):
                    self._spawn(leader, self._follow(leader))
            await asyncio.sleep(_SURVEY_SECONDS)
            await self._survey()

    async def _survey(self) -> None:
        """Learns the partitions and their leaders. Raises if the topic is not the one read before."""
        state = await self._cluster.describe(self._topic)
        if state is None:
            self._leaders = {}
            return
        self._known_ids.add(state.id)
        if len(self._known_ids - {NO_ID}) > 1 or self._stored.keys() - state.leaders.keys():
            raise WshError(
                f"{self._cluster.name}: topic {self._topic} was recreated, or this is another cluster, "
                f"so the stream's position means nothing here; {_START_ANEW}"
            )
        rank, workers = self._share
        self._leaders = {
            number: leader for number, leader in state.leaders.items() if number % workers == rank
        }
        new = self._leaders.keys() - self._partitions.keys()
        starts = await self._offsets(new - self._stored.keys(), OLDEST)
        starts.update({number: self._stored[number][0] for number in new & self._stored.keys()})
        for number, start in starts.items():
            partition = Partition(self._topic, state.id, number, start, start, number in self._stored)
            self._partitions.setdefault(number, partition)
        for number, leader in self._leaders.items():
            if leader is None or number not in self._partitions:
                self._tolerate(number, OutageError(f"{self._topic} partition {number} has no working leader"))

    async def _offsets(self, numbers: Iterable[int], which: int) -> dict[int, int]:
        return await self._cluster.offsets(
            self._topic, {number: self._leaders.get(number) for number in numbers}, which
        )

    async def _follow(self, leader: Address) -> None:
        turn = 0
        while led := [each for each in self._partitions.values() if self._leaders.get(each.number) == leader]:
            if len(self._replies) >= _REPLIES_AHEAD:
                self._room.clear()
                await self._room.wait()
                continue
            # The broker fills its reply in the order asked, so each partition takes a turn at the front.
            turn = (turn + 1) % len(led)
            asked = {each.number: each.fetched for each in led[turn:] + led[:turn]}
            parts, by_id = await self._cluster.fetch(leader, self._topic, led[0].topic_id, asked)
            has_records = any(part["message_set"] for part in parts)
            failed = [part for part in parts if part["error_code"]]
            if failed or (has_records and not by_id):
                await self._survey()  # a fetch by name cannot tell a recreated topic
            self._accept([part for part in parts if not part["error_code"]], asked, has_records)
            for part in failed:
                await self._recover(self._partitions[part["partition"]], part["error_code"])
            if failed and not has_records:
                await asyncio.sleep(_RETRY_SECONDS)

    def _accept(self, parts: list[dict[str, Any]], asked: dict[int, int], has_records: bool) -> None:
        reply: deque[Fetched] = deque()
        for part in parts:
            partition = self._partitions[part["partition"]]
            if partition.number not in self._leaders or partition.fetched != asked[partition.number]:
                continue  # the topic is gone, or a new leader answered first
            self._stalled_since.pop(partition.number, None)
            partition.confirmed = True
            if not has_records:
                partition.empty_until = part["last_stable_offset"]
            fetched = Fetched(partition, part["message_set"] or b"", part["aborted_transactions"] or ())
            if fetched.end > partition.fetched:
                partition.fetched, partition.anchored = fetched.end, True
                reply.append(fetched)
        if reply:
            self._replies.append(reply)
            self._news.set()

    async def _recover(self, partition: Partition, code: int) -> None:
        number = partition.number
        if code != OffsetOutOfRangeError.errno or not (oldest := await self._offsets([number], OLDEST)):
            self._tolerate(number, self._cluster.failure(self._topic, code))
        elif not partition.anchored:
            partition.fetched = partition.delivered = oldest[number]
        elif partition.fetched < oldest[number]:
            raise WshError(
                f"{partition}: offsets {partition.fetched} to {oldest[number] - 1} were deleted "
                f"before they were read, as by the topic's retention; {_START_ANEW}"
            )
        else:
            raise WshError(
                f"{partition}: the position, offset {partition.fetched}, lies past the end, so the partition "
                f"has lost messages or was replaced; {_START_ANEW}"
            )

    def _tolerate(self, number: int, error: WshError) -> None:
        """Waits out an election, but not for ever."""
        since = self._stalled_since.setdefault(number, time.monotonic())
        if not isinstance(error, OutageError) or time.monotonic() - since > STALL_SECONDS:
            raise error
