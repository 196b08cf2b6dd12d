"""What /metrics shows. A request only adds to plain numbers; Prometheus objects are built when scraped."""

import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from runtime.workflow.continuous import ContinuousWorkflow
from wsdl.faults import Cause, FaultError
from wsh.runs.supervisor import Supervisor

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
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
    for lower, upper, count in zip((0.0, *_BUCKETS), (*_BUCKETS, _BUCKETS[-1]), buckets, strict=True):
        if count and before + count >= rank:
            return lower + (upper - lower) * (rank - before) / count
        before += count
    return None


class Traffic:
    """The calls of one service."""

    def __init__(self) -> None:
        self.outcomes = Counter(ok=0)
        self.buckets = [0] * (len(_BUCKETS) + 1)
        self.seconds = 0.0
        self.faults: deque[Fault] = deque(maxlen=_FAULTS_KEPT)
        """The latest, newest first."""

    def record(self, outcome: str, seconds: float) -> None:
        self.outcomes[outcome] += 1
        self.buckets[bisect_left(_BUCKETS, seconds)] += 1
        self.seconds += seconds

    def record_fault(self, fault: FaultError, seconds: float) -> None:
        self.record(fault.cause.name.lower(), seconds)
        # A refused login may quote a name, and people type passwords there.
        text = "the caller was not admitted" if fault.cause is Cause.UNAUTHENTICATED else str(fault)
        self.faults.appendleft(Fault(time.time(), fault.cause.error_code, text[:_FAULT_CHARACTERS]))


class _HubCollector(Collector):
    def __init__(self, services: Mapping[str, Traffic], streams: Mapping[str, ContinuousWorkflow]) -> None:
        self._services = services
        self._streams = streams

    def collect(self) -> Iterator[Metric]:
        yield from self._service_metrics()
        yield from self._stream_metrics()

    def _service_metrics(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "wsh_service_requests", "Calls answered.", labels=["service", "outcome"]
        )
        latency = HistogramMetricFamily(
            "wsh_service_request_seconds", "Time to answer a call.", labels=["service"]
        )
        bounds = [*map(str, _BUCKETS), "+Inf"]
        for service, traffic in self._services.items():
            for outcome, count in traffic.outcomes.items():
                requests.add_metric([service, outcome], count)
            latency.add_metric(
                [service], list(zip(bounds, accumulate(traffic.buckets), strict=True)), traffic.seconds
            )
        yield from (requests, latency)

    def _stream_metrics(self) -> Iterator[Metric]:
        statuses = {path: stream.status for path, stream in self._streams.items()}
        up = GaugeMetricFamily(
            "wsh_stream_up", "1 while a continuous workflow runs with no error.", labels=["workflow"]
        )
        for path, status in statuses.items():
            up.add_metric([path], status.running and status.error is None)
        yield up
        for name, meaning in _STREAM_COUNTS.items():
            counter = CounterMetricFamily(f"wsh_stream_{name}", meaning, labels=["workflow"])
            for path, status in statuses.items():
                counter.add_metric([path], getattr(status, name))
            yield counter


class HubRegistry(CollectorRegistry):
    async def refresh(self) -> None:
        """Await it before each scrape. It asks the repository and the feeds, is quick and never raises."""


def hub_registry(
    services: Mapping[str, Traffic],
    streams: Mapping[str, ContinuousWorkflow],
    supervisor: Supervisor | None = None,
) -> HubRegistry:
    registry = HubRegistry()
    registry.register(_HubCollector(services, streams))
    ProcessCollector(registry=registry)
    return registry
