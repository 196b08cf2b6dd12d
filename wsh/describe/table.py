"""A definition from a database's catalog."""

from connectors.sql.table_names import split_table_name
from runtime.model.project import Project
from runtime.model.types import MAX_DECIMAL_DIGITS, STRING, Kind
from wsh.databases import connected
from wsh.describe.definition import Definition


async def describe_table(project: Project, connection: str, name: str) -> Definition:
    async with connected(project, connection) as database:
        table = await database.describe(name)
    definition = Definition(split_table_name(name)[1], {"connection": connection, "table": name})
    for column in table.columns:
        type_ = column.type
        if type_.kind is Kind.ANY:
            type_, definition.remarks[column.name] = STRING, "the table declares no type"
        elif type_.kind is Kind.DECIMAL and (type_.precision or 0) > MAX_DECIMAL_DIGITS:
            type_ = type_.unbounded
        definition.columns[column.name] = type_
    return definition
