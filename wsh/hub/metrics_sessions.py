"""The metrics of sessions' work, and those that come from the run history."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from runtime.observing.tallies import BOUNDS, SessionName, Tally
from runtime.repository.runs_totals import OUTCOMES, RunTotals

_SESSION = ["workflow", "session"]
_BY_STEP = {
    "rows_read": "Rows or messages read, by source.",
    "rows_written": "Rows committed, by target.",
    "rows_refused": "Rows that a target refused or that were flagged for rejection.",
    "lookup_hits": "Rows for which a lookup found a match.",
    "lookup_misses": "Rows for which a lookup found none.",
}


def session_metrics(prefix: str, sessions: Mapping[SessionName, Tally]) -> Iterator[Metric]:
    by_step = {
        name: CounterMetricFamily(f"{prefix}_{name}", meaning, labels=[*_SESSION, "step"])
        for name, meaning in _BY_STEP.items()
    }
    rejects = CounterMetricFamily(f"{prefix}_rejects", "Row errors and rejected messages.", labels=_SESSION)
    commits = HistogramMetricFamily(f"{prefix}_commit_seconds", "Time to commit.", labels=_SESSION)
    for session, tally in sessions.items():
        for (measure, step), count in tally.items():
            if measure in by_step:
                by_step[measure].add_metric([*session, step], count)
        rejects.add_metric(session, tally["rejects", ""])
        counts = accumulate(tally["commits", bound] for bound in BOUNDS)
        commits.add_metric(
            session, list(zip(BOUNDS, counts, strict=True)), tally["commit_nanoseconds", ""] / 1e9
        )
    yield from (*by_step.values(), rejects, commits)


def run_metrics(totals: RunTotals) -> Iterator[Metric]:
    """Only of the workflows that the project has now. A continuous one's runs are attempts, and are left out."""

    def gauge(name: str, meaning: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(name, meaning, labels=["workflow"])

    ended = CounterMetricFamily("wsh_runs", "Runs that have ended.", labels=["workflow", "outcome"])
    waiting = gauge("wsh_runs_waiting", "Runs that wait for a worker with room.")
    running = gauge("wsh_runs_running", "Runs under way.")
    failed = gauge("wsh_workflow_last_run_failed", "1 from a run's failure until the next success.")
    success = gauge("wsh_workflow_last_success_timestamp_seconds", "When a run last succeeded.")
    paths = [
        each.path
        for each in totals.history.project.workflows()
        if each.definition.service is None and not each.definition.schedule.continuous
    ]
    for path in paths:
        for outcome in OUTCOMES:
            ended.add_metric([path, outcome.value], totals.ended[path, outcome])
        waiting.add_metric([path], totals.active[path, True])
        running.add_metric([path], totals.active[path, False])
        failed.add_metric([path], totals.last_failed(path))
        if last := totals.last_success.get(path):
            success.add_metric([path], datetime.fromisoformat(last).timestamp())
    yield from (ended, waiting, running, failed, success)
    known = set(paths)
    yield from session_metrics(
        "wsh_run", {name: each for name, each in totals.sessions.items() if name[0] in known}
    )
