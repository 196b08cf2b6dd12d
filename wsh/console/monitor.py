"""The monitor's pages: runs, one run, workflows and workers."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

from aiohttp import web

from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.model.project import full_path
from runtime.repository.roles import Role
from runtime.repository.runs import History
from runtime.repository.runs_records import Run, stamp
from runtime.workflow.records import Status, TaskRun
from wsh.console import monitor_actions as actions
from wsh.console.monitor_access import folder_of, named_run, named_workflow, visible_workflows
from wsh.console.monitor_gantt import Span, gantt
from wsh.console.monitor_page import FAILURES, page_of_runs, took
from wsh.console.visit import Route, Visit
from wsh.diagrams.timings import duration
from wsh.runs.outline import MANY_TASKS, nested, notable, outermost

Choice = TypeVar("Choice")

RUNS_ON_A_PAGE = 50
LOG_LINES_SHOWN = 500
_STATUSES = {each.value: each for each in Status if each is not Status.DISABLED}
_PERIODS = {
    "last 15 minutes": timedelta(minutes=15),
    "last hour": timedelta(hours=1),
    "last 24 hours": timedelta(days=1),
    "last 7 days": timedelta(days=7),
}
_LEVELS = {"warnings and errors": ("warning", "error", "critical"), "errors": ("error", "critical")}


async def runs_page(visit: Visit) -> web.StreamResponse:
    now, query = datetime.now(UTC), visit.request.query
    period = _chosen(visit, "period", _PERIODS)
    since = now - period if period else None
    active = [run for run in await visit.hub.supervisor.active() if visit.may(Role.VIEWER, folder_of(run))]
    async with History(visit.hub.project) as history:
        # From the history, since a workflow that has run may have left the project.
        rows = await history.connection.fetch(
            "SELECT workflow, status, SUM(CASE WHEN ended >= ? THEN 1 ELSE 0 END) FROM wsh_workflow_runs"
            " WHERE project = ? GROUP BY workflow, status",
            *(stamp(now - timedelta(days=1)), str(visit.hub.project.name)),
        )
        counts = [row for row in rows if visit.may(Role.VIEWER, row[0].partition("/")[0])]
        paths = sorted({row[0] for row in counts} | {each.path for each in visible_workflows(visit)})
        wanted = [path for path in paths if query.get("workflow", "").casefold() in ("", path.casefold())]
        found = await _filtered(visit, history, wanted, since)
    runs = found[:RUNS_ON_A_PAGE]
    spans = [_span(each, each.workflow, f"Run {each.id}", f"/monitor/runs/{each.id}", now) for each in runs]
    return _page(
        visit,
        "runs",
        runs=runs,
        older=len(found) > len(runs)
        and visit.request.rel_url.update_query(before=runs[-1].id).raw_query_string,
        chart=gantt(spans, now, visit.hub.project.time_zone, since),
        paths=paths,
        statuses=_STATUSES,
        periods=_PERIODS,
        running=len(active),
        succeeded=sum(int(count) for _, status, count in counts if status == Status.SUCCEEDED),
        failed=sum(int(count) for _, status, count in counts if status in FAILURES),
        scheduled=sum(
            visit.may(Role.VIEWER, w.folder.name) for w, _ in await visit.hub.scheduler.scheduled()
        ),
    )


async def run_page(visit: Visit) -> web.StreamResponse:
    run, query = await named_run(visit, Role.VIEWER), visit.request.query
    tasks, now = nested(await visit.hub.supervisor.tasks(run)), datetime.now(UTC)
    brief = len(tasks) > MANY_TASKS and "all" not in query
    levels, words = _chosen(visit, "level", _LEVELS), query.get("search", "").casefold().split()
    lines = [
        line
        for line in await visit.hub.supervisor.log(run, query.get("task"))
        if (not levels or line.level in levels)
        and all(word in f"{line.task} {line.message}".casefold() for word in words)
    ]
    summaries = [each.summary for each in tasks if each.summary]
    workflow = next((each for each in visible_workflows(visit) if each.path == run.workflow), None)
    planned = workflow.definition.all_tasks() if workflow else []
    sessions = workflow.definition.sessions if workflow else []
    end = min(_number(visit, "upto") or len(lines), len(lines))
    start = max(end - LOG_LINES_SHOWN, 0)
    spans = [
        _span(each, each.path, each.path, f"/monitor/runs/{run.id}?task={quote(each.path)}#log", now)
        for each in (outermost(tasks) if brief else tasks)
    ]
    return _page(
        visit,
        "run",
        run=run,
        tasks=notable(tasks) if brief else tasks,
        task_count=len(tasks),
        rows_read=sum(each.read.total() for each in summaries),
        rows_written=sum(each.written.total() for each in summaries),
        row_errors=sum(each.rejected for each in summaries),
        chart=gantt(spans, now, visit.hub.project.time_zone),
        defined=workflow is not None,
        task_paths=dict.fromkeys(
            [*(each.path for each in tasks), *(str(each.task_name) for each in planned)]
        ),
        mappings={str(each.task_name): str(full_path(each.session)) for each in sessions},
        levels=_LEVELS,
        lines=lines[start:end],
        matches=len(lines),
        earlier=start and visit.request.rel_url.update_query(upto=start).raw_query_string,
    )


async def workflows_page(visit: Visit) -> web.StreamResponse:
    active = await visit.hub.supervisor.active()
    async with History(visit.hub.project) as history:
        latest = await history.where(
            "id IN (SELECT MAX(id) FROM wsh_workflow_runs GROUP BY project, workflow)"
        )
    return _page(
        visit,
        "workflows",
        workflows=visible_workflows(visit),
        latest={run.workflow: run for run in [*latest, *active]},
        due={workflow.path: due for workflow, due in await visit.hub.scheduler.scheduled()},
    )


async def workers_page(visit: Visit) -> web.StreamResponse:
    active = [run for run in await visit.hub.supervisor.active() if visit.may(Role.VIEWER, folder_of(run))]
    return _page(visit, "workers", workers=await visit.hub.supervisor.workers(), active=active)


async def start_page(visit: Visit) -> web.StreamResponse:
    return _page(visit, "start", workflow=named_workflow(visit, Role.OPERATOR))


async def _filtered(visit: Visit, history: History, paths: list[str], since: datetime | None) -> list[Run]:
    """One more than fits a page, if there are more."""
    status = _chosen(visit, "status", _STATUSES)
    filters = {
        "status = ?": status and status.value,
        "(ended IS NULL OR ended >= ?)": since and stamp(since),
        "id < ?": _number(visit, "before"),
    }
    given = {condition: value for condition, value in filters.items() if value}
    if not paths:
        return []
    condition = " AND ".join([f"workflow IN ({', '.join('?' * len(paths))})", *given])
    return await history.where(
        f"{condition} ORDER BY id DESC LIMIT {RUNS_ON_A_PAGE + 1}", *paths, *given.values()
    )


def _chosen(visit: Visit, name: str, choices: dict[str, Choice]) -> Choice | None:
    text = visit.request.query.get(name, "").lower()
    if text and text not in choices:
        raise UsageError(unknown(name, text[:100], choices))
    return choices.get(text)


def _number(visit: Visit, name: str) -> int:
    text = visit.request.query.get(name) or "0"
    if not text.isdecimal() or len(text) > 18:
        raise UsageError(f"`{name}` in the address must be a whole number; correct or remove it")
    return int(text)


def _span(work: Run | TaskRun, lane: str, name: str, link: str, now: datetime) -> Span:
    title = f"{name}: {work.status}, {duration(took(work, now))}"
    return Span(lane, work.started, work.ended, work.status, title, link)


def _page(visit: Visit, name: str, **values: Any) -> web.StreamResponse:
    return page_of_runs(visit, f"monitor/{name}.html", **values)


_RUN = "/monitor/runs/{id:[0-9]{1,18}}"
_WORKFLOW = "/monitor/workflows/{folder}/{name}"
ROUTES = [
    Route("GET", "/monitor", runs_page),
    Route("GET", _RUN, run_page),
    Route("POST", _RUN + "/{order:stop|abort}", actions.stop),
    Route("POST", _RUN + "/recover", actions.recover),
    Route("GET", "/monitor/workflows", workflows_page),
    Route("GET", "/monitor/workers", workers_page),
    Route("GET", _WORKFLOW + "/start", start_page),
    Route("POST", _WORKFLOW + "/start", actions.start),
    Route("POST", _WORKFLOW + "/{order:schedule|unschedule}", actions.switch_schedule),
]
