import re

import pytest
from playwright.sync_api import expect

from tests.wsh.console.bank import MARKUP

pytestmark = pytest.mark.xdist_group("console")

PATIENT = {"timeout": 60_000}


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def post(page, path, **fields):
    token = page.locator("form[method=post] input[type=hidden]").first
    form = {token.get_attribute("name"): token.input_value(), **fields}
    return page.request.post(f"/wsh/monitor/{path}", form=form)


def test_a_run_is_started_stopped_and_recovered(page, console):
    page.goto("/wsh/monitor/workflows")
    press(page, "Start ops/gated")
    number = page.url.rpartition("/")[2]
    expect(page.get_by_role("button", name="Stop task gate")).to_be_visible(**PATIENT)
    expect(page.locator(".gantt .span.ok")).to_have_count(2)
    expect(page.locator(".gantt .span.busy")).to_have_count(1)
    expect(page.locator(".stat", has_text="Rows written")).to_have_text(re.compile(r"written[1-9]"))
    expect(page.get_by_role("link", name="Mapping").first).to_have_attribute(
        "href", f"/wsh/designs/mappings/bank/m_load_customers?run={number}"
    )
    press(page, f"Stop run {number}")
    expect(page.locator("#status")).to_have_text("stopped", **PATIENT)
    (console.root / "ready").touch()
    press(page, f"Recover run {number}")
    expect(page.locator("#status")).to_have_text("succeeded", **PATIENT)


def test_a_run_is_started_with_options_and_aborted(page, console):
    (console.root / "ready").unlink(missing_ok=True)
    page.goto("/wsh/monitor/workflows/ops/gated/start")
    assert "line 2" in post(page, "workflows/ops/gated/start", parameters="A=1\nB").text().lower()
    page.get_by_label("Parameters").fill("\n$$DAY = 2\n")
    page.get_by_label("Instance name").fill(MARKUP)
    page.get_by_label("Begin at").select_option("m_load_payments")
    press(page, "Start")
    expect(page.locator("#run")).to_contain_text(f"as {MARKUP}")
    expect(page.locator("#tasks")).to_contain_text("gate", **PATIENT)
    expect(page.locator("#tasks")).not_to_contain_text("m_load_customers")
    expect(page.locator("#lines")).to_contain_text("name=$$DAY value=2", **PATIENT)
    abort, asked, posts = f"Abort run {page.url.rpartition('/')[2]}", [], []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name=abort, exact=True).click()
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, abort)
    assert ([each.partition("?")[0] for each in asked], len(posts)) == ([abort], 1)
    expect(page.locator("#status")).to_have_text("aborted", **PATIENT)


def test_runs_are_filtered_and_paged(page):
    page.goto("/wsh/monitor")
    page.get_by_label("Workflow").select_option("ops/yearly")
    page.get_by_label("Period").select_option("last hour")
    press(page, "Filter")
    expect(page.locator("#runs tbody tr")).to_have_count(50)
    page.get_by_role("link", name="Older runs").click()
    expect(page.locator("#runs td:first-child")).to_have_text(["#2", "#1"])
    page.get_by_label("Status").select_option("failed")
    press(page, "Filter")
    page.get_by_role("link", name="Run 1: failed").click()
    expect(page.locator(".failure")).to_have_text(MARKUP)
    for query in ("status=lost", "before=x", f"before={10**30}"):
        assert page.request.get(f"/wsh/monitor?{query}").status in (400, 404)


def test_a_log_is_paged_and_searched(page):
    page.goto("/wsh/monitor/runs/1")
    expect(page.locator(".said")).to_have_count(500)
    page.get_by_role("link", name="Earlier lines").click()
    expect(page.locator(".said")).to_have_text([f"Disk full {MARKUP}"])
    page.get_by_role("searchbox").fill("line=499 PROGRESS")
    press(page, "Search")
    expect(page.locator(".said")).to_have_text(["progress line=499"])
    page.get_by_label("Level").select_option("errors")
    press(page, "Search")
    expect(page.locator("#lines")).to_contain_text("No line fits")


def test_a_schedule_is_switched(page):
    page.goto("/wsh/monitor/workflows")
    row = page.locator("tr", has_text="ops/yearly")
    press(page, "Unschedule ops/yearly")
    expect(row).to_contain_text("unscheduled")
    press(page, "Schedule ops/yearly")
    expect(row).to_contain_text("-02-29 03:00:00")


def test_a_viewer_changes_nothing_and_an_outsider_sees_nothing(guest, console):
    page = console.log_in(guest, "viewer")
    page.goto("/wsh/monitor/workflows")
    expect(page.locator("main")).to_contain_text("ops/yearly")
    expect(page.locator("main button")).to_have_count(0)
    paths = [f"runs/1/{order}" for order in ("stop", "abort", "recover")]
    paths += [f"workflows/ops/yearly/{order}" for order in ("start", "schedule", "unschedule")]
    for path in paths:
        reply = post(page, path)
        assert (reply.status, "operator role" in reply.text()) == (403, True)
    console.log_in(page, "outsider")
    for path in ("", "?workflow=ops/yearly", "/workflows"):
        page.goto(f"/wsh/monitor{path}")
        expect(page.locator("main .empty")).to_be_visible()
        assert "ops/yearly" not in page.content()
    assert page.request.get("/wsh/monitor/runs/1").status == 404
    assert "ops/yearly" not in post(page, "workflows/other/yearly/start").text()
