"""Starts workflows at their times, and keeps continuous ones running while they are switched on."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import structlog

from runtime.errors import OutageError, WshError
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.runs_records import AlreadyRunningError, Run
from runtime.repository.schedules import Schedules, ScheduleState
from runtime.workflow.continuous import ContinuousWorkflow
from runtime.workflow.records import RunRequest, Status
from wsh.runs.supervisor import Supervisor
from wsh.scheduler.timetable import GRACE, Timetable, timetables
from wsh.scheduler.triggered import Triggered

_POLL_SECONDS = 1.0
_RUNS_SEARCHED = 200
_FAILURES = (Status.FAILED, Status.ABORTED, Status.TERMINATED)

log = structlog.get_logger()


class Scheduler:
    """It decides which workflows are among the supervisor's `streams`, so make it before that opens.

    Schedulers hold no lock, so none can hold up the others. One of them claims a time, any of them asks for
    its run, and the history admits one run for each firing. One that never `fires` only reads and switches.
    """

    def __init__(
        self,
        project: Project,
        supervisor: Supervisor,
        fires: bool = True,
        clock: Callable[[], datetime] = partial(datetime.now, UTC),  # noqa: B008 - it holds no state
    ) -> None:
        self._project = project
        self._supervisor = supervisor
        self._fires = fires
        self._clock = clock
        self._store = Schedules(project)
        self._tables = timetables(project)
        self._at_startup = {each for each in self._tables if each.schedule.at_startup}
        self._busy: dict[Timetable, asyncio.Task[None]] = {}
        self._triggered = Triggered(project, supervisor, clock)
        self._looking: asyncio.Task[None] | None = None
        self._switching = asyncio.Lock()
        self._watcher: asyncio.Task[None] | None = None
        self._failing = False
        supervisor.streams.clear()

    async def open(self) -> None:
        if (self._tables or self._triggered) and self._fires:
            self._watcher = asyncio.create_task(self._watch(await self.tick()))

    async def close(self) -> None:
        """Runs are left to the supervisor. Another scheduler settles their claims."""
        await self._pause()
        await self._store.close()

    async def reload(self, project: Project) -> None:
        """Claims are settled as a next hub would, but nothing runs again for being `at_startup`."""
        await self._pause()
        waiting = {each.workflow.path for each in self._at_startup}
        self._project, self._tables = project, timetables(project)
        self._triggered = Triggered(project, self._supervisor, self._clock)
        self._at_startup = {
            each for each in self._tables if each.schedule.at_startup and each.workflow.path in waiting
        }
        continuous = {each.workflow.path: each.workflow for each in self._tables if each.schedule.continuous}
        streams = self._supervisor.streams
        # These end first, since one that was renamed may be about to read the same feed.
        await asyncio.gather(*[streams.pop(path).stop() for path in streams.keys() - continuous.keys()])
        await asyncio.gather(*(stream.reload(project, continuous[path]) for path, stream in streams.items()))
        await self.open()

    async def schedule(self, workflow: FolderWorkflow) -> None:
        """Raises UsageError if it has no schedule, or no time left."""
        await self._switch(Timetable(self._project, workflow), on=True)

    async def unschedule(self, workflow: FolderWorkflow) -> None:
        """Raises UsageError if it has no schedule."""
        await self._switch(Timetable(self._project, workflow), on=False)

    async def scheduled(self) -> list[tuple[FolderWorkflow, datetime | None]]:
        """Those that will run, each with its next time in UTC; None if continuous or only at start-up."""
        found, now = [], self._clock()
        for table, state in await self._states():
            due = table.upcoming(state, now)
            if state.on and (due or table.schedule.run):
                found.append((table.workflow, due))
        return found

    async def tick(self) -> float:
        """Sets going whatever is due. Gives the seconds until the next look."""
        pause = _POLL_SECONDS
        if self._triggered and (self._looking is None or self._looking.done()):
            self._looking = asyncio.create_task(self._look())  # Apart, so that it makes no schedule late.
        try:
            for table, state in await self._states():
                left = (state.due - self._clock()).total_seconds() if state.on and state.due else pause
                pause = min(pause, left) if left > 0 else pause
                if table in self._busy:
                    continue
                if table.schedule.continuous:
                    self._follow_switch(table, state)
                elif left <= 0 or state.claimed or table in self._at_startup:
                    self._spawn(table, self._attend(table))
        except WshError as error:
            if not self._failing:
                log.warning("schedules cannot be read, so none runs until they can", error=str(error))
            self._failing = True
        else:
            self._failing = False
        return pause

    async def _pause(self) -> None:
        async with self._switching:
            tasks = [*self._busy.values(), *filter(None, [self._watcher, self._looking])]
            for task in tasks:
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._triggered.close()

    async def _look(self) -> None:
        try:
            await self._triggered.look()
        except Exception:
            log.exception("the scheduler failed, and will try again")

    async def _watch(self, pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            try:
                pause = await self.tick()
            except Exception:
                log.exception("the scheduler failed, and will try again")

    async def _states(self) -> list[tuple[Timetable, ScheduleState]]:
        stored = await self._store.all() if self._tables else {}
        states = []
        for table in self._tables:
            state = stored.get(table.workflow.path.casefold())
            if state is None or table.current(state, self._clock()) != state:
                state = await self._change(table, lambda state, _: state)
            states.append((table, state))
        return states

    async def _change(
        self, table: Timetable, changed: Callable[[ScheduleState, datetime], ScheduleState]
    ) -> ScheduleState:
        now = self._clock()
        return await self._store.change(
            table.workflow.path, lambda old: changed(table.current(old, now), now)
        )

    async def _switch(self, table: Timetable, on: bool) -> None:
        await self._change(table, partial(table.switched, on=on))

    def _spawn(self, table: Timetable, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del self._busy[table]
            if not task.cancelled() and (error := task.exception()):
                trace = None if isinstance(error, WshError) else error
                log.error("schedule held up", workflow=table.workflow.path, error=str(error), exc_info=trace)

        self._busy[table] = asyncio.create_task(work)
        self._busy[table].add_done_callback(done)

    def _follow_switch(self, table: Timetable, state: ScheduleState) -> None:
        streams, path = self._supervisor.streams, table.workflow.path
        if path not in streams:
            if state.on:
                streams[path] = ContinuousWorkflow(self._project, table.workflow, self._supervisor.name)
                streams[path].start()
        elif not state.on or (table.schedule.unschedule_on_failure and streams[path].status.failures):
            self._spawn(table, self._stop_stream(table, failed=state.on))

    async def _stop_stream(self, table: Timetable, failed: bool) -> None:
        if failed:
            await self._change(table, lambda state, _: replace(state, on=False, reason="a run failed"))
        async with self._switching:  # `close` waits, so that the stream commits what it has read.
            await self._supervisor.retire(table.workflow)

    async def _attend(self, table: Timetable) -> None:
        state, waited = await self._change(table, lambda state, _: state), False
        if claim := state.claimed:  # Another scheduler's, which may have died before or after the run began.
            runs = await self._supervisor.runs(table.workflow, _RUNS_SEARCHED)
            if run := next((each for each in runs if _answers(each, claim)), None):
                waited = await self._settle(table, claim, run)
            elif not state.on:
                await self._change(table, lambda state, now: table.ended(state, claim, now, False, ""))
            else:
                waited = await self._run(table, claim, claim.isoformat())
        if table in self._at_startup:
            if state.on:
                waited = await self._run(table, None, f"startup {await self._supervisor.era()}")
            self._at_startup.discard(table)
        while claim := (await self._change(table, partial(table.taken, waited=waited))).claimed:
            waited = await self._run(table, claim, claim.isoformat())

    async def _run(self, table: Timetable, claim: datetime | None, firing: str) -> bool:
        run, failure = None, ""
        try:
            run = await self._start(table, firing)
        except OutageError:
            raise  # The claim stays, and the history will tell whether the run began.
        except AlreadyRunningError as error:
            log.warning("scheduled time skipped", workflow=table.workflow.path, error=str(error))
        except WshError as error:
            log.error("scheduled run not started", workflow=table.workflow.path, error=str(error))
            failure = "a run could not start; see the hub's log"
        if run:
            return await self._settle(table, claim, run)
        await self._change(table, lambda state, now: table.ended(state, claim, now, False, failure))
        return False

    async def _start(self, table: Timetable, firing: str) -> Run:
        while True:
            try:
                return await self._supervisor.start(table.workflow, RunRequest(scheduled=True, firing=firing))
            except AlreadyRunningError:
                if table.schedule.overlap == "skip":
                    raise
                await asyncio.sleep(_POLL_SECONDS)
                if not (await self._change(table, lambda state, _: state)).on:
                    raise

    async def _settle(self, table: Timetable, claim: datetime | None, run: Run) -> bool:
        """Tells whether a time that is due now was waiting for this run, rather than missed."""
        run = await self._supervisor.wait(run)
        ended = run.ended or self._clock()
        failure = f"run {run.id} ended as {run.status}" if run.status in _FAILURES else ""
        await self._change(table, lambda state, _: table.ended(state, claim, ended, True, failure))
        if failure and table.schedule.unschedule_on_failure:
            log.warning("schedule switched off", workflow=table.workflow.path, reason=failure)
        return self._clock() - ended < GRACE


def _answers(run: Run, claim: datetime) -> bool:
    """A history may hold scheduled runs that name no firing."""
    request = run.request
    return (
        request.firing == claim.isoformat() if request.firing else request.scheduled and run.started >= claim
    )
