"""A query that grows by one node of the plan at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from connectors.sql.pushdown.rendering import render
from connectors.sql.pushdown.values import StaysError, Value, comparable, sql_type
from runtime.contracts.database import Database
from runtime.engine.graph import Grouped, Joined, Sorted, Source
from runtime.expressions.numbers import BIGINT_MAX
from runtime.expressions.terms import Column, Term
from runtime.model.types import BIGINT, Kind

_MOST_ROWS = 2**32 - 1
"""Of a group. Beyond it a sum could overflow, which fails the query."""
_MOST_LEVELS = 6


@dataclass(frozen=True)
class Scan:
    """A source's own query."""

    source: Source
    tables: str
    doubt: str | None
    """True of a row that the engine might refuse or repair."""

    @classmethod
    def checking(cls, source: Source, tables: str, checks: Mapping[str, str | None]) -> "Scan":
        """`checks` has, for a column, what each of its values but NULL must meet."""
        tests = " AND ".join(f"({sql} IS NULL OR {check})" for sql, check in checks.items() if check)
        return cls(source, tables, f"({tests}) IS NOT TRUE" if tests else None)

    @property
    def census(self) -> str:
        """Gives the number of rows, and of doubtful ones."""
        doubtful = f"count(CASE WHEN {self.doubt} THEN 1 END)" if self.doubt else "0"
        return f"SELECT count(*), {doubtful} FROM {self.tables}"


@dataclass(frozen=True)
class Relation:
    """The rows that leave a node. Methods raise StaysError."""

    database: Database
    aliases: Iterator[str]
    scans: tuple[Scan, ...]
    """The first is the source that will deliver the rows."""
    tables: str
    values: dict[Column, Value]
    order: tuple[tuple[str, str], ...] = ()
    """Expressions and their directions."""
    conditions: tuple[str, ...] = ()
    steps: dict[str, None] = field(default_factory=dict)
    levels: int = 0

    def value(self, term: Term) -> Value:
        return render(self.database, term, self._read)

    def _read(self, column: Column) -> Value:
        if column not in self.values:
            raise StaysError(f"{column.name or 'a value'} depends on earlier rows")
        return self.values[column]

    def assigned(self, column: Column, term: Term) -> "Relation":
        sql_type(self.database, term.type.kind)
        return replace(self, values={**self.values, column: self.value(term)})

    def filtered(self, condition: Term) -> "Relation":
        value = self.value(condition)
        comparable(self.database, value)
        return replace(self, conditions=(*self.conditions, value.condition))

    def sorted(self, work: Sorted) -> "Relation":
        keys = [
            (comparable(self.database, self._read(column)), _direction(descending, work.nulls_low))
            for column, descending in work.keys.items()
        ]
        return replace(self, order=(*keys, *self.order))

    def grouped(self, work: Grouped, wanted: Sequence[Column]) -> "Relation":
        inner = replace(self, order=())._nested()
        keys = {column: inner._chosen(column) for column in work.keys}
        values = dict(keys)
        for column in (each for each in wanted if each not in keys):
            if column not in work.states:
                raise StaysError(f"{column.name} is that of a group's last row, which SQL does not know")
            combine, operand = work.states[column]
            if combine in ("min", "max"):
                value = inner._chosen(operand)
                values[column] = replace(value, sql=f"{combine}({value.sql})")
            elif combine == "sum":
                values[column] = inner._sum(operand)
            else:
                raise StaysError(f"{column.name} has no exact equal in SQL")
        grouping = f" GROUP BY {', '.join(each.sql for each in keys.values())}" if keys else ""
        order = tuple((each.sql, _direction(descending=False)) for each in keys.values())
        rows = Column("", BIGINT)
        values[rows] = Value("count(*)", Kind.INTEGER)
        groups = replace(inner, values=values, order=order)._nested(grouping)
        # With no keys and no rows, SQL gives one row and the engine none.
        return groups if keys else replace(groups, conditions=(f"{groups.values[rows].sql} > 0",))

    def _chosen(self, column: Column) -> Value:
        value = self._read(column)
        if value.ragged:
            raise StaysError(f"equal values of {column.name} may differ in their decimal places")
        return replace(value, sql=comparable(self.database, value))

    def _sum(self, column: Column) -> Value:
        value = self._read(column)
        if value.kind is Kind.ANY:
            raise StaysError(f"{self.database.dialect} does not add such values as the engine does")
        bound = value.bound * _MOST_ROWS
        if value.kind is Kind.INTEGER and bound > BIGINT_MAX:
            raise StaysError(f"{column.name} could overflow, a row error")
        sql = f"CAST(sum({value.sql}) AS {sql_type(self.database, value.kind)})"
        return Value(sql, value.kind, bound, ragged=value.ragged)

    def joined(self, master: "Relation", work: Joined) -> "Relation":
        """This is the detail."""
        if master.database is not self.database:
            raise StaysError("its inputs are in different databases")
        held, detail = sides = master._nested(), self._nested()
        matches = " AND ".join(
            f"{comparable(self.database, held._read(one))} = {comparable(self.database, detail._read(other))}"
            for one, other in zip(*work.keys, strict=True)
        )
        values = {
            new: side.values[old]
            for side, copies in zip(sides, work.copies, strict=True)
            for old, new in copies.items()
            if old in side.values
        }
        return replace(
            detail,
            scans=(*detail.scans, *held.scans),
            tables=f"{detail.tables} {'LEFT ' * work.all_details}JOIN {held.tables} ON {matches}",
            values=values,
            order=(*detail.order, *held.order),
            steps=master.steps | self.steps,
            levels=max(held.levels, detail.levels),
        )

    def _nested(self, grouping: str = "") -> "Relation":
        if self.levels >= _MOST_LEVELS:
            raise StaysError("its SQL would be too large")
        alias = next(self.aliases)
        parts = dict.fromkeys([*(each.sql for each in self.values.values()), *(key for key, _ in self.order)])
        names = {sql: f"c{index}" for index, sql in enumerate(parts)}
        listed = ", ".join(f"{sql} AS {name}" for sql, name in names.items())
        return replace(
            self,
            tables=f"(SELECT {listed} {self._rows}{grouping}) {alias}",
            values={c: replace(v, sql=f"{alias}.{names[v.sql]}", test=None) for c, v in self.values.items()},
            order=tuple((f"{alias}.{names[key]}", direction) for key, direction in self.order),
            conditions=(),
            levels=self.levels + 1,
        )

    @property
    def _rows(self) -> str:
        return f"FROM {self.tables}" + (f" WHERE {' AND '.join(self.conditions)}" if self.conditions else "")

    def select(self, columns: Sequence[Column]) -> str:
        sql = f"SELECT {', '.join(self._read(each).sql for each in columns) or '1'} {self._rows}"
        if self.order:
            sql += f" ORDER BY {', '.join(map(' '.join, self.order))}"
        # The limit overflows, and so fails the query, if a doubtful row has come since the census.
        doubts = [f"(SELECT count(*) FROM {e.tables} WHERE {e.doubt})" for e in self.scans if e.doubt]
        return f"{sql} LIMIT {BIGINT_MAX} + {' + '.join(doubts)}" if doubts else sql


def _direction(descending: bool, nulls_low: bool = False) -> str:
    return f"{'DESC' if descending else 'ASC'} NULLS {'FIRST' if descending != nulls_low else 'LAST'}"
