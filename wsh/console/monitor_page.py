"""What the macros in monitor/parts.html need, for each section that shows runs."""

from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from runtime.repository.roles import Role
from runtime.repository.runs_records import Run
from runtime.workflow.records import Status, TaskRun
from wsh.console.visit import Visit
from wsh.diagrams.timings import duration

FAILURES = (Status.FAILED, Status.ABORTED, Status.SUSPENDED, Status.TERMINATED)


def took(work: Run | TaskRun, now: datetime) -> float:
    return ((work.ended or now) - work.started).total_seconds()


def _tone(status: Status) -> str:
    if not status.ended:
        return "busy"
    if status is Status.SUSPENDED or status is Status.STOPPED:
        return "warn"
    return "bad" if status in FAILURES else "ok" if status is Status.SUCCEEDED else "idle"


def page_of_runs(visit: Visit, template: str, /, **values: Any) -> web.StreamResponse:
    now, zone = datetime.now(UTC), visit.hub.project.time_zone
    return visit.page(
        template,
        query=visit.request.query,
        zone=zone,
        tone=_tone,
        seconds=lambda work: took(work, now),
        duration=duration,
        local=lambda moment: f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S}",
        operates=lambda path: visit.may(Role.OPERATOR, path.partition("/")[0]),
        sees=lambda path: visit.may(Role.VIEWER, path.partition("/")[0]),
        **values,
    )
