"""Reads a lookup's rows from a database: all of them, or those with given keys."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from connectors.sql.lookup_catalog import is_plain, may_read, stored_form
from connectors.sql.user_sql import UserSql
from runtime.contracts.database import PARAM, Database, DatabaseConnector, TableColumn, TableInfo
from runtime.contracts.lookups import LookupColumn, LookupSource
from runtime.contracts.resource import Session
from runtime.contracts.rows import BATCH_ROWS, Row
from runtime.errors import RowError
from runtime.expressions.casts import converter
from runtime.expressions.settings import Settings
from runtime.model.types import ANY, BIGINT, DATETIME, DECIMAL, STRING

_ALTERNATIVES_A_QUERY = 256  # SQLite limits how deep a chain of ORs may nest.
_SAMPLED = {int: BIGINT, str: STRING, Decimal: DECIMAL, datetime: DATETIME}


class _Key(NamedTuple):
    """A column that the database can be asked to compare."""

    place: int
    sql: str
    mark: str
    encode: Callable[[Any], Any]


class SqlRows(LookupSource):
    _session: Session
    _database: Database

    def __init__(
        self,
        connection: str,
        table: str | None,
        query: UserSql,
        condition: UserSql,
        columns: list[LookupColumn],
    ) -> None:
        self._connection = connection
        self._table_name = table
        self._query = query
        self._condition = condition
        self._names = [each.name for each in columns]
        self._table: TableInfo | None = None
        self._keys: dict[int, _Key | None] = {}

    async def open(self, session: Session) -> None:
        self._session = session
        database = self._database = await session.database(self._connection)
        table = self._table = await database.describe(self._table_name) if self._table_name else None
        self.name = table.name if table else "query"
        query = self._query.templates(database)
        self._conditions = [f"({sql})" for sql, _ in self._condition.templates(database)]
        if query:
            self._from = f"({query[0][0]}) q"
            self._columns = [f"q.{_spelled(name, query[0][0], database)}" for name in self._names]
        else:
            assert table is not None
            self._from = table.name
            self._columns = [database.quote(table.column(name).name) for name in self._names]

    @property
    def definition(self) -> Row:
        session = self._session
        return (self._connector().identity(session.root), str(session.settings.time_zone), self._select())

    async def all_rows(self, *, aside: bool = False) -> AsyncGenerator[list[Row], None]:
        session, database = self._session, self._database
        if aside:
            database = await self._connector().connect(session.root, session.settings.time_zone)
        try:
            async with aclosing(database.stream(self._select(), size=BATCH_ROWS)) as batches:
                async for rows in batches:
                    yield rows
        finally:
            if aside:
                await database.close()

    async def written_by_session(self) -> bool:
        written = self._session.written_tables(self._connection)
        if not written:
            return False
        if self._query or self._condition:
            return await may_read(self._database, self._select(), written)
        return self.name in written or not await is_plain(self._database, self.name)

    async def stored_forms(self) -> dict[int, Callable[[Any], Any]]:
        assert self._table is not None
        return {
            place: await stored_form(self._database, self._table, column, self._session.settings)
            for place in range(len(self._names))
            if (column := self._stored_column(place))
        }

    async def highest(self, column: int) -> Any:
        stored = self._stored_column(column)
        if stored is None or not (self._query or self._condition):
            return None
        return (
            await self._database.fetch(f"SELECT max({self._database.quote(stored.name)}) FROM {self.name}")
        )[0][0]

    async def rows_with(self, keys: Sequence[Row]) -> list[Row]:
        compared = [key for place in range(len(keys[0])) if (key := await self._key(place))]
        by_nulls: dict[tuple[bool, ...], dict[Row, None]] = {}
        no_nulls = (False,) * len(compared)
        for given_key in keys:
            try:
                values, nulls = tuple([each.encode(given_key[each.place]) for each in compared]), no_nulls
            except RowError:  # No row has a key that its column could not hold.
                continue
            if None in values:
                nulls = tuple([each is None for each in values])
                values = tuple([each for each in values if each is not None])
            by_nulls.setdefault(nulls, {})[values] = None
        rows: list[Row] = []
        earlier: set[Row] = set()
        for nulls, distinct in by_nulls.items():
            given = [key for key, null in zip(compared, nulls, strict=True) if not null]
            absent = [f"{key.sql} IS NULL" for key in compared if key not in given]
            most = self._database.rules.max_in_list if len(given) == 1 else _ALTERNATIVES_A_QUERY
            most = min(most, self._database.max_parameters // (2 * max(len(given), 1)))
            most = 1 << (most.bit_length() - 1)  # or padding would pass the limit
            wanted = list(distinct)
            for start in range(0, len(wanted), most):
                found = await self._fetch(absent, given, wanted[start : start + most])
                if self._database.rules.ignores_case:
                    # The server may have given these for another spelling of their key.
                    found = [row for row in found if row not in earlier]
                    earlier.update(found)
                rows += found
        return rows

    async def _fetch(self, conditions: list[str], given: list[_Key], wanted: list[Row]) -> list[Row]:
        # Padded to a power of two, so that a few prepared statements serve every batch size.
        wanted += wanted[-1:] * ((1 << (len(wanted) - 1).bit_length()) - len(wanted))
        if len(given) == 1:
            conditions = [*conditions, f"{given[0].sql} IN ({', '.join([given[0].mark] * len(wanted))})"]
        elif given:
            alternative = " AND ".join(f"{key.sql} = {key.mark}" for key in given)
            conditions = [*conditions, f"({' OR '.join([alternative] * len(wanted))})"]
        values = (value for key in wanted for value in key)
        return await self._database.fetch(self._select(*conditions), *values)

    async def _key(self, place: int) -> _Key | None:
        """None leaves the comparison to the lookup's index."""
        if place in self._keys:
            return self._keys[place]
        sql, mark, dialect = self._columns[place], PARAM, self._database.dialect
        if not self._query:
            column = self._stored_column(place)
        else:
            # A query's columns have no declared types, so one of its values tells.
            sampling = self._database.stream(self._select(f"{sql} IS NOT NULL"), size=1)
            async with aclosing(sampling):
                sample = await anext(sampling, None)
            if not sample:
                return None
            type_ = _SAMPLED.get(type(sample[0][place]))
            if dialect == "sqlite" and type_ in (DECIMAL, DATETIME):
                type_ = None  # It may store one such value in several ways.
            if dialect == "postgres" and type_ == BIGINT:
                mark += "::bigint"
            column = TableColumn(self._names[place], type_) if type_ else None
        self._keys[place] = _Key(place, sql, mark, self._encoder(column)) if column else None
        return self._keys[place]

    def _encoder(self, column: TableColumn) -> Callable[[Any], Any]:
        convert = converter(ANY, column.type, Settings(time_zone=self._session.settings.time_zone))
        if (encode := column.encode) is None:
            return convert
        return lambda value: None if value is None else encode(convert(value))

    def _select(self, *conditions: str) -> str:
        where = " AND ".join([*self._conditions, *conditions])
        return f"SELECT {', '.join(self._columns)} FROM {self._from}" + (f" WHERE {where}" if where else "")

    def _stored_column(self, place: int) -> TableColumn | None:
        """None for a column that only the query has."""
        assert self._table is not None
        name = self._names[place]
        known = any(each.name.casefold() == name.casefold() for each in self._table.columns)
        return self._table.column(name) if known else None

    def _connector(self) -> DatabaseConnector:
        connector = self._session.connector(self._connection)
        assert isinstance(connector, DatabaseConnector)
        return connector


def _spelled(name: str, query: str, database: Database) -> str:
    """A column of the query: in quotes if the query has it so, since only then does its case count."""
    if quoted := re.findall(re.escape(database.quote(name)), query, re.IGNORECASE):
        return database.quote(name) if database.quote(name) in quoted else str(quoted[0])
    return name if name.isidentifier() else database.quote(name)
