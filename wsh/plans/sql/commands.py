"""`wsh plan create-tables` and `wsh plan import-tables`."""

from contextlib import nullcontext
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


def create_tables(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The plan, or FOLDER/NAME.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the SQL, and run none of it.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a plan's missing tables, columns, foreign keys and indexes. Nothing is dropped."""
    from wsh.plans.built import find_plan
    from wsh.plans.sql import creation
    from wsh.plans.sql.plan_tables import tables_of

    loaded = valid_project(project)
    plan = find_plan(loaded, name)
    done = []
    with nullcontext() if dry_run else audited(loaded, "plan create-tables", plan.path):
        for connection, tables in tables_of(loaded, plan).items():
            additions = run_async(creation.create_tables(loaded, connection, tables, dry_run=dry_run))
            done.append(
                {"connection": connection, "statements": additions.statements, "notes": additions.notes}
            )
            if as_json:
                continue
            title = f"-- connection {' '.join(connection.split())}" + ": nothing is missing" * (
                not additions.statements
            )
            typer.echo(printable("\n".join([title, *(f"{each};" for each in additions.statements)])))
            _note(additions.notes)
    if as_json:
        print_json({"plan": plan.path, "applied": not dry_run, "connections": done})


def import_tables(
    connection: Annotated[str, typer.Argument(metavar="CONNECTION")],
    pattern: Annotated[str, typer.Argument(metavar="[PATTERN]", help="Such as 'dim_*' or 'sales.*'.")] = "*",
    container: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show what differs from this container's tables.")
    ] = None,
    write: Annotated[
        bool,
        typer.Option("--write", help="Add and update definitions in the container's file. None is removed."),
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a database's tables as a container's `tables:`, or compare them with a container's."""
    from runtime.model.entries import entry_named
    from wsh.plans.containers import resolved
    from wsh.plans.sql import importing
    from wsh.plans.sql.container_file import write_tables
    from wsh.powercenter.yaml_text import yaml_text

    if write and not container:
        raise UsageError("--write needs a container to write to; add --container NAME")
    # The project may be invalid for want of these very tables.
    loaded = loaded_project(project)
    found = entry_named(loaded, "containers", container) if container else None
    present = {str(name): each for name, each in resolved(loaded, found[1]).tables.items()} if found else {}
    imported = run_async(importing.import_tables(loaded, connection, pattern, present))
    file = None
    if found and write and imported.changes:
        file = found[1].place.file
        with audited(loaded, "plan import-tables", f"{connection} into {container}"):
            write_tables(loaded, found[0].partition("/")[2], file, imported.changes)
    if as_json:
        differences = imported.differences if found else []
        print_json(
            {"tables": imported.tables, "differences": differences, "notes": imported.notes, "written": file}
        )
        return
    if found:
        lines = imported.differences or ["nothing differs"]
        typer.echo(printable("\n".join([*lines, f"wrote {file}"] if file else lines)))
    else:
        typer.echo(yaml_text({"tables": imported.tables}), nl=False)
    _note(imported.notes)


def _note(lines: list[str]) -> None:
    for line in lines:
        typer.echo(printable(f"note: {line}"), err=True)
