from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runtime.errors import UsageError
from wsh.cli.context import (
    JsonOption,
    ParamOption,
    ProjectOption,
    counted,
    parameters_of,
    print_json,
    printable,
    run_async,
    valid_project,
)
from wsh.cli.progress import progress_bars

if TYPE_CHECKING:
    from runtime.engine.session import Summary
    from runtime.engine.start import Start
    from runtime.model.project import FolderWorkflow, Project
    from runtime.workflow.records import TaskRun
    from runtime.workflow.sessions import RunOptions

commands = typer.Typer()


@commands.command()
def run(
    workflow: Annotated[str, typer.Argument(metavar="FOLDER/WORKFLOW")],
    param: ParamOption = None,
    idle: Annotated[
        str | None,
        typer.Option(metavar="3s", help="End a stream once it has seen nothing new for this long."),
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Go on from the position of a stream since renamed.")
    ] = False,
    cold_start: Annotated[
        bool,
        typer.Option("--cold-start", help="Forget the stream's position and load its feed from the start."),
    ] = False,
    from_offset: Annotated[
        int | None, typer.Option(min=0, help="Replay each partition from this offset.")
    ] = None,
    from_time: Annotated[
        str | None, typer.Option(metavar="2026-03-14T09:00", help="Replay the feed from this time.")
    ] = None,
    messages: Annotated[
        int | None, typer.Option(min=1, help="End a stream after this many messages.")
    ] = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="1h", help="End a stream after this long.")
    ] = None,
    paramfile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take parameters from this file.")
    ] = None,
    instance: Annotated[str, typer.Option(metavar="NAME", help="Run under this instance name.")] = "",
    from_task: Annotated[
        str | None, typer.Option(metavar="TASK", help="Run this task and those after it.")
    ] = None,
    task: Annotated[str | None, typer.Option("--task", metavar="TASK", help="Run this task alone.")] = None,
    recover: Annotated[
        bool, typer.Option("--recover", help="Go on with the latest run, from where it ended.")
    ] = False,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Write targets to files, act on nothing else and save nothing.")
    ] = False,
    rehearse_into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Rehearse into this directory, not data/rehearsal.")
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run one workflow. SIGTERM or Ctrl-C ends a stream after a commit, and SIGQUIT without one."""
    from runtime.workflow.records import RunRequest
    from runtime.workflow.sessions import RunOptions

    loaded = valid_project(project)
    moment = None if from_time is None else _moment(from_time, loaded.time_zone)
    wanted: list[Start | None] = [
        "adopt" if adopt else None,
        "anew" if cold_start else None,
        from_offset,
        moment,
    ]
    starts = [each for each in wanted if each is not None] or ["resume"]
    if len(starts) > 1:
        raise UsageError(
            "--adopt, --cold-start, --from-offset and --from-time contradict each other; pass one"
        )
    if sum(map(bool, (from_task, task, recover))) > 1:
        raise UsageError("--from-task, --task and --recover contradict each other; pass one")
    rehearse = rehearse or rehearse_into is not None
    if rehearse and (recover or adopt):
        raise UsageError("a rehearsal cannot recover or adopt a real run; leave one flag out")
    try:  # Read here, since the command's own user may name a file anywhere.
        text = paramfile.read_text(encoding=loaded.file.parameter_file_encoding) if paramfile else None
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--paramfile: {error}; check the path and `parameter_file_encoding`") from None
    options = RunOptions(
        parameters_of(param),
        _seconds("--idle", idle),
        starts[0],
        messages,
        _seconds("--time-limit", time_limit),
        request=RunRequest(instance, parameter_text=text, from_task=from_task, only_task=task),
        rehearse=rehearse,
        rehearse_into=rehearse_into.absolute() if rehearse_into else RunOptions.rehearse_into,
    )
    run_workflow(loaded, loaded.workflow(workflow), options, recover=recover, as_json=as_json)


def run_workflow(
    loaded: "Project",
    chosen: "FolderWorkflow",
    options: "RunOptions",
    *,
    recover: bool = False,
    as_json: bool,
) -> None:
    """In the foreground, with its progress and summary."""
    from wsh.runs.foreground import rehearse_here, run_here
    from wsh.runs.outline import MANY_TASKS, nested, notable

    rehearse = options.rehearse
    with progress_bars(wanted=not as_json):
        if rehearse:
            recorded, running = None, run_async(rehearse_here(loaded, chosen, options))
        else:
            recorded, running = run_async(run_here(loaded, chosen, options, recover=recover))
    rehearsed = {path: each for path, each in running.rehearsals.items() if path in running.tasks}
    if as_json:
        sessions = [session_object(name, summary) for name, summary in running.summaries.items()]
        result = {"run": recorded and recorded.id, "workflow": chosen.path, "status": "succeeded"}
        tasks = [
            {"task": path, "files": {k: str(v) for k, v in each.outputs.items()}, "skipped": each.skipped}
            for path, each in rehearsed.items()
            if each.outputs or each.skipped
        ]
        print_json(result | {"sessions": sessions} | ({"rehearsal": tasks} if rehearse else {}))
    else:
        ran = list(running.tasks.values())
        for each in notable(nested(ran)) if len(ran) > MANY_TASKS and not rehearse else ran:
            if each.path:
                typer.echo(printable(task_text(each)))
            if part := rehearsed.get(each.path):
                for step, path in part.outputs.items():
                    typer.echo(printable(f"  {step} went to {path}"))
                for what in part.skipped:
                    typer.echo(printable(f"  skipped {what}"))


def _seconds(flag: str, text: str | None) -> float | None:
    from runtime.model.options import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _moment(text: str, zone: tzinfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--from-time: '{text}' is not a time such as 2026-03-14T09:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def session_object(name: str, summary: "Summary") -> dict[str, object]:
    return {
        "session": name,
        "read": summary.read,
        "written": summary.written,
        "targets": _load_summary(summary),
        "rejected": summary.rejected,
        "repairs": summary.repairs,
        "seconds": round(summary.seconds, 3),
    }


def _load_summary(summary: "Summary") -> dict[str, dict[str, int]]:
    return {
        step: {
            "requested": requested,
            "applied": summary.written[step],
            "affected": summary.affected[step],
            "rejected": summary.refused[step],
        }
        for step, requested in (summary.written + summary.refused).items()
    }


def task_text(task: "TaskRun") -> str:
    took = f" in {(task.ended - task.started).total_seconds():.1f}s" if task.ended else ""
    heading = f"{task.path} {task.status}{took}" + (f": {task.error}" if task.error else "")
    return "\n".join([heading, *(_count_lines(task.summary) if task.summary else [])])


def _count_lines(summary: "Summary") -> list[str]:
    lines = [f"  read {count:,} from {step}" for step, count in summary.read.items()]
    lines += [
        f"  {step}: {', '.join(f'{count:,} {what}' for what, count in counts.items())}"
        for step, counts in _load_summary(summary).items()
    ]
    lines += [f"  {counted(summary.rejected, 'row error')}"] if summary.rejected else []
    lines += [f"  {cause}: {counted(count, 'value')}" for cause, count in summary.repairs.items()]
    return lines
