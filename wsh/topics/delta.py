"""Flags a draft's rows against the previous publication, within the database."""

from dataclasses import replace

from runtime.contracts.database import Database, bind
from runtime.errors import WshError
from runtime.model.problems import unknown
from runtime.model.types import DataType, Kind
from wsh.topics.definitions import Delta
from wsh.topics.store import Store
from wsh.topics.store_drafts import Draft
from wsh.topics.store_records import Instance, PublishedTable, safe_name
from wsh.topics.store_tables import POSITION, StoredTable, stored_table, writing

_LAST_LOAD = 2**62
"""Puts the deleted rows after all others."""


async def baseline(store: Store, topic: str, publication: str, table: str) -> Instance | None:
    """The publication's latest instance with that table, whether or not it is still visible."""
    below = 2**62
    while found := await store.where(
        topic, "publication = ? AND id < ? ORDER BY id DESC LIMIT 1", publication, below
    ):
        if found[0].table(table):
            return found[0]
        below = found[0].id
    return None


def misfit(delta: Delta, table: str, columns: list[str]) -> str | None:
    """Why a table with these columns cannot have this delta detection."""
    known = {name.casefold() for name in columns}
    if lacking := [name for name in delta.key if safe_name(name).casefold() not in known]:
        return f"the delta key of table {table}: {unknown('column', lacking[0], columns)}"
    if safe_name(delta.flag).casefold() in known:
        return f"table {table} has a column {delta.flag} of its own; give the topic's `delta` another `flag`"
    return None


async def flag_rows(store: Store, draft: Draft, table: PublishedTable, delta: Delta) -> PublishedTable:
    """Copies the rows, flagged, into the draft's second batch. Doing it again gives the same."""
    database, types = await store.database(draft.place), table.columns
    if cause := misfit(delta, table.name, list(types)):
        raise WshError(cause)
    stored = await stored_table(store.catalog, draft.topic, table.name)
    values = {name: _comparable(stored, name, type_) for name, type_ in types.items()}
    key = ", ".join(values[types.spelling(safe_name(name))] for name in delta.key)
    await _refuse_duplicates(database, stored, table, delta, key)
    compared_with, previous = await _previous_batch(store, draft, stored, table.name)
    columns = ", ".join(stored.column(name, type_) for name, type_ in types.items())
    is_old = f"CASE WHEN wsh_batch = {draft.id:d} THEN 0 ELSE 1 END"
    # A window's partition takes NULL to equal NULL, and the database sorts it on disk.
    sql = f"""
        INSERT INTO {stored.name} ({POSITION}, wsh_flag, {columns})
        SELECT {draft.flagged:d}, CASE WHEN is_old = 1 THEN {_LAST_LOAD} ELSE wsh_load END,
            CASE WHEN is_old = 1 THEN ROW_NUMBER() OVER (ORDER BY wsh_load, wsh_row) ELSE wsh_row END,
            CASE WHEN is_old = 1 THEN 'D' WHEN old_keys = 0 THEN 'I'
                WHEN old_keys = 1 AND old_rows = 1 THEN 'N' ELSE 'U' END,
            {columns}
        FROM (
            SELECT wsh_load, wsh_row, {columns}, {is_old} AS is_old,
                COUNT(*) OVER (PARTITION BY {key}) AS all_keys,
                SUM({is_old}) OVER (PARTITION BY {key}) AS old_keys,
                SUM({is_old}) OVER (PARTITION BY {key}, {", ".join(values.values())}) AS old_rows
            FROM {stored.name}
            WHERE wsh_batch IN ({draft.id:d}, {previous:d}) AND COALESCE(wsh_flag, '') <> 'D'
        ) compared
        WHERE is_old = 0 OR old_keys = all_keys
    """
    async with writing(database):
        await database.execute(bind(f"DELETE FROM {stored.name} WHERE wsh_batch = ?"), draft.flagged)
        await database.execute(sql)
    counts = f"SELECT wsh_flag, COUNT(*) FROM {stored.name} WHERE wsh_batch = ? GROUP BY wsh_flag"
    flags = dict.fromkeys("IUDN", 0) | dict(await database.fetch(bind(counts), draft.flagged))
    return replace(
        table,
        rows=sum(flags.values()),
        batch=draft.flagged,
        flag=safe_name(delta.flag),
        flags=flags,
        baseline=compared_with,
    )


def _comparable(stored: StoredTable, name: str, type_: DataType) -> str:
    column = stored.column(name, type_)
    if type_.kind is not Kind.DECIMAL:
        return column
    # 1.50 is 1.5.
    return f"CASE WHEN {column} LIKE '%.%' THEN RTRIM(RTRIM({column}, '0'), '.') ELSE {column} END"


async def _refuse_duplicates(
    database: Database, stored: StoredTable, table: PublishedTable, delta: Delta, key: str
) -> None:
    sql = f"SELECT COUNT(*), {key} FROM {stored.name} WHERE wsh_batch = ? GROUP BY {key} HAVING COUNT(*) > 1"
    for count, *values in await database.fetch(bind(f"{sql} LIMIT 1"), table.batch):
        pairs = zip(delta.key, values, strict=True)
        shown = ", ".join(
            f"{name} = {'NULL' if value is None else str(value)[:100]}" for name, value in pairs
        )
        raise WshError(
            f"table {table.name} has {count} rows with {shown}, so delta detection cannot tell them apart;"
            " remove the duplicates or add a column to the topic's `key`, and start a new run"
        )


async def _previous_batch(store: Store, draft: Draft, stored: StoredTable, table: str) -> tuple[int, int]:
    """The baseline's id and batch. Without one, 0 and the draft's own batch."""
    instance = await baseline(store, draft.topic, draft.publication, table)
    if instance is None or (previous := instance.table(table)) is None:
        return 0, draft.id
    database = await store.database(draft.place)
    sql = bind(f"SELECT COUNT(*) FROM {stored.name} WHERE wsh_batch = ?")
    if await database.fetch(sql, previous.batch) != [(previous.rows,)]:
        raise WshError(
            f"the topic's database lacks instance {instance.id}, against which {table} is compared; put the"
            " earlier database back, or rename the publication to have every row flagged I"
        )
    return instance.id, previous.batch
