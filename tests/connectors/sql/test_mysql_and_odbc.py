"""MariaDB through its own driver, and PostgreSQL through unixODBC."""

import asyncio
import os
import random
import secrets
import subprocess
import sys
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

from connectors.sql.mysql import MySql
from connectors.sql.odbc import Odbc
from connectors.sql.suite.runner import CHECKS, run_check
from runtime.contracts.changes import Action, Edits, RowStatement
from runtime.contracts.database import Database, bind
from runtime.engine.ledger import Ledger
from runtime.errors import OutageError, RefusedError, WshError
from runtime.model.types import DATETIME, DECIMAL, INTEGER, Kind
from scripts.services.mariadb import MariaDb
from tests.projects import Scratch
from tests.servers import private_server

pytestmark = pytest.mark.xdist_group("mariadb")


@pytest.fixture(scope="module")
def mariadb():
    with private_server(MariaDb) as server:
        yield server


@pytest.fixture
async def mariadb_url(mariadb, tmp_path):
    name = f"t{secrets.token_hex(4)}"
    admin = await MySql.read(mariadb.url).connect(tmp_path, UTC)
    await admin.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    await admin.close()
    return f"{mariadb.url.rpartition('/')[0]}/{name}"


@pytest.fixture
def odbc_url(postgres_url):
    import pyodbc

    if "PostgreSQL Unicode" not in pyodbc.drivers():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("apt-get install odbc-postgresql")
    at = urlsplit(postgres_url)
    return (
        f"odbc:Driver=PostgreSQL Unicode;Server={at.hostname};Port={at.port};Database={at.path[1:]};"
        f"UID={at.username};PWD={at.password}"
    )


@pytest.fixture(params=["mariadb", "odbc"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def connector(url):
    return (Odbc if url.startswith("odbc") else MySql).read(url)


@pytest.fixture
async def connect(tmp_path):
    opened = []

    async def connect(url, **options):
        opened.append(await connector(url).model_copy(update=options).connect(tmp_path, UTC))
        return opened[-1]

    yield connect
    for database in opened:
        await database.close()


async def test_passes_the_suite(url, tmp_path):
    failures = {}
    for check in CHECKS:
        try:
            await run_check(check, connector(url), tmp_path)
        except WshError as error:
            failures[check] = str(error)
    assert not failures, str(failures)


async def test_a_feed_generates_keys_rejects_and_resumes(url, tmp_path):
    project = Scratch(tmp_path, url)
    await project.sql(
        "CREATE TABLE accounts (acct_key BIGINT PRIMARY KEY, acct_nr VARCHAR(16) NOT NULL UNIQUE)",
        "CREATE TABLE cards (id BIGINT NOT NULL, acct_key BIGINT NOT NULL REFERENCES accounts (acct_key),"
        " amount NUMERIC(12,2) CHECK (amount > 0))",
    )
    project.define(
        """
        - {source: s, connection: events, topic: t, format: json,
           columns: {id: bigint, acct_nr: string(16), amount: "decimal(12,2)"}}
        - {lookup: lkp, connection: dwh, table: accounts, cache: dynamic, match: {acct_nr: acct_nr},
           returns: {acct_key: bigint}, generate: acct_key}
        - {target: cards, connection: dwh, table: cards, columns: [id, acct_key, amount]}
        - {filter: new, from: lkp, condition: NewLookupRow = 1}
        - {target: accounts, connection: dwh, table: accounts, columns: [acct_key, acct_nr]}
        """,
        workflow="schedule: continuous",
    )
    for batch in ([(1, "a", "1.10"), (2, "bad", "-1"), (3, "b\\", "2")], [(4, "a", "3"), (5, "c", "4")]):
        project.publish(*({"id": id_, "acct_nr": nr, "amount": amount} for id_, nr, amount in batch))
        await project.run()
    joined = "SELECT id, acct_nr, amount FROM accounts LEFT JOIN cards USING (acct_key) ORDER BY id"
    assert await project.rows(joined) == [(1, "a", Decimal("1.10")), (3, "b\\", 2), (4, "a", 3), (5, "c", 4)]
    assert len(await project.rejects()) == 1


async def test_a_result_outlasts_other_statements_and_may_be_abandoned(url, connect, load):
    db = await connect(url)
    await db.execute("CREATE TABLE t (id INTEGER)")
    await load(db, "t", *((each,) for each in range(200)))
    await db.begin()
    read = 0
    async for rows in db.stream("SELECT a.id FROM t a, t b WHERE b.id < 60 AND a.id >= 0", size=5000):
        read += len(rows)
        await load(db, "t", (1000,))
    async with aclosing(db.stream("SELECT a.id FROM t a, t b, t c, t d", size=1)) as endless:
        await anext(endless)
    await db.commit()
    assert (read, await db.fetch("SELECT COUNT(*) FROM t")) == (12_000, [(203,)])


async def test_a_cancelled_query_stops_and_an_evicted_holder_cannot_commit(url, connect, load):
    db, other = await connect(url), await connect(url)
    await db.execute("CREATE TABLE t (id INTEGER)")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(db.fetch(f"SELECT {'pg_' * url.startswith('odbc')}sleep(3600)"), 0.1)
    assert await db.try_lock("a")
    await db.begin()
    await load(db, "t", (1,))
    await other.evict("a")
    while not await other.try_lock("a"):  # noqa: ASYNC110 - the server ends the session in its own time
        await asyncio.sleep(0.01)
    with pytest.raises(OutageError):
        await db.commit()
    assert await other.fetch("SELECT * FROM t") == []


async def test_sorts_by_code_point_with_null_highest(url, connect, load):
    db, ordered = await connect(url), [("B",), ("a",), ("a ",), ("é",), (None,)]
    await db.execute("CREATE TABLE t (v VARCHAR(9))")
    await load(db, "t", *reversed(ordered))
    for descending in (False, True):
        key = db.rules.sort_key("v", Kind.STRING, descending=descending)
        assert await db.fetch(f"SELECT v FROM t ORDER BY {key}") == ordered[:: -1 if descending else 1]


async def test_a_source_orders_its_rows(url, tmp_path):
    project = Scratch(tmp_path, url)
    await project.sql(
        "CREATE TABLE t (v VARCHAR(9), n VARCHAR(9))",
        "INSERT INTO t VALUES (NULL, '1'), ('a', '9'), ('a', NULL), ('a', '10'), ('B', '2')",
    )
    project.define("""
        - {source: s, connection: dwh, table: t, columns: {v: string, n: integer}, order_by: [v, n desc]}
        - {target: out, file: out.csv}
    """)
    await project.run()
    assert project.lines("out.csv")[1:] == ["B,2", "a,", "a,10", "a,9", ",1"]


async def test_an_unknown_dialect_is_read_but_not_written(odbc_url, connect):
    db = await connect(odbc_url, dialect="standard")
    await db.execute("CREATE TABLE t AS SELECT 1 AS id")
    assert await db.fetch(f"SELECT id FROM {(await db.describe('T')).name}") == [(1,)]
    with pytest.raises(WshError, match="can only read"):
        await Ledger(db, "p", "s").create()


async def test_a_wrong_password_is_no_outage_and_is_not_shown(url, connect):
    password = url.rpartition("PWD=")[2] if url.startswith("odbc") else urlsplit(url).password
    with pytest.raises(WshError, match="check the user and password") as caught:
        await connect(url.replace(password, "mistyped"))
    assert type(caught.value) is WshError
    assert "mistyped" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "driver", "module"),
    [("mysql://u@127.0.0.1/d", "pymysql", "mysql_database"), ("odbc:dwh", "pyodbc", "odbc_database")],
)
async def test_a_missing_driver_names_its_extra(url, driver, module, connect, monkeypatch):
    monkeypatch.setitem(sys.modules, driver, None)
    monkeypatch.delitem(sys.modules, f"connectors.sql.{module}", raising=False)
    with pytest.raises(WshError, match=r"install wsh\["):
        await connect(url)


