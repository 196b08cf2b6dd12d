"""Executes a run on the record: its progress goes to the history, and its orders come from there."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import structlog

from runtime.contracts.database import bind
from runtime.errors import OutageError, WshError
from runtime.repository.logs import RunLog, current_log
from runtime.repository.runs import HANDED_OVER, History, fence, is_current, taken_away
from runtime.repository.runs_records import Origin, Run, summary_text, task_text
from runtime.repository.workflow_variables import merge_variables, saved_variables
from runtime.workflow.records import Recorder, RunEndedError, Status, TaskRun

if TYPE_CHECKING:
    from runtime.workflow.runner import WorkflowRun

BEAT_SECONDS = 0.25
_COUNTS_SECONDS = 1.0
"""Each write of them waits for the disk, and holds up the commits of a target on the same one."""
_OUTAGE_SECONDS = 60.0
_THIS_ATTEMPT = "id = ? AND attempt = ?"
_FORGET_TASK = "DELETE FROM wsh_task_runs WHERE run = ? AND path = ?"


class RecordedRun(Recorder):
    def __init__(self, history: History, run: Run) -> None:
        self.run = run
        self.run_id = run.id
        self.token = run.token
        self.attempt = run.attempt
        self.leaving = False
        """Its worker has stopped it in order to leave, so it is to be recovered."""
        self.halted = False
        """Someone has ordered the whole run to stop or abort."""
        self._history = history
        self._connection = history.connection
        self._instance = str(history.project.name), run.workflow, run.request.instance.casefold()
        self._lines = RunLog(history.connection, run)
        self._log = structlog.get_logger().bind(workflow=run.workflow)
        self._counts: dict[str, str | None] = {}
        self._counts_due = 0.0
        self._obeyed: set[tuple[str, int]] = set()
        self._work: asyncio.Task[None] | None = None
        self._abandoned = False

    async def execute(self, prepare: "Callable[[Recorder], WorkflowRun]") -> None:
        """Runs what `prepare` makes and records how it ended. Raises as `WorkflowRun.run` does."""
        token = current_log.set(self._lines)
        try:
            await self._begin()
            try:
                await self._watched(prepare(self))
            except Exception as error:
                known = isinstance(error, WshError)
                status = error.status if isinstance(error, RunEndedError) else Status.FAILED
                if self.leaving and status is Status.STOPPED and not self.halted:
                    await self._end(Status.TERMINATED, HANDED_OVER)
                elif (
                    self._abandoned and self.run.origin is Origin.HUB
                ):  # It fails over once this process ends.
                    with suppress(WshError):
                        await self._lines.flush()
                else:
                    await self._end(status, str(error) if known else "internal error; see the process's log")
                raise
            await self._end(Status.SUCCEEDED, "")
        finally:
            current_log.reset(token)

    def abandon(self) -> None:
        """Rolls back open work, and leaves the record as the death of the process would."""
        self._abandoned = True
        if self._work:
            self._work.cancel()

    async def earlier_tasks(self) -> list[TaskRun]:
        return await self._history.recorded_tasks(self.run) if self.run.attempt > 1 else []

    async def task_changed(self, task: TaskRun) -> None:
        await self._patiently(lambda: self._save(task))

    async def confirm(self) -> None:
        async def ask() -> None:
            if not await self._history.where(is_current(self.run)):
                raise taken_away(self.run)

        await self._patiently(ask)

    async def forget_tasks(self, paths: list[str]) -> None:
        async def forget() -> None:
            async with self._connection.transaction() as database:
                await fence(database, self.run)
                for path in paths:
                    await database.execute(bind(_FORGET_TASK), self.run.id, path)

        await self._patiently(forget)

    async def persistent_values(self) -> dict[str, Any]:
        return await saved_variables(self._history, self.run.workflow, self.run.request.instance)

    async def save_persistent_values(self, values: dict[str, Any]) -> None:
        async def save() -> None:
            async with self._connection.transaction(alone=True) as database:
                await fence(database, self.run)
                await merge_variables(database, self._instance, values)

        await self._patiently(save)

    async def _patiently(self, work: Callable[[], Awaitable[None]]) -> None:
        gives_up_at = time.monotonic() + _OUTAGE_SECONDS
        while not self._abandoned:
            try:
                return await work()
            except OutageError:
                if time.monotonic() > gives_up_at:
                    raise
                await asyncio.sleep(1)
        raise asyncio.CancelledError

    async def _save(self, task: TaskRun) -> None:
        if task.status.ended:  # Whoever waits for the task reads its log next.
            await self._lines.flush()
        task = replace(task, notes=task.notes | {"attempt": self.run.attempt})
        async with self._connection.transaction() as database:
            await fence(database, self.run)
            key = self.run.id, task.path
            await database.execute(bind(_FORGET_TASK), *key)
            await database.execute(
                bind("INSERT INTO wsh_task_runs VALUES (?, ?, ?, ?)"),
                *(*key, task_text(task), summary_text(task.summary)),
            )

    async def _begin(self) -> None:
        if not await self._claim(Status.WAITING):
            raise RunEndedError(Status.STOPPED, f"run {self.run.id} was stopped before it began")
        event = "run recovering" if self.run.attempt > 1 else "run started"
        self._note("info", event, user=self.run.request.user, worker=self.run.worker)

    async def _claim(self, before: Status) -> int:
        return await self._connection.execute(
            "UPDATE wsh_workflow_runs SET status = 'running', ended = NULL, error = '\"\"'"
            f" WHERE {_THIS_ATTEMPT} AND status = ?",
            *(self.run.id, self.run.attempt, before.value),
        )

    async def _end(self, status: Status, error: str) -> None:
        self._note("info" if status is Status.SUCCEEDED else "error", f"run {status}", error=error)
        with suppress(WshError):
            await self._lines.flush()
        try:
            await self._history.end(self.run, status, error)
        except OutageError:  # The connection may only have gone stale.
            await self._history.end(self.run, status, error)
        with suppress(WshError):
            await self._history.prune()

    def _note(self, level: str, event: str, **fields: str) -> None:
        given = {name: value for name, value in fields.items() if value}
        self._lines.add(level, {"event": event, "run": self.run.id, **given})

    async def _watched(self, running: "WorkflowRun") -> None:
        work = self._work = asyncio.create_task(running.run())
        failing = False
        try:
            while not (await asyncio.wait([work], timeout=BEAT_SECONDS))[0]:
                try:
                    await self._beat(running)
                    failing = False
                except WshError as error:
                    if not failing:
                        self._log.warning("the run's history is behind; trying again", error=str(error))
                    failing = True
        finally:
            work.cancel()
            await asyncio.wait([work])
        if self._abandoned:
            if not work.cancelled():
                work.exception()
            raise RunEndedError(Status.TERMINATED, "interrupted before it ended")
        work.result()

    async def _beat(self, running: "WorkflowRun") -> None:
        rows = await self._connection.fetch(
            "SELECT status, task, aborts FROM wsh_workflow_runs LEFT JOIN wsh_run_orders ON run = id"
            f" WHERE {is_current(self.run)} ORDER BY aborts"
        )
        if not rows:
            self.abandon()  # It was taken for dead.
            return
        if rows[0][0] == Status.TERMINATED:
            await self._claim(Status.TERMINATED)
        for _, task, aborts in rows:
            if task is not None and (task, aborts) not in self._obeyed:
                self._obeyed.add((task, aborts))
                self.halted = self.halted or not task
                self._note("info", "abort ordered" if aborts else "stop ordered", task=task)
                (running.abort if aborts else running.stop)(task or None)
        if time.monotonic() >= self._counts_due:
            await self._store_counts(running)
        await self._lines.flush()

    async def _store_counts(self, running: "WorkflowRun") -> None:
        for task in list(running.tasks.values()):
            if not task.status.ended and (counts := summary_text(task.summary)) != self._counts.get(
                task.path
            ):
                async with self._connection.transaction() as database:
                    await fence(database, self.run)
                    counted = bind("UPDATE wsh_task_runs SET summary = ? WHERE run = ? AND path = ?")
                    await database.execute(counted, counts, self.run.id, task.path)
                self._counts[task.path] = counts
                self._counts_due = time.monotonic() + _COUNTS_SECONDS
