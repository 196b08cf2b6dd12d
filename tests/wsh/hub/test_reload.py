"""A hub takes a changed project while it is being called."""

import asyncio
import json
import sqlite3
from contextlib import asynccontextmanager, closing
from itertools import count

import aiohttp
import pytest

from runtime.errors import WshError
from runtime.workflow.records import Status
from wsh.cli.context import valid_project
from wsh.hub.server import Hub

VERSIONED = """
mappings:
  m_version:
    steps:
      - {source: request, service: input, columns: {id: bigint}}
      - {expression: exp, ports: {version: "VERSION"}}
      - {target: response, service: output, columns: [id, version]}
  m_enrol:
    steps:
      - {source: request, service: input, columns: {id: bigint}}
      - lookup: lkp
        connection: dwh
        table: members
        cache: dynamic
        match: {id: id}
        returns: {member_key: bigint}
        generate: member_key
      - {expression: exp, ports: {version: "VERSION"}}
      - {target: members, connection: dwh, table: members, columns: [id, member_key]}
      - {target: response, from: exp, service: output, columns: [id, version]}
workflows:
  version: {service: {protected: false}, tasks: [{session: m_version}]}
  enrol: {service: {protected: false, runnable: false}, tasks: [{session: m_enrol}]}
"""
STREAM = """
mappings:
  m_feed:
    steps:
      - {source: feed, connection: events, topic: ids, format: json, columns: {id: bigint}}
      - {expression: exp, ports: {version: "VERSION"}}
      - {target: seen, connection: dwh, table: seen, columns: [id, version]}
workflows:
  feed: {schedule: continuous, tasks: [{session: m_feed, flush_latency: 20ms}]}
"""


def write(project, text, version=1, name="changing"):
    (project / f"bank/{name}.yaml").write_text(text.replace("VERSION", str(version)))


def query(project, sql):
    with closing(sqlite3.connect(project / "dwh.db", timeout=30)) as database, database:
        return database.execute(sql).fetchall()


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
def project(project):
    query(project, "CREATE TABLE members (id BIGINT, member_key BIGINT)")
    query(project, "CREATE TABLE seen (id BIGINT, version INTEGER)")
    write(project, VERSIONED)
    return project


@asynccontextmanager
async def serving(project):
    hub = Hub(valid_project(project))
    url = await hub.start("127.0.0.1", 0)
    try:
        await asyncio.gather(*hub.publication.starting)
        async with aiohttp.ClientSession(f"{url}/wsh/services/RealTime/") as client:
            yield hub, client
    finally:
        await hub.stop()


async def version_of(client, service, number=0, **options):
    async with client.post(service, **(options or {"json": {"id": number}})) as reply:
        assert reply.status == 200, await reply.text()
        return (await reply.json())[0]["version"]


async def test_no_call_is_dropped_or_done_twice_under_load(project):
    numbers, answered, done = count(), [], False

    async def keep_calling(service, **options):
        while not done:
            number = next(numbers)
            answered.append(
                (service, number, await version_of(client, service, json={"id": number}, **options))
            )

    async with serving(project) as (hub, client), asyncio.TaskGroup() as callers:
        for service in ("version", "enrol") * 4:
            callers.create_task(keep_calling(service))
            callers.create_task(keep_calling(service, headers={"Connection": "close"}))
        for version in range(2, 7):
            write(project, VERSIONED, version)
            await hub.reload()
            assert await version_of(client, "version") == version
            await until(lambda version=version: ("enrol", version) in {each[::2] for each in answered})
        done = True

    enrolled = sorted(number for service, number, _ in answered if service == "enrol")
    assert [each for [each] in query(project, "SELECT id FROM members ORDER BY id")] == enrolled
    assert query(project, "SELECT COUNT(DISTINCT member_key) FROM members") == [(len(enrolled),)]
    assert hub.endpoints["enrol"].traffic.outcomes == {"ok": len(enrolled)}


