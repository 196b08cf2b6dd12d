"""The dimension step."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from connectors.sql.dimension.cache import DimensionCache, Intake, Layout
from connectors.sql.dimension.versions import Shape
from connectors.sql.dimension.writer import VersionWriter
from connectors.sql.rehearsed import table_or_file
from connectors.sql.writer import BY_ROW_TYPE
from runtime.contracts.database import DatabaseConnector
from runtime.engine import packing
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.step import Downstream, Example
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Apply, Case, Column, Const, Operation, Term
from runtime.model.names import Names
from runtime.model.options import Expression, Name, OneOrMore, Options, Size
from runtime.model.types import ANY, BIGINT, DATETIME, INTEGER, STRING, DataType, Kind

_ACTION = DataType(Kind.STRING, len("unchanged"))


class Previous(Options):
    """Where a type 3 column's former value goes: a column alone, or with the keys below."""

    shorthand = "previous"

    previous: Name
    changed_at: Name | None = None
    """A column for the effective time of the change."""


class Dimension(Downstream):
    """Maintains a slowly changing dimension table, and passes each row on with its surrogate key.

    Each column of `key`, `type1`, `type2` and `type3` takes the port of its name. The step adds a port named
    as `surrogate_key`, and DimensionAction: `new`, `changed` (a new version), `updated` (type 1 or 3 only),
    `unchanged`, `retired` or `returned`.
    """

    kind: ClassVar[str] = "dimension"
    rehearsal = "adapts"
    example: ClassVar[Example] = Example(
        steps="""
        - {source: moves, file: in.csv, columns: {id: integer, city: string(10), moved: datetime}}
        - dimension: people
          connection: dwh
          table: people
          key: id
          surrogate_key: person_key
          type2: [city]
          effective_from: since
          effective_to: until
          effective_time: moved
        """,
        files={"in.csv": "id,city,moved\n7,Oslo,2026-01-01\n7,Oslo,2026-02-01\n7,Lima,2026-03-01\n"},
        sql="CREATE TABLE people (person_key INTEGER PRIMARY KEY, id INTEGER, city TEXT, since DATE, until DATE)",
        query="SELECT person_key, id, city, date(since), coalesce(until, 'now') FROM people ORDER BY 1",
        gives="1,7,Oslo,2026-01-01,2026-03-01\n2,7,Lima,2026-03-01,now\n",
    )

    connection: Name
    table: Name
    key: Annotated[OneOrMore[Name], Field(min_length=1)]
    """The natural key. NULL matches NULL."""
    surrogate_key: Name
    """An integer column. Each new version gets its highest value plus one."""
    type1: OneOrMore[Name] = Field(default_factory=list)
    """Columns that a change overwrites, in every version of the key."""
    type2: OneOrMore[Name] = Field(default_factory=list)
    """Columns whose change closes the current version and adds a new one."""
    type3: dict[Name, Previous] = Field(default_factory=dict)
    """Columns overwritten like type 1, each with the column that keeps its former value."""
    effective_from: Name | None = None
    """The column for a version's first moment."""
    effective_to: Name | None = None
    """The column for the first moment after a version, which is its successor's `effective_from`."""
    open_end: Name | None = None
    """What `effective_to` holds in a current version, such as 9999-12-31. Default: NULL."""
    current: Name | None = None
    """The column that flags the current version."""
    current_values: Annotated[list[Name], Field(min_length=2, max_length=2)] | None = None
    """The flag of a current and of a closed version. Default: [Y, N] in a text column, otherwise [1, 0]."""
    version: Name | None = None
    """The column that numbers each key's versions from 1."""
    effective_time: Expression | None = None
    """When a row takes effect. Default: the session's start in a batch, otherwise the present."""
    delete_when: Expression | None = None
    """A row that meets this condition retires its key: the current version is closed, with no successor."""
    memory: Size | None = None
    """What the step may hold of its table before the rest goes to disk. Default: the session's `memory`."""

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        self._check(build, flow)
        given = [build.column(flow, name) for name in (*self.key, *self.type2, *self.type1, *self.type3)]
        cache = self._cache(build, given)
        times: list[Term] = []
        if text := self.effective_time:
            times.append(
                flow.compute("effective_time", build.convert(build.expression(text, flow), DATETIME, text))
            )

        def call(method: Callable[..., Any], values: list[Column]) -> Term:
            operation = Operation("dimension", method, sees_nulls=True, effects=True)
            return Apply(operation, (packing.pack(values), *times), ANY)

        work = call(cache.apply_at if times else cache.apply, given)
        retires = build.condition(self.delete_when, flow) if self.delete_when else None
        if retires:
            retire = call(cache.retire_at if times else cache.retire, given[: len(self.key)])
            work = Case(((retires, retire),), work, ANY)
        outcome = flow.compute("", work)
        writer = self._write(build, flow.fork(), cache, packing.item(outcome, 2, ANY))
        if build.mode == "batch":
            cache.intake = Intake(flow.node, given, times[0] if times else None, retires, writer)
        flow.define(self.surrogate_key, packing.item(outcome, 0, BIGINT))
        flow.define("DimensionAction", packing.item(outcome, 1, _ACTION))
        return flow

    def _write(self, build: Builder, flow: Flow, cache: DimensionCache, writes: Term) -> VersionWriter:
        write = flow.expand(writes)
        flow.row_type = flow.compute("", packing.item(write, 0, INTEGER))
        row = flow.compute(
            "", Apply(Operation("dimension row", cache.table_row), (packing.item(write, 1, ANY),), ANY)
        )
        names = [name for name in self._columns() if name]
        columns = [flow.compute(name, packing.item(row, index, ANY)) for index, name in enumerate(names)]
        writer = VersionWriter(cache.layout.connection, self.table, names, self.surrogate_key, self.key)
        build.target(table_or_file(build, self.name, writer, BY_ROW_TYPE), flow, [*columns, flow.row_type])
        return writer

    def _columns(self) -> list[Name | None]:
        return [
            *(self.surrogate_key, self.effective_from, self.effective_to, self.current, self.version),
            *(*self.key, *self.type2, *self.type1, *self.type3),
            *(name for each in self.type3.values() for name in (each.previous, each.changed_at)),
        ]

    def _cache(self, build: Builder, given: list[Column]) -> DimensionCache:
        connection = build.connection(self.connection, DatabaseConnector)
        for other in (each for each in build.plan.resources if isinstance(each, DimensionCache)):
            if (other.layout.connection, other.layout.table.casefold()) == (
                connection,
                self.table.casefold(),
            ):
                raise Mistake(
                    f"step '{other.step}' maintains {self.table} too; put all the rows through one step"
                )
        open_end = (
            build.convert(Const(str(self.open_end), STRING), DATETIME, self.open_end)
            if self.open_end
            else None
        )
        if self.open_end and not isinstance(open_end, Const):
            build.problems.add(
                self.open_end.place, f"'{self.open_end}' is no time; write one such as 9999-12-31"
            )
        started = build.parameters.built_in("SESSSTARTTIME")
        layout = Layout(
            connection,
            self.table,
            self._columns(),
            [column.type for column in given],
            [str(each) for each in self.current_values or ()],
            open_end.value if isinstance(open_end, Const) else None,
            (started and started.value) or datetime.now(build.settings.time_zone).replace(tzinfo=None),
        )
        clock: Literal["start", "present"] = "start" if build.mode == "batch" else "present"
        shape = Shape(
            len(self.key),
            len(self.type2),
            len(self.type1),
            tuple(each.changed_at is not None for each in self.type3.values()),
            has_start=self.effective_from is not None,
            has_end=self.effective_to is not None,
            clock="event" if self.effective_time else clock,
        )
        memory = build.memory if self.memory is None else self.memory
        return build.use(DimensionCache(str(self.name), layout, shape, memory))

    def _check(self, build: Builder, flow: Flow) -> None:
        seen: Names[None] = Names()
        for name in filter(None, self._columns()):
            if name in seen:
                build.problems.add(name.place, f"column '{name}' has two roles; keep one")
            seen[name] = None
        if flow.row_type:
            build.problems.add(
                self.name.place,
                "a dimension decides what to insert and update; remove the update strategy above it, and use"
                " `delete_when` for deletes",
            )
        timed, flags = self.effective_time, self.current_values
        dates_changes = any(each.changed_at for each in self.type3.values())
        versioned = self.type2 or self.delete_when or self.effective_to
        for written, lacking, message in (
            (self.open_end, not self.effective_to, "`open_end` needs `effective_to`"),
            (flags and flags[0], not self.current, "`current_values` needs `current`"),
            (flags and flags[1], flags and flags[0] == flags[1], "`current_values` needs a second value"),
            (
                self.delete_when,
                not self.effective_to and (timed or not self.current),
                "`delete_when` needs `effective_to`" + ("" if timed else " or `current`"),
            ),
            (
                timed,
                not self.effective_from and (versioned or not dates_changes),
                "`effective_time` needs `effective_from`, to tell late rows by",
            ),
        ):
            if written and lacking:
                build.problems.add(written.place, f"{message}; add that")
