"""A connection to Oracle, in python-oracledb's thin mode. Untested against a server."""

import asyncio
import hashlib
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from typing import Any

import oracledb

from connectors.sql.oracle_catalog import OracleRoutine, Slot, describe_table, find_routine, find_table
from connectors.sql.oracle_dialect import ORACLE, explain
from connectors.sql.oracle_values import bind_type, bindable, call_variable, plain_rows, variable_value
from runtime.contracts.database import PARAM, Database, Routine, TableColumn, TableInfo, bind
from runtime.contracts.rows import Row
from runtime.errors import OutageError, RefusedError, WshError
from runtime.model.types import DataType

CLOSE_SECONDS = 2.0
# By number, since allocating a lock by name commits. 6 is exclusive; the lock outlasts a commit.
_REQUEST = bind("BEGIN ? := SYS.DBMS_LOCK.REQUEST(id => ?, lockmode => 6, timeout => 0); END;")
_RELEASE = bind("BEGIN ? := SYS.DBMS_LOCK.RELEASE(id => ?); END;")
_LOCK_SLOTS = (Slot("BINARY_INTEGER", False, True), Slot("BINARY_INTEGER", True, False))
_TAKEN, _ALREADY_OURS = 0, 4
_COMMITS = re.compile(
    r"(?:\s|--[^\n]*+|/\*.*?\*/)*+"
    r"(ALTER(?!\s+(?:SESSION|SYSTEM)\b)|ANALYZE|COMMENT|CREATE|DROP|GRANT|RENAME|REVOKE|TRUNCATE)\b",
    re.IGNORECASE | re.DOTALL,
)
HOLDER = bind("""
    SELECT s.sid, s.serial#, s.inst_id FROM gv$lock l JOIN gv$session s ON s.sid = l.sid AND s.inst_id = l.inst_id
    WHERE l.type = 'UL' AND l.id1 = ? AND l.lmode = 6 AND s.audsid <> SYS_CONTEXT('USERENV', 'SESSIONID')
""")


async def open_oracle(arguments: dict[str, Any], time_zone: tzinfo) -> "OracleDatabase":
    server = f"Oracle at {arguments['host']}:{arguments['port']}"
    with explained(server):
        connection = await oracledb.connect_async(params=oracledb.ConnectParams(expire_time=1, **arguments))
    database = OracleDatabase(connection, server)
    try:
        for statement in (
            *ORACLE.session,
            f"ALTER SESSION SET TIME_ZONE = {ORACLE.constant(str(time_zone))}",
        ):
            await database.execute(statement)
    except BaseException:
        await database.close()
        raise
    return database


@contextmanager
def explained(server: str) -> Iterator[None]:
    try:
        yield
    except oracledb.Error as error:
        [cause] = error.args
        raise explain(cause.full_code, cause.code, cause.message, server) from error
    except UnicodeError as error:
        raise RefusedError(f"text is not valid Unicode: {error}") from error
    except OSError as error:
        raise OutageError(f"{server}: {error}") from error


def numbered(sql: str) -> str:
    first, *rest = sql.split(PARAM)
    return first + "".join(f":{number}{text}" for number, text in enumerate(rest, 1))


