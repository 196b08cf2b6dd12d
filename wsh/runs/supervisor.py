"""Starts, stops, recovers and reports a project's runs on behalf of the hub."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import replace

import structlog

from runtime.errors import WshError
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.logs import LogLine, read_log
from runtime.repository.runs import HANDED_OVER, MAX_RECOVERIES, History
from runtime.repository.runs_continuous import ContinuousRuns
from runtime.repository.runs_queue import RunQueue
from runtime.repository.runs_records import AlreadyRunningError, Origin, Run, RunStateError
from runtime.repository.runs_workers import Worker
from runtime.repository.schedules import Schedules
from runtime.workflow.continuous import ContinuousWorkflow
from runtime.workflow.records import RunRequest, Status, TaskRun
from runtime.workflow.sessions import RunOptions
from wsh.runs.membership import Membership, worker_name
from wsh.runs.processes import RunProcesses
from wsh.runs.requests import (
    check_request,
    overridden,
    running_task,
    task_path,
)

_CLAIM_SECONDS = 0.25
_WATCH_SECONDS = 1.0
_PRUNE_SECONDS = 3600.0
_LONGEST_POLL = 0.5

log = structlog.get_logger()


class Supervisor:
    """A workflow is a FolderWorkflow or its path. A task is its path, such as `worklet.session`.

    All control goes through the repository, so it works from any replica. Only one that `executes` is a worker.
    """

    def __init__(self, project: Project, executes: bool = True) -> None:
        self._project = project
        self.name = worker_name() if executes else ""
        self.history = History(project, self.name)
        self._membership = Membership(self.history) if executes else None
        self._queue = RunQueue(self.history)
        self._nudge = asyncio.Event()
        self._processes = RunProcesses(self.history, self._nudge)
        self._closing = False
        self._watcher: asyncio.Task[None] | None = None
        self._retention: asyncio.Task[None] | None = None
        self.streams = {
            each.path: ContinuousWorkflow(project, each, self.name)
            for each in project.workflows()
            if executes and each.definition.schedule.continuous
        }
        """This process's part in the continuous workflows, which `open` starts and `close` stops."""

    async def open(self) -> None:
        """A worker also recovers the runs that the last one left unfinished."""
        if not self._membership:
            return
        try:
            await self._membership.join()
            await self._recover_terminated()
        except WshError as error:  # Services need no history, and the watcher tries again.
            log.warning("the run history cannot be read", error=str(error))
        self._membership.open()
        for stream in self.streams.values():
            stream.start()
        self._watcher = asyncio.create_task(self._watch())
        self._retention = asyncio.create_task(self._apply_retention())

    def use(self, project: Project) -> None:
        """Takes a reloaded project. Runs under way keep theirs, and `streams` is left to the scheduler."""
        self._project = self.history.project = project

    async def close(self) -> None:
        """Hands this worker's runs over to the others."""
        self._closing = True
        self._nudge.set()
        if self._membership:
            await self._membership.stop_offering()
        if self._retention:
            self._retention.cancel()
            await asyncio.wait([self._retention])
        if self._watcher:
            await self._watcher
        await asyncio.gather(self._processes.close(), *(each.stop() for each in self.streams.values()))
        if self._membership:
            await self._membership.close()
        await self.history.connection.close()

    async def start(self, workflow: FolderWorkflow | str, request: RunRequest) -> Run:
        """Returns once it is queued. Raises AlreadyRunningError, UnknownTaskError or ParameterError."""
        chosen = self._workflow(workflow)
        await asyncio.to_thread(check_request, self._project, chosen, RunOptions(request=request))
        if await self._is_kept_running(chosen):
            return await ContinuousRuns(self.history, chosen).start(request)
        run = await self.history.admit(chosen, request, Origin.HUB)
        self._nudge.set()
        return run

    async def stop(self, run: Run, task: str | None = None, abort: bool = False) -> None:
        """Returns once it is ordered; `wait` tells the end. Raises RunStateError or UnknownTaskError."""
        await self.history.order(run, task and await running_task(self.history, run, task), abort=abort)

    async def recover(self, run: Run, request: RunRequest | None = None) -> Run:
        """Goes on under the same id, with any parameters and user of `request` in place of the run's own.

        Raises RunStateError, AlreadyRunningError or ParameterError.
        """
        run = await self.history.find(None, run.id)
        run = replace(run, request=overridden(run.request, request), origin=Origin.HUB, recoveries=0)
        workflow, options = self._workflow(run.workflow), RunOptions(run.parameters, request=run.request)
        await asyncio.to_thread(check_request, self._project, workflow, options)
        if await self._is_kept_running(workflow):
            return await ContinuousRuns(self.history, workflow).start(run.request, run)
        run = await self.history.readmit(run)
        self._nudge.set()
        return run

    async def workers(self) -> list[Worker]:
        """The living ones, by name."""
        return await self.history.workers()

    async def era(self) -> str:
        """Changes only when a worker starts while no other is alive. Empty if this process is no worker."""
        return await self._membership.join() if self._membership else ""

    async def retire(self, workflow: FolderWorkflow) -> None:
        """Ends this process's part in a continuous workflow that has been switched off."""
        await self.streams.pop(workflow.path).stop()
        await ContinuousRuns(self.history, workflow).forget()

    async def wait(self, run: Run, task: str | None = None) -> Run:
        """Until the run ends or is suspended, or until `task` ends. Gives the run as it is then."""
        path = task and task_path(self._workflow(run.workflow), task)
        pause = 0.02
        while not (run := await self.history.find(None, run.id)).status.ended:
            if path and any(each.path == path and each.status.ended for each in await self.tasks(run)):
                break
            await asyncio.sleep(pause := min(pause * 1.2, _LONGEST_POLL))
        return run

    async def find(
        self, workflow: FolderWorkflow | str, run_id: int | None = None, instance: str | None = None
    ) -> Run:
        """The latest that fits. Raises UnknownRunError."""
        return await self.history.find(self._workflow(workflow).path, run_id or None, instance or None)

    async def runs(self, workflow: FolderWorkflow | str | None = None, limit: int = 20) -> list[Run]:
        """Newest first."""
        return await self.history.latest(self._workflow(workflow).path if workflow else None, limit=limit)

    async def active(self) -> list[Run]:
        """Those that have not ended, in any process, oldest first."""
        return await self.history.active()

    async def tasks(self, run: Run) -> list[TaskRun]:
        """Those that have started, in that order, with a running session's counts so far."""
        return await self.history.tasks(run)

    async def log(self, run: Run, task: str | None = None, after: int = 0) -> list[LogLine]:
        """The lines whose number is above `after`. The log is whole by the time that the run has ended."""
        return await read_log(self.history.connection, run, task, after)

    def _workflow(self, workflow: FolderWorkflow | str) -> FolderWorkflow:
        return self._project.workflow(workflow) if isinstance(workflow, str) else workflow

    async def _is_kept_running(self, workflow: FolderWorkflow) -> bool:
        """A continuous workflow that is switched off runs once, as any other does."""
        schedule = workflow.definition.schedule
        if not schedule.continuous:
            return False
        store = Schedules(self._project)
        try:
            state = (await store.all()).get(workflow.path.casefold())
        finally:
            await store.close()
        return state.on if state and state.enabled == schedule.enabled else schedule.enabled

    async def _apply_retention(self) -> None:
        """Apart from the watcher, since it may wait for a publication."""
        while True:
            await asyncio.sleep(_PRUNE_SECONDS)
            if any(each.sections.get("topics") for each in self._project.folders.values()):
                from wsh.topics.retention import apply_all_retention

                await apply_all_retention(self._project)

    async def _watch(self) -> None:
        looks_at, prunes_at, failing = time.monotonic() + _WATCH_SECONDS, 0.0, False
        while not self._closing:
            self._nudge.clear()
            try:
                if time.monotonic() > looks_at:
                    looks_at = time.monotonic() + _WATCH_SECONDS
                    await self._recover_terminated()
                    if time.monotonic() > prunes_at and not await self.history.prune():
                        prunes_at = time.monotonic() + _PRUNE_SECONDS
                for run in await self._queue.claim(self._processes.room):
                    self._processes.launch(run)
                failing = False
            except WshError as error:
                if not failing:
                    log.warning("the run history cannot be read", error=str(error))
                failing = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._nudge.wait(), _WATCH_SECONDS if failing else _CLAIM_SECONDS)

    async def _recover_terminated(self) -> None:
        """Those that ended while no worker was there for them to fail over to."""
        history = self.history
        await history.active()
        for run in await history.where(
            "status = ? AND origin = ? AND (recoveries < ? OR error = ?) ORDER BY id",
            *(Status.TERMINATED.value, Origin.HUB.value, MAX_RECOVERIES, json.dumps(HANDED_OVER)),
        ):
            if not (again := history.recovery_of(run, run.error)):
                continue
            # A later run has done the same work, which recovery would repeat.
            if self._workflow(run.workflow).definition.concurrent != "always" and await history.where(
                "workflow = ? AND instance = ? AND id > ? LIMIT 1",
                *(run.workflow, run.request.instance.casefold(), run.id),
            ):
                continue
            with suppress(AlreadyRunningError, RunStateError):
                await history.readmit(again)
                log.info("recovering a run whose process died", workflow=run.workflow, run=run.id)
