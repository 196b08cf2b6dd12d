"""The database steps, each made to leave a note of its tables in a plan that will not run."""

import re
from dataclasses import dataclass, field

from connectors.sql.dimension.step import Dimension
from connectors.sql.feeds.steps import ChangeSource, PollingSource
from connectors.sql.lookup import TableLookup
from connectors.sql.source import TableSource
from connectors.sql.statements import SqlQuery
from connectors.sql.table_names import split_table_name
from connectors.sql.target import TableTarget
from connectors.sql.user_sql import UserSql, user_sql
from runtime.contracts.lookups import LookupColumn, LookupSource
from runtime.contracts.resource import Resource
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.types import BIGINT, DATETIME, INTEGER, STRING, DataType
from runtime.registry import Registry
from wsh.ddl.sketch import Sketch

_PORT = re.compile(r"(?::TU\.|\?(?=\w+\?))(\w+)\??", re.IGNORECASE)
_ALIAS = re.compile(r"\s+AS\s+", re.IGNORECASE)


@dataclass(eq=False)
class Usage(Resource):
    step: Text
    connection: str
    tables: list[Sketch] = field(default_factory=list)
    statements: list[UserSql] = field(default_factory=list)
    query: UserSql | None = None
    result: list[tuple[str, DataType]] = field(default_factory=list)
    """The ports that the query's columns go to."""
    by_name: bool = False
    conditions: list[UserSql] = field(default_factory=list)
    conditions_on: str = ""
    """The FROM clause that the conditions go with."""
    unplaced: Names[DataType] = field(default_factory=Names)
    """Columns of one or another of `tables`."""

    def table(self, name: str, columns: list[tuple[str, DataType]]) -> Sketch:
        self.tables.append(sketch := Sketch(str(name)))
        for column, type_ in columns:
            sketch.add(column, type_)
        return sketch


def _usage(build: Builder, step: Text, connection: Text, *statements: Text | None) -> Usage:
    usage = Usage(step, connection)
    usage.statements = [user_sql(build, each, _PORT) for each in statements if each]
    return build.use(usage)


class _Source(TableSource):
    def plan(self, build: Builder) -> Flow:
        usage = _usage(build, self.name, self.connection, self.pre_sql, self.post_sql)
        usage.result = [(each.column or name, each.type) for name, each in self.columns.items()]
        if self.sql:
            usage.query = user_sql(build, self.sql)
            return super().plan(build)
        tables: Names[Sketch] = Names()
        for written in self.table:
            name, *alias = _ALIAS.split(written)
            tables[alias[0] if alias else split_table_name(name)[1]] = usage.table(name, [])
        for column, type_ in usage.result:
            owner, _, name = column.rpartition(".")
            if owner in tables or len(tables) == 1:
                (tables.get(owner) or usage.tables[0]).add(name, type_)
            else:
                usage.unplaced[name] = type_
        usage.conditions_on = ", ".join(_ALIAS.sub(" ", each) for each in self.table)
        # A join in braces is no condition, and names only columns that both sides have declared.
        written_conditions = (each for each in (self.join, self.filter) if each and "{" not in each)
        usage.conditions = [user_sql(build, each) for each in written_conditions]
        return super().plan(build)


class _Target(TableTarget):
    def plan(self, build: Builder) -> Flow:
        flow = super().plan(build)
        usage = _usage(build, self.name, self.connection, self.pre_sql, self.post_sql, self.update_sql)
        usage.table(self.table, [(name, build.column(flow, name).type) for name in self.columns])
        return flow


class _Lookup(TableLookup):
    def source(self, build: Builder, columns: list[LookupColumn]) -> LookupSource:
        usage = _usage(build, self.name, self.connection)
        usage.result, usage.by_name = list(columns), True
        if self.sql:
            usage.query = user_sql(build, self.sql)
        if self.table and (not self.sql or self.cache == "dynamic"):
            usage.table(self.table, usage.result)
            usage.conditions_on, usage.conditions = self.table, [user_sql(build, self.filter)]
        return super().source(build, columns)


class _Query(SqlQuery):
    def plan(self, build: Builder) -> Flow:
        usage = _usage(build, self.name, self.connection)
        if not self.substitute:
            usage.query, usage.result = user_sql(build, self.query, _PORT), list(self.returns.items())
        return super().plan(build)


class _Dimension(Dimension):
    def plan(self, build: Builder) -> Flow:
        flow = super().plan(build)
        given = {
            name: build.column(flow, name).type for name in (*self.key, *self.type2, *self.type1, *self.type3)
        }
        columns = [
            (self.surrogate_key, BIGINT),
            *given.items(),
            *((each.previous, given[name]) for name, each in self.type3.items()),
            *((each.changed_at, DATETIME) for each in self.type3.values()),
            *((self.effective_from, DATETIME), (self.effective_to, DATETIME), (self.version, INTEGER)),
            (self.current, INTEGER if all(map(str.isdigit, self.current_values or ())) else STRING),
        ]
        usage = _usage(build, self.name, self.connection)
        usage.table(self.table, [(name, type_) for name, type_ in columns if name]).key = [self.surrogate_key]
        return flow


class _Changes(ChangeSource):
    def plan(self, build: Builder) -> Flow:
        _usage(build, self.name, self.connection).table(self.changes, self.read_columns())
        return super().plan(build)


class _Polling(PollingSource):
    def plan(self, build: Builder) -> Flow:
        _usage(build, self.name, self.connection).table(self.poll, self.read_columns())
        return super().plan(build)


def noting(registry: Registry) -> Registry:
    """Planning resolves mapplets, overrides, parameters and ports' types, so the notes are taken there."""
    noters = {
        each.__base__: each for each in (_Source, _Target, _Lookup, _Query, _Dimension, _Changes, _Polling)
    }
    steps = (noters.get(each, each) for kind in registry.steps.values() for each in kind)
    return Registry(steps, registry.connectors.values(), registry.sections.values())
