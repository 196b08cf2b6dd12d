import asyncio
import json

import pytest
import typer
from typer.testing import CliRunner

from runtime.errors import UsageError
from wsh.cli.context import shared
from wsh.plans.sql import commands

APP = typer.Typer()
APP.command("create")(commands.create_tables)
APP.command("import")(commands.import_tables)

PLAN = """
mappings:
  m:
    steps:
      - source: orders
        connection: dwh
        table: orders
        columns: {id: integer, day: integer, amount: "decimal(9,2)"}
      - target: fact
        table: fact
        columns: [id, day, amount]
        connection: dwh
      - target: copied
        table: copied
        columns: [id, day, amount]
        from: orders
        connection: dwh
workflows:
  w: {tasks: [{session: m}]}
containers:
  shop:
    tables:
      orders: {type: source, columns: {id: integer}}
      calendar: {columns: {day: integer, name: string}, key: day}  # no task uses it
      fact:
        type: fact
        columns: {id: integer, day: integer, amount: "decimal(9,2)"}
        key: id
        required: amount
        foreign_keys: {day: calendar}
        indexes: {ix_day: {columns: day, drop: always}}
    tasks:
      load: {phase: load_fact, workflow: w, truncate: {fact: always, copied: always}, actions: {success: mark}}
    parameters: {$$WHO: O'Hara}
    actions:
      mark: UPDATE calendar SET name = '@DAC_$$WHO'
    subject_areas:
      sales: {facts: fact}
  empty: {}
plans:
  nightly:
    sources:
      one: {container: shop}
"""


@pytest.fixture
def command(warehouse, monkeypatch):
    warehouse.write("f/plan.yaml", PLAN)
    monkeypatch.setattr(shared, "project", warehouse.root)
    monkeypatch.setattr(shared, "as_json", False)

    async def run(*words):
        shared.as_json = False
        result = await asyncio.to_thread(CliRunner().invoke, APP, words, catch_exceptions=False)
        return json.loads(result.stdout) if "--json" in words else result.stdout

    return run


async def test_missing_tables_are_created_once(warehouse, command):
    printed = await command("create", "nightly", "--dry-run")
    assert printed.count("CREATE TABLE") == 3
    with pytest.raises(UsageError, match="has no table like"):
        await command("import", "dwh")
    assert await command("create", "nightly") == printed
    assert await command("create", "nightly") == "-- connection dwh: nothing is missing\n"
    tables = (await command("import", "dwh", "--json"))["tables"]
    assert list(tables["copied"]["columns"]) == ["id", "day", "amount"]
    assert {**tables["fact"], "columns": tables["fact"]["columns"]["amount"]} == {
        "columns": "decimal(9,2)",
        "key": ["id"],
        "required": ["amount"],
        "foreign_keys": {"day": "calendar"},
        "indexes": {"ix_day": {"columns": ["day"]}},
    }
    assert (await command("import", "dwh", "--container", "shop")).splitlines() == [
        "copied: only in the database",
        "orders: only in the container",
    ]


async def test_a_table_gains_what_it_lacks_and_loses_nothing(warehouse, command):
    await warehouse.sql(
        "CREATE TABLE fact (id INTEGER PRIMARY KEY, old TEXT)", "INSERT INTO fact VALUES (1, 'x')"
    )
    (done,) = (await command("create", "nightly", "--json"))["connections"]
    assert done["notes"] == ["fact.amount is added without NOT NULL; fill it, then alter it"]
    assert await warehouse.rows("SELECT * FROM fact") == [(1, "x", None, None)]
    assert (await command("import", "dwh", "F%", "--container", "shop")).splitlines() == [
        "fact: column old: only in the database",
        "fact: required: differs; the database has none",
    ]


async def test_imported_tables_are_written_into_the_container(warehouse, command):
    await warehouse.sql(
        'CREATE TABLE pair (a INTEGER, "B: c" INTEGER, "1" TEXT, PRIMARY KEY (a, "B: c"))',
        "CREATE TABLE fact (id INTEGER PRIMARY KEY, amount DECIMAL(12,4) NOT NULL, day INTEGER, b INTEGER,"
        " FOREIGN KEY (day, b) REFERENCES pair)",
        "CREATE UNIQUE INDEX ix_day ON fact (day, b)",
        "CREATE INDEX some_days ON fact (day) WHERE day > 1",
    )
    alone = await command("import", "dwh", "fact", "--json")
    assert [note.split(" is left out")[0] for note in alone["notes"]] == [
        "index some_days",
        "the foreign key fact.day_b",
    ]
    assert (await command("import", "dwh")).startswith("tables:\n  fact:\n    columns:\n")
    for container in ("shop", "f/empty"):
        assert "wrote f/plan.yaml" in await command("import", "dwh", "--container", container, "--write")
    assert await command("import", "dwh", "--container", "empty") == "nothing differs\n"
    assert (await command("import", "dwh", "--container", "shop")).splitlines() == [
        "fact: foreign key day: only in the container",
        "orders: only in the container",
        "calendar: only in the container",
    ]
    text = (warehouse.root / "f/plan.yaml").read_text()
    assert "# no task uses it" in text
    assert "drop: always" in text
    assert warehouse.problems() == []


async def test_a_plan_runs_on_the_tables_made_for_it(warehouse, command):
    await command("create", "nightly")
    await warehouse.sql(
        "CREATE TABLE orders (id INTEGER, day INTEGER, amount DECIMAL(9,2))",
        "INSERT INTO orders VALUES (1, 5, 2)",
        "INSERT INTO calendar VALUES (5, NULL)",
    )
    for _ in range(2):
        await warehouse.prepare("f/nightly").run()
    assert await warehouse.rows("SELECT id, name FROM fact JOIN calendar USING (day)") == [(1, "O'Hara")]
    assert await warehouse.rows("SELECT id FROM copied") == [(1,)]
    assert "nothing is missing" in await command("create", "nightly")
