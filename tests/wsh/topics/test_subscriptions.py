import asyncio
import json
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from runtime.errors import WshError
from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Origin
from runtime.repository.subscriptions import Turn
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from wsh.backup.restoring import restore
from wsh.backup.taking import back_up
from wsh.cli.topic import app
from wsh.scheduler import Scheduler
from wsh.topics.store import open_store
from wsh.topics.subscription_names import filled
from wsh.topics.subscriptions import oldest_unconsumed, standings

LOG = "CREATE TABLE log (id INTEGER, name VARCHAR(9), instance_id INTEGER)"
TO_LOG = "{target: t, connection: dwh, table: log, columns: [id, name, instance_id]}"


def define(scratch, subscription="", topic="{}", steps=f"subscribe: items, {TO_LOG}", more=""):
    scratch.write(
        "f/t.yaml",
        f"""
        topics: {{a: {topic}}}
        publications: {{pa: {{topic: a, workflow: wa}}}}
        subscriptions: {{s: {{workflow: ws, {"" if "topics" in subscription else "topics: a,"} {subscription}}}}}
        workflows: {{wa: {{tasks: [session: ma]}}, ws: {{tasks: [session: ms]}}}}
        mappings:
          ma: {{steps: [{{source: src, file: in.csv, columns: {{id: integer, name: string(9)}}}}, publish: items]}}
          ms: {{steps: [{steps}]}}
        """,
    )
    scratch.write("f/more.yaml", more or "mappings: {}")


async def run(scratch, name):
    await scratch.prepare(f"f/{name}", idle=None).run()


async def publish(scratch, *rows, name="pa"):
    scratch.write("in.csv", "\n".join(["id,name", *rows, ""]))
    await run(scratch, name)


async def loaded(scratch):
    return await scratch.rows("SELECT id, instance_id FROM log ORDER BY 2, 1")


async def statuses(scratch):
    async with open_store(scratch.load()) as store:
        return [(each.instance, each.status) for each in await store.events.latest(kind="subscription")][::-1]


def crash_before(monkeypatch, method, when):
    """Once, as the death of the process would: nothing more is recorded."""
    real = getattr(Turn, method)

    async def dying(self, *arguments):
        if when(*arguments):
            monkeypatch.setattr(Turn, method, real)
            raise SystemError
        await real(self, *arguments)

    monkeypatch.setattr(Turn, method, dying)


@pytest.fixture
async def either(warehouse):
    """Its repository is on the same kind of database."""
    url = warehouse.load().connector("dwh").url
    if not url.startswith("sqlite"):
        warehouse.write("wsh.yaml", (warehouse.root / "wsh.yaml").read_text() + f"repository: {url}\n")
    return warehouse


async def test_a_subscriber_catches_up_once_through_failures_and_crashes(either, monkeypatch):
    define(either)
    for number in (1, 2, 3):
        await publish(either, f"{number},x")
    with pytest.raises(WshError, match=r"instance 1 of f/a.*log"):
        await run(either, "s")
    assert await statuses(either) == [(1, "error")]
    async with open_store(either.load()) as store:
        assert [(each.position, each.backlog) for each in await standings(store, "f/a")] == [(0, 3)]
    await either.sql(LOG)
    for method, when in [
        ("save_task", lambda _, task: "loaded" in task.notes),
        ("save", lambda progress: progress.delivery is None),
    ]:
        crash_before(monkeypatch, method, when)
        with pytest.raises(SystemError):
            await run(either, "s")
        assert await loaded(either) == [(1, 1)]
    for _ in range(2):
        await run(either, "s")
    assert await loaded(either) == [(1, 1), (2, 2), (3, 3)]
    assert await statuses(either) == [(1, "complete"), (2, "complete"), (3, "complete")]
    assert await oldest_unconsumed(either.load(), "f/a") == 4


async def test_a_run_overtaken_just_after_its_commit_is_not_repeated(either, monkeypatch):
    define(either)
    await either.sql(LOG)
    await publish(either, "1,x")
    real, second = Turn.save_task, []

    async def overtaken(self, stage, task):
        if "loaded" in task.notes and not second:
            second.append(asyncio.create_task(run(either, "s")))
            with suppress(WshError):
                while True:
                    await self.confirm()
                    await asyncio.sleep(0.01)
        await real(self, stage, task)

    monkeypatch.setattr(Turn, "save_task", overtaken)
    with pytest.raises(WshError, match="taken f/s over"):
        await run(either, "s")
    await second[0]
    assert await loaded(either) == [(1, 1)]
    assert await statuses(either) == [(1, "complete")]


