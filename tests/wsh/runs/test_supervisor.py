import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from runtime.repository.audit import read_trail
from runtime.repository.runs_records import AlreadyRunningError, RunStateError, UnknownRunError
from runtime.workflow.records import RunRequest, Status
from wsh.runs.requests import ParameterError, UnknownTaskError
from wsh.runs.supervisor import Supervisor

# The gate says when it is reached, and holds the run between its sessions.
BATCH = """
mappings:
  m:
    steps:
      - source: rows
        file: in.csv
        columns: {id: integer}
      - target: t
        connection: dwh
        table: t
        columns: [id]
workflows:
  w:
    tasks:
      - {session: m, name: first}
      - command: gate
        recovery: restart
        run: touch reached; for n in $(seq 600); do [ -e go ] && break; sleep 0.1; done
      - {session: m, name: second}
"""
STREAM = """
- source: rows
  connection: events
  topic: t
  format: json
  columns: {id: integer}
- target: t
  connection: dwh
  table: t
  columns: [id]
"""
TWICE = [(1, 2), (2, 2)]


@pytest.fixture
async def batch(scratch):
    scratch.write("f/w.yaml", BATCH)
    scratch.write("in.csv", "id\n1\n2\n")
    await scratch.sql("CREATE TABLE t (id INTEGER)")
    yield scratch
    scratch.write("go", "")


@asynccontextmanager
async def supervising(scratch, executes=True):
    supervisor = Supervisor(scratch.load(), executes)
    await supervisor.open()
    try:
        async with asyncio.timeout(120):
            yield supervisor
    finally:
        await supervisor.close()


async def until(check):
    async with asyncio.timeout(30):
        while not await check():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def at_gate(scratch):
    file = scratch.root / "reached"
    await until(lambda: asyncio.to_thread(file.exists))
    file.unlink()


async def worker_at_gate(scratch, supervisor):
    await at_gate(scratch)
    [process] = supervisor._processes._processes
    return process.pid


async def loaded(scratch):
    return await scratch.rows("SELECT id, COUNT(*) FROM t GROUP BY id ORDER BY id")


def command(scratch, *words):
    return [sys.executable, "-c", "from wsh.cli.main import main; main()", "--project", scratch.root, *words]


def wsh(scratch, *words):
    done = subprocess.run(command(scratch, *words), capture_output=True, text=True, timeout=90, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_a_run_survives_sigkill_and_a_hub_restart_with_no_row_repeated(batch):
    async with supervising(batch) as supervisor:
        run = await supervisor.start("f/w", RunRequest(user="ann"))
        os.kill(await worker_at_gate(batch, supervisor), signal.SIGKILL)
        worker = await worker_at_gate(batch, supervisor)
        with pytest.raises(AlreadyRunningError):
            await supervisor.start("f/w", RunRequest())
        assert (await supervisor.wait(run, "FIRST")).status is Status.RUNNING
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
    batch.write("go", "")
    async with supervising(batch) as supervisor:
        ended = await supervisor.wait(run)
        assert (ended.status, ended.attempt, ended.request.user) == (Status.SUCCEEDED, 3, "ann")
        tasks = await supervisor.tasks(run)
        assert [(each.path, each.summary and each.summary.written["t"]) for each in tasks] == [
            *(("first", 2), ("gate", None), ("second", 2))
        ]
        assert (await supervisor.log(run))[-1].event == "run succeeded"
        assert {line.task for line in await supervisor.log(run, "second")} == {"second"}
        with pytest.raises(RunStateError):
            await supervisor.recover(run)
    assert await loaded(batch) == TWICE


async def test_a_killed_command_is_recovered_only_on_request(batch):
    process = await asyncio.create_subprocess_exec(*command(batch, "run", "f/w"))
    await at_gate(batch)
    process.kill()
    await process.wait()
    async with supervising(batch) as supervisor:
        run = await supervisor.find("f/w")
        assert run.status is Status.TERMINATED
        assert [each.status for each in await supervisor.tasks(run)] == [Status.SUCCEEDED, Status.TERMINATED]
    batch.write("go", "")
    assert json.loads(wsh(batch, "run", "f/w", "--recover", "--json"))["run"] == run.id
    assert await loaded(batch) == TWICE
    assert "second succeeded" in wsh(batch, "runs", "show", "1")
    assert wsh(batch, "logs", "f/w", "--follow").endswith("run succeeded run=1\n")
    trail = [(each.entry.action, each.entry.subject) for each in await read_trail(batch.load())]
    assert trail == [("recover", "f/w run 1"), ("start", "f/w run 1")]


async def test_runs_past_the_bound_wait_and_either_kind_can_be_ended(batch):
    batch.write("f/w.yaml", BATCH + "    concurrent: always\n")
    batch.write("wsh.yaml", (batch.root / "wsh.yaml").read_text() + "max_runs: 1\n")
    async with supervising(batch) as supervisor:
        first, second = [await supervisor.start("f/w", RunRequest()) for _ in range(2)]
        await at_gate(batch)
        assert [each.status for each in await supervisor.active()] == [Status.RUNNING, Status.WAITING]
        await supervisor.stop(second)
        await supervisor.stop(first, abort=True)
        assert (await supervisor.wait(first)).status is Status.ABORTED
        assert (await supervisor.wait(second)).status is Status.STOPPED
        with pytest.raises(RunStateError):
            await supervisor.stop(first)
    assert await loaded(batch) == [(1, 1), (2, 1)]


async def test_a_bad_request_leaves_no_run(batch):
    async with supervising(batch) as supervisor:
        with pytest.raises(UnknownTaskError):
            await supervisor.start("f/w", RunRequest(from_task="frist"))
        with pytest.raises(ParameterError):
            await supervisor.start("f/w", RunRequest(parameter_file="absent.txt"))
        with pytest.raises(UnknownRunError):
            await supervisor.find("f/w")


async def test_a_continuous_workflow_is_recovered_stopped_and_started(scratch):
    scratch.define(STREAM, workflow="schedule: continuous")
    scratch.publish({"id": 1})
    async with supervising(scratch) as supervisor:
        stream = supervisor.streams["f/w"]
        await until(lambda: asyncio.sleep(0, stream.status.failures))
        await scratch.sql("CREATE TABLE t (id INTEGER)")
        await until(lambda: loaded(scratch))
        [run] = await supervisor.runs()
        assert run.attempt > 1

        async def counted():
            [task] = await supervisor.tasks(run)
            return task.summary and task.summary.written["t"] == 1

        await until(counted)
        with pytest.raises(AlreadyRunningError):
            await supervisor.start("f/w", RunRequest())
        await supervisor.stop(run)
        await supervisor.wait(run)
        scratch.publish({"id": 2})
        assert (await supervisor.start("f/w", RunRequest())).id == run.id + 1
        await until(lambda: asyncio.sleep(0, stream.status.messages == 2))
    assert await loaded(scratch) == [(1, 1), (2, 1)]