async def test_changes_in_sets_equal_changes_in_order(mariadb_url, connect):
    db, chance = await connect(mariadb_url), random.Random(5)
    changes = [
        (
            chance.choice([Action.UPDATE, Action.UPSERT, Action.UPSERT, Action.DELETE]),
            (chance.randrange(60), chance.choice([None, "", "é\\'😀"]), Decimal(at) / 100, chance.random()),
        )
        for at in range(400)
    ]
    outcomes = []
    for name, change in (("a", type(db).change), ("b", Database.change)):
        await db.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY, s TEXT, n DECIMAL(9,2), d DOUBLE)")
        update = RowStatement(bind(f"UPDATE {name} SET s = ?, n = ?, d = ? WHERE id = ?"), (1, 2, 3, 0))
        delete = RowStatement(bind(f"DELETE FROM {name} WHERE id = ?"), (0,))
        edits = Edits(("id", "s", "n", "d"), (0,), (update,), delete, overridden=False)
        await db.begin()
        count = await change(db, await db.describe(name), edits, changes)
        outcomes.append((count, await db.fetch(f"SELECT * FROM {name} ORDER BY id")))
        await db.commit()
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("cache", ["live", "static"])
async def test_a_collation_does_not_change_what_a_lookup_finds(mariadb_url, tmp_path, monkeypatch, cache):
    from connectors.sql import mysql_database

    monkeypatch.setattr(mysql_database, "MARIADB", replace(mysql_database.MARIADB, max_in_list=1))
    project = Scratch(tmp_path, mariadb_url)
    await project.sql(
        "CREATE TABLE codes (code VARCHAR(9) CHARACTER SET latin1, n INT)",
        "INSERT INTO codes VALUES ('a', 1), ('É', 2)",
        "CREATE TABLE found (id INT, n INT)",
    )
    project.define(
        f"""
        - {{source: s, connection: events, topic: t, format: json, columns: {{id: integer, code: string}}}}
        - {{lookup: l, connection: dwh, table: codes, cache: {cache}, match: {{code: code}}, returns: {{n: integer}}}}
        - {{target: found, connection: dwh, table: found, columns: [id, n]}}
        """,
        workflow="schedule: continuous",
    )
    project.publish(*({"id": at, "code": code} for at, code in enumerate(["a", "A", "a ", "e", "É", "😀"])))
    await project.run()
    assert await project.rows("SELECT n FROM found ORDER BY id") == [
        (1,),
        (None,),
        (None,),
        (None,),
        (2,),
        (None,),
    ]


