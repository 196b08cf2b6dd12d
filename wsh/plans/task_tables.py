"""The tables and files that a workflow reads and writes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from connectors.sql.table_names import split_table_name
from runtime.contracts.dialect import Dialect
from runtime.engine.plan import Plan
from runtime.errors import UsageError
from runtime.model.definitions import Mapplet, SessionTask
from runtime.model.directories import REFERENCE
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError
from runtime.model.project import FolderWorkflow, Project
from runtime.model.workflows import Enclosing, WorkflowTask
from runtime.workflow.planning import Occasion, plan_session
from wsh.ddl.dialects import dialect_of
from wsh.ddl.in_sql import tables_in
from wsh.ddl.steps import Usage, noting
from wsh.plans.built import Role
from wsh.plans.saved_state import given_to

_PARAMETER = re.compile(r"\$+\w+")
_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable)


@dataclass(frozen=True)
class Use:
    connection: str
    """Logical. Empty for a local file."""
    name: str
    role: Role
    is_file: bool = False
    empties: bool = False
    """The step itself truncates the table."""


@dataclass
class Lineage:
    uses: list[Use] = field(default_factory=list)
    connections: set[str] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)
    """That it uses, in small letters."""
    unreadable: list[Text] = field(default_factory=list)
    """Steps with SQL that cannot be parsed."""

    def add(self, other: "Lineage") -> None:
        self.uses += other.uses
        self.connections |= other.connections
        self.parameters |= other.parameters
        self.unreadable += other.unreadable


class Survey:
    """Plans each mapping once, and again only where overrides or parameters may name other tables."""

    def __init__(self, project: Project, logical: Iterable[tuple[Text, Text]]) -> None:
        """A logical connection that `wsh.yaml` lacks is planned like one that it is mapped to."""
        connections, registry = project.connections, noting(project.registry)
        for name, physical in logical:
            if physical in connections and not name.startswith("$"):
                connections.setdefault(name, connections[physical])
        file = project.file.model_copy(update={"connections": dict(connections)})
        self._project = replace(project, file=file, registry=registry, stand_ins=Names())
        self._choosers: dict[object, list[str]] = {}
        self._mappings: dict[object, Lineage] = {}

    def of(self, workflow: FolderWorkflow, parameters: Mapping[str, str]) -> Lineage:
        """Raises InvalidProjectError."""
        around: dict[str, Enclosing] = {
            t.task_name: t for t in workflow.definition.all_tasks() if isinstance(t, Enclosing)
        }
        # Variables, commands, emails and file names may all take a parameter.
        written = repr([workflow.definition, *(each.body for each in around.values())])
        found = Lineage(parameters=set(_PARAMETER.findall(written.casefold())))
        for session in workflow.definition.sessions:
            given = Names(parameters.items())
            for task in (around[each.task] for each in session.uses):
                assert isinstance(task, WorkflowTask)
                given.update([(name, given.get(value, value)) for name, value in task.parameters.items()])
            found.add(self._session(workflow, session, given))
        found.uses = [
            replace(each, name=REFERENCE.sub(lambda name: parameters.get(name[0], name[0]), each.name))
            if each.is_file
            else each
            for each in found.uses
        ]
        return found

    def _session(
        self, workflow: FolderWorkflow, session: SessionTask, parameters: Mapping[str, str]
    ) -> Lineage:
        mapping = (
            id(self._project.mapping(session.session)),
            id(session.overrides) if session.overrides else 0,
        )
        if mapping not in self._choosers:
            self._choosers[mapping] = sorted(self._choosing(session))
        choosers = self._choosers[mapping]
        given = given_to(self._project, workflow, session, parameters) if choosers else None
        key = mapping, *session.mapped_connections.items(), *(given.get(each) for each in choosers if given)
        if key not in self._mappings:
            try:
                plan = plan_session(self._project, workflow, session, Occasion(given))
            except UsageError as error:
                cause = str(error).partition("; pass --param")[0]
                raise DefinitionError(session.place, f"{cause}; set it in the plan's `parameters`") from None
            if plan.mode != "batch":
                raise DefinitionError(
                    session.place,
                    f"'{session.session}' is a {plan.mode}, and a plan's tasks run only batches",
                )
            self._mappings[key] = self._read(plan)
        return self._mappings[key]

    def _choosing(self, session: SessionTask) -> set[str]:
        """The parameters that may choose one of its tables or connections."""
        parts: list[Mapplet] = [self._project.mapping(session.session)]
        steps = [*parts[0].steps, *session.overrides.values()]
        if any("use" in step or "mapplet" in step for step in steps if step):
            for folder in self._project.folders.values():
                parts += filter(None, folder.mapplets.values())
                steps += folder.reusable.values()
        steps += (step for part in parts[1:] for step in part.steps)
        names = " ".join(str(step.get(key)) for step in steps if step for key in ("connection", "table"))
        fragments = (
            name for part in parts for name, each in part.parameters.items() if each.fragment == "sql"
        )
        return {*_PARAMETER.findall(names), *fragments}

    def _read(self, plan: Plan) -> Lineage:
        found = Lineage([], set(plan.named_connections), {each.casefold() for each in plan.parameters})
        roles: dict[str, Role] = {each.step: "source" for each in plan.sources}
        roles |= {each.step: "target" for each in plan.targets}
        steps: dict[str, Any] = {str(step.name): step for _, step in plan.calls}
        steps |= {str(each.step.name): each.step for each in plan.outputs}
        for usage in plan.resources:
            if isinstance(usage, Usage):
                role = roles.get(usage.step, "lookup")
                empties = getattr(steps.get(usage.step), "truncate", False) is True
                found.uses += (
                    Use(usage.connection, each.name, role, empties=empties) for each in usage.tables
                )
                try:
                    found.uses += self._in_sql(usage, "source" if role == "source" else "lookup")
                except (SqlglotError, RecursionError):
                    found.unreadable.append(usage.step)
        for name, step in steps.items():
            if isinstance(path := getattr(step, "file", None), str):
                connection = getattr(step, "connection", None) or ""
                found.uses.append(Use(connection, path, roles.get(name, "lookup"), is_file=True))
        return found

    def _in_sql(self, usage: Usage, reading: Role) -> Iterator[Use]:
        known = usage.connection in self._project.connections
        dialect = (dialect_of(self._project, usage.connection) if known else None) or Dialect(name="")
        conditions = f"SELECT 1 FROM {usage.conditions_on} WHERE "
        pieces = [("", each) for each in (usage.query, *usage.statements) if each]
        pieces += [(conditions, each) for each in usage.conditions if each]
        for before, written in pieces:
            for sql in written.unbound(dialect):
                used, made = tables_in(before + sql, dialect.name, lambda *_: None)
                changed = _changed(before + sql, dialect.name)
                for table in used:
                    writes = table.name in made or split_table_name(table.name)[1] in changed
                    yield Use(usage.connection, table.name, "target" if writes else reading)


def _changed(sql: str, dialect: str) -> set[str]:
    tree = sqlglot.parse_one(sql, read=dialect or None)
    aliases = {each.alias: each.name for each in tree.find_all(exp.Table) if each.alias}
    changed = set()
    for statement in tree.find_all(*_CHANGES):
        for part in statement.expressions if isinstance(statement, exp.TruncateTable) else [statement.this]:
            if isinstance(part, exp.Expr) and (table := part.find(exp.Table)):
                changed.add(aliases.get(table.name, table.name))
    return changed
