import uuid
from contextlib import AsyncExitStack

import pytest

from runtime.engine.columnar import costs
from runtime.repository.runs import History
from runtime.repository.runs_records import stamp
from runtime.repository.runs_totals import RunTotals
from tests.connectors.topics import FileTopic, KafkaTopic, drain


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ("cache: static", 40),
        ("cache: static", 40 * costs.MIN_ROWS),
        ("cache: static, memory: 1", 40),
        ("cache: static, multiple: all", 40),
        ("cache: live", 40),
        ("cache: live, multiple: all", 40),
        ("cache: dynamic", 4),
    ],
)
async def test_each_kind_of_lookup_counts_rows_that_hit_and_miss(scratch, options, rows):
    await scratch.sql("CREATE TABLE t (id BIGINT, n BIGINT)", "INSERT INTO t VALUES (0, 0), (1, 1), (2, 2)")
    scratch.write("in.csv", "id,n\n" + "0,0\n1,1\n2,2\n3,3\n9,9\n" * (rows // 4))
    scratch.define(f"""
        - {{source: src, file: in.csv, columns: {{id: bigint, n: bigint}}}}
        - {{filter: few, condition: id < 9}}
        - {{lookup: lkp, connection: dwh, table: t, match: {{id: id}}, {options},
           returns: {{found: {{column: n, type: bigint}}}}}}
        - {{target: out, file: out.csv}}
    """)
    summary = await scratch.run()
    assert (summary.lookup_hits, summary.lookup_misses) == ({"lkp": rows * 3 // 4}, {"lkp": rows // 4})


@pytest.mark.parametrize("kind", ["file", "kafka"])
async def test_a_topics_backlog_grows_even_after_the_subscription_has_closed(kind, tmp_path, request):
    topic = (
        FileTopic(tmp_path) if kind == "file" else KafkaTopic(tmp_path, request.getfixturevalue("kafka_url"))
    )
    async with topic:
        await topic.send([b"{}"] * 3)
        subscription = await topic.subscribe()
        _, positions = await drain(subscription, at_least=3)
        assert await subscription.backlog({}) == 3
        assert await subscription.backlog(positions) == 0
        await subscription.close()
        await topic.send([b"{}"] * 2)
        await topic.send([b"{}"] * 4, partition=1)
        assert await subscription.backlog(positions) == 6


async def test_a_queues_backlog_includes_what_is_read_and_not_committed(amqp_url, tmp_path):
    import aiormq

    from connectors.amqp.broker import RabbitMQ

    name = f"test.{uuid.uuid4().hex}"
    async with AsyncExitStack() as stack:
        channel = await (await stack.enter_async_context(aiormq.connect(amqp_url))).channel()
        await channel.queue_declare(name, durable=True)
        stack.push_async_callback(channel.queue_delete, name)
        for _ in range(3):
            await channel.basic_publish(b"{}", routing_key=name)
        subscription = await RabbitMQ(url=amqp_url).subscribe(tmp_path, name, "group", {})
        stack.push_async_callback(subscription.close)
        _, positions = await drain(subscription, at_least=3)
        assert await subscription.backlog({}) == 3
        await subscription.committed(positions)
        assert await subscription.backlog(positions) == 0


async def test_a_run_is_counted_once_and_pruning_takes_nothing_back(warehouse):
    from runtime.repository.runs_records import Origin
    from runtime.workflow.records import RunRequest, Status

    warehouse.write("f/w.yaml", "workflows:\n  w:\n    tasks: [{decision: only}]\n")
    if (dwh := (warehouse.root / "wsh.yaml").read_text().split()[4]).startswith("postgres"):
        warehouse.write("wsh.yaml", f"name: test\nrepository: {dwh}\n")
    project = warehouse.load()
    async with History(project) as history:

        async def admit():
            return await history.admit(project.workflow("f/w"), RunRequest(), Origin.COMMAND)

        await history.end(await admit(), Status.SUCCEEDED)
        totals, run = RunTotals(history), await admit()
        await totals.look()
        assert (totals.ended, totals.active) == ({}, {("f/w", True): 1})
        assert totals.last_success["f/w"] < stamp()
        await history.end(run, Status.FAILED)
        for _ in range(2):
            await totals.look()
        await history.connection.execute("DELETE FROM wsh_workflow_runs WHERE id = ?", run.id)
        await totals.look()
        assert (totals.ended, totals.active) == ({("f/w", "failed"): 1}, {})
        assert totals.last_failed("f/w")
