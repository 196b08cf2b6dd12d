"""The Plans pages: each execution plan's tasks, their order and their refresh dates."""

import asyncio
from datetime import datetime
from urllib.parse import quote

from aiohttp import web
from markupsafe import Markup

from runtime.errors import UsageError
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.repository.roles import Role
from runtime.repository.runs_records import Run
from runtime.workflow.records import RunRequest
from wsh.console.monitor_page import page_of_runs
from wsh.console.plans_graph import outcomes, plan_diagram
from wsh.console.visit import SUBJECT, Route, Visit
from wsh.diagrams.svg import draw
from wsh.plans.built import BuiltPlan, build_plan, plans_of
from wsh.plans.refresh import standing
from wsh.plans.refresh_claims import unfinished


async def list_plans(visit: Visit) -> web.StreamResponse:
    plans = _visible(visit)
    latest = {path: await _latest(visit, path) for path in plans}
    return page_of_runs(visit, "plans/list.html", plans=plans.values(), latest=latest, due=await _due(visit))


async def show_plan(visit: Visit) -> web.StreamResponse:
    plan = _plan(visit, Role.VIEWER)
    run = await _latest(visit, plan.path)
    ran = outcomes(await visit.hub.supervisor.tasks(run)) if run else {}
    return page_of_runs(
        visit,
        "plans/plan.html",
        plan=plan,
        run=run,
        ran=ran,
        standing=await standing(visit.hub.project, plan),
        svg=Markup(await asyncio.to_thread(draw, plan_diagram(plan, ran))),  # ElementTree has escaped it.
        due=await _due(visit),
    )


async def start(visit: Visit) -> web.StreamResponse:
    """A plan's start goes on with its unfinished run, if it has one."""
    plan = _plan(visit, Role.OPERATOR)
    restart = visit.request.match_info["order"] == "restart"
    if restart and not await unfinished(visit.hub.project, plan.path):
        raise UsageError(f"{plan.path} has no unfinished run to restart; reload its page")
    request = RunRequest(user=visit.user.name, trusted=visit.may(Role.ADMIN, plan.folder))
    run = await visit.hub.supervisor.start(plan.path, request)
    visit.request[SUBJECT] = f"{plan.path} run {run.id}"
    return visit.redirect(
        f"/plans/{quote(plan.path)}", f"{'Restarted' if restart else 'Started'} run {run.id}."
    )


def _visible(visit: Visit) -> Names[BuiltPlan]:
    project = visit.hub.project
    own = [(folder, name) for folder, name in plans_of(project) if visit.may(Role.VIEWER, folder.name)]
    return Names((plan.path, plan) for plan in (build_plan(project, *each) for each in own))


def _plan(visit: Visit, role: Role) -> BuiltPlan:
    visit.require(role, visit.request.match_info["folder"])
    path, plans = "{folder}/{name}".format_map(visit.request.match_info), _visible(visit)
    if path not in plans:
        raise UsageError(unknown("plan", path, plans))
    return plans[path]


async def _latest(visit: Visit, path: str) -> Run | None:
    return next(iter(await visit.hub.supervisor.runs(path, 1)), None)


async def _due(visit: Visit) -> dict[str, datetime | None]:
    return {workflow.path: due for workflow, due in await visit.hub.scheduler.scheduled()}


ROUTES = [
    Route("GET", "/plans", list_plans),
    Route("GET", "/plans/{folder}/{name}", show_plan),
    Route("POST", "/plans/{folder}/{name}/{order:run|restart}", start),
]
