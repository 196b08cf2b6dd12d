"""The Streams pages: how continuous workflows are doing, and their rejects."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar
from urllib.parse import quote

from aiohttp import web

from runtime.engine.ledger import StoredReject
from runtime.errors import UsageError
from runtime.model.names import Names
from runtime.model.project import FolderWorkflow
from runtime.repository.roles import Role
from runtime.workflow.continuous import Status
from runtime.workflow.ledgers import replay_rejects, stored_rejects
from wsh.console.streams_charts import Chart, amount, duration, moment
from wsh.console.streams_history import Series
from wsh.console.visit import Route, Visit
from wsh.runs.rejects import ALL, as_object, reject_by_id

LISTED_REJECTS = 200
_EDITABLE_BYTES = 200_000

Result = TypeVar("Result")


async def list_streams(visit: Visit) -> web.StreamResponse:
    history, workflows = visit.history, _continuous(visit)
    statuses = await history.statuses.read(workflows)
    streams = [(each, statuses[each.path]) for each in workflows]
    rates = {path: series.latest_rate(lambda now: now.messages) for path, series in history.streams.items()}
    return visit.page("streams/list.html", streams=streams, rates=rates, amount=amount)


async def show_stream(visit: Visit) -> web.StreamResponse:
    workflow, zone = _workflow(visit), visit.hub.project.time_zone
    series = visit.history.streams.get(workflow.path) or Series()
    charts = [
        Chart("Lag", series.between(_per_commit(lambda status: status.lag_seconds)), zone, duration),
        Chart("Commit latency", series.between(_per_commit(lambda now: now.commit_seconds)), zone, duration),
        Chart("Messages a second", series.rate(lambda status: status.messages), zone),
        Chart("Commits a second", series.rate(lambda status: status.commits), zone),
        Chart("Rejects a second", series.rate(lambda status: status.rejects), zone, tone="bad"),
    ]
    [status] = (await visit.history.statuses.read([workflow])).values()
    return visit.page("streams/stream.html", workflow=workflow, status=status, charts=charts)


async def list_rejects(visit: Visit) -> web.StreamResponse:
    workflow = _workflow(visit)
    rejects = await _aside(stored_rejects(visit.hub.project, [workflow], LISTED_REJECTS + 1))
    return _rejects_page(
        visit,
        "rejects",
        workflow,
        rejects=[as_object(each) for each in rejects[:LISTED_REJECTS]],
        more=len(rejects) > LISTED_REJECTS,
    )


async def replay_all(visit: Visit) -> web.StreamResponse:
    workflow, project = _workflow(visit, Role.OPERATOR), visit.hub.project
    # Not only those listed, which could end inside a transaction that must be replayed whole.
    rejects = await _aside(stored_rejects(project, [workflow], ALL))
    outcomes = await _aside(replay_rejects(project, rejects, Names(())))
    failed = sum(error is not None for error in outcomes.values())
    return visit.redirect(
        _rejects_path(workflow), f"{len(outcomes) - failed} replayed, {failed} rejected again."
    )


async def show_reject(visit: Visit) -> web.StreamResponse:
    workflow = _workflow(visit)
    reject = await _reject(visit, workflow)
    editable = _is_editable(reject.message)
    return _rejects_page(visit, "reject", workflow, reject=as_object(reject), editable=editable)


async def replay_one(visit: Visit) -> web.StreamResponse:
    workflow, project = _workflow(visit, Role.OPERATOR), visit.hub.project
    reject = await _reject(visit, workflow)
    if "message" in visit.form:
        reject = reject._replace(message=corrected(reject.message, str(visit.form["message"])))
    outcomes = await _aside(replay_rejects(project, [reject], Names(())))
    if outcomes[reject.id] is None:
        return visit.redirect(_rejects_path(workflow), "The message is loaded.")
    # It is stored anew, with its new text and error.
    stored = await _aside(stored_rejects(project, [workflow], ALL))
    again = next((f"/{each.id}" for each in reversed(stored) if each.position == reject.position), "")
    return visit.redirect(_rejects_path(workflow) + again, "The message was rejected again.")


def corrected(original: bytes, typed: str) -> bytes:
    """Browsers send every line break as CR LF, so the original's kind is put back."""
    lines = typed.encode().replace(b"\r\n", b"\n")
    if lines == original.replace(b"\r\n", b"\n").replace(b"\r", b"\n"):
        return original
    return lines.replace(b"\n", b"\r\n") if b"\r\n" in original else lines


def _per_commit(seconds: Callable[[Status], float]) -> Callable[[Status, Status], float | None]:
    def mean(old: Status, new: Status) -> float | None:
        commits = new.timed_commits - old.timed_commits
        return max(seconds(new) - seconds(old), 0) / commits if commits > 0 else None

    return mean


def _is_editable(message: bytes) -> bool:
    """Whether it comes back from a text area as it went in."""
    is_text = b"\0" not in message and message.decode(errors="ignore").encode() == message
    return is_text and len(message) <= _EDITABLE_BYTES


async def _aside(work: Coroutine[Any, Any, Result]) -> Result:
    """Planning and running a mapping would hold up the hub's callers."""
    return await asyncio.to_thread(asyncio.run, work)


async def _reject(visit: Visit, workflow: FolderWorkflow) -> StoredReject:
    try:
        return await _aside(reject_by_id(visit.hub.project, [workflow], visit.request.match_info["id"]))
    except UsageError:
        raise web.HTTPNotFound(text="This stream has no such reject; it may have been replayed.") from None


def _continuous(visit: Visit) -> list[FolderWorkflow]:
    """Unscheduled ones too, since their rejects remain."""
    return [
        each
        for each in visit.hub.project.workflows()
        if each.definition.schedule.continuous and visit.may(Role.VIEWER, str(each.folder.name))
    ]


def _workflow(visit: Visit, role: Role = Role.VIEWER) -> FolderWorkflow:
    folder, name = (visit.request.match_info[each] for each in ("folder", "name"))
    workflow = Names((each.path, each) for each in _continuous(visit)).get(f"{folder}/{name}")
    if workflow is None:
        raise web.HTTPNotFound(text="None of your folders has a continuous workflow of that name.")
    visit.require(role, folder)
    return workflow


def _rejects_path(workflow: FolderWorkflow) -> str:
    return f"/streams/{quote(workflow.path)}/rejects"


def _rejects_page(visit: Visit, name: str, workflow: FolderWorkflow, **values: Any) -> web.StreamResponse:
    may_replay, zone = visit.may(Role.OPERATOR, str(workflow.folder.name)), visit.hub.project.time_zone
    return visit.page(
        f"streams/{name}.html", workflow=workflow, may_replay=may_replay, moment=moment, zone=zone, **values
    )


ROUTES = [
    Route("GET", "/streams", list_streams),
    Route("GET", "/streams/{folder}/{name}", show_stream),
    Route("GET", "/streams/{folder}/{name}/rejects", list_rejects),
    Route("POST", "/streams/{folder}/{name}/rejects", replay_all),
    Route("GET", "/streams/{folder}/{name}/rejects/{id}", show_reject),
    Route("POST", "/streams/{folder}/{name}/rejects/{id}", replay_one),
]