async def lose_the_repository_after(scratch, *rows):
    """Instance 1 is consumed before the backup, 2 and 3 after it. `rows` are published after it, and consumed."""
    await scratch.sql(LOG)
    await publish(scratch, "1,x")
    await run(scratch, "s")
    await publish(scratch, "2,x")
    await publish(scratch, "3,x")
    await back_up(scratch.load(), scratch.root / "backup.zip")
    for row in rows:
        await publish(scratch, row)
    await run(scratch, "s")
    shutil.rmtree(scratch.root / ".wsh")
    await restore(scratch.load(), scratch.root / "backup.zip", resume=True)


async def test_a_restored_repository_loads_nothing_that_the_target_has(warehouse):
    define(warehouse, "after: post", more="workflows: {post: {tasks: [{command: c, run: echo x >> done}]}}")
    await lose_the_repository_after(warehouse, "4,x", "5,x")
    await publish(warehouse, "6,x")
    await run(warehouse, "s")
    assert await loaded(warehouse) == [(1, 1), (2, 2), (3, 3), (4, 4), (6, 4), (5, 5)]
    assert len(warehouse.lines("done")) == 6
    assert await statuses(warehouse) == [(each, "complete") for each in (1, 2, 3, 4)]


async def test_a_target_that_is_restored_too_is_loaded_again(scratch):
    define(scratch)
    await lose_the_repository_after(scratch)
    await scratch.sql("DELETE FROM log WHERE id > 1", "DELETE FROM wsh_state")
    await run(scratch, "s")
    assert await loaded(scratch) == [(1, 1), (2, 2), (3, 3)]


async def test_flags_are_refused_for_a_target_that_is_ahead_of_the_restored_repository(scratch):
    define(scratch, topic="{delta: {items: id}}")
    await lose_the_repository_after(scratch, "4,x")
    await publish(scratch, "5,x")
    with pytest.raises(WshError, match="changes since instance 3, but instance 4 was consumed"):
        await run(scratch, "s")


async def test_files_are_numbered_and_a_failed_after_loads_nothing_again(scratch):
    after = """
        workflows:
          post: {variables: {$$SEQUENCE: integer}, tasks: [{command: c, run: "test -e go && echo $$SEQUENCE >> done"}]}
    """
    define(
        scratch,
        "after: post",
        steps="subscribe: items, {target: t, file: out/($topic)_($sequence).csv}",
        more=after,
    )
    await publish(scratch, "1,x")
    await publish(scratch, "2,y")
    with pytest.raises(WshError, match="f/post"):
        await run(scratch, "s")
    (scratch.root / "out/a_1.csv").rename(scratch.root / "go")
    await run(scratch, "s")
    assert [each.name for each in (scratch.root / "out").iterdir()] == ["a_2.csv"]
    assert scratch.lines("out/a_2.csv") == ["id,name,instance_id", "2,y,2"]
    assert scratch.lines("done") == ["1", "2"]


@pytest.mark.parametrize("name", ["../x", "..", ".", "", "a\\b/c"])
def test_a_pattern_stays_in_its_directory(name):
    first, part, last = filled("out/($file)/z", {"file": name}).split("/")
    assert (first, last) == ("out", "z")
    assert part[0] != "."


async def test_pass_through_files_arrive_once(scratch):
    scratch.write(
        "f/t.yaml",
        """
        topics: {a: }
        publications: {pa: {topic: a, files: in/*.txt, settle: 0s}}
        subscriptions: {s: {topics: a, files_to: out/($sequence)_($stem).($extension)}}
        """,
    )
    scratch.write("in/p.txt", "one")
    scratch.write("in/q.txt", "two")
    scratch.write("out/2_q.txt", "theirs")
    await run(scratch, "pa")
    with pytest.raises(WshError, match=r"2_q.txt is there already"):
        await run(scratch, "s")
    assert scratch.lines("out/1_p.txt") == ["one"]
    for name in ("1_p.txt", "2_q.txt"):
        (scratch.root / "out" / name).unlink()
    scratch.write("in/r.txt", "three")
    await run(scratch, "pa")
    await run(scratch, "s")
    files = {each.name: each.read_text() for each in (scratch.root / "out").iterdir()}
    assert files == {"2_q.txt": "two", "3_r.txt": "three"}


