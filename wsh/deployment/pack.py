"""Gathers workflows and just what they need."""

import os
import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from runtime.errors import UsageError
from runtime.model.document import expand
from runtime.model.overlays import SQL_OPTIONS
from runtime.model.project import Project
from wsh.deployment.bundle import Bundle, Manifest, is_definition, may_hold
from wsh.deployment.conflicts import needs, reached
from wsh.deployment.declared import NAMED_BY, texts_under
from wsh.deployment.definitions import (
    CONNECTION,
    FILE,
    Definition,
    Key,
    Reference,
    folder_file,
    project_texts,
    read_definitions,
    references,
)
from wsh.deployment.spelling import as_yaml

_LOCATION = re.compile(
    rb"""<(?:[\w.-]+:)?(?:import|include|redefine)\s[^<>]*?ocation\s*=\s*["']([^"':]+)["']"""
)


def pack(project: Project, paths: Iterable[str]) -> Bundle:
    """Raises UsageError."""
    workflows = sorted({project.workflow(each).path for each in paths})
    known = read_definitions(project_texts(project.root))
    chosen: dict[Key, Definition] = {}
    files: dict[str, bytes] = {}
    connections: dict[str, Any] = {}
    pending = [workflow_key(each) for each in workflows]
    while pending:
        if (key := pending.pop()) in chosen or key not in known:
            continue
        chosen[key] = definition = known[key]
        pending += _implied(definition, known)
        for reference in references(definition):
            if reference.section == FILE:
                reference.holder[reference.at] = _add_file(project, definition, reference, files)
            elif reference.section != CONNECTION:
                pending.append(reference.key(definition.folder))
            elif reference.text in project.connections:
                name = str(project.connections.spelling(reference.text))
                connections[name] = _without_secrets(project.connections[name])
    in_order = (each for key, each in known.items() if key in chosen)
    by_file = groupby(in_order, lambda each: each.file)
    file = project.file
    manifest = Manifest(
        workflows=workflows,
        settings={
            "semantics": file.semantics,
            "time_zone": file.time_zone,
            "null_in_comparison": file.null_in_comparison,
        },
        connections=dict(sorted(connections.items())),
    )
    return Bundle(manifest, {name: as_yaml(folder_file(each)) for name, each in by_file}, files)


def _implied(definition: Definition, known: dict[Key, Definition]) -> list[Key]:
    """What an entry needs without naming it in full."""
    if definition.section == "topics":  # Its tables have the columns that its publishers give them.
        publications = (each for each in known.values() if each.section == "publications")
        return [each.key for each in publications if definition.key in needs(each)]
    if definition.section != "plans":
        return []
    # Containers name workflows by logical folders, which a plan may map.
    containers = [known[key] for key in reached([definition.key], known, set()) if key in known]
    bodies = [definition.body, *(each.body for each in containers if each.section == "containers")]
    folders = {each.casefold() for each in texts_under(bodies, ("folder", "folders"))}
    names = {each.rpartition("/")[2].casefold() for each in texts_under(bodies, NAMED_BY["workflows"])}
    return [("workflows", folder, name) for folder in sorted(folders) for name in sorted(names)]


def workflow_key(path: str) -> Key:
    folder, _, name = path.casefold().partition("/")
    return "workflows", folder, name


def _without_secrets(connection: Any) -> dict[str, Any]:
    """Only the options that describe the project's own SQL."""
    options = connection if isinstance(connection, dict) else {}
    return {key: options[key] for key in SQL_OPTIONS if key in options}


def _add_file(project: Project, owner: Definition, reference: Reference, files: dict[str, bytes]) -> str:
    """With the schemas that it imports. Gives its path from the project's directory."""
    root = project.root
    written = project.file.directories_at(root).expanded(expand(reference.holder[reference.at]))
    first = Path(os.path.normpath(root / written))
    pending = [first]
    while pending:
        path = Path(os.path.normpath(pending.pop()))
        name = Path(os.path.relpath(path, root)).as_posix()
        if not path.is_file() or not may_hold(name) or is_definition(name):
            raise UsageError(
                f"{owner.file}: {owner.name} needs {name}, which is not a file that the project can pack;"
                " keep it in the project, outside hidden directories, and name it without a parameter"
            )
        if name not in files:
            files[name] = path.read_bytes()
            if reference.at in ("schema", "wsdl"):
                imported = (path.parent / unquote(each) for each in _LOCATION.findall(files[name]))
                pending += filter(Path.is_file, imported)
    return first.relative_to(root).as_posix()
