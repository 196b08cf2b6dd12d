"""Both sections, on the warehouse example."""

import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from wsh.examples.install import install_example

pytestmark = pytest.mark.xdist_group("console_warehouse")

PATIENT = {"timeout": 90_000}
PLAN, TOPIC = "/wsh/plans/warehouse/nightly", "/wsh/topics/warehouse/city_sales"
OTHER = """
topics:
  notes: {description: <b>Notes</b>}
subscriptions:
  copy: {topics: [warehouse/city_sales], workflow: warehouse/file_totals, when: on_demand}
"""


@pytest.fixture(scope="module")
def console(serve_console, tmp_path_factory):
    root = tmp_path_factory.mktemp("console") / "warehouse"
    install_example("warehouse", root)
    sharing = root / "warehouse/sharing.yaml"
    sharing.write_text(sharing.read_text().replace("when: published", "when: on_demand"))
    (root / "other").mkdir()
    (root / "other/notes.yaml").write_text(OTHER)
    with serve_console(root) as console:
        yield console


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click(**PATIENT)


def in_finance(console, sql):
    with closing(sqlite3.connect(console.root / "data/finance.db", timeout=30)) as database:
        database.execute(sql)


def test_a_plan_is_restarted_and_its_publication_is_consumed(page, console):
    rates = console.root / "data/in/rates.csv"
    aside = rates.rename(rates.with_suffix(".aside"))
    page.get_by_role("link", name="Plans").click()
    expect(page.locator("tbody")).to_contain_text("never run")
    page.get_by_role("link", name="warehouse/nightly").click()
    load = page.locator("#plan-tasks tr", has=page.locator("td:first-child", has_text="load_sales"))
    expect(load).to_contain_text(re.compile("load_fact.*full.*fact_sales.*reads .*stg_sales", re.S))
    press(page, "Run")
    expect(page.locator("#status")).to_have_text("failed", **PATIENT)
    expect(page.locator(".box.failed .name")).to_have_text("load_sales")
    expect(load).to_contain_text("rates.csv")
    expect(page.locator("#dates div", has_text="fact_sales")).to_contain_text("no date")
    aside.rename(rates)
    press(page, "Restart")
    expect(page.locator("#status")).to_have_text("succeeded", **PATIENT)
    expect(page.locator(".box:not(.succeeded)")).to_have_count(0)
    expect(load).to_contain_text("incremental")
    expect(page.locator("#dates")).not_to_contain_text("no date")
    page.get_by_role("link", name="Run 1", exact=True).click()
    expect(page.locator(".gantt .span")).to_have_count(13)
    steps = page.locator("#tasks td:first-child", has_text="load_sales")
    expect(steps).to_have_text(["load_sales worklet", "load_sales.full.m_load_sales session"])
    page.get_by_role("link", name="Show all").click()
    expect(steps).to_have_count(5)

    page.get_by_role("link", name="Topics").click()
    page.get_by_role("link", name="warehouse/city_sales").click()
    expect(page.locator("#instance-1")).to_contain_text(re.compile("inserted.*in 7 days", re.S))
    finance = page.locator("#subscribers tr", has_text="warehouse/finance")
    press(page, "Publish warehouse/publish_totals")
    expect(finance.locator(".position, .backlog")).to_have_text(["0", "2"], **PATIENT)
    in_finance(console, "ALTER TABLE city_totals RENAME TO aside")
    press(page, "Consume warehouse/finance")
    expect(finance.locator(".cause")).to_contain_text("city_totals", **PATIENT)
    page.get_by_label("Status").select_option("error")
    with page.expect_navigation():
        press(page, "Filter")
    page.locator("#events").get_by_role("link").click()
    expect(page.locator(".failure")).to_contain_text("city_totals")
    page.goto(TOPIC)
    in_finance(console, "ALTER TABLE aside RENAME TO city_totals")
    press(page, "Consume warehouse/finance")
    expect(finance.locator(".position, .backlog")).to_have_text(["2", "0"], **PATIENT)


def post(page, path, workflow=""):
    token = page.locator("[name=csrf]").first.get_attribute("value")
    return page.request.post(path, form={"csrf": token, "workflow": workflow}).status


def test_a_viewer_changes_nothing(guest, console):
    page = console.log_in(guest, "viewer")
    for path in (PLAN, TOPIC):
        assert page.goto(path).ok
        expect(page.locator("main form[method=post]")).to_have_count(0)
    assert post(page, f"{PLAN}/run") == post(page, f"{TOPIC}/consume", "warehouse/finance") == 403
    assert post(page, f"{TOPIC}/publish", "shops/trade") == 400
    assert {page.request.get(path).status for path in (f"{PLAN}x", f"{TOPIC}x", f"{TOPIC}?status=x")} == {404}


def test_users_see_only_their_folders(guest, console):
    page = console.log_in(guest, "outsider")
    page.goto("/wsh/topics")
    expect(page.locator(".masthead nav a")).to_have_text(
        ["Monitor", "Topics", "Services", "Streams", "Designs"]
    )
    expect(page.locator("tbody td:first-child")).to_have_text(["other/notes <b>Notes</b>"])
    assert "nightly" not in page.request.get("/wsh/plans").text()
    assert page.request.get("/wsh/topics/other/notes").ok
    assert {page.request.get(path).status for path in (PLAN, TOPIC)} == {403}
    assert post(page, f"{PLAN}/run") == post(page, f"{TOPIC}/consume", "warehouse/finance") == 403
