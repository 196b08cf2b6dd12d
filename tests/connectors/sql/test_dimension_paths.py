"""What PostgreSQL does of a dimension's load gives what the engine alone gives."""

import csv
import random
from contextlib import nullcontext
from datetime import datetime, timedelta

import pytest

from connectors.files import reader, records, stretches
from connectors.sql.dimension import sieve
from connectors.sql.postgres_database import PostgresDatabase
from runtime.errors import WshError
from tests.projects import Scratch

TABLES = """
    DROP TABLE IF EXISTS dim, stg;
    CREATE TABLE dim (
        sk BIGINT PRIMARY KEY, a INTEGER, b VARCHAR(3), city VARCHAR(5), amount NUMERIC(6,2), phone CHAR(3),
        name TEXT, old_name TEXT, rate FLOAT8, since TIMESTAMP, until TIMESTAMPTZ, live BOOLEAN, nr INTEGER,
        arrival SERIAL, CHECK (city <> 'no')
    );
    CREATE UNIQUE INDEX ON dim (a, b) WHERE live;
    CREATE TABLE stg (
        a BIGINT, b TEXT, city TEXT, amount NUMERIC({digits}), phone TEXT, name TEXT, rate FLOAT8,
        at TIMESTAMP, gone INTEGER
    )
"""
STEPS = """
    - source: s
      {source}
      columns: {{a: integer, b: string(9), city: string(9), amount: "decimal(9,3)", phone: string, name: string,
                rate: double, at: datetime, gone: integer}}
    - {{expression: e, ports: {{city: LTRIM(city)}}}}
    - {{dimension: d, connection: dwh, table: dim, key: [a, b], surrogate_key: sk, {options}}}
"""
DATED = "effective_from: since, effective_to: until, effective_time: at"
OPTIONS = [
    f"type2: [city, amount], type1: phone, {DATED}, current: live, version: nr, delete_when: gone",
    f"type2: [city, amount], {DATED}, open_end: 9999-12-31, version: nr, delete_when: gone = 1",
    f"type2: city, type1: [amount, name], {DATED}, open_end: 9999-12-31",
    f"type2: [city, rate], type3: {{name: old_name}}, {DATED}, current: live",
    "type2: [city, amount], current: live, version: nr, delete_when: gone",
    "type1: [city, phone]",
    "type2: city, version: nr",
]
USUAL = {
    "city": ["x", "y", " y", "Y", "", None],
    "amount": ["1", "1.5", "1.50", None],
    "phone": ["1", "2", None],
    "name": ["p", 'q,"\\.', None],
    "rate": ["0.1", "2", None],
}
ODD = [
    {"city": "too long"},
    {"city": "no"},
    {"city": "longer than its port"},
    {"amount": "1.504"},
    {"amount": "NaN"},
    {"phone": "1 "},
    {"a": None},
    {"b": None},
    {"b": "k    "},
    {"a": 1 << 40},
    {"at": None},
    {"at": datetime(2025, 1, 1)},
    {"at": datetime(2026, 1, 2)},
    {"a": 0, "b": "k"},
]


