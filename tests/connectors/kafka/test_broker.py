import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete

from connectors.kafka import cluster
from connectors.kafka.broker import Kafka
from connectors.kafka.fetching import FetchTopic
from runtime.contracts.sources import Envelope, Share
from runtime.errors import OutageError, WshError
from tests.connectors.relay import Relay
from tests.connectors.topics import drain


@pytest.fixture
async def relay(topic):
    """Stands in for the broker, also in the addresses that the broker gives out."""
    host, port = topic.servers.split(":")
    async with Relay(host, int(port)) as relay:
        real, own = (host.encode() + int(each).to_bytes(4) for each in (port, relay.port))
        relay.rewrite = lambda data: data.replace(real, own)
        topic.broker = Kafka.read(f"kafka://{host}:{relay.port}")
        yield relay


async def grow(topic, count):
    await topic.admin.create_partitions({topic.name: NewPartitions(count)})
    async with asyncio.timeout(20):
        while len((await topic.admin.describe_topics([topic.name]))[0]["partitions"]) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def stops(topic, positions, message):
    with pytest.raises(WshError, match=message) as caught:
        await drain(await topic.subscribe(positions))
    return type(caught.value) is WshError


async def test_reads_only_committed_messages_and_moves_past_markers(topic):
    async with topic.producer(transactional_id=topic.name) as producer:
        for payload in (b"kept", b"aborted", b"also kept", b"open"):
            await producer.begin_transaction()
            await producer.send_and_wait(topic.name, payload, partition=0)
            if payload != b"open":
                await (
                    producer.abort_transaction() if payload == b"aborted" else producer.commit_transaction()
                )
        subscription = await topic.subscribe()
        assert (await drain(subscription, limit=1, at_least=2))[0] == [b"kept", b"also kept"]
        await producer.abort_transaction()
    (chunk,) = await subscription.poll(10, 20)
    assert (chunk.payloads, chunk.position(0).partition("@")[0]) == ([], "8")
    assert await subscription.caught_up()


async def test_skips_tombstones_and_locates_by_offset(topic):
    await topic.send([None, b"a", None, b"", None], 1)
    subscription = await topic.subscribe()
    (chunk,) = await subscription.poll(10, 20)
    assert chunk.payloads == [b"a", b""]
    assert chunk.locate(1) == f"{topic.name} partition 1 offset 3"
    assert await subscription.caught_up()


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
async def test_reads_compressed_batches(topic, compression):
    messages = [b"message %d" % number for number in range(500)]
    await topic.send(messages, compression_type=compression)
    assert (await drain(await topic.subscribe(), limit=64))[0] == messages


async def test_reads_a_backlog_of_many_fetches(topic):
    messages = [b"%0100000d" % number for number in range(100)]
    await topic.send(messages)
    assert (await drain(await topic.subscribe(), limit=7))[0] == messages


async def test_does_not_create_the_topic(topic):
    await drain(await topic.subscribe())
    await asyncio.sleep(0.3)
    assert topic.name not in await topic.admin.list_topics()


async def test_reads_a_partition_that_is_added_later(topic):
    await topic.send([b"a"])
    subscription = await topic.subscribe()
    await drain(subscription)
    await grow(topic, 3)
    await topic.send([b"b"], 2)
    assert [chunk.payloads for chunk in await subscription.poll(10, 20)] == [[b"b"]]


async def test_stops_when_unread_messages_were_deleted(topic):
    await topic.send([b"a"])
    _, positions = await drain(await topic.subscribe())
    await topic.send([b"b", b"c", b"d"])
    await topic.admin.delete_records({TopicPartition(topic.name, 0): RecordsToDelete(3)})
    assert await stops(topic, positions, "partition 0: offsets 1 to 2 were deleted")
    assert (await drain(await topic.subscribe()))[0] == [b"d"]


async def test_stops_when_the_position_is_past_the_end(topic):
    await topic.send([b"a"])
    _, positions = await drain(await topic.subscribe())
    assert await stops(topic, {"0": "9" + positions["0"]}, "offset 91, lies past the end")


@pytest.mark.parametrize("fetches_by", ["id", "name"])
async def test_stops_when_the_topic_is_recreated(topic, fetches_by, monkeypatch):
    if fetches_by == "name":  # as with a broker older than 3.1
        monkeypatch.setattr(FetchTopic, "_CLASSES", FetchTopic._CLASSES[:-1])
    await topic.send([b"a"])
    running = await topic.subscribe()
    _, positions = await drain(running)
    await topic.delete()
    await topic.send([b"b", b"c"])
    with pytest.raises(WshError, match="recreated"):
        await running.poll(10, 20)
    assert await stops(topic, positions, "recreated")


