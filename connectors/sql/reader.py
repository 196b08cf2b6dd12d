"""Reads the result of a query, a batch at a time."""

import asyncio
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass

from connectors.sql.postgres_shares import (
    TableShare,
    UndividedError,
    conditions_for,
    enter_snapshot,
    export_snapshot,
)
from connectors.sql.table_names import split_table_name
from connectors.sql.translation.joins import from_clause
from connectors.sql.user_sql import UserSql
from runtime.contracts.database import Database, TableColumn, TableInfo
from runtime.contracts.resource import Session
from runtime.contracts.rows import BATCH_ROWS, Batch
from runtime.contracts.sources import DivisibleReader, Unreadable
from runtime.engine.spool import Spool
from runtime.errors import OutageError, RefusedError, StaleStateError, WshError
from runtime.model.problems import unknown
from runtime.model.types import DataType, Kind

_ALIASED = re.compile(r"(.+?)(?:\s+AS\s+(\w+))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Selection:
    """A query, to be written once the tables are known."""

    tables: list[str]
    columns: list[tuple[str, DataType]]
    conditions: list[UserSql]
    distinct: bool
    order: list[tuple[int, bool]]
    """The index of a column, and whether it descends."""
    joined: UserSql | None = None
    """An outer join, which stands for the tables and the conditions."""

    async def found(self, database: Database) -> list[tuple[str, TableInfo, TableColumn]]:
        """Where each port is stored: the table's name in the query, the table and the column."""
        tables, _ = await self._described(database)
        return [_find(name, tables) for name, _ in self.columns]

    async def _described(self, database: Database) -> tuple[list[tuple[str, str, TableInfo]], list[str]]:
        tables: list[tuple[str, str, TableInfo]] = []
        sources = []
        for written in self.tables:
            parts = _ALIASED.fullmatch(written)
            name, alias = parts.groups() if parts else (written, None)
            table = await database.describe(name)
            tables.append((alias or split_table_name(name)[1], alias or table.name, table))
            sources.append(f"{table.name} {alias or ''}")
        return tables, sources

    async def table(self, database: Database) -> TableInfo:
        tables, _ = await self._described(database)
        return tables[0][2]

    async def sql(self, database: Database, *also: str) -> str:
        """`also` has further conditions."""
        tables, sources = await self._described(database)
        found = [_find(name, tables) for name, _ in self.columns]
        listed = ", ".join(
            f"{owner}.{database.quote(column.name)} AS wsh_{index}"
            for index, (owner, _, column) in enumerate(found)
        )
        read = from_clause(self.joined, database) if self.joined else f"FROM {', '.join(sources)}"
        sql = f"SELECT {'DISTINCT ' * self.distinct}{listed} {read}"
        if conditions := [
            *(text for each in self.conditions for text, _ in each.templates(database)),
            *also,
        ]:
            sql += f" WHERE ({') AND ('.join(conditions)})"
        keys = []
        for index, descending in self.order:
            wanted, stored = self.columns[index][1], found[index][2].type
            is_cast = wanted.kind is Kind.STRING or (wanted.is_number and not stored.is_number)
            cast_to = wanted.kind if is_cast else None
            keys.append(database.rules.sort_key(f"wsh_{index}", cast_to, descending=descending))
        return f"SELECT * FROM ({sql}) selected ORDER BY {', '.join(keys)}" if keys else sql


def _find(name: str, tables: list[tuple[str, str, TableInfo]]) -> tuple[str, TableInfo, TableColumn]:
    found = [
        (owner, table, table.column(column.name if "." in name else name))
        for short, owner, table in tables
        for column in table.columns
        if name.casefold() in (column.name.casefold(), f"{short}.{column.name}".casefold())
    ]
    if not found:
        raise WshError(unknown("column", name, (each.name for *_, table in tables for each in table.columns)))
    if len({(owner, column) for owner, _, column in found}) > 1:
        raise WshError(f"several tables have a column '{name}'; choose one with `column: TABLE.{name}`")
    return found[0]


class QueryReader(DivisibleReader):
    in_database = True
    database: Database
    pushed: str | None = None
    """A query that also does the work of later steps, in place of its own."""
    silent = False
    """Another step's statement reads its rows."""
    subset: str | None = None
    """A query for only those of its rows that matter, each after its number."""

    def __init__(
        self,
        step: str,
        connection: str,
        query: UserSql | Selection,
        width: int,
        pre_sql: UserSql,
        post_sql: UserSql,
    ) -> None:
        self._step = step
        self.connection = connection
        self.query = query
        self._width = width
        self._pre_sql = pre_sql
        self._post_sql = post_sql
        self._share: TableShare | None = None
        if not isinstance(query, Selection) or len(query.tables) > 1 or query.distinct or query.order:
            self.indivisible = "it has `sql`, `distinct`, `order_by` or several tables"
        elif pre_sql:
            self.indivisible = "other connections would not see what its `pre_sql` does"

    async def shares(self, session: Session, count: int) -> list[TableShare]:
        assert isinstance(self.query, Selection)
        with self._placed():
            try:
                table = await self.query.table(self.database)
                conditions = await conditions_for(self.database, table.name, await self.sql(), count)
            except UndividedError as why:
                session.log.warning("the session reads this table itself", step=self._step, reason=str(why))
                return []
            snapshot = await export_snapshot(await session.connect(self.connection))
        return [TableShare(snapshot, each) for each in conditions]

    def restrict(self, share: TableShare) -> None:
        self._share = share

    async def open(self, session: Session) -> None:
        self.database = await session.database(self.connection)

    async def before_load(self) -> None:
        with self._placed("pre_sql: "):
            await self._pre_sql.run(self.database)

    async def after_load(self) -> None:
        with self._placed("post_sql: "):
            await self._post_sql.run(self.database)

    def locate(self, number: int) -> str:
        return f"{self._step} row {number + 1}{' of its pushed query' if self.pushed else ''}"

    async def sql(self) -> str:
        """Tables are looked up only now, since pre-SQL may have made them."""
        if self.pushed:
            return self.pushed
        if isinstance(self.query, Selection):
            return await self.query.sql(self.database, *([self._share.condition] if self._share else []))
        return self.query.templates(self.database)[0][0]

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        if self.silent:
            return
        if self._share:
            with self._placed():
                await enter_snapshot(self.database, self._share.snapshot)
        async with aclosing(self._batches(first_origin)) as batches:
            if self._share or not self.database.in_transaction:
                async for batch in batches:
                    yield batch, []
                return
            # Read to the end first: a cursor ends with its transaction, and SQLite's meets later writes.
            with closing(Spool()) as spool:
                async for batch in batches:
                    await asyncio.to_thread(spool.add, batch)
                for batch in spool:
                    yield batch, []

    async def _batches(self, origin: int) -> AsyncGenerator[Batch, None]:
        with self._placed():
            query = self.subset or await self.sql()
            async with aclosing(self.database.stream(query, size=BATCH_ROWS)) as results:
                async for rows in results:
                    if self.subset:
                        yield Batch([row[1:] for row in rows], [origin + row[0] for row in rows])
                        continue
                    if len(rows[0]) != self._width and not self.pushed:
                        raise WshError(
                            f"the query gives {len(rows[0])} columns and `columns` lists {self._width};"
                            " list one for each, in order"
                        )
                    yield Batch(rows, range(origin, origin + len(rows)))
                    origin += len(rows)

    @contextmanager
    def _placed(self, part: str = "") -> Iterator[None]:
        try:
            yield
        except WshError as error:
            if self.pushed and not part and isinstance(error, RefusedError):
                raise StaleStateError(f"{self._step}: its rows changed after their check: {error}") from None
            failure = OutageError if isinstance(error, OutageError) else WshError
            raise failure(f"{self._step}: {part}{error}") from None
