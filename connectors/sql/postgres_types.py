"""PostgreSQL's types as port types, and its values as port values."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from connectors.sql.roundings import whole_day
from runtime.contracts.database import TableColumn
from runtime.contracts.rows import Row
from runtime.errors import RefusedError, WshError
from runtime.model.types import (
    BIGINT,
    BINARY,
    DATETIME,
    DECIMAL,
    DOUBLE,
    INTEGER,
    SMALLINT,
    STRING,
    DataType,
    Kind,
)

_TYPES = {
    "bool": SMALLINT,
    "int2": SMALLINT,
    "int4": INTEGER,
    "int8": BIGINT,
    "oid": BIGINT,
    "numeric": DECIMAL,
    "float4": DOUBLE,
    "float8": DOUBLE,
    "date": DATETIME,
    "timestamp": DATETIME,
    "timestamptz": DATETIME,
    "bytea": BINARY,
    **dict.fromkeys(("text", "varchar", "bpchar", "name", "uuid", "json", "jsonb"), STRING),
}
_HEADER = 4
_ARRAY, _ENUM = "A", "E"
_STRUCTURES = {"C": "composite", "G": "geometric", "R": "range"}
_PLAIN = (str, int, float, Decimal, bytes, datetime)


def table_column(name: str, type_name: str, category: str, modifier: int) -> TableColumn:
    """Takes pg_type's `typname` and `typcategory`, and the column's `atttypmod`. Other types are text."""
    data_type = _TYPES.get(type_name, STRING)
    size = modifier - _HEADER
    if size > 0 and type_name in ("varchar", "bpchar"):
        data_type = DataType(Kind.STRING, size)
    elif size > 0 and type_name == "numeric":
        precision, scale = size >> 16, size & 0xFFFF
        if scale <= precision:  # otherwise the server rounds
            data_type = DataType(Kind.DECIMAL, precision, scale)

    def unwritable(_: object) -> None:
        raise WshError(
            f"column {name} has the {_STRUCTURES[category]} type {type_name}, which cannot be written; "
            "write its parts to plain columns"
        )

    if category in _STRUCTURES:
        return TableColumn(name, data_type, unwritable)
    return TableColumn(
        name, data_type, whole_day if type_name == "date" else _array if category == _ARRAY else None
    )


def can_copy(type_name: str, category: str) -> bool:
    """Whether the driver is known to have the binary form that its COPY needs."""
    return type_name in _TYPES or category == _ENUM


def plain_rows(records: Iterable[Iterable[Any]]) -> list[Row]:
    rows = list(map(tuple, records))
    conversions = {
        index: conversion
        for index in range(len(rows[0]) if rows else 0)
        if (conversion := _conversion(next((row[index] for row in rows if row[index] is not None), None)))
    }
    if not conversions:
        return rows
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    for index, conversion in conversions.items():
        columns[index] = [None if value is None else conversion(value) for value in columns[index]]
    return list(zip(*columns, strict=True))


def _conversion(sample: object) -> Callable[[Any], Any] | None:
    if sample is None or isinstance(sample, _PLAIN):
        return None
    if isinstance(sample, date):
        return lambda day: datetime.combine(day, time.min)
    if isinstance(sample, list):
        return lambda items: json.dumps(items, default=str, ensure_ascii=False)
    return str


def _array(text: str) -> list[Any]:
    try:
        items = json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        raise RefusedError('an array column takes a JSON array, as in [1, 2] or ["a", "b"]')
    return items
