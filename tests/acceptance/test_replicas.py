"""Several `wsh serve` processes on one PostgreSQL repository."""

import asyncio
import re
import signal
from functools import partial
from itertools import count
from urllib.parse import urlsplit

import aiohttp
import asyncpg
import pytest
import zeep
from aiokafka import AIOKafkaProducer
from zeep.exceptions import Fault
from zeep.wsse.username import UsernameToken

from scripts.services import scratch
from tests.acceptance.replicas import PASSWORD, Replica, add_admin, balancer, until
from wsh.hub.sealing import KEY_VARIABLE

# No table has a key, so nothing but the product keeps a row from being written twice.
TABLES = "CREATE TABLE deposits (id bigint); CREATE TABLE events (id bigint); CREATE TABLE ticks (id bigint)"
DEFINITIONS = """
mappings:
  m_deposit:
    steps:
      - {source: request, service: input, columns: {id: bigint}}
      - {target: deposits, connection: dwh, table: deposits, columns: [id]}
      - {target: response, from: request, service: output, columns: [id]}
  m_feed:
    steps:
      - {source: messages, connection: feed, topic: TOPIC, format: json, columns: {id: bigint}}
      - {target: events, connection: dwh, table: events, columns: [id]}
  m_tick:
    steps:
      - {source: one, file: one.csv, columns: {n: integer}}
      - {expression: numbered, ports: {id: TO_BIGINT($PMWorkflowRunId)}}
      - {target: ticks, connection: dwh, table: ticks, columns: [id]}
workflows:
  deposit: {service: {protected: false}, tasks: [{session: m_deposit}]}
  guarded: {service: {}, tasks: [{session: m_deposit}]}
  feed: {schedule: continuous, tasks: [{session: m_feed, flush_latency: 50ms}]}
  tick: {schedule: SCHEDULE, tasks: [{session: m_tick}]}
"""


@pytest.fixture
async def database(postgres_url):
    async with asyncpg.create_pool(postgres_url, min_size=1) as pool:
        await pool.execute(TABLES)
        yield pool


@pytest.fixture
def define(tmp_path, postgres_url):
    def write(feed, topic, schedule):
        (tmp_path / "bank").mkdir()
        (tmp_path / "wsh.yaml").write_text(
            f"name: replicas\nrepository: {postgres_url}\nconnections:\n  dwh: {postgres_url}\n  feed: {feed}\n"
        )
        (tmp_path / "bank/all.yaml").write_text(
            DEFINITIONS.replace("TOPIC", topic).replace("SCHEDULE", schedule)
        )
        (tmp_path / "one.csv").write_text("n\n1\n")
        return tmp_path

    return write


async def ids(database, table):
    return [row[0] for row in await database.fetch(f"SELECT id FROM {table} ORDER BY id")]


class Load:
    """Numbered deposits and messages, until `going` is false."""

    def __init__(self):
        self.going, self.failures, self.deposits, self.messages = True, [], [], []
        self._numbers = count()

    async def deposit(self, url):
        async with aiohttp.ClientSession(url) as session:
            while self.going:
                number = next(self._numbers)
                while not await self._answered(session, number):  # noqa: ASYNC110 - a retry
                    await asyncio.sleep(0.05)
                self.deposits.append(number)

    async def produce(self, kafka_url, topic):
        broker = urlsplit(kafka_url).netloc
        async with AIOKafkaProducer(bootstrap_servers=broker, enable_idempotence=True) as producer:
            while self.going:
                await producer.send_and_wait(topic, b'{"id": %d}' % len(self.messages))
                self.messages.append(len(self.messages))
                await asyncio.sleep(0.1)

    async def _answered(self, session, number):
        path, key = "/wsh/services/RealTime/deposit", {"Idempotency-Key": str(number)}
        try:
            await asyncio.sleep(0.05)
            async with session.post(path, json={"id": number}, headers=key, raise_for_status=True) as reply:
                assert str(number) in await reply.text()
        except aiohttp.ClientError as error:
            self.failures.append(error)
            return False
        return True


