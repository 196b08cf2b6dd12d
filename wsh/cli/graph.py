from pathlib import Path
from typing import Annotated

import typer

from wsh.cli.context import ProjectOption, printable, valid_project

commands = typer.Typer()


@commands.command()
def graph(
    subject: Annotated[str, typer.Argument(metavar="FOLDER/MAPPING|FOLDER/WORKFLOW")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    workflow: Annotated[
        bool, typer.Option("--workflow", help="Draw the workflow, where a mapping has the same name.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Draw a mapping or a workflow as an SVG file that needs nothing else. Nothing is run."""
    from runtime.errors import UsageError
    from runtime.model.names import Names
    from runtime.model.problems import Problems, unknown
    from wsh.diagrams.mappings import mapping_diagram, plan_to_draw
    from wsh.diagrams.svg import draw
    from wsh.diagrams.workflows import workflow_diagram
    from wsh.lineage.plans import sessions_by_mapping

    loaded = valid_project(project)
    mappings = Names(
        (f"{folder.name}/{name}", each)
        for folder in loaded.folders.values()
        for name, each in folder.mappings.items()
    )
    workflows = Names((each.path, each.definition) for each in loaded.workflows())
    if not workflow and (mapping := mappings.get(subject)):
        use = next(iter(sessions_by_mapping(loaded, Problems()).get(id(mapping), ())), None)
        diagram = mapping_diagram(subject, plan_to_draw(loaded, mapping, use))
    elif workflow or subject in workflows:
        diagram = workflow_diagram(subject, loaded.workflow(subject).definition)
    else:
        raise UsageError(unknown("mapping or workflow", subject, [*mappings, *workflows]))
    svg = draw(diagram, standalone=True).encode()
    if output is None:
        typer.echo(svg)
        return
    try:
        output.write_bytes(svg + b"\n")
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}; give --output another file") from None
    typer.echo(printable(f"Wrote {output}."))
