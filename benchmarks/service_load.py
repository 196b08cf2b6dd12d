"""Loads a `customer_info` service with wrk. A contender has `command(port)`, and may have a `SETUP`."""

import asyncio
import hashlib
import json
import secrets
import sqlite3
import subprocess
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from types import ModuleType

import aiohttp
from lxml import etree

from benchmarks.workloads import Measure, Measurement
from benchmarks.workspace import SCHEMA, WSH, project_copy, running
from scripts.services import Postgres, checkout, scratch
from scripts.services.server import HOST, free_port, require
from wsdl.security import WSSE, WSU
from wsh.hub.sealing import KEY_FILE_VARIABLE

CUSTOMERS = 10_000
CONNECTIONS = 32
SECONDS = 4
NAMESPACE = "http://www.informatica.com/wsdl/"

_OASIS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
# service_load.lua knows these too.
_NONCE, _DIGEST = "NONCE-OF-THIS-REQUEST---", "DIGEST-OF-THIS-REQUEST------"
_USER, _PASSWORD = "bench", secrets.token_hex()
_ADD_CUSTOMERS = "INSERT INTO customers VALUES " + ", ".join(
    f"({n}, 'First{n}', 'Last{n}', {n}.{n % 100:02})" for n in range(1, CUSTOMERS + 1)
)


@dataclass(frozen=True)
class Setup:
    live: bool = False
    """The customers are in PostgreSQL and are not cached."""
    protected: bool = False
    """Each request has a UsernameToken."""
    basic: bool = False
    """HTTP Basic takes the token's place."""
    nonce: bool = False
    """The token also has a time and a new nonce."""
    digest: bool = False
    """With `nonce`, a PasswordDigest takes the place of the password."""
    warm_up_seconds: int = 1


@asynccontextmanager
async def service_load(scale: float) -> AsyncIterator[Measure]:
    """A server starts and warms up once, and is idle while others are measured."""
    require("wrk", "wrk")
    urls: dict[ModuleType, str] = {}
    async with AsyncExitStack() as servers:

        async def measure(contender: ModuleType) -> Measurement:
            setup = getattr(contender, "SETUP", Setup())
            if contender not in urls:
                urls[contender] = await start(contender, setup, servers)
                request_rate(urls[contender], setup, setup.warm_up_seconds)
            replies = await sample(urls[contender], setup)
            return Measurement(request_rate(urls[contender], setup, max(1, round(SECONDS * scale))), replies)

        yield measure


async def start(contender: ModuleType, setup: Setup, stack: AsyncExitStack) -> str:
    project, port = stack.enter_context(project_copy()), free_port()
    service = project / "bank/customer_info.yaml"
    for other in set(service.parent.glob("*.yaml")) - {service}:
        other.unlink()  # or the hub would also run the project's streams
    env = {"DWH_URL": "sqlite:data/dwh.db"}
    if setup.live:
        env["DWH_URL"] = stack.enter_context(scratch.database(stack.enter_context(checkout.url_of(Postgres))))
        scratch.execute(env["DWH_URL"], f"{SCHEMA}{_ADD_CUSTOMERS}; ANALYZE")
        service.write_text(service.read_text().replace("cache: static", "cache: live"))
    else:
        with closing(sqlite3.connect(project / "data/dwh.db")) as database:
            database.executescript(SCHEMA + _ADD_CUSTOMERS)
    if setup.protected:
        service.write_text(service.read_text().replace("protected: false", "protected: true"))
        add = [WSH, "user", "add", _USER, "--role", "viewer", "--password-stdin"]
        if setup.digest:
            add.append("--digest")
            env[KEY_FILE_VARIABLE] = str(project.with_name("digest.key"))
        subprocess.check_output(add, cwd=project, env=env, input=_PASSWORD.encode())
    server = stack.enter_context(running(contender.command(port), project, env))
    url = f"http://{HOST}:{port}/wsh/services/RealTime/customer_info"
    async with asyncio.timeout(60), aiohttp.ClientSession() as http:
        while server.poll() is None:
            try:
                async with http.get(f"{url}?WSDL"):
                    return url
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.1)
    raise RuntimeError(f"{contender.__name__} ended with status {server.returncode}")


