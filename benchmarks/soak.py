"""Runs a stream and a protected service under one `wsh serve`, and checks that its memory stays flat.

python -m benchmarks.soak [--minutes 15]
"""

import argparse
import asyncio
import secrets
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from decimal import Decimal
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import aiohttp
import asyncpg
import psutil
from aiokafka import AIOKafkaProducer

from benchmarks.card_events import CLEARED, CardEvent
from benchmarks.workspace import SCHEMA, WSH, project_copy, running
from scripts.services import Kafka, Postgres, checkout, scratch
from scripts.services.server import HOST, free_port

MB = 1_000_000
KEYS = 2_000
MESSAGES_A_SECOND = 200
REQUESTS_A_SECOND = 100
TICK = 0.1
PARTS = 5
"""The run is judged in this many equal parts. The first is the warm-up."""
ALLOWED_GROWTH = 2 * MB
"""In 15 minutes, a leak of 40 bytes a request or 20 a message passes this."""
REQUEST = (
    '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>'
    '<customer_infoRequest xmlns="http://www.informatica.com/wsdl/">'
    "<customer_infoRequestElement><cust_id>%s</cust_id></customer_infoRequestElement>"
    "</customer_infoRequest></s:Body></s:Envelope>"
)
CUSTOMERS = f"INSERT INTO customers SELECT n, 'First' || n, 'Last', n FROM generate_series(0, {KEYS}) n"


async def steadily(act: Callable[[int], Awaitable[object]], rate: float, seconds: float) -> int:
    """Calls `act` with 0, 1, 2 and so on, and gives the number of calls."""
    started, total = time.monotonic(), round(rate * seconds)
    for n in range(total):
        if (early := started + n / rate - time.monotonic()) > TICK:
            await asyncio.sleep(early)
        await act(n)
    return total


def resident(process: psutil.Process) -> int:
    """Without pages of files, whose eviction would hide a leak."""
    sizes = (each.memory_info() for each in (process, *process.children(recursive=True)))
    return sum(each.rss - each.shared for each in sizes)


def protect(project: Path, env: dict[str, str]) -> str:
    """Gives the Authorization header of a new user."""
    service = project / "bank/customer_info.yaml"
    service.write_text(service.read_text().replace("protected: false", "protected: true"))
    password = secrets.token_urlsafe()
    add = [WSH, "user", "add", "soak", "--role", "admin", "--password-stdin"]
    subprocess.run(add, cwd=project, env=env, input=password, text=True, check=True)
    return aiohttp.encode_basic_auth("soak", password)


async def load(
    server: psutil.Process, url: str, login: str, env: dict[str, str], seconds: float
) -> tuple[list[int], int, int]:
    """Gives the memory in each second, and the numbers of messages and requests."""
    samples: list[int] = []
    async with (
        aiohttp.ClientSession(url, headers={"Authorization": login}, raise_for_status=True) as http,
        AIOKafkaProducer(bootstrap_servers=urlsplit(env["EVENTS_URL"]).netloc) as producer,
    ):

        async def publish(n: int) -> None:
            event = CardEvent(n, f"4{n % KEYS:015}", Decimal(n % 100_000).scaleb(-2), CLEARED)
            await producer.send(env["CARD_TOPIC"], event.message)

        async def call(n: int) -> None:
            headers = {"Content-Type": "text/xml"}
            path = "/wsh/services/RealTime/customer_info"
            async with http.post(path, data=REQUEST % (n % KEYS), headers=headers) as reply:
                if f">First{n % KEYS} Last<" not in await reply.text():
                    raise RuntimeError(f"a wrong reply for customer {n % KEYS}")

        async def sample(n: int) -> None:
            samples.append(resident(server))
            if n % 15 == 0:
                async with http.get("/metrics") as reply:
                    await reply.read()

        async with asyncio.timeout(120):
            while True:
                try:
                    await call(0)
                    break
                except aiohttp.ClientConnectionError:
                    await asyncio.sleep(TICK)
        messages, requests, _ = await asyncio.gather(
            steadily(publish, MESSAGES_A_SECOND, seconds),
            steadily(call, REQUESTS_A_SECOND, seconds),
            steadily(sample, 1, seconds),
        )
    return samples, messages, requests


async def soak(seconds: float) -> bool:
    with (
        checkout.url_of(Kafka) as kafka,
        checkout.url_of(Postgres) as postgres,
        scratch.database(postgres) as dwh,
        project_copy() as project,
    ):
        scratch.execute(dwh, SCHEMA + CUSTOMERS)
        async with scratch.topic(kafka, [], partitions=4) as topic:
            env = {"DWH_URL": dwh, "EVENTS_URL": kafka, "CARD_TOPIC": topic}
            login, port = protect(project, env), free_port()
            with running([WSH, "serve", "--port", str(port)], project, env) as server:
                url = f"http://{HOST}:{port}"
                samples, messages, requests = await load(psutil.Process(server.pid), url, login, env, seconds)
                rows = await loaded_rows(dwh, messages)
    size = len(samples) // PARTS
    parts = [median(samples[n * size : (n + 1) * size]) for n in range(PARTS)]
    growth = parts[-1] - parts[1]
    print(f"{seconds / 60:g} minutes: {requests:,} requests; {rows:,} of {messages:,} messages loaded")
    print(f"MB in each part: {', '.join(f'{each / MB:.1f}' for each in parts)}")
    print(f"growth after the warm-up: {growth / MB:.1f} MB of {ALLOWED_GROWTH // MB}")
    return rows == messages and growth <= ALLOWED_GROWTH


async def loaded_rows(dwh: str, expected: int) -> int:
    database = await asyncpg.connect(dwh)
    try:
        for _ in range(30):
            if (rows := await database.fetchval("SELECT count(*) FROM transactions")) >= expected:
                break
            await asyncio.sleep(1)
        return int(rows)
    finally:
        await database.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    seconds = parser.parse_args().minutes * 60
    if seconds < PARTS:
        parser.error(f"--minutes must give at least {PARTS} seconds")
    return 0 if asyncio.run(soak(seconds)) else 1


if __name__ == "__main__":
    sys.exit(main())
