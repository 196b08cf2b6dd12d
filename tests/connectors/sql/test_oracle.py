"""What can be shown without an Oracle server."""

import socket
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
import sqlglot

from connectors.sql import oracle_catalog
from connectors.sql.oracle import Oracle
from connectors.sql.oracle_dialect import ORACLE, explain
from runtime.contracts.database import PARAM
from runtime.engine.ledger import MIGRATIONS
from runtime.errors import DuplicateKeyError, OutageError, RefusedError, WshError
from runtime.model.types import BIGINT, STRING


def test_a_url_becomes_the_drivers_arguments(tmp_path):
    oracledb = pytest.importorskip("oracledb")
    arguments = Oracle.read("oracle://etl:p%40ss@db/sales.example?protocol=tcps").driver_arguments(tmp_path)
    given = oracledb.ConnectParams(**arguments)
    assert (given.host, given.port, given.service_name, given.protocol) == (
        "db",
        1521,
        "sales.example",
        "tcps",
    )
    assert (given.user, arguments["password"]) == ("etl", "p@ss")


@pytest.mark.parametrize(
    "url",
    ["u:hunter2@db", "u:hunter2@db/a?sid=b", "u:hunter2/x@db/a", "u:1/hunter2@db/a", "u:p@db/a?hunter2=1"],
)
def test_a_bad_url_is_refused_and_not_repeated(url, tmp_path):
    with pytest.raises(WshError) as caught:
        Oracle.read(f"oracle://{url}").driver_arguments(tmp_path)
    assert "hunter2" not in str(caught.value)


async def test_a_server_that_is_down_is_an_outage(tmp_path):
    pytest.importorskip("oracledb")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(OutageError, match=r"Oracle at 127\.0\.0\.1") as caught:
            await Oracle.read(f"oracle://u:hunter2@127.0.0.1:{deaf.getsockname()[1]}/a").connect(
                tmp_path, UTC
            )
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("number", "wanted"),
    [
        (1, DuplicateKeyError),
        (1400, RefusedError),
        (20001, RefusedError),
        (60, OutageError),
        (3113, OutageError),
        (942, WshError),
    ],
)
def test_sorts_the_drivers_errors(number, wanted):
    error = pytest.importorskip("oracledb.errors")._Error(f"ORA-{number:05}: cause", code=number)
    assert type(explain(error.full_code, error.code, error.message, "Oracle")) is wanted


def test_its_sql_parses():
    queries = [getattr(oracle_catalog, name) for name in ("NEIGHBOURS", "COLUMNS", "KEYS", "ARGUMENTS")]
    queries += [oracle_catalog.FIND.format("'TABLE'"), ORACLE.limited("SELECT a FROM t ORDER BY a", 8)]
    for sql in (*queries, *map(ORACLE.own_table, MIGRATIONS[0])):
        assert sqlglot.parse_one(sql.replace(PARAM, ":a"), "oracle").key in ("select", "create")


def test_calls_the_overload_that_fits():
    rows = [
        (1, "F", None, 0, "OUT", "NUMBER", "N"),
        (1, "F", "A", 1, "IN", "NUMBER", "N"),
        (1, "F", "B", 2, "IN", "DATE", "Y"),
        (1, "F", "C", 3, "OUT", "CLOB", "N"),
        (2, "F", "A", 1, "IN/OUT", "VARCHAR2", "N"),
    ]
    function, procedure = (oracle_catalog.choose_overload("f", rows, [each], "") for each in (BIGINT, STRING))
    assert (function.sql.replace(PARAM, "?"), function.outputs) == (
        'BEGIN ? := f("A" => ?, "C" => ?); END;',
        ("", "C"),
    )
    assert procedure.slots == (("VARCHAR2", True, True),)
    with pytest.raises(WshError, match=r"takes \(NUMBER, DATE\) or \(VARCHAR2\)"):
        oracle_catalog.choose_overload("f", rows, [], "")


def test_no_digit_or_zone_is_lost_silently():
    oracledb = pytest.importorskip("oracledb")
    from connectors.sql.oracle_values import bind_type, plain_rows

    def column(type_code, precision=0, scale=0):
        return SimpleNamespace(name="C", type_code=type_code, precision=precision, scale=scale)

    moment = datetime(2026, 1, 1, microsecond=1)
    assert bind_type([None, moment]) is oracledb.DB_TYPE_TIMESTAMP
    numbers = [column(oracledb.DB_TYPE_NUMBER, 10), column(oracledb.DB_TYPE_NUMBER, 0, -127)]
    assert list(map(type, plain_rows(numbers, [(Decimal(1), Decimal(1))])[0])) == [int, Decimal]
    with pytest.raises(WshError, match="AT LOCAL"):
        plain_rows([column(oracledb.DB_TYPE_TIMESTAMP_TZ)], [])
    with pytest.raises(RefusedError, match="fraction"):
        oracle_catalog.table_column("C", "DATE").encode(moment)
