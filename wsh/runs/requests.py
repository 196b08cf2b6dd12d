"""Checks what a caller asks of a run, before the run exists."""

from dataclasses import replace

from runtime.errors import UsageError, WshError
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.runs import History
from runtime.repository.runs_records import Run, RunStateError
from runtime.workflow.records import Recorder, RunRequest
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions


class UnknownTaskError(UsageError):
    """The workflow has no such task."""


class ParameterError(UsageError):
    """A parameter file or a parameter's value is missing, wrong or not allowed."""


def task_path(workflow: FolderWorkflow, task: str) -> str:
    """As the workflow spells it. Raises UnknownTaskError."""
    paths = Names((str(each.task_name), str(each.task_name)) for each in workflow.definition.all_tasks())
    if task not in paths:
        raise UnknownTaskError(f"{workflow.path}: {unknown('task', task, paths)}")
    return paths[task]


async def running_task(history: History, run: Run, task: str) -> str:
    """Its path. Raises UnknownTaskError or RunStateError."""
    path = task_path(history.project.workflow(run.workflow), task)
    if not any(each.path == path and not each.status.ended for each in await history.tasks(run)):
        raise RunStateError(f"task {path} of run {run.id} is not running")
    return path


def check_request(project: Project, workflow: FolderWorkflow, options: RunOptions) -> None:
    """Plans every session, so call it off the hub's loop."""
    for task in filter(None, (options.request.from_task, options.request.only_task)):
        task_path(workflow, task)
    try:
        WorkflowRun(project, workflow, options, Recorder())
    except WshError as error:
        if workflow.definition.service:
            raise
        raise ParameterError(str(error)) from None


def overridden(request: RunRequest, overrides: RunRequest | None) -> RunRequest:
    """The request of a recovery: the run's own, with the parameters and the user that `overrides` gives."""
    if overrides is None:
        return request
    if overrides.parameter_file or overrides.parameter_text:
        request = replace(
            request, parameter_file=overrides.parameter_file, parameter_text=overrides.parameter_text
        )
    elif not overrides.arguments:
        return replace(request, user=overrides.user or request.user)
    again = {(each.name.casefold(), each.scope.casefold()) for each in overrides.arguments}
    kept = [each for each in request.arguments if (each.name.casefold(), each.scope.casefold()) not in again]
    return replace(
        request,
        arguments=(*kept, *overrides.arguments),
        user=overrides.user or request.user,
        trusted=request.trusted and overrides.trusted,
    )
