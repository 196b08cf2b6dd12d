import asyncio
import random
import traceback
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest

from connectors.sql import postgres_database, postgres_session
from runtime.contracts.database import bind
from runtime.errors import OutageError, RefusedError, WshError
from tests.connectors.relay import Relay


@pytest.fixture
async def db(connect, postgres_url):
    database = await connect(postgres_url)
    await database.execute("CREATE TABLE p (id int PRIMARY KEY)")
    return database


@pytest.fixture
async def relay(postgres_url):
    server = urlsplit(postgres_url)
    async with Relay(server.hostname, server.port) as relay:
        relay.url = postgres_url.replace(f":{server.port}/", f":{relay.port}/")
        yield relay


async def test_other_types_come_back(db, load):
    await db.execute("""
        CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN cash AS numeric(9,2); CREATE DOMAIN fee AS cash;
        CREATE DOMAIN flag AS boolean""")
    copied = {
        "fee": ("decimal(9,2)", Decimal("1.50")),
        "flag": ("smallint", 1),
        "char(5)": ("string(5)", "ab"),
        "mood": ("string", "ok"),
        "uuid": ("string", "00000000-0000-0000-0000-00000000000a"),
        "jsonb": ("string", '{"a": 1}'),
        "json": ("string", '{"a":1}'),
    }
    inserted = {
        "time": ("string", "10:11:12"),
        "interval": ("string", "1 mon 2 days"),
        "inet": ("string", "127.0.0.1"),
        "macaddr": ("string", "08:00:2b:01:02:03"),
        "int[]": ("string", "[1, null]"),
    }
    for name, cases in {"copied": copied, "inserted": copied | inserted}.items():
        await db.execute(f"CREATE TABLE {name} ({', '.join(f'c{n} {kind}' for n, kind in enumerate(cases))})")
        types, row = zip(*cases.values(), strict=True)
        await load(db, name, (None,) * len(row), row)
        assert tuple(str(column.type) for column in (await db.describe(name)).columns) == types
        assert await db.fetch(f"SELECT * FROM {name}") == [(None,) * len(row), row]


@pytest.mark.parametrize("zone", [ZoneInfo("Asia/Kolkata"), timezone(timedelta(hours=5.5))])
async def test_zoned_times_go_through_the_project_zone(connect, postgres_url, load, zone):
    db = await connect(postgres_url, zone)
    await db.execute("CREATE TABLE t (v timestamptz)")
    noon = datetime(2024, 6, 1, 12)
    await load(db, "t", (noon,), (None,))
    found = await db.fetch(bind("SELECT v, v AT TIME ZONE 'UTC' FROM t WHERE v = ?"), noon)
    assert found == [(noon, datetime(2024, 6, 1, 6, 30))]


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("text", "a\0b"),
        ("uuid", "nope"),
        ("jsonb", "{"),
        ("boolean", 2),
        ("real", 1e300),
        ("date", datetime(2024, 1, 1, 9)),
        ("time", "25:61"),
        ("int[]", '["a"]'),
        ("int[]", "{1}"),
        ("int REFERENCES p DEFERRABLE INITIALLY DEFERRED", 1),
    ],
)
async def test_bad_values_are_refused_at_once(db, load, declared, value):
    await db.execute(f"CREATE TABLE t (v {declared})")
    await db.begin()
    with pytest.raises(RefusedError):
        await load(db, "t", (value,))


async def test_writes_through_a_view_and_prefers_the_exact_name(db, load):
    await db.execute('CREATE VIEW "P" AS SELECT id AS shown FROM p')
    await load(db, "P", (1,))
    assert await db.fetch("SELECT * FROM p") == [(1,)]
    assert [(await db.describe(name)).columns[0].name for name in "Pp"] == ["shown", "id"]


@pytest.mark.parametrize(
    ("state", "error"),
    [("P0001", RefusedError), ("42501", WshError)]
    + [(state, OutageError) for state in ("40P01", "40001", "53100", "53300", "25006", "57P01")],
)
async def test_errors_are_sorted_by_sqlstate(db, state, error):
    with pytest.raises(error, match="because") as caught:
        await db.execute(f"DO $$ BEGIN RAISE 'because' USING ERRCODE = '{state}'; END $$")
    assert type(caught.value) is error


async def test_a_commit_that_rolled_back_raises(db, load):
    await db.begin()
    with pytest.raises(RefusedError):
        await load(db, "p", (1,), (1,))
    with pytest.raises(WshError, match="rolled back"):
        await db.commit()


async def test_a_stale_statement_is_an_outage_and_the_retry_works(db):
    await db.fetch("SELECT * FROM p")
    await db.execute("ALTER TABLE p ADD extra int")
    await db.begin()
    with pytest.raises(OutageError):
        await db.fetch("SELECT * FROM p")
    await db.rollback()
    assert await db.fetch("SELECT * FROM p") == []


async def test_a_lost_server_is_an_outage(db, connect, relay):
    far = await connect(relay.url)
    table = await far.describe("p")
    await far.begin()
    relay.cut()
    for call in (far.insert(table, table.columns, [(1,)]), far.commit(), connect(relay.url)):
        with pytest.raises(OutageError):
            await call


async def test_a_frozen_server_hangs_neither_connect_nor_close(db, connect, relay, monkeypatch):
    far = await connect(relay.url)
    assert await far.try_lock("a")
    monkeypatch.setattr(postgres_session, "CONNECT_SECONDS", 0.2)
    monkeypatch.setattr(postgres_database, "CLOSE_SECONDS", 0.2)
    relay.frozen = True
    with pytest.raises(OutageError, match="did not answer"):
        await connect(relay.url)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(far.fetch("SELECT 1"), 0.05)
    async with asyncio.timeout(10):
        await far.close()
        while not await db.try_lock("a"):  # noqa: ASYNC110 - the server ends the session in its own time
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2/x", "x@hunter2", "hunter2#x", "hunter2?x", "[hunter2]"]
)
async def test_a_wrong_password_is_not_retried_or_shown(connect, postgres_url, password):
    url = postgres_url.replace(urlsplit(postgres_url).password, password)
    with pytest.raises(WshError, match="password") as caught:
        await connect(url)
    assert type(caught.value) is WshError
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


async def test_savepoints_in_any_order_undo_just_their_own_rows(db):
    draw, rows, marks = random.Random(1).randrange, [], []
    await db.begin()
    for number in range(400):
        match draw(6):
            case 0 | 1:
                await db.savepoint()
                marks.append(len(rows))
            case 2 if marks:
                await db.release_savepoint()
                marks.pop()
            case 3 if marks:
                with pytest.raises(RefusedError):
                    await db.execute("INSERT INTO p VALUES (NULL)")
                await db.rollback_savepoint()
                del rows[marks.pop() :]
            case 4 if not marks:
                await db.commit()
                await db.begin()
        await db.execute(bind("INSERT INTO p VALUES (?)"), number)
        rows.append((number,))
    await db.commit()
    assert await db.fetch("SELECT id FROM p ORDER BY id") == rows


@pytest.mark.parametrize("count", [1, 2], ids=["insert", "copy"])
async def test_a_value_that_cannot_be_encoded_names_its_table(db, count):
    await db.execute("CREATE TABLE flags (up boolean)")
    table = await db.describe("flags")
    with pytest.raises(RefusedError, match=r'"flags" cannot hold a value: a boolean is 1 or 0, not 2$'):
        await db.insert(table, table.columns, [(2,)] * count)
