"""Moves tables between a database and an archive."""

from collections.abc import Collection, Iterable
from contextlib import aclosing

from runtime.contracts.database import Database, encoded
from runtime.contracts.rows import Row
from runtime.model.types import Kind
from runtime.repository.migrations import stored_versions
from wsh.backup.archive import Archive, SqlType, Table

_ROWS_AT_ONCE = 200
_TYPES: dict[Kind, SqlType] = {
    Kind.INTEGER: "BIGINT",
    Kind.DECIMAL: "NUMERIC",
    Kind.DOUBLE: "DOUBLE PRECISION",
    Kind.DATETIME: "TIMESTAMP",
    Kind.BINARY: "BLOB",
}


async def table_names(database: Database) -> list[str]:
    """Those that are not the repository's too."""
    sql = (
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        if database.dialect == "sqlite"
        else "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    )
    return sorted(name for (name,) in await database.fetch(sql))


async def own_tables(database: Database) -> list[str]:
    return [name for name in await table_names(database) if name.startswith("wsh_") and name.isidentifier()]


async def dump(database: Database, part: str, archive: Archive) -> None:
    """From one snapshot, which holds up no writer."""
    await database.fetch(
        "BEGIN" if database.dialect == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    )
    archive.manifest.versions[part] = await stored_versions(database)
    for name in await own_tables(database):
        if name != "wsh_schema":
            info = await database.describe(name)
            columns = {each.name: _TYPES.get(each.type.kind, "TEXT") for each in info.columns}
            sql = f"SELECT {', '.join(map(database.quote, columns))} FROM {info.name}"
            async with aclosing(database.stream(sql, size=_ROWS_AT_ONCE)) as chunks:
                await archive.add(Table(name, part, columns, info.primary_key), chunks)
    await database.rollback()


async def load(database: Database, table: Table, chunks: Iterable[list[Row]]) -> None:
    """Creates a table that no migration has."""
    if not await database.has_table(table.name):
        items = [f"{database.quote(name)} {database.rules.own_table(t)}" for name, t in table.columns.items()]
        items += [f"PRIMARY KEY ({', '.join(map(database.quote, table.key))})"] * bool(table.key)
        await database.execute(f"CREATE TABLE {database.quote(table.name)} ({', '.join(items)})")
    info = await database.describe(table.name)
    columns = [info.column(name) for name in table.columns]
    for chunk in filter(None, chunks):
        await database.insert(info, columns, [encoded(columns, row) for row in chunk])


def parents_first(tables: Iterable[Table], created: Collection[str]) -> list[Table]:
    order = {name: number for number, name in enumerate(created)}
    return sorted(tables, key=lambda table: order.get(table.name, len(order)))
