"""Several workers in one process, each with connections of its own."""

import asyncio
import json
import sqlite3
from collections import Counter
from contextlib import AsyncExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from runtime.errors import FencedError, UsageError
from runtime.repository import runs_schema
from runtime.repository.runs import History
from runtime.repository.runs_queue import RunQueue
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import AlreadyRunningError, Origin
from runtime.repository.schedules import Schedules
from runtime.workflow.records import RunRequest, Status
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from tests.wsh.runs.test_failover import on_postgres
from tests.wsh.runs.test_supervisor import supervising, until
from wsh.runs.membership import Membership
from wsh.runs.supervisor import Supervisor
from wsh.scheduler import Scheduler
from wsh.scheduler.timetable import Timetable

QUICK = "tasks: [{decision: d, condition: 'TRUE'}]"


@pytest.fixture(params=["sqlite", "postgres"])
def shared(request, scratch):
    if request.param == "sqlite":
        return scratch
    return on_postgres(scratch.root, request.getfixturevalue("postgres_url"))


@pytest.fixture
async def enrol():
    """Gives the history of a worker that claims only when the test does."""
    async with AsyncExitStack() as stack:

        async def worker(project, name):
            history = await stack.enter_async_context(History(project, name))
            stack.push_async_callback((membership := Membership(history)).close)
            await membership.join()
            return history

        yield worker


async def test_waiting_runs_spread_evenly_as_far_as_there_is_room(shared, enrol, monkeypatch):
    monkeypatch.setattr("runtime.repository.runs_queue._PATIENCE_SECONDS", 600)
    shared.write("wsh.yaml", (shared.root / "wsh.yaml").read_text() + "max_runs: 2\n")
    shared.write("f/w.yaml", f"workflows: {{w: {{concurrent: always, {QUICK}}}}}")
    project = shared.load()
    queues = [RunQueue(await enrol(project, name)) for name in "abc"]
    async with supervising(shared, executes=False) as hub:
        for more, expected in ((3, {"a": 1, "b": 1, "c": 1}), (4, {"a": 2, "b": 2, "c": 2, "": 1})):
            for _ in range(more):
                await hub.start("f/w", RunRequest())
            for _ in range(2):
                await asyncio.gather(*(each.claim(2) for each in queues))
            assert Counter(run.worker for run in await hub.active()) == expected


@pytest.mark.parametrize("target", ["connection: dwh, table: t", "file: out.csv"])
async def test_a_run_taken_for_dead_commits_nothing_though_no_other_has_begun(
    shared, enrol, target, monkeypatch
):
    steps = (
        f"- {{source: s, file: in.csv, columns: {{id: integer}}}}\n- {{target: t, {target}, columns: [id]}}"
    )
    shared.define(steps, workflow="auto_recover: false")
    shared.write("in.csv", "id\n1\n")
    await shared.sql("CREATE TABLE t (id INTEGER)")
    project = shared.load()
    history = await enrol(project, "a")
    await history.admit(project.workflow("f/w"), RunRequest(), Origin.HUB)
    [run] = await RunQueue(history).claim(1)
    monkeypatch.setattr("runtime.repository.runs_recorder.BEAT_SECONDS", 600)  # It would notice by itself.

    class Late(RecordedRun):
        async def confirm(self):
            """The first call is the session's as it opens; the worker is put out just after."""
            await super().confirm()
            async with History(project) as other:
                await other.connection.execute("DELETE FROM wsh_workers")
                await other.active()

    recorder = Late(history, run)
    with pytest.raises(FencedError):
        await recorder.execute(partial(WorkflowRun, project, project.workflow("f/w"), RunOptions()))
    with pytest.raises(FencedError):
        await recorder.save_persistent_values({"x": 1})
    await history.end(run, Status.SUCCEEDED)
    assert (await history.find("f/w")).status is Status.TERMINATED
    assert await shared.rows("SELECT id FROM t") == []
    assert not (shared.root / "out.csv").exists()


