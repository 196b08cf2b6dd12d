"""The history of runs: who may start, who is alive, and what each has done."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import structlog

from runtime.contracts.database import Database, bind
from runtime.errors import FencedError
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.runs_records import (
    ACTIVE,
    RUN_COLUMNS,
    AlreadyRunningError,
    Origin,
    Run,
    RunStateError,
    UnknownRunError,
    read_run,
    read_task,
    request_text,
    stamp,
)
from runtime.repository.runs_schema import HistoryConnection
from runtime.repository.runs_workers import Worker, is_held, living_workers
from runtime.workflow.planning import Occasion, plan_session
from runtime.workflow.records import RunRequest, Status, TaskRun
from runtime.workflow.resuming import ResumingWorkflow, resumed

MAX_RECOVERIES = 3
HANDED_OVER = "its worker stopped before it ended"
_SELECT = f"SELECT {RUN_COLUMNS} FROM wsh_workflow_runs WHERE project = ?"
_END = "UPDATE wsh_workflow_runs SET status = ?, ended = ?, error = ? WHERE id = ? AND attempt = ?"
_AFTER_DEATH = {Status.STOPPING: Status.STOPPED, Status.ABORTING: Status.ABORTED}
_PRUNED_AT_ONCE = 200
_STOPPED_BY_ORDER = "given up on request, while it was not running"

log = structlog.get_logger()


def lock_name(run: Run, holder: str) -> str:
    """A run lives while its `owner`, who claimed it, or its `worker` process holds a lock."""
    return f"wsh_run/{run.token}/{run.attempt}/{holder}"


def is_current(run: Run) -> str:
    """A condition that holds while the process of this attempt may act.

    `wsh run` is taken for dead when an outage drops its lock, and goes on unless someone has recovered it.
    """
    states = ACTIVE if run.worker else f"({ACTIVE} OR status = 'terminated')"
    return f"id = {run.id:d} AND attempt = {run.attempt:d} AND {states}"


def taken_away(run: Run) -> FencedError:
    return FencedError(f"run {run.id} was taken for dead, and is no longer this process's")


async def fence(database: Database, run: Run) -> None:
    """Raises FencedError. Otherwise nobody can take the run away until the transaction ends."""
    if not await database.execute(f"UPDATE wsh_workflow_runs SET attempt = attempt WHERE {is_current(run)}"):
        raise taken_away(run)


class History:
    """Methods that take a database belong within a transaction that is alone."""

    def __init__(self, project: Project, worker: str = "") -> None:
        self.project = project
        self.worker = worker
        self.connection = HistoryConnection(project, worker)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.connection.close()

    async def admit(
        self,
        workflow: FolderWorkflow,
        request: RunRequest,
        origin: Origin,
        parameters: Mapping[str, str] | None = None,
    ) -> Run:
        """Adds a waiting run. A command's is alive until `release`; any other is queued for the workers.

        A `ResumingWorkflow` may get its unfinished run again instead. Raises AlreadyRunningError.
        """
        async with self.connection.transaction(alone=True) as database:
            return await self.add(database, workflow, request, origin, parameters)

    async def add(
        self,
        database: Database,
        workflow: FolderWorkflow,
        request: RunRequest,
        origin: Origin,
        parameters: Mapping[str, str] | None = None,
    ) -> Run:
        if request.firing and (
            fired := await self.select(database, "firing = ? AND workflow = ?", request.firing, workflow.path)
        ):
            return fired[0]
        await self._make_way(database, workflow, request.instance, origin)
        if isinstance(workflow.definition, ResumingWorkflow) and not (request.from_task or request.only_task):
            token = await workflow.definition.unfinished_run(self.project, workflow.path)
            for run in await self.select(database, "workflow = ? AND token = ?", workflow.path, token or ""):
                await database.execute(
                    bind("UPDATE wsh_workflow_runs SET firing = ? WHERE id = ?"), request.firing, run.id
                )
                again = replace(run, origin=origin, recoveries=0, request=resumed(run.request, request))
                values = {**run.parameters, **(parameters or {})}
                return await self.reopen(database, replace(again, parameters=values))
        # Each workflow's latest run is never pruned, so no id comes twice.
        [(last,)] = await database.fetch("SELECT MAX(id) FROM wsh_workflow_runs")
        run = Run(int(last or 0) + 1, workflow.path, request, Status.WAITING, datetime.now(UTC))
        run = replace(run, origin=origin, token=uuid.uuid4().hex, parameters=parameters or {})
        await database.execute(
            bind(
                """INSERT INTO wsh_workflow_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, '""', 1, 0, '', ?)"""
            ),
            *(run.id, str(self.project.name), run.workflow, request.instance.casefold(), origin.value),
            *(run.token, request_text(request, run.parameters), run.status.value, stamp(run.started)),
            request.firing,
        )
        if origin is Origin.COMMAND:
            await self.hold(database, run, "owner")
        if request.firing:
            log.info("scheduled run queued", workflow=run.workflow, run=run.id)
        return run

    async def readmit(self, run: Run) -> Run:
        """As `admit`, to recover a run with the request, origin and count of recoveries given in `run`."""
        async with self.connection.transaction(alone=True) as database:
            return await self.reopen(database, run)

    async def reopen(self, database: Database, run: Run) -> Run:
        if not run.status.ended or run.status is Status.SUCCEEDED:
            raise RunStateError(f"run {run.id} of {run.workflow} has nothing to recover ({run.status})")
        await self._make_way(database, self.project.workflow(run.workflow), run.request.instance, run.origin)
        if not (again := await self._next_attempt(database, run)):
            raise RunStateError(f"run {run.id} of {run.workflow} has been recovered by someone else")
        await database.execute(bind("DELETE FROM wsh_run_orders WHERE run = ?"), run.id)
        if run.origin is Origin.COMMAND:
            await self.hold(database, again, "owner")
        return again

    async def claim(self, database: Database, run: Run) -> Run:
        """Makes a queued run this worker's, and alive until `release`."""
        await database.execute(
            bind("UPDATE wsh_workflow_runs SET worker = ? WHERE id = ?"), self.worker, run.id
        )
        await self.hold(database, run, "owner")
        return replace(run, worker=self.worker)

    async def hold(self, database: Database, run: Run, holder: str) -> None:
        if not await database.try_lock(lock_name(run, holder)):
            raise RunStateError(f"run {run.id} of {run.workflow} is held by another process")
        self.connection.locks.add(lock_name(run, holder))

    async def release(self, run: Run, holder: str = "owner") -> None:
        await self.connection.unlock(lock_name(run, holder))

    async def end(self, run: Run, status: Status, error: str = "") -> None:
        """Unless the run has been taken away."""
        async with self.connection.transaction(alone=True) as database:
            values = status.value, stamp(), json.dumps(error), run.id, run.attempt
            ended = await database.execute(bind(f"{_END} AND {is_current(run)}"), *values)
            if ended and status is Status.SUSPENDED and run.origin is Origin.CONTINUOUS:
                await self._halt(database, run.workflow)

    async def hand_over(self, run: Run) -> None:
        """For a run that its worker has interrupted in order to leave, which uses up no recovery."""
        async with self.connection.transaction(alone=True) as database:
            for current in await self.select(database, is_current(run)):
                await self._fail_over(database, current, HANDED_OVER)

    async def order(self, run: Run, task: str | None, *, abort: bool) -> None:
        """Asks the run's process, wherever it is, to stop or abort it or one task. Raises RunStateError.

        The current run of a continuous workflow stands for the workflow, which halts on every worker.
        """
        async with self.connection.transaction(alone=True) as database:
            living = {each.id: each for each in await self.living(database)}
            run = next(iter(await self.select(database, "id = ?", run.id)), run)
            runs, done = {run.id: run}, False
            if not task and run.origin is Origin.CONTINUOUS:
                latest = await self.select(database, "workflow = ? ORDER BY id DESC LIMIT 1", run.workflow)
                if run.id in living or run.status is Status.FAILED or run in latest:
                    done = await self._halt(database, run.workflow)
                    kin = run.workflow, run.origin
                    runs |= {key: each for key, each in living.items() if (each.workflow, each.origin) == kin}
            for each in runs.values():
                done |= await _order(database, each, task, abort=abort)
        if not done:
            raise RunStateError(f"run {run.id} of {run.workflow} is not running")

    async def _halt(self, database: Database, workflow: str) -> bool:
        """No worker begins another run of this continuous workflow. False if that was so already."""
        key = self.project.name, workflow
        where = "WHERE project = ? AND workflow = ?"
        before = await database.fetch(bind(f"SELECT halted FROM wsh_continuous {where}"), *key)
        await database.execute(bind(f"DELETE FROM wsh_continuous {where}"), *key)
        await database.execute(bind("INSERT INTO wsh_continuous VALUES (?, ?, 1, NULL)"), *key)
        return not (before and before[0][0])

    async def workers(self) -> list[Worker]:
        async with self.connection.transaction(alone=True) as database:
            return await living_workers(database, self.project)

    async def active(self) -> list[Run]:
        """Oldest first. Runs whose process has died fail over, or are marked so, on the way."""
        runs = await self.where(f"{ACTIVE} ORDER BY id")
        if all(run.is_queued or self._is_ours(run) for run in runs):
            return runs
        async with self.connection.transaction(alone=True) as database:
            return await self.living(database)

    async def latest(
        self,
        workflow: str | None = None,
        instance: str | None = None,
        limit: int = 20,
        run_id: int | None = None,
    ) -> list[Run]:
        """Newest first."""
        await self.active()
        wanted = {"workflow": workflow, "instance": instance and instance.casefold(), "id": run_id}
        given = {name: value for name, value in wanted.items() if value is not None}
        condition = " AND ".join(["1 = 1", *(f"{name} = ?" for name in given)])
        return await self.where(f"{condition} ORDER BY id DESC LIMIT {limit:d}", *given.values())

    async def find(self, workflow: str | None, run_id: int | None = None, instance: str | None = None) -> Run:
        """The latest that fits. Raises UnknownRunError."""
        if 0 <= (run_id or 0) < 2**63 and (runs := await self.latest(workflow, instance, 1, run_id)):
            return runs[0]
        wanted = "".join(
            f" {text}{value}" for text, value in (("", run_id), ("of ", workflow), ("as ", instance)) if value
        )
        raise UnknownRunError(f"the history has no run{wanted}; `wsh runs` lists what it has")

    async def where(self, condition: str, *values: Any) -> list[Run]:
        rows = await self.connection.fetch(f"{_SELECT} AND {condition}", str(self.project.name), *values)
        return [read_run(row) for row in rows]

    async def select(self, database: Database, condition: str, *values: Any) -> list[Run]:
        rows = await database.fetch(bind(f"{_SELECT} AND {condition}"), str(self.project.name), *values)
        return [read_run(row) for row in rows]

    async def recorded_tasks(self, run: Run) -> list[TaskRun]:
        rows = await self.connection.fetch("SELECT record, summary FROM wsh_task_runs WHERE run = ?", run.id)
        return sorted((read_task(*row) for row in rows), key=lambda task: (task.started, task.path))

    async def tasks(self, run: Run) -> list[TaskRun]:
        """In the order they started. One that its process left unfinished is terminated.

        While a run recovers, one that failed earlier is left out until it starts again.
        """
        run = await self.find(None, run.id)
        return [
            replace(task, status=Status.TERMINATED, ended=run.ended)
            if run.status.ended and not task.status.ended
            else task
            for task in await self.recorded_tasks(run)
            if task.path and not _awaits_retry(run, task)
        ]

    async def prune(self) -> int:
        """Removes some of the runs that are past `keep_runs`, and gives their number."""
        now = datetime.now(UTC)
        limit = now - timedelta(seconds=min(self.project.file.keep_runs, now.timestamp()))
        old = await self.where(
            "ended < ? AND id NOT IN (SELECT MAX(id) FROM wsh_workflow_runs GROUP BY project, workflow)"
            f" LIMIT {_PRUNED_AT_ONCE}",
            stamp(limit),
        )
        if old:
            async with self.connection.transaction(alone=True) as database:
                for run in old:
                    unchanged = bind("DELETE FROM wsh_workflow_runs WHERE id = ? AND attempt = ?")
                    if await database.execute(unchanged, run.id, run.attempt):
                        for table in ("wsh_task_runs", "wsh_run_orders", "wsh_run_logs"):
                            await database.execute(bind(f"DELETE FROM {table} WHERE run = ?"), run.id)
        return len(old)

    def _is_ours(self, run: Run) -> bool:
        return any(lock_name(run, holder) in self.connection.locks for holder in ("owner", "worker"))

    async def _make_way(
        self, database: Database, workflow: FolderWorkflow, instance: str, origin: Origin
    ) -> None:
        rule = workflow.definition.concurrent
        for other in await self.living(database):
            same = other.request.instance.casefold() == instance.casefold()
            if other.workflow == workflow.path and (rule == "never" or (rule == "by_instance" and same)):
                if origin is not Origin.HUB and "stream" in session_modes(self.project, workflow):
                    return  # Workers of one stream share its partitions, and fence each other.
                remedy = "give another instance name" if rule == "by_instance" else "set `concurrent`"
                raise AlreadyRunningError(
                    f"{workflow.path} is already running as run {other.id}; wait for it, stop it or {remedy}"
                )

    async def living(self, database: Database) -> list[Run]:
        enrolled = {"", *(name for (name,) in await database.fetch("SELECT name FROM wsh_workers"))}
        living = []
        for run in await self.select(database, f"{ACTIVE} ORDER BY id"):
            if run.worker not in enrolled:
                cause = f"its worker {run.worker} went silent"
            elif run.is_queued or self._is_ours(run) or await _is_held(database, run):
                living.append(run)
                continue
            else:
                cause = "its process ended before it did"
            if again := await self._fail_over(database, run, cause):
                living.append(again)
        return living

    def recovery_of(self, run: Run, cause: str) -> Run | None:
        """The run with this recovery counted, if one that was interrupted by `cause` recovers by itself."""
        workflow = next((each for each in self.project.workflows() if each.path == run.workflow), None)
        recoveries = run.recoveries + (cause != HANDED_OVER)
        allowed = run.status is Status.WAITING or (workflow and workflow.definition.auto_recover)
        if allowed and run.origin is Origin.HUB and recoveries <= MAX_RECOVERIES:
            return replace(run, recoveries=recoveries)
        return None

    async def _fail_over(self, database: Database, run: Run, cause: str) -> Run | None:
        """Queues it again in one step, so that whoever waits for it never sees it ended.

        With no worker to take it, a run that had begun is terminated, and holds up no other.
        """
        again = None if run.status in _AFTER_DEATH else self.recovery_of(run, cause)
        if again and (
            run.status is Status.WAITING
            or any(each.room for each in await living_workers(database, self.project))
        ):
            if again := await self._next_attempt(database, again):
                log.info("a run fails over", workflow=run.workflow, run=run.id, cause=cause)
            return again
        status = _AFTER_DEATH.get(run.status, Status.TERMINATED)
        await database.execute(
            bind(f"{_END} AND {ACTIVE}"), status.value, stamp(), json.dumps(cause), run.id, run.attempt
        )
        return None

    async def _next_attempt(self, database: Database, run: Run) -> Run | None:
        """None if the run has changed since it was read."""
        again = replace(run, status=Status.WAITING, ended=None, error="", attempt=run.attempt + 1, worker="")
        changed = await database.execute(
            bind(
                """UPDATE wsh_workflow_runs SET status = 'waiting', ended = NULL, error = '""', worker = '',"""
                " origin = ?, request = ?, attempt = ?, recoveries = ? WHERE id = ? AND attempt = ? AND status = ?"
            ),
            *(run.origin.value, request_text(run.request, run.parameters), again.attempt, run.recoveries),
            *(run.id, run.attempt, run.status.value),
        )
        return again if changed else None