async def test_a_latecomer_gets_the_whole_table_as_inserts(scratch):
    steps = "subscribe: items, {target: t, file: out/($instance).csv, columns: [id, delta_flag]}"
    define(scratch, topic="{delta: {items: id}, retention: 1h}", steps=steps)
    await publish(scratch, "1,x", "2,x", "3,x")
    await publish(scratch, "1,x", "2,y")
    await publish(scratch, "1,z")
    await remove(scratch, 1)
    await run(scratch, "s")
    assert scratch.lines("out/2.csv")[1:] == ["1,I", "2,I"]
    assert scratch.lines("out/3.csv")[1:] == ["1,U", "2,D"]


async def remove(scratch, number):
    async with open_store(scratch.load()) as store:
        await store.catalog.update("wsh_topic_instances", {"visible": 0}, "id = ?", number)


async def test_a_lost_instance_is_never_passed_over_in_silence(scratch):
    define(scratch)
    await scratch.sql(LOG)
    await publish(scratch, "1,x")
    await run(scratch, "s")
    await publish(scratch, "2,x")
    await publish(scratch, "3,x")
    await remove(scratch, 2)
    with pytest.raises(WshError, match="retention has removed instance 2"):
        await run(scratch, "s")
    define(scratch, "lost: skip")
    await run(scratch, "s")
    assert await loaded(scratch) == [(1, 1), (3, 3)]
    assert await statuses(scratch) == [(1, "complete"), (2, "discarded"), (3, "complete")]


SECOND_TOPIC = """
    topics: {b: }
    publications: {pb: {topic: b, workflow: wb}}
    workflows: {wb: {tasks: [session: mb]}}
    mappings:
      mb: {steps: [{source: src, file: in.csv, columns: {id: integer, name: string(9)}}, publish: others]}
"""


async def test_a_compound_subscription_waits_fails_or_goes_ahead(scratch):
    def compound(early):
        steps = f"subscribe: items, {TO_LOG}, subscribe: others, {TO_LOG.replace(': t,', ': u,')}"
        define(scratch, f"topics: [a, b], early: {early}", steps=steps, more=SECOND_TOPIC)

    await scratch.sql(LOG)
    compound("wait")
    await publish(scratch, "1,x")
    await run(scratch, "s")
    compound("fail")
    with pytest.raises(WshError, match="f/b has nothing to consume yet"):
        await run(scratch, "s")
    assert await loaded(scratch) == []
    await publish(scratch, "2,x")
    await publish(scratch, "10,x", name="pb")
    await run(scratch, "s")
    assert await loaded(scratch) == [(1, 1), (10, 1)]
    compound("ignore")
    await run(scratch, "s")
    assert await loaded(scratch) == [(1, 1), (10, 1), (2, 2)]


async def test_a_subscriber_may_publish_each_instance_on(scratch):
    define(scratch, steps="subscribe: items, {publish: copy, columns: [id]}")
    path = scratch.root / "f/t.yaml"
    path.write_text(path.read_text().replace("workflow: ws", "workflow: pb"))
    scratch.write("f/more.yaml", "topics: {b: }\npublications: {pb: {topic: b, workflow: ws}}")
    await publish(scratch, "1,x")
    await publish(scratch, "2,x", "3,x")
    await run(scratch, "s")
    async with open_store(scratch.load()) as store:
        assert [each.rows for each in await store.instances("f/b")] == [1, 2]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"subscription": "lost: skip", "topic": "{delta: {items: id}}"}, "would leave wrong rows"),
        ({"subscription": "after: pa"}, "feed each other: f/s -> f/s"),
        ({"subscription": "after: s"}, "is a subscription or a rule"),
        ({"subscription": "when: publishd"}, "published"),
        ({"steps": f"subscribe: itms, {TO_LOG}"}, "items"),
        ({"more": "rules: {r: {when: {status: complete}, workflow: pa}}"}, "without end"),
        ({"more": "rules: {r: {when: {status: error, subscription: z}, workflow: ws}}"}, "subscription 'z'"),
    ],
)
def test_check_refuses(scratch, keys, problem):
    define(scratch, **keys)
    assert problem in "".join(scratch.problems())


