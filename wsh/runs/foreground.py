"""A run in the process of `wsh run`, on the record like any other."""

import asyncio
import signal
from dataclasses import replace
from typing import Any

from runtime.model.project import FolderWorkflow, Project
from runtime.repository.audit import Entry, audit, local_user
from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Origin, Run
from runtime.repository.workflow_variables import saved_variables
from runtime.workflow.records import Recorder
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from wsh.runs.requests import overridden


async def run_here(
    project: Project, workflow: FolderWorkflow, options: RunOptions, *, recover: bool
) -> tuple[Run, WorkflowRun]:
    """Raises unless it succeeds."""
    async with History(project) as history:
        run = None
        if recover:
            run = await history.find(workflow.path, instance=options.request.instance)
            options = replace(
                options,
                parameters={**run.parameters, **options.parameters},
                request=overridden(run.request, options.request),
            )
        # A mistyped command is no run, and must not come between a failed run and its recovery.
        running = WorkflowRun(project, workflow, replace(options, idle=None), Recorder())
        asked = options
        if run:
            run = replace(run, request=options.request, parameters=options.parameters, origin=Origin.COMMAND)
            run = await history.readmit(run)
        else:
            run = await history.admit(workflow, options.request, Origin.COMMAND, options.parameters)
            options = replace(options, parameters=run.parameters, request=run.request)
        # Now, since the run may last for days or be killed.
        action = "recover" if run.attempt > 1 else "start"
        await audit(project, Entry(local_user(), action, f"{workflow.path} run {run.id}"))

        def prepare(recorder: Recorder) -> WorkflowRun:
            nonlocal running
            running = WorkflowRun(project, workflow, options, recorder, tried=options == asked)
            _obey_signals(running)
            return running

        await RecordedRun(history, run).execute(prepare)
        return run, running


async def rehearse_here(project: Project, workflow: FolderWorkflow, options: RunOptions) -> WorkflowRun:
    """Off the record, so that it neither keeps a real run out nor can be recovered as one."""
    async with History(project) as history:
        saved = await saved_variables(history, workflow.path, options.request.instance)
    running = WorkflowRun(project, workflow, options, _Remembering(saved))
    _obey_signals(running)
    await running.run()
    return running


class _Remembering(Recorder):
    def __init__(self, saved: dict[str, Any]) -> None:
        self._saved = saved

    async def persistent_values(self) -> dict[str, Any]:
        return self._saved


def _obey_signals(running: WorkflowRun) -> None:
    loop = asyncio.get_running_loop()

    def stop(number: int) -> None:
        running.stop()
        # A second signal ends the process at once, which is safe: only commits count.
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop, number)
    loop.add_signal_handler(signal.SIGQUIT, running.abort)
