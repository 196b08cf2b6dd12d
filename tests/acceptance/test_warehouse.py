"""The bundled warehouse, driven as its README says, on SQLite and on PostgreSQL."""

import asyncio
import csv
import json
import sqlite3
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal

import asyncpg
import pytest
from typer.testing import CliRunner

from scripts.services import free_port
from scripts.services.scratch import database
from wsh.cli import context
from wsh.cli.main import app

INDEXES = {"ux_customer", "ux_product", "ix_sales_customer", "ix_sales_product"}
SCRIPTS = {"dwh": "schema.sql"} | {name: f"data/{name}.sql" for name in ("east", "west", "finance")}


def cents(value):
    return Decimal(str(value)).quantize(Decimal("0.01"), ROUND_HALF_UP)


async def on_postgres(url, sql):
    connection = await asyncpg.connect(url)
    try:
        if sql.startswith("SELECT"):
            return [tuple(row) for row in await connection.fetch(sql)]
        return await connection.execute(sql)
    finally:
        await connection.close()


class Warehouse:
    """The project, with its databases read by their own drivers."""

    def __init__(self, wsh, root, urls):
        self.command, self.root, self.urls = wsh, root, urls

    def load(self, check=True):
        return self.command("plan", "run", "nightly", cwd=self.root, check=check)

    def wsh(self, *args):
        """In this process, which saves the seconds that the installed command takes to start."""
        done = CliRunner().invoke(app, [*args, "--project", str(self.root)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    def trade(self, day):
        """A refresh date is a whole second before its run, which would stage these rows a second time."""
        self.wsh("run", "shops/trade", "--param", f"DAY={day}")
        time.sleep(2 - time.time() % 1)

    def json(self, *args):
        return json.loads(self.wsh(*args, "--json").stdout)

    def sql(self, name, sql):
        if self.urls:
            return asyncio.run(on_postgres(self.urls[name], sql))
        with closing(sqlite3.connect(self.root / f"data/{name}.db", timeout=60)) as connection, connection:
            return connection.execute(sql).fetchall()

    def csv(self, name):
        return list(csv.reader((self.root / name).read_text().splitlines()))[1:]

    def sold(self):
        """Every sale as the shops have it now, worked out without the warehouse."""
        rates = {currency: Decimal(rate) for currency, rate in self.csv("data/in/rates.csv")}
        queries = {
            "east": "SELECT sale_id, city, sku, amount, currency FROM sales",
            "west": "SELECT ticket_nr, city, sku, cents / 100.0, currency FROM tickets",
        }
        return sorted(
            (shop, number, city, sku, cents(cents(amount) * rates[currency]))
            for shop, query in queries.items()
            for number, city, sku, amount, currency in self.sql(
                shop, f"{query} JOIN customers USING (customer_id)"
            )
        )

    def facts(self):
        rows = self.sql(
            "dwh",
            "SELECT f.shop, sale_id, city, sku, euros FROM fact_sales f"
            " LEFT JOIN dim_customer USING (customer_key) LEFT JOIN dim_product USING (product_key)",
        )
        return sorted((*row[:4], cents(row[4])) for row in rows)

    def totals(self, name, table):
        rows = self.sql(name, f"SELECT city, sales, euros FROM {table}")
        return {city: (sales, cents(euros)) for city, sales, euros in rows}

    def assert_holds(self, sales):
        assert self.facts() == sales
        assert self.totals("dwh", "agg_city_sales") == by_city(sales)

    def staged(self):
        return sorted(self.sql("dwh", "SELECT shop, sale_id FROM stg_sales"))

    def indexes(self):
        catalog = "indexname FROM pg_indexes" if self.urls else "name FROM sqlite_master"
        return {name for (name,) in self.sql("dwh", f"SELECT {catalog}") if name[:3] in ("ix_", "ux_")}

    def archived(self):
        files = sorted((self.root / "data/out").glob("totals_*"))
        return {
            file.name: sorted((city, int(n), cents(euros), flag) for city, n, euros, flag in self.csv(file))
            for file in files
        }

    def backlogs(self):
        [topic] = self.json("topic", "list")["topics"]
        return {each["subscription"].split("/")[1]: each["backlog"] for each in topic["subscriptions"]}


def by_city(sales):
    amounts = defaultdict(list)
    for _, _, city, _, euros in sales:
        amounts[city].append(euros)
    return {city: (len(each), sum(each)) for city, each in amounts.items()}


def archive_of(*days):
    """The files that the archive is owed, given all sales at each publication."""
    files, old = {}, {}
    for number, new in enumerate(map(by_city, days), 1):
        flags = dict.fromkeys(old, "D")
        flags |= {city: "I" if city not in old else "N" if old[city] == new[city] else "U" for city in new}
        files[f"totals_{number}.csv"] = sorted((city, *(old | new)[city], flags[city]) for city in flags)
        old = new
    return files


def eventually(holds, server):
    deadline = time.monotonic() + 120
    while not holds():
        assert server.poll() is None, "wsh serve has ended"
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(params=["sqlite", "postgres"])
def shops(request, wsh, tmp_path, monkeypatch):
    for option in ("project", "as_json"):  # commands in this process leave them set
        monkeypatch.setattr(context.shared, option, getattr(context.shared, option))
    wsh("init", tmp_path, "--example", "warehouse", check=True)
    with ExitStack() as stack:
        urls = {}
        for name in (*SCRIPTS, "repository"):
            monkeypatch.delenv(f"{name.upper()}_URL", raising=False)
            if request.param == "postgres":
                urls[name] = stack.enter_context(database(request.getfixturevalue("postgres_server_url")))
                monkeypatch.setenv(f"{name.upper()}_URL", urls[name])
        project = Warehouse(wsh, tmp_path, urls)
        for name, script in SCRIPTS.items() if urls else ():
            project.sql(name, (tmp_path / script).read_text())
            (tmp_path / f"data/{name}.db").unlink()
        yield project


@pytest.mark.timeout(600)
def test_three_days_with_a_failure_and_an_outage(shops, wsh):
    shops.wsh("check")
    shops.wsh("plan", "build", "nightly")
    assert "extract_tickets" in shops.wsh("plan", "show", "nightly").stdout
    first = load_in_full(shops)
    second = load_the_changes(shops)
    third, fourth = fail_and_restart(shops)
    catch_up(shops, wsh, [first, first, second, third, fourth])


def load_in_full(shops):
    shops.load()
    sales = shops.sold()
    assert sum(sale[-1] for sale in sales) == Decimal("104.50")
    shops.assert_holds(sales)
    assert shops.indexes() == INDEXES
    shops.wsh("topic", "consume", "finance")
    assert shops.totals("finance", "city_totals") == by_city(sales)

    shops.wsh("plan", "run", "nightly")
    assert shops.staged() == []
    shops.assert_holds(sales)
    return sales


def load_the_changes(shops):
    shops.trade(2)
    shops.load()
    assert shops.staged() == [("east", 1), ("east", 4), ("west", 3)]
    sales = shops.sold()
    shops.assert_holds(sales)
    return sales


def fail_and_restart(shops):
    facts, dates = shops.facts(), shops.json("plan", "dates", "nightly")["tables"]
    assert all(each["refreshed"] for each in dates)
    shops.trade(3)
    failed = shops.load(check=False)
    assert failed.returncode == 1
    assert "has no rate for CHF" in failed.stderr
    assert shops.sql("dwh", "SELECT name FROM dim_customer WHERE city = 'Basel'") == [("Finn Model",)]
    shops.assert_holds(facts)
    assert shops.json("plan", "dates", "nightly")["tables"] == dates

    with (shops.root / "data/in/rates.csv").open("a") as rates:
        rates.write("CHF,1.05\n")
    extracted = shops.sold()
    # A task that ran a second time would bring this sale in, or put this name right.
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
    shops.sql("east", f"INSERT INTO sales VALUES (7, 1, 'MUG', 8.50, 'EUR', '{now}')")
    shops.sql("dwh", "UPDATE dim_customer SET name = 'Marked' WHERE city = 'Basel'")
    shops.load()
    shops.assert_holds(extracted)
    assert shops.sql("dwh", "SELECT name FROM dim_customer WHERE city = 'Basel'") == [("Marked",)]
    moved = shops.json("plan", "dates", "nightly")["tables"]
    assert all(new["refreshed"] > old["refreshed"] for old, new in zip(dates, moved, strict=True))

    # The dates are of the first attempt, so the sale made before the restart is not lost.
    shops.wsh("plan", "run", "nightly")
    assert shops.staged() == [("east", 7)]
    sales = shops.sold()
    shops.assert_holds(sales)
    assert shops.indexes() == INDEXES
    logged = shops.sql("dwh", "SELECT staged_sales FROM load_log")
    assert sorted(count for (count,) in logged) == [0, 1, 3, 4, 5]
    return extracted, sales


def catch_up(shops, wsh, published):
    alerts, owed = shops.root / "data/out/alerts.txt", archive_of(*published)
    shops.sql("finance", "ALTER TABLE city_totals RENAME TO away")
    server = wsh.start("serve", "--port", free_port(), cwd=shops.root)
    eventually(lambda: alerts.exists() and (shops.root / "data/out/totals_5.csv").exists(), server)
    assert shops.archived() == owed
    assert shops.totals("finance", "away") == by_city(published[0])

    for name in owed:  # its reader takes them, and none may come again
        (shops.root / "data/out" / name).unlink()
    shops.sql("finance", "ALTER TABLE away RENAME TO city_totals")
    eventually(lambda: shops.totals("finance", "city_totals") == by_city(published[-1]), server)
    eventually(lambda: shops.backlogs() == {"finance": 0, "archive": 0}, server)
    server.terminate()
    assert server.wait(60) == 0

    shops.wsh("topic", "consume", "finance")
    shops.wsh("topic", "consume", "archive")
    assert shops.totals("finance", "city_totals") == by_city(published[-1])
    assert shops.archived() == {}
    assert alerts.read_text() == "warehouse/finance could not take instance 2\n"
    events = shops.json("topic", "events")["events"]
    assert sorted((each["name"], each["instance"], each["status"]) for each in events) == [
        (f"warehouse/{name}", instance, "complete")
        for name in ("archive", "finance", "publish_totals")
        for instance in range(1, 6)
    ]
