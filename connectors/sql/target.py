"""A table as a target."""

import re
from typing import ClassVar, Literal

from pydantic import Field

from connectors.sql.pushdown.hook import offer_pushdown
from connectors.sql.pushdown.writer import ComputingWriter
from connectors.sql.rehearsed import load_sql, table_or_file
from connectors.sql.user_sql import user_sql
from connectors.sql.writer import Actions, Load
from runtime.contracts.changes import Action
from runtime.contracts.database import DatabaseConnector
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.step import Downstream, Example
from runtime.expressions.terms import Const
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name, OneOrMore
from runtime.model.types import INTEGER

_PORT = re.compile(r":TU\.(\w+)", re.IGNORECASE)
_ROW_TYPES = {"data_driven": 0, "insert": 0, "update": 1, "delete": 2}
_UPDATES = {"update": Action.UPDATE, "insert": Action.INSERT, "else_insert": Action.UPSERT, "ignore": None}


class TableTarget(Downstream):
    """Inserts, updates and deletes rows of a table that exists, with the result of doing so in row order.

    Values are rounded and checked against its columns.
    """

    kind: ClassVar[str] = "target"
    rehearsal = "adapts"
    selectors: ClassVar[tuple[str, ...]] = ("table",)
    example: ClassVar[Example] = Example(
        sql="CREATE TABLE stock (item TEXT PRIMARY KEY, units INTEGER); INSERT INTO stock VALUES ('bolt', 5)",
        files={"counts.csv": "item,units\nbolt,7\nnut,3\n"},
        steps="""
            - source: counts
              file: counts.csv
              columns: {item: string, units: integer}
            - target: stock
              connection: dwh
              table: stock
              columns: [item, units]
              rows: update
              update: else_insert
        """,
        query="SELECT item, units FROM stock ORDER BY item",
        gives="bolt,7\nnut,3",
    )

    connection: Name
    table: Name
    columns: list[Name] = Field(min_length=1)
    """The ports to write, each into the column of its name."""
    key: OneOrMore[Name] = Field(default_factory=list)
    """Those of `columns` that find the rows to update or delete. Default: the table's primary key."""
    rows: Literal["data_driven", "insert", "update", "delete"] = "data_driven"
    """What every row is. `data_driven` follows an update strategy above; without one, rows are inserts."""
    insert: bool = True
    """False leaves out the rows that are inserts."""
    update: Literal["update", "insert", "else_insert", "ignore"] = "update"
    """What an update does. `else_insert` inserts the row if its key is not found."""
    delete: bool = True
    """False leaves out the rows that are deletes."""
    update_sql: Name | None = None
    """Runs in place of the generated UPDATE. `:TU.port` stands for a port's value."""
    truncate: bool = False
    """Empties the table after `pre_sql`, in the same transaction as the load. Only in a batch."""
    pre_sql: Name | None = None
    """Statements to run before the first row: in a stream or a service, each time that it starts."""
    post_sql: Name | None = None
    """Statements to run after the last row: in a stream, each time that it stops in good order."""

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        row_type = flow.row_type if self.rows == "data_driven" else None
        by_type = {
            0: Action.INSERT if self.insert else None,
            1: _UPDATES[self.update],
            2: Action.DELETE if self.delete else None,
        }
        actions: Actions | None = by_type
        if row_type is None and (actions := by_type[_ROW_TYPES[self.rows]]) is None:
            actions, row_type = by_type, flow.compute("", Const(_ROW_TYPES[self.rows], INTEGER))
        assert actions is not None
        self._check(build, flow)
        if build.task.pushdown != "source":
            offer_pushdown(build)
        writer = ComputingWriter(
            build.connection(self.connection, DatabaseConnector),
            self.table,
            self.columns,
            actions=actions,
            key=self.key,
            update_sql=user_sql(build, self.update_sql, _PORT),
            load=Load(
                load_sql(build, self.name, "pre_sql", self.pre_sql),
                load_sql(build, self.name, "post_sql", self.post_sql),
                self.truncate,
                lambda: (each.writer for each in build.plan.targets),
            ),
        )
        columns = build.columns(flow, self.columns)
        if self.update_sql:
            place, written = self.update_sql.place, len(Names((name, None) for name in self.columns))
            columns += [build.column(flow, Text(port, place)) for port in writer.ports[written:]]
        # Where the flags do not count, neither does DD_REJECT.
        rows = flow.fork()
        if self.rows != "data_driven":
            rows.row_type = None
        if self.truncate and build.plan.rehearsal:
            build.plan.rehearsal.skip(f"{self.name}: truncate")
        chosen = table_or_file(build, self.name, writer, actions)
        build.target(chosen, rows, [*columns, row_type] if row_type else columns)
        return flow

    def _check(self, build: Builder, flow: Flow) -> None:
        written, mode = Names((name, None) for name in self.columns), build.plan.mode
        for name in self.key:
            if name not in written:
                build.problems.add(name.place, f"the key '{name}' is not among `columns`; add it there")
        if self.truncate and mode != "batch":
            build.problems.add(
                self.name.place, f"`truncate` would empty the table at each start of the {mode}; remove it"
            )
        if self.post_sql and mode == "service":
            build.problems.add(self.post_sql.place, "a service has no last row; remove `post_sql`")
        only_inserts = self.rows == "data_driven" and flow.row_type is None and not flow.broken
        if (
            only_inserts
            and (self.update_sql or self.update == "else_insert")
            and not build.settings.powercenter
        ):
            build.problems.add(
                self.name.place,
                "no row here is an update; set `rows: update`, or add an update strategy above",
            )
