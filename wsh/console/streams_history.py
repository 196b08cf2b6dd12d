"""The recent past of a hub's counters. It only reads them, so calls and commits pay nothing for it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from runtime.errors import WshError
from runtime.workflow.continuous import Status
from wsh.console.streams_status import StreamStatuses

if TYPE_CHECKING:
    from wsh.hub.server import Hub

SAMPLE_SECONDS = 2.0
SAMPLES_KEPT = 450

Point = tuple[float, float | None]
"""A time, and a value if there was anything to measure."""
Reading = TypeVar("Reading")


class Calls(NamedTuple):
    total: int
    faults: int
    buckets: tuple[int, ...]


class Series(Generic[Reading]):
    def __init__(self) -> None:
        self._readings: deque[tuple[float, Reading]] = deque(maxlen=SAMPLES_KEPT)

    def add(self, at: float, reading: Reading) -> None:
        self._readings.append((at, reading))

    def between(self, measure: Callable[[Reading, Reading], float | None]) -> list[Point]:
        """What `measure` makes of each reading and the next."""
        return [(at, measure(old, new)) for (_, old), (at, new) in pairwise(self._readings)]

    def rate(self, counter: Callable[[Reading], int]) -> list[Point]:
        """Per second. A counter that falls has started again, so that interval is not known."""
        return [
            (at, rise / (at - then) if (rise := counter(new) - counter(old)) >= 0 and at > then else None)
            for (then, old), (at, new) in pairwise(self._readings)
        ]

    def latest_rate(self, counter: Callable[[Reading], int]) -> float | None:
        return next((value for _, value in reversed(self.rate(counter))), None)


class History:
    statuses: StreamStatuses
    """There once `follow` has begun."""

    def __init__(self) -> None:
        self.services: dict[str, Series[Calls]] = {}
        self.streams: dict[str, Series[Status]] = {}

    async def follow(self, hub: "Hub") -> None:
        """Until it is cancelled. Services are sampled apart, so that a slow repository leaves them no gap."""
        self.statuses = StreamStatuses(hub.project, hub.supervisor.streams)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._follow_services(hub))
                group.create_task(self._follow_streams(hub))
        finally:
            await self.statuses.close()

    async def _follow_services(self, hub: "Hub") -> None:
        while True:
            now, traffic = time.time(), {each.name: each.traffic for each in hub.endpoints.values()}
            self.services = {name: self.services.get(name) or Series() for name in traffic}
            for name, each in traffic.items():
                total = each.outcomes.total()
                self.services[name].add(now, Calls(total, total - each.outcomes["ok"], tuple(each.buckets)))
            await asyncio.sleep(SAMPLE_SECONDS)

    async def _follow_streams(self, hub: "Hub") -> None:
        while True:
            continuous = [each for each in hub.project.workflows() if each.definition.schedule.continuous]
            with suppress(WshError, OSError):  # The supervisor reports an outage of the repository.
                statuses = await self.statuses.read(continuous)
                self.streams = {path: self.streams.get(path) or Series() for path in statuses}
                for path, status in statuses.items():
                    self.streams[path].add(time.time(), status)
            await asyncio.sleep(SAMPLE_SECONDS)
