"""Values as a table gives them back, so that one that it rounds does not look changed at every load."""

import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from connectors.sql.dbapi_tables import CatalogTable
from connectors.sql.postgres_catalog import declared_types
from connectors.sql.roundings import Rounding, canonical_uuid, single_precision, time_rounding, unpadded
from runtime.contracts.database import Database, TableColumn, TableInfo
from runtime.contracts.rows import Row
from runtime.engine import packing
from runtime.errors import RowError, WshError
from runtime.expressions.casts import cast
from runtime.expressions.rowcode import function_of
from runtime.expressions.scope import Mistake
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Apply, Column, Operation, Term
from runtime.model.types import DataType


async def server_roundings(database: Database, table: TableInfo) -> dict[str, Rounding]:
    """By column, what the server does to a value that already has the column's port type."""
    if database.dialect != "postgres":
        return dict(table.roundings) if isinstance(table, CatalogTable) else {}
    declared = await declared_types(database, table)
    return {name: rounding for name, type_ in declared.items() if (rounding := _rounding(type_))}


def _rounding(declared: str) -> Rounding | None:
    if digits := re.match(r"timestamp\((\d)\)", declared):
        return time_rounding(int(digits[1]))
    if declared.startswith("character("):
        return unpadded
    by_name: dict[str, Rounding] = {"real": single_precision, "uuid": canonical_uuid, "jsonb": _jsonb}
    return by_name.get(declared)


class _Json(str):
    """Text that equals any other spelling of its document."""

    document: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Json) and self.document == other.document

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return 0


def _jsonb(text: str) -> str:
    value = _Json(text)
    # Numbers are wrapped because Python holds 1 equal to true.
    value.document = json.loads(text, parse_float=_json_number, parse_int=_json_number)
    return value


def _json_number(text: str) -> tuple[Decimal]:
    return (Decimal(text),)


def stored_term(value: Term, column: TableColumn, roundings: dict[str, Rounding], settings: Settings) -> Term:
    try:
        term = cast(value, column.type, settings)
    except Mistake as mistake:
        raise WshError(f"column {column.name}: {mistake}") from None
    if rounding := roundings.get(column.name):
        return Apply(Operation("round as stored", rounding), (term,), column.type)
    return term


def as_stored(
    columns: Sequence[TableColumn],
    types: Sequence[DataType],
    roundings: dict[str, Rounding],
    settings: Settings,
) -> Callable[[Row], Row]:
    """Converts values of `types` to what `columns` would hold. Its RowError names the column."""
    inputs = [Column(column.name, type_) for column, type_ in zip(columns, types, strict=True)]
    terms = [
        stored_term(value, each, roundings, settings) for value, each in zip(inputs, columns, strict=True)
    ]
    whole = function_of(packing.pack(terms), inputs)
    singly = [function_of(term, [value]) for term, value in zip(terms, inputs, strict=True)]

    def convert(row: Row) -> Any:
        try:
            return whole(*row)
        except RowError:
            for column, single, value in zip(columns, singly, row, strict=True):
                try:
                    single(value)
                except RowError as error:
                    raise RowError(f"{column.name}: {error}") from None
            raise

    return convert
