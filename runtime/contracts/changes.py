"""Inserts, updates and deletes on their way to one table."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from runtime.contracts.rows import Row


class Action(IntEnum):
    INSERT = 0
    UPDATE = 1
    DELETE = 2
    UPSERT = 4
    """Update, and insert if that found no row."""


class RowStatement(NamedTuple):
    sql: str
    indexes: tuple[int, ...]
    """Where in a row each bound value is."""

    def values(self, row: Row) -> list[Any]:
        return [row[index] for index in self.indexes]


@dataclass(frozen=True)
class Edits:
    """How a row changes a table. A row begins with a value for each of `columns`."""

    columns: tuple[str, ...]
    key: tuple[int, ...]
    """Indexes into `columns`. A NULL in a key matches no row."""
    update: tuple[RowStatement, ...]
    delete: RowStatement
    overridden: bool
    """`update` is the user's own, and may touch any row."""
    family: tuple[int, ...] = ()
    """Indexes of columns whose values, for one key, are always the same, as a dimension's natural key is."""


Change = tuple[Action, Row]
