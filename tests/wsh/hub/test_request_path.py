"""Versions, attachments, keys and limits, against a hub in this process."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing

import aiohttp
import pytest
import zeep
from lxml import etree

from wsdl import mtom
from wsdl.envelope import SOAP_12, Version, read_envelope, write_envelope
from wsdl.generator import MESSAGE_NAMESPACE
from wsh.cli.context import valid_project
from wsh.cli.serve import _allow_enough_files
from wsh.hub import direct, port, transport
from wsh.hub.server import Hub

MORE = """
mappings:
  m_echo:
    steps:
      - {source: request, service: input, columns: {data: binary}}
      - {target: response, service: output, columns: [data]}
  m_visit:
    steps:
      - {source: request, service: input, columns: {cust_id: bigint}}
      - {target: customers, connection: dwh, table: customers, columns: [cust_id]}
      - {target: response, from: request, service: output, columns: [cust_id]}
workflows:
  echo:
    service: {protected: false, prefixes: {envelope: e, payload: p}}
    tasks: [{session: m_echo}]
  visit:
    service: {protected: false}
    tasks: [{session: m_visit}]
  hidden:
    service: {protected: false, visible: false, runnable: false, rate: 0.001}
    tasks: [{session: m_customer_info}]
"""


def message(value, service="customer_info", column="cust_id", version=Version.SOAP_11, header=""):
    row = f"<{service}RequestElement><{column}>{value}</{column}></{service}RequestElement>"
    return write_envelope(
        version, f'<{service}Request xmlns="{MESSAGE_NAMESPACE}">{row}</{service}Request>', header
    )


class Caller:
    def __init__(self, url, session):
        self.url, self.session, self.port = url, session, int(url.rpartition(":")[2])

    async def post(self, body, service="customer_info", kind="text/xml", **headers):
        address = f"{self.url}/wsh/services/RealTime/{service}"
        async with self.session.post(address, data=body, headers={"Content-Type": kind, **headers}) as reply:
            return reply.status, await reply.read(), reply.headers

    async def get(self, path):
        async with self.session.get(self.url + path) as reply:
            return reply.status, await reply.text()

    async def send(self, raw):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with closing(writer):
            writer.write(raw)
            return await asyncio.wait_for(reader.read(), 30)


@pytest.fixture
def running(project):
    (project / "bank/more.yaml").write_text(MORE)

    @asynccontextmanager
    async def start(**options):
        hub = Hub(valid_project(project), **options)
        url = await hub.start("127.0.0.1", 0)
        try:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                yield Caller(url, session)
        finally:
            await hub.stop()

    return start


async def test_soap_12(running):
    def with_zeep(url):
        client = zeep.Client(f"{url}/wsh/services/RealTime/customer_info?WSDL")
        port = client.bind("customer_info", "customer_infoPort12")
        with pytest.raises(zeep.exceptions.Fault, match="cust_id") as caught:
            port.customer_infoOperation({"cust_id": "x"})
        return port.customer_infoOperation({"cust_id": 2})[0].full_name, caught.value.code

    async with running() as caller:
        assert await asyncio.to_thread(with_zeep, caller.url) == ("Bo Ek", "n5:Sender")
        demanding = message(1, version=Version.SOAP_12, header='<T n5:mustUnderstand="true"/>')
        for body, expected in ((b"<", (400, "n5:Sender")), (demanding, (500, "n5:MustUnderstand"))):
            status, reply, headers = await caller.post(body, kind="application/soap+xml")
            assert (status, etree.fromstring(reply).findtext(f".//{{{SOAP_12}}}Value")) == expected
            assert headers["Content-Type"].startswith("application/soap+xml")


async def test_a_reply_is_mtom_when_its_request_is(running):
    async with running() as caller:
        for version in Version:
            plain = message("AP8=", "echo", "data", version)
            body, kind = mtom.pack(plain, version.media_type, {f"{{{MESSAGE_NAMESPACE}}}data"})
            _, reply, headers = await caller.post(body, "echo", kind)
            envelope = read_envelope(reply, headers["Content-Type"])
            assert b"\r\n\0\xff\r\n" in reply
            assert (envelope.version, envelope.payload[0][0].text) == (version, "AP8=")
            assert (
                b"<p:data>AP8=</p:data></p:echoResponseElement></p:echoResponse></e:Body>"
                in (await caller.post(plain, "echo"))[1]
            )


async def test_a_retried_write_happens_once(running, project):
    async with running() as caller:
        replies = [
            await caller.post(
                message(value, "visit", header=f"<Trace>{attempt}</Trace>"),
                "visit",
                **{"Idempotency-Key": key},
            )
            for attempt, (value, key) in enumerate([(70, "a"), (70, "a"), (71, "a"), (72, "k" * 256)])
        ]
    assert [status for status, _, _ in replies] == [200, 200, 500, 500]
    assert replies[0][1] == replies[1][1]
    with closing(sqlite3.connect(project / "dwh.db")) as database:
        assert database.execute("SELECT cust_id FROM customers WHERE cust_id > 9").fetchall() == [(70,)]


async def test_settings_and_a_public_url(running):
    async with running(public_url="https://hub.example/a") as caller:
        for path in ("RealTime/echo?WSDL", "RealTime/echo?openapi", "BatchServices/Metadata?WSDL"):
            _, text = await caller.get(f"/wsh/services/{path}")
            assert "https://hub.example" in text
            assert "/a/wsh/services/" in text
            assert caller.url not in text
        for query in ("WSDL", "openapi"):
            assert (await caller.get(f"/wsh/services/RealTime/hidden?{query}"))[0] == 404
        while (await caller.get("/readyz"))[0] != 200:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert (await caller.post(message(1, "hidden"), "hidden"))[0] == 200
        status, reply, headers = await caller.post(message(1, "hidden"), "hidden")
        assert (status, b"WSH_RATE_LIMITED" in reply, headers["Retry-After"]) == (429, True, "1")
        status, _, headers = await caller.post(b"{}", "guarded", "application/json")
        assert (status, headers["WWW-Authenticate"][:5]) == (401, "Basic")
        assert (await caller.post(b"{}", "echo/other", "application/json"))[0] == 404


async def test_a_thousand_callers_each_get_their_own_answer(running):
    _allow_enough_files()
    asked = [f"x{each}" if each % 10 == 0 else str(each) for each in range(1000, 2000)]
    async with running() as caller:
        replies = await asyncio.gather(*(caller.post(message(each)) for each in asked))
    for value, (status, reply, _) in zip(asked, replies, strict=True):
        if value.isdigit():
            assert [each.text for each in etree.fromstring(reply).iter("{*}cust_id")] == [value]
        else:
            assert (status, f"'{value}'".encode() in reply) == (500, True)


async def test_slow_and_silent_senders_are_dropped(running, monkeypatch):
    for module, name in ((direct, "IDLE_SECONDS"), (port, "IDLE_SECONDS"), (transport, "BODY_SECONDS")):
        monkeypatch.setattr(module, name, 0.3)
    head = b"POST /wsh/services/RealTime/echo HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n"
    async with running() as caller:
        assert await asyncio.gather(caller.send(b""), caller.send(head[:20])) == [b"", b""]
        status, reply, _ = await caller.post(never_ending(), "echo")
        assert (status, b"did not arrive within" in reply) == (500, True)


async def never_ending():
    yield b"<"
    await asyncio.Event().wait()


async def test_overload_is_shed(running, monkeypatch):
    monkeypatch.setattr(direct, "MAX_CONNECTIONS", 1)
    monkeypatch.setattr(transport, "FULL_BODIES_HELD", 0.3)
    async with running() as caller:
        for _ in range(2):  # The room that the first took is free again.
            status, reply, _ = await caller.post(message("<a/>" * 250_000))
            assert (status, b"250,000 elements" in reply) == (413, True)
        refused = await caller.send(b"GET /healthz HTTP/1.1\r\nHost: h\r\n\r\n")
        assert refused.startswith(b"HTTP/1.1 503")
        assert b"too many connections" in refused
        assert b"other large requests" in (await caller.post(message(" " * (2 << 20))))[1]