class OracleDatabase(Database):
    def __init__(self, connection: oracledb.AsyncConnection, server: str) -> None:
        self.follow(ORACLE)
        self._connection = connection
        self._server = server
        self._usable = True
        self._in_transaction = False
        self._savepoints = 0
        self._calls: dict[str, tuple[Slot, ...]] = {_REQUEST: _LOCK_SLOTS, _RELEASE: _LOCK_SLOTS}

    @property
    def in_transaction(self) -> bool:
        return self._in_transaction and self._usable

    def quote(self, identifier: str) -> str:
        return ORACLE.quote(identifier)

    async def describe(self, table: str) -> TableInfo:
        return await describe_table(self, table, self._server)

    async def has_table(self, table: str) -> bool:
        return await find_table(self, table) is not None

    async def execute(self, sql: str, *values: Any) -> int:
        with self._working(), self._connection.cursor() as cursor:
            await self._run(cursor, sql, values)
            return 0 if cursor.description else max(cursor.rowcount, 0)

    async def fetch(self, sql: str, *values: Any) -> list[Row]:
        with self._working(), self._connection.cursor() as cursor:
            if sql in self._calls:
                return [await self._call(cursor, sql, values)]
            await self._run(cursor, sql, values)
            return plain_rows(cursor.description, await cursor.fetchall()) if cursor.description else []

    async def stream(self, sql: str, *values: Any, size: int) -> AsyncGenerator[list[Row], None]:
        with self._working():
            cursor = self._connection.cursor()
        try:
            with self._working():
                cursor.arraysize = size
                await self._run(cursor, sql, values)
            while True:
                with self._working():
                    if not (rows := await cursor.fetchmany(size)):
                        return
                    rows = plain_rows(cursor.description or (), rows)
                yield rows
        finally:
            with suppress(oracledb.Error):
                cursor.close()

    async def insert(self, table: TableInfo, columns: Sequence[TableColumn], rows: list[Row]) -> None:
        """Array DML keeps the rows before a refused one, so alone it needs a transaction."""
        if not rows:
            return
        names, marks = ", ".join(self.quote(each.name) for each in columns), ", ".join(PARAM * len(columns))
        alone = not self._in_transaction
        await (self.begin() if alone else self.savepoint())
        try:
            with self._working(), self._connection.cursor() as cursor:
                self._connection.autocommit = False
                cursor.setinputsizes(*map(bind_type, zip(*rows, strict=True)))
                await cursor.executemany(
                    numbered(f"INSERT INTO {table.name} ({names}) VALUES ({marks})"), rows
                )
        except WshError:
            await (self.rollback() if alone else self.rollback_savepoint())
            raise
        await (self.commit() if alone else self.release_savepoint())

    async def routine(self, name: str, given: Sequence[DataType]) -> Routine:
        found: OracleRoutine = await find_routine(self, name, given, self._server)
        self._calls[found.sql] = found.slots
        return found

    async def begin(self) -> None:
        self._in_transaction, self._savepoints = True, 0
        for statement in ORACLE.begin:
            await self.execute(statement)

    async def commit(self) -> None:
        self._in_transaction = False
        with self._working():
            await self._connection.commit()

    async def rollback(self) -> None:
        self._in_transaction = False
        with self._working():
            await self._connection.rollback()

    async def savepoint(self) -> None:
        await self.execute(ORACLE.savepoint.format(f"wsh_{self._savepoints}"))
        self._savepoints += 1

    async def release_savepoint(self) -> None:
        self._savepoints -= 1  # Oracle has no RELEASE: the next savepoint of that name replaces it.

    async def rollback_savepoint(self) -> None:
        self._savepoints -= 1
        await self.execute(ORACLE.rollback_savepoint.format(f"wsh_{self._savepoints}"))

    async def try_lock(self, name: str) -> bool:
        [(status,)] = await self.fetch(_REQUEST, _lock_number(name))
        return status in (_TAKEN, _ALREADY_OURS)

    async def unlock(self, name: str) -> None:
        await self.fetch(_RELEASE, _lock_number(name))

    async def evict(self, lock: str) -> None:
        try:
            for session, serial, instance in await self.fetch(HOLDER, _lock_number(lock)):
                await self.execute(f"ALTER SYSTEM KILL SESSION '{session},{serial},@{instance}' IMMEDIATE")
        except WshError:
            await self.execute(ORACLE.ping)  # This user may not, or it has gone. Only our own outage matters.

    async def close(self) -> None:
        self._usable = False
        with suppress(oracledb.Error, OSError):
            async with asyncio.timeout(CLOSE_SECONDS):
                await self._connection.close()

    async def _run(self, cursor: oracledb.AsyncCursor, sql: str, values: Sequence[Any]) -> None:
        if self._in_transaction and (found := _COMMITS.match(sql)):
            raise WshError(
                f"{self._server}: {found[1].upper()} would commit the session's transaction halfway;"
                " run it outside the session, or use DELETE or the target's `truncate`"
            )
        self._connection.autocommit = not self._in_transaction
        if values:
            cursor.setinputsizes(*(bind_type([value]) for value in values))
        bound = [await bindable(self._connection, value) for value in values]
        await cursor.execute(numbered(sql), bound, fetch_lobs=False, fetch_decimals=True)

    async def _call(self, cursor: oracledb.AsyncCursor, sql: str, values: Sequence[Any]) -> Row:
        self._connection.autocommit = not self._in_transaction
        slots, given = self._calls[sql], iter(values)
        variables = [
            await call_variable(cursor, self._connection, slot, next(given) if slot.takes else None)
            for slot in slots
        ]
        await cursor.execute(numbered(sql), variables)
        return tuple(
            [await variable_value(each) for each, slot in zip(variables, slots, strict=True) if slot.gives]
        )

    @contextmanager
    def _working(self) -> Iterator[None]:
        if not self._usable:
            raise OutageError(f"{self._server}: the connection is closed")
        try:
            with explained(self._server):
                yield
        except asyncio.CancelledError:
            self._usable = False  # The answer is still on its way, and would be taken for the next one.
            with suppress(oracledb.Error, OSError):
                self._connection.cancel()
            raise


def _lock_number(name: str) -> int:
    """Users' locks have the numbers below 2**30."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) >> 2
