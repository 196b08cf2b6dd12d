"""A connection to SQL Server, through Microsoft's ODBC driver. Untested against a server."""

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

from connectors.fields import project_time
from connectors.sql.dbapi_results import plain_rows
from connectors.sql.dbapi_tables import CatalogTable, Name
from connectors.sql.odbc_database import OdbcDatabase
from connectors.sql.sqlserver_dialect import SQL_SERVER
from connectors.sql.sqlserver_routines import PARAMETERS, routine_of
from runtime.contracts.database import PARAM, Routine, TableColumn, TableInfo, bind
from runtime.contracts.rows import Row
from runtime.errors import RefusedError, WshError
from runtime.model.types import DATETIME, DataType, Kind

_DATETIMEOFFSET = -155
_UTF8 = 65001
_THROWN = re.compile(r"\((?:[5-9]\d{4}|\d{6,})\) \(SQL\w+\)")
_CONTINUATION = re.compile(r"\\(\r\n|\r|\n)")
COLUMN_FACTS = bind("""
    SELECT name, TYPE_NAME(system_type_id), is_identity, CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS INT)
    FROM sys.columns WHERE object_id = OBJECT_ID(?)
""")


class SqlServerDatabase(OdbcDatabase):
    def __init__(self, connection_string: str, time_zone: tzinfo) -> None:
        super().__init__(connection_string, SQL_SERVER, time_zone)
        self._identities: set[tuple[str, str]] = set()

    def constant(self, value: Any) -> str:
        # A backslash before a line break would join the lines, and be dropped with it.
        return _CONTINUATION.sub(r"\\\\\1\1", super().constant(value))

    async def routine(self, name: str, given: Sequence[DataType]) -> Routine:
        return routine_of(name, await self.fetch(PARAMETERS, name), given, self.server)

    def _connect(self) -> None:
        super()._connect()
        self._connection.add_output_converter(_DATETIMEOFFSET, lambda raw: zoned_time(raw, self._time_zone))

    def _explain(self, error: Exception) -> WshError:
        failure = super()._explain(error)
        thrown = type(failure) is WshError and _THROWN.search(str(failure))
        return RefusedError(str(failure)) if thrown else failure

    def _rows(self, sql: str, *values: Any) -> list[Row]:
        """The last result, since a procedure's own come before its OUTPUT parameters."""
        cursor = self._cursor(sql, values)
        rows: list[Row] = []
        while True:
            rows = plain_rows(cursor.fetchall()) if cursor.description else rows
            if not cursor.nextset():
                cursor.close()
                return rows

    def _count(self, sql: str, values: Sequence[Any] = ()) -> int:
        """The last count, since a trigger's come before the statement's own."""
        cursor, count = self._cursor(sql, values), 0
        while True:
            count = cursor.rowcount if not cursor.description and cursor.rowcount >= 0 else count
            if not cursor.nextset():
                cursor.close()
                return count

    def _read_table(self, name: Name) -> CatalogTable:
        table = super()._read_table(name)
        columns = {column.name: column for column in table.columns}
        for column, type_name, is_identity, code_page in self._rows(COLUMN_FACTS, table.name):
            if is_identity:
                self._identities.add((table.name, column))
            if type_name == "datetimeoffset":
                columns[column] = TableColumn(column, DATETIME, self._with_offset)
            elif type_name in ("char", "varchar", "text") and code_page and code_page != _UTF8:
                columns[column] = replace(columns[column], encode=within_code_page(code_page))
        return replace(table, columns=tuple(columns.values()))

    def _with_offset(self, moment: datetime) -> str:
        return moment.replace(tzinfo=self._time_zone).isoformat()

    def _insert(self, table: TableInfo, columns: Sequence[TableColumn], rows: list[Row]) -> None:
        fills_identity = any((table.name, column.name) in self._identities for column in columns)
        if fills_identity:
            self._count(f"SET IDENTITY_INSERT {table.name} ON")
        try:
            super()._insert(table, columns, rows)
        finally:
            if fills_identity:
                self._count(f"SET IDENTITY_INSERT {table.name} OFF")

    def _insert_mark(self, column: TableColumn) -> str:
        """The rows of VALUES share one type a column, which could cost a decimal its scale. A bare NULL is text."""
        typed = column.type.kind in (Kind.DECIMAL, Kind.BINARY)
        return f"CAST({PARAM} AS {self.rules.type_name(column.type)})" if typed else PARAM


def zoned_time(raw: bytes | None, zone: tzinfo) -> datetime | None:
    """Reads a SQL_SS_TIMESTAMPOFFSET_STRUCT."""
    if raw is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", raw)
    offset = timezone(timedelta(hours=hours, minutes=minutes))
    return project_time(datetime(year, month, day, hour, minute, second, nanoseconds // 1000, offset), zone)


def within_code_page(number: int) -> Callable[[str], str]:
    """The server would store `?` for a character that a VARCHAR's code page lacks."""

    def checked(text: str) -> str:
        try:
            text.encode(f"cp{number}")
        except UnicodeEncodeError as error:
            raise RefusedError(
                f"code page {number} has no {text[error.start]!a}; use an NVARCHAR column"
            ) from None
        return text

    return checked
