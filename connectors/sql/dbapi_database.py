"""A connection through a blocking DB-API driver, in whatever dialect it is given."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, tzinfo
from typing import Any, ClassVar, TypeVar

from connectors.sql.dbapi_results import OpenResult, plain_rows
from connectors.sql.dbapi_tables import CatalogTable, Name, best_match, split_name
from connectors.sql.dbapi_thread import DriverThread
from runtime.contracts.database import PARAM, Database, TableColumn, TableInfo, bind
from runtime.contracts.dialect import Dialect
from runtime.contracts.rows import Row
from runtime.errors import OutageError, RefusedError, WshError
from runtime.model.problems import unknown

T = TypeVar("T")

_COMMITS = re.compile(
    r"\s*(ALTER|ANALYZE|BEGIN|COMMIT|CREATE|DROP|FLUSH|GRANT|LOCK|OPTIMIZE|RENAME|REPAIR|REVOKE|START|TRUNCATE)\b"
    r"(?!\s+(?:OR\s+REPLACE\s+)?TEMPORARY\b|\s+NOT\s+ATOMIC\b)",
    re.IGNORECASE,
)
_CHANGES_NO_ROWS = re.compile(r"\s*(CREATE|ALTER|SELECT)\b", re.IGNORECASE)


class DbapiDatabase(Database):
    """Its plain methods that begin with `_` run on the driver's thread."""

    driver_errors: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, rules: Dialect, server: str, time_zone: tzinfo) -> None:
        """`server` names the place in errors, and holds no password."""
        self.follow(rules)
        self.server = server
        self._time_zone = time_zone
        self._thread = DriverThread(server, self._interrupt)
        self._connection: Any = None
        self._result: OpenResult | None = None
        self._writing = False
        self._spoiled = False
        """The server may have undone the transaction, so what follows must not commit."""
        self._savepoints = 0
        self._locks: set[str] = set()

    @abstractmethod
    def _connect(self) -> None:
        """Sets `_connection`, in autocommit."""

    @abstractmethod
    def _send(self, sql: str, values: Sequence[Any]) -> Any:
        """Runs a statement, and gives its cursor."""

    @abstractmethod
    def _set_autocommit(self, on: bool) -> None: ...

    @abstractmethod
    def _interrupt(self) -> None:
        """Stops the running statement, from another thread. Never raises."""

    @abstractmethod
    def _explain(self, error: Exception) -> WshError: ...

    @abstractmethod
    def _table_names(self, schema: str) -> list[Name]:
        """At least those of every schema so named, in any case."""

    @abstractmethod
    def _read_table(self, name: Name) -> CatalogTable: ...

    async def open(self) -> None:
        try:
            await self._call(self._start)
        except BaseException:
            await self.close()
            raise

    @property
    def in_transaction(self) -> bool:
        return self._writing and not self._thread.closed

    def quote(self, identifier: str) -> str:
        return self.rules.quote(identifier)

    async def describe(self, table: str) -> TableInfo:
        def read() -> TableInfo:
            wanted, names = self._candidates(table)
            if found := best_match(wanted, names):
                return self._read_table(found)
            missing = unknown("table", wanted[1], (name for _, name in names))
            raise WshError(f"{self.server}: {missing}; create it or correct the name")

        return await self._call(read)

    async def has_table(self, table: str) -> bool:
        return await self._call(lambda: best_match(*self._candidates(table))) is not None

    async def execute(self, sql: str, *values: Any) -> int:
        if self._writing and self.rules.ddl_commits and (found := _COMMITS.match(sql)):
            raise WshError(
                f"{self.server}: {found[1].upper()} would commit the session's transaction halfway;"
                " run it outside the session, or use DELETE or the target's `truncate`"
            )
        return await self._call(lambda: self._count(sql, values))

    async def fetch(self, sql: str, *values: Any) -> list[Row]:
        return await self._call(lambda: self._rows(sql, *values))

    async def stream(self, sql: str, *values: Any, size: int) -> AsyncGenerator[list[Row], None]:
        result: OpenResult | None = None

        def read() -> list[Row]:
            nonlocal result
            if result is None:
                result = self._result = OpenResult(self._cursor(sql, values), size)
            return result.read()

        def end() -> None:
            if result:
                result.close()
                if self._result is result:
                    self._result = None
                    self._discard(result.cursor)

        try:
            while rows := await self._call(read):
                yield rows
        finally:
            with suppress(OutageError, *self.driver_errors):
                await self._thread.run(end)

    async def insert(self, table: TableInfo, columns: Sequence[TableColumn], rows: list[Row]) -> None:
        def insert_all() -> None:
            with self._atomically():
                self._insert(table, columns, rows)

        if rows:
            await self._call(insert_all)

    async def begin(self) -> None:
        await self._call(self._begin)

    async def commit(self) -> None:
        await self._call(lambda: self._end(commit=True))

    async def rollback(self) -> None:
        await self._call(lambda: self._end(commit=False))

    async def savepoint(self) -> None:
        # Each depth has its own name, since on most servers a second use of a name replaces the first.
        await self.execute(self.rules.savepoint.format(f"wsh{self._savepoints}"))
        self._savepoints += 1

    async def release_savepoint(self) -> None:
        self._savepoints -= 1
        if self.rules.release_savepoint:
            await self.execute(self.rules.release_savepoint.format(f"wsh{self._savepoints}"))

    async def rollback_savepoint(self) -> None:
        await self.execute(self.rules.rollback_savepoint.format(f"wsh{self._savepoints - 1}"))
        await self.release_savepoint()

    async def try_lock(self, name: str) -> bool:
        if self.rules.try_lock is None:
            raise WshError(
                f"{self.server}: WSH knows no named lock for this database, so it can only read it"
            )
        # Servers count repeated takes, and would want as many releases.
        if name in self._locks:
            await self.fetch(self.rules.ping)  # the lock lasts only while the session does
        elif await self.fetch(bind(self.rules.try_lock), _digest(name)) == [(1,)]:
            self._locks.add(name)
        return name in self._locks

    async def unlock(self, name: str) -> None:
        if name in self._locks and self.rules.unlock:
            await self.fetch(bind(self.rules.unlock), _digest(name))
            self._locks.remove(name)

    async def evict(self, lock: str) -> None:
        if not (self.rules.lock_holder and self.rules.end_session):
            return
        for (holder,) in await self.fetch(bind(self.rules.lock_holder), _digest(lock)):
            if holder is not None:
                with suppress(WshError):  # it is another user's, or has just ended
                    await self.fetch(self.rules.end_session.format(int(holder)))

    async def close(self) -> None:
        def drop() -> None:
            if self._connection:
                with suppress(*self.driver_errors):
                    self._connection.close()

        await self._thread.close(drop)

    async def _call(self, work: Callable[[], T]) -> T:
        def explained() -> T:
            try:
                return work()
            except self.driver_errors as error:
                failure = self._explain(error)
                if self._writing and (isinstance(failure, OutageError) or not self._transaction_is_alive()):
                    self._spoiled = True
                raise failure from None
            except (UnicodeEncodeError, OverflowError) as error:
                raise RefusedError(f"{self.server} cannot be sent a value: {error}") from None

        return await self._thread.run(explained)

    def _start(self) -> None:
        self._connect()
        for statement in self.rules.session:
            self._rows(statement)
        self._set_time_zone()

    def _set_time_zone(self) -> None:
        if self.rules.set_time_zone:
            is_utc = self._time_zone == UTC or str(self._time_zone) == "UTC"
            zone = self.rules.utc if is_utc else str(self._time_zone)
            self._rows(self.rules.set_time_zone.format(self.constant(zone)))

    def _free_connection(self) -> None:
        if result := self._result:
            self._result = None
            result.set_aside()
            self._discard(result.cursor)

    def _cursor(self, sql: str, values: Sequence[Any]) -> Any:
        self._thread.check_awaited()
        self._check_unspoiled()
        self._free_connection()
        return self._send(sql, values)

    def _check_unspoiled(self) -> None:
        if self._spoiled:
            raise OutageError(f"{self.server} has given up on the transaction")

    def _discard(self, cursor: Any) -> None:
        cursor.close()

    def _finish(self, cursor: Any) -> None:
        """A procedure's error may come after its first result."""
        while cursor.nextset():
            pass
        cursor.close()

    def _rows(self, sql: str, *values: Any) -> list[Row]:
        cursor = self._cursor(sql, values)
        while not cursor.description and cursor.nextset():
            pass
        rows = plain_rows(cursor.fetchall()) if cursor.description else []
        self._finish(cursor)
        return rows

    def _count(self, sql: str, values: Sequence[Any] = ()) -> int:
        cursor = self._cursor(sql, values)
        count = 0 if cursor.description or _CHANGES_NO_ROWS.match(sql) else max(cursor.rowcount, 0)
        self._finish(cursor)
        return count

    def _insert(self, table: TableInfo, columns: Sequence[TableColumn], rows: list[Row]) -> None:
        most = max(1, min(self.rules.rows_an_insert, self.max_parameters // len(columns)))
        for start in range(0, len(rows), most):
            part = rows[start : start + most]
            sql = self._insert_statement(table, columns, len(part))
            self._count(sql, [value for row in part for value in row])

    def _insert_statement(self, table: TableInfo, columns: Sequence[TableColumn], count: int) -> str:
        names = ", ".join(self.quote(column.name) for column in columns)
        marks = f"({', '.join(map(self._insert_mark, columns))})"
        return self.rules.insert.format(table=table.name, columns=names, rows=", ".join([marks] * count))

    def _insert_mark(self, column: TableColumn) -> str:
        return PARAM

    def _begin(self) -> None:
        self._free_connection()
        self._set_autocommit(False)
        self._writing = True
        for statement in self.rules.begin:
            self._rows(statement)

    def _end(self, *, commit: bool) -> None:
        if not self._writing:
            return
        if commit:
            self._check_unspoiled()
        try:
            self._free_connection()
            (self._connection.commit if commit else self._connection.rollback)()
        except self.driver_errors:
            self._spoiled = True
            raise
        self._writing, self._spoiled, self._savepoints = False, False, 0
        self._set_autocommit(True)

    @contextmanager
    def _atomically(self) -> Iterator[None]:
        if self._writing:
            yield
            return
        self._begin()
        try:
            yield
            self._end(commit=True)
        except BaseException:
            with suppress(*self.driver_errors):
                self._end(commit=False)
            raise

    def _transaction_is_alive(self) -> bool:
        query = self.rules.transaction_is_alive
        with suppress(OutageError, *self.driver_errors):
            return not query or self._rows(query) == [(1,)]
        return False

    def _candidates(self, table: str) -> tuple[Name, list[Name]]:
        schema, name = split_name(table, self.rules)
        if schema is None and self.rules.current_schema:
            [(schema,)] = self._rows(self.rules.current_schema)
        self._free_connection()
        names = self._table_names(schema or "")
        if schema is None:
            schema = next((space for space, each in names if each.casefold() == name.casefold()), "")
        return (schema, name), [each for each in names if each[0].casefold() == schema.casefold()]


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]
