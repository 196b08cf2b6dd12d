"""The chart's commands, variables and probes, on the real product."""

import asyncio
import secrets
import subprocess

import pytest

from tests.helm.chart import EVERYTHING, pod_templates, render
from tests.helm.containers import Container, read_only

PROJECT = """\
name: shop
connections:
  dwh: sqlite:dwh.db
"""
OVERLAY = """\
repository: ${WSH_REPOSITORY}
connections:
  dwh: ${DWH_URL}
"""
FOLDER = """\
mappings:
  m_double:
    steps:
      - {source: request, service: input, columns: {amount: integer}}
      - {expression: exp, ports: {doubled: amount * 2}}
      - {target: response, service: output, columns: [doubled]}
  m_copy:
    steps:
      - {source: orders, file: DATA/orders.csv, columns: {amount: integer}}
      - {target: copy, file: DATA/copy.csv, columns: [amount]}
workflows:
  double:
    service: {protected: false}
    tasks: [{session: m_double}]
  copy:
    schedule: at_startup
    tasks: [{session: m_copy}]
"""
SERVICE = "/wsh/services/RealTime/double"


@pytest.fixture
def volumes(tmp_path):
    paths = {f"/{name}": tmp_path / name for name in ("project", "tmp", "data", "tls")}
    for path in [*paths.values(), paths["/project"] / "sales"]:
        path.mkdir()
    (paths["/project"] / "wsh.yaml").write_text(PROJECT)
    (paths["/project"] / "wsh.prod.yaml").write_text(OVERLAY)
    (paths["/project"] / "sales/sales.yaml").write_text(FOLDER.replace("DATA", str(paths["/data"])))
    (paths["/data"] / "orders.csv").write_text("amount\n7\n")
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt"
    )
    names = "-subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{certify} {names}".split(), cwd=paths["/tls"], capture_output=True, check=True)
    with read_only(paths["/project"]):
        yield paths


def environment(spec, secret_keys):
    """As the kubelet resolves it."""
    return {
        each["name"]: each["value"].replace("$$", "$")
        if "value" in each
        else secret_keys["{name}/{key}".format(**each["valueFrom"]["secretKeyRef"])]
        for each in spec["env"]
    }


def probe(spec, kind):
    get = spec[f"{kind}Probe"]["httpGet"]
    assert {"name": get["port"], "containerPort": 7333} in spec["ports"]
    return get["path"], get["scheme"].lower()


def test_a_variable_reaches_the_process_as_written():
    (spec,) = pod_templates(render(EVERYTHING))["worker"]["spec"]["containers"]
    assert {"name": "REPORT", "value": "totals$$$$(HOME).csv"} in spec["env"]


async def test_the_hook_the_hub_and_the_worker_run_as_rendered(wsh, volumes, postgres_url):
    secret_keys = {
        "wsh/repository-url": postgres_url,
        "wsh/digest-key": secrets.token_hex(16),
        "warehouse/url": postgres_url,
    }
    specs = {
        each["name"]: each
        for pod in pod_templates(render(EVERYTHING)).values()
        for each in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    }
    pods = {}
    for role, spec in specs.items():
        mounts = {each["mountPath"] for each in spec["volumeMounts"]}
        mounted = {mount: path for mount, path in volumes.items() if mount in mounts}
        pods[role] = Container(wsh, spec["args"], environment(spec, secret_keys), mounted)
    hub, worker = pods["hub"], pods["worker"]

    pods["check"].run()
    pods["migrate"].run()
    hub.start()
    worker.start()
    for role in ("hub", "worker"):
        for kind in ("startup", "liveness", "readiness"):
            await pods[role].until(200, *probe(specs[role], kind))
    assert "wsh_repository_up" in (await worker.request("/metrics"))[1]
    assert f"https://wsh.example.com{SERVICE}" in (await hub.request(f"{SERVICE}?WSDL", "https"))[1]
    hub.run("user", "add", "admin", "--role=admin", "--digest", "--password-stdin", input=secrets.token_hex())
    async with asyncio.timeout(90):
        while not (volumes["/data"] / "copy.csv").exists():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert (volumes["/data"] / "copy.csv").read_text().split() == ["amount", "7"]

    hub.process.terminate()
    await hub.until(503, *probe(specs["hub"], "readiness"))
    status, reply = await hub.request(f"{SERVICE}/doubleOperation", "https", json=[{"amount": 21}])
    assert (status, "42" in reply) == (200, True)
    worker.process.terminate()
    assert (hub.process.wait(60), worker.process.wait(60)) == (0, 0)
