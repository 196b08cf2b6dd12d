"""A container with all that it inherits, and with its names checked."""

from collections.abc import Iterable, Mapping
from typing import Any

from runtime.model.document import Table, Text, overlay
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, Problems, unknown
from runtime.model.project import Project
from wsh.plans.definitions import Container, WrittenContainer

_OBJECTS = ("parameters", "tables", "tasks", "groups", "tags", "subject_areas", "actions")


def container_named(project: Project, reference: Text) -> Container:
    """Raises InvalidProjectError."""
    return resolved(project, _written(project, reference))


def resolved(project: Project, written: WrittenContainer) -> Container:
    """Raises InvalidProjectError."""
    problems, merged = Problems(), Table()
    for layer in reversed(_ancestry(project, written)):
        merged = Table.at(layer.place, merged)
        for key in _OBJECTS:
            merged[key] = _laid_over(merged.get(key, {}), layer, key, problems)
        merged.update({key: value for key in ("description", "phases") if (value := getattr(layer, key))})
    problems.raise_any()
    container = Container.read(merged)
    _check_names(container, problems)
    problems.raise_any()
    return container


def _written(project: Project, reference: Text) -> WrittenContainer:
    found: WrittenContainer = project.entry("containers", reference)
    return found


def _ancestry(project: Project, written: WrittenContainer) -> list[WrittenContainer]:
    line = [written]
    while reference := line[-1].references:
        parent = _written(project, reference)
        if any(parent is each for each in line):
            ring = " -> ".join(str(each.references) for each in line)
            raise DefinitionError(reference.place, f"the references go round ({ring}); remove one of them")
        line.append(parent)
    return line


def _laid_over(inherited: Mapping[str, Any], layer: WrittenContainer, key: str, problems: Problems) -> Table:
    objects: Names[Any] = Names(inherited.items())
    seen: Names[Text] = Names()
    for name, raw in getattr(layer, key).items():
        if (first := seen.setdefault(name, name)) is not name:
            problems.add(name.place, f"'{name}' is already defined at {first.place}; rename one")
        elif raw is None and name in objects:
            del objects[name]
        elif raw is None and layer.references:
            problems.add(
                name.place, f"'{name}' is not inherited, so it cannot be deleted; fill it in or drop it"
            )
        elif isinstance(raw, Table) and isinstance(objects.get(name), Table):
            objects[name] = overlay(objects[name], raw)
        else:
            objects[name] = Table.at(name.place, {}) if raw is None and key != "parameters" else raw
    return Table.at(layer.place, dict(objects))


def _check_names(container: Container, problems: Problems) -> None:
    phases: Names[Any] = Names()
    for phase in container.phases:
        if phase in phases:
            problems.add(phase.place, f"phase '{phase}' is listed twice; keep one")
        phases[phase] = None
    tags, tasks = Names(container.tags.items()), Names(container.tasks.items())
    tables = Names(container.tables.items())

    def known(what: str, names: Iterable[Text], among: Names[Any]) -> None:
        for name in names:
            if name not in among:
                problems.add(name.place, unknown(what, name, among))

    for name, task in container.tasks.items():
        known("phase", [task.phase, *(each.phase for each in task.phase_dependencies)], phases)
        known("tag", task.tags, tags)
        if task.workflow and task.full and task.incremental:
            problems.add(name.place, f"task '{name}' has a workflow for each load; remove `workflow`")
    for table in container.tables.values():
        known("table", [*table.parents, *table.related], tables)
    for area in container.subject_areas.values():
        known("tag", area.tags, tags)
    owners: Names[Text] = Names()
    for name, group in container.groups.items():
        known("task", group.tasks, tasks)
        for member in group.tasks:
            if (owner := owners.setdefault(member, name)) is not name:
                problems.add(member.place, f"'{member}' is already in group '{owner}'; keep it in one")
        spanned = Names((tasks[each].phase, None) for each in group.tasks if each in tasks)
        if len(spanned) > 1:
            problems.add(
                name.place, f"group '{name}' mixes the phases {', '.join(spanned)}; give its tasks one phase"
            )
