import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from runtime.errors import OutageError, UsageError
from runtime.repository.runs_records import AlreadyRunningError, Run
from runtime.workflow.records import Status
from wsh.cli.schedule import app
from wsh.hub.server import Hub
from wsh.scheduler import Scheduler

MIDNIGHT = datetime(2030, 1, 1, tzinfo=UTC)


def define(scratch, schedule):
    tasks = "[{decision: d, condition: 'TRUE'}]"
    scratch.write("f/w.yaml", f"workflows:\n  w:\n    schedule: {schedule}\n    tasks: {tasks}\n")
    return scratch.load()


class Bench:
    """The schedulers' clock, and a supervisor whose runs take as long as a test says."""

    def __init__(self, scratch):
        self.scratch, self.now, self.streams, self.history, self.hubs = scratch, MIDNIGHT, {}, [], []
        self.boots = 0
        self.outcome, self.minutes, self.refusal = Status.SUCCEEDED, 0, None

    async def boot(self, schedule, hubs=1):
        await self.close()
        self.boots += 1
        project = define(self.scratch, schedule)
        self.workflow = project.workflow("f/w")
        self.hubs = [Scheduler(project, self, clock=lambda: self.now) for _ in range(hubs)]
        await self.at()

    async def close(self):
        await asyncio.gather(*(each.close() for each in self.hubs))

    async def at(self, *minutes):
        """Gives the minute of every start so far."""
        for minute in minutes or [None]:
            self.now = self.now if minute is None else MIDNIGHT + timedelta(minutes=minute)
            await asyncio.gather(*(each.tick() for each in self.hubs))
            busy = [task for each in self.hubs for task in each._busy.values()]
            await asyncio.gather(*busy, asyncio.sleep(0), return_exceptions=True)
        return [(run.started - MIDNIGHT) / timedelta(minutes=1) for run in self.history]

    async def start(self, workflow, request):
        if fired := [run for run in self.history if run.request.firing == request.firing]:
            return fired[0]
        if self.refusal:
            raise self.refusal
        self.history.append(Run(len(self.history) + 1, workflow.path, request, Status.RUNNING, self.now))
        return self.history[-1]

    async def wait(self, run):
        if not self.outcome:
            raise OutageError("the repository is out of reach")
        self.now, self.minutes = self.now + timedelta(minutes=self.minutes), 0
        return replace(run, status=self.outcome, ended=self.now)

    async def era(self):
        return str(self.boots)

    async def runs(self, workflow, limit):
        return self.history[::-1]


@pytest.fixture
async def bench(scratch):
    yield (bench := Bench(scratch))
    await bench.close()


async def test_each_time_runs_once_among_hubs_and_restarts(warehouse):
    async with warehouse.database() as database:
        if database.dialect != "sqlite":
            text = (warehouse.root / "wsh.yaml").read_text()
            warehouse.write("wsh.yaml", f"{text}repository: {warehouse.load().connector('dwh').url}\n")
    bench = Bench(warehouse)
    await bench.boot("{every: 1h, count: 3}", hubs=2)
    assert await bench.at(59, 60, 60) == [60]
    await bench.boot("{every: 1h, count: 3}", hubs=2)
    assert await bench.at(59, 60, 120, 180, 240) == [60, 120, 180]
    assert await bench.hubs[0].scheduled() == []
    await bench.close()


@pytest.mark.parametrize(("missed", "expected"), [("skip", [240]), ("run", [200, 240])])
async def test_missed_times(bench, missed, expected):
    await bench.boot(f"{{every: 1h, missed: {missed}}}")
    assert await bench.at(200, 201, 240) == expected


@pytest.mark.parametrize(("overlap", "expected"), [("skip", [60, 240]), ("wait", [60, 210, 240])])
async def test_a_run_that_outlasts_later_times(bench, overlap, expected):
    await bench.boot(f"{{every: 1h, overlap: {overlap}}}")
    bench.minutes = 150
    assert await bench.at(60, 240) == expected


