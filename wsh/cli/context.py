"""What every command shares: the project, the event loop and JSON output."""

import json
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from runtime.errors import UsageError
from wsh.startup import started

if TYPE_CHECKING:
    from runtime.model.project import Project

T = TypeVar("T")


@dataclass
class Shared:
    """`--project` and `--json` may come before the command's name or after it."""

    project: Path | None = None
    as_json: bool = False


shared = Shared()


def _note_project(value: Path | None) -> Path | None:
    shared.project = value or shared.project
    return shared.project


def _note_json(value: bool) -> bool:
    shared.as_json = value or shared.as_json
    return shared.as_json


ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project",
        metavar="DIR",
        help="The project. Default: the current directory.",
        callback=_note_project,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.", callback=_note_json)]
ParamOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set a parameter; the $$ is optional.")
]


def parameters_of(pairs: list[str] | None) -> dict[str, str]:
    if bad := [pair for pair in pairs or () if "=" not in pair]:
        raise UsageError(f"--param '{bad[0]}' has no value; write NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs or ())


def loaded_project(directory: Path | None) -> "Project":
    from runtime.model.loader import load_project
    from wsh.catalog import REGISTRY

    return load_project(directory or Path(), REGISTRY)


def valid_project(directory: Path | None) -> "Project":
    from runtime.workflow.environment_check import check_environment
    from wsh.logs import configure_logs

    configure_logs()
    project = loaded_project(directory)
    check_environment(project).problems.raise_any()
    return project


def run_async(work: Coroutine[Any, Any, T]) -> T:
    import uvloop

    started()
    return uvloop.run(work)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]], *, ruled: bool = False) -> str:
    """`ruled` underlines the first row."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]] if ruled else rows
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in lines)


def printable(text: str) -> str:
    """Users' data must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
