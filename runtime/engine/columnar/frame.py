"""The columns of a batch while it is worked on, each converted or narrowed only when it is read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from runtime.engine.columnar.batch import to_array, to_values
from runtime.expressions.terms import Column


class DeclinedError(Exception):
    """A kernel cannot vouch for its result on these values. They need not be bad ones."""


def require(holds: object) -> None:
    if not holds:
        raise DeclinedError


def require_all(flags: pa.Array) -> None:
    """NULL counts as true."""
    require(flags.false_count == 0)


@dataclass(frozen=True)
class Coded:
    """Python objects that many rows share, such as a lookup's entries: row `i` has `values[indices[i]]`."""

    indices: pa.Array
    values: list[Any]

    @classmethod
    def of(cls, array: pa.Array) -> "Coded":
        """The values are in the order in which they first occur, and NULL is one of them."""
        encoded = pc.dictionary_encode(array, null_encoding="encode")
        return cls(encoded.indices, to_values(encoded.dictionary))

    def take(self, positions: pa.Array) -> "Coded":
        return Coded(self.indices.take(positions), self.values)

    def filter(self, mask: pa.Array) -> "Coded":
        return Coded(self.indices.filter(mask), self.values)


Held = Any
"""An Arrow array, a `Coded` or a list."""


class Frame:
    def __init__(
        self, size: int, held: dict[Column, Held], inherit: Callable[[Column], Held] | None = None
    ) -> None:
        self.size = size
        self._held = held
        self._inherit = inherit
        self._lists: dict[Column, list[Any]] = {}

    def __getitem__(self, column: Column) -> Held:
        if column not in self._held:
            assert self._inherit
            self._held[column] = self._inherit(column)
        return self._held[column]

    def __setitem__(self, column: Column, held: Held) -> None:
        self._held[column] = held
        self._lists.pop(column, None)

    def array(self, column: Column) -> Held:
        """An array or a `Coded`. Raises DeclinedError."""
        if isinstance(held := self[column], list):
            array = to_array(held, column.type)
            require(array is not None)
            self._held[column], self._lists[column] = array, held
        return self._held[column]

    def values(self, column: Column) -> list[Any]:
        if isinstance(held := self[column], list):
            return held
        if column not in self._lists:
            self._lists[column] = (
                [held.values[at] for at in held.indices.to_pylist()]
                if isinstance(held, Coded)
                else to_values(held)
            )
        return self._lists[column]

    def rows(self, columns: list[Column]) -> list[tuple[Any, ...]]:
        return list(zip(*map(self.values, columns), strict=True)) if columns else [()] * self.size

    def take(self, positions: pa.Array) -> "Frame":
        """The rows at `positions`, which rise."""
        if len(positions) == self.size:
            return self
        listed = cache(positions.to_pylist)

        def inherit(column: Column) -> Held:
            held = self[column]
            return [held[at] for at in listed()] if isinstance(held, list) else held.take(positions)

        return Frame(len(positions), {}, inherit)

    def where(self, mask: pa.Array) -> "Frame":
        """The rows for which a mask with no NULL is true. Arrow copies those in runs, unlike `take`."""
        if (size := mask.true_count) == self.size:
            return self
        listed = cache(mask.to_pylist)

        def inherit(column: Column) -> Held:
            held = self[column]
            return list(compress(held, listed())) if isinstance(held, list) else held.filter(mask)

        return Frame(size, {}, inherit)
