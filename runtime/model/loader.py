"""Loads a project's directory."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from runtime.errors import UsageError
from runtime.model.definitions import FolderFile, Mapping, Mapplet, ProjectFile, UserFunction
from runtime.model.document import Items, Table, Text, expand, parse
from runtime.model.linking import Linker
from runtime.model.names import Names
from runtime.model.overlays import (
    ENVIRONMENT_VARIABLE,
    OverlayParameter,
    laid_over,
    overlay_file,
    overlay_parameters,
)
from runtime.model.problems import DefinitionError, InvalidProjectError, Place, Problems
from runtime.model.project import Folder, Project, reserve
from runtime.model.sections import Section, folder_file
from runtime.model.tables import TableDefinition
from runtime.model.workflows import Workflow, WorkflowReader
from runtime.registry import Registry

PROJECT_FILE = "wsh.yaml"
MAX_FILE_BYTES = 16 << 20

D = TypeVar("D")


def load_project(root: Path, registry: Registry) -> Project:
    """Loads all that can be loaded, and leaves what is wrong in `Project.problems`.

    The environment is the one that WSH_ENV names.
    """
    return load_environment(root, registry, os.environ.get(ENVIRONMENT_VARIABLE, ""))


def load_environment(root: Path, registry: Registry, environment: str) -> Project:
    """With no name, `wsh.yaml` stands alone."""
    root = root.resolve()
    if not (root / PROJECT_FILE).is_file():
        raise UsageError(
            f"{root} has no {PROJECT_FILE}; go to a project, pass --project DIR or run `wsh init`"
        )
    problems = Problems()
    file, parameters = _project_file(root, environment, problems)
    folders: Names[Folder] = Names()
    files: list[tuple[Folder, Table]] = []
    for directory in sorted(each for each in root.iterdir() if each.is_dir() and each.name[0] != "."):
        for path in sorted(directory.glob("[!.]*.yaml")):
            folder = folders.setdefault(directory.name, Folder(directory.name))
            with problems.collect():
                files.append((folder, read_file(root, path)))
    for folder, raw in files:
        _add_file(folder, raw, registry, problems)
    # Last, since a workflow takes tasks and worklets from any file.
    project = Project(root, file, folders, registry, problems, parameters)
    _add_workflows(project, files)
    return project


def _add_workflows(project: Project, files: list[tuple[Folder, Table]]) -> None:
    def read(name: Text, raw: Any) -> Workflow:
        return WorkflowReader(project).read(_expanded(name, raw))

    def compiled(section: Section, folder: Folder, name: Text) -> Workflow:
        if (entry := folder.sections[section.key][name]) is None:
            raise InvalidProjectError([])
        assert section.workflow
        return section.workflow(project, folder, name, entry)

    linker = Linker(project)
    for folder, raw in files:
        for name, each in _entries(raw, "workflows"):
            linker.add(folder, name, partial(read, name, each))
    for section in project.sections_in_use():
        for folder in project.folders.values() if section.workflow else ():
            for entry in folder.sections[section.key]:
                assert isinstance(entry, Text)
                linker.add(
                    folder, entry, partial(compiled, section, folder, entry), deferred=section.deferred
                )
    linker.load_all()


def _project_file(
    root: Path, environment: str, problems: Problems
) -> tuple[ProjectFile, list[OverlayParameter]]:
    raw = Table()
    parameters: list[OverlayParameter] = []
    overlay = overlay_file(root, environment) if environment else None
    with problems.collect():
        raw = read_file(root, root / PROJECT_FILE)
        if overlay:
            changes = read_file(root, overlay)
            raw, parameters = laid_over(raw, changes, problems), overlay_parameters(changes, problems)
        # Connections read the environment when they are used, so a project checks without its secrets.
        later = ("connections", "repository", "ldap")
        values = {key: value if key in later else expand(value) for key, value in raw.items()}
        return ProjectFile.read(Table.at(raw.place, values)), parameters
    # The rest is still checked, against whatever connections the file has.
    connections: Any = raw["connections"] if isinstance(raw.get("connections"), Table) else {}
    return ProjectFile(name=Text(root.name), connections=connections), parameters


def read_file(root: Path, path: Path) -> Table:
    name = path.relative_to(root).as_posix()
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DefinitionError(Place(name), f"the file is over {MAX_FILE_BYTES >> 20} MB; split it")
        source = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DefinitionError(Place(name, line), "the file is not UTF-8; save it as UTF-8") from None
    except OSError as error:
        raise DefinitionError(Place(name), f"cannot be read: {error.strerror}") from None
    document = parse(source, name) or Table.at(Place(name), {})
    if not isinstance(document, Table):
        raise DefinitionError(document.place, "expected keys with values here, as in `name: value`")
    return document


def _add_file(folder: Folder, raw: Table, registry: Registry, problems: Problems) -> None:
    # A stray key may be any section's, misspelt.
    stray = raw.keys() - FolderFile.key_names() - registry.sections.keys()
    sections = [registry.sections[key] for key in registry.sections if stray or key in raw]
    with problems.collect():
        folder_file(*sections).read(raw)
    for section in sections:
        _add(_entries(raw, section.key), section.options.read, folder.sections[section.key], problems)
    _add(_entries(raw, "mappings"), Mapping.read, folder.mappings, problems)
    _add(_entries(raw, "mapplets"), Mapplet.read, folder.mapplets, problems)
    _add(_entries(raw, "functions"), UserFunction.read, folder.functions, problems)
    _add(_entries(raw, "worklets"), _table, folder.worklets, problems)
    _add(_entries(raw, "configs"), _table, folder.configs, problems)
    _add(_entries(raw, "tables"), TableDefinition.read, folder.tables, problems)
    for key, into in (("reusable", folder.reusable), ("tasks", folder.tasks)):
        for each in raw[key] if isinstance(raw.get(key), Items) else ():
            name = (each.get("name") or next(iter(each.values()), None)) if isinstance(each, Table) else None
            if isinstance(name, Text):
                _add([(name, each)], _table, into, problems)
            else:
                place = getattr(each, "place", raw.key(key).place)
                problems.add(place, "begin this with its kind and name, as in `- filter: fil_large`")


def _table(raw: Any) -> Table:
    if not isinstance(raw, Table):
        raise DefinitionError(raw.place, "expected keys with values here, as in `name: value`")
    return raw


def _entries(raw: Table, key: str) -> Iterable[tuple[Any, Any]]:
    section = raw.get(key)
    return section.items() if isinstance(section, Table) else ()


def _add(
    entries: Iterable[tuple[Text, Any]], read: Callable[[Any], D], into: Names[D | None], problems: Problems
) -> None:
    for name, raw in entries:
        if reserve(name, into, problems):
            with problems.collect():
                into[name] = read(_expanded(name, raw))


def _expanded(name: Text, raw: Any) -> Any:
    return Table.at(name.place, {}) if raw is None else expand(raw)
