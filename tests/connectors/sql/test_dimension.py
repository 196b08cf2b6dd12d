import random
from datetime import datetime, timedelta

import pytest

from connectors.sql.dimension import cache, overflow
from runtime.errors import WshError

TABLE = (
    "CREATE TABLE dim (sk BIGINT PRIMARY KEY, a INTEGER, b INTEGER, city VARCHAR(5), phone VARCHAR(5),"
    " name VARCHAR(5), old_name VARCHAR(5), renamed TIMESTAMP, since TIMESTAMP, until TIMESTAMP,"
    " live CHAR(1), nr INTEGER)",
    "CREATE UNIQUE INDEX one_current ON dim (a, b) WHERE live = 'Y'",
    "CREATE TABLE facts (n INTEGER CHECK (n >= 0), sk BIGINT REFERENCES dim, dimensionaction VARCHAR(9))",
)
FIELDS = ("n", "a", "b", "city", "phone", "name", "at", "gone")
COLUMNS = (
    "{n: integer, a: integer, b: integer, city: string(9), phone: string(5), name: string(5), at: datetime,"
    " gone: integer}"
)
FILE = f"- {{source: s, file: in.csv, columns: {COLUMNS}}}\n"
FEED = f"- {{source: s, connection: events, topic: t, format: json, columns: {COLUMNS}}}\n"
STEP = "- {{dimension: d, connection: dwh, table: dim, key: [a, b], surrogate_key: sk, {}}}\n"
FULL = (
    "type1: phone, type2: city, type3: {name: {previous: old_name, changed_at: renamed}}, effective_from: since,"
    " effective_to: until, current: live, version: nr, effective_time: at, delete_when: gone"
)
FACTS = "- {target: facts, connection: dwh, table: facts, columns: [n, sk, DimensionAction]}\n"
VERSIONS = (
    "SELECT sk, a, b, city, phone, name, old_name, renamed, since, until, live, nr FROM dim ORDER BY sk"
)


def day(number):
    return datetime(2026, 1, 1) + timedelta(days=number)


def event(n, city, at=0, *, a=1, b=1, phone=None, name=None, gone=0):
    return dict(zip(FIELDS, (n, a, b, city, phone, name, day(at), gone), strict=True))


async def load(project, events, options=FULL, session=""):
    lines = (",".join("" if value is None else str(value) for value in each.values()) for each in events)
    project.write("in.csv", "\n".join([",".join(FIELDS), *lines]) + "\n")
    project.define(FILE + STEP.format(options) + FACTS, session=session)
    return await project.run()


async def stream(project, events, options=FULL, session=""):
    project.publish(*({**each, "at": each["at"].isoformat()} for each in events))
    project.define(FEED + STEP.format(options) + FACTS, session=session)
    return await project.run()


@pytest.fixture
async def dwh(warehouse):
    await warehouse.sql(*TABLE)
    return warehouse


class Model:
    """Scans a list of rows for every event."""

    def __init__(self):
        self.rows, self.facts = [], []

    def take(self, e):
        if e["n"] >= 0 and (outcome := self.outcome(e)):
            self.facts.append((e["n"], *outcome))

    def outcome(self, e):
        own = [row for row in self.rows if (row["a"], row["b"]) == (e["a"], e["b"])]
        live = next((row for row in own if row["live"] == "Y"), None)
        at = e["at"]
        if any(at < (row["until"] or row["since"]) for row in own):
            held = next((row for row in own if row["since"] < at < (row["until"] or datetime.max)), None)
            if e["gone"]:
                return None if held else (None, "unchanged")
            return (held["sk"], "unchanged") if held and held["city"] == e["city"] else None
        if e["gone"]:
            if live:
                live.update(until=at, live="N")
            return (live["sk"], "retired") if live else (None, "unchanged")
        before = [dict(row) for row in own]
        for row in own:
            row["phone"] = e["phone"]
            if row["name"] != e["name"] and at >= (row["renamed"] or at):
                row.update(old_name=row["name"], name=e["name"], renamed=at)
        if live and live["city"] == e["city"]:
            return live["sk"], "unchanged" if before == own else "updated"
        if live:
            live.update(until=at, live="N")
        row = {"sk": len(self.rows) + 1} | {name: e[name] for name in ("a", "b", "city", "phone")}
        first = {"name": e["name"], "old_name": None, "renamed": None}
        row |= {name: (own[0] if own else first)[name] for name in first}
        self.rows.append(row | {"since": at, "until": None, "live": "Y", "nr": len(own) + 1})
        return row["sk"], "changed" if live else "returned" if own else "new"


