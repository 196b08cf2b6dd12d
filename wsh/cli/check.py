import os
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from runtime.model.problems import Problem, Problems
from wsh.cli.context import JsonOption, ProjectOption, counted, loaded_project, print_json, printable

if TYPE_CHECKING:
    from runtime.model.project import Project
    from runtime.workflow.check import Findings

commands = typer.Typer()


@commands.command()
def check(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Validate the project and its overlays, without connecting to anything."""
    from runtime.workflow.environment_check import check_environment
    from runtime.workflow.unused import unused_parts
    from wsh.deployment.declared import unused_entries

    loaded = loaded_project(project)
    findings = check_environment(loaded)
    shared = _check_overlays(loaded, findings)
    problems, notes = findings.problems, findings.notes
    # A part that seems unused may be read by one that could not be planned.
    warnings = Problems() if problems else unused_parts(findings.plans)
    warnings.extend(() if problems else unused_entries(loaded))
    warnings.extend(shared)
    if as_json:
        found = {"problems": problems, "warnings": warnings, "notes": notes}
        print_json({"valid": not problems} | {key: as_objects(each) for key, each in found.items()})
    else:
        for label, each in (("", problems), ("warning: ", warnings), ("note: ", notes)):
            for finding in each:
                typer.echo(printable(f"{finding.place}: {label}{finding.message}"))
        mappings = counted(sum(len(folder.mappings) for folder in loaded.folders.values()), "mapping")
        workflows = counted(len(list(loaded.workflows())), "workflow")
        valid = f"{mappings} and {workflows}: no problems"
        if warnings:
            valid += f", {counted(len(warnings), 'warning')}"
        typer.echo(counted(len(problems), "problem") if problems else valid)
    raise typer.Exit(2 if problems else 0)


def _check_overlays(project: "Project", findings: "Findings") -> Problems:
    """Checks each, unless one is chosen. Gives warnings of those that name the same repository."""
    from runtime.model.document import Text
    from runtime.model.loader import load_environment
    from runtime.model.overlays import ENVIRONMENT_VARIABLE, overlay_files
    from runtime.workflow.environment_check import check_environment

    warnings = Problems()
    if os.environ.get(ENVIRONMENT_VARIABLE):
        return warnings
    owners: dict[str, str] = {}
    for name, path in overlay_files(project.root).items():
        overlaid = load_environment(project.root, project.registry, name)
        found = check_environment(overlaid)
        findings.problems.extend(found.problems)
        findings.notes.extend(found.notes)
        url = overlaid.file.repository
        named_here = isinstance(url, Text) and url.place.file == path.name and not url.startswith("${")
        if named_here and (first := owners.setdefault(url, path.name)) != path.name:
            warnings.add(url.place, f"{first} names the same repository; give each environment its own")
    return warnings


def as_objects(problems: Iterable[Problem]) -> list[dict[str, object]]:
    return [{**asdict(problem.place), "message": problem.message} for problem in problems]
