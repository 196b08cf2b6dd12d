"""A connection to PostgreSQL."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, BinaryIO, TypeVar

import asyncpg

from connectors.sql.postgres_catalog import PostgresTable, describe_table, find_table
from connectors.sql.postgres_changes import change_in_waves, keys_are_independent
from connectors.sql.postgres_errors import DRIVER_ERRORS, explain
from connectors.sql.postgres_routines import find_routine
from connectors.sql.postgres_session import Connection
from connectors.sql.postgres_types import plain_rows
from connectors.sql.table_names import quote
from runtime.contracts.changes import Change, Edits
from runtime.contracts.database import PARAM, Database, Routine, TableColumn, TableInfo
from runtime.contracts.rows import Row
from runtime.errors import OutageError, RefusedError, WshError
from runtime.model.types import DataType, Kind

T = TypeVar("T")

CLOSE_SECONDS = 2.0
_UNENCODABLE = (ValueError, TypeError, ArithmeticError)
# Left to the type that the server infers, the driver would cut 1.5 to 1, and a time to its day.
_CASTS = {Decimal: "::numeric", float: "::float8", datetime: "::timestamp"}
# Text is left open, to take the type of whatever it is compared with.
_SQL_TYPES = {
    Kind.DECIMAL: "numeric",
    Kind.DOUBLE: "float8",
    Kind.DATETIME: "timestamp",
    Kind.BINARY: "bytea",
}
# A user may end the sessions of its own roles, and a superuser's only as a superuser.
_EVICT = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pg_roles r ON r.oid = usesysid
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND pid <> pg_backend_pid()
      AND datname = current_database() AND (classid::bigint << 32 | objid::bigint) = {PARAM}
      AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE'))
      AND (NOT rolsuper OR current_setting('is_superuser')::boolean)
"""


