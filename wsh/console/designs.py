"""The Designs pages: mappings and workflows as diagrams, with the figures of a run."""

import asyncio
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from aiohttp import web
from markupsafe import Markup

from runtime.errors import UsageError
from runtime.model.definitions import SessionTask
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from runtime.model.project import Folder, full_path
from runtime.model.workflows import Enclosing, WorkflowTask, Worklet
from runtime.repository.roles import Role
from runtime.repository.runs import History
from runtime.repository.runs_records import Run
from runtime.workflow.records import TaskRun
from wsh.console.designs_details import Tracer, ports_of, settings_of
from wsh.console.visit import Route, Visit
from wsh.diagrams.diagram import Diagram
from wsh.diagrams.mappings import mapping_diagram, plan_to_draw
from wsh.diagrams.svg import draw, stylesheet
from wsh.diagrams.timings import duration, timings
from wsh.diagrams.workflows import workflow_diagram
from wsh.lineage.plans import sessions_by_mapping

D = TypeVar("D")

_TRACER = Tracer()


class Shown(NamedTuple):
    run: Run | None
    tasks: list[TaskRun]


async def index(visit: Visit) -> web.StreamResponse:
    folders = [each for each in _folders(visit).values() if each.mappings or each.workflows]
    return visit.page("designs/index.html", folders=folders, address=partial(_address, visit))


async def mapping_page(visit: Visit) -> web.StreamResponse:
    project, query, folder = visit.hub.project, visit.request.query, _folder(visit)
    name, mapping = _named("mapping", visit.request.match_info["name"], folder.mappings)
    path = f"{folder.name}/{name}"
    uses = sessions_by_mapping(project, Problems()).get(id(mapping), [])
    seen = [use for use in uses if visit.may(Role.VIEWER, use[0].folder.name)]
    run, tasks = await _run(visit, (workflow.path for workflow, _ in seen))
    ran = Names((task.path, task) for task in tasks)
    within = [use for use in seen if run and use[0].path == run.workflow and use[1].task_name in ran]
    chosen = [use for use in within if use[1].task_name == query.get("session")] or within
    use = next(iter(chosen or seen), None)
    task = ran[chosen[0][1].task_name] if chosen else None
    plan = await asyncio.to_thread(plan_to_draw, project, mapping, use)
    summary = task.summary if task else None
    diagram = mapping_diagram(path, plan, summary)
    kept = {key: query[key] for key in ("run", "session") if key in query}
    here = partial(_address, visit, "mappings", path, **kept)
    step = _named("step", query["step"], Names(plan.steps.items()))[1] if "step" in query else None
    for box in diagram.boxes:
        box.href = here(step=box.name)
        box.classes += ["selected"] * (plan.steps[box.name] is step)
    ports = ports_of(plan, step) if step else []
    port = _named("port", query["port"], Names((p.name, p) for p in ports))[1] if "port" in query else None
    may_see = partial(visit.may, Role.VIEWER)
    return visit.page(
        "designs/mapping.html",
        path=path,
        description=mapping.description,
        svg=await _drawn(diagram),
        plan=plan,
        workflows=list(dict.fromkeys(workflow.path for workflow, _ in seen)),
        sessions=[each.task_name for _, each in within],
        run=run,
        task=task,
        timings=timings(summary),
        duration=duration,
        step=step,
        settings=list(settings_of(step)) if step else [],
        ports=ports,
        port=port,
        traces=await asyncio.to_thread(_TRACER.trace, project, path, port.reference, may_see) if port else [],
        may_debug=visit.may(Role.OPERATOR, folder.name),
        here=here,
        address=partial(_address, visit),
    )


def _may_open(visit: Visit, task: Enclosing) -> bool:
    """Another folder's workflow is shown only to those who may see that folder."""
    paths = (
        [task.workflow_path] if isinstance(task, WorkflowTask) else [each.workflow for each in task.uses[-1:]]
    )
    return all(visit.may(Role.VIEWER, each.partition("/")[0]) for each in paths)


