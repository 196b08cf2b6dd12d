"""What can be shown without a SQL Server."""

import struct
from datetime import UTC, datetime

import pytest
import sqlglot

from connectors.sql.odbc_strings import attributes
from connectors.sql.sqlserver import SqlServer
from connectors.sql.sqlserver_dialect import SQL_SERVER
from connectors.sql.sqlserver_routines import PARAMETERS, routine_of
from runtime.contracts.database import PARAM, TableColumn, TableInfo
from runtime.engine.ledger import MIGRATIONS
from runtime.errors import DuplicateKeyError, OutageError, RefusedError, WshError
from runtime.model.types import BINARY, STRING


@pytest.fixture
def driver():
    pytest.importorskip("pyodbc", exc_type=ImportError)
    from connectors.sql import sqlserver_database

    return sqlserver_database


def test_a_password_stays_a_password(tmp_path):
    given = attributes(SqlServer.read("sqlserver://etl:a};Encrypt=no@db/dwh").connection_string(tmp_path))
    assert [given[key] for key in ("server", "pwd", "encrypt")] == ["tcp:db,1433", "a};Encrypt=no", "yes"]
    assert "Trusted_Connection=yes" in SqlServer.read("sqlserver://db/dwh").connection_string(tmp_path)


@pytest.mark.parametrize(
    ("state", "number", "wanted"),
    [
        ("23000", 2627, DuplicateKeyError),
        ("23000", 547, RefusedError),
        ("42000", 51000, RefusedError),
        ("40001", 1205, OutageError),
        ("08S01", 10054, OutageError),
        ("42S02", 208, WshError),
    ],
)
async def test_sorts_the_drivers_errors(driver, state, number, wanted):
    database = driver.SqlServerDatabase("Server=db", UTC)
    failure = database._explain(Exception(state, f"[{state}] [SQL Server]cause ({number}) (SQLExecDirectW)"))
    await database.close()
    assert type(failure) is wanted


async def test_its_sql_parses(driver):
    table = TableInfo("[dbo].[t]", (TableColumn("a]", STRING), TableColumn("b", BINARY)), (), frozenset())
    database = driver.SqlServerDatabase("Server=db", UTC)
    await database.close()
    queries = [PARAMETERS, driver.COLUMN_FACTS, SQL_SERVER.lock_holder, SQL_SERVER.transaction_is_alive]
    queries += [
        database._insert_statement(table, table.columns, 2),
        SQL_SERVER.limited("SELECT a FROM t ORDER BY a", 8),
    ]
    for sql in (*queries, *map(SQL_SERVER.own_table, MIGRATIONS[0])):
        assert sqlglot.parse_one(sql.replace(PARAM, "?"), "tsql").key in ("select", "insert", "create")


def test_calls_a_procedure_and_selects_its_outputs():
    rows = [("dbo", "p", "P", "@a", "nvarchar", 16, 0, 0, 0), ("dbo", "p", "P", "@b", "money", 8, 19, 4, 1)]
    routine = routine_of("p", rows, [STRING], "")
    assert routine.sql.replace(PARAM, "?") == (
        "DECLARE @wsh0 NVARCHAR(MAX) = CAST(? AS NVARCHAR(MAX)); DECLARE @wsh1 DECIMAL(19,4);"
        " EXEC [dbo].[p] @a = @wsh0, @b = @wsh1 OUTPUT; SELECT @wsh1"
    )
    assert ([str(each.type) for each in routine.inputs], routine.outputs) == (["string(8)"], ("b",))


def test_no_offset_or_character_is_lost_silently(driver):
    raw = struct.pack("<6hI2h", 2026, 3, 4, 1, 0, 0, 5000, -3, -30)
    assert driver.zoned_time(raw, UTC) == datetime(2026, 3, 4, 4, 30, 0, 5)
    with pytest.raises(RefusedError, match="NVARCHAR"):
        driver.within_code_page(1252)("Łódź")