async def test_what_could_not_be_rolled_back_is_refused(mariadb_url, tmp_path, connect):
    project = Scratch(tmp_path, mariadb_url)
    await project.sql("CREATE TABLE t (id INT) ENGINE=MyISAM")
    project.write("in.csv", "id\n1\n")
    project.define("""
        - {source: s, file: in.csv, columns: {id: integer}}
        - {target: t, connection: dwh, table: t, columns: [id]}
    """)
    with pytest.raises(WshError, match="MyISAM, cannot roll back"):
        await project.run()
    db = await connect(mariadb_url)
    await db.begin()
    with pytest.raises(WshError, match="TRUNCATE would commit"):
        await db.execute("truncate t")


async def test_a_half_made_ledger_is_finished(mariadb_url, connect):
    db = await connect(mariadb_url)
    await Ledger(db, "p", "s").create()
    await db.execute("DROP TABLE wsh_state")
    await db.execute("DELETE FROM wsh_schema")
    await Ledger(db, "p", "s").create()
    assert await db.has_table("wsh_state")


async def test_a_value_too_large_to_send_is_a_row_error(mariadb_url, connect):
    db = await connect(mariadb_url)
    with pytest.raises(RefusedError, match="max_allowed_packet"):
        await db.fetch(bind("SELECT ?"), "x" * (17 << 20))
    assert await db.fetch(bind("SELECT ?, ?"), "%s\\'\0", 1e-7) == [("%s\\'\0", 1e-7)]


async def test_calls_functions_and_procedures(mariadb_url, connect):
    db = await connect(mariadb_url)
    await db.execute("CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN n * 2")
    await db.execute(
        "CREATE PROCEDURE p (at DATETIME(6), INOUT n DECIMAL(9,2), OUT later DATETIME(6)) BEGIN"
        " IF n < 0 THEN SIGNAL SQLSTATE '45000'; END IF; SET n = n + 1, later = at + INTERVAL 1 DAY; END"
    )
    assert await db.fetch((await db.routine("TWICE", [INTEGER])).sql, 4) == [(8,)]
    routine, at = await db.routine("p", [DATETIME, DECIMAL]), datetime(2024, 1, 1, 0, 0, 0, 7)
    assert routine.outputs == ("n", "later")
    assert await db.fetch(routine.sql, at, Decimal("0.10")) == [(Decimal("1.10"), at.replace(day=2))]
    with pytest.raises(RefusedError):
        await db.fetch(routine.sql, at, Decimal(-1))


@pytest.fixture
def certificate(mariadb):
    """Gives the server a certificate for 127.0.0.1."""
    path = mariadb.directory / "server.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"]
    path.write_bytes(
        subprocess.run(["openssl", "req", "-x509", *subject, *key], capture_output=True, check=True).stdout
    )
    mariadb.restart()
    return str(path)


async def test_tls_is_verified_unless_told_otherwise(mariadb, certificate, connect):
    with pytest.raises(WshError, match="check `tls_ca`") as caught:
        await connect(mariadb.url, tls="verify")
    assert type(caught.value) is WshError
    for options in ({"tls_ca": certificate}, {"tls": "unverified"}):
        [(_, cipher)] = await (await connect(mariadb.url, **options)).fetch("SHOW STATUS LIKE 'Ssl_cipher'")
        assert cipher


async def test_polling_is_refused_where_it_could_miss_rows(url, tmp_path):
    project = Scratch(tmp_path, f'"{url}"')
    await project.sql("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    project.define("""
        - {source: s, connection: dwh, poll: t, columns: {id: integer}}
        - {target: o, file: out.csv}
    """)
    with pytest.raises(WshError, match="could miss rows: only postgresql: and sqlite:"):
        await project.run()


async def test_a_dimension_is_kept_from_a_file(tmp_path, url):
    project = Scratch(tmp_path, url)
    await project.sql("CREATE TABLE dim (sk BIGINT PRIMARY KEY, a INTEGER, b VARCHAR(5))")
    project.define("""
        - {source: s, file: in.csv, columns: {a: integer, b: string(5)}}
        - {dimension: d, connection: dwh, table: dim, key: a, surrogate_key: sk, type1: b}
    """)
    for rows in ("7,x", "7,y\n8,z"):
        project.write("in.csv", f"a,b\n{rows}\n")
        await project.run()
    assert await project.rows("SELECT sk, a, b FROM dim ORDER BY sk") == [(1, 7, "y"), (2, 8, "z")]
