"""The tables that a plan needs, with their definitions, on each database."""

from collections.abc import Iterator
from dataclasses import replace

from connectors.sql.table_names import split_table_name
from runtime.errors import UsageError
from runtime.model.names import Names
from runtime.model.problems import InvalidProjectError
from runtime.model.project import Project
from wsh.ddl.needs import needs_of
from wsh.ddl.sketch import Sketch
from wsh.ddl.statements import UNDECLARED_TEXT
from wsh.plans.built import BuiltPlan, BuiltTask, PlanTable, TableKey
from wsh.plans.containers import container_named
from wsh.plans.sql.definitions import TableDesign


def tables_of(project: Project, plan: BuiltPlan) -> dict[str, list[tuple[str, TableDesign]]]:
    """By connection. Nothing is created in a database that the plan only reads, unless a definition says so."""
    connections = {each.key[0]: each.connection for task in plan.tasks for each in task.tables_as("target")}
    used = [(task, each) for task in plan.tasks if task.kind == "task" for each in task.tables]
    found: dict[TableKey, tuple[str, TableDesign]] = {}
    for task, table in sorted(used, key=lambda each: each[1].role != "target"):
        if table.key in found or not _is_ours(table, written=table.key[0] in connections):
            continue
        connections.setdefault(table.key[0], table.connection)
        design = table.definition or TableDesign()
        found[table.key] = table.name, design if design.columns else _from_steps(project, task, table, design)
    for task, table in used:
        if table.key in found:
            for name, parent in _ancestors(project, plan, task, table):
                if not any(
                    key[0] == table.key[0] and _bare(own) == _bare(name) for key, (own, _) in found.items()
                ):
                    found[table.key[0], name.casefold()] = name, parent
    tables: dict[str, list[tuple[str, TableDesign]]] = {}
    for (database, _), each in found.items():
        tables.setdefault(connections[database], []).append(each)
    return tables


def _is_ours(table: PlanTable, *, written: bool) -> bool:
    design = table.definition
    if design is None:
        return table.role == "target"
    return design.type != "source" and (
        table.role == "target" or bool(design.columns and (written or design.connection))
    )


def _ancestors(
    project: Project, plan: BuiltPlan, task: BuiltTask, table: PlanTable
) -> Iterator[tuple[str, TableDesign]]:
    """Where its foreign keys lead, since a table such as a calendar may be one that no task uses."""
    source = Names(plan.design.sources.items())[task.source]
    declared = Names(container_named(project, source.container).tables.items())
    waiting, seen = list(table.definition.parents if table.definition else ()), set()
    while waiting:
        name = waiting.pop()
        if name.casefold() in seen or (parent := declared.get(name)) is None:
            continue
        seen.add(name.casefold())
        physical = (
            task.connections.get(parent.connection, parent.connection)
            if parent.connection
            else table.connection
        )
        if parent.columns and parent.type != "source" and physical.casefold() == table.connection.casefold():
            yield str(declared.spelling(name)), parent
            waiting += parent.parents


def _from_steps(project: Project, task: BuiltTask, table: PlanTable, design: TableDesign) -> TableDesign:
    """Takes the columns that `wsh ddl` works out from the task's mappings."""
    workflows = [project.workflow(each) for each in dict.fromkeys((task.full, task.incremental)) if each]
    sessions = [(workflow, each) for workflow in workflows for each in workflow.definition.sessions]
    written = project.connections
    written.update((logical, written[physical]) for logical, physical in task.connections.items())
    physical = replace(project, file=project.file.model_copy(update={"connections": dict(written)}))
    try:
        needs = needs_of(physical, sessions, task.parameters)
    except (UsageError, InvalidProjectError):
        return design  # It is told of as a table that declares no columns.
    sketch = Sketch(table.name)
    for connection, sketches in needs.tables.items():
        if written[connection] == written[table.connection]:
            for each in sketches:
                if each.name.casefold() == table.name.casefold():
                    sketch = each
    columns = {name: type_ or UNDECLARED_TEXT for name, type_ in sketch.columns.items()}
    derived = {
        "columns": columns,
        "key": design.key or sketch.key,
        "required": design.required or sketch.required,
    }
    return design.model_copy(update=derived)


def _bare(name: str) -> str:
    return split_table_name(name)[1].casefold()