class PostgresDatabase(Database):
    dialect = "postgres"
    binary_type = "BYTEA"
    max_parameters = 32767
    code_point_collation = '"C"'

    def __init__(self, connection: Connection, server: str) -> None:
        self._connection = connection
        self._server = server
        self._locks: set[str] = set()
        self._depth = 0
        """How many savepoints are open. Each is named by its depth."""
        self._release_owed = False
        """The server still has the next one. It goes with a later statement, or with the commit."""

    @property
    def in_transaction(self) -> bool:
        return not self._connection.is_closed() and self._connection.is_in_transaction()

    def mark(self, type_: DataType) -> str:
        name = str(type_) if type_.kind is Kind.INTEGER else _SQL_TYPES.get(type_.kind)
        return f"CAST({PARAM} AS {name})" if name else PARAM

    def quote(self, identifier: str) -> str:
        return quote(identifier)

    def constant(self, value: Any) -> str:
        if isinstance(value, bytes):
            return f"decode('{value.hex()}', 'hex')"
        plain = super().constant(value)
        if isinstance(value, datetime):
            return f"TIMESTAMP {plain}"
        # This form means the same whatever standard_conforming_strings says.
        return " E" + plain.replace("\\", "\\\\") if "\\" in plain else plain

    async def describe(self, table: str) -> TableInfo:
        return await describe_table(self, table, self._server)

    async def has_table(self, table: str) -> bool:
        return await find_table(self, table) is not None

    async def execute(self, sql: str, *values: Any) -> int:
        status = (await self._call(self._connection.execute(_numbered(sql, values), *values)) or "").split()
        return int(status[-1]) if status and status[0] in ("INSERT", "UPDATE", "DELETE", "MERGE") else 0

    async def fetch(self, sql: str, *values: Any) -> list[Row]:
        return plain_rows(await self._call(self._connection.fetch(_numbered(sql, values), *values)))

    async def stream(self, sql: str, *values: Any, size: int) -> AsyncGenerator[list[Row], None]:
        # A cursor lives only in a transaction.
        alone = not self.in_transaction
        if alone:
            await self.execute("BEGIN")
        try:
            cursor = await self._call(self._cursor(_numbered(sql, values), values))
            while records := await self._call(cursor.fetch(size)):
                yield plain_rows(records)
                if len(records) < size:
                    break
        except BaseException:
            if alone:
                with suppress(OutageError):
                    await self.rollback()
            raise
        if alone:
            await self.commit()

    async def insert(self, table: TableInfo, columns: Sequence[TableColumn], rows: list[Row]) -> None:
        names = [column.name for column in columns]
        work: Awaitable[object]
        # COPY takes two round trips, which one row does not repay.
        if len(rows) > 1 and isinstance(table, PostgresTable) and table.copyable.issuperset(names):
            work = self._connection.copy_records_to_table(
                table.relation, schema_name=table.schema, columns=names, records=rows
            )
        else:
            marks = ", ".join(f"${number}" for number, _ in enumerate(names, 1))
            into = f"{table.name} ({', '.join(map(quote, names))})"
            work = self._connection.executemany(
                f"INSERT INTO {into} OVERRIDING SYSTEM VALUE VALUES ({marks})", rows
            )
        await self._call(_encoding(table, work))

    async def copy_csv(self, table: str, rows: BinaryIO) -> None:
        await self._call(self._connection.copy_to_table(table, source=rows, format="csv"))

    async def change(self, table: TableInfo, edits: Edits, changes: Sequence[Change]) -> int:
        if edits.key and isinstance(table, PostgresTable) and keys_are_independent(table, edits):
            return await change_in_waves(self, table, edits, changes)
        return await super().change(table, edits, changes)

    async def routine(self, name: str, given: Sequence[DataType]) -> Routine:
        return await find_routine(self, name, given, self._server)

    async def begin(self) -> None:
        await self.execute("BEGIN; SET CONSTRAINTS ALL IMMEDIATE")

    async def commit(self) -> None:
        self._depth, self._release_owed = 0, False
        if await self._call(self._connection.execute("COMMIT")) != "COMMIT":
            raise WshError(
                f"{self._server} rolled back the transaction, because a statement in it had failed"
            )

    async def rollback(self) -> None:
        self._depth, self._release_owed = 0, False
        await self.execute("ROLLBACK")

    async def savepoint(self) -> None:
        name = f"wsh{self._depth}"
        await self.execute(f"RELEASE {name}; SAVEPOINT {name}" if self._release_owed else f"SAVEPOINT {name}")
        self._depth, self._release_owed = self._depth + 1, False

    async def release_savepoint(self) -> None:
        self._depth, self._release_owed = self._depth - 1, True

    async def rollback_savepoint(self) -> None:
        await self.release_savepoint()
        await self.execute(f"ROLLBACK TO wsh{self._depth}")

    async def try_lock(self, name: str) -> bool:
        # The server counts repeated takes, and would want as many releases.
        if name in self._locks:
            await self.execute("SELECT")  # the lock lasts only while the session does
        elif await self.fetch(f"SELECT pg_try_advisory_lock({PARAM})", _lock_key(name)) == [(1,)]:
            self._locks.add(name)
        return name in self._locks

    async def unlock(self, name: str) -> None:
        if name in self._locks:
            await self.fetch(f"SELECT pg_advisory_unlock({PARAM})", _lock_key(name))
            self._locks.remove(name)

    async def evict(self, lock: str) -> None:
        if self.in_transaction:
            await self.execute("SELECT pg_stat_clear_snapshot()")
        await self.fetch(_EVICT, _lock_key(lock))

    async def close(self) -> None:
        try:
            with suppress(*DRIVER_ERRORS):
                async with asyncio.timeout(CLOSE_SECONDS):
                    await self._connection.close()
        finally:
            self._connection.terminate()

    async def _cursor(self, sql: str, values: Sequence[Any]) -> "asyncpg.cursor.Cursor[asyncpg.Record]":
        return await self._connection.cursor(sql, *values)

    async def _call(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except DRIVER_ERRORS as error:
            raise explain(error, self._server, lost=self._connection.is_closed()) from error


async def _encoding(table: TableInfo, work: Awaitable[object]) -> None:
    """COPY passes on its encoders' errors, and INSERT wraps them in words about query arguments."""
    try:
        await work
    except (*_UNENCODABLE, asyncpg.DataError) as error:
        cause = error.__cause__ if isinstance(error, asyncpg.DataError) else error
        if isinstance(cause, _UNENCODABLE):
            raise RefusedError(f"table {table.name} cannot hold a value: {cause}") from error
        raise


def _numbered(sql: str, values: Sequence[Any]) -> str:
    return _numbered_for(sql, tuple(map(type, values)))


@lru_cache(maxsize=100)
def _numbered_for(sql: str, types: tuple[type, ...]) -> str:
    first, *rest = sql.split(PARAM)
    return first + "".join(
        f"${number}{_CASTS.get(type_, '')}{text}"
        for number, (type_, text) in enumerate(zip(types, rest, strict=True), 1)
    )


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
