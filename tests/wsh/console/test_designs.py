import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.wsh.console.bank import WSH

pytestmark = pytest.mark.xdist_group("console")


def test_from_the_index_to_a_columns_lineage_by_keyboard(page):
    page.goto("/wsh/designs")
    page.get_by_role("link", name="sort", exact=True).click()
    page.get_by_role("link", name=re.compile("session m_sort, succeeded.*5 read, 3 written")).click()
    expect(page.locator(".figure")).to_have_text(["5 rows", "5 rows", "3 rows", "3 rows"])
    expect(page.locator("#timings li", has_text="Fused group 1")).to_contain_text("doubled, large")
    page.locator("#canvas").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#panel .entries code")).to_have_text(["n * 2", "'<b>x</b>'"])
    expect(page.locator("#panel")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".lineage strong")).to_have_text(["file numbers.csv.n", "file sorted.csv.twice"])


def test_counts_follow_a_running_stream(page, console):
    page.goto("/wsh/designs/mappings/bank/m_follow")
    expect(page.locator("#design-run")).to_contain_text("has not run yet")
    (console.root / "numbers/t/1.jsonl").write_text('{"n": 1}\n{"n": 3}\n')
    with subprocess.Popen([WSH, "run", "bank/follow"], cwd=console.root) as stream:
        try:
            expect(page.locator(".figure")).to_have_text(["2 rows", "1 row", "1 row"], timeout=60_000)
            expect(page.locator("#design-run .badge")).to_have_text("running")
            expect(page.locator(".slowest").first).to_be_visible()
        finally:
            stream.terminate()


def test_every_design_is_drawn_but_only_for_those_who_may_see_it(page, console):
    page.goto("/wsh/designs")
    links = page.locator(".entries a").evaluate_all("all => all.map(each => each.href)")
    assert len(links) > 20
    for link in links:
        assert 'class="diagram"' in page.request.get(link).text(), link
    for wrong in ("run=99", "run=x", "step=none", "step=out&port=none"):
        assert 400 <= page.request.get(f"/wsh/designs/mappings/bank/m_sort?{wrong}").status < 500
    console.log_in(page, "outsider").goto("/wsh/designs")
    expect(page.locator(".empty")).to_be_visible()
    assert {page.request.get(link).status for link in (links[0], links[-1])} == {403}
