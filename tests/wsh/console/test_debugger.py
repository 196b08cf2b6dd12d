import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("console")


def test_stop_step_and_evaluate(page):
    page.goto("/wsh/debugger/bank/m_card_feed")
    page.get_by_label("Stop after step").select_option("exp_fee")
    page.get_by_label("Stop when").fill("fee > 0")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_text("Stopped at row 2")).to_be_visible(timeout=30_000)
    expect(page.locator("#change tr.new")).to_contain_text("9.80")

    for expression, shown in (("fee * 2", "= 19.60"), ("feee", "unknown port 'feee'")):
        page.get_by_label("Expression").fill(expression)
        page.get_by_role("button", name="Evaluate").click()
        expect(page.locator("#change")).to_contain_text(shown, timeout=30_000)

    page.get_by_role("link", name="Previous row").click()
    page.get_by_role("link", name="fil_cleared").click()
    expect(page.locator("#change")).to_contain_text("42.50")


def test_a_service_runs_on_typed_rows_which_stay_text(page):
    page.goto("/wsh/debugger/bank/m_account_statement")
    page.get_by_label("Rows for request.card").fill("number\n<b>1</b>")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("link", name="refusal").click()
    expect(page.locator("#change")).to_contain_text("<b>1</b>")


def test_it_needs_the_operator_role_in_the_folder(guest, console):
    for name in ("viewer", "outsider"):
        console.log_in(guest, name)
        assert guest.goto("/wsh/debugger/bank/m_card_feed").status == 403
