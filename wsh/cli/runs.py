"""`wsh runs`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from runtime.errors import UsageError
from wsh.cli.audit import audited
from wsh.cli.context import (
    JsonOption,
    ProjectOption,
    aligned,
    loaded_project,
    print_json,
    printable,
    run_async,
)
from wsh.cli.run import session_object, task_text

if TYPE_CHECKING:
    from runtime.model.project import Project
    from runtime.repository.runs import History
    from runtime.repository.runs_records import Run
    from runtime.repository.runs_workers import Worker
    from runtime.workflow.records import TaskRun

commands = typer.Typer()


@commands.command()
def runs(
    subject: Annotated[
        str | None, typer.Argument(metavar="[FOLDER/WORKFLOW | show | stop | abort | workers]")
    ] = None,
    run: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Stop or abort this task alone.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="List this many.")] = 20,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List runs, newest first; or show, stop or abort one. A workflow in place of ID means its latest run.

    `wsh runs workers` lists the living workers.
    """
    if (subject in ("show", "stop", "abort")) != (run is not None):
        raise UsageError(
            "write `wsh runs [FOLDER/WORKFLOW]`, `wsh runs workers` or `wsh runs show|stop|abort ID`"
        )
    if task and subject not in ("stop", "abort"):
        raise UsageError("--task goes with `wsh runs stop` and `wsh runs abort`")
    loaded = loaded_project(project)
    if subject == "workers":
        _show_workers(run_async(_workers(loaded)), as_json)
        return
    if run is None:
        found = run_async(_latest(loaded, subject, limit))
        if as_json:
            print_json({"runs": [_run_object(each) for each in found]})
        else:
            typer.echo(_table(loaded, found) if found else "no runs yet")
        return
    if subject != "show":
        _order(loaded, run, task, abort=subject == "abort")
    one, tasks = run_async(_with_tasks(loaded, run))
    if as_json:
        print_json(_run_object(one) | {"tasks": [_task_object(each) for each in tasks]})
    else:
        parts = [_table(loaded, [one]), one.error, "\n".join(map(task_text, tasks))]
        typer.echo(printable("\n\n".join(filter(None, parts))))


async def named_run(history: "History", name: str) -> "Run":
    if name.isdecimal():
        return await history.find(None, int(name[:30]))
    return await history.find(history.project.workflow(name).path)


async def _latest(project: "Project", workflow: str | None, limit: int) -> list["Run"]:
    from runtime.repository.runs import History

    async with History(project) as history:
        return await history.latest(project.workflow(workflow).path if workflow else None, limit=limit)


async def _workers(project: "Project") -> list["Worker"]:
    from runtime.repository.runs import History

    async with History(project) as history:
        return await history.workers()


def _show_workers(workers: list["Worker"], as_json: bool) -> None:
    if as_json:
        print_json(
            {"workers": [{"name": each.name, "room": each.room, "runs": each.runs} for each in workers]}
        )
    else:
        rows = [(printable(each.name), str(each.runs), str(each.room or "leaving")) for each in workers]
        typer.echo(aligned([("WORKER", "RUNS", "ROOM"), *rows]) if rows else "no worker is alive")


def _order(project: "Project", name: str, task: str | None, *, abort: bool) -> None:
    from runtime.repository.runs import History
    from wsh.runs.requests import running_task

    async def order(run: "Run") -> None:
        async with History(project) as history:
            await history.order(run, task and await running_task(history, run, task), abort=abort)

    run, _ = run_async(_with_tasks(project, name))
    subject = f"{run.workflow} run {run.id}" + (f" task {task}" if task else "")
    with audited(project, "abort" if abort else "stop", subject):
        run_async(order(run))


async def _with_tasks(project: "Project", name: str) -> tuple["Run", list["TaskRun"]]:
    from runtime.repository.runs import History

    async with History(project) as history:
        run = await named_run(history, name)
        return run, await history.tasks(run)


def _times(started: datetime, ended: datetime | None) -> dict[str, object]:
    return {"started": started.isoformat(), "ended": ended and ended.isoformat()}


def _run_object(run: "Run") -> dict[str, object]:
    """Without the parameters, whose values may be private."""
    return {
        "id": run.id,
        "workflow": run.workflow,
        "instance": run.request.instance,
        "status": run.status,
        **_times(run.started, run.ended),
        "error": run.error,
        "origin": run.origin,
        "user": run.request.user,
        "attempt": run.attempt,
        "recoveries": run.recoveries,
        "worker": run.worker,
    }


def _task_object(task: "TaskRun") -> dict[str, object]:
    return {
        "task": task.path,
        "kind": task.kind,
        "status": task.status,
        **_times(task.started, task.ended),
        "error": task.error,
        "statistics": task.summary and session_object(task.path, task.summary),
    }


def _table(project: "Project", found: list["Run"]) -> str:
    rows = [("ID", "WORKFLOW", "STATUS", "STARTED", "TOOK", "WORKER")] + [
        (
            str(run.id),
            printable(run.workflow + (f" [{run.request.instance}]" if run.request.instance else "")),
            run.status.value,
            f"{run.started.astimezone(project.time_zone):%Y-%m-%d %H:%M:%S}",
            f"{(run.ended - run.started).total_seconds():,.1f}s" if run.ended else "",
            printable(run.worker),
        )
        for run in found
    ]
    return aligned(rows)