async def test_a_refused_start_does_not_use_up_the_count(bench):
    await bench.boot("{every: 1h, count: 1}")
    bench.refusal = AlreadyRunningError("by hand")
    await bench.at(60)
    bench.refusal = None
    assert await bench.at(60, 120, 180) == [120]


@pytest.mark.parametrize("started", [False, True])
async def test_a_claim_left_behind_leads_to_one_run(bench, started):
    await bench.boot("{every: 1h, count: 2}")
    bench.refusal, bench.outcome = None if started else OutageError("gone"), None
    await bench.at(60)
    bench.refusal, bench.outcome = None, Status.SUCCEEDED
    await bench.boot("{every: 1h, count: 2}")
    assert await bench.at(60.5, 120, 180) == [60, 120]


async def test_the_switch_outlasts_a_restart_and_makes_up_for_nothing(bench):
    schedule = "{every: 1h, enabled: false, missed: run, unschedule_on_failure: true}"
    await bench.boot(schedule)
    assert await bench.at(60, 70) == []
    await bench.hubs[0].schedule(bench.workflow)
    await bench.boot(schedule)
    assert await bench.hubs[0].scheduled() == [(bench.workflow, MIDNIGHT + timedelta(hours=2))]
    bench.outcome = Status.FAILED
    assert await bench.at(120, 180) == [120]
    assert await bench.hubs[0].scheduled() == []


async def test_at_startup_runs_at_each_start_until_unscheduled(bench):
    await bench.boot("at_startup")
    await bench.at(5)
    await bench.boot("at_startup")
    await bench.hubs[0].unschedule(bench.workflow)
    await bench.boot("at_startup")
    assert await bench.at(10) == [0, 5]


@pytest.mark.parametrize(
    ("schedule", "words"), [("on_demand", "on demand"), ("{once: 2020-01-01}", "passed")]
)
async def test_nothing_to_schedule(bench, schedule, words):
    await bench.boot(schedule)
    with pytest.raises(UsageError, match=words):
        await bench.hubs[0].schedule(bench.workflow)


def test_commands(scratch, monkeypatch):
    monkeypatch.setattr("wsh.logs.configure_logs", lambda: None)  # It would keep the runner's stream.
    define(scratch, "{once: 2999-01-01 06:00, time_zone: Asia/Tokyo, enabled: false}")

    def output(*words):
        return (
            CliRunner().invoke(app, [*words, "--project", str(scratch.root)], catch_exceptions=False).stdout
        )

    assert output("list") == "f/w  off\n"
    assert output("on", "F/W") == output("list") == "f/w  on   next at 2999-01-01 06:00:00+09:00\n"
    assert output("off", "f/w") == "f/w  off\n"


async def until(condition):
    async with asyncio.timeout(30):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def test_a_hub_runs_a_schedule(scratch):
    hub = Hub(define(scratch, "{every: 1s, count: 1}"))
    await hub.start("127.0.0.1", 0)
    try:
        await until(lambda: hub.supervisor.runs("f/w"))
        [run] = await hub.supervisor.runs("f/w")
        assert run.request.scheduled
        assert (await hub.supervisor.wait(run)).status is Status.SUCCEEDED
        assert await hub.scheduler.scheduled() == []
    finally:
        await hub.stop()


async def test_a_continuous_workflow_follows_its_switch(scratch):
    project = define(scratch, "{run: continuous, enabled: false}")
    hub = Hub(project)
    await hub.start("127.0.0.1", 0)
    try:
        await hub.scheduler.tick()
        assert not hub.supervisor.streams
        await hub.scheduler.schedule(project.workflow("f/w"))
        await until(lambda: hub.supervisor.runs("f/w"))
        await hub.scheduler.unschedule(project.workflow("f/w"))
        await until(lambda: asyncio.sleep(0, not hub.supervisor.streams))
    finally:
        await hub.stop()
