"""`wsh preview`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from runtime.errors import UsageError, WshError
from wsh.cli.context import (
    JsonOption,
    ParamOption,
    ProjectOption,
    aligned,
    counted,
    loaded_project,
    parameters_of,
    print_json,
    printable,
    run_async,
)

commands = typer.Typer()


@commands.command()
def preview(
    mapping: Annotated[str, typer.Argument(metavar="FOLDER/MAPPING")],
    step: Annotated[str, typer.Option(metavar="NAME", help="The step, or STEP.GROUP.")],
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many rows to show.")] = 20,
    param: ParamOption = None,
    rows: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE=FILE", help="Read this CSV file in place of a source.")
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the rows that leave a step. No target is written and nothing is saved."""
    from wsh.debugging.run import trace_mapping
    from wsh.debugging.trace import Inquiry
    from wsh.logs import configure_logs

    configure_logs("warning")
    inquiry = Inquiry(
        mapping=mapping,
        parameters=parameters_of(param),
        trusted=True,
        typed=dict(map(_typed, rows or [])),
        only=step,
        limit=limit,
    )
    with TemporaryDirectory(prefix="wsh-") as scratch, redirect_stdout(sys.stderr):
        trace = run_async(trace_mapping(loaded_project(project), inquiry, Path(scratch)))
    [point] = trace.points
    found = [seen.values for each in trace.journeys for seen in each.rows.get(point.name, ())]
    errors = [error for each in trace.journeys for error in each.errors]
    if as_json:
        print_json(
            {
                "step": point.name,
                "ports": point.ports,
                "rows": [dict(zip(point.ports, each, strict=True)) for each in found],
                "errors": [each.model_dump() for each in errors],
                "notes": trace.notes,
            }
        )
    else:
        typer.echo(_table([list(point.ports), *found]))
        typer.echo(counted(len(found), "row") + (" (the limit)" if len(found) == limit else ""))
        for line in (*(f"row error: {each.row}: {each.step}: {each.cause}" for each in errors), *trace.notes):
            typer.echo(printable(line), err=True)
    if trace.error:
        raise WshError(trace.error)


def _typed(pair: str) -> tuple[str, str]:
    source, equals, file = pair.partition("=")
    if not equals:
        raise UsageError(f"--rows '{pair}' names no source; write SOURCE=FILE")
    try:
        return source, Path(file).read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--rows: {error}; name a CSV file in UTF-8") from None


def _table(rows: list[list[str | None]]) -> str:
    cells = [
        ["NULL" if each is None else printable(each).replace("\n", "\\n") for each in row] for row in rows
    ]
    return aligned(cells, ruled=True)