async def workflow_page(visit: Visit) -> web.StreamResponse:
    query, folder = visit.request.query, _folder(visit)
    name, workflow = _named("workflow", visit.request.match_info["name"], folder.workflows)
    path = f"{folder.name}/{name}"
    body: Worklet = workflow
    if "worklet" in query:
        inner = (t for t in workflow.all_tasks() if isinstance(t, Enclosing) and _may_open(visit, t))
        worklets = Names((t.task_name, t.body) for t in inner)
        _, body = _named("worklet", query["worklet"], worklets)
    run, tasks = await _run(visit, [path])
    kept = {"run": str(run.id)} if run and "run" in query else {}
    diagram = workflow_diagram(path, body, tasks)
    if body is not workflow:
        diagram.boxes[0].kind = "worklet"
    for box, task in zip(diagram.boxes[1:], body.tasks, strict=True):
        if isinstance(task, Enclosing) and _may_open(visit, task):
            box.href = _address(visit, "workflows", path, worklet=task.task_name, **kept)
        elif isinstance(task, SessionTask):
            mapping = full_path(task.session)
            of_run = {"run": str(run.id), "session": str(task.task_name)} if run else {}
            if visit.may(Role.VIEWER, mapping.partition("/")[0]):
                box.href = _address(visit, "mappings", mapping, **of_run)
    return visit.page(
        "designs/workflow.html",
        path=path,
        description=body.description,
        worklet=query.get("worklet"),
        whole=_address(visit, "workflows", path, **kept),
        svg=await _drawn(diagram),
        run=run,
        is_service=workflow.service is not None,
    )


async def diagram_css(_: Visit) -> web.StreamResponse:
    return web.Response(text=stylesheet(), content_type="text/css")


async def _drawn(diagram: Diagram) -> Markup:
    return Markup(await asyncio.to_thread(draw, diagram))  # ElementTree has escaped it.


def _address(visit: Visit, section: str, path: str, /, **query: str) -> str:
    return f"{visit.root}/designs/{section}/{quote(path)}{'?' if query else ''}{urlencode(query)}"


def _folders(visit: Visit) -> Names[Folder]:
    return Names(
        (name, each) for name, each in visit.hub.project.folders.items() if visit.may(Role.VIEWER, name)
    )


def _folder(visit: Visit) -> Folder:
    name = visit.request.match_info["folder"]
    visit.require(Role.VIEWER, name)
    return _named("folder", name, _folders(visit))[1]


def _named(what: str, name: str, known: Mapping[str, D | None]) -> tuple[str, D]:
    names = Names(known.items())
    if (found := names.get(name)) is None:
        raise UsageError(unknown(what, name, known))
    return str(names.spelling(name)), found


async def _run(visit: Visit, workflows: Iterable[str]) -> Shown:
    """The run that is asked for, or else the latest of these workflows."""
    paths, asked = list(dict.fromkeys(workflows)), visit.request.query.get("run")
    condition = f"workflow IN ({', '.join('?' * len(paths))})"
    async with History(visit.hub.project) as history:
        runs: list[Run] = []
        if paths and asked is None:
            runs = await history.where(f"{condition} ORDER BY id DESC LIMIT 1", *paths)
        elif paths and asked and asked.isdecimal() and len(asked) < 19:
            runs = await history.where(f"{condition} AND id = ?", *paths, int(asked))
        if asked is not None and not runs:
            raise UsageError(f"the history has no run {asked} of this design; the monitor lists what it has")
        return Shown(runs[0], await history.tasks(runs[0])) if runs else Shown(None, [])


ROUTES = [
    Route("GET", "/designs", index),
    Route("GET", "/designs/diagram.css", diagram_css),
    Route("GET", "/designs/mappings/{folder}/{name}", mapping_page),
    Route("GET", "/designs/workflows/{folder}/{name}", workflow_page),
]
