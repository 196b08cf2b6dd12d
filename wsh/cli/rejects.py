from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runtime.errors import UsageError
from wsh.cli.audit import audited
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

if TYPE_CHECKING:
    from runtime.engine.ledger import StoredReject
    from runtime.model.project import Project

app = typer.Typer(no_args_is_help=True, help="Inspect and replay the messages that streams have rejected.")
commands = typer.Typer()
commands.add_typer(app, name="rejects")

_SHOWN_CHARACTERS = 200


@app.command("list")
def list_rejects(
    workflow: Annotated[str | None, typer.Argument(metavar="[FOLDER/WORKFLOW]")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the oldest so many.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List rejected messages, oldest first."""
    from wsh.runs.rejects import as_object

    rejects = list(map(as_object, _of_workflow(valid_project(project), workflow, limit)))
    if as_json:
        print_json({"rejects": rejects})
        return
    for each in rejects:
        message = each["message"][:_SHOWN_CHARACTERS].replace("\n", " ")
        typer.echo(
            printable(
                f"{each['id'][:8]} {each['workflow']}: {each['position']}\n  {each['error']}\n  {message}"
            )
        )
    typer.echo(counted(len(rejects), "reject"))


@app.command()
def show(
    id_: Annotated[str, typer.Argument(metavar="ID", help="Or its first characters.")],
    raw: Annotated[bool, typer.Option("--raw", help="Print only the message, byte for byte.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one rejected message in full."""
    from wsh.runs.rejects import as_object

    reject = _by_id(valid_project(project), id_)
    if raw:
        typer.echo(reject.message, nl=False)
    elif as_json:
        print_json(as_object(reject))
    else:
        typer.echo(
            printable("\n".join(f"{key}: {value}" for key, value in as_object(reject).items() if value))
        )


@app.command()
def replay(
    which: Annotated[
        list[str], typer.Argument(metavar="ID... | FOLDER/WORKFLOW", help="A workflow means all its own.")
    ],
    message: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A corrected message to load in its place."),
    ] = None,
    param: ParamOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put rejected messages through their mapping again. Each is loaded once, or stays a reject."""
    from runtime.model.names import Names
    from runtime.workflow.ledgers import replay_rejects

    loaded = valid_project(project)
    chosen = (_of_workflow(loaded, each) if "/" in each else [_by_id(loaded, each)] for each in which)
    rejects = list({each.id: each for part in chosen for each in part}.values())
    if message:
        if len(rejects) != 1:
            raise UsageError(
                f"--message corrects one reject, and {len(rejects)} are named; name one by its id"
            )
        rejects = [rejects[0]._replace(message=message.read_bytes())]
    given = Names(("$$" + name.lstrip("$"), value) for name, value in parameters_of(param).items())
    with audited(loaded, "rejects replay", ", ".join(which) + " corrected" * bool(message)):
        outcomes = run_async(replay_rejects(loaded, rejects, given))
    failed = {id_: error for id_, error in outcomes.items() if error is not None}
    if as_json:
        print_json({"replayed": [id_ for id_ in outcomes if id_ not in failed], "rejected": failed})
    else:
        typer.echo(f"{len(outcomes) - len(failed):,} replayed, {len(failed):,} rejected again")
    raise typer.Exit(1 if failed else 0)


def _of_workflow(project: "Project", workflow: str | None, limit: int | None = None) -> "list[StoredReject]":
    from runtime.workflow.ledgers import stored_rejects
    from wsh.runs.rejects import ALL

    return run_async(
        stored_rejects(
            project, [project.workflow(workflow)] if workflow else project.workflows(), limit or ALL
        )
    )


def _by_id(project: "Project", id_: str) -> "StoredReject":
    from wsh.runs.rejects import reject_by_id

    return run_async(reject_by_id(project, project.workflows(), id_))
