"""How each continuous workflow is doing, in whichever process it runs."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from runtime.model.project import FolderWorkflow, Project
from runtime.repository.logs import LogLine, read_log
from runtime.repository.runs import History
from runtime.repository.runs_records import ACTIVE, Run
from runtime.workflow import records
from runtime.workflow.continuous import ContinuousWorkflow, Status

_FAILED = (records.Status.FAILED, records.Status.SUSPENDED)


@dataclass
class _Logged:
    """What only a run's log tells, as far as that has been read."""

    line: int = 0
    failures: int = 0
    outages: dict[str, str] = field(default_factory=dict)

    def note(self, line: LogLine) -> None:
        self.line = line.number
        match line.event:
            case "stream interrupted; trying again":
                self.outages[line.task] = str(line.fields.get("error"))
            case "stream started":
                self.outages.pop(line.task, None)
            case "run recovering":
                self.outages.clear()
            case "run failed":
                self.failures += 1


class StreamStatuses:
    def __init__(self, project: Project, own: Mapping[str, ContinuousWorkflow]) -> None:
        self._history = History(project)
        self._own = own
        self._logged: dict[str, dict[int, _Logged]] = {}
        self._reading_logs = asyncio.Lock()

    async def read(self, workflows: Iterable[FolderWorkflow]) -> dict[str, Status]:
        """Raises OutageError."""
        return {each.path: await self._status(each.path) for each in workflows}

    async def close(self) -> None:
        await self._history.connection.close()

    async def _status(self, path: str) -> Status:
        """Each worker that shares in a stream has a run of its own."""
        active = await self._history.where(f"workflow = ? AND {ACTIVE}", path)
        own = self._own[path].status if path in self._own else Status()
        is_alone = len(active) == 1 and (own.running or own.error)
        if is_alone or (not active and (own.commits or own.error)):
            return own
        runs = active or await self._history.where("workflow = ? ORDER BY id DESC LIMIT 1", path)
        logs = await self._follow_logs(path, runs)
        summaries = [task.summary for run in runs for task in await self._history.tasks(run) if task.summary]
        running = [run for run in runs if run.status is records.Status.RUNNING]
        errors = [outage for run in running for outage in logs[run.id].outages.values()]
        errors += [run.error for run in runs if run.status in _FAILED]
        return Status(
            running=bool(running),
            error=next(iter(errors), None),
            failures=sum(each.failures for each in logs.values()),
            messages=sum(each.read.total() for each in summaries),
            rejects=sum(each.rejected for each in summaries),
            commits=sum(each.commits for each in summaries),
            timed_commits=sum(each.timed_commits for each in summaries),
            commit_seconds=sum(each.commit_seconds for each in summaries),
            lag_seconds=sum(each.lag_seconds for each in summaries),
        )

    async def _follow_logs(self, path: str, runs: list[Run]) -> dict[int, _Logged]:
        async with self._reading_logs:
            before = self._logged.get(path, {})
            logs = self._logged[path] = {run.id: before.get(run.id) or _Logged() for run in runs}
            for run in runs:
                for line in await read_log(self._history.connection, run, None, logs[run.id].line):
                    logs[run.id].note(line)
            return logs
