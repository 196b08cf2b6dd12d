from pathlib import Path
from typing import Annotated

import typer

from runtime.errors import UsageError, WshError
from wsh.cli.context import JsonOption, ProjectOption, counted, print_json, printable

commands = typer.Typer()


@commands.command()
def export(
    workflows: Annotated[list[str], typer.Argument(metavar="FOLDER/WORKFLOW...")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="The pack to write.")],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pack workflows with what they need, for `wsh import` in another project."""
    from runtime.model.loader import load_environment
    from runtime.workflow.check import check_project
    from wsh.catalog import REGISTRY
    from wsh.deployment.bundle import is_bundle
    from wsh.deployment.pack import pack
    from wsh.deployment.writing import replace_file

    if to.exists() and not is_bundle(to):
        raise UsageError(f"{to} is there already and is not a pack; give --to another name")
    # A pack goes to any environment, so it takes nothing from an overlay.
    loaded = load_environment(project or Path(), REGISTRY, "")
    check_project(loaded).problems.raise_any()
    bundle = pack(loaded, workflows)
    try:
        replace_file(to, bundle.archive())
    except OSError as error:
        raise WshError(f"cannot write {to}: {error.strerror}; check --to") from None
    manifest, files = bundle.manifest, sorted([*bundle.texts, *bundle.files])
    if as_json:
        print_json(
            {"workflows": manifest.workflows, "files": files, "connections": list(manifest.connections)}
        )
        return
    lines = [*files, *(f"connection {name}, as a placeholder" for name in manifest.connections)]
    typer.echo(printable("\n".join([*lines, f"{to}: {counted(len(manifest.workflows), 'workflow')}"])))
