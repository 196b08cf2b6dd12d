"""A container's tasks as one source of a plan runs them: with physical workflows, connections and tables."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import get_args

from connectors.sql.table_names import split_table_name
from runtime.contracts.database import DatabaseConnector
from runtime.model.document import Text
from runtime.model.entries import section_entries
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, InvalidProjectError, Problems, unknown
from runtime.model.project import FolderWorkflow, Project
from wsh.plans.built import BuiltTask, PlanTable, Role, TableKey
from wsh.plans.definitions import ByDatabase, Container, PlanSource, TaskDesign, Truncation
from wsh.plans.sql.definitions import DatabaseName, TableDesign
from wsh.plans.task_tables import Lineage, Survey, Use

_DEFAULT_SCHEMAS = ("", "main", "public", "dbo")


@dataclass(eq=False)
class Instance:
    built: BuiltTask
    """Without its place in the order, or its share of the work on tables."""
    design: TaskDesign
    priority: int
    sameness: object
    """Equal for the instances of several sources that are one piece of work."""
    files: list[PlanTable] = field(default_factory=list)
    """They order tasks as tables do."""
    truncate: dict[TableKey, Truncation] = field(default_factory=dict)
    empties: set[TableKey] = field(default_factory=set)
    """What its own target steps truncate."""
    of_its_source: bool = False
    """It reads through a connection, or uses a parameter, that its source sets."""
    analyze: set[TableKey] = field(default_factory=set)
    turn: int = 0
    areas: set[tuple[str, str]] = field(default_factory=set)
    """Each with its source."""

    @property
    def name(self) -> str:
        return self.built.name

    def keys(self, *roles: Role) -> set[TableKey]:
        return {each.key for each in (*self.built.tables, *self.files) if each.role in roles}


def names_of(table: PlanTable) -> list[str]:
    """The ways in which a container may name it, in small letters, the most exact first."""
    schema, name = split_table_name(table.name)
    return [f"{schema}.{name}".casefold(), name.casefold()] if schema else [name.casefold()]


class Source:
    def __init__(
        self, project: Project, survey: Survey, name: str, design: PlanSource, container: Container
    ) -> None:
        self.name, self.design, self.container = name, design, container
        self._project, self._survey = project, survey
        self._known = project.connections
        self._folders = Names(design.folders.items())
        self._tables = Names(container.tables.items())
        self._actions = Names(container.actions.items())
        self._groups = Names((task, name) for name, group in container.groups.items() for task in group.tasks)
        self._databases: dict[str, str] = {}
        self._by_standing = _physical_first(project)
        self.connections: Names[str] = Names()
        self.parameters: Names[str] = Names([*container.parameters.items(), *design.parameters.items()])
        problems = Problems()
        for folder in design.folders.values():
            if folder not in project.folders:
                problems.add(folder.place, unknown("folder", folder, project.folders))
        for logical, physical in design.connections.items():
            if physical not in self._known:
                problems.add(physical.place, unknown("connection", physical, self._known))
            elif logical.startswith("$"):
                self.parameters[logical] = physical
            elif logical.casefold() != physical.casefold():
                self.connections[logical] = str(self._known.spelling(physical))
        problems.raise_any()

    def instance(self, name: Text, task: TaskDesign) -> Instance:
        """Raises InvalidProjectError."""
        parameters = Names([*self.parameters.items(), *task.parameters.items()])
        loads = [
            self._chosen(task, each or task.workflow, parameters) for each in (task.full, task.incremental)
        ]
        lineage = Lineage()
        full, incremental = (each.path if each else None for each in loads)
        emptied: dict[TableKey, Truncation] = {}
        for workflow in {each.path: each for each in loads if each}.values():
            lineage.add(found := self._survey.of(workflow, parameters))
            for use in (each for each in found.uses if each.empties and not each.is_file):
                emptied[self._table(use).key] = "always" if workflow.path == incremental else "full"
        if lineage.unreadable and not {"reads", "writes"} & task.model_fields_set:
            step = lineage.unreadable[0]
            raise DefinitionError(
                name.place,
                f"the tables of some SQL in '{step}' ({step.place}) cannot be told; list them in the task's"
                " `reads` and `writes`, or write `reads: []`",
            )
        uses = [*lineage.uses]
        uses += (self._declared(each, "source", lineage) for each in task.reads)
        uses += (self._declared(each, "target", lineage) for each in task.writes)
        tables = list({(t.key, t.role): t for t in (self._table(u) for u in uses if not u.is_file)}.values())
        tables = [replace(t, emptied=emptied.get(t.key)) if t.role == "target" else t for t in tables]
        group = self._groups.get(name)
        built = BuiltTask(
            *(str(name), str(name), (self.name,), str(task.phase), name.place, full, incremental),
            connections=self.connections,
            parameters=parameters,
            tables=_with_primaries(tables, task),
            actions=task.actions,
            action_designs=self._actions,
            group=group and str(group),
        )
        files = [self._file(each) for each in uses if each.is_file]
        instance = Instance(built, task, self.design.priority, self._sameness(built, lineage, files), files)
        instance.empties = {self._table(each).key for each in uses if each.empties}
        instance.of_its_source = self._sets_input(task, lineage)
        if group:
            instance.turn = Names(self.container.groups[group].tasks.items())[name]
        targets = built.tables_as("target")
        for written, when in task.truncate.items():
            for table in _matching(written, targets, "target table"):
                truncates(instance, table, written, when)
        analyzed = task.truncate if task.analyze is None else task.analyze
        instance.analyze = {t.key for each in analyzed for t in _matching(each, targets, "target table")}
        return instance

    def physical(self, logical: str) -> str:
        name = self.connections.get(logical, logical)
        return str(self._known.spelling(name)) if name in self._known else name

    def definition(self, table: PlanTable) -> TableDesign | None:
        for design in filter(None, map(self._tables.get, names_of(table))):
            if not design.connection or self._database(self.physical(design.connection)) == table.key[0]:
                return design
        return None

    def _sets_input(self, task: TaskDesign, lineage: Lineage) -> bool:
        written = {each.connection.casefold() for each in lineage.uses if each.role == "target"}
        read = {each.casefold() for each in lineage.connections} - written
        own = {each.casefold() for each in (*self.design.connections, *self.design.parameters)}
        return bool((own - {each.casefold() for each in task.parameters}) & (read | lineage.parameters))

    def _chosen(
        self, task: TaskDesign, choices: ByDatabase | None, parameters: Mapping[str, str]
    ) -> FolderWorkflow | None:
        if not choices:
            return None
        usual = choices.get("default") or next(iter(choices.values()))
        if list(choices) == ["default"]:
            return self._workflow(task, usual)
        uses = self._survey.of(self._workflow(task, usual), parameters).uses
        used = sorted((each for each in uses if not each.is_file), key=lambda each: each.role != "target")
        if not used:
            raise DefinitionError(usual.place, f"'{usual}' uses no database to choose by; name one workflow")
        connection = self.physical(used[0].connection)
        database = self._kind_of(connection)
        chosen = next(
            (name for key in (database, "default") for own, name in choices.items() if own == key), None
        )
        if database and not chosen:
            raise DefinitionError(
                usual.place, f"no workflow suits '{connection}'; add one for `{database}` or `default`"
            )
        return self._workflow(task, chosen or usual)

    def _workflow(self, task: TaskDesign, written: Text) -> FolderWorkflow:
        logical, _, name = written.rpartition("/")
        logical = logical or task.folder or written.place.file.partition("/")[0]
        folder = self._folders.get(logical, logical)
        if folder not in self._project.folders:
            raise DefinitionError(
                (task.folder or written).place,
                f"no folder is called '{folder}'; map it in the `folders` of source '{self.name}'",
            )
        if name in self._project.folders[folder].sections["plans"]:
            raise DefinitionError(written.place, f"'{name}' is a plan; a task runs a workflow")
        return self._project.find_workflow(Text(f"{folder}/{name}", written.place))

    def _kind_of(self, connection: str) -> str | None:
        """None until its URL can be read."""
        try:
            schemes = self._project.connector(connection).schemes
        except (InvalidProjectError, KeyError):
            return None
        return next((each for each in schemes if each in get_args(DatabaseName)), schemes[0])

    def _declared(self, written: Text, role: Role, lineage: Lineage) -> Use:
        connection, _, name = written.rpartition(":")
        design = self._tables.get(name)
        beside = sorted(
            (each for each in lineage.uses if not each.is_file), key=lambda each: each.role != role
        )
        connection = connection or (design and design.connection) or (beside[0].connection if beside else "")
        if not connection:
            raise DefinitionError(written.place, f"say where '{name}' is, as in dwh:{name}")
        if self.physical(connection) not in self._known:
            raise DefinitionError(written.place, unknown("connection", connection, self._known))
        return Use(connection, name, role)

    def _table(self, use: Use) -> PlanTable:
        connection = self.physical(use.connection)
        schema, name = split_table_name(use.name.casefold())
        key = self._database(connection), name if (schema or "") in _DEFAULT_SCHEMAS else f"{schema}.{name}"
        database = next((each for each in self._by_standing if self._database(each) == key[0]), connection)
        table = PlanTable(connection, str(use.name), use.role, key, database=database)
        return replace(table, definition=self.definition(table))

    def _file(self, use: Use) -> PlanTable:
        root, connection = self._project.root, self.physical(use.connection)
        path = use.name if connection else root / self._project.file.directories_at(root).expanded(use.name)
        return PlanTable(connection, use.name, use.role, (f"files:{connection}", os.path.normpath(path)))

    def _database(self, connection: str) -> str:
        if connection not in self._databases:
            self._databases[connection] = connection
            with suppress(InvalidProjectError, KeyError):  # Its URL may need a secret that only a run has.
                if isinstance(connector := self._project.connector(connection), DatabaseConnector):
                    self._databases[connection] = connector.identity(self._project.root)
        return self._databases[connection]

    def _sameness(self, task: BuiltTask, lineage: Lineage, files: list[PlanTable]) -> object:
        """A parameter counts only where it is used, or no two sources with an id each could share a task."""
        blocks = [
            block for _, uses in task.actions for use in uses for block in self._actions.get(use.action, ())
        ]
        sql = " ".join(block.sql or block.procedure or "" for block in blocks).casefold()
        used = {
            (name.casefold(), str(value))
            for name, value in task.parameters.items()
            if name.casefold() in lineage.parameters or f"@dac_{name.casefold()}" in sql
        }
        databases = {(each.casefold(), self._database(self.physical(each))) for each in lineage.connections}
        tables = {(each.key, each.role) for each in (*task.tables, *files)}
        return task.task.casefold(), task.full, task.incremental, frozenset({*used, *databases, *tables})


def _physical_first(project: Project) -> list[str]:
    """The connections as listed, but last those that a plan maps, whose URLs only stand in."""
    sources = [each for _, plan in section_entries(project, "plans") for each in plan.sources.values()]
    pairs = (pair for each in sources for pair in each.connections.items())
    logical = {name.casefold() for name, physical in pairs if name.casefold() != physical.casefold()}
    return sorted(map(str, project.connections), key=lambda name: name.casefold() in logical)


def truncates(instance: Instance, table: PlanTable, written: Text, when: Truncation) -> None:
    """Nothing is emptied in a load where the task has no workflow to fill it again."""
    task = instance.built
    if table.definition and table.definition.type == "source":
        raise DefinitionError(written.place, f"'{written}' is a source system's table; do not truncate it")
    if task.incremental and not task.full:
        raise DefinitionError(
            written.place,
            f"a full load would empty '{written}' and load nothing; give '{task.task}' a `full`",
        )
    instance.truncate[table.key] = "full" if task.full and not task.incremental else when


def _with_primaries(tables: list[PlanTable], task: TaskDesign) -> tuple[PlanTable, ...]:
    primary = [table for each in task.primary for table in _matching(each, tables, "table of this task")]
    # A source and a target are often namesakes, and the source is the one meant.
    sources = {names_of(each)[-1] for each in primary if each.role == "source"}
    primary = [each for each in primary if each.role == "source" or names_of(each)[-1] not in sources]
    for role in ("source", "target"):
        primary = primary or [each for each in tables if each.role == role]
    chosen = {(each.key, each.role) for each in primary}
    return tuple(replace(each, primary=(each.key, each.role) in chosen) for each in tables)


def _matching(written: Text, tables: Iterable[PlanTable], what: str) -> list[PlanTable]:
    tables = list(tables)
    if found := [each for each in tables if written.casefold() in names_of(each)]:
        return found
    raise DefinitionError(written.place, unknown(what, written, [each.name for each in tables]))
