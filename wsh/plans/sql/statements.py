"""The statements for indexes and statistics, in each dialect."""

from collections.abc import Iterable

from runtime.contracts.database import Database
from runtime.errors import WshError
from runtime.model.names import Names
from runtime.model.problems import unknown
from wsh.ddl.statements import quoted, storage
from wsh.plans.sql.catalog import Located, is_among
from wsh.plans.sql.definitions import IndexDesign, TableDesign


def declared_indexes(database: Database, table: TableDesign | None) -> dict[str, IndexDesign]:
    """Those that belong on this database."""
    if table is None or table.type == "source":
        return {}
    return {str(name): each for name, each in table.indexes.items() if is_among(database, each.databases)}


async def columns_of(database: Database, table: Located) -> Names[str]:
    """The SQL for each column."""
    columns = (await database.describe(table.name)).columns
    return Names((each.name, database.quote(each.name)) for each in columns)


def listed(names: Iterable[str], columns: Names[str]) -> str:
    # SQLite would take a quoted name that is no column for a constant, and index that.
    for name in (names := list(names)):
        if name not in columns:
            raise WshError(
                f"{unknown('column', name, columns)} (`wsh plan create-tables` adds declared columns)"
            )
    return ", ".join(columns[name] for name in names)


def create_index(
    database: Database, table: Located, columns: Names[str], name: str, index: IndexDesign
) -> str:
    dialect, kind = database.dialect, index.kind
    words = ["CREATE", "UNIQUE" * index.unique]
    if (dialect, kind) in (("oracle", "bitmap"), ("tsql", "clustered")):
        words.append(str(kind).upper())
    owner = f"{database.quote(table.schema)}." if dialect == "oracle" and table.schema else ""
    words += ["INDEX", owner + quoted(name, database.rules), "ON", table.sql(database)]
    words.append("USING hash" * ((dialect, kind) == ("postgres", "hash")))
    words.append(f"({listed(index.columns, columns)})")
    if index.include and dialect in ("postgres", "tsql"):
        words.append(f"INCLUDE ({listed(index.include, columns)})")
    return " ".join(filter(None, words)) + storage(index.tablespace, database.rules)


def drop_index(database: Database, table: Located, stored: str) -> str:
    if database.dialect in ("mysql", "tsql"):
        return f"DROP INDEX {database.quote(stored)} ON {table.sql(database)}"
    return f"DROP INDEX {Located(table.schema, stored).sql(database)}"


def analyze_table(database: Database, table: Located) -> str:
    if database.dialect == "oracle":
        return _gather(database, "TABLE", table.schema, database.quote(table.relation))
    if not database.dialect:
        raise WshError("this ODBC database has no usual way to gather statistics; give it an analyze action")
    verb = {"mysql": "ANALYZE TABLE", "tsql": "UPDATE STATISTICS"}.get(database.dialect, "ANALYZE")
    return f"{verb} {table.sql(database)}"


def analyze_index(
    database: Database, table: Located, columns: Names[str], name: str, index: IndexDesign
) -> str:
    match database.dialect:
        case "sqlite":
            return f"ANALYZE {quoted(name, database.rules)}"
        case "oracle":
            return _gather(database, "INDEX", table.schema, quoted(name, database.rules))
        case "postgres":
            return f"{analyze_table(database, table)} ({listed(index.columns, columns)})"
        case "tsql":
            return f"{analyze_table(database, table)} {quoted(name, database.rules)}"
    return analyze_table(database, table)


def _gather(database: Database, what: str, owner: str, name: str) -> str:
    arguments = ", ".join(map(database.constant, (database.quote(owner), name)))
    return f"CALL DBMS_STATS.GATHER_{what}_STATS({arguments})"
