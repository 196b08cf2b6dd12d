"""The process of one run that a worker has claimed: `python -m wsh.startup wsh.runs.worker WORKER RUN ATTEMPT`.

The project arrives on standard input.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from functools import partial

import uvloop

from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Run
from runtime.workflow.records import Recorder
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from wsh.catalog import REGISTRY
from wsh.logs import configure_logs
from wsh.runs.processes import LEAVING_SECONDS, TOLD_TO_LEAVE
from wsh.runs.snapshot import unpack
from wsh.startup import started


def _prepare(project: Project, run: Run, recorder: Recorder) -> WorkflowRun:
    options = RunOptions(run.parameters, request=run.request)
    return WorkflowRun(project, project.workflow(run.workflow), options, recorder)


async def _work(project: Project, worker: str, run_id: int, attempt: int) -> int:
    loop = asyncio.get_running_loop()
    # The hub holds the other end of standard input, so that ends when the hub does, however it does.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    async with History(project, worker) as history:
        run = await history.find(None, run_id)
        if run.attempt != attempt:
            return 0
        async with history.connection.transaction(alone=True) as database:
            await history.hold(database, run, "worker")
        recorded = RecordedRun(history, run)

        def leave() -> None:
            recorded.leaving = True
            loop.remove_reader(lifeline)
            signal.alarm(LEAVING_SECONDS)
            recorded.abandon()

        loop.add_reader(lifeline, leave)
        loop.add_signal_handler(signal.SIGTERM, leave)
        with suppress(WshError):  # It is in the history.
            await recorded.execute(partial(_prepare, project, run))
        return TOLD_TO_LEAVE if recorded.leaving else 0


def main(worker: str, run_id: str, attempt: str) -> int:
    configure_logs()
    project = unpack(sys.stdin.buffer, REGISTRY)
    started()
    return uvloop.run(_work(project, worker, int(run_id), int(attempt)))
