"""Logging in, forms, live refresh and reloading."""

import re
import signal
import time

import pytest
import requests
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("console_shell")

GREETING = """
mappings:
  m_greet:
    steps:
      - {source: request, service: input, columns: {name: string(20)}}
      - {expression: exp, ports: {greeting: "WORDS"}}
      - {target: response, service: output, columns: [greeting]}
workflows:
  greet: {service: {protected: false}, tasks: [{session: m_greet}]}
"""


def small_project(root):
    (root / "shop").mkdir(parents=True)
    (root / "wsh.yaml").write_text("name: shop\n")
    (root / "shop/greet.yaml").write_text(GREETING.replace("WORDS", "'Hello'"))
    return root


@pytest.fixture(scope="module")
def console(serve_console, tmp_path_factory):
    """A hub of its own, since these tests throttle logins and reload the project."""
    with serve_console(small_project(tmp_path_factory.mktemp("shell") / "shop")) as console:
        yield console


def token(reply):
    return re.search(r'name="csrf" value="(\w+)"', reply.text)[1]


def log_in(console, name, password=None, query=""):
    session, address = requests.Session(), f"{console.url}/wsh/login{query}"
    form = {"csrf": token(session.get(address)), "name": name, "password": password or console.password}
    return session, session.post(address, form, allow_redirects=False)


def greeting(console):
    return requests.post(f"{console.url}/wsh/services/RealTime/greet", json={"name": "Bo"}).json()[0][
        "greeting"
    ]


def test_logging_in_by_keyboard_leads_to_the_page_asked_for_and_out_again(guest, console):
    guest.goto("/wsh/project")
    guest.get_by_label("User name").fill("admin")
    guest.get_by_label("Password").fill("wrong")
    guest.keyboard.press("Enter")
    expect(guest.get_by_role("alert")).to_have_text("The user name or password is wrong.", timeout=30_000)
    guest.get_by_label("Password").fill(console.password)
    guest.keyboard.press("Enter")
    guest.wait_for_url("**/wsh/project")
    guest.keyboard.press("Tab")
    expect(guest.get_by_role("link", name="Skip to content")).to_be_focused()
    cookies = {each["name"]: each for each in guest.context.cookies()}
    assert (cookies["wsh_login"]["httpOnly"], cookies["wsh_login"]["sameSite"]) == (True, "Lax")
    guest.get_by_role("button", name="Log out").click()
    guest.get_by_text("You have logged out.").wait_for()
    stale = requests.get(f"{console.url}/wsh", cookies={"wsh_login": cookies["wsh_login"]["value"]})
    assert stale.url.endswith("/wsh/login")


@pytest.mark.parametrize("wanted", ["elsewhere", "/../metrics", "/%252e%252e/metrics", "/a%0d%0ab"])
def test_a_login_leads_only_to_the_console(console, wanted):
    assert log_in(console, "viewer", query=f"?next={wanted}")[1].headers["Location"] == "/wsh/monitor"


def test_a_form_needs_its_own_token_and_the_role(console):
    address = f"{console.url}/wsh/project"
    (admin, _), (viewer, _) = log_in(console, "admin"), log_in(console, "viewer")
    refused = viewer.get(address)
    own, other = token(admin.get(address)), token(refused)
    assert refused.status_code == 403
    assert "default-src 'none'" in refused.headers["Content-Security-Policy"]
    assert "needs the admin role" in viewer.post(address, {"csrf": other}).text
    for form in ({}, {"csrf": other}, {"csrf": "é"}):
        assert admin.post(address, form).status_code == 403
    assert admin.post(address, {"csrf": own}, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    credentials = {"name": "admin", "password": console.password}
    assert requests.post(f"{console.url}/wsh/login", credentials).status_code == 403


def test_wrong_passwords_are_throttled_and_the_name_stays_text(console):
    replies = [log_in(console, "<b>nobody", "wrong")[1] for _ in range(11)]
    assert [each.status_code for each in replies] == [403] * 10 + [429]
    assert 'value="&lt;b&gt;nobody"' in replies[0].text


@pytest.mark.parametrize("path", ["RealTime/greet", "Metadata", "BatchServices/DataIntegration"])
def test_soap_addresses_stay_outside_the_login(console, path):
    assert "definitions" in requests.get(f"{console.url}/wsh/services/{path}?WSDL").text


def test_a_new_hub_behind_a_proxy_says_how_to_add_a_user(serve_console, tmp_path):
    options = "--public-url", "https://hub.example/etl"
    with serve_console(small_project(tmp_path / "shop"), *options, users=False) as console:
        moved = requests.get(f"{console.url}/wsh", allow_redirects=False)
        reply = requests.get(f"{console.url}/wsh/login")
    assert moved.headers["Location"] == "/etl/wsh/login"
    assert "wsh user add NAME --role admin" in reply.text
    assert {"Secure", "Path=/etl/wsh"} <= set(reply.headers["Set-Cookie"].split("; "))


def test_a_live_region_keeps_focus_typing_and_scroll(page):
    rows = ["a", "b"]

    def draw(route):
        lines = "".join(f'<li><a href="#{each}">{each}</a></li>' for each in rows)
        body = (
            f'<script src="/wsh/static/console.js" defer></script><div id="all" data-live><ul>{lines}</ul>'
            f"<input><details><summary>More</summary></details><textarea>{'line&#10;' * 99}</textarea></div>"
        )
        route.fulfill(content_type="text/html", body=body)

    page.route("**/wsh/live", draw)
    page.clock.install()
    page.goto("/wsh/live")
    page.locator("input").fill("half typed")
    page.locator("summary").click()
    page.locator("textarea").evaluate("box => box.scrollTop = 200")
    page.get_by_role("link", name="b").focus()
    rows.insert(0, "new")
    page.clock.fast_forward(2000)
    page.get_by_role("link", name="new").wait_for()
    assert page.locator("li").all_inner_texts() == rows
    expect(page.get_by_role("link", name="b")).to_be_focused()
    assert page.locator("input").input_value() == "half typed"
    assert page.locator("details[open]").count() == 1
    assert page.locator("textarea").evaluate("box => box.scrollTop") == 200


def test_the_button_and_sighup_reload_the_project(page, console):
    file, button = console.root / "shop/greet.yaml", page.get_by_role("button", name="Reload the project")
    page.goto("/wsh/project")
    file.write_text(GREETING.replace("WORDS", "nmae"))
    button.click()
    assert re.search(r"shop/greet.yaml:6:\d+: .*nmae", page.get_by_role("alert").inner_text())
    assert greeting(console) == "Hello"

    file.write_text(GREETING.replace("WORDS", "'Hej'"))
    button.click()
    page.get_by_text("The project has been reloaded.").wait_for()
    assert greeting(console) == "Hej"

    file.write_text(GREETING.replace("WORDS", "'Hoi'"))
    console.process.send_signal(signal.SIGHUP)
    while greeting(console) != "Hoi":
        time.sleep(0.05)
