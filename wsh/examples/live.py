"""What `wsh demo --serve` does: it keeps the bank running, and feeds it card transactions."""

import asyncio
import itertools
import json
import os
import random
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runtime.model.project import Project
from runtime.repository.roles import Role
from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Origin
from runtime.repository.users import Grant, User, Users
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from wsh.examples.scratch import scratch_bank
from wsh.hub.passwords import hash_password
from wsh.hub.realtime import REAL_TIME
from wsh.hub.server import Hub

_USER = "demo"
_LOADS = ("load_customers", "load_payments", "sync_contacts")
_FEED = "data/events/card-transactions/0002.jsonl"
_PAUSE_SECONDS = 0.5
_BAD_EVERY = 250


class Login(NamedTuple):
    url: str
    user: str
    password: str
    project: str


async def serve_bank(port: int, announce: Callable[[Login], None]) -> None:
    """Returns after a signal, once the hub has stopped and the directory is gone."""
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    with scratch_bank() as project:
        password = await _add_user(project)
        await _load(project)
        if signalled.is_set():
            return
        hub = Hub(project)
        url = await hub.start("127.0.0.1", port)
        try:
            # So that bank/fetch_statements calls this hub.
            os.environ["STATEMENT_URL"] = f"{url}{REAL_TIME}account_statement"
            os.environ.update(STATEMENT_USER=_USER, STATEMENT_PASSWORD=password)
            announce(Login(f"{url}/wsh", _USER, password, str(project.root)))
            await _feed(project.root / _FEED, signalled)
        finally:
            await hub.stop()


async def _load(project: Project) -> None:
    """On the record, so that the monitor has runs to show."""
    options = RunOptions()
    async with History(project) as history:
        for workflow in (project.workflow(f"bank/{name}") for name in _LOADS):
            run = await history.admit(workflow, options.request, Origin.COMMAND)
            await RecordedRun(history, run).execute(partial(WorkflowRun, project, workflow, options))


async def _add_user(project: Project) -> str:
    password = secrets.token_hex(10)
    users = await Users.open(project)
    try:
        await users.add(User(_USER, (Grant(Role.ADMIN),), hash_password(password), None))
    finally:
        await users.close()
    return password


async def _feed(path: Path, until: asyncio.Event) -> None:
    numbers = itertools.count(_BAD_EVERY + 1)
    while not until.is_set():
        _append(path, [_transaction(next(numbers)) for _ in range(random.randint(1, 9))])
        with suppress(TimeoutError):
            await asyncio.wait_for(until.wait(), _PAUSE_SECONDS)


def _append(path: Path, messages: list[dict[str, object]]) -> None:
    with path.open("a", encoding="utf-8") as feed:
        feed.writelines(json.dumps(each) + "\n" for each in messages)


def _transaction(number: int) -> dict[str, object]:
    """Now and then one is bad, so that there are rejects to fix."""
    return {
        "trxn_id": number,
        "acct_nr": f"4{11 * random.randint(1, 40):015}",
        "amount": f"{random.expovariate(1 / 150) + 1:.2f}" if number % _BAD_EVERY else "unknown",
        "status": random.choice((1, 4, 4, 4)),
    }
