"""Describes MySQL's tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from connectors.sql.dbapi_tables import CatalogTable, Name, foreign_keys, qualified
from connectors.sql.roundings import Rounding, time_rounding, unpadded, whole_day
from runtime.contracts.database import TableColumn, bind
from runtime.contracts.dialect import Dialect
from runtime.contracts.rows import Row
from runtime.errors import RefusedError
from runtime.model.types import BIGINT, BINARY, DATETIME, DOUBLE, INTEGER, SMALLINT, STRING, DataType, Kind

Select = Callable[..., list[Row]]

_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "year"), SMALLINT),
    **dict.fromkeys(("mediumint", "int"), INTEGER),
    **dict.fromkeys(("bigint", "bit"), BIGINT),
    **dict.fromkeys(("float", "double"), DOUBLE),
    **dict.fromkeys(("date", "datetime", "timestamp"), DATETIME),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"), BINARY),
}
_UNSIGNED = {"smallint": INTEGER, "int": BIGINT, "bigint": DataType(Kind.DECIMAL, 20, 0)}
_HIGHEST_CHARACTER = {"ascii": "\x7f", "utf8": "\uffff", "utf8mb3": "\uffff", "ucs2": "\uffff"}
# MySQL's latin1 is Windows-1252, with the five gaps filled.
_LATIN1 = frozenset(bytes(range(256)).decode("cp1252", "ignore") + "\x81\x8d\x8f\x90\x9d")

DECLARED = (
    "data_type, {}, character_maximum_length, numeric_precision, numeric_scale, datetime_precision,"
    " character_set_name"
)
_THE_TABLE = "table_schema = ? AND table_name = ?"
_COLUMNS = bind(
    f"SELECT column_name, {DECLARED.format('column_type')},"
    " is_nullable = 'NO' AND column_default IS NULL AND extra = '' AND data_type <> 'enum'"
    f" FROM information_schema.columns WHERE {_THE_TABLE} ORDER BY ordinal_position"
)
_UNIQUE = bind(
    "SELECT index_name, column_name FROM information_schema.statistics"
    f" WHERE {_THE_TABLE} AND non_unique = 0 ORDER BY seq_in_index"
)
_PARENTS = bind(
    "SELECT constraint_name, referenced_table_schema, referenced_table_name, column_name, referenced_column_name"
    f" FROM information_schema.key_column_usage WHERE {_THE_TABLE} AND referenced_table_name IS NOT NULL"
    " ORDER BY ordinal_position"
)
_ENGINE = bind(
    "SELECT t.engine, e.transactions = 'YES' AND e.savepoints = 'YES' FROM information_schema.tables t"
    f" LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE {_THE_TABLE}"
)
_TRIGGERS = bind(
    "SELECT 1 FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ?"
)


@dataclass(frozen=True, kw_only=True)
class MySqlTable(CatalogTable):
    unique_keys: tuple[frozenset[str | None], ...]
    """None stands for an expression."""
    entangled: bool
    """Changing one row may touch or read another."""


class Declared(NamedTuple):
    """A column or parameter: its name, then `DECLARED`."""

    name: str
    base: str
    spelling: str
    length: int
    precision: int
    scale: int
    fraction: int
    charset: str | None

    def column(self) -> TableColumn:
        type_ = _TYPES.get(self.base, STRING)
        if self.base in _UNSIGNED and "unsigned" in self.spelling:
            type_ = _UNSIGNED[self.base]
        elif self.base == "decimal":
            type_ = DataType(Kind.DECIMAL, self.precision, self.scale)
        elif self.base in ("char", "varchar"):
            type_ = DataType(Kind.STRING, self.length)
        if type_ is DATETIME:
            return TableColumn(self.name, type_, whole_day if self.base == "date" else self.rounding())
        narrow = self.charset == "latin1" or self.charset in _HIGHEST_CHARACTER
        return TableColumn(self.name, type_, self._in_charset if narrow else None)

    def rounding(self) -> Rounding | None:
        if self.base in ("datetime", "timestamp") and self.fraction < 6:
            return time_rounding(self.fraction)
        if self.base in ("float", "double") and self.scale is not None:
            return lambda value: round(value, self.scale)
        by_type: dict[str, Rounding] = {
            "char": unpadded,
            "binary": lambda data: data.ljust(self.length, b"\0"),
            "float": lambda value: float(f"{value:.6g}"),
            "uuid": str.lower,
        }
        return by_type.get(self.base)

    def _in_charset(self, text: str) -> str:
        """Even to compare such a column with a character that it lacks is an error."""
        highest = _HIGHEST_CHARACTER.get(self.charset or "")
        if text.isascii() or (max(text) <= highest if highest else _LATIN1.issuperset(text)):
            return text
        raise RefusedError(
            f"column {self.name} is in {self.charset}, which lacks a character of the text; convert it to utf8mb4"
        )


def read_table(select: Select, name: Name, rules: Dialect) -> MySqlTable:
    columns = select(_COLUMNS, *name)
    declared = [Declared(*row[:-1]) for row in columns]
    unique: dict[str, list[str]] = {}
    for index, column in select(_UNIQUE, *name):
        unique.setdefault(index, []).append(column)
    parents = foreign_keys(
        (key, qualified((schema, table), rules), column, theirs)
        for key, schema, table, column, theirs in select(_PARENTS, *name)
    )
    engine, transactional = select(_ENGINE, *name)[0]
    own, references = qualified(name, rules), frozenset(each.table for each in parents)
    return MySqlTable(
        own,
        tuple(each.column() for each in declared),
        tuple(unique.get("PRIMARY", ())),
        references,
        parents,
        required=()
        if (triggers := select(_TRIGGERS, *name))
        else tuple(row[0] for row in columns if row[-1]),
        roundings={each.name: rounding for each in declared if (rounding := each.rounding())},
        unwritable=f"its engine, {engine}, cannot roll back; run ALTER TABLE {own} ENGINE=InnoDB"
        if engine and not transactional
        else "",
        unique_keys=tuple(map(frozenset, unique.values())),
        entangled=bool(triggers) or engine is None or own in references,
    )
