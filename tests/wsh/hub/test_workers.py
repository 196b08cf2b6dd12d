"""`wsh serve --workers` and `--drain`, on the default repository."""

import asyncio
import os
import re
import signal
import ssl
from functools import partial

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from runtime.repository.audit import read_trail
from tests.acceptance.replicas import Replica, add_admin, until
from tests.connectors.kafka.certificates import Authority
from wsh.cli.context import valid_project

SERVICE = "/wsh/services/RealTime/customer_info"
ANOTHER = "workflows:\n  {}: {{service: {{protected: false}}, tasks: [{{session: m_customer_info}}]}}\n"


async def processes(server, metric, **labels):
    families = text_string_to_metric_families(await server.text("/metrics"))
    samples = [each for family in families for each in family.samples if each.name == metric]
    return {each.labels["process"]: each.value for each in samples if labels.items() <= each.labels.items()}


@pytest.mark.timeout(300)
async def test_processes_reload_together_are_replaced_and_end_with_their_parent(wsh, project, capfd):
    async def all_publish(service):
        return len(await processes(server, "wsh_service_requests_total", service=service, outcome="ok")) == 2

    async def refuses():
        return await server.status("/healthz") is None

    await add_admin(project)
    server = await Replica(wsh, project, "--workers", "2").start()
    log = capfd.readouterr().err
    assert sorted(re.findall(r'"role": "(\w+)"', log)) == ["both", "hub"]
    calls = [server.request("POST", SERVICE, json={"cust_id": 2}) for _ in range(20)]
    assert {each.status for each in await asyncio.gather(*calls)} == {200}
    counts = await processes(server, "wsh_service_requests_total", service="customer_info", outcome="ok")
    assert (sorted(counts), sum(counts.values())) == (["0", "1"], 20)

    await server.log_in()
    (project / "bank/more.yaml").write_text("workflows: [")
    assert (await server.submit("/wsh/project")).status == 409
    (project / "bank/more.yaml").write_text(ANOTHER.format("by_console"))
    assert (await server.submit("/wsh/project")).status == 303
    assert await all_publish("by_console")

    (project / "bank/more.yaml").write_text(ANOTHER.format("by_signal"))
    server.process.send_signal(signal.SIGHUP)
    await until(partial(all_publish, "by_signal"))

    async def audited():
        return [each for each in await read_trail(valid_project(project)) if "SIGHUP" in each.entry.origin]

    assert len(await until(audited)) == 1

    os.kill(int(re.search(r'"process": 0, "pid": (\d+)', log)[1]), signal.SIGKILL)
    await until(partial(_logged, capfd, "hub process started"))
    assert await all_publish("by_signal")

    await server.end(signal.SIGKILL)
    await until(refuses)
    assert await asyncio.to_thread(server.process.stdout.read) == b"", "the children hold this pipe"


async def _logged(capfd, event):
    return event in capfd.readouterr().err


@pytest.mark.timeout(300)
async def test_a_drain_serves_on_and_closes_each_connection_with_a_reply(wsh, project, tmp_path):
    async def call():
        async with session.post(SERVICE, json={"cust_id": 2}) as reply:
            assert "Bo Ek" in await reply.text()
            return reply.headers.get("Connection") == "close"

    async def unready():
        return (await server.request("GET", "/readyz", ssl=trust)).status == 503

    Authority(tmp_path, "ca").issue("hub")
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    tls = "--tls-cert", tmp_path / "hub.crt", "--tls-key", tmp_path / "hub.key"
    server = await Replica(wsh, project, "--workers", "2", "--drain", "1h", *tls).start()
    async with aiohttp.ClientSession(server.url, connector=aiohttp.TCPConnector(ssl=trust)) as session:
        assert not await call()
        server.process.send_signal(signal.SIGTERM)
        await until(call)
        await until(unready)
        await call()
    assert await server.end(signal.SIGINT) == 0


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--workers 0", "auto"),
        ("--workers 2 --role worker", "max_runs"),
        ("--drain soon", "duration"),
        ("--trusted-proxy 10.0.0.1/8", "10.0.0.0/8"),
    ],
)
def test_a_wrong_option_is_refused_with_its_remedy(wsh, options, remedy):
    done = wsh("serve", *options.split())
    assert (done.returncode, remedy in done.stderr) == (2, True)