async def test_a_call_in_flight_ends_on_the_old_version_even_if_its_service_is_gone(project):
    reloaded = asyncio.Event()

    async def slow_body():
        yield b'{"id":'
        await reloaded.wait()
        yield b"7}"

    async with serving(project) as (hub, client):
        slow = {"data": slow_body(), "headers": {"Content-Type": "application/json"}}
        call = asyncio.create_task(version_of(client, "enrol", **slow))
        await until(lambda: hub.port.in_flight)
        [old] = hub.endpoints["enrol"].services
        write(project, VERSIONED.replace("  enrol:", "  join:"), 2)
        await hub.reload()
        assert await version_of(client, "join") == 2
        assert (await client.post("enrol", json={"id": 1})).status == 404
        metrics = await (await client.get("/metrics")).text()
        assert 'service="join"' in metrics
        assert 'service="enrol"' not in metrics
        reloaded.set()
        assert await call == 1
        await until(lambda: not old.running)


async def test_the_old_version_stays_if_the_new_one_cannot_serve(project):
    settings = project / "wsh.yaml"
    async with serving(project) as (hub, client):
        write(project, VERSIONED, "nonsense")
        with pytest.raises(WshError, match=r"bank/changing.yaml:6:\d+: .*nonsense"):
            await hub.reload()
        write(project, VERSIONED.replace("table: members", "table: absent"), 2)
        with pytest.raises(WshError, match="service 'enrol' did not start"):
            await hub.reload()
        write(project, VERSIONED, 2)
        settings.write_text(settings.read_text().replace("name: test", "name: other"))
        with pytest.raises(WshError, match="`name` cannot change"):
            await hub.reload()
        assert [await version_of(client, each) for each in ("version", "enrol")] == [1, 1]


async def test_a_stream_follows_the_change_with_each_message_once(project):
    (project / "events/ids").mkdir(parents=True)

    async def send(number):
        with (project / "events/ids/0001.jsonl").open("a") as feed:
            feed.write(json.dumps({"id": number}) + "\n")
        await until(lambda: query(project, f"SELECT 1 FROM seen WHERE id = {number}"))

    async with serving(project) as (hub, _):
        for version in (1, 2):
            write(project, STREAM, version, "stream")
            await hub.reload()
            await send(version)
        assert query(project, "SELECT * FROM seen ORDER BY id") == [(1, 1), (2, 2)]

        stream = hub.supervisor.streams["bank/feed"]
        await hub.supervisor.stop(await hub.supervisor.find("bank/feed"))
        await until(lambda: not stream.status.running)
        stopped = await hub.supervisor.wait(await hub.supervisor.find("bank/feed"))
        await hub.reload()
        assert await hub.supervisor.active() == []
        assert (await hub.supervisor.find("bank/feed")).id == stopped.id

        (project / "bank/stream.yaml").unlink()
        await hub.reload()
        assert not hub.supervisor.streams


async def test_schedules_follow_the_change(project):
    timed = (
        "workflows:\n  timed: {schedule: {cron: '0 VERSION 1 1 *'}, tasks: [{command: greet, run: 'true'}]}"
    )
    async with serving(project) as (hub, _):
        for hour in (3, 5):
            write(project, timed, hour, "timed")
            await hub.reload()
            assert [(each.path, due.hour) for each, due in await hub.scheduler.scheduled()] == [
                ("bank/timed", hour)
            ]
        (project / "bank/timed.yaml").unlink()
        await hub.reload()
        assert await hub.scheduler.scheduled() == []


async def test_a_scheduled_run_goes_on_through_a_reload_and_is_not_repeated(project):
    task = f"{{command: hold, run: 'until test -e {project}/go; do sleep 0.05; done'}}"
    write(
        project, f"workflows:\n  once: {{schedule: {{every: 1s, count: 1}}, tasks: [{task}]}}", name="timed"
    )
    async with serving(project) as (hub, _):
        while not (runs := await hub.supervisor.runs()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await hub.reload()
        (project / "go").touch()
        assert (await hub.supervisor.wait(runs[0])).status is Status.SUCCEEDED
        await until(lambda: not hub.scheduler._busy)
        assert len(await hub.supervisor.runs()) == 1
        assert await hub.scheduler.scheduled() == []