def random_events(seed, count):
    """No two share a time. Some are late, and the facts table refuses some."""
    chance = random.Random(seed)
    for n in range(1, count + 1):
        a, b = chance.choice([(1, 23), (12, 3), (None, 3), (3, None), (None, None), (n, 0)])
        yield event(
            -n if chance.random() < 0.04 else n,
            chance.choice(["x", "x", "y", None]),
            n - (chance.randrange(25) + n / 1024 if chance.random() < 0.15 else 0),
            a=a,
            b=b,
            phone=chance.choice(["1", "1", "1", None]),
            name=chance.choice(["p", "p", "p", "q", None]),
            gone=int(chance.random() < 0.15),
        )


@pytest.mark.parametrize(("run", "size"), [(stream, 1), (stream, 7), (stream, 10_000), (load, 10_000)])
async def test_it_agrees_with_a_naive_model(dwh, run, size):
    events, model = list(random_events(size + (run is load), 120)), Model()
    for part in (events[:50], events[50:]):
        await run(dwh, part, session="max_errors: unlimited" if run is load else f"batch_size: {size}")
    for each in events:
        model.take(each)
    assert await dwh.rows(VERSIONS) == [tuple(row.values()) for row in model.rows]
    assert await dwh.rows("SELECT * FROM facts ORDER BY n") == model.facts
    assert len({fact[2] for fact in model.facts}) == 6


@pytest.mark.parametrize(("run", "memory"), [(stream, "1KB"), (stream, "12KB"), (load, "4KB")])
async def test_a_table_that_outgrows_its_memory_gives_the_same(scratch, monkeypatch, run, memory):
    monkeypatch.setattr(cache, "BATCH_ROWS", 3)
    monkeypatch.setattr(overflow, "_CHANGES_A_WEIGHING", 2)
    monkeypatch.setattr(overflow, "hash", lambda key: hash(key) % 7, raising=False)
    await scratch.sql(*TABLE)
    events, model = list(random_events(len(memory) + (run is load), 150)), Model()
    for part in (events[:50], events[50:100], events[100:]):
        session = "max_errors: unlimited" if run is load else "batch_size: 7"
        await run(scratch, part, f"{FULL}, memory: {memory}", session)
    for each in events:
        model.take(each)
    assert await scratch.rows(VERSIONS) == [tuple(row.values()) for row in model.rows]
    assert await scratch.rows("SELECT * FROM facts ORDER BY n") == model.facts


