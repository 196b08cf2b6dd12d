"""The `wsh plan` commands that run a plan, or show and change what its runs have kept."""

from datetime import datetime
from typing import Annotated

import typer

from runtime.errors import UsageError
from wsh.cli.audit import audited
from wsh.cli.context import (
    JsonOption,
    ProjectOption,
    loaded_project,
    print_json,
    printable,
    run_async,
    valid_project,
)
from wsh.cli.run import run_workflow

PlanArgument = Annotated[str, typer.Argument(metavar="[FOLDER/]PLAN")]


def run(
    name: PlanArgument,
    full: Annotated[
        bool, typer.Option("--full", help="Load everything in full, whatever the dates.")
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a plan. If its last run did not succeed, go on from where that ended."""
    from runtime.workflow.sessions import RunOptions
    from wsh.plans.built import find_plan
    from wsh.plans.refresh_actions import IN_FULL
    from wsh.plans.refresh_claims import claim_of, unfinished

    loaded = valid_project(project)
    path = find_plan(loaded, name).path
    if full and (opened := run_async(unfinished(loaded, path))) and not claim_of(opened.decided).in_full:
        raise UsageError(
            f"run {opened.run} of {path} has not finished; leave --full out to go on with it, "
            f"or give it up with `wsh plan reset {path} --abandon`"
        )
    options = RunOptions({IN_FULL: "1"} if full else {})
    run_workflow(loaded, loaded.workflow(path), options, as_json=as_json)


def dates(name: PlanArgument, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Show the refresh dates of a plan's tables, and the mode that each task will run in."""
    from wsh.plans.built import find_plan
    from wsh.plans.refresh import standing

    loaded = valid_project(project)
    plan = find_plan(loaded, name)
    now = run_async(standing(loaded, plan))

    def shown(moment: datetime | None) -> str | None:
        return moment.astimezone(loaded.time_zone).isoformat(" ", "seconds") if moment else None

    if as_json:
        tables = [vars(each) | {"refreshed": shown(each.refreshed)} for each in now.tables]
        tasks = [
            {"task": task, "mode": turn.mode, "last_refresh": shown(turn.since)}
            for task, turn in now.turns.items()
        ]
        print_json(
            {"plan": plan.path, "unfinished_run": now.unfinished_run, "tables": tables, "tasks": tasks}
        )
        return
    parts = {
        "tables": {
            f"{each.connection}:{each.table}": shown(each.refreshed) or "no date" for each in now.tables
        },
        "tasks": {
            task: "full"
            if turn.mode == "full"
            else f"incremental, since {shown(turn.since) or 'the beginning'}"
            for task, turn in now.turns.items()
        },
    }
    width = max((len(key) for lines in parts.values() for key in lines), default=0)
    for heading, lines in parts.items():
        typer.echo(
            printable("\n".join([heading, *(f"  {key:{width}}  {text}" for key, text in lines.items())]))
        )
    if now.unfinished_run is not None:
        typer.echo(f"run {now.unfinished_run} has not finished; the next start goes on with it")


def reset(
    name: PlanArgument,
    tables: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...")] = None,
    give_up: Annotated[
        bool, typer.Option("--abandon", help="Keep the dates, and give up the plan's unfinished run.")
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forget refresh dates, so that these tables, or all, and what is built from them are loaded in full."""
    from wsh.plans.built import find_plan
    from wsh.plans.refresh import reset_dates
    from wsh.plans.refresh_claims import abandon

    result: dict[str, object]
    if give_up:
        if tables:
            raise UsageError("--abandon gives up a whole run; leave the tables out")
        loaded = loaded_project(project)
        with audited(loaded, "plan abandon", name):
            opened = run_async(abandon(loaded, name))
        result = {"plan": opened.plan, "abandoned_run": opened.run}
        text = f"run {opened.run} of {opened.plan} is abandoned; the next start is a new run"
    else:
        loaded = valid_project(project)
        plan = find_plan(loaded, name)
        with audited(loaded, "plan reset", " ".join([plan.path, *(tables or ())])):
            affected = run_async(reset_dates(loaded, plan, tables or []))
        result = {"plan": plan.path, "tables": affected}
        text = (
            f"the next run loads in full: {', '.join(affected)}"
            if affected
            else "there was no date to forget"
        )
    if as_json:
        print_json(result)
    else:
        typer.echo(printable(text))
