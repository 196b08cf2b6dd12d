from typing import TYPE_CHECKING, Annotated

import typer

from runtime.errors import UsageError
from wsh.cli.context import (
    JsonOption,
    ParamOption,
    ProjectOption,
    parameters_of,
    print_json,
    printable,
    run_async,
    valid_project,
)

if TYPE_CHECKING:
    from runtime.model.project import Project
    from wsh.ddl.sketch import Sketch

commands = typer.Typer()


@commands.command()
def ddl(
    workflows: Annotated[list[str], typer.Argument(metavar="FOLDER/WORKFLOW...")],
    dialect: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="sqlite, postgres, mysql, mariadb, oracle or sqlserver. Default: each connection's own.",
        ),
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Create the missing tables. Existing ones are left as they are.")
    ] = False,
    param: ParamOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print or create the tables that workflows read, look up and write."""
    from wsh.ddl.needs import needs_of

    if apply and dialect:
        raise UsageError("--apply uses each connection's own dialect; leave out --dialect")
    loaded = valid_project(project)
    sessions = [(each, task) for each in map(loaded.workflow, workflows) for task in each.definition.sessions]
    needs = needs_of(loaded, sessions, parameters_of(param))
    rows = [
        {"connection": connection, "table": table.name, "sql": sql, "created": created}
        for connection, tables in needs.tables.items()
        for table, (sql, created) in zip(
            tables, _outcomes(loaded, connection, tables, dialect, apply), strict=True
        )
    ]
    if as_json:
        print_json({"tables": rows, "notes": needs.notes})
        return
    for row in rows:
        if apply:
            text = f"{row['connection']}: {row['table']} {'created' if row['created'] else 'exists'}"
        else:
            text = f"-- connection {' '.join(str(row['connection']).split())}\n{row['sql']};\n"
        typer.echo(printable(text))
    for note in needs.notes if rows or needs.notes else ["no tables are needed"]:
        typer.echo(printable(f"note: {note}"), err=True)


def _outcomes(
    project: "Project", connection: str, tables: list["Sketch"], named: str | None, apply: bool
) -> list[tuple[str, bool]]:
    from wsh.ddl.dialects import dialect_named, dialect_of
    from wsh.ddl.statements import create_missing, create_table

    if apply:
        return run_async(create_missing(project, connection, tables))
    dialect = dialect_named(named) if named else dialect_of(project, connection)
    if dialect is None:
        raise UsageError(f"the URL of connection '{connection}' does not tell its database; pass --dialect")
    return [(create_table(each, dialect), False) for each in tables]