async def _order(database: Database, run: Run, task: str | None, *, abort: bool) -> bool:
    """False if there is nothing to end."""
    retried = run.origin is Origin.CONTINUOUS and run.status is Status.FAILED
    if not task and (retried or run.status in (Status.WAITING, Status.SUSPENDED, Status.TERMINATED)):
        status = Status.ABORTED if abort else Status.STOPPED
        await database.execute(
            bind(_END), status.value, stamp(), json.dumps(_STOPPED_BY_ORDER), run.id, run.attempt
        )
        return True
    if run.status.ended:
        return False
    await database.execute(
        bind("INSERT INTO wsh_run_orders VALUES (?, ?, ?)"), run.id, task or "", int(abort)
    )
    if not task and (abort or run.status is Status.RUNNING):
        await database.execute(
            bind(f"UPDATE wsh_workflow_runs SET status = ? WHERE id = ? AND {ACTIVE}"),
            *("aborting" if abort else "stopping", run.id),
        )
    return True


def _awaits_retry(run: Run, task: TaskRun) -> bool:
    """Whoever waits for the task would take its earlier failure for the recovery's."""
    failed = task.status.ended and task.status not in (Status.SUCCEEDED, Status.DISABLED)
    return failed and not run.status.ended and int(task.notes.get("attempt", 1)) < run.attempt


async def _is_held(database: Database, run: Run) -> bool:
    return await is_held(database, lock_name(run, "owner")) or await is_held(
        database, lock_name(run, "worker")
    )


def session_modes(project: Project, workflow: FolderWorkflow) -> set[str]:
    return {plan_session(project, workflow, each, Occasion()).mode for each in workflow.definition.sessions}