@pytest.mark.timeout(400)
async def test_killing_loses_and_repeats_nothing_and_a_rolling_restart_fails_no_call(
    wsh, define, database, kafka_url
):
    async def longer(table, than):
        return len(await ids(database, table)) > than

    async def progress(*tables):
        for table, rows in [(each, len(await ids(database, each))) for each in tables]:
            await until(partial(longer, table, rows))

    async def settled():
        statuses = {row[0] for row in await database.fetch(f"SELECT status {ticks}")}
        return statuses == {"succeeded"} and await longer("events", len(load.messages) - 1)

    load, ticks = Load(), "FROM wsh_workflow_runs WHERE workflow = 'bank/tick'"
    async with scratch.topic(kafka_url, [], 3) as topic:
        root = define(kafka_url, topic, "{every: 2s}")
        await add_admin(root)
        replicas = await asyncio.gather(*(Replica(wsh, root, "--drain", "1s").start() for _ in range(3)))
        async with balancer(replicas) as url, asyncio.TaskGroup() as group:
            group.create_task(load.produce(kafka_url, topic))
            for _ in range(4):
                group.create_task(load.deposit(url))
            await progress("deposits", "events", "ticks")

            for replica in replicas:
                assert await replica.end(signal.SIGKILL) == -signal.SIGKILL
                await asyncio.gather(replica.start(), progress("deposits", "events", "ticks"))

            load.failures.clear()
            for replica in replicas:
                assert await replica.end(signal.SIGTERM) == 0
                await asyncio.gather(replica.start(), progress("deposits"))
            load.going = False
        assert load.failures == []

        await replicas[0].log_in()
        assert (await replicas[0].submit("/wsh/monitor/workflows/bank/tick/unschedule")).status == 303
        for replica in replicas:  # Whoever answered it first has gone.
            repeat = {"json": {"id": 0}, "headers": {"Idempotency-Key": "0"}}
            assert (await replica.request("POST", "/wsh/services/RealTime/deposit", **repeat)).status == 200
        await until(settled)
        assert ">running<" in await replicas[0].text("/wsh/streams")
        assert await asyncio.gather(*(each.end(signal.SIGINT) for each in replicas)) == [0, 0, 0]

    assert await ids(database, "deposits") == sorted(load.deposits)
    assert await ids(database, "events") == load.messages
    succeeded = await database.fetch(f"SELECT id {ticks} AND status = 'succeeded' ORDER BY id")
    assert await ids(database, "ticks") == [row[0] for row in succeeded]


@pytest.mark.timeout(300)
async def test_hubs_share_logins_and_nonces_and_leave_the_work_to_a_worker(
    wsh, define, database, monkeypatch
):
    def deposit(replica):
        token = UsernameToken("ada", PASSWORD, use_digest=True, nonce="once")
        client = zeep.Client(f"{replica.url}/wsh/services/RealTime/guarded?WSDL", wsse=token)
        client.service.guardedOperation({"id": 1})

    async def shows(*patterns):
        page = await first.text("/wsh/streams/bank/feed")
        return all(re.search(each, page) for each in patterns)

    monkeypatch.setenv(KEY_VARIABLE, "k" * 32)
    root = define("file:feed", "numbers", "on_demand")
    (root / "feed/numbers").mkdir(parents=True)
    (root / "feed/numbers/1.jsonl").write_text('{"id": 1}\n{"id": 2}\n')
    await add_admin(root, digest=True)
    first, second = await asyncio.gather(*(Replica(wsh, root, "--role", "hub").start() for _ in range(2)))

    await asyncio.to_thread(deposit, first)
    with pytest.raises(Fault, match="Nonce has been used"):
        await asyncio.to_thread(deposit, second)

    await first.log_in()
    second.login = first.login
    [token] = set(re.findall(r'name="csrf" value="(\w+)"', await first.text("/wsh/project")))
    started = await second.request("POST", "/wsh/monitor/workflows/bank/tick/start", data={"csrf": token})
    run = int(started.headers["Location"].rpartition("/")[2])
    assert await shows(">not running<")
    assert await database.fetchval("SELECT status FROM wsh_workflow_runs WHERE id = $1", run) == "waiting"

    worker = await Replica(wsh, root, "--role", "worker").start()
    paths = "/readyz", "/metrics", "/wsh/login", "/wsh/services/RealTime/deposit?WSDL"
    assert [await worker.status(each) for each in paths] == [200, 200, 404, 404]
    assert await until(partial(ids, database, "ticks")) == [run]
    await until(partial(shows, ">running<", "Messages</span><strong>2<"))

    await database.execute("DROP TABLE events")
    (root / "feed/numbers/2.jsonl").write_text('{"id": 3}\n')
    await until(partial(shows, ">failing<", "Failures</span><strong>[1-9]"))

    await second.submit("/wsh/logout")
    assert await first.status("/wsh/streams") == 303
