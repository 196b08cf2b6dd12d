"""What happens to a table before and after its load. Each step is safe to repeat."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from runtime.contracts.database import Database
from runtime.errors import OutageError, WshError
from runtime.model.problems import InvalidProjectError
from wsh.databases import connected
from wsh.plans.sql import statements
from wsh.plans.sql.actions import run_actions
from wsh.plans.sql.catalog import Located, StoredIndex, indexes_of, locate
from wsh.plans.sql.definitions import IndexDesign, TableDesign
from wsh.plans.sql.functions import Subject
from wsh.plans.sql.truncation import empty
from wsh.plans.sql.work import TaskTable, Work


async def prepare_table(
    work: Work, table: TaskTable, *, truncate: bool, emptied_later: Sequence[TaskTable] = ()
) -> None:
    """Empties the table if asked, and drops the indexes that this load drops. Raises WshError.

    `emptied_later` are the tables that this run is still to truncate, and that no task reads or writes before
    then. Those whose foreign keys lead to `table` are emptied with it; rows in any other are an error.
    """
    design = table.design or TableDesign()
    drops = any(each.is_dropped(full=work.full) for each in design.indexes.values())
    if work.rehearsal and (truncate or drops):
        work.log.info("rehearsal skips preparing table", table=table.name)
        return
    # A truncation that is refused leaves the indexes in place.
    if truncate and not await run_actions(design.actions.truncate, work, Subject(table, None, emptied_later)):
        async with _doing("truncating", work, table) as database:
            for each in await empty(work, database, table, emptied_later):
                work.log.info("table truncated", connection=table.connection, table=each)
    if drops:
        async with _doing("dropping the indexes of", work, table) as database:
            await _drop_indexes(work, database, table)


async def finish_table(work: Work, table: TaskTable, *, analyze: bool) -> None:
    """Creates each declared index that is missing, and gathers statistics if asked. Raises WshError."""
    design = table.design or TableDesign()
    if work.rehearsal and (analyze or design.indexes):
        work.log.info("rehearsal skips finishing table", table=table.name)
        return
    if design.indexes:
        async with _doing("indexing", work, table) as database:
            await _create_indexes(work, database, table)
    if analyze and not await run_actions(design.actions.analyze, work, Subject(table)):
        async with _doing("analyzing", work, table) as database:
            await database.execute(statements.analyze_table(database, await locate(database, table.name)))
        work.log.info("table analyzed", connection=table.connection, table=table.name)


@asynccontextmanager
async def _doing(what: str, work: Work, table: TaskTable) -> AsyncIterator[Database]:
    try:
        async with connected(work.project, table.connection) as database:
            yield database
    except InvalidProjectError:
        raise
    except WshError as error:
        kind = OutageError if isinstance(error, OutageError) else WshError
        raise kind(f"connection '{table.connection}': {what} {table.name}: {error}") from None


async def _drop_indexes(work: Work, database: Database, table: TaskTable) -> None:
    located = await locate(database, table.name)
    for name, index in statements.declared_indexes(database, table.design).items():
        if not index.is_dropped(full=work.full) or not (
            stored := (await indexes_of(database, located)).get(name)
        ):
            continue
        if await run_actions(index.actions.drop, work, Subject(table, (name, index))):
            continue
        if not index.is_dropped_unaided(full=work.full):
            continue
        if reason := await _why_kept(database, located, stored, index):
            work.log.warning("index kept", table=table.name, index=name, reason=reason)
        else:
            await database.execute(statements.drop_index(database, located, stored.name))
            work.log.info("index dropped", table=table.name, index=name)


async def _why_kept(database: Database, table: Located, stored: StoredIndex, index: IndexDesign) -> str:
    # An index that could not be rebuilt is not dropped.
    statements.create_index(database, table, await statements.columns_of(database, table), stored.name, index)
    columns = [each.casefold() for each in stored.columns]
    if stored.of_constraint:
        return "it belongs to a constraint"
    if stored.unique and not (index.unique and columns == [each.casefold() for each in index.columns]):
        return "it is unique in the database, and the rebuilt one would not guard the same columns"
    if not stored.plain and not index.actions.create:
        return "it has an expression, a condition or an order that only a create action could rebuild"
    if database.dialect == "mysql":
        keys = (await database.describe(table.name)).foreign_keys
        if any(key.columns == stored.columns[: len(key.columns)] for key in keys):
            return "MySQL needs it for a foreign key"
    return ""


async def _create_indexes(work: Work, database: Database, table: TaskTable) -> None:
    """One index that fails does not leave the others missing."""
    located, failures = await locate(database, table.name), []
    for name, index in statements.declared_indexes(database, table.design).items():
        try:
            await _create_index(work, database, table, located, name, index)
        except OutageError:
            raise
        except WshError as error:
            failures.append(f"index {name}: {error}")
    if failures:
        raise WshError(
            "; ".join(failures) + "; correct that and restart the plan, which builds what is missing"
        )


async def _create_index(
    work: Work, database: Database, table: TaskTable, located: Located, name: str, index: IndexDesign
) -> None:
    stored = (await indexes_of(database, located)).get(name)
    if stored and stored.valid and index.unique and not stored.unique:
        raise WshError("it is declared unique, and the one in the database is not; drop that one")
    if stored and (stored.valid or stored.of_constraint):
        return
    if stored:  # Its build was cut short.
        await database.execute(statements.drop_index(database, located, stored.name))
    if not await run_actions(index.actions.create, work, Subject(table, (name, index))):
        columns = await statements.columns_of(database, located)
        await database.execute(statements.create_index(database, located, columns, name, index))
        work.log.info("index created", table=table.name, index=name)
