"""`wsh schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from runtime.errors import UsageError
from wsh.cli.context import JsonOption, ProjectOption, print_json

commands = typer.Typer()


@commands.command()
def schema(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: .schemas in the project.")
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write JSON Schemas of wsh.yaml, overlays and folder files, which give editors completion."""
    from runtime.model.loader import PROJECT_FILE
    from runtime.model.overlays import OVERLAY_FILES
    from wsh.catalog import REGISTRY
    from wsh.schema.files import folder_schema, overlay_schema, project_schema

    root = project or Path()
    if out is None and not (root / PROJECT_FILE).is_file():
        raise UsageError(
            f"{root.resolve()} has no {PROJECT_FILE}; go to a project, or pass --project DIR or --out DIR"
        )
    directory = out or root / ".schemas"
    of_project, of_folder = directory / "wsh.schema.json", directory / "folder.schema.json"
    of_overlay = directory / "overlay.schema.json"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for path, make in (
            (of_project, project_schema),
            (of_folder, folder_schema),
            (of_overlay, overlay_schema),
        ):
            path.write_text(json.dumps(make(REGISTRY)) + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}; choose another --out") from None
    if as_json:
        print_json({"project": str(of_project), "folder": str(of_folder), "overlay": str(of_overlay)})
        return
    first, second, third = (
        f"./{path.resolve().relative_to(root.resolve())}"
        if path.resolve().is_relative_to(root.resolve())
        else str(path.resolve())
        for path in (of_project, of_folder, of_overlay)
    )
    typer.echo(f"Wrote {of_project}, {of_overlay} and {of_folder}.")
    typer.echo("For VS Code's YAML extension, put this in the project's .vscode/settings.json:")
    patterns = {
        first: PROJECT_FILE,
        third: OVERLAY_FILES,
        second: ["*.yaml", f"!{PROJECT_FILE}", f"!{OVERLAY_FILES}", "!**/tests/**"],
    }
    typer.echo(json.dumps({"yaml.schemas": patterns}))
