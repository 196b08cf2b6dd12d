"""Copies a file's rows into a temporary table, so that PostgreSQL can compare them as it does a staging table's."""

import asyncio
from array import array
from bisect import bisect_left
from collections.abc import AsyncGenerator
from contextlib import aclosing
from io import BytesIO
from itertools import count

from connectors.sql.postgres_database import PostgresDatabase
from connectors.sql.pushdown.relation import Relation, Scan
from connectors.sql.pushdown.stored import read_as
from connectors.sql.pushdown.values import SQL_TYPES, StaysError
from runtime.contracts.database import TableInfo, encoded
from runtime.contracts.rows import BATCH_ROWS, Batch
from runtime.contracts.sources import Reader, Unreadable
from runtime.engine.graph import Assign, Node, Source
from runtime.errors import WshError
from runtime.expressions.terms import Apply
from runtime.model.types import Kind
from runtime.transformations.spill.batches import taken
from runtime.transformations.spill.space import Backlog, Space

STAGED = "wsh_staged"
_TYPES = SQL_TYPES["postgres"] | {Kind.DOUBLE: "float8"}


class StagedReader(Reader):
    """Stands in for a source's reader. What it has copied it gives again, since a source may be read only once."""

    _table: TableInfo

    def __init__(self, source: Source, database: PostgresDatabase, memory: int) -> None:
        assert isinstance(source.reader, Reader)
        self._source = source
        self._own = source.reader
        self._database = database
        self._unread = self._own.read(0)
        self._space = Space(source.step, memory)
        self._copied = Backlog(self._space, memory // 2)
        self._uncopied: list[tuple[Batch, Unreadable]] = []
        self._fault: WshError | None = None
        self._kept: array[int] | None = None
        self.silent = False
        """The database has done all that its rows would."""

    async def create(self, following: list[Node]) -> tuple[Node, Relation]:
        """Makes the empty table. Gives it as the rows that leave the source's last node among `following`."""
        source, database = self._source, self._database
        if any(column.type.kind not in _TYPES for column in source.columns):
            raise StaysError("its source has a binary column")
        columns = ", ".join(f"wsh_{at} {_TYPES[each.type.kind]}" for at, each in enumerate(source.columns))
        await database.execute(f"CREATE TEMPORARY TABLE {STAGED} (wsh_n bigint, {columns}) ON COMMIT DROP")
        table = self._table = await database.describe(STAGED)
        ports = {column: column for column in source.columns}
        last: Node = source
        for node in following:
            match node:
                case Assign(value=Apply(operation, (given,))) if node.step == source.step:
                    if operation.name != "cast" or given not in ports:
                        break
                    ports[given], last = node.column, node
                case _:
                    break
        values, checks = {}, {}
        for port, column in zip(ports.values(), table.columns[1:], strict=True):
            sql = f"staged.{column.name}"
            values[port], checks[sql] = read_as(database, sql, table, column, port.type)
        scan = Scan.checking(source, f"{STAGED} staged", checks)
        return last, Relation(database, (f"t{number}" for number in count(1)), (scan,), scan.tables, values)

    async def copy(self) -> None:
        """Raises StaysError at the first thing that the engine must report."""
        first = 1
        while batch := await self._next():
            await self._insert(batch, first)
            first += len(batch)

    async def _next(self) -> Batch | None:
        try:
            async for batch, unreadable in self._unread:
                if unreadable:
                    self._uncopied.append((batch, unreadable))
                    raise StaysError("a record cannot be read")
                if batch:
                    await asyncio.to_thread(self._copied.add, batch)
                    return batch
        except WshError as fault:
            self._fault = fault
            raise StaysError("its source fails") from None
        return None

    async def _insert(self, batch: Batch, first: int) -> None:
        table = self._table
        if batch.arrays is None:
            rows = [encoded(table.columns, (number, *row)) for number, row in enumerate(batch.rows, first)]
            await self._database.insert(table, table.columns, rows)
        else:
            await self._database.copy_csv(STAGED, await asyncio.to_thread(_numbered_csv, batch, first))

    async def keep_only(self, table: str) -> None:
        """`table` has the numbers of the rows that the engine needs."""
        kept = array("q")
        numbers = self._database.stream(f"SELECT wsh_n - 1 FROM {table} ORDER BY 1", size=BATCH_ROWS)
        async with aclosing(numbers):
            async for rows in numbers:
                kept.extend(number for (number,) in rows)
        self._kept = kept

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        assert first_origin == 0  # It is the session's one source.
        if self.silent:
            return
        first = 0
        for batch in self._copied.read():
            yield self._narrowed(batch, first), []
            first += len(batch)
        for each in self._uncopied:
            yield each
        if self._fault:
            raise self._fault
        async for each in self._unread:
            yield each

    def _narrowed(self, batch: Batch, first: int) -> Batch:
        if (kept := self._kept) is None:
            return batch
        numbers = kept[bisect_left(kept, first) : bisect_left(kept, first + len(batch))]
        return taken(batch, [number - first for number in numbers]) if numbers else Batch([], [])

    def locate(self, number: int) -> str:
        return self._own.locate(number)

    def progress(self) -> tuple[int, int] | None:
        return self._own.progress()

    async def after_load(self) -> None:
        await self._own.after_load()

    async def close(self) -> None:
        """The session closes the source's own reader."""
        await self._unread.aclose()
        await self._space.close()


def _numbered_csv(batch: Batch, first: int) -> BytesIO:
    """Arrow quotes every text and leaves NULL empty, which is how COPY tells the two apart."""
    import pyarrow as pa
    from pyarrow import csv

    assert batch.arrays is not None
    arrays, sink = [pa.arange(first, first + len(batch)), *batch.arrays], BytesIO()
    csv.write_csv(pa.record_batch(arrays, [""] * len(arrays)), sink, csv.WriteOptions(include_header=False))
    sink.seek(0)
    return sink
