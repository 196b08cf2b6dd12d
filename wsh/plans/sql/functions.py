"""The values of template functions, for one table or index on one connection."""

from collections.abc import Sequence
from dataclasses import dataclass

from runtime.contracts.database import Database
from runtime.errors import WshError
from wsh.ddl.statements import folded, quoted
from wsh.plans.sql import statements
from wsh.plans.sql.catalog import Located, has_schema, indexes_of, locate, located_or_new, product
from wsh.plans.sql.definitions import IndexDesign, TableDesign
from wsh.plans.sql.template import FUNCTIONS, Answer
from wsh.plans.sql.truncation import Emptying
from wsh.plans.sql.work import TaskTable, Work


@dataclass(frozen=True)
class Subject:
    """What an action is about."""

    table: TaskTable | None = None
    index: tuple[str, IndexDesign] | None = None
    emptied_later: Sequence[TaskTable] = ()


def target_of(work: Work, subject: Subject) -> TaskTable:
    if subject.table and subject.table.role == "target":
        return subject.table
    targets = {(each.connection, each.name.casefold()): each for each in work.tables if each.role == "target"}
    if len(targets) != 1:
        raise WshError(
            f"getTargetTableName() needs one target table, and the task has {len(targets)}; "
            "add `tables: all_target` to run the block for each"
        )
    return next(iter(targets.values()))


async def answer(name: str, work: Work, database: Database, connection: str, subject: Subject) -> Answer:
    match name:
        case "getDBType":
            return Answer(product(database))
        case "getNamedSource":
            return Answer(connection)
        case "getTargetTableName":
            return await _table_name(database, target_of(work, subject))
    table = subject.table
    if table is None or (FUNCTIONS[name] == "index" and subject.index is None):
        raise WshError(f"{name}() has no {FUNCTIONS[name]} here; `wsh check` tells where it may stand")
    if name.endswith("Statement"):
        if connection.casefold() != table.connection.casefold():
            raise WshError(f"{name}() is for {table.name} on '{table.connection}'; write `on: table`")
        return _pasted("; ".join(await _statements(name, work, database, table, subject)))
    design = table.design or TableDesign()
    match name:
        case "getTableName":
            return await _table_name(database, table)
        case "getTableOwner" | "getTableOwnerName":
            schema = (await located_or_new(database, table.name)).schema
            schema = schema or ("main" if database.dialect == "sqlite" else "")
            return Answer(schema, schema and database.quote(schema))
        case "getTableSpace":
            return _name(database, design.tablespace)
        case "getImageSuffix":
            return _pasted(design.image_suffix)
    assert subject.index
    return await _of_index(name, database, table, *subject.index)


async def _of_index(name: str, database: Database, table: TaskTable, own: str, index: IndexDesign) -> Answer:
    if name.endswith("Columns"):
        wanted = {"getIndexColumns": index.columns, "getAdditionalColumns": index.include}
        columns = await statements.columns_of(database, await locate(database, table.name))
        return _pasted(statements.listed(wanted.get(name, index.columns * index.unique), columns))
    return {
        "getIndexName": _name(database, own),
        "getIndexTableSpace": _name(database, index.tablespace),
        "getUniqueString": _pasted("UNIQUE" * index.unique),
        "getBitMapString": _pasted("BITMAP" * (index.kind == "bitmap")),
        "getClusteredString": _pasted("CLUSTERED" * (index.kind == "clustered")),
        "getHashString": _pasted("HASH" * (index.kind == "hash")),
        "getRvrsScanString": _pasted("ALLOW REVERSE SCANS" * index.reverse_scans),
    }[name]


async def _statements(
    name: str, work: Work, database: Database, table: TaskTable, subject: Subject
) -> list[str]:
    if name == "getTruncateTableStatement":
        return (await Emptying.of(work, database, table, subject.emptied_later)).statements()
    located = await locate(database, table.name)
    if name == "getAnalyzeTableStatement":
        return [statements.analyze_table(database, located)]
    columns = await statements.columns_of(database, located)
    if name == "getAnalyzeStatement":
        assert subject.index
        return [statements.analyze_index(database, located, columns, *subject.index)]
    # Only what is left to do, so that the block can be repeated.
    stored = await indexes_of(database, located)
    indexes = dict([subject.index]) if subject.index else statements.declared_indexes(database, table.design)
    if name == "getCreateIndexStatement":
        missing = [each for each in indexes.items() if each[0] not in stored]
        return [statements.create_index(database, located, columns, *each) for each in missing]
    return [
        statements.drop_index(database, located, stored[own].name)
        for own, index in indexes.items()
        if own in stored and (subject.index or index.is_dropped(full=work.full))
    ]


async def _table_name(database: Database, table: TaskTable) -> Answer:
    located: Located = await located_or_new(database, table.name)
    schema = f"{database.quote(located.schema)}." if located.schema and has_schema(table.name) else ""
    return Answer(located.relation, database.quote(located.relation), schema)


def _name(database: Database, name: str | None) -> Answer:
    return Answer(folded(name, database.rules), quoted(name, database.rules)) if name else _pasted("")


def _pasted(sql: str) -> Answer:
    return Answer(sql, sql)