async def test_a_firing_whose_scheduler_died_makes_one_run(shared):
    shared.write("f/w.yaml", f"workflows: {{w: {{concurrent: always, schedule: {{every: 1h}}, {QUICK}}}}}")
    project, then = shared.load(), datetime.now(UTC) - timedelta(days=1)
    table, store = Timetable(project, project.workflow("f/w")), Schedules(project)
    state = table.current(None, then)
    claim = (await store.change("f/w", lambda _: table.taken(state, state.due))).claimed
    await store.close()
    async with AsyncExitStack() as stack:
        hubs = [await stack.enter_async_context(supervising(shared, executes=False)) for _ in range(3)]
        schedulers = [Scheduler(project, each) for each in hubs]
        for each in schedulers:
            stack.push_async_callback(each.close)
        await asyncio.gather(*(each.tick() for each in schedulers))
        await until(hubs[0].runs)
        woken = await hubs[0].start("f/w", RunRequest(scheduled=True, firing=claim.isoformat()))
        assert await hubs[1].runs() == [woken]


async def test_a_continuous_batch_runs_on_one_worker_and_obeys_any_replica(shared):
    tasks = "tasks: [{event_wait: gate, file: go}]"
    shared.write("f/w.yaml", f"workflows: {{w: {{concurrent: always, schedule: continuous, {tasks}}}}}")

    async def running_on(worker):
        return [(run.worker, run.status) for run in await hub.active()] == [(worker.name, Status.RUNNING)]

    async with supervising(shared, executes=False) as hub, AsyncExitStack() as leaving:
        first = await leaving.enter_async_context(supervising(shared))
        await until(lambda: running_on(first))
        async with supervising(shared) as second:
            await asyncio.sleep(0.3)
            assert await running_on(first)
            with pytest.raises(AlreadyRunningError):
                await hub.start("f/w", RunRequest())
            await leaving.aclose()
            await until(lambda: running_on(second))
            [run] = await hub.runs()
            await hub.stop(run)
            assert (await hub.wait(run)).status is Status.STOPPED
            async with supervising(shared):
                await asyncio.sleep(0.3)
                assert await hub.active() == []
            assert (await hub.recover(run)).id == run.id
            await until(lambda: running_on(second))


async def test_a_run_has_the_definitions_that_its_worker_serves(scratch):
    scratch.write("f/w.yaml", "workflows: {w: {tasks: [{command: c, run: echo served > said}]}}")
    async with supervising(scratch) as worker:
        scratch.write("f/w.yaml", "workflows: {w: {tasks: [{command: c, run: echo edited > said}]}, v: 1}")
        assert (await worker.wait(await worker.start("f/w", RunRequest()))).status is Status.SUCCEEDED
    assert scratch.lines("said") == ["served"]


async def test_a_history_from_before_workers_opens_whole(scratch, monkeypatch):
    scratch.write("f/w.yaml", f"workflows: {{w: {{{QUICK}}}}}")
    with monkeypatch.context() as patch:
        patch.setattr(runs_schema, "MIGRATIONS", runs_schema.MIGRATIONS[:1])
        async with History(scratch.load()) as history:
            await history.connection.fetch("SELECT 1")
    request = json.dumps({"user": "ann", "arguments": [], "parameters": {}})
    with closing(sqlite3.connect(scratch.root / ".wsh/repository.db-runs")) as file, file:
        file.execute(
            "INSERT INTO wsh_workflow_runs VALUES (1, 'test', 'f/w', '', 'hub', 't', ?, 'running', ?, NULL, ?, 1, 0)",
            (request, "2030-01-01T00:00:00+00:00", '""'),
        )
    async with supervising(scratch, executes=False) as hub:
        run = await hub.find("f/w")
        assert (run.status, run.request.user, run.worker) == (Status.TERMINATED, "ann", "")
        assert (await hub.recover(run)).is_queued


@pytest.mark.parametrize("text", ["soon", "5ms"])
def test_a_bad_timeout_is_refused(scratch, monkeypatch, text):
    monkeypatch.setenv("WSH_WORKER_TIMEOUT", text)
    with pytest.raises(UsageError, match="WSH_WORKER_TIMEOUT"):
        Supervisor(scratch.load())


@pytest.mark.parametrize("mishap", [ValueError, asyncio.CancelledError])
async def test_a_claim_that_is_rolled_back_leaves_the_run_to_others(shared, mishap):
    shared.write("f/w.yaml", f"workflows: {{w: {{{QUICK}}}}}")
    project = shared.load()
    async with History(project, "one") as one, History(project, "two") as two:
        run = await one.admit(project.workflow("f/w"), RunRequest(), Origin.HUB)
        with suppress(mishap):
            async with one.connection.transaction(alone=True) as database:
                await one.claim(database, run)
                raise mishap
        async with two.connection.transaction(alone=True) as database:
            assert (await two.claim(database, run)).worker == "two"
