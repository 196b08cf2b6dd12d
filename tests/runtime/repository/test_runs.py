import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from runtime.engine.session import Summary
from runtime.errors import FencedError
from runtime.model.loader import load_project
from runtime.repository import logs
from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import AlreadyRunningError, Origin, Run
from runtime.workflow.records import Argument, RunRequest, Status, TaskRun
from wsh.catalog import REGISTRY


@pytest.fixture(params=["sqlite", "postgres"])
async def histories(request, scratch):
    """Two connections to one repository, as two processes have."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else "sqlite:repository.db"
    scratch.write("wsh.yaml", f"name: test\nrepository: {url}\nkeep_runs: 1ms\n")
    scratch.write("f/w.yaml", "workflows: {w: {concurrent: by_instance, tasks: [{command: c, run: date}]}}")
    project = load_project(scratch.root, REGISTRY)
    async with History(project) as one, History(project) as other:
        yield one, other


def admit(history, instance=""):
    request = RunRequest(instance, (Argument("$$a", "1"),))
    return history.admit(history.project.workflow("f/w"), request, Origin.COMMAND)


async def test_one_of_two_racing_starts_wins_until_it_dies(histories):
    results = await asyncio.gather(*map(admit, histories, "Aa"), return_exceptions=True)
    assert {type(each) for each in results} == {Run, AlreadyRunningError}
    winner, loser = histories if isinstance(results[0], Run) else reversed(histories)
    assert (await admit(loser, "b")).id == 2
    await winner.release(await winner.find("f/w", 1))
    assert (await admit(loser, "a")).id == 3
    assert [run.status for run in await winner.latest()] == [
        Status.WAITING,
        Status.WAITING,
        Status.TERMINATED,
    ]


async def test_a_recovery_reads_what_was_recorded_and_fences_the_attempt_before(histories):
    one, other = histories
    run = await admit(one)
    values = {"$$d": Decimal("1.50"), "$$t": datetime(2026, 3, 1), "pair": (1, None)}
    task = TaskRun(
        "s", "session", Status.FAILED, datetime.now(UTC), None, "\0", notes=values, summary=Summary()
    )
    task.summary.read["rows"] = 3
    first = RecordedRun(one, run)
    await first.task_changed(task)
    await first.save_persistent_values(values)
    await one.release(run)
    second = RecordedRun(other, await other.readmit(await other.find("f/w")))
    assert second.run.request == run.request
    recorded = replace(task, notes=values | {"attempt": 1})
    assert (second.token, await second.earlier_tasks()) == (first.token, [recorded])
    assert await second.persistent_values() == values
    with pytest.raises(FencedError):
        await first.task_changed(task)


async def test_a_log_keeps_its_beginning_and_its_end(histories, monkeypatch):
    monkeypatch.setattr(logs, "FIRST_LINES", 2)
    monkeypatch.setattr(logs, "LAST_LINES", 3)
    history = histories[0]
    run = await admit(history)
    log = logs.RunLog(history.connection, run)
    for number in range(1, 10):
        log.add("info", {"event": "step", "n": number, "session": "f/w/inner.s", "exc_info": "private"})
        await log.flush()
    lines = await logs.read_log(history.connection, run, "inner", 1)
    assert [line.message for line in lines] == ["step n=2", "step n=7", "step n=8", "step n=9"]
    assert await logs.read_log(history.connection, run, "inn", 0) == []


async def test_retention_spares_active_runs_and_the_latest(histories):
    history = histories[0]
    runs = [await admit(history, name) for name in "abc"]
    for run in runs[1:]:
        await history.end(run, Status.SUCCEEDED)
    await asyncio.sleep(0.01)
    assert await history.prune() == 1
    assert [run.id for run in await history.latest()] == [3, 1]
