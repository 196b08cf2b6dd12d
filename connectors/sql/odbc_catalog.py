"""Describes a table through ODBC's catalog functions."""

from collections.abc import Callable
from typing import Any

import pyodbc  # type: ignore[import-not-found]

from connectors.sql.dbapi_tables import CatalogTable, Name, foreign_keys, qualified
from connectors.sql.roundings import Rounding, single_precision, time_rounding, whole_day
from runtime.contracts.database import TableColumn
from runtime.contracts.dialect import Dialect
from runtime.model.types import (
    BIGINT,
    BINARY,
    DATETIME,
    DECIMAL,
    DOUBLE,
    INTEGER,
    SMALLINT,
    STRING,
    DataType,
    Kind,
)

_TYPES = {
    **dict.fromkeys((pyodbc.SQL_BIT, pyodbc.SQL_TINYINT, pyodbc.SQL_SMALLINT), SMALLINT),
    pyodbc.SQL_INTEGER: INTEGER,
    pyodbc.SQL_BIGINT: BIGINT,
    **dict.fromkeys((pyodbc.SQL_NUMERIC, pyodbc.SQL_DECIMAL), DECIMAL),
    **dict.fromkeys((pyodbc.SQL_REAL, pyodbc.SQL_FLOAT, pyodbc.SQL_DOUBLE), DOUBLE),
    **dict.fromkeys((pyodbc.SQL_TYPE_DATE, pyodbc.SQL_TYPE_TIMESTAMP), DATETIME),
    **dict.fromkeys((pyodbc.SQL_BINARY, pyodbc.SQL_VARBINARY, pyodbc.SQL_LONGVARBINARY), BINARY),
}
_PADDED = (pyodbc.SQL_CHAR, pyodbc.SQL_WCHAR)
_BOUNDED = (*_PADDED, pyodbc.SQL_VARCHAR, pyodbc.SQL_WVARCHAR)


def read_table(
    cursor: Any, name: Name, rules: Dialect, column_of: Callable[[Any], TableColumn]
) -> CatalogTable:
    schema, table = name[0] or None, name[1]
    # SQLColumns takes patterns, in which `_` matches any character.
    rows = [row for row in cursor.columns(table=table, schema=schema) if (row[1] or "", row[2]) == name]
    key = sorted(cursor.primaryKeys(table, schema=schema), key=lambda row: row[4])
    links = sorted(cursor.foreignKeys(foreignTable=table, foreignSchema=schema), key=lambda row: row[8])
    parents = foreign_keys(
        (row[11], qualified((row[1] or "", row[2]), rules), row[7], row[3]) for row in links
    )
    return CatalogTable(
        qualified(name, rules),
        tuple(map(column_of, rows)),
        tuple(row[3] for row in key),
        frozenset(each.table for each in parents),
        parents,
        required=(),  # ODBC does not tell which columns a server fills by itself
        roundings={row[3]: rounding for row in rows if (rounding := _rounding(row))},
    )


def table_column(row: Any) -> TableColumn:
    """Takes a row of SQLColumns. A type that ports lack is text."""
    name, code, _, size, _, scale = row[3:9]
    type_ = _TYPES.get(code, STRING)
    # For a column with no declared size, PostgreSQL's driver makes one up.
    if size and size > 0 and getattr(row, "TYPMOD", getattr(row, "typmod", 0)) != -1:
        if code in _BOUNDED:
            type_ = DataType(Kind.STRING, size)
        elif type_ is DECIMAL and 0 <= (scale or 0) <= size:
            type_ = DataType(Kind.DECIMAL, size, scale or 0)
    if code == pyodbc.SQL_BIT:
        return TableColumn(name, type_, bool)
    if code == pyodbc.SQL_TYPE_DATE:
        return TableColumn(name, type_, whole_day)
    return TableColumn(name, type_, _rounding(row) if type_ is DATETIME else None)


def _rounding(row: Any) -> Rounding | None:
    code, size, scale = row[4], row[6], row[8]
    if code == pyodbc.SQL_TYPE_TIMESTAMP and scale is not None and 0 <= scale < 6:
        return time_rounding(scale)
    if code == pyodbc.SQL_REAL:
        return single_precision
    if code in _PADDED and size:
        return lambda text: text.ljust(size)
    return None
