"""compose.yaml and the Dockerfile, as far as they can be run with no container engine."""

import asyncio
import json
import os
import re
import subprocess
import tomllib
from urllib.parse import urlsplit

import asyncpg
import pytest

from scripts.services.scratch import execute, topic
from tests.helm.chart import CHART, CHECKOUT, tool
from tests.helm.containers import Container, read_only

DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()


@pytest.fixture
def compose(tmp_path):
    def config(**variables):
        options = [f"--file={CHECKOUT / 'compose.yaml'}", f"--env-file={os.devnull}"]
        no_engine = {"HOME": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none"}
        return tool(
            "docker-compose", *options, "config", "--format=json", env=no_engine | variables, check=False
        )

    return config


def test_there_is_no_default_password(compose):
    assert "choose a password" in compose().stderr


def test_ports_are_bound_to_loopback(compose):
    services = json.loads(compose(POSTGRES_PASSWORD="chosen").stdout)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == [
        "127.0.0.1"
    ] * 3


def test_the_image_has_every_package_and_extra_at_the_charts_version():
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    extras = re.search(r"ARG EXTRAS=(.+)", DOCKERFILE)[1].split(",")
    assert set(settings["project"]["optional-dependencies"]) - set(extras) == {"dev"}
    copied = {name for line in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.M) for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.M))
    assert copied > set(settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    assert f"appVersion: {settings['project']['version']}\n" in (CHART / "Chart.yaml").read_text()


async def test_its_commands_run_the_bank(compose, wsh, tmp_path, postgres_url, kafka_url):
    server = urlsplit(postgres_url)
    services = json.loads(compose(POSTGRES_PASSWORD=server.password or "unused").stdout)["services"]
    paths = {"/project": tmp_path / "project", "/tmp": tmp_path}
    paths["/project"].mkdir()
    build = re.search(r"AS bank\nRUN (.+)", DOCKERFILE)[1]
    env = os.environ | {"PATH": f"{wsh.path.parent}:{os.defpath}"}
    subprocess.run(["sh", "-c", build], cwd=paths["/project"], env=env, check=True)
    (schema,) = (each["source"] for each in services["postgres"]["volumes"] if each["type"] == "bind")
    execute(postgres_url, (CHECKOUT / schema).read_text())
    (events,) = (CHECKOUT / services["feed"]["volumes"][0]["source"]).glob("*.jsonl")
    messages = events.read_bytes().splitlines()

    addresses = {
        "postgresql://wsh@postgres:5432/bank": postgres_url.replace(f":{server.password}@", "@"),
        "kafka://kafka:9092": kafka_url,
    }
    migrate, hub, worker = (
        Container(
            wsh, each["command"], {k: addresses.get(v, v) for k, v in each["environment"].items()}, paths
        )
        for each in map(services.get, ("migrate", "hub", "worker"))
    )
    async with topic(kafka_url, messages, partitions=1) as name:
        feed = paths["/project"] / "bank/card_feed.yaml"  # The broker is shared, so the topic is renamed.
        feed.write_text(feed.read_text().replace("card-transactions", name))
        with read_only(paths["/project"]):
            migrate.run()
            hub.start()
            worker.start()
            worker.run("run", "bank/load_customers")
            await hub.until(200, "/readyz")
            call = "/wsh/services/RealTime/customer_info/customer_infoOperation"
            assert "full_name" in (await hub.request(call, json=[{"cust_id": 1}]))[1]
            assert await transactions_up_to(postgres_url, last=5) == [1, 2, 5]
            for each in (hub, worker):
                each.process.terminate()
            assert (hub.process.wait(60), worker.process.wait(60)) == (0, 0)


async def transactions_up_to(url, last):
    connection = await asyncpg.connect(url)
    try:
        async with asyncio.timeout(90):
            while True:
                rows = await connection.fetch("SELECT trxn_id FROM transactions ORDER BY trxn_id")
                if last in (numbers := [each["trxn_id"] for each in rows]):
                    return numbers
                await asyncio.sleep(0.1)
    finally:
        await connection.close()
