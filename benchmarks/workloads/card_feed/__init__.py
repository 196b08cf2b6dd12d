"""Card events from Kafka into two PostgreSQL tables, exactly once."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import ModuleType

from benchmarks.card_events import CLEARED, card_events
from benchmarks.card_tables import DIGEST, empty_tables, wait_for_rows
from benchmarks.workloads import Measure, Measurement
from benchmarks.workspace import project_copy, running
from scripts.services import Kafka, Postgres, checkout, scratch

UNIT = "messages/s"
MESSAGES = 500_000
PARTITIONS = 4

LAST_COMMIT = "SELECT max(pg_xact_commit_timestamp(xmin)) FROM transactions"


@asynccontextmanager
async def prepare(scale: float) -> AsyncIterator[Measure]:
    events = card_events(round(MESSAGES * scale))
    cleared = sum(event.status == CLEARED for event in events)
    with checkout.private(Kafka) as kafka, checkout.private(Postgres) as postgres:
        async with scratch.topic(kafka.url, [event.message for event in events], PARTITIONS) as topic:

            async def measure(contender: ModuleType) -> Measurement:
                command = contender.command()
                async with empty_tables(postgres.url) as (dwh, database):
                    env = {"DWH_URL": dwh, "EVENTS_URL": kafka.url, "CARD_TOPIC": topic}
                    with project_copy() as project:
                        started = time.time()
                        with running(command, project, env) as process:
                            await wait_for_rows(database, cleared, process)
                    seconds = (await database.fetchval(LAST_COMMIT)).timestamp() - started
                    return Measurement(len(events) / seconds, tuple(await database.fetchrow(DIGEST)))

            yield measure
