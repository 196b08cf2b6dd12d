"""`wsh plan`."""

from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from wsh.cli.context import (
    JsonOption,
    ProjectOption,
    counted,
    print_json,
    printable,
    run_async,
    valid_project,
)
from wsh.plans.commands import PlanArgument, dates, reset, run
from wsh.plans.sql.commands import create_tables, import_tables

if TYPE_CHECKING:
    from runtime.model.project import Project
    from wsh.plans.built import BuiltPlan

app = typer.Typer(help="Build, inspect and run warehouse execution plans.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(app, name="plan")


@app.command()
def build(name: PlanArgument, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Check a plan and print its tasks by depth, without connecting to anything."""
    from wsh.plans.built import find_plan
    from wsh.plans.outline import outline

    plan = find_plan(valid_project(project), name)
    if as_json:
        print_json(outline(plan))
        return
    lines = [
        f"{depth + 1:3}  {', '.join(each.name for each in tasks)}"
        for depth, tasks in groupby(plan.tasks, lambda task: task.depth)
    ]
    typer.echo(printable("\n".join([*lines, _summary(plan)])))


@app.command()
def show(
    name: Annotated[str | None, typer.Argument(metavar="[[FOLDER/]PLAN]")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the plans, or give one's tasks: their tables, why they wait, and the load that each would run now."""
    from wsh.plans.built import find_plan
    from wsh.plans.outline import outline, task_lines
    from wsh.plans.refresh import standing

    loaded = valid_project(project)
    if name is None:
        _list(loaded, as_json)
        return
    plan = find_plan(loaded, name)
    now = run_async(standing(loaded, plan))
    modes = {task: turn.mode for task, turn in now.turns.items()}
    if as_json:
        print_json(outline(plan, modes) | {"unfinished_run": now.unfinished_run})
        return
    lines = [line for task in plan.tasks for line in task_lines(task, modes.get(task.name))]
    lines.append(_summary(plan))
    if now.unfinished_run is not None:
        lines.append(f"run {now.unfinished_run} has not finished, and keeps these loads")
    typer.echo(printable("\n".join(lines)))


for command in (run, dates, reset, create_tables, import_tables):
    app.command()(command)


def _list(project: "Project", as_json: bool) -> None:
    from wsh.plans.built import build_plan, plans_of

    plans = [build_plan(project, folder, name) for folder, name in plans_of(project)]
    if as_json:
        print_json(
            [{"plan": p.path, "sources": list(p.design.sources), "tasks": len(p.tasks)} for p in plans]
        )
    else:
        typer.echo(printable("\n".join(map(_summary, plans)) or "no plans; define one under `plans:`"))


def _summary(plan: "BuiltPlan") -> str:
    inactive = f"; inactive: {', '.join(plan.inactive)}" if plan.inactive else ""
    return f"{plan.path}: {counted(len(plan.tasks), 'task')} from {', '.join(plan.design.sources)}{inactive}"
