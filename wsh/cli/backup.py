from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runtime.errors import WshError
from wsh.cli.audit import audited
from wsh.cli.context import (
    JsonOption,
    ProjectOption,
    counted,
    loaded_project,
    print_json,
    printable,
    run_async,
    valid_project,
)

if TYPE_CHECKING:
    from wsh.backup.archive import Manifest

commands = typer.Typer()


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write all of the repository to an archive. The hub may go on running."""
    from runtime.repository.components import repository_parts
    from wsh.backup.taking import back_up

    loaded = loaded_project(project)
    if not repository_parts(loaded):
        raise WshError("the project has no repository yet, so there is nothing to back up")
    with audited(loaded, "backup", str(file)):
        manifest = run_async(back_up(loaded, file))
    if as_json:
        print_json(_summary(file, manifest))
    else:
        typer.echo(printable(f"wrote {counted(_rows(manifest), 'row')} to {file}"))


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `wsh backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a repository that is not empty.")
    ] = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume-from-backup",
            help="Let sequences, streams and variables go on from the backup, repeating what they did after it.",
        ),
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Restore an archive into the repository, SQLite or PostgreSQL, whole or not at all. Stop the hubs first."""
    from wsh.backup import restoring

    loaded = valid_project(project)
    options = " --replace" * replace + " --resume-from-backup" * resume
    with audited(loaded, "restore", f"{file}{options}"):
        done = run_async(restoring.restore(loaded, file, replace=replace, resume=resume))
    if as_json:
        outcome = {"kept_progress": done.kept_progress, "stopped_runs": done.stopped_runs}
        print_json(_summary(file, done.manifest) | outcome)
        return
    typer.echo(f"restored the backup of {done.manifest.taken:%Y-%m-%d %H:%M:%S} UTC")
    if done.kept_progress:
        typer.echo("sequences, streams, variables and schedules stay where the repository had them")
    if done.stopped_runs:
        runs = ", ".join(map(str, done.stopped_runs))
        typer.echo(f"unfinished runs are now stopped: {runs}; check their targets before you recover one")


def _rows(manifest: "Manifest") -> int:
    return sum(each.rows for each in manifest.tables)


def _summary(file: Path, manifest: "Manifest") -> dict[str, object]:
    return {"file": str(file), "taken": manifest.taken.isoformat(), "rows": _rows(manifest)}
