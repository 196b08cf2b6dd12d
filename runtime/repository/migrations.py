"""Numbered migrations for the `wsh_*` tables, in the repository and in target databases."""

import asyncio
import re
from collections.abc import Sequence

from runtime.contracts.database import Database, bind
from runtime.errors import WshError

_CREATED = re.compile(r"CREATE TABLE (\w+)")
_SCHEMA = "CREATE TABLE wsh_schema (component VARCHAR(100) PRIMARY KEY, version INTEGER NOT NULL)"


async def migrate(database: Database, component: str, steps: Sequence[Sequence[str]]) -> None:
    """Applies the steps that `component` has not had yet. A released step never changes.

    Steps use the types that `Dialect.own_table` respells. Where DDL commits by itself, a crash leaves a step
    half done, so each statement other than CREATE TABLE must be safe to run twice.
    """
    if await _version(database, component, len(steps)) == len(steps):
        return
    while not await database.try_lock("wsh_schema"):  # noqa: ASYNC110 - another process holds it
        await asyncio.sleep(0.05)
    try:
        version = await _version(database, component, len(steps))
        pending = [statement for step in steps[version:] for statement in step]
        if not await database.has_table("wsh_schema"):
            pending.insert(0, _SCHEMA)
        while pending and database.rules.ddl_commits:
            statement = pending.pop(0)
            if not ((created := _CREATED.match(statement)) and await database.has_table(created[1])):
                await database.execute(database.rules.own_table(statement))
        await database.begin()
        try:
            await _apply(database, component, pending, len(steps))
        except WshError:
            await database.rollback()
            raise
        await database.commit()
    finally:
        await database.unlock("wsh_schema")


async def migrate_within(database: Database, component: str, steps: Sequence[Sequence[str]]) -> None:
    """As `migrate`, in the transaction of a caller who has the database to itself."""
    version = await _version(database, component, len(steps))
    first = [] if await database.has_table("wsh_schema") else [_SCHEMA]
    await _apply(database, component, first + [each for step in steps[version:] for each in step], len(steps))


async def stored_versions(database: Database) -> dict[str, int]:
    if not await database.has_table("wsh_schema"):
        return {}
    return {name: int(at) for name, at in await database.fetch("SELECT component, version FROM wsh_schema")}


async def _apply(database: Database, component: str, statements: Sequence[str], version: int) -> None:
    for statement in statements:
        await database.execute(database.rules.own_table(statement))
    await database.execute(bind("DELETE FROM wsh_schema WHERE component = ?"), component)
    await database.execute(bind("INSERT INTO wsh_schema VALUES (?, ?)"), component, version)


async def _version(database: Database, component: str, newest: int) -> int:
    if not await database.has_table("wsh_schema"):
        return 0
    rows = await database.fetch(bind("SELECT version FROM wsh_schema WHERE component = ?"), component)
    version = int(rows[0][0]) if rows else 0
    if version > newest:
        raise WshError(
            f"the {component} tables are at version {version}, and this WSH knows only {newest}; upgrade WSH"
        )
    return version
