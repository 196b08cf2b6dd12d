"""The time from publishing a card event to its commit, with one transaction for each message."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from statistics import quantiles
from types import ModuleType
from urllib.parse import urlsplit

from aiokafka import AIOKafkaProducer

from benchmarks.card_events import CLEARED, CardEvent, card_events
from benchmarks.card_tables import DIGEST, empty_tables, wait_for_rows
from benchmarks.workloads import Measure, Measurement
from benchmarks.workspace import project_copy, running
from scripts.services import Kafka, Postgres, checkout, scratch

UNIT = "ms at p99"
LOWER_IS_BETTER = True
MESSAGES_A_SECOND = 200
SECONDS = 8
WARM_UP = 200
PARTITIONS = 4

COMMITS = "SELECT trxn_id, pg_xact_commit_timestamp(xmin) FROM transactions WHERE trxn_id >= $1"


@asynccontextmanager
async def prepare(scale: float) -> AsyncIterator[Measure]:
    events = card_events(WARM_UP + round(MESSAGES_A_SECOND * SECONDS * scale))
    warm_up, timed = events[:WARM_UP], events[WARM_UP:]
    with checkout.private(Kafka) as kafka, checkout.private(Postgres) as postgres:

        async def measure(contender: ModuleType) -> Measurement:
            async with (
                scratch.topic(kafka.url, [], PARTITIONS) as topic,
                empty_tables(postgres.url) as (dwh, database),
                AIOKafkaProducer(bootstrap_servers=urlsplit(kafka.url).netloc) as producer,
            ):
                env = {"DWH_URL": dwh, "EVENTS_URL": kafka.url, "CARD_TOPIC": topic}
                with project_copy() as project, running(contender.command(), project, env) as process:
                    await publish(producer, topic, warm_up)
                    await wait_for_rows(database, cleared(warm_up), process)
                    sent = await publish(producer, topic, timed)
                    await wait_for_rows(database, cleared(events), process)
                delays = [at.timestamp() - sent[id_] for id_, at in await database.fetch(COMMITS, WARM_UP)]
                p99 = quantiles(delays, n=100, method="inclusive")[-1]
                return Measurement(p99 * 1000, tuple(await database.fetchrow(DIGEST)))

        yield measure


def cleared(events: Sequence[CardEvent]) -> int:
    return sum(event.status == CLEARED for event in events)


async def publish(producer: AIOKafkaProducer, topic: str, events: Sequence[CardEvent]) -> dict[int, float]:
    """At a steady rate, whatever the consumer does. Gives the time at which each was sent."""
    gc.collect()  # now, so that no pause of this process counts against a contender
    sent, started = {}, time.monotonic()
    for number, event in enumerate(events):
        await asyncio.sleep(started + number / MESSAGES_A_SECOND - time.monotonic())
        sent[event.trxn_id] = time.time()
        await producer.send(topic, event.message, partition=number % PARTITIONS)
    await producer.flush()
    return sent
