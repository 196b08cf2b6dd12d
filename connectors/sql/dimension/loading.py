"""Converts a table's rows a column at a time, and holds a value that many of them have only once."""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from types import NoneType
from typing import Any

from connectors.sql.dimension.stored import stored_term
from connectors.sql.roundings import Rounding
from runtime.contracts.database import TableColumn
from runtime.errors import RowError
from runtime.expressions.rowcode import function_of
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Column
from runtime.model.types import ANY

_MOST_SHARED = 20_000


class _Shared(dict[Any, Any]):
    def __init__(self, convert: Callable[[Any], Any], types: tuple[type, ...]) -> None:
        self._convert = convert
        self._types = types

    def __missing__(self, value: Any) -> Any:
        converted = self._convert(value)
        if isinstance(value, self._types):
            self[value] = converted
        return converted


class ColumnLoader:
    def __init__(self, column: TableColumn, roundings: dict[str, Rounding], settings: Settings) -> None:
        value = Column(column.name, ANY)
        self._name = column.name
        self._convert = function_of(stored_term(value, column, roundings, settings), [value])
        # Equal numbers are alike only where the column fixes their places.
        exact = () if column.type.scale is None else (Decimal,)
        self._shared: _Shared | None = _Shared(self._convert, (NoneType, str, datetime, *exact))

    @property
    def shares(self) -> bool:
        """Whether its values so far take next to no memory."""
        return self._shared is not None

    def converted(self, values: Sequence[Any]) -> list[Any]:
        """Its RowError names the column."""
        shared = self._shared
        try:
            converted = list(map(self._convert if shared is None else shared.__getitem__, values))
        except RowError as error:
            raise RowError(f"{self._name}: {error}") from None
        if shared is not None and (len(shared) > _MOST_SHARED or values[0] not in shared):
            self._shared = None
        return converted
