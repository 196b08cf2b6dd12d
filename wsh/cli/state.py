from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from runtime.errors import UsageError
from wsh.cli.audit import audited
from wsh.cli.context import JsonOption, ProjectOption, print_json, printable, run_async, valid_project

if TYPE_CHECKING:
    from runtime.model.project import Project
    from runtime.workflow.state import Slot

app = typer.Typer(no_args_is_help=True, help="Show and set the sequences and variables that runs save.")
commands = typer.Typer()
commands.add_typer(app, name="state")

_PATH = "FOLDER/WORKFLOW[/SESSION]"
InstanceOption = Annotated[
    str, typer.Option(metavar="NAME", help="The run instance, which has workflow variables of its own.")
]


@app.command()
def show(
    path: Annotated[str | None, typer.Argument(metavar=_PATH)] = None,
    instance: InstanceOption = "",
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List each sequence's next number and each variable's saved value."""
    slots = _slots(valid_project(project), path, instance)

    async def read() -> list[tuple["Slot", Any]]:
        return [(each, await each.read()) for each in slots]

    _print(run_async(read()), as_json=as_json)


@app.command("set")
def set_(
    path: Annotated[str, typer.Argument(metavar=_PATH)],
    values: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...")],
    force: Annotated[bool, typer.Option("--force", help="Let a sequence go back.")] = False,
    instance: InstanceOption = "",
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set a sequence's next number or a variable's saved value. The $$ is optional."""
    loaded = valid_project(project)
    slots = _slots(loaded, path, instance)
    changes: list[tuple[Slot, Any]] = []
    for name, equals, text in (each.partition("=") for each in values):
        if not equals:
            raise UsageError(f"'{name}' has no value; write NAME=VALUE")
        slot = _named(slots, name)
        changes.append((slot, slot.parse(text)))

    async def write() -> None:
        for slot, value in () if force else changes:
            slot.refuse_lowering(await slot.read(), value)
        for slot, value in changes:
            await slot.write(value, force=force)

    names = ", ".join(slot.name for slot, _ in changes)
    with audited(loaded, "state set", f"{path} {names}" + " --force" * force):
        run_async(write())
    _print(changes, as_json=as_json)


def _slots(project: "Project", path: str | None, instance: str) -> list["Slot"]:
    from runtime.workflow.state import slots_of
    from wsh.runs.requests import task_path

    if path is None:
        return [slot for each in project.workflows() for slot in slots_of(project, each, instance)]
    parts = path.split("/", 2)
    workflow = project.workflow("/".join(parts[:2]))
    task = task_path(workflow, parts[2]) if parts[2:] else None
    return [each for each in slots_of(project, workflow, instance) if task in (None, each.task)]


def _named(slots: list["Slot"], name: str) -> "Slot":
    from runtime.model.problems import unknown

    found = [each for each in slots if each.name.casefold() == name.casefold()]
    found = found or [each for each in slots if each.name.casefold() == f"$${name}".casefold()]
    if not found:
        raise UsageError(unknown("sequence or saved variable", name, [each.name for each in slots]))
    found = [each for each in found if not each.task] or found
    if len(found) > 1 and any(each.kind != "shared sequence" for each in found):
        raise UsageError(f"{name} is in {' and '.join(each.owner for each in found)}; name one of them")
    return found[0]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value) if isinstance(value, datetime) else value.hex() if isinstance(value, bytes) else value


def _print(values: list[tuple["Slot", Any]], *, as_json: bool) -> None:
    if as_json:
        print_json(
            [
                {
                    "owner": s.owner,
                    "name": s.name,
                    "kind": s.kind,
                    "type": str(s.type),
                    "value": _plain(value),
                }
                for s, value in values
            ]
        )
        return
    for slot, value in values:
        shown = " is not saved yet" if value is None else f"={_plain(value)}"
        typer.echo(printable(f"{slot.owner}  {slot.name}{shown}  ({slot.kind}, {slot.type})"))
    if not values:
        typer.echo("no sequence or variable is saved here")
