"""Which run a request means."""

from contextlib import suppress

from runtime.model.project import FolderWorkflow
from runtime.repository.runs_records import Run, UnknownRunError
from runtime.workflow.records import Status, TaskRun
from wsdl.batch.codes import ErrorCode
from wsh.hub.batch.refusals import RefusalError
from wsh.runs.supervisor import Supervisor

_RUNS_SEARCHED = 100


async def candidates(
    supervisor: Supervisor, workflow: FolderWorkflow, run_id: int = 0, instance: str = "", task: str = ""
) -> list[Run]:
    """Those that are going, then the others, each newest first. Raises UnknownRunError."""
    run_id = max(run_id, 0)
    if instance.casefold() == workflow.name.casefold():  # Some clients send this for "no instance".
        with suppress(UnknownRunError):
            return [await supervisor.find(workflow, run_id, instance)]
        instance = ""
    latest = await supervisor.find(workflow, run_id, instance)
    if run_id:
        return [latest]
    recent = await supervisor.runs(workflow, _RUNS_SEARCHED) if task else []
    runs = {each.id: each for each in (latest, *recent, *await supervisor.active())}
    fitting = [
        run
        for run in runs.values()
        if run.workflow == workflow.path
        and (not instance or run.request.instance.casefold() == instance.casefold())
        and (not task or _may_reach(run, task))
    ]
    return sorted(fitting or [latest], key=lambda run: (run.status.ended, -run.id))


async def task_run(
    supervisor: Supervisor, workflow: FolderWorkflow, path: str, run_id: int = 0, instance: str = ""
) -> tuple[Run, TaskRun]:
    """In the run that is going, or else the last in which the task ran."""
    for run in await candidates(supervisor, workflow, run_id, instance, path):
        if task := next((each for each in await supervisor.tasks(run) if each.path == path), None):
            return run, task
        if not run.status.ended:  # An earlier run's result would pass for this one's.
            kind = next(each.kind for each in workflow.definition.all_tasks() if each.task_name == path)
            return run, TaskRun(path, kind, Status.WAITING, run.started)
    raise RefusalError(ErrorCode.NO_RUN, f"the history has no such run of task {path} of {workflow.path}")


def _may_reach(run: Run, task: str) -> bool:
    if not run.request.only_task:
        return True
    only, wanted = f"{run.request.only_task}.".casefold(), f"{task}.".casefold()
    return only.startswith(wanted) or wanted.startswith(only)