async def test_shows_committed_positions_in_the_group(topic):
    await topic.send([b"a", b"b"])
    subscription = await topic.subscribe()
    await subscription.committed((await drain(subscription))[1])
    async with asyncio.timeout(60):
        while not subscription._group._stored:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    stored = await topic.admin.list_consumer_group_offsets(f"{topic.name}-group")
    assert stored[TopicPartition(topic.name, 0)].offset == 2
    assert (await drain(await topic.subscribe()))[0] == [b"a", b"b"]


@pytest.mark.parametrize("fault", ["cut", "freeze"])
async def test_a_lost_broker_is_an_outage_and_close_returns(topic, relay, monkeypatch, fault):
    await topic.send([b"a"])
    subscription = await topic.subscribe()
    await subscription.committed((await drain(subscription))[1])
    monkeypatch.setattr(cluster, "REQUEST_SECONDS", 0.3)
    relay.frozen = True
    if fault == "cut":
        relay.cut()
    for call in (subscription.poll(10, 20), subscription.caught_up(), topic.subscribe()):
        with pytest.raises(OutageError, match="check that the broker is up"):
            await call
    await asyncio.wait_for(subscription.close(), 10)


async def test_one_dead_address_among_several_is_no_outage(topic, relay):
    await topic.send([b"a"])
    relay.cut()
    topic.broker = Kafka.read(f"{topic.broker.url},{topic.servers}")
    assert (await drain(await topic.subscribe()))[0] == [b"a"]


@pytest.mark.parametrize("url", ["kafka://", "kafka://me:hunter2@127.0.0.1:1", "kafka://127.0.0.1:99999"])
async def test_a_bad_url_is_refused_and_not_shown(tmp_path, url):
    with pytest.raises(WshError, match="write kafka://host:port") as caught:
        await Kafka.read(url).subscribe(tmp_path, "cards", "group", {})
    assert "hunter2" not in str(caught.value)


async def test_a_share_reads_its_own_partitions_old_and_new(topic):
    await topic.send([b"0"], 0)
    await topic.send([b"1"], 1)
    odd, idle = [
        await topic.broker.subscribe(topic.root, topic.name, "g", {}, s) for s in (Share(1, 2), Share(4, 5))
    ]
    topic.push_async_callback(odd.close)
    topic.push_async_callback(idle.close)
    assert (await drain(odd))[0] == [b"1"]
    await grow(topic, 4)
    await topic.send([b"2"], 2)
    await topic.send([b"3"], 3)
    assert (await drain(odd))[0] == [b"3"]
    assert await drain(idle) == ([], {})


async def test_gives_the_envelope(topic):
    now = datetime.now(UTC).replace(microsecond=0)
    headers = [("a", b"1"), ("a", None)]
    async with topic.producer() as producer:
        await producer.send_and_wait(topic.name, b"m", b"k", 1, int(now.timestamp()) * 1000, headers)
    (chunk,) = await (await topic.subscribe()).poll(10, 20)
    assert chunk.envelope(0) == Envelope(topic.name, "1", 0, now, b"k", tuple(headers))


async def test_replays_from_an_offset_or_a_time(topic):
    async def replay(since):
        positions = await topic.broker.positions_at(topic.root, topic.name, since)
        return b"".join(sorted((await drain(await topic.subscribe(positions)))[0]))

    assert await replay(5) == b""
    start = datetime.now(UTC).replace(microsecond=0)
    async with topic.producer() as producer:
        for second, (payload, partition) in enumerate([(b"a", 0), (b"b", 1), (b"c", 0), (b"d", 0)]):
            await producer.send_and_wait(
                topic.name, payload, None, partition, int(start.timestamp() + second) * 1000
            )
    assert [await replay(offset) for offset in (0, 2, 99)] == [b"abcd", b"d", b""]
    times = [start + timedelta(seconds=seconds) for seconds in (-3e9, 1, 1.0001, 9)]
    assert [await replay(time) for time in times] == [b"abcd", b"bcd", b"cd", b""]
    await topic.admin.delete_records({TopicPartition(topic.name, 0): RecordsToDelete(1)})
    assert await replay(0) == b"bcd"