def snapshots(chance):
    """Most rows stay as they were. Some snapshots have a row that is odd, or a key that repeats."""
    rows = []
    for day in range(6):
        rows += [
            {"a": (len(rows) + n) // 2, "b": "kl"[n % 2]} | {port: each[0] for port, each in USUAL.items()}
            for n in range(2 if rows else 12)
        ]
        for row in rows:
            row.update(at=datetime(2026, 1, 1) + timedelta(day), gone=int(chance.random() < 0.04))
            row.update({port: chance.choice(each) for port, each in USUAL.items() if chance.random() < 0.12})
        given = [*rows]
        if day in (2, 4, 5):
            given.append(given.pop(chance.randrange(len(given))) | chance.choice(ODD))
        if day in (3, 5) and chance.random() < 0.7:
            given += [chance.choice(rows) | {"city": chance.choice("xz")} for _ in range(2)]
        yield chance.sample(given, len(given))


async def outcomes(project, loads, digits):
    found = []
    async with project.database() as database:
        await database.execute(TABLES.format(digits=digits))
        for rows in loads:
            values = ", ".join(f"({', '.join(map(database.constant, row.values()))})" for row in rows)
            # A load that is refused uses up numbers.
            await database.execute(
                "SELECT setval('dim_arrival_seq', coalesce(max(arrival), 1)) FROM dim;"
                f" DELETE FROM stg; INSERT INTO stg VALUES {values}"
            )
            with (project.root / "in.csv").open("w", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            try:
                done = await project.run()
                said = done.read, done.written, done.affected, done.step_rows, done.rejected
            except WshError as error:
                said = str(error).partition("Failing row")[0]
            versions = await database.fetch("SELECT *, rank() OVER (ORDER BY arrival) FROM dim ORDER BY sk")
            found.append((said, [(*each[:-2], each[-1]) for each in versions]))
    return found


@pytest.fixture
def paths(monkeypatch):
    """Lists how far each load got in the database: 0 nowhere, 1 sifted, 2 applied."""
    taken, real = [], sieve.sift

    async def sift(*arguments):
        sifted = await real(*arguments)
        taken.append(0 if sifted is None else 1 if sifted.versions else 2)
        return sifted

    monkeypatch.setattr(sieve, "sift", sift)
    return taken


async def unsifted(*_):
    return None


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
async def test_the_database_gives_what_the_engine_gives(tmp_path, postgres_url, monkeypatch, paths, seed):
    project, chance = Scratch(tmp_path, postgres_url), random.Random(seed)
    source = chance.choice(["", "", "filter: a IS DISTINCT FROM 3", "order_by: [b desc, a, city]"])
    project.define(
        STEPS.format(
            source=f"connection: dwh\n      table: stg\n      {source}", options=OPTIONS[seed % len(OPTIONS)]
        ),
        session=chance.choice(["", "max_errors: unlimited"]),
    )
    digits = "9,3" if seed % 2 else "12,4"  # As its port has them, or not.
    loads = [[dict(row) for row in rows] for rows in snapshots(chance)]
    sifted = await outcomes(project, loads, digits)
    monkeypatch.setattr(sieve, "sift", unsifted)
    assert sifted == await outcomes(project, loads, digits)
    assert max(paths) == (1 if seed in (3, 6) else 2)


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
async def test_a_file_compared_in_the_database_gives_the_same(
    tmp_path, postgres_url, monkeypatch, paths, seed
):
    project, chance, copies = Scratch(tmp_path, postgres_url), random.Random(-seed), []
    copy = PostgresDatabase.copy_csv
    monkeypatch.setattr(PostgresDatabase, "copy_csv", lambda *each: copies.append(1) or copy(*each))
    monkeypatch.setattr(reader, "LARGE_FILE", 0)
    monkeypatch.setattr(records, "BLOCK", 100)
    monkeypatch.setattr(stretches, "STRETCH", 200)
    project.define(
        STEPS.format(source="file: in.csv", options=OPTIONS[seed]),
        session=["", "max_errors: unlimited", "memory: 1KB"][seed % 3],
    )
    loads = [[dict(row) for row in rows] for rows in snapshots(chance)]
    sifted = await outcomes(project, loads, "9,3")
    monkeypatch.setattr(sieve, "sift", unsifted)
    assert sifted == await outcomes(project, loads, "9,3")
    assert max(paths) == (1 if seed in (3, 6) else 2)
    assert copies


@pytest.mark.parametrize(
    ("script", "problem", "keys"),
    [
        ("echo 2,b", None, [1, 2]),
        ("echo 2,b; echo 2,c", None, [1, 2]),
        ("echo x,b; echo 3,c", None, [1, 3]),
        ("echo 2,toolong; echo 3,c", None, [1, 3]),
        ("echo 2,b; exit 3", "status 3", [1]),
    ],
)
async def test_a_command_runs_once_whoever_compares_its_rows(tmp_path, postgres_url, script, problem, keys):
    project = Scratch(tmp_path, postgres_url)
    await project.sql("CREATE TABLE dim (sk BIGINT, a INTEGER, b TEXT)", "INSERT INTO dim VALUES (1, 1, 'a')")
    project.define(
        f"""
        - {{source: s, command: "echo >> runs; echo a,b; {script}", columns: {{a: integer, b: string(1)}}}}
        - {{dimension: d, connection: dwh, table: dim, key: a, surrogate_key: sk, type1: b}}
        """,
        session="max_errors: 1",
    )
    with pytest.raises(WshError, match=problem) if problem else nullcontext():
        await project.run()
    assert len(project.lines("runs")) == 1
    async with project.database() as database:
        assert [a for (a,) in await database.fetch("SELECT a FROM dim ORDER BY sk")] == keys


@pytest.mark.parametrize(
    ("rows", "problem"),
    [("(2, 9, 'Y'), (3, 9, 'Y')", "the key 9 has 2 current rows"), ("(2, 9, '?')", "live holds '\\?'")],
)
async def test_a_broken_table_is_refused_though_no_row_meets_the_fault(tmp_path, postgres_url, rows, problem):
    project = Scratch(tmp_path, postgres_url)
    await project.sql(
        "CREATE TABLE dim (sk BIGINT, a INTEGER, live CHAR(1)); CREATE TABLE stg AS SELECT 1 AS a",
        f"INSERT INTO dim VALUES (1, 1, 'Y'), {rows}",
    )
    project.define("""
        - {source: s, connection: dwh, table: stg, columns: {a: integer}}
        - {dimension: d, connection: dwh, table: dim, key: a, surrogate_key: sk, current: live}
    """)
    with pytest.raises(WshError, match=problem):
        await project.run()