def now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def envelope(setup: Setup, created: str, password: str = _PASSWORD) -> str:
    """It has `%s` in place of the customer."""
    header = fresh = ""
    kind, shown = ("PasswordDigest", _DIGEST) if setup.digest else ("PasswordText", password)
    if setup.nonce:
        fresh = (
            f'<wsse:Nonce EncodingType="{_OASIS}-soap-message-security-1.0#Base64Binary">{_NONCE}</wsse:Nonce>'
            f'<wsu:Created xmlns:wsu="{WSU}">{created}</wsu:Created>'
        )
    if setup.protected and not setup.basic:
        header = (
            f'<s:Header><wsse:Security xmlns:wsse="{WSSE}"><wsse:UsernameToken>'
            f"<wsse:Username>{_USER}</wsse:Username>"
            f'<wsse:Password Type="{_OASIS}-username-token-profile-1.0#{kind}">{shown}</wsse:Password>'
            f"{fresh}</wsse:UsernameToken></wsse:Security></s:Header>"
        )
    return (
        f'<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">{header}<s:Body>'
        f'<customer_infoRequest xmlns="{NAMESPACE}">'
        "<customer_infoRequestElement><cust_id>%s</cust_id></customer_infoRequestElement>"
        "</customer_infoRequest></s:Body></s:Envelope>"
    )


def login(setup: Setup, password: str = _PASSWORD) -> dict[str, str]:
    return {"Authorization": aiohttp.encode_basic_auth(_USER, password)} if setup.basic else {}


async def sample(url: str, setup: Setup) -> list[tuple[int, str, Decimal]]:
    """Some replies, from a server that has refused what it must."""
    async with aiohttp.ClientSession(headers={"Content-Type": "text/xml"}) as http:

        async def post(cust_id: object, password: str = _PASSWORD) -> tuple[bool, bytes]:
            nonce, created = secrets.token_hex(12), now()
            digest = b64encode(hashlib.sha1(b64decode(nonce) + (created + password).encode()).digest())
            request = (envelope(setup, created, password) % cust_id).replace(_NONCE, nonce)
            request = request.replace(_DIGEST, digest.decode())
            async with http.post(url, data=request, headers=login(setup, password)) as reply:
                return reply.ok, await reply.read()

        if (await post("seven"))[0]:
            raise RuntimeError("the server does not validate requests")
        if setup.protected and (await post(7, "wrong"))[0]:
            raise RuntimeError("the server does not check passwords")
        return [customer((await post(n))[1]) for n in range(1, CUSTOMERS, 97)]


def customer(reply: bytes) -> tuple[int, str, Decimal]:
    row = etree.fromstring(reply).find(f".//{{{NAMESPACE}}}customer_infoResponseElement")
    if row is None:
        raise RuntimeError(f"the reply has no customer: {reply!r}")
    columns = {etree.QName(column).localname: column.text for column in row}
    return int(columns["cust_id"]), columns["full_name"], Decimal(columns["balance"])


def request_rate(url: str, setup: Setup, seconds: int) -> float:
    load = ["--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}s", "--timeout=10s"]
    load += [f"--header={name}: {value}" for name, value in login(setup).items()]
    script = [f"--script={Path(__file__).with_suffix('.lua')}", url, "--"]
    created = now()
    arguments = [envelope(setup, created), str(CUSTOMERS), secrets.token_hex(6), created + _PASSWORD]
    summary = json.loads(subprocess.check_output(["wrk", *load, *script, *arguments]).splitlines()[-1])
    if summary["errors"]:
        raise RuntimeError(f"{summary['errors']} of {summary['requests']} requests failed")
    return float(summary["requests"] / summary["seconds"])
