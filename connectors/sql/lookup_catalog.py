"""What a lookup must know of a table beyond its columns' types."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from connectors.sql.dbapi_tables import CatalogTable
from connectors.sql.postgres_catalog import declared_types
from connectors.sql.roundings import Rounding, canonical_uuid, single_precision, unpadded
from runtime.contracts.database import PARAM, Database, TableColumn, TableInfo, bind
from runtime.expressions.casts import converter
from runtime.expressions.settings import Settings
from runtime.model.types import ANY

_IS_PLAIN = {
    "sqlite": """SELECT 1 FROM sqlite_master WHERE type = 'table' AND '"' || name || '"' = ?""",
    "postgres": "SELECT 1 FROM pg_class WHERE oid = to_regclass(?) AND relkind = 'r'"
    " AND NOT (relhassubclass OR relispartition)",
    "mysql": "SELECT 1 FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND engine = 'InnoDB'"
    " AND table_schema = DATABASE() AND CONCAT('`', table_schema, '`.`', table_name, '`') = BINARY ?",
}
_POSTGRES_EPOCH = datetime(2000, 1, 1)


async def may_read(database: Database, sql: str, tables: set[str]) -> bool:
    """Whether a query may read one of `tables`. Through a view or an unknown function it may read any."""
    import sqlglot
    from sqlglot import exp

    if database.dialect not in _IS_PLAIN:
        return True
    try:
        query = sqlglot.parse_one(sql.replace(PARAM, "NULL"), dialect=database.dialect)
    except sqlglot.errors.SqlglotError:
        return True
    if query.find(exp.Anonymous):
        return True
    defined = {each.alias.casefold() for each in query.find_all(exp.CTE)}
    for each in query.find_all(exp.Table):
        name = ".".join(database.quote(part) for part in (each.db, each.name) if part)
        if await database.has_table(name):
            name = (await database.describe(name)).name
            if name in tables or not await is_plain(database, name):
                return True
        elif each.name.casefold() not in defined:
            return True
    return False


async def is_plain(database: Database, table: str) -> bool:
    """Whether it is known to be no view, and to share no rows with another table."""
    query = _IS_PLAIN.get(database.dialect)
    return bool(query and await database.fetch(bind(query), table))


async def stored_form(
    database: Database, table: TableInfo, column: TableColumn, settings: Settings
) -> Callable[[Any], Any]:
    """What a value would be when written to the column and read back."""
    convert = converter(ANY, column.type, replace(settings, repairs=Counter()))  # The target counts repairs.
    change = table.roundings.get(column.name) if isinstance(table, CatalogTable) else None
    if change is None and database.dialect == "postgres":
        change = _postgres_change((await declared_types(database, table))[column.name])
    if change is None:
        return convert
    return lambda value: None if value is None else change(convert(value))


def _postgres_change(declared: str) -> Rounding | None:
    if declared == "real":
        return single_precision
    if declared == "uuid":
        return canonical_uuid
    if declared.startswith("character("):
        return unpadded
    if rounded := re.match(r"timestamp\((\d)\)", declared):
        unit = timedelta(microseconds=10 ** (6 - int(rounded[1])))

        def round_time(value: datetime) -> datetime:
            """Half away from PostgreSQL's epoch, as it rounds."""
            distance = (abs(value - _POSTGRES_EPOCH) + unit / 2) // unit * unit
            return _POSTGRES_EPOCH + (distance if value >= _POSTGRES_EPOCH else -distance)

        return round_time
    return None
