"""A dimension's table and its incoming rows, as terms of PostgreSQL's SQL. The table's alias is `d`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from connectors.sql.dimension.versions import CURRENT, END, START, VALUES, Shape
from connectors.sql.pushdown.relation import Relation
from connectors.sql.pushdown.stored import read_as
from connectors.sql.pushdown.values import StaysError, Value, comparable, sql_type
from runtime.contracts.database import Database, TableColumn, TableInfo
from runtime.expressions.terms import Column
from runtime.model.types import Kind

_EXACT = {Kind.INTEGER, Kind.DECIMAL}


@dataclass(frozen=True)
class Stored:
    """How the table holds its versions."""

    database: Database
    table: TableInfo
    shape: Shape
    columns: Sequence[TableColumn]
    """For each place in a version. One that the table lacks has no name."""
    rounded: set[str]
    flags: tuple[object, object]
    open_end: datetime | None
    started: datetime
    zone: tzinfo

    def name(self, place: int) -> str:
        name = self.columns[place].name
        return name and self.database.quote(name)

    def column(self, place: int) -> str:
        """Empty if the table lacks it."""
        return self.name(place) and f"d.{self.name(place)}"

    def value(self, place: int) -> Value:
        column, sql = self.columns[place], self.column(place)
        if column.type.kind is Kind.DECIMAL:
            return Value(sql, Kind.DECIMAL)
        if place in (START, END) and self.zone.utcoffset(None) is not None:  # No local hour comes twice.
            return Value(f"CAST({sql} AS timestamp)", Kind.DATETIME)
        return read_as(self.database, sql, self.table, column, column.type)[0]

    def compared(self, place: int) -> str:
        return comparable(self.database, self.value(place))

    def flag(self, *, current: bool) -> str:
        """As text, which takes the type of the column, be that a number or a boolean."""
        return self.database.constant(str(self.flags[not current]))

    @property
    def end_of_current(self) -> str:
        return self.database.constant(self.open_end)

    @property
    def is_current(self) -> str:
        if flag := self.column(CURRENT):
            return f"({flag} = {self.flag(current=True)})"
        if end := self.column(END):
            return (
                f"({end} IS NULL OR {end} = {self.end_of_current})" if self.open_end else f"({end} IS NULL)"
            )
        return "true"


class Comparison:
    """Places are those of a version. Raises StaysError for what SQL would not judge as the engine does."""

    def __init__(
        self, stored: Stored, declared: dict[str, str], relation: Relation, given: Sequence[Column]
    ) -> None:
        self._stored = stored
        self._declared = declared
        self.alias = relation.scans[0].tables.rpartition(" ")[2]
        """Of the incoming rows."""
        self.ports = dict(enumerate(given, VALUES))
        self.given = {place: relation.value(port) for place, port in self.ports.items()}
        self.key_places = range(VALUES, VALUES + stored.shape.keys)
        others = [*self.ports][stored.shape.keys :]
        self.type2, self.overwritten = others[: stored.shape.type2], others[stored.shape.type2 :]
        self.read = ", ".join(f"wsh_{index}" for index, _ in enumerate(relation.scans[0].source.columns))
        """The source's columns."""
        self.keys = [comparable(stored.database, self.given[place]) for place in self.key_places]
        for place, port in self.ports.items():
            kinds = {port.type.kind, stored.columns[place].type.kind}
            if len(kinds) > 1 and kinds != _EXACT:
                raise StaysError(f"column {stored.columns[place].name} and its port differ in type")

    @property
    def same_key(self) -> str:
        """Never true of a key with a NULL."""
        pairs = zip(self.key_places, self.keys, strict=True)
        return " AND ".join(f"{self._stored.compared(place)} = {key}" for place, key in pairs)

    def same(self, places: Sequence[int]) -> str:
        """A value that equals what a column holds is not changed by being stored there."""
        tests = []
        for held, value in ((self._stored.value(place), self.given[place]) for place in places):
            tests.append(f"{held.sql} IS NOT DISTINCT FROM {value.sql}")
            if Kind.ANY in (held.kind, value.kind):
                tests.append(f"pg_typeof({held.sql}) = pg_typeof({value.sql})")
        return f"({' AND '.join(tests) or 'true'})"

    def written(self, place: int, value: Value) -> str:
        return f"CAST({value.sql} AS {self._declared[self._stored.columns[place].name]})"

    def altered(self, place: int, value: Value) -> str:
        """True of a value that the column would cut or round."""
        database = self._stored.database
        plain = sql_type(database, self._stored.value(place).kind)
        return f"CAST({self.written(place, value)} AS {plain}) <> {comparable(database, value)}"
