"""What an operator sees of one served project: metrics, traces and logs."""

import json
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.collector import Collector, trace_of, traceparent

ROOT = Path(__file__).parents[3]
WORK = """
mappings:
  m_feed:
    steps:
      - {source: events, connection: events, topic: visits, format: json, columns: {id: bigint}}
      - {target: visits, connection: dwh, table: visits, columns: [id]}
  m_order:
    steps:
      - {source: request, service: input, columns: {id: bigint}}
      - {target: orders, connection: dwh, table: orders, columns: [id]}
      - {target: response, from: request, service: output, columns: [id]}
  m_load:
    steps:
      - {source: src, file: in.csv, columns: {id: bigint}}
      - {lookup: lkp, connection: dwh, table: customers, match: {cust_id: id}, returns: {full_name: string(40)}}
      - {target: out, file: out.csv}
workflows:
  feed: {schedule: continuous, tasks: [{session: m_feed}]}
  order: {service: {protected: false}, tasks: [{session: m_order}]}
  load: {tasks: [{session: m_load}]}
"""


def metric(hub, name, **labels):
    families = text_string_to_metric_families(hub.get("/metrics").text)
    samples = [each for family in families for each in family.samples if each.name == name]
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def sql(project, script):
    with closing(sqlite3.connect(project / "dwh.db", timeout=30)) as database:
        database.executescript(script)


def check_requests(hub):
    def order(value, **headers):
        return requests.post(hub.address("order"), json={"id": value}, headers=headers, timeout=30)

    # Asking to close takes a request off the direct lane.
    for number, lane in enumerate(({}, {"Connection": "close"}), 1):
        assert order(7, traceparent=traceparent(number), **lane).ok
        fault = order("Private", traceparent=traceparent(9), **{"X-Request-Id": f"r-{number}"}, **lane)
        assert fault.headers["X-Request-Id"] == f"r-{number}"
        fault = order("Private", **{"X-Request-Id": "two words"}, **lane)
        assert re.fullmatch("[0-9a-f]{32}", fault.headers["X-Request-Id"])
        assert fault.headers["X-Request-Id"] in hub.log.read_text()
    fault = requests.post(hub.url + "/wsh/services/BatchServices/Metadata", data="<", timeout=30)
    assert fault.headers["X-Request-Id"] in hub.log.read_text()
    assert metric(hub, "wsh_batch_service_requests_total", service="Metadata", outcome="fault") == 1
    assert metric(hub, "wsh_session_rows_read_total", workflow="bank/order") == 2
    assert metric(hub, "wsh_session_rows_written_total", workflow="bank/order", step="orders") == 2
    assert metric(hub, "wsh_session_commit_seconds_count", workflow="bank/order") >= 2


def check_a_stuck_stream(hub, project):
    def send(count):
        with (project / "events/visits/a.jsonl").open("a") as feed:
            feed.write('{"id": 1}\n' * count)

    send(1)
    eventually(lambda: metric(hub, "wsh_session_rows_written_total", workflow="bank/feed") == 1)
    sql(project, "ALTER TABLE visits RENAME TO gone")
    send(2)
    eventually(lambda: metric(hub, "wsh_stream_failures_total") > 0)
    lag = metric(hub, "wsh_stream_lag_seconds")
    send(3)
    eventually(lambda: metric(hub, "wsh_stream_backlog_messages") == 5)
    assert metric(hub, "wsh_stream_lag_seconds") > lag > 0
    sql(project, "ALTER TABLE gone RENAME TO visits")
    eventually(lambda: metric(hub, "wsh_session_rows_written_total", workflow="bank/feed") == 6)
    eventually(
        lambda: metric(hub, "wsh_stream_backlog_messages") == metric(hub, "wsh_stream_lag_seconds") == 0
    )


def check_a_run_in_another_process(hub, project, wsh):
    lines = [
        json.loads(each) for each in wsh("run", "bank/load", cwd=project, check=True).stderr.splitlines()
    ]
    [run] = {each["run"] for each in lines}
    assert run > 0
    eventually(lambda: metric(hub, "wsh_runs_total", workflow="bank/load", outcome="succeeded") == 1)
    counts = {"rows_read": 3, "rows_written": 3, "lookup_hits": 2, "lookup_misses": 1}
    assert {name: metric(hub, f"wsh_run_{name}_total") for name in counts} == counts
    assert 0 < time.time() - metric(hub, "wsh_workflow_last_success_timestamp_seconds") < 600


def check_the_names_in_alerts_and_docs(hub):
    page = hub.get("/metrics").text
    exported = {each.name for family in text_string_to_metric_families(page) for each in family.samples}
    rules, docs = ((ROOT / each).read_text() for each in ("helm/wsh/files/alerts.yaml", "docs/monitoring.md"))
    assert set(re.findall(r"\bwsh_\w+\b(?!\*)", rules)) <= exported
    families = set(re.findall(r"# TYPE (wsh_\w+)", page))
    assert set(re.findall(r"`(wsh_\w+)`", docs)) == families
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"`(Wsh\w+)`", docs))


def test_requests_streams_and_runs_show_in_metrics_traces_and_logs(serve, project, wsh, monkeypatch):
    (project / "bank/work.yaml").write_text(WORK)
    (project / "in.csv").write_text("id\n1\n2\n9\n")
    (project / "events/visits").mkdir(parents=True)
    sql(project, "CREATE TABLE visits (id BIGINT); CREATE TABLE orders (id BIGINT)")
    with Collector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")  # So that only the exit sends them.
        hub = serve(project)
        check_requests(hub)
        check_a_stuck_stream(hub, project)
        check_a_run_in_another_process(hub, project, wsh)
        check_the_names_in_alerts_and_docs(hub)
        hub.process.terminate()
        assert hub.process.wait(30) == 0

    def children(parent, name):
        return [each for each in collector.spans(name) if each.parent_span_id == parent.span_id]

    for number in (1, 2):
        [call] = [
            each for each in collector.spans("POST /wsh/services/RealTime/order") if trace_of(each) == number
        ]
        assert int.from_bytes(call.parent_span_id) == number
        [work] = children(call, "process bank/order/m_order")
        assert children(work, "commit")
    [session] = collector.spans("session bank/load/m_load")
    assert children(session, "commit")
    assert any(children(each, "commit") for each in collector.spans("process bank/feed/m_feed"))
    assert not any(b"Private" in body for body in collector.bodies)

    lines = [json.loads(each) for each in hub.log.read_text().splitlines()]
    told = [
        (each["fault"], int(each["trace_id"], 16))
        for each in lines
        if each.get("request_id") in ("r-1", "r-2")
    ]
    assert told == [("WSH_INVALID", 9)] * 2
    assert all("run" in each for each in lines if each["event"] == "stream started")
    assert "Private" not in hub.log.read_text()
