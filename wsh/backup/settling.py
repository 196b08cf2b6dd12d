"""Makes what was under way at a backup safe: much may have happened since, and the archive cannot tell."""

import json
from dataclasses import replace
from datetime import datetime

import msgspec

from runtime.contracts.database import Database, bind
from runtime.model.project import Project
from runtime.repository.runs_records import ACTIVE, stamp
from runtime.repository.schedules import ScheduleState
from wsh.scheduler.times import next_time
from wsh.scheduler.timetable import timetables

_RUNS_A_SECOND = 10
_CAUSE = "unfinished when the restored backup was taken; check what it has loaded since before you recover it"


async def stop_runs(database: Database, now: datetime) -> list[int]:
    """A session's mark is removed once it is recorded, so to recover one of these could load its rows again."""
    unfinished = f"({ACTIVE} OR status IN ('terminated', 'suspended')) AND origin <> 'continuous'"
    runs = await database.fetch(f"SELECT id FROM wsh_workflow_runs WHERE {unfinished} ORDER BY id")
    await database.execute(
        bind(f"UPDATE wsh_workflow_runs SET status = 'stopped', ended = ?, error = ? WHERE {unfinished}"),
        *(stamp(now), json.dumps(_CAUSE)),
    )
    return [run for (run,) in runs]


async def skip_run_ids(database: Database, taken: datetime, now: datetime) -> None:
    """Later runs' ids may be in targets. The next id follows the highest, which becomes that of no project."""
    [(last,)] = await database.fetch("SELECT MAX(id) FROM wsh_workflow_runs")
    skipped = max(int((now - taken).total_seconds() * _RUNS_A_SECOND), 0) + _RUNS_A_SECOND
    await database.execute(
        bind(
            "INSERT INTO wsh_workflow_runs (id, project, workflow, instance, origin, token, request, status,"
            " started, ended, error, attempt, recoveries)"
            """ VALUES (?, '', '', '', 'command', '', '{}', 'succeeded', ?, ?, '""', 1, 0)"""
        ),
        *(int(last or 0) + skipped, stamp(now), stamp(now)),
    )


async def pass_over_times(database: Database, project: Project, now: datetime) -> None:
    """Each time up to now may have been run."""
    tables = {(str(project.name), each.workflow.path.casefold()): each for each in timetables(project)}
    for name, workflow, text in await database.fetch("SELECT project, workflow, state FROM wsh_schedules"):
        state = msgspec.json.decode(text, type=ScheduleState)
        state = replace(state, claimed=None, handled=max(state.handled, now))
        if state.due and state.due <= now:
            if table := tables.get((name, workflow)):
                state = replace(state, due=next_time(table.schedule, project.time_zone, state.handled))
            else:  # Another project's scheduler works the time out, as after a change of the schedule.
                state = replace(state, definition="")
        await database.execute(
            bind("UPDATE wsh_schedules SET state = ? WHERE project = ? AND workflow = ?"),
            *(msgspec.json.encode(state).decode(), name, workflow),
        )
