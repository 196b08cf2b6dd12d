import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("console")

STREAM = "/wsh/streams/bank/card_feed"
TRY_INFO = "/wsh/services/about/customer_info/try"
BAD = '{"trxn_id": 900, "acct_nr": "4000000000000011", "amount": "<b>lots</b>", "status": 4}'


def query(console, sql):
    with closing(sqlite3.connect(console.root / "data/dwh.db", timeout=30)) as database, database:
        return database.execute(sql).fetchall()


def test_search_and_wsdl(page):
    page.goto("/wsh/services")
    page.get_by_label("Search services").fill("getstatement BANK")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    wsdl = page.request.get(page.get_by_role("link", name="WSDL").get_attribute("href"))
    assert 'name="AccountStatement"' in wsdl.text()


def test_a_try_shows_its_request_and_reply_and_counts_as_traffic(page, console):
    query(console, "INSERT INTO customers VALUES (77, '<i>Try', 'It', 5)")
    page.goto("/wsh/services")
    page.get_by_role("row", name="customer_info").get_by_role("link", name="Try it").click()
    for typed, reply in (("77", "&lt;i&gt;Try It"), ("<x>", "WSH_INVALID")):
        page.get_by_label("cust_id").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#reply")).to_contain_text(reply)
    expect(page.locator("#request")).to_contain_text("cust_id>&lt;x&gt;<")
    page.get_by_role("link", name="Traffic").click()
    expect(page.locator(".stat strong").first).to_have_text("2")
    expect(page.locator("tbody")).to_contain_text("cust_id '<x>'")
    expect(page.get_by_role("img", name="Calls a second")).to_be_visible()


def test_a_protected_nested_service_takes_the_login_for_credentials(page):
    page.goto("/wsh/services/about/account_statement/try")
    page.get_by_text("Edit the envelope").click()
    page.get_by_role("button", name="Send the envelope").click()
    expect(page.locator("#reply")).to_contain_text("No such card")
    page.get_by_label("reference").fill("r-1")
    page.get_by_label("number").fill(" ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Nothing was sent. Fill in number.")
    expect(page.locator("#reply")).to_have_count(0)
    expect(page.get_by_label("number")).to_be_focused()
    page.get_by_label("number").fill("unknown-card")
    page.keyboard.press("Enter")
    expect(page.locator("#reply")).to_contain_text("unknown-card")
    request = page.locator("#request").inner_text()
    assert "reference>r-1<" in request.partition("Body")[0]
    assert "minimum" not in request
    outside = page.request.post("/wsh/services/RealTime/account_statement", data=request)
    assert "WSH_UNAUTHENTICATED" in outside.text()


def test_a_reject_is_fixed_and_loaded_once(page, console):
    page.goto("/wsh/streams")
    page.get_by_role("link", name="bank/card_feed").click()
    expect(page.get_by_role("img", name="Commits a second")).to_be_visible()
    (console.root / "data/events/card-transactions/0002.jsonl").write_text(BAD + "\n")
    for chart in ("Lag", "Commit latency"):
        expect(page.get_by_role("img", name=chart)).to_be_visible()
    expect(page.locator(".stat", has_text="Rejected").locator("strong")).to_have_text("1")
    expect(page.get_by_role("img", name="Messages a second")).to_be_visible()
    page.get_by_role("link", name="Rejects").click()
    page.get_by_role("button", name="Replay it").click()
    expect(page.get_by_text("0 replayed, 1 rejected again.")).to_be_visible()
    page.locator("tbody a").click()
    expect(page.get_by_label("Message")).to_have_value(BAD)
    page.get_by_label("Message").fill(BAD.replace("lots", "more"))
    page.get_by_role("button", name="Replay").click()
    expect(page.locator(".notice.bad")).to_contain_text("<b>more</b>")
    address = page.url
    page.get_by_label("Message").fill(BAD.replace('"<b>lots</b>"', "12.5"))
    page.get_by_role("button", name="Replay").click()
    expect(page.get_by_text("No rejects.")).to_be_visible()
    assert query(console, "SELECT COUNT(*) FROM transactions WHERE trxn_id = 900") == [(1,)]
    assert page.goto(address).status == 404


@pytest.mark.parametrize(("user", "reading", "changing"), [("viewer", 200, 403), ("outsider", 404, 404)])
def test_roles(guest, console, user, reading, changing):
    page = console.log_in(guest, user)
    token = {"csrf": page.locator("[name=csrf]").first.get_attribute("value")}
    for path in (TRY_INFO, f"{STREAM}/rejects"):
        assert page.request.get(path).status == reading
        assert page.request.post(path, form=token).status == changing
    assert page.request.post(f"{STREAM}/rejects/0", form=token).status == changing
    for path, name in (("/wsh/services", "customer_info"), ("/wsh/streams", "card_feed")):
        assert (name in page.request.get(path).text()) == (reading == 200)


def test_a_missing_mapping_names_none_of_another_folder(guest, console):
    reply = console.log_in(guest, "outsider").request.get("/wsh/debugger/other/m_card_feed")
    assert reply.status == 404
    assert "bank/" not in reply.text()


def test_an_unscheduled_stream_keeps_its_pages(page):
    token = {"csrf": page.locator("[name=csrf]").first.get_attribute("value")}
    assert page.request.post("/wsh/monitor/workflows/bank/card_feed/unschedule", form=token).ok
    assert [page.request.get(path).status for path in (STREAM, f"{STREAM}/rejects")] == [200, 200]
    assert "card_feed" in page.request.get("/wsh/streams").text()
