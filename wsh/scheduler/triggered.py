"""Starts the workflows that wait for work rather than for a time: subscriptions and monitoring rules."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile
from typing import TYPE_CHECKING

import structlog

from runtime.errors import UsageError, WshError
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.runs_records import AlreadyRunningError
from runtime.workflow.records import RunRequest, Status
from wsh.runs.supervisor import Supervisor

if TYPE_CHECKING:
    from wsh.topics.triggers import TopicTriggers

_PAUSES = (0, 2, 5, 10, 20, 40, 80, 160, 300)
"""Seconds, by the number of runs in a row that have not succeeded."""

log = structlog.get_logger()


class Triggered:
    """It keeps no state. A firing is named after the latest run, so all replicas ask for the same one."""

    def __init__(self, project: Project, supervisor: Supervisor, clock: Callable[[], datetime]) -> None:
        self._supervisor = supervisor
        self._clock = clock
        self._triggers: TopicTriggers | None = None
        self._held_up: set[str] = set()
        if any(
            each.sections.get(key) for each in project.folders.values() for key in ("subscriptions", "rules")
        ):
            from wsh.topics import triggers

            self._triggers = triggers.TopicTriggers(project)

    def __bool__(self) -> bool:
        return bool(self._triggers and self._triggers.workflows)

    async def close(self) -> None:
        if self._triggers:
            await self._triggers.close()

    async def look(self) -> None:
        if not (triggers := self._triggers):
            return
        for workflow in triggers.workflows:
            try:
                if await triggers.has_work(workflow):
                    await self._start(triggers, workflow)
                self._held_up.discard(workflow.path)
            except WshError as error:
                if workflow.path not in self._held_up:
                    log.warning("it cannot be started for now", workflow=workflow.path, error=str(error))
                self._held_up.add(workflow.path)
                if not isinstance(error, UsageError):
                    await triggers.close()

    async def _start(self, triggers: "TopicTriggers", workflow: FolderWorkflow) -> None:
        runs = await self._supervisor.runs(workflow, len(_PAUSES) - 1)
        if runs:
            pause = _PAUSES[len(list(takewhile(lambda run: run.status is not Status.SUCCEEDED, runs)))]
            ended = runs[0].ended or runs[0].started
            if not runs[0].status.ended or (pause and self._clock() < ended + timedelta(seconds=pause)):
                return
        if await triggers.has_work(workflow):  # That run may have done it since the first look.
            firing = f"after run {runs[0].id if runs else 0}"
            with suppress(AlreadyRunningError):
                await self._supervisor.start(workflow, RunRequest(scheduled=True, firing=firing))
