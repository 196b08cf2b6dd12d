"""A dimension step reads its table through SQL, so a test gives it one in a throwaway database."""

from connectors.sql.dimension.cache import DimensionCache
from connectors.sql.dimension.step import Dimension
from runtime.contracts.database import Database, encoded
from runtime.contracts.rows import Row
from runtime.model.types import BIGINT, DATETIME, STRING, DataType


def table_columns(step: Dimension, cache: DimensionCache) -> dict[str, DataType]:
    """In the order of the rows that the step writes."""
    given = list(cache.layout.given)
    former = given[len(given) - len(step.type3) :]
    types = [BIGINT, DATETIME, DATETIME, STRING if step.current_values else BIGINT, BIGINT, *given]
    types += [each for type_ in former for each in (type_, DATETIME)]
    return {str(name): each for name, each in zip(cache.layout.columns, types, strict=True) if name}


async def create_table(database: Database, name: str, columns: dict[str, DataType], rows: list[Row]) -> None:
    declared = (f"{database.quote(each)} {database.rules.type_name(columns[each])}" for each in columns)
    await database.execute(f"CREATE TABLE {database.quote(name)} ({', '.join(declared)})")
    table = await database.describe(name)
    await database.insert(table, table.columns, [encoded(table.columns, row) for row in rows])