class Replicas:
    """Two schedulers on one real history, whose runs a test executes in its own process."""

    def __init__(self, project, history):
        self.project, self.history, self.streams, self.ahead = project, history, {}, timedelta()
        self.schedulers = [Scheduler(project, self, clock=lambda: self.now) for _ in range(2)]

    async def runs(self, workflow, limit):
        return await self.history.latest(workflow.path, limit=limit)

    async def start(self, workflow, request):
        return await self.history.admit(workflow, request, Origin.COMMAND)

    async def look(self, seconds):
        """As it is so long after the latest run ended. Gives the workflows that ran."""
        latest = await self.history.latest()
        self.now = (latest[0].ended if latest else datetime.now(UTC)) + timedelta(seconds=seconds)
        for each in self.schedulers:
            await each.tick()
        await asyncio.gather(*(each._looking for each in self.schedulers))
        runs = await self.history.active()
        for each in runs:
            workflow = self.project.workflow(each.workflow)
            with suppress(WshError):
                await RecordedRun(self.history, each).execute(
                    lambda recorder, workflow=workflow: WorkflowRun(
                        self.project, workflow, RunOptions(), recorder
                    )
                )
        return sorted(each.workflow for each in runs)


async def test_replicas_start_a_subscriber_once_retry_it_and_report_it_once(scratch):
    rule = """
        rules: {tell: {when: {status: error, subscription: s}, workflow: alert}}
        workflows:
          alert:
            variables: {$$EVENT_NAME: string, $$EVENT_INSTANCE: integer}
            tasks: [{command: c, run: "echo $$EVENT_NAME $$EVENT_INSTANCE >> told"}]
    """
    define(scratch, more=rule)
    async with History(scratch.load()) as history:
        replicas = Replicas(history.project, history)
        try:
            assert await replicas.look(0) == []
            await publish(scratch, "1,x")
            assert await replicas.look(0) == ["f/s"]
            assert await replicas.look(1) == ["f/tell"]
            assert await replicas.look(3) == ["f/s"]
            assert await replicas.look(3) == []
            await scratch.sql(LOG)
            assert await replicas.look(6) == ["f/s"]
            assert await replicas.look(600) == []
        finally:
            await asyncio.gather(*(each.close() for each in replicas.schedulers))
    assert await loaded(scratch) == [(1, 1)]
    assert scratch.lines("told") == ["f/s 1"]


async def test_a_late_topic_is_reported_once_for_each_silence(scratch):
    rule = """
        rules:
          soon: {when: {topic: a, late: 1ms}, workflow: alert}
          daily: {when: {topic: a, late: 1d}, workflow: alert}
        workflows:
          alert: {variables: {$$EVENT_MESSAGE: string}, tasks: [{command: c, run: "echo $$EVENT_MESSAGE >> told"}]}
    """
    define(scratch, more=rule)
    for _ in range(2):
        await publish(scratch, "1,x")
        for name in ("daily", "soon", "soon"):
            await run(scratch, name)
    assert scratch.lines("told") == ["instance 2 of f/a is late", "instance 3 of f/a is late"]


def test_the_commands(scratch, monkeypatch):
    def wsh(*arguments):
        result = CliRunner().invoke(app, [*arguments, "--project", str(scratch.root)], catch_exceptions=False)
        return result.stdout

    monkeypatch.setattr("wsh.cli.context.shared.as_json", False)
    monkeypatch.setattr("wsh.cli.context.shared.project", None)
    monkeypatch.setattr("wsh.logs.configure_logs", lambda: None)
    define(scratch, steps="subscribe: items, {target: t, file: out.csv}")
    scratch.write("in.csv", "id,name\n1,x\n")
    assert "f/a instance 1  complete" in wsh("publish", "pa")
    assert "f/s  position 0  backlog 1" in wsh("list")
    assert "subscription f/s  f/a instance 1  complete" in wsh("consume", "s")
    assert "items  1 row" in wsh("show", "a")
    events = json.loads(wsh("events", "a", "--subscription", "s", "--json"))["events"]
    assert [(each["instance"], each["status"], each["rows"]) for each in events] == [(1, "complete", 1)]
