import aiohttp
import pytest
from multidict import CIMultiDict
from structlog.testing import capture_logs

from runtime.repository.audit import read_trail
from tests.wsh.hub.passwords import cheap_hashes as cheap_hashes
from wsh.cli.context import valid_project
from wsh.console.site import GUEST_COOKIE, form_token
from wsh.hub.proxies import TrustedProxies
from wsh.hub.server import Hub
from wsh.hub.throttle import MAX_FAILURES_PER_USER

SLOW = """
workflows:
  slow:
    service: {protected: false, rate: 0.001}
    tasks: [{session: m_customer_info}]
"""


@pytest.mark.parametrize(
    ("peer", "lines", "caller"),
    [
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.7"], "192.0.2.7"),
        ("192.0.2.9", ["192.0.2.7"], "192.0.2.9"),
        ("10.0.0.1", ["192.0.2.1, 192.0.2.7 , 10.0.0.2"], "192.0.2.7"),
        ("10.0.0.1", ["192.0.2.1", "192.0.2.7"], "192.0.2.7"),
        ("10.0.0.1", ["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        ("10.0.0.1", ["192.0.2.7, unknown"], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.7:4711"], "192.0.2.7"),
        ("::ffff:10.0.0.1", ["[2001:DB8::1]:4711"], "2001:db8::1"),
        ("10.0.0.1", ["fe80::1%any text"], "fe80::1"),
        ("10.0.0.1", ["[]"], "10.0.0.1"),
        (None, ["192.0.2.7"], None),
    ],
)
def test_the_caller_is_the_last_stranger(peer, lines, caller):
    headers = CIMultiDict(("x-forwarded-for", each) for each in lines)
    assert TrustedProxies(["10.0.0.0/8"]).caller(peer, headers) == caller


@pytest.fixture
async def hub_trusting(project):
    (project / "bank/slow.yaml").write_text(SLOW)
    hubs = []

    async def start(*networks):
        hubs.append(Hub(valid_project(project), trusted_proxies=networks))
        return await hubs[-1].start("127.0.0.1", 0)

    yield start
    for hub in hubs:
        await hub.stop()


async def call(url, caller):
    address, headers = f"{url}/wsh/services/RealTime/slow", {"X-Forwarded-For": caller}
    async with aiohttp.request("POST", address, json={"cust_id": 2}, headers=headers) as reply:
        return reply.status


async def guess(url, caller):
    form = {"name": "ann", "password": "wrong", "csrf": form_token("guest")}
    headers = {"X-Forwarded-For": caller, "Cookie": f"{GUEST_COOKIE}=guest"}
    async with aiohttp.request("POST", f"{url}/wsh/login", data=form, headers=headers) as reply:
        return reply.status


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize(("trusted", "second_caller"), [("127.0.0.1", 200), ("10.0.0.0/8", 429)])
async def test_a_rate_is_for_each_forwarded_caller(hub_trusting, trusted, second_caller, direct):
    url = await hub_trusting(trusted)
    statuses = []
    async with aiohttp.ClientSession(url) as session:
        for caller in ("192.0.2.1", "192.0.2.1", "192.0.2.2"):
            headers = {"X-Forwarded-For": caller}
            async with session.post(
                "/wsh/services/RealTime/slow", json={"cust_id": 2}, headers=headers, expect100=not direct
            ) as reply:
                statuses.append(reply.status)
    assert statuses == [200, 429, second_caller]


@pytest.mark.parametrize("direct", [True, False])
async def test_a_fault_is_logged_with_the_forwarded_caller(hub_trusting, direct):
    url = await hub_trusting("127.0.0.1")
    with capture_logs() as lines:
        async with aiohttp.ClientSession(url) as session:
            for headers in ({"X-Forwarded-For": "192.0.2.1"}, {}):
                async with session.post(
                    "/wsh/services/RealTime/slow", data=b"<", headers=headers, expect100=not direct
                ) as reply:
                    await reply.read()
    assert [each["peer"] for each in lines if each["event"] == "fault sent"] == ["192.0.2.1", "127.0.0.1"]


async def test_each_process_counts_rates_and_failed_logins_alone(hub_trusting, project):
    first, second = await hub_trusting("127.0.0.1"), await hub_trusting("127.0.0.1")
    assert [await call(url, "192.0.2.1") for url in (first, first, second, second)] == [200, 429, 200, 429]
    for url in (first, second):
        statuses = [await guess(url, "192.0.2.1") for _ in range(MAX_FAILURES_PER_USER + 1)]
        assert statuses == [403] * MAX_FAILURES_PER_USER + [429]
    assert await guess(first, "192.0.2.2") == 403
    assert any("192.0.2.2" in each.entry.origin for each in await read_trail(valid_project(project)))
