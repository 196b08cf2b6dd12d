"""Rows on their way through a mapping."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Row = tuple[Any, ...]

BATCH_ROWS = 10_000
"""How many rows a step with many to give emits at once."""

DD_INSERT, DD_UPDATE, DD_DELETE, DD_REJECT = range(4)
"""What a row's flag asks of a target."""


class Batch:
    """Rows, each with its origin: the number of the source row, message or request that it came from."""

    __slots__ = ("origins", "rows")
    arrays: list[Any] | None = None
    """The columns as Arrow arrays, in an `ArrowBatch`. Testing this does not import pyarrow."""

    def __init__(self, rows: list[Row], origins: Sequence[int]) -> None:
        self.rows = rows
        self.origins = origins

    def __len__(self) -> int:
        return len(self.origins)

    def slice(self, start: int, stop: int) -> "Batch":
        return Batch(self.rows[start:stop], self.origins[start:stop])


class Failure(NamedTuple):
    """A row error."""

    origin: int
    step: str
    cause: str
    """Begins with the port, when one is at fault."""
    row: tuple[tuple[str, Any], ...] = ()
    """The failing row's ports and their values."""

    def __str__(self) -> str:
        return f"{self.step}: {self.cause}"
