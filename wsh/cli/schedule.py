"""`wsh schedule`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wsh.cli.audit import audited
from wsh.cli.context import JsonOption, ProjectOption, print_json, printable, run_async, valid_project

if TYPE_CHECKING:
    from runtime.model.project import Project
    from runtime.repository.schedules import ScheduleState
    from wsh.scheduler.timetable import Timetable

app = typer.Typer(
    help="See when workflows run by themselves, and switch that on or off.", no_args_is_help=True
)
commands = typer.Typer()
commands.add_typer(app, name="schedule")

WorkflowArgument = Annotated[str, typer.Argument(metavar="FOLDER/WORKFLOW")]


@app.command("list")
def list_schedules(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """List the schedules, with the next time of each."""
    found = run_async(_all(valid_project(project)))
    if as_json:
        print_json({"schedules": found})
    else:
        width = max((len(each["workflow"]) for each in found), default=0)
        typer.echo("\n".join(_line(each, width) for each in found) or "No workflow has a `schedule`.")


@app.command()
def on(workflow: WorkflowArgument, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Switch a schedule on, for every hub on the repository."""
    _report(_audited_switch(valid_project(project), workflow, on=True), as_json)


@app.command()
def off(workflow: WorkflowArgument, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Switch a schedule off. A continuous workflow stops; any other run goes on to its end."""
    _report(_audited_switch(valid_project(project), workflow, on=False), as_json)


async def _all(project: "Project") -> list[dict[str, Any]]:
    from runtime.repository.schedules import Schedules
    from runtime.repository.store import repository_exists
    from wsh.scheduler.timetable import timetables

    store = Schedules(project)
    try:
        states = await store.all() if repository_exists(project) else {}
    finally:
        await store.close()
    return [_shown(each, states.get(each.workflow.path.casefold())) for each in timetables(project)]


def _audited_switch(project: "Project", path: str, on: bool) -> dict[str, Any]:
    with audited(project, "schedule" if on else "unschedule", project.workflow(path).path):
        return run_async(_switch(project, path, on))


async def _switch(project: "Project", path: str, on: bool) -> dict[str, Any]:
    from runtime.repository.schedules import Schedules
    from wsh.scheduler.timetable import Timetable

    table, store, now = Timetable(project, project.workflow(path)), Schedules(project), datetime.now(UTC)
    try:
        state = await store.change(path, lambda old: table.switched(table.current(old, now), now, on))
    finally:
        await store.close()
    return _shown(table, state)


def _shown(table: "Timetable", stored: "ScheduleState | None") -> dict[str, Any]:
    now = datetime.now(UTC)
    state = table.current(stored, now)
    due = table.upcoming(state, now)
    kinds = ("at_startup", "continuous", "once", "every", "repeat", "cron")
    return {
        "workflow": table.workflow.path,
        "kinds": [kind for kind in kinds if getattr(table.schedule, kind)],
        "on": state.on,
        "next": due and due.astimezone(table.zone).isoformat(),
        "runs": state.runs,
        "reason": state.reason,
    }


def _line(shown: dict[str, Any], width: int = 0) -> str:
    when = [kind.replace("_", " ") for kind in shown["kinds"] if kind in ("at_startup", "continuous")]
    if shown["next"]:
        when.append(f"next at {shown['next'].replace('T', ' ')}")
    state = f"on   {', '.join(when) or 'no time left'}" if shown["on"] else f"off  {shown['reason']}"
    return printable(f"{shown['workflow']:<{width}}  {state}".rstrip())


def _report(shown: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json({"schedule": shown})
    else:
        typer.echo(_line(shown))
