"""How each continuous workflow is doing, in whichever process it runs."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from runtime.model.project import FolderWorkflow, Project
from runtime.repository.logs import read_log
from runtime.repository.runs import History
from runtime.repository.runs_records import Run
from runtime.workflow import records
from runtime.workflow.continuous import ContinuousWorkflow, Status


@dataclass
class _Logged:
    """What only a run's log tells, as far as that has been read."""

    run: int
    line: int = 0
    failures: int = 0
    outages: dict[str, str] = field(default_factory=dict)


class StreamStatuses:
    """It connects to the repository only when a stream runs elsewhere, or not at all."""

    def __init__(self, project: Project, own: Mapping[str, ContinuousWorkflow]) -> None:
        self._history = History(project)
        self._own = own
        self._logged: dict[str, _Logged] = {}
        self._reading_log = asyncio.Lock()

    async def read(self, workflows: Iterable[FolderWorkflow]) -> dict[str, Status]:
        """Raises OutageError."""
        return {each.path: await self._status(each.path) for each in workflows}

    async def close(self) -> None:
        await self._history.connection.close()

    async def _status(self, path: str) -> Status:
        own = self._own[path].status if path in self._own else Status()
        if own.running or own.error:
            return own
        await self._history.active()  # It marks the runs whose process has died.
        runs = await self._history.latest(path, limit=1)
        if not runs or (runs[0].status.ended and own.commits):
            return own
        return await self._recorded(runs[0])

    async def _recorded(self, run: Run) -> Status:
        logged = await self._follow_log(run)
        summaries = [each.summary for each in await self._history.tasks(run) if each.summary]
        running = run.status is records.Status.RUNNING
        error = next(iter(logged.outages.values()), None) if running else None
        if run.status in (records.Status.FAILED, records.Status.SUSPENDED):
            error = run.error
        return Status(
            running=running and not error,
            error=error,
            failures=logged.failures,
            messages=sum(each.read.total() for each in summaries),
            rejects=sum(each.rejected for each in summaries),
            commits=sum(each.commits for each in summaries),
            timed_commits=sum(each.timed_commits for each in summaries),
            commit_seconds=sum(each.commit_seconds for each in summaries),
            lag_seconds=sum(each.lag_seconds for each in summaries),
        )

    async def _follow_log(self, run: Run) -> _Logged:
        async with self._reading_log:
            logged = self._logged.get(run.workflow)
            if logged is None or logged.run != run.id:
                logged = self._logged[run.workflow] = _Logged(run.id)
            for line in await read_log(self._history.connection, run, None, logged.line):
                logged.line = line.number
                match line.event:
                    case "stream interrupted; trying again":
                        logged.outages[line.task] = str(line.fields.get("error"))
                    case "stream started":
                        logged.outages.pop(line.task, None)
                    case "run recovering":
                        logged.outages.clear()
                    case "run failed":
                        logged.failures += 1
            return logged
