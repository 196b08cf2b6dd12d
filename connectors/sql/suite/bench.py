"""What a check works with: connections, scratch tables and ways to say what must hold."""

import reprlib
import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC
from pathlib import Path
from typing import Any

from connectors.sql.suite.spellings import Spellings
from runtime.contracts.database import Database, DatabaseConnector, TableInfo, encoded
from runtime.contracts.rows import Row
from runtime.errors import WshError

_brief = reprlib.Repr()
_brief.maxlist, _brief.maxother, _brief.maxstring = 12, 80, 60


class BreachError(WshError):
    """The database did not do what the engine counts on."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BreachError(f"{what}: expected {_brief.repr(wanted)}, got {_brief.repr(found)}")


async def expect_failure(what: str, work: Awaitable[object], wanted: type[WshError]) -> str:
    """The class must be the very one, since the engine treats each differently. Gives the message."""
    try:
        await work
    except WshError as error:
        if type(error) is not wanted:
            raise BreachError(
                f"{what}: expected {wanted.__name__}, got {type(error).__name__}: {error}"
            ) from None
        return str(error)
    raise BreachError(f"{what}: expected {wanted.__name__}, but it succeeded")


class Bench:
    database: Database

    def __init__(self, connector: DatabaseConnector, root: Path) -> None:
        self.prefix = f"wsht_{secrets.token_hex(4)}_"
        self._connector = connector
        self._root = root
        self._opened: list[Database] = []
        self._claimed: list[str] = []

    async def open(self) -> None:
        self.database = await self.connect()
        self.spellings = Spellings(self.database.rules)

    async def connect(self) -> Database:
        self._opened.append(await self._connector.connect(self._root, UTC))
        return self._opened[-1]

    def claim(self, short: str) -> str:
        """A table's name that nobody else uses. The table is dropped after the check."""
        if (name := self.prefix + short) not in self._claimed:
            self._claimed.append(name)
        return name

    async def create(self, short: str, columns: str) -> TableInfo:
        name = self.claim(short)
        await self.database.execute(
            f"CREATE TABLE {name if name.isidentifier() else self.database.quote(name)} ({columns})"
        )
        return await self.database.describe(name)

    async def parent(self, *rows: Row) -> TableInfo:
        table = await self.create(
            "parent", f"id {self.spellings.bigint} PRIMARY KEY, name {self.spellings.short_text} NOT NULL"
        )
        if rows:
            await self.load(table, *rows)
        return table

    async def child(self, parent: TableInfo) -> TableInfo:
        whole = self.spellings.bigint
        return await self.create(
            "child",
            f"a {whole}, b {whole}, PRIMARY KEY (b, a), FOREIGN KEY (a) REFERENCES {parent.name} (id)",
        )

    async def load(self, table: TableInfo, *rows: Row, through: Database | None = None) -> None:
        """Encodes rows and inserts them, as a target does."""
        await (through or self.database).insert(
            table, table.columns, [encoded(table.columns, row) for row in rows]
        )

    async def ids(self, table: TableInfo, through: Database | None = None) -> list[Any]:
        rows = await (through or self.database).fetch(f"SELECT id FROM {table.name} ORDER BY id")
        return [key for (key,) in rows]

    async def close(self) -> None:
        """Drops the tables through a new connection, since a check may leave its own in any state."""
        for database in self._opened:
            await database.close()
        if not self._claimed:
            return
        try:
            database = await self.connect()
            for name in reversed(self._claimed):
                if await database.has_table(name):
                    await database.execute(f"DROP TABLE {(await database.describe(name)).name}")
        except WshError as error:
            raise WshError(f"drop the tables named {self.prefix}* yourself: {error}") from None
        finally:
            await self._opened[-1].close()


Check = Callable[[Bench], Awaitable[None]]