@pytest.mark.parametrize("events_a_day", [1, 9])
async def test_a_rerun_adds_no_version_even_where_changes_share_a_time(dwh, events_a_day):
    events = [
        each | {"n": n, "at": day(n // events_a_day)}
        for n, each in enumerate(random_events(events_a_day, 200))
    ]
    await load(dwh, events)
    first = await dwh.rows(VERSIONS)
    await load(dwh, events)
    assert await dwh.rows(VERSIONS) == first
    last = {(each["a"], each["b"]): each for each in events}
    assert {(a, b): city for a, b, city in await dwh.rows("SELECT a, b, city FROM dim WHERE live = 'Y'")} == {
        key: each["city"] for key, each in last.items() if not each["gone"]
    }


@pytest.mark.parametrize(
    ("cities", "versions"), [("-x y", 2), ("x -x y", 3), ("x yx", 2), ("x xy", 2), ("xy-", 2)]
)
async def test_ties_can_be_rerun(scratch, cities, versions):
    """Each word is a day, and a dash is a delete."""
    await scratch.sql(*TABLE)
    events = [
        event(0, city, at, gone=int(city == "-")) for at, word in enumerate(cities.split()) for city in word
    ]
    await load(scratch, events)
    first = await scratch.rows(VERSIONS)
    await load(scratch, events)
    assert (await scratch.rows(VERSIONS), len(first)) == (first, versions)


async def test_a_late_change_is_a_row_error(dwh):
    await load(dwh, [event(1, "x", 1), event(2, "y", 5)])
    with pytest.raises(
        WshError, match=r"line 2.*key 1, 1 takes effect at 2026-01-04.*last change at 2026-01-06"
    ):
        await load(dwh, [event(3, "y", 3)])
    with pytest.raises(WshError, match="d: city: "):
        await load(dwh, [event(3, "too long", 6)])
    assert await dwh.rows("SELECT count(*) FROM dim") == [(2,)]


@pytest.mark.parametrize("run", [load, stream])
async def test_the_default_time_is_the_clocks_and_ranges_meet(dwh, run):
    options = "type2: city, effective_from: since, effective_to: until, open_end: 9999-12-31"
    await run(dwh, [event(1, "x"), event(2, "y"), event(3, "x")], options)
    assert (await run(dwh, [event(4, "x")], options)).written["d"] == 0
    since, until = zip(*await dwh.rows("SELECT since, until FROM dim ORDER BY sk"), strict=True)
    assert until == (*since[1:], datetime(9999, 12, 31))
    assert len(set(since)) == (1 if run is load else 3)
    assert await dwh.rows("SELECT sk FROM facts ORDER BY n") == [(1,), (2,), (3,), (3,)]


@pytest.mark.parametrize(
    "history", ["", "version: nr", "current: live, current_values: [C, H]", "effective_from: since"]
)
async def test_each_history_column_is_optional(dwh, history):
    for events in ([event(1, "x"), event(2, "y")], [event(3, "y", phone="5"), event(4, "x", phone="5")]):
        await load(dwh, events, f"type1: phone, type2: city, {history}")
    assert await dwh.rows("SELECT city, phone FROM dim ORDER BY sk") == [("x", "5"), ("y", "5"), ("x", "5")]
    assert await dwh.rows("SELECT sk FROM facts ORDER BY n") == [(1,), (2,), (2,), (3,)]


async def test_a_value_that_the_table_rounds_is_no_change(warehouse):
    await warehouse.sql(
        "CREATE TABLE dim (sk NUMERIC PRIMARY KEY, code CHAR(5), amount NUMERIC(6,2), rate REAL, at TIMESTAMP(0),"
        " id UUID, doc JSONB, live BOOLEAN, since DATE)"
    )
    warehouse.write(
        "in.csv",
        'code,amount,rate,at,id,doc\nab,1.005,0.1,2026-01-01 10:00:00.7,A0EEBC999C0B4EF8BB6D6BB9BD380A11,"[1,2]"\n',
    )
    warehouse.define("""
        - source: s
          file: in.csv
          columns: {code: string, amount: decimal, rate: double, at: datetime, id: string, doc: string}
        - {dimension: d, connection: dwh, table: dim, key: code, surrogate_key: sk,
           type2: [amount, rate, at, id, doc], current: live, effective_from: since}
    """)
    assert [(await warehouse.run()).written["d"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("memory", ["1MB", "1"])
async def test_a_table_with_two_current_rows_for_a_key_is_refused(scratch, monkeypatch, memory):
    monkeypatch.setattr(cache, "BATCH_ROWS", 1)
    await scratch.sql(
        TABLE[0], TABLE[2], "INSERT INTO dim (sk, a, b, live) VALUES (1, 1, 1, 'Y'), (2, 1, 1, 'Y')"
    )
    with pytest.raises(WshError, match="the key 1, 1 has 2 current rows"):
        await load(scratch, [event(1, "x")], f"{FULL}, memory: {memory}")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("type1: city, type2: city", "column 'city' has two roles"),
        ("type1: town", "unknown port 'town'"),
        ("delete_when: gone", "`delete_when` needs `effective_to` or `current`"),
        ("type2: city, effective_time: at", "`effective_time` needs `effective_from`"),
        ("effective_to: until, open_end: never", "'never' is no time"),
    ],
)
def test_check_finds_options_that_cannot_work(scratch, options, problem):
    scratch.define(FILE + STEP.format(options))
    [found] = scratch.problems()
    assert problem in found
