"""Applies many changes in few statements, where that cannot be told from applying them in order."""

from collections.abc import Callable, Sequence
from typing import Any

from connectors.sql.postgres_catalog import PostgresTable
from connectors.sql.table_names import quote
from runtime.contracts.changes import Action, Change, Edits
from runtime.contracts.database import PARAM, Database
from runtime.contracts.rows import Row

_EXACT = ("smallint", "integer", "bigint", "numeric", "boolean", "text", "character varying", "bytea", "date")
# Two values that the server takes as equal must fold to one.
_FOLDS: dict[str, Callable[[Any], Any] | None] = {
    **dict.fromkeys((*_EXACT, "timestamp without time zone")),
    "bpchar": lambda text: text.rstrip(" "),
    "uuid": lambda text: text.lower().replace("-", ""),
}


def keys_are_independent(table: PostgresTable, edits: Edits) -> bool:
    """Whether a change to the rows of one key, or one family, can affect no change to those of another."""
    key = {edits.columns[index] for index in edits.key}
    kin = {edits.columns[index] for index in _kin(table, edits)}
    return (
        not edits.overridden
        and not table.entangled
        and table.copyable.issuperset(edits.columns)
        and all(table.sql_types[name] in _FOLDS for name in key)
        and all(
            key <= unique or kin <= unique or unique.isdisjoint(edits.columns) for unique in table.unique_keys
        )
    )


def _kin(table: PostgresTable, edits: Edits) -> tuple[int, ...]:
    """The columns by which changes must keep their order: the family's, where a unique index ties its rows."""
    key = {edits.columns[index] for index in edits.key}
    tied = any(not (key <= unique or unique.isdisjoint(edits.columns)) for unique in table.unique_keys)
    foldable = all(table.sql_types[edits.columns[index]] in _FOLDS for index in edits.family)
    return edits.family if edits.family and tied and foldable else edits.key


async def change_in_waves(
    database: Database, table: PostgresTable, edits: Edits, changes: Sequence[Change]
) -> int:
    columns = [table.column(name) for name in edits.columns]
    matches = " AND ".join(f"t.{quote(edits.columns[index])} = v.c{index}" for index in edits.key)
    everything = range(len(columns))
    assigned = [index for index in everything if index not in edits.key] or edits.key
    settings = ", ".join(f"{quote(edits.columns[index])} = v.c{index}" for index in assigned)

    def rows_of(indexes: Sequence[int]) -> str:
        arrays = ", ".join(f"{PARAM}::{table.sql_types[edits.columns[index]]}[]" for index in indexes)
        return f"unnest({arrays}) WITH ORDINALITY v ({', '.join(f'c{index}' for index in indexes)}, n)"

    delete = f"DELETE FROM {table.name} t USING {rows_of(edits.key)} WHERE {matches}"
    update = f"UPDATE {table.name} t SET {settings} FROM {rows_of(everything)} WHERE {matches}"
    affected = 0
    for wave in _waves(table, edits, changes):
        if rows := [row for action, row in wave if action is Action.DELETE]:
            affected += await database.execute(delete, *_arrays(rows, edits.key))
        updates = [at for at, (action, _) in enumerate(wave) if action in (Action.UPDATE, Action.UPSERT)]
        found = set()
        if updates:
            arrays = _arrays([wave[at][1] for at in updates], everything)
            numbers = await database.fetch(f"{update} RETURNING v.n", *arrays)
            found = {updates[number - 1] for (number,) in numbers}
            affected += len(numbers)
        if rows := [
            row
            for at, (action, row) in enumerate(wave)
            if action is Action.INSERT or (action is Action.UPSERT and at not in found)
        ]:
            await database.insert(table, columns, rows)
            affected += len(rows)
    return affected


def _waves(table: PostgresTable, edits: Edits, changes: Sequence[Change]) -> list[list[Change]]:
    """No key occurs twice in a wave, and the changes to one key keep their order."""
    folds = [(index, _FOLDS[table.sql_types[edits.columns[index]]]) for index in _kin(table, edits)]
    # A column that is not written may draw from a sequence, which would show the order of the inserts.
    inserts_keep_order = len(edits.columns) < len(table.columns)
    waves: list[list[Change]] = []
    latest: dict[Row, int] = {}
    latest_insert = 0
    for change in changes:
        action, row = change
        key = tuple([fold(row[index]) if fold and row[index] else row[index] for index, fold in folds])
        number = latest.get(key, -1) + 1
        if inserts_keep_order and action in (Action.INSERT, Action.UPSERT):
            number = latest_insert = max(number, latest_insert)
        latest[key] = number
        if number == len(waves):
            waves.append([])
        waves[number].append(change)
    return waves


def _arrays(rows: list[Row], indexes: Sequence[int]) -> list[list[Any]]:
    return [[row[index] for row in rows] for index in indexes]
