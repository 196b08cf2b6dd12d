"""Keeps a continuous workflow running beside the hub."""

import asyncio
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import structlog
import uvloop

from runtime.errors import WshError
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.runs import History
from runtime.repository.runs_continuous import ContinuousRuns
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Run
from runtime.workflow import records
from runtime.workflow.records import Recorder, RunEndedError
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions

STOP_SECONDS = 20.0
_SHORTEST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Status:
    running: bool = False
    error: str | None = None
    failures: int = 0
    messages: int = 0
    rejects: int = 0
    commits: int = 0
    timed_commits: int = 0
    commit_seconds: float = 0.0
    lag_seconds: float = 0.0


class ContinuousWorkflow:
    """It has a thread and an event loop of its own, so its batches never block the hub's loop."""

    def __init__(self, project: Project, workflow: FolderWorkflow, worker: str) -> None:
        self._project = project
        self._workflow = workflow
        self._worker = worker
        self._repeater: _Repeater | None = None

    @property
    def status(self) -> Status:
        return self._repeater.status if self._repeater else Status()

    def start(self) -> None:
        """Goes on with a run that another worker left unfinished, if there is one."""
        previous = self._repeater.run if self._repeater else None
        self._repeater = _Repeater(self._project, self._workflow, self._worker, self.status, previous)

    async def reload(self, project: Project, workflow: FolderWorkflow) -> None:
        """Commits what has been read and goes on as `workflow`. One that has been halted stays so."""
        self._project, self._workflow = project, workflow
        if self._repeater:
            await self.stop()
            self.start()

    async def stop(self) -> None:
        """Commits what has been read. Past the deadline the work is left to roll back."""
        if repeater := self._repeater:
            repeater.leave()
            await asyncio.to_thread(repeater.thread.join, STOP_SECONDS)
            if repeater.thread.is_alive():
                repeater.log.warning("the workflow did not stop in time; its open transaction will roll back")


class _Repeater:
    """Runs the workflow whenever the repository gives this worker a turn. A run that fails is recovered."""

    def __init__(
        self, project: Project, workflow: FolderWorkflow, worker: str, so_far: Status, previous: Run | None
    ) -> None:
        self.log = structlog.get_logger().bind(workflow=workflow.path)
        self.run = previous
        self._project = project
        self._workflow = workflow
        self._history = History(project, worker)
        self._runs = ContinuousRuns(self._history, workflow)
        self._recorded: RecordedRun | None = None
        # asyncio's own loop takes 256 KB for each read and gives most back, which fragments the heap for hours.
        self._loop = uvloop.new_event_loop()
        self._leaving = asyncio.Event()
        self._began = datetime.now(UTC)
        # One attribute, so that the hub's thread never sees a run counted twice.
        self._state: tuple[Status, WorkflowRun | None] = replace(so_far, running=False, error=None), None
        self.thread = threading.Thread(target=self._main, name=workflow.path, daemon=True)
        self.thread.start()

    @property
    def status(self) -> Status:
        before, run = self._state
        if run is None:
            return before
        # A recovery also lists the tasks that earlier attempts finished, and those are counted already.
        summaries = [
            task.summary for task in list(run.tasks.values()) if task.summary and task.started >= self._began
        ]
        return Status(
            running=run.outage is None,
            error=run.outage,
            failures=before.failures,
            messages=before.messages + sum(sum(list(each.read.values())) for each in summaries),
            rejects=before.rejects + sum(each.rejected for each in summaries),
            commits=before.commits + sum(each.commits for each in summaries),
            timed_commits=before.timed_commits + sum(each.timed_commits for each in summaries),
            commit_seconds=before.commit_seconds + sum(each.commit_seconds for each in summaries),
            lag_seconds=before.lag_seconds + sum(each.lag_seconds for each in summaries),
        )

    def leave(self) -> None:
        def leave() -> None:
            self._leaving.set()
            if self._recorded:
                self._recorded.leaving = True
            if run := self._state[1]:
                run.stop()

        with suppress(RuntimeError):  # Its loop has ended already.
            self._loop.call_soon_threadsafe(leave)

    def _main(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._repeat())

    async def _repeat(self) -> None:
        pause = _SHORTEST_PAUSE
        async with self._history:
            while not self._leaving.is_set():
                before, failure = self.status, None
                try:
                    if not (run := await self._runs.take(self.run)):
                        await self._rest(_SHORTEST_PAUSE)
                        continue
                    await self._once(run)
                except Exception as error:
                    failure = str(error) if isinstance(error, WshError) else "internal error; see the log"
                    self.log.error("workflow failed", error=failure, exc_info=not isinstance(error, WshError))
                after = replace(
                    self.status, running=False, error=failure, failures=before.failures + bool(failure)
                )
                self._state = after, None
                pause = _SHORTEST_PAUSE if after.commits > before.commits else min(pause * 2, _LONGEST_PAUSE)
                await self._rest(pause)

    async def _rest(self, seconds: float) -> None:
        """A start through any replica cuts it short."""
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), _POLL_SECONDS)
                return
            with suppress(WshError):
                if await self._runs.is_queued():
                    return

    async def _once(self, run: Run) -> None:
        self.run = run
        recorded = self._recorded = RecordedRun(self._history, run)
        recorded.leaving = self._leaving.is_set()
        try:
            await recorded.execute(lambda recorder: self._prepare(run, recorder))
        except RunEndedError as ended:
            began = self._state[1] is not None
            left = recorded.leaving and ended.status is records.Status.STOPPED
            if began and not (left or recorded.halted):
                raise
        finally:
            await self._history.release(run)

    def _prepare(self, run: Run, recorder: Recorder) -> WorkflowRun:
        options = RunOptions(run.parameters, request=run.request)
        running = WorkflowRun(self._project, self._workflow, options, recorder)
        self._began = datetime.now(UTC)
        self._state = self._state[0], running
        if self._leaving.is_set():
            running.stop()
        return running
