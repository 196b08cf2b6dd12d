"""The entry point. Exit status: 0 success, 1 the work failed, 2 bad usage or an invalid project."""

import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from runtime.errors import UsageError, WshError
from wsh import cli
from wsh.cli.context import JsonOption, ProjectOption, print_json, printable, shared
from wsh.startup import import_structlog, starting

_MODULES = [module.name for module in pkgutil.iter_modules(cli.__path__)]
_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


class _Commands(TyperGroup):
    """Loads the module that is named as the command is, and all of them only if that does not have it."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            self._load([each for each in _MODULES if each.rstrip("_") == cmd_name])
        if cmd_name not in self.commands:
            self._load(_MODULES)
        return self.commands.get(cmd_name)

    def list_commands(self, ctx: Any) -> list[str]:
        self._load(_MODULES)
        return list(self.commands)

    def _load(self, modules: list[str]) -> None:
        group = typer.Typer(**_PLAIN)
        for name in modules:
            if commands := getattr(import_module(f"wsh.cli.{name}"), "commands", None):
                group.add_typer(commands)
        self.commands = typer.main.get_group(group).commands


app = typer.Typer(cls=_Commands, no_args_is_help=True, **_PLAIN)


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
    import_structlog()
    if env is not None:
        os.environ["WSH_ENV"] = env  # The processes that this one starts load the project too.


def main() -> None:
    starting()
    try:
        app()
    except WshError as error:
        from runtime.model.problems import InvalidProjectError
        from wsh.cli import check

        invalid = isinstance(error, InvalidProjectError)
        if shared.as_json and isinstance(error, InvalidProjectError):
            print_json({"error": str(error), "problems": check.as_objects(error.problems)})
        elif shared.as_json:
            print_json({"error": str(error)})
        typer.echo(printable(str(error) if invalid else f"error: {error}"), err=True)
        sys.exit(2 if invalid or isinstance(error, UsageError) else 1)
