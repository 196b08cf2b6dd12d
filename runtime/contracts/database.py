"""What the engine needs from a database."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Literal

from runtime.contracts.changes import Action, Change, Edits
from runtime.contracts.connector import Connector
from runtime.contracts.dialect import Dialect
from runtime.contracts.rows import Row
from runtime.errors import WshError
from runtime.expressions.terms import Const
from runtime.model.problems import unknown
from runtime.model.types import BINARY, NULL, DataType

PARAM = "\0"
"""Marks a bound value in SQL. No SQL text can hold it, so a `?` in a user's literal stays text."""

PROC_RESULT = Const(None, NULL)
"""Among the arguments of `:SP`, marks the place of the output. Known by identity."""


def bind(sql: str) -> str:
    """Marks each `?` as a bound value. Only for SQL that holds no user text."""
    return sql.replace("?", PARAM)


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: DataType
    """Values are rounded and checked against this before they are written."""
    encode: Callable[[Any], Any] | None = None
    """Turns a non-NULL value of `type` into what the driver takes. Raises RowError if it would not survive."""


def encoded(columns: Sequence[TableColumn], row: Row) -> Row:
    """As `Database.insert` takes it."""
    return tuple(
        column.encode(value) if column.encode and value is not None else value
        for column, value in zip(columns, row, strict=True)
    )


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    """The parent's `TableInfo.name`."""
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class TableInfo:
    name: str
    """Qualified and quoted for use in SQL. The same for every spelling of one table."""
    columns: tuple[TableColumn, ...]
    primary_key: tuple[str, ...]
    references: frozenset[str]
    """The `name` of each table that this one has a foreign key to."""
    foreign_keys: tuple[ForeignKey, ...] = ()

    def column(self, name: str) -> TableColumn:
        """Finds a column, ignoring case. Raises WshError."""
        found = [each for each in self.columns if each.name.casefold() == name.casefold()]
        if not found:
            raise WshError(
                f"table {self.name}: {unknown('column', name, (each.name for each in self.columns))}"
            )
        return next((each for each in found if each.name == name), found[0])


@dataclass(frozen=True)
class Routine:
    """A stored function or procedure, ready to call."""

    sql: str
    """Binds a value for each of `inputs`, and gives at most one row."""
    inputs: tuple[TableColumn, ...]
    outputs: tuple[str, ...]
    """The names of the OUT and INOUT parameters."""


class Database(ABC):
    """One connection, used by one task at a time. Outside `begin`, each statement commits by itself.

    Methods raise RefusedError when the values are at fault, OutageError when trying again may help, and
    WshError otherwise. Values read are None, str, int, float, Decimal, bytes or a datetime with no zone.
    """

    dialect: str
    """As sqlglot names it."""
    binary_type: str
    max_parameters: int
    code_point_collation: str

    @cached_property
    def rules(self) -> Dialect:
        """How its SQL differs from the standard's."""
        return Dialect(
            name=self.dialect,
            types={"binary": self.binary_type},
            max_parameters=self.max_parameters,
            code_point_collation=self.code_point_collation,
            datetime_literal="'{}'",
        )

    def follow(self, rules: Dialect) -> None:
        """Sets `rules`, and the attributes above from it."""
        self.rules = rules
        self.dialect = rules.name
        self.binary_type = rules.type_name(BINARY)
        self.max_parameters = rules.max_parameters
        self.code_point_collation = rules.code_point_collation

    @property
    def writes_concurrently(self) -> bool:
        return self.dialect != "sqlite"

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    def mark(self, type_: DataType) -> str:
        """Stands for a bound value where the SQL around it may not tell its type."""
        return PARAM

    @abstractmethod
    def quote(self, identifier: str) -> str: ...

    def constant(self, value: Any) -> str:
        """A port's value as SQL that can mean nothing else."""
        return self.rules.constant(value)

    @abstractmethod
    async def describe(self, table: str) -> TableInfo:
        """Looks up `table` or `schema.table`, ignoring case where no exact match exists."""

    @abstractmethod
    async def has_table(self, table: str) -> bool: ...

    @abstractmethod
    async def execute(self, sql: str, *values: Any) -> int:
        """Runs one statement and gives the number of rows that it changed."""

    @abstractmethod
    async def fetch(self, sql: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def stream(self, sql: str, *values: Any, size: int) -> AsyncGenerator[list[Row], None]:
        """Reads a result of any length, `size` rows at a time, inside or outside a transaction."""

    @abstractmethod
    async def insert(self, table: TableInfo, columns: Sequence[TableColumn], rows: list[Row]) -> None:
        """Adds encoded rows by the bulk path."""

    async def change(self, table: TableInfo, edits: Edits, changes: Sequence[Change]) -> int:
        """Has the result of applying encoded rows one by one. Gives the number of rows affected."""
        columns, affected = [table.column(name) for name in edits.columns], 0
        for action, run in groupby(changes, key=lambda change: change[0]):
            rows = [row for _, row in run]
            if action is Action.INSERT:
                await self.insert(table, columns, [row[: len(columns)] for row in rows])
                affected += len(rows)
                continue
            statements = (edits.delete,) if action is Action.DELETE else edits.update
            for row in rows:
                count = sum([await self.execute(each.sql, *each.values(row)) for each in statements])
                if not count and action is Action.UPSERT:
                    await self.insert(table, columns, [row[: len(columns)]])
                    count = 1
                affected += count
        return affected

    async def routine(self, name: str, given: Sequence[DataType]) -> Routine:
        """Finds the function or procedure that takes such arguments."""
        raise WshError(f"{self.dialect} has no stored procedures; use an sql step")

    @abstractmethod
    async def begin(self) -> None:
        """Starts a transaction that will write. Every constraint is checked as each statement ends."""

    @abstractmethod
    async def commit(self) -> None:
        """After an OutageError the outcome is unknown."""

    @abstractmethod
    async def rollback(self) -> None: ...

    @abstractmethod
    async def savepoint(self) -> None:
        """Sets a savepoint. They nest; the next two methods end the innermost."""

    @abstractmethod
    async def release_savepoint(self) -> None: ...

    @abstractmethod
    async def rollback_savepoint(self) -> None: ...

    @abstractmethod
    async def try_lock(self, name: str) -> bool:
        """Takes a named lock that lasts until `unlock` or the end of the connection or its process."""

    @abstractmethod
    async def unlock(self, name: str) -> None: ...

    async def evict(self, lock: str) -> None:  # noqa: B027 - not every database can
        """Ends the connection that holds the named lock, and so its transaction, if this user may."""

    async def check_deferred(self) -> None:  # noqa: B027 - most check as each statement ends
        """Raises RefusedError if `commit` would, and leaves the transaction open. It may be slow."""

    @abstractmethod
    async def close(self) -> None:
        """Drops the connection, and any open transaction with it. Never hangs and never raises."""


class DatabaseConnector(Connector):
    has_routines: ClassVar[bool] = False

    written_for: Literal["oracle", "sqlserver", "mysql", "postgres", "sqlite"] | None = None
    """The database that the project's SQL for this connection was written for. On another it is translated."""
    schemas: dict[str, str | None] = {}  # noqa: RUF012 - pydantic copies it
    """Renames schemas (owners) in your own SQL. An empty value drops the prefix."""

    def identity(self, root: Path) -> str:
        """Equal for two connections to one database, so that they share a transaction."""
        return self.url

    @abstractmethod
    async def connect(self, root: Path, time_zone: tzinfo) -> Database:
        """Relative paths start at `root`. Zoned times convert through `time_zone`."""
