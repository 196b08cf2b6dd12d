"""What /metrics shows. A request only adds to plain numbers; Prometheus objects are built when scraped."""

import asyncio
import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from runtime.errors import WshError
from runtime.observing.progress import Progress, progresses
from runtime.observing.tallies import BOUNDS, BUCKETS, SessionName, tallies
from runtime.repository.runs_totals import RunTotals
from runtime.workflow.continuous import ContinuousWorkflow
from wsdl.batch.operations import SERVICES
from wsdl.faults import Cause, FaultError
from wsh.hub.metrics_sessions import run_metrics, session_metrics
from wsh.runs.supervisor import Supervisor

_FRESH_SECONDS = 0.5
_PATIENCE_SECONDS = 2.0
_FAULTS_KEPT = 20
_FAULT_CHARACTERS = 300
_STREAM_COUNTS = {
    "messages": "Messages that a continuous workflow has read.",
    "rejects": "Messages that a continuous workflow has rejected.",
    "commits": "Transactions that a continuous workflow has committed.",
    "failures": "Times that a continuous workflow has failed.",
}


class Fault(NamedTuple):
    at: float
    code: str
    text: str


def percentile(buckets: Sequence[int], share: float) -> float | None:
    """The seconds within which that share of the calls ended, estimated as Prometheus does."""
    rank, before = share * sum(buckets), 0
    for lower, upper, count in zip((0.0, *BUCKETS), (*BUCKETS, BUCKETS[-1]), buckets, strict=True):
        if count and before + count >= rank:
            return lower + (upper - lower) * (rank - before) / count
        before += count
    return None


class Traffic:
    """The calls of one service."""

    def __init__(self) -> None:
        self.outcomes = Counter(ok=0)
        self.buckets = [0] * (len(BUCKETS) + 1)
        self.seconds = 0.0
        self.faults: deque[Fault] = deque(maxlen=_FAULTS_KEPT)
        """The latest, newest first."""

    def record(self, outcome: str, seconds: float) -> None:
        self.outcomes[outcome] += 1
        self.buckets[bisect_left(BUCKETS, seconds)] += 1
        self.seconds += seconds

    def record_fault(self, fault: FaultError, seconds: float) -> None:
        self.record(fault.cause.name.lower(), seconds)
        # A refused login may quote a name, and people type passwords there.
        text = "the caller was not admitted" if fault.cause is Cause.UNAUTHENTICATED else str(fault)
        self.faults.appendleft(Fault(time.time(), fault.cause.error_code, text[:_FAULT_CHARACTERS]))


BATCH_TRAFFIC = {name: Traffic() for name in SERVICES}


def _traffic_metrics(prefix: str, services: Mapping[str, Traffic]) -> Iterator[Metric]:
    requests = CounterMetricFamily(f"{prefix}_requests", "Calls answered.", labels=["service", "outcome"])
    latency = HistogramMetricFamily(f"{prefix}_request_seconds", "Time to answer a call.", labels=["service"])
    for service, traffic in services.items():
        for outcome, count in traffic.outcomes.items():
            requests.add_metric([service, outcome], count)
        latency.add_metric(
            [service], list(zip(BOUNDS, accumulate(traffic.buckets), strict=True)), traffic.seconds
        )
    yield from (requests, latency)


class _HubCollector(Collector):
    def __init__(
        self, services: Mapping[str, Traffic], streams: Mapping[str, ContinuousWorkflow], runs: RunTotals
    ) -> None:
        self._services = services
        self._streams = streams
        self._runs = runs
        self._repository_up: bool | None = None
        self._asking: dict[object, asyncio.Task[None]] = {}
        self._fresh_until = 0.0

    async def refresh(self) -> None:
        """However many scrapes come, each question is asked by one at a time, and not too often."""
        if time.monotonic() >= self._fresh_until:
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
            self._ask(self._runs, self._look_at_runs)
            for progress in self._progresses().values():
                self._ask(progress, progress.measure)
        if self._asking:
            await asyncio.wait(list(self._asking.values()), timeout=_PATIENCE_SECONDS)
        if self._runs in self._asking:
            self._repository_up = False

    def _ask(self, subject: object, question: Callable[[], Coroutine[None, None, None]]) -> None:
        if subject not in self._asking:
            task = self._asking[subject] = asyncio.create_task(question())
            task.add_done_callback(lambda _: self._asking.pop(subject))

    async def _look_at_runs(self) -> None:
        try:
            await self._runs.look()
        except WshError as error:
            if self._repository_up is not False:
                structlog.get_logger().warning("the metrics of runs are behind", error=str(error))
            self._repository_up = False
        else:
            self._repository_up = True

    def _progresses(self) -> dict[SessionName, Progress]:
        """Of the streams that this process runs, or is failing to."""
        statuses = {path: stream.status for path, stream in self._streams.items()}
        ours = {path for path, status in statuses.items() if status.running or status.error}
        return {name: each for name, each in dict(progresses).items() if name[0] in ours and each.following}

    def collect(self) -> Iterator[Metric]:
        yield from _traffic_metrics("wsh_service", self._services)
        yield from _traffic_metrics("wsh_batch_service", BATCH_TRAFFIC)
        yield from self._stream_metrics()
        yield from self._lag_metrics()
        yield from session_metrics("wsh_session", tallies.totals())
        if self._repository_up is not None:
            meaning = "1 while the run history can be read."
            yield GaugeMetricFamily("wsh_repository_up", meaning, self._repository_up)
            yield from run_metrics(self._runs)

    def _stream_metrics(self) -> Iterator[Metric]:
        statuses = {path: stream.status for path, stream in self._streams.items()}
        up = GaugeMetricFamily(
            "wsh_stream_up", "1 while a continuous workflow runs with no error.", labels=["workflow"]
        )
        delay = SummaryMetricFamily(
            "wsh_stream_delay_seconds", "The age of each commit's oldest message.", labels=["workflow"]
        )
        for path, status in statuses.items():
            up.add_metric([path], status.running and status.error is None)
            delay.add_metric([path], status.timed_commits, status.lag_seconds)
        yield from (up, delay)
        for name, meaning in _STREAM_COUNTS.items():
            counter = CounterMetricFamily(f"wsh_stream_{name}", meaning, labels=["workflow"])
            for path, status in statuses.items():
                counter.add_metric([path], getattr(status, name))
            yield counter

    def _lag_metrics(self) -> Iterator[Metric]:
        labels = ["workflow", "session"]
        backlog = GaugeMetricFamily(
            "wsh_stream_backlog_messages", "Messages not yet committed.", labels=labels
        )
        lag = GaugeMetricFamily("wsh_stream_lag_seconds", "The age of the oldest of them.", labels=labels)
        for name, progress in self._progresses().items():
            lag.add_metric(name, progress.lag)
            if (count := progress.backlog) is not None:
                backlog.add_metric(name, count)
        yield from (backlog, lag)


class HubRegistry(CollectorRegistry):
    def __init__(self, collector: _HubCollector) -> None:
        super().__init__()
        self._collector = collector
        self.register(collector)
        ProcessCollector(registry=self)

    async def refresh(self) -> None:
        """Await it before each scrape. It asks the repository and the feeds, is quick and never raises."""
        await self._collector.refresh()


def hub_registry(
    services: Mapping[str, Traffic], streams: Mapping[str, ContinuousWorkflow], supervisor: Supervisor
) -> HubRegistry:
    return HubRegistry(_HubCollector(services, streams, RunTotals(supervisor.history)))
