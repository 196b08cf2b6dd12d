import asyncio
import subprocess
import sys

import pytest

from runtime.errors import UsageError
from runtime.observing import spans
from runtime.observing.callers import Caller, callers
from tests.collector import Collector, trace_of, traceparent
from tests.connectors.topics import KafkaTopic
from wsh.hub.identity import traced
from wsh.traces import start_tracing


@pytest.fixture
def collector(monkeypatch):
    with Collector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setattr(spans, "tracer", None)
        start_tracing()
        collector.flush = spans.tracer.span_processor.force_flush
        yield collector
        spans.tracer.span_processor.shutdown()


def test_nothing_is_imported_while_tracing_is_off():
    code = (
        "import sys, wsh.logs, wsh.hub.identity; wsh.logs.configure_logs();"
        " sys.exit(any(each.startswith('opentelemetry') for each in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], env={}, check=False).returncode == 0


def test_the_standard_switches_are_obeyed(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with pytest.raises(UsageError, match="set it to http/protobuf"):
        start_tracing()
    monkeypatch.setenv("OTEL_SDK_DISABLED", "TRUE")
    start_tracing()
    assert spans.tracer is None


async def test_a_micro_batch_links_to_its_messages_senders(collector, scratch, kafka_url):
    async with KafkaTopic(scratch.root, kafka_url) as topic:
        async with topic.producer() as producer:
            for header in (traceparent(1), traceparent(2), traceparent(2), "nonsense"):
                sent = [("traceparent", header.encode())]
                await producer.send_and_wait(topic.name, b'{"id": 1}', partition=0, headers=sent)
        scratch.write("wsh.yaml", f"name: test\nconnections:\n  dwh: sqlite:dwh.db\n  events: {kafka_url}\n")
        scratch.define(f"""
            - {{source: src, connection: events, topic: {topic.name}, format: json, columns: {{id: bigint}}}}
            - {{target: out, connection: dwh, table: t, columns: [id]}}
        """)
        await scratch.sql("CREATE TABLE t (id BIGINT)")
        await scratch.run()
    collector.flush()
    [batch], [commit] = collector.spans("process f/w/m"), collector.spans("commit")
    assert [trace_of(each) for each in batch.links] == [1, 2]
    assert commit.parent_span_id == batch.span_id


async def test_a_shared_batch_joins_its_requests_and_passes_the_trace_on(collector, scratch):
    scratch.write("wsh.yaml", f"name: test\nconnections:\n  web: {collector.url}/\n")
    scratch.define(
        """
        - {source: request, service: input, columns: {city: string(20)}}
        - {http: ask, connection: web, path: "zones/{city}", reply: zone}
        - {target: response, service: output, columns: [zone]}
        """,
        workflow="service: {protected: false}",
    )

    async def call(number, flags):
        callers.set((caller := Caller({"traceparent": traceparent(number, flags)}),))
        with traced(caller):
            assert await service.call([("Private",)]) == [("fine",)]

    async with scratch.service() as service:
        await asyncio.create_task(call(1, "01"))
        await asyncio.gather(call(2, "00"), call(3, "01"), call(4, "01"))
    collector.flush()
    alone, shared = collector.spans("process f/w/m")
    assert (trace_of(alone), trace_of(shared)) == (1, 3)
    assert [trace_of(each) for each in shared.links] == [4, 2]
    sent = {f"00-{each.trace_id.hex()}-{each.span_id.hex()}-01" for each in collector.spans("GET")}
    assert {each["traceparent"] for each in collector.calls} == sent
    assert not any(b"Private" in body for body in collector.bodies)


async def test_a_failed_session_shows_the_error_class_and_no_value(collector, scratch):
    scratch.write("in.csv", "id\nPrivate\n")
    scratch.define("""
        - {source: src, file: in.csv, columns: {id: bigint}}
        - {target: out, file: out.csv}
    """)
    with pytest.raises(Exception, match="Private"):
        await scratch.run()
    collector.flush()
    [session] = collector.spans("session f/w/m")
    assert session.status.code == session.status.STATUS_CODE_ERROR
    assert not any(b"Private" in body for body in collector.bodies)
