"""Writes CREATE TABLE statements, and runs them where the table is missing."""

import re
from collections.abc import Sequence

from connectors.sql.table_names import split_table_name
from runtime.contracts.database import Database, bind
from runtime.contracts.dialect import Dialect
from runtime.errors import WshError
from runtime.model.project import Project
from runtime.model.types import STRING, DataType, Kind
from wsh.databases import connected
from wsh.ddl.sketch import Sketch

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_$#]*")
_FOLDED = {"postgres": str.lower, "oracle": str.upper}
# Most databases cannot index text of any length.
_KEY_TEXT = DataType(Kind.STRING, 255)
UNDECLARED_TEXT = DataType(Kind.STRING, 1000)


def create_table(table: Sketch, dialect: Dialect, constraints: Sequence[str] = ()) -> str:
    key = {name.casefold() for name in table.key}
    required = key | {name.casefold() for name in table.required}
    lines = []
    for name, known in table.columns.items():
        type_ = known or UNDECLARED_TEXT
        type_ = _KEY_TEXT if name.casefold() in key and (known or STRING) == STRING else type_
        lines.append(
            f"{quoted(name, dialect)} {dialect.type_name(type_)}"
            + " NOT NULL" * (name.casefold() in required)
        )
    if key:
        columns = (quoted(table.columns.spelling(name), dialect) for name in table.key)
        lines.append(f"PRIMARY KEY ({', '.join(columns)})")
    body = ",\n  ".join([*lines, *constraints])
    return f"CREATE TABLE {_table_name(table.name, dialect)} (\n  {body}\n)"


async def create_missing(project: Project, connection: str, tables: list[Sketch]) -> list[tuple[str, bool]]:
    """For each table: its statement, and whether that was run."""
    outcomes = []
    async with connected(project, connection) as database:
        for table in tables:
            statement, missing = create_table(table, database.rules), not await database.has_table(table.name)
            if missing:
                try:
                    for each in (*await missing_schema(database, table.name), statement):
                        await database.execute(each)
                except WshError as error:
                    raise type(error)(f"connection '{connection}': creating {table.name}: {error}") from None
            outcomes.append((statement, missing))
    return outcomes


async def missing_schema(database: Database, table: str) -> list[str]:
    """The statement that creates it. Elsewhere a schema is a user or a whole database, and not ours to create."""
    schema = stored_name(table, database.rules)[0]
    if schema and database.dialect == "postgres":
        name = database.quote(schema)
        # IF NOT EXISTS would need the right to create one even where it exists.
        if await database.fetch(bind("SELECT 1 WHERE to_regnamespace(?::text) IS NULL"), name):
            return [f"CREATE SCHEMA {name}"]
    return []


def _table_name(written: str, dialect: Dialect) -> str:
    return ".".join(dialect.quote(each) for each in stored_name(written, dialect) if each)


def stored_name(written: str, dialect: Dialect) -> tuple[str, str]:
    """The schema, if one is given, and the name that a new table gets."""
    schema, name = split_table_name(written)
    if dialect.name == "sqlite" and schema and schema.lower() != "main":
        return "", f"{schema}.{name}"  # It has no schemas, and a step finds the table by this name.
    schema, name = (
        each if f'"{each}"' in written else folded(each, dialect) for each in (schema or "", name)
    )
    return schema, name


def storage(tablespace: str | None, dialect: Dialect) -> str:
    """The clause that puts a table or an index there, where the dialect has one."""
    word = {"postgres": "TABLESPACE", "oracle": "TABLESPACE", "tsql": "ON"}.get(dialect.name)
    return f" {word} {quoted(tablespace, dialect)}" if tablespace and word else ""


def quoted(name: str, dialect: Dialect) -> str:
    return dialect.quote(folded(name, dialect))


def folded(name: str, dialect: Dialect) -> str:
    """In the case that the database gives a name without quotes, so that SQL finds it either way."""
    return _FOLDED.get(dialect.name, str)(name) if _PLAIN.fullmatch(name) else name
