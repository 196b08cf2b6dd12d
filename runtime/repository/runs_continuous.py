"""The runs of a continuous workflow, and what was last asked of it through any replica."""

from dataclasses import replace
from functools import cached_property

from runtime.contracts.database import Database, bind
from runtime.model.project import FolderWorkflow
from runtime.repository.runs import History, session_modes
from runtime.repository.runs_records import AlreadyRunningError, Origin, Run, read_request, request_text
from runtime.repository.runs_workers import living_workers
from runtime.workflow.records import RunRequest, Status

_OURS = "workflow = ? AND origin = 'continuous'"
_QUEUED = f"{_OURS} AND status = 'waiting' AND worker = ''"
_ASKED = "wsh_continuous WHERE project = ? AND workflow = ?"


class ContinuousRuns:
    def __init__(self, history: History, workflow: FolderWorkflow) -> None:
        self._history = history
        self._workflow = workflow
        self._key = history.project.name, workflow.path

    @cached_property
    def _is_shared(self) -> bool:
        """Streams share their work out. A batch would load its rows once for each worker."""
        return session_modes(self._history.project, self._workflow) == {"stream"}

    async def start(self, request: RunRequest, recovering: Run | None = None) -> Run:
        """Queues a run and lifts any halt. Raises AlreadyRunningError or RunStateError."""
        history, path = self._history, self._workflow.path
        async with history.connection.transaction(alone=True) as database:
            living = await history.living(database)
            if any(each.workflow == path and each.origin is Origin.CONTINUOUS for each in living):
                raise AlreadyRunningError(f"{path} is continuous and running; stop it first")
            await database.execute(bind(f"DELETE FROM {_ASKED}"), *self._key)
            await database.execute(
                bind("INSERT INTO wsh_continuous VALUES (?, ?, 0, ?)"), *self._key, request_text(request, {})
            )
            if recovering:
                return await history.reopen(database, replace(recovering, origin=Origin.CONTINUOUS))
            return await history.add(database, self._workflow, request, Origin.CONTINUOUS)

    async def is_queued(self) -> bool:
        return bool(await self._history.where(_QUEUED, self._workflow.path))

    async def take(self, previous: Run | None) -> Run | None:
        """The run that this worker does after `previous`. None while it is halted or another worker has it."""
        history, workflow = self._history, self._workflow
        shared = self._is_shared
        async with history.connection.transaction(alone=True) as database:
            asked = await database.fetch(bind(f"SELECT halted, request FROM {_ASKED}"), *self._key)
            halted, request = asked[0] if asked else (0, None)
            workers = await living_workers(database, history.project)
            if halted or all(each.name != history.worker for each in workers):
                return None
            living = [each for each in await history.living(database) if each.workflow == workflow.path]
            if queued := await history.select(database, _QUEUED, workflow.path):
                return await history.claim(database, queued[0])
            if not shared and any(each.origin is Origin.CONTINUOUS for each in living):
                return None
            try:
                if unfinished := await self._unfinished(database, previous if shared else None):
                    run = await history.reopen(database, unfinished)
                else:
                    wanted = read_request(request)[0] if request else RunRequest(scheduled=True)
                    run = await history.add(database, workflow, wanted, Origin.CONTINUOUS)
            except AlreadyRunningError:  # By hand.
                return None
            return await history.claim(database, run)

    async def forget(self) -> None:
        """Once it is switched off, so that switching it on starts it afresh."""
        await self._history.connection.execute(f"DELETE FROM {_ASKED}", *self._key)
        for run in await self._history.where(_QUEUED, self._workflow.path):
            await self._history.end(run, Status.STOPPED, "its schedule was switched off")

    async def _unfinished(self, database: Database, own: Run | None) -> Run | None:
        """Each worker of a stream goes on with its own run. Otherwise the latest is the one to recover."""
        history, workflow = self._history, self._workflow
        found = await history.select(
            database,
            "workflow = ? AND (id = ? OR ? = 0) ORDER BY id DESC LIMIT 1",
            *(workflow.path, own.id if own else 0, int(own is not None)),
        )
        if not found or (last := found[0]).origin is not Origin.CONTINUOUS:
            return None
        retried = last.status is Status.FAILED
        recovered = last.status is Status.TERMINATED and workflow.definition.auto_recover
        return last if retried or recovered else None
