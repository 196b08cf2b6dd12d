"""The entry point. Exit status: 0 success, 1 the work failed, 2 bad usage or an invalid project."""

import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from runtime.errors import UsageError, WshError
from runtime.model.problems import InvalidProjectError
from wsh import cli
from wsh.cli import check
from wsh.cli.context import JsonOption, ProjectOption, print_json, printable, shared

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in pkgutil.iter_modules(cli.__path__):
    if module.name != "main" and (
        commands := getattr(import_module(f"wsh.cli.{module.name}"), "commands", None)
    ):
        app.add_typer(commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"wsh {version('wsh')}")
        raise typer.Exit


@app.callback()
def _options(
    project: ProjectOption = None,
    as_json: JsonOption = False,
    env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Lay wsh.NAME.yaml over wsh.yaml. Default: the variable WSH_ENV."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Runs data mappings as SOAP services, as exactly-once streams and as batch workflows."""
    if env is not None:
        os.environ["WSH_ENV"] = env  # The processes that this one starts load the project too.


def main() -> None:
    try:
        app()
    except WshError as error:
        invalid = isinstance(error, InvalidProjectError)
        if shared.as_json:
            problems = check.as_objects(error.problems) if isinstance(error, InvalidProjectError) else None
            print_json({"error": str(error)} | ({"problems": problems} if invalid else {}))
        typer.echo(printable(str(error) if invalid else f"error: {error}"), err=True)
        sys.exit(2 if invalid or isinstance(error, UsageError) else 1)
