"""The tables that workflows need, on each database."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlglot.errors import SqlglotError

from connectors.sql.table_names import split_table_name
from connectors.sql.user_sql import UserSql
from runtime.contracts.dialect import Dialect
from runtime.errors import UsageError
from runtime.model.definitions import SessionTask
from runtime.model.names import Names
from runtime.model.problems import InvalidProjectError
from runtime.model.project import Folder, FolderWorkflow, Project, full_path
from runtime.model.tables import TableDefinition
from runtime.model.types import DataType
from runtime.workflow.ledgers import usual_occasion
from runtime.workflow.planning import Occasion, plan_session
from wsh.databases import connector_of
from wsh.ddl.dialects import dialect_of
from wsh.ddl.in_sql import Result, tables_in
from wsh.ddl.sketch import Sketch
from wsh.ddl.steps import Usage, noting


@dataclass
class Needs:
    tables: dict[str, list[Sketch]] = field(default_factory=dict)
    """By connection. Of several connections to one database, the first stands for all."""
    notes: list[str] = field(default_factory=list)
    """What could not be worked out."""


def needs_of(
    project: Project, sessions: Iterable[tuple[FolderWorkflow, SessionTask]], given: Mapping[str, str]
) -> Needs:
    """Connects to nothing."""
    survey = _Survey(replace(project, registry=noting(project.registry)))
    for workflow, task in sessions:
        folders = [project.folders[full_path(task.session).partition("/")[0]], workflow.folder]
        for usage in _usages(survey.project, workflow, task, given):
            survey.add(usage, folders)
    return survey.finish()


def _usages(
    project: Project, workflow: FolderWorkflow, task: SessionTask, given: Mapping[str, str]
) -> list[Usage]:
    try:
        plan = plan_session(project, workflow, task, usual_occasion(project, workflow, task, given))
    except (UsageError, InvalidProjectError):
        # A run needs every parameter, and the tables need only those that choose a name.
        if _may_choose_names(project, task):
            raise
        plan = plan_session(project, workflow, task, Occasion())
    return [each for each in plan.resources if isinstance(each, Usage)]


def _may_choose_names(project: Project, task: SessionTask) -> bool:
    steps = [*project.mapping(task.session).steps, *task.overrides.values()]
    if any("use" in step for step in steps):
        for folder in project.folders.values():
            steps += folder.reusable.values()
            steps += (step for each in folder.mapplets.values() if each for step in each.steps)
    return any("$" in str(step.get(key, "")) for step in steps if step for key in ("connection", "table"))


class _Survey:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._needs = Needs()
        self._connections: dict[str, str] = {}
        self._tables: dict[tuple[str, str], tuple[Sketch, TableDefinition | None]] = {}
        self._made: set[tuple[str, str]] = set()

    def add(self, usage: Usage, folders: list[Folder]) -> None:
        name = str(self.project.connections.spelling(usage.connection))
        identity = name
        with suppress(InvalidProjectError):  # Its URL may need a secret that only a run has.
            identity = connector_of(self.project, name).identity(self.project.root)
        connection = self._connections.setdefault(identity, name)
        for column, type_ in usage.unplaced.items():
            owners = (each for each in usage.tables if column in self._declared_columns(each, folders))
            undeclared = (each for each in usage.tables if not self._declared_columns(each, folders))
            (next(owners, None) or next(undeclared, usage.tables[0])).add(column, type_)
        for sketch in (*usage.tables, *self._in_sql(usage, connection)):
            key = _key(connection, sketch.name)
            self._tables.setdefault(key, (Sketch(sketch.name), self._declared(sketch, folders)))[0].merge(
                sketch
            )

    def finish(self) -> Needs:
        for key, (sketch, declared) in self._tables.items():
            if key in self._made:
                continue
            if declared:
                sketch.follow(declared)
            if sketch.columns:
                self._needs.tables.setdefault(key[0], []).append(sketch)
            else:
                self._needs.notes.append(
                    f"nothing names a column of {sketch.name}; declare it under `tables:`"
                )
        return self._needs

    def _declared(self, sketch: Sketch, folders: list[Folder]) -> TableDefinition | None:
        names = sketch.name, split_table_name(sketch.name)[1]
        searched = (*folders, *self.project.folders.values())
        return next(filter(None, (each.tables.get(name) for each in searched for name in names)), None)

    def _declared_columns(self, sketch: Sketch, folders: list[Folder]) -> Names[DataType]:
        declared = self._declared(sketch, folders)
        return Names(declared.columns.items() if declared else ())

    def _in_sql(self, usage: Usage, connection: str) -> Iterator[Sketch]:
        dialect = dialect_of(self.project, connection) or Dialect(name="")
        ports = Names(usage.result)

        def port(position: int, name: str) -> DataType | None:
            return (
                ports.get(name)
                if usage.by_name
                else dict(enumerate(usage.result)).get(position, (0, None))[1]
            )

        statements: list[tuple[str, Result]] = [(sql, port) for sql in _texts([usage.query], dialect)]
        others = [
            *_texts(usage.statements, dialect),
            *(
                f"SELECT 1 FROM {usage.conditions_on} WHERE {sql}"
                for sql in _texts(usage.conditions, dialect)
            ),
        ]
        statements += [(sql, lambda *_: None) for sql in others]
        for sql, result in statements:
            try:
                used, made = tables_in(sql, dialect.name, result)
            except (SqlglotError, RecursionError):
                self._needs.notes.append(
                    f"{usage.step.place}: some SQL of {usage.step} cannot be read; create its tables yourself"
                )
            else:
                self._made.update(_key(connection, name) for name in made)
                yield from used


def _key(connection: str, table: str) -> tuple[str, str]:
    return connection, ".".join(filter(None, split_table_name(table))).casefold()


def _texts(written: Iterable[UserSql | None], dialect: Dialect) -> list[str]:
    """As they would be sent, with NULL for each port."""
    return [sql for each in written if each for sql in each.unbound(dialect)]
