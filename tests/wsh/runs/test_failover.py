"""A real `wsh serve` is lost in the middle of a run, and a worker in this process takes over."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from runtime.repository.runs import History
from runtime.repository.workflow_variables import saved_variables
from runtime.workflow.records import RunRequest, Status
from tests.projects import Scratch
from tests.wsh.runs.test_supervisor import BATCH, TWICE, at_gate, command, loaded, supervising, until
from wsh.cli.runs import commands

LOAD = """
mappings:
  m:
    steps:
      - {source: rows, file: in.csv, columns: {id: integer}}
      - {target: t, connection: dwh, table: t, columns: [id]}
      - {target: copy, from: rows, file: out.csv, columns: [id]}
workflows:
  w:
    variables: {$$RUNS: {type: integer, persistent: true}}
    tasks:
      - session: m
        commit: {every: 2}
        on_failure: echo failure >> trace
      - {assignment: count, set: {$$RUNS: $$RUNS + 1}}
      - {command: last, run: echo last >> trace}
"""
# The third row waits for the test, inside the session's second transaction.
HELD_TABLE = (
    "CREATE TABLE t (id INTEGER PRIMARY KEY)",
    "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS"
    " 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END'",
    "CREATE TRIGGER hold AFTER INSERT ON t FOR EACH ROW WHEN (NEW.id = 3) EXECUTE FUNCTION hold()",
)
HELD = (
    "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database"
    " WHERE locktype = 'advisory' AND objid = 7 AND NOT granted AND datname = current_database()"
)


def on_postgres(root, url):
    project = Scratch(root, url)
    project.write("wsh.yaml", (root / "wsh.yaml").read_text() + f"repository: {url}\n")
    return project


def run_process(worker):
    [child] = Path(f"/proc/{worker.pid}/task/{worker.pid}/children").read_text().split()
    return int(child)


@asynccontextmanager
async def serving(project, timeout="30s"):
    process = await asyncio.create_subprocess_exec(
        *command(project, "serve", "--role", "worker", "--port", "0"),
        env=os.environ | {"WSH_WORKER_TIMEOUT": timeout},
        stdout=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


@pytest.mark.parametrize(
    ("repository", "blow", "recoveries"), [("sqlite", signal.SIGKILL, 1), ("postgres", signal.SIGTERM, 0)]
)
async def test_a_run_moves_to_another_worker(request, tmp_path, repository, blow, recoveries):
    postgres = repository == "postgres"
    project = (
        on_postgres(tmp_path, request.getfixturevalue("postgres_url")) if postgres else Scratch(tmp_path)
    )
    project.write("f/w.yaml", BATCH)
    project.write("in.csv", "id\n1\n2\n")
    await project.sql("CREATE TABLE t (id INTEGER)")
    async with supervising(project, executes=False) as gone:
        run = await gone.start("f/w", RunRequest())
    async with serving(project) as first, supervising(project, executes=False) as hub:
        await at_gate(project)
        async with supervising(project) as second:
            listed = await asyncio.to_thread(
                CliRunner().invoke, commands, ["workers", "--json", "--project", str(tmp_path)]
            )
            workers = {each["name"]: each["runs"] for each in json.loads(listed.stdout)["workers"]}
            assert workers == {(await hub.find("f/w")).worker: 1, second.name: 0}
            waiting = asyncio.create_task(hub.wait(run))
            first.send_signal(blow)
            await at_gate(project)
            project.write("go", "")
            ended = await waiting
            assert (ended.status, ended.attempt, ended.recoveries) == (Status.SUCCEEDED, 2, recoveries)
            assert [ended.worker] == [each.name for each in await hub.workers()] == [second.name]
    assert await loaded(project) == TWICE


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="finds a process through /proc")
async def test_a_frozen_worker_loses_its_run_and_does_nothing_when_it_wakes(
    tmp_path, postgres_url, monkeypatch
):
    monkeypatch.setenv("WSH_WORKER_TIMEOUT", "4s")
    project = on_postgres(tmp_path, postgres_url)
    project.write("f/w.yaml", LOAD)
    project.write("in.csv", "id\n1\n2\n3\n4\n5\n")
    await project.sql(*HELD_TABLE)
    async with serving(project, "2s") as frozen, supervising(project, executes=False) as hub:
        async with project.database() as holder:
            await holder.execute("SELECT pg_advisory_lock(7)")
            run = await hub.start("f/w", RunRequest())
            await until(lambda: holder.fetch(HELD))
            name, child = (await hub.find("f/w")).worker, run_process(frozen)
            os.kill(child, signal.SIGSTOP)
            frozen.send_signal(signal.SIGSTOP)
        try:
            async with supervising(project) as other:
                ended = await hub.wait(run)
                assert (ended.status, ended.worker, ended.recoveries) == (Status.SUCCEEDED, other.name, 1)
                assert [each.name for each in await hub.workers()] == [other.name]
            before = await hub.tasks(run), await hub.log(run), (tmp_path / "out.csv").stat().st_ino
        finally:
            os.kill(child, signal.SIGCONT)
            frozen.send_signal(signal.SIGCONT)

        async def is_back():
            with suppress(ProcessLookupError):
                return os.kill(child, 0)
            return [(each.name, each.runs) for each in await hub.workers()] == [(name, 0)]

        await until(is_back)
        assert await hub.find("f/w") == ended
        assert (await hub.tasks(run), await hub.log(run), (tmp_path / "out.csv").stat().st_ino) == before
    assert await loaded(project) == [(number, 1) for number in range(1, 6)]
    assert (project.lines("out.csv"), project.lines("trace")) == (["id", *"12345"], ["last"])
    async with History(project.load()) as history:
        assert await saved_variables(history, "f/w", "") == {":$$runs": 1}
