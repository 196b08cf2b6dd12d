"""How one schedule's state moves on. Nothing here reads a clock or does I/O."""

from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256

from runtime.errors import UsageError
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.schedules import ScheduleState
from wsh.scheduler.times import next_time, zone_of

GRACE = timedelta(minutes=1)
"""A time is missed once it is older than this."""


class Timetable:
    def __init__(self, project: Project, workflow: FolderWorkflow) -> None:
        self.workflow = workflow
        self.schedule = schedule = workflow.definition.schedule
        if schedule.on_demand:
            raise UsageError(f"'{workflow.path}' runs on demand; give it a `schedule` first")
        self.zone = zone_of(schedule, project.time_zone)
        keys = ("once", "every", "repeat", "cron", "start", "end", "count")
        times = repr([str(self.zone), *(getattr(schedule, key) for key in keys)])
        self._digest = sha256(times.encode()).hexdigest()[:16]

    def current(self, state: ScheduleState | None, now: datetime) -> ScheduleState:
        """The stored state, brought into line with today's definition."""
        enabled = self.schedule.enabled
        if state is None:
            return self._past(ScheduleState(self._digest, enabled, enabled, now, None), now)
        if state.definition != self._digest:
            state = self._past(replace(state, definition=self._digest, runs=0), now - GRACE)
        if state.enabled != enabled:
            state = self._past(replace(state, enabled=enabled, on=enabled, reason=""), now)
        return state

    def switched(self, state: ScheduleState, now: datetime, on: bool) -> ScheduleState:
        """Times that passed while it was off are not made up for. A used-up `count` starts again."""
        if not on:
            return replace(state, on=False)
        if state.on and state.due:
            return state
        runs = 0 if state.runs == self.schedule.count else state.runs
        state = self._past(replace(state, on=True, reason="", runs=runs), now)
        if self.schedule.timed and not self.schedule.at_startup and state.due is None:
            raise UsageError(f"the times of '{self.workflow.path}' have all passed; change its `schedule`")
        return state

    def upcoming(self, state: ScheduleState, now: datetime) -> datetime | None:
        """The time that will run next. It has passed if the run is about to start."""
        if not state.on or state.due is None:
            return None
        if state.due < now - GRACE and self.schedule.missed == "skip":
            return next_time(self.schedule, self.zone, now - GRACE)
        return state.due

    def taken(self, state: ScheduleState, now: datetime, waited: bool = False) -> ScheduleState:
        """Claims one run for all the times that are due, or passes over them if they were missed."""
        if not state.on or state.claimed or state.due is None or state.due > now:
            return state
        due = state.due if waited else self.upcoming(state, now)
        if due and due <= now:
            state = replace(state, claimed=now, runs=state.runs + 1)
        return self._past(state, now)

    def ended(
        self, state: ScheduleState, claim: datetime | None, now: datetime, ran: bool, failure: str
    ) -> ScheduleState:
        """Settles a claim. One that led to no run does not count."""
        if state.claimed != claim:  # Another hub has settled it.
            return state
        if state.claimed and not ran:
            state = self._past(replace(state, runs=max(state.runs - 1, 0)), state.handled)
        if failure and self.schedule.unschedule_on_failure:
            state = replace(state, on=False, reason=failure)
        state = replace(state, claimed=None)
        return self._past(state, now) if self.schedule.overlap == "skip" else state

    def _past(self, state: ScheduleState, moment: datetime) -> ScheduleState:
        handled = max(state.handled, moment)  # A clock that is set back repeats nothing.
        spent = state.runs == self.schedule.count
        return replace(
            state, handled=handled, due=None if spent else next_time(self.schedule, self.zone, handled)
        )


def timetables(project: Project) -> list[Timetable]:
    return [
        Timetable(project, each) for each in project.workflows() if not each.definition.schedule.on_demand
    ]
