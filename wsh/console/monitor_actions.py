"""What the monitor's buttons do."""

import structlog
from aiohttp import web

from runtime.errors import UsageError
from runtime.repository.roles import Role
from runtime.workflow.records import Argument, RunRequest
from wsh.console.monitor_access import defined_workflow, named_run, named_workflow
from wsh.console.visit import SUBJECT, Visit
from wsh.runs.requests import task_path

log = structlog.get_logger()


async def start(visit: Visit) -> web.StreamResponse:
    workflow = named_workflow(visit, Role.OPERATOR)
    task = _field(visit, "task")
    path = task_path(workflow, task) if task else None
    alone = _field(visit, "extent") == "only"
    if alone and not path:
        raise UsageError("no task is chosen to run alone; choose one")
    request = RunRequest(
        instance=_field(visit, "instance"),
        arguments=_arguments(_field(visit, "parameters")),
        from_task=None if alone else path,
        only_task=path if alone else None,
        user=visit.user.name,
        trusted=visit.may(Role.ADMIN, workflow.folder.name),
    )
    run = await visit.hub.supervisor.start(workflow, request)
    visit.request[SUBJECT] = f"{workflow.path} run {run.id}" + f" task {path}" * bool(path)
    log.info("start requested", workflow=workflow.path, user=visit.user.name, run=run.id)
    return visit.redirect(f"/monitor/runs/{run.id}", f"Started {workflow.path}.")


async def stop(visit: Visit) -> web.StreamResponse:
    run, order = await named_run(visit, Role.OPERATOR), visit.request.match_info["order"]
    named = _field(visit, "task")
    task = task_path(defined_workflow(visit, run.workflow), named) if named else None
    visit.request[SUBJECT] += f" task {task}" * bool(task)
    await visit.hub.supervisor.stop(run, task, abort=order == "abort")
    log.info(f"{order} requested", workflow=run.workflow, user=visit.user.name, run=run.id)
    return visit.redirect(f"/monitor/runs/{run.id}", f"Asked {task or f'run {run.id}'} to {order}.")


async def recover(visit: Visit) -> web.StreamResponse:
    run = await named_run(visit, Role.OPERATOR)
    folder = defined_workflow(visit, run.workflow).folder.name
    request = RunRequest(user=visit.user.name, trusted=visit.may(Role.ADMIN, folder))
    await visit.hub.supervisor.recover(run, request)
    log.info("recover requested", workflow=run.workflow, user=visit.user.name, run=run.id)
    return visit.redirect(f"/monitor/runs/{run.id}", f"Recovering run {run.id}.")


async def switch_schedule(visit: Visit) -> web.StreamResponse:
    workflow, order = named_workflow(visit, Role.OPERATOR), visit.request.match_info["order"]
    scheduler = visit.hub.scheduler
    await (scheduler.schedule if order == "schedule" else scheduler.unschedule)(workflow)
    log.info(f"{order} requested", workflow=workflow.path, user=visit.user.name)
    return visit.redirect("/monitor/workflows", f"{order.title()}d {workflow.path}.")


def _field(visit: Visit, name: str) -> str:
    return str(visit.form.get(name, "")).strip()


def _arguments(text: str) -> tuple[Argument, ...]:
    arguments = []
    for number, line in enumerate(text.splitlines(), 1):
        name, equals, value = line.partition("=")
        if equals and name.strip():
            arguments.append(Argument(name.strip(), value.strip()))
        elif line.strip():
            raise UsageError(f"line {number} of the parameters is not NAME=VALUE; correct it")
    return tuple(arguments)
