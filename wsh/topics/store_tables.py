"""How a topic's table is kept in a database.

Decimals and times are text, so they are exact on SQLite and after a restore into another kind of database.
Columns are numbered, so that no name of a user's is ever part of a statement.
"""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from runtime.contracts.database import Database
from runtime.errors import OutageError
from runtime.model.types import DataType, Kind
from runtime.repository.topics import Catalog

POSITION = "wsh_batch, wsh_load, wsh_row"
ENCODERS: Mapping[Kind, Callable[[Any], str]] = {
    Kind.DECIMAL: lambda value: format(Decimal(value or abs(value)), "f"),
    Kind.DATETIME: lambda value: value.isoformat(" ", "microseconds"),
}
DECODERS: Mapping[Kind, Callable[[str], Any]] = {Kind.DECIMAL: Decimal, Kind.DATETIME: datetime.fromisoformat}
_SQL_TYPES = {Kind.INTEGER: "BIGINT", Kind.DOUBLE: "DOUBLE PRECISION", Kind.BINARY: "BLOB"}


@dataclass(frozen=True)
class StoredTable:
    name: str
    """In SQL."""
    numbers: Mapping[tuple[str, Kind], int]
    """Of every column that it has had, by casefolded name and kind."""

    def column(self, name: str, type_: DataType) -> str:
        return f"c{self.numbers[name.casefold(), type_.kind]}"

    async def create(self, database: Database) -> None:
        """Or adds the columns that it lacks."""
        if not await self._missing(database):
            return
        async with locked(database, self.name), writing(database):
            for statement in await self._missing(database):
                await database.execute(database.rules.own_table(statement))

    async def _missing(self, database: Database) -> list[str]:
        columns = {f"c{number}": _SQL_TYPES.get(kind, "TEXT") for (_, kind), number in self.numbers.items()}
        if not await database.has_table(self.name):
            own = "".join(f"{name} BIGINT NOT NULL, " for name in POSITION.split(", "))
            listed = "".join(f"{name} {sql}, " for name, sql in columns.items())
            return [f"CREATE TABLE {self.name} ({own}wsh_flag TEXT, {listed}PRIMARY KEY ({POSITION}))"]
        present = {each.name for each in (await database.describe(self.name)).columns}
        return [
            f"ALTER TABLE {self.name} ADD COLUMN {name} {sql}"
            for name, sql in columns.items()
            if name not in present
        ]


async def stored_table(
    catalog: Catalog, topic: str, table: str, adding: Mapping[str, DataType] | None = None
) -> StoredTable:
    """Gives a number to each of `adding` that has none, for which the caller holds the catalog's transaction."""
    table = table.casefold()
    rows = await catalog.fetch(
        "SELECT name, kind, number FROM wsh_topic_columns WHERE project = ? AND topic = ? AND table_name = ?",
        *(topic, table),
    )
    numbers = {(name, Kind(kind)): int(number) for name, kind, number in rows}
    for written, type_ in (adding or {}).items():
        if (name := written.casefold(), type_.kind) not in numbers:
            number = numbers[name, type_.kind] = len(numbers) + 1
            await catalog.insert(
                "wsh_topic_columns",
                topic=topic,
                table_name=table,
                number=number,
                name=name,
                kind=type_.kind.value,
            )
    digest = hashlib.sha256(repr((catalog.project.name, str(topic), table)).encode()).hexdigest()[:16]
    return StoredTable(f"wsh_topic_{re.sub('[^a-z0-9]', '_', table)[:30]}_{digest}", numbers)


@asynccontextmanager
async def locked(database: Database, name: str) -> AsyncIterator[None]:
    while not await database.try_lock(name):  # noqa: ASYNC110 - another process holds it
        await asyncio.sleep(0.05)
    try:
        yield
    finally:
        await database.unlock(name)


@asynccontextmanager
async def writing(database: Database) -> AsyncIterator[None]:
    """A transaction. On SQLite it waits for as long as another publication writes."""
    while not database.in_transaction:
        try:
            await database.begin()
        except OutageError:
            if database.writes_concurrently:
                raise
            await asyncio.sleep(0.1)
    try:
        yield
    except BaseException:
        await database.rollback()
        raise
    await database.commit()
