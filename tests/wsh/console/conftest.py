"""`console` is a real `wsh serve` on a copy of the bank, and `page` is Chromium logged in to it as admin.

The hub serves the whole xdist group "console"; a module that needs another project overrides `console`. The
browser lasts for one module: sync Playwright holds the thread's event loop, so a module that uses `page` can have
no async test. `console.url` is the hub's address, without /wsh, and `console.root`
the project's directory.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from runtime.repository.roles import Role
from runtime.repository.users import Grant, User, Users
from tests.wsh.console.bank import install_bank
from wsh.cli.context import loaded_project
from wsh.hub.passwords import hash_password

expect.set_options(timeout=20_000)

PASSWORD = "a long enough password"
GRANTS = {"admin": Grant(Role.ADMIN), "viewer": Grant(Role.VIEWER), "outsider": Grant(Role.OPERATOR, "other")}


@dataclass
class Console:
    url: str
    root: Path
    log: Path
    process: subprocess.Popen
    password: str = PASSWORD

    def log_in(self, page, name):
        page.context.clear_cookies()
        page.goto(f"{self.url}/wsh/login?next=/start")  # No such page, so that no section is drawn in vain.
        page.get_by_label("User name").fill(name)
        page.get_by_label("Password").fill(self.password)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url("**/wsh/start")
        return page


@cache
def stored_password():
    return hash_password(PASSWORD)


async def add_users(root):
    users = await Users.open(loaded_project(root))
    for name, grant in GRANTS.items():
        await users.add(User(name, (grant,), stored_password()))
    await users.close()


@contextmanager
def served(root, *options, users=True):
    if users:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, add_users(root)).result()
    log = root.with_name(f"{root.name}.log")
    command = [Path(sys.executable).with_name("wsh"), "serve", "--port", "0", "--json", *options]
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=stderr) as process,
    ):
        try:
            printed = b""
            while not printed.rstrip().endswith(b"}"):
                printed += process.stdout.readline() or pytest.fail(log.read_text())
            yield Console(json.loads(printed)["url"], root, log, process)
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


@pytest.fixture(scope="session")
def serve_console():
    """`with serve_console(root, *options) as console`, for a project of the test's own."""
    return served


@pytest.fixture(scope="session")
def console(tmp_path_factory):
    with served(install_bank(tmp_path_factory.mktemp("console") / "bank")) as console:
        yield console


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def guest(browser, console):
    """A page that has not logged in. A script's error or a breach of the CSP fails the test."""
    errors = []
    with browser.new_context(base_url=console.url, viewport={"width": 1360, "height": 860}) as context:
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield page
    assert not errors


@pytest.fixture
def page(guest, console):
    return console.log_in(guest, "admin")
