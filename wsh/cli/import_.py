"""`wsh import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from runtime.errors import UsageError
from wsh.cli.context import JsonOption, print_json, printable

commands = typer.Typer()


@commands.command("import")
def import_(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Exports of up to 256 MB, or directories of them.")
    ],
    into: Annotated[Path, typer.Option(metavar="DIR", help="The project. It is created if there is none.")],
    relocate: Annotated[
        bool,
        typer.Option(
            "--relocate",
            help="Read files from data/in and write them to data/out. The project remembers this.",
        ),
    ] = False,
    on_conflict: Annotated[
        Literal["rename", "replace", "reuse", "skip"] | None,
        typer.Option(
            help="Where the project has a different or edited version: import under a new name, replace it,"
            " use the project's, or skip the object and all that uses it. Default: change nothing."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write nothing; rank the blockers and list what runs need.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Import PowerCenter exports, or a pack from `wsh export`. Nothing in them is run or fetched."""
    from wsh.deployment.bundle import is_bundle
    from wsh.deployment.install import install_bundle
    from wsh.powercenter.project import import_exports
    from wsh.powercenter.report import Outcome, Report

    if not any(map(is_bundle, files)):
        report = import_exports(files, into, relocate=relocate, on_conflict=on_conflict, dry_run=dry_run)
    elif len(files) > 1 or relocate or dry_run:
        raise UsageError("a pack from `wsh export` is imported alone, without --relocate or --dry-run")
    else:
        report = Report([Outcome(**each) for each in install_bundle(files[0], into, on_conflict)])
    if as_json:
        print_json(asdict(report) | {"blockers": [asdict(each) for each in report.blockers()]})
        return
    for line in report.lines(dry_run=dry_run):
        typer.echo(printable(line))
    typer.echo("Nothing was written." if dry_run else printable(f"Imported into {into}."))
