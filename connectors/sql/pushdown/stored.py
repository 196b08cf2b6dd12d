"""How a table's column becomes a port in SQL, and the proof that this cannot be a row error."""

from connectors.sql.postgres import Postgres
from connectors.sql.postgres_catalog import PostgresTable
from connectors.sql.pushdown.values import StaysError, Value, bound_of
from connectors.sql.sqlite import Sqlite
from runtime.contracts.connector import Connector
from runtime.contracts.database import Database, TableColumn, TableInfo
from runtime.errors import OutageError, WshError
from runtime.expressions.casts import fits
from runtime.expressions.numbers import integer_bounds
from runtime.model.types import DataType, Kind

LONGEST_TEXT = 1 << 20
"""For a port with no length, so that `||` is known to stay below the engine's limit."""

_INTEGERS = ("smallint", "integer", "bigint")
_TEXTS = ("text", "character varying", "bpchar", "uuid")
_TIMESTAMP = "timestamp without time zone"
_WRITTEN_AS_IS = (*_INTEGERS, *_TEXTS[:2], _TIMESTAMP, "date", "numeric", "double precision", "bytea")

Reading = tuple[Value, str | None]
"""A port, and a condition that each stored value but NULL must meet, unless its column's type ensures it."""


def postgres_type(table: TableInfo, column: TableColumn) -> str:
    return table.sql_types[column.name] if isinstance(table, PostgresTable) else ""


def read_as(database: Database, sql: str, table: TableInfo, column: TableColumn, port: DataType) -> Reading:
    if database.dialect == "sqlite":
        # The driver parses what a column declared as a decimal or a time holds, even text.
        parsed = port.kind in (Kind.STRING, Kind.BINARY) and column.type.kind in (Kind.DECIMAL, Kind.DATETIME)
        misread = column.type.kind is Kind.DATETIME and port.kind is not Kind.DATETIME
        found = None if parsed or misread else _sqlite(sql, port)
    else:
        found = _postgres(sql, postgres_type(table, column), column.type, port)
    if found is None:
        raise StaysError(f"reading column {column.name} as {port} could be a row error, which SQL would hide")
    return found


def _postgres(sql: str, stored: str, held: DataType, port: DataType) -> Reading | None:
    carried, is_exact = Value(sql, Kind.ANY), stored in (*_INTEGERS, "numeric")
    match port.kind:
        case Kind.INTEGER if stored in (*_INTEGERS, "boolean"):
            sql = f"CAST({sql} AS integer)" if stored == "boolean" else sql
            check = None if fits(held, port) else _in_range(sql, port)
            return Value(sql, port.kind, min(bound_of(held), bound_of(port))), check
        case Kind.STRING if stored in _TEXTS:
            sql, length = f'(CAST({sql} AS text) COLLATE "C")', port.precision or LONGEST_TEXT
            check = None if bound_of(held) <= length else f"length({sql}) <= {length}"
            return Value(sql, port.kind, min(bound_of(held), length)), check
        case Kind.DECIMAL if stored == "numeric" and port.precision and held == port:
            return Value(sql, port.kind, bound_of(port)), f"{sql} <> 'NaN'"
        case Kind.DECIMAL if is_exact and port.precision:
            sql = f"round(CAST({sql} AS numeric), {port.scale})"
            # NaN, which any numeric column may hold, is above every number.
            check = f"abs({sql}) < 1e{port.precision - (port.scale or 0)}"
            return Value(sql, port.kind, bound_of(port)), check
        case Kind.DECIMAL | Kind.DOUBLE if not (port.kind is Kind.DECIMAL and port.precision):
            is_number = is_exact or stored in ("real", "double precision")
            return (carried, f"{sql} BETWEEN -1e300 AND 1e300") if is_number else None
        case Kind.DATETIME if stored in (_TIMESTAMP, "date", "timestamp with time zone"):
            value = (
                Value(f"CAST({sql} AS timestamp)", port.kind) if stored in (_TIMESTAMP, "date") else carried
            )
            return value, f"{sql} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'"
        case Kind.BINARY if stored == "bytea":
            return carried, f"length({sql}) <= {port.precision}" if port.precision else None
    return None


def _sqlite(sql: str, port: DataType) -> Reading | None:
    """A column may hold any value, whatever its declared type."""
    carried = Value(sql, Kind.ANY)
    match port.kind:
        case Kind.INTEGER:
            value = Value(f"CAST({sql} AS INTEGER)", port.kind, bound_of(port))
            return value, f"typeof({sql}) = 'integer' AND {_in_range(value.sql, port)}"
        case Kind.STRING:
            length = port.precision or LONGEST_TEXT
            check = f"typeof({sql}) = 'text' AND length({sql}) <= {length} AND NOT instr({sql}, char(0))"
            return Value(f"CAST({sql} AS TEXT)", port.kind, length), check
        case Kind.DECIMAL | Kind.DOUBLE:
            bounded = port.kind is Kind.DECIMAL and port.precision
            limit = f"{float(bound_of(port)) * (1 - 1e-14)!r}" if bounded else "1e300"
            return carried, f"typeof({sql}) IN ('integer', 'real') AND {sql} BETWEEN -{limit} AND {limit}"
        case Kind.DATETIME:
            second = f"substr({sql}, 1, 19)"
            return carried, (
                f"typeof({sql}) = 'text' AND {second} >= '0001'"
                f" AND {second} IN (date({second}, '+0 days'), datetime({second}, '+0 days'))"
                f" AND (length({sql}) <= 19 OR substr({sql}, 20) GLOB '.{'[0-9]' * 6}')"
            )
        case Kind.BINARY:
            return carried, f"typeof({sql}) = 'blob' AND length({sql}) <= {port.precision or 1 << 31}"
    return None


def _in_range(sql: str, port: DataType) -> str:
    low, high = integer_bounds(port)
    return f"{sql} BETWEEN {low} AND {high}"


async def require_supported(connector: Connector, database: Database) -> None:
    if not isinstance(connector, Postgres | Sqlite):
        raise StaysError("only postgresql: and sqlite: connections take pushed work")
    query = "PRAGMA encoding" if isinstance(connector, Sqlite) else "SHOW server_encoding"
    if (await database.fetch(query))[0][0] not in ("UTF8", "UTF-8"):
        raise StaysError("the database is not in UTF-8, so its text does not sort by code point")


async def require_parsed(database: Database, sql: str) -> None:
    """SQLite's limits on nesting depend on how it was built."""
    if database.dialect == "sqlite":
        try:
            await database.fetch(f"EXPLAIN {sql}")
        except OutageError:
            raise
        except WshError as error:
            raise StaysError(f"the database does not take the SQL: {error}") from None


async def require_plain(database: Database, table: TableInfo, columns: list[TableColumn]) -> None:
    """That one INSERT of many rows does what the engine's bulk path does."""
    if database.dialect == "sqlite":
        definitions = await database.fetch("SELECT type, tbl_name, sql FROM sqlite_master")
        special = any(
            kind in ("trigger", "view") or "CONFLICT" in (sql or "").upper()
            for kind, name, sql in definitions
            if database.quote(name).lower() == table.name.lower()
        )
    else:
        special = not isinstance(table, PostgresTable) or table.entangled or not table.copyable
        for column in columns:
            if (name := postgres_type(table, column)) not in _WRITTEN_AS_IS:
                raise StaysError(f"SQL converts to {name} (column {column.name}) by rules of its own")
    if special or table.name in table.references:
        raise StaysError(f"{table.name} is a view, or has triggers, rules or rows that bear on each other")
