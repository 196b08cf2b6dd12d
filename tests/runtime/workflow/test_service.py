import asyncio

import pytest

from runtime.engine.requests import Idempotency
from runtime.errors import OutageError, RowError
from tests.projects import Scratch

REQUEST = "- {source: request, service: input, columns: {id: bigint}}\n"
LOOKUP = "- {lookup: lkp, connection: dwh, table: t, match: {id: id}, returns: {name: string(9)}}\n"
TABLE = "CREATE TABLE t (id INTEGER UNIQUE, name VARCHAR(9))"


def reply(*columns):
    return f"- {{target: reply, service: output, columns: [{', '.join(columns)}]}}\n"


async def test_requests_that_share_a_batch_get_their_own_rows_and_errors(warehouse):
    await warehouse.sql(TABLE, "INSERT INTO t VALUES (1, 'one'), (2, 'two'), (NULL, 'none')")
    divide = "- {filter: f, condition: ISNULL(id) OR 1 / id > 0}\n"
    warehouse.define(REQUEST + LOOKUP + divide + reply("name"), workflow="service:")
    async with warehouse.service() as service:
        requests = [[(1,)], [(2,), (3,)], [(1,), (0,)], [], [(None,)], [(1 << 40,)]]
        answers = await asyncio.gather(*map(service.call, requests), return_exceptions=True)
        assert isinstance(answers.pop(2), RowError)
        assert answers == [[("one",)], [("two",), (None,)], [], [("none",)], [(None,)]]
        await warehouse.sql("UPDATE t SET name = 'uno' WHERE id = 1")
        assert await service.call([(1,)]) == [("uno",)]


async def test_each_request_has_fresh_state(scratch):
    total = "- {aggregator: agg, ports: {total: SUM(10 / id)}}\n"
    scratch.define(REQUEST + total + reply("total"), workflow="service:")
    async with scratch.service() as service:
        assert await service.call([(1,), (2,)]) == [(15,)]
        with pytest.raises(RowError):
            await service.call([(1,), (0,)])
        assert await service.call([(5,)]) == [(2,)]


async def test_each_request_is_one_transaction(warehouse):
    await warehouse.sql(TABLE)
    insert = "- {target: t, connection: dwh, table: t, columns: [id]}\n"
    warehouse.define(REQUEST + reply("id") + insert, workflow="service:")
    async with warehouse.service() as service:
        requests = [[(1,)], [(2,), (1,)], [(3,)]]
        first, second, third = await asyncio.gather(*map(service.call, requests), return_exceptions=True)
    assert (first, third) == ([(1,)], [(3,)])
    assert isinstance(second, RowError)
    assert await warehouse.rows("SELECT id FROM t ORDER BY id") == [(1,), (3,)]


async def test_a_connection_lost_while_idle_fails_no_request(tmp_path, postgres_url):
    project = Scratch(tmp_path, postgres_url)
    await project.sql(TABLE, "INSERT INTO t VALUES (1, 'one')")
    project.define(REQUEST + LOOKUP + reply("name"), workflow="service:")
    async with project.service() as service:
        assert await service.call([(1,)]) == [("one",)]
        await project.rows(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        assert await service.call([(1,)]) == [("one",)]


async def test_a_request_that_timed_out_writes_nothing(warehouse):
    await warehouse.sql(TABLE)
    insert = "- {target: t, connection: dwh, table: t, columns: [id]}\n"
    warehouse.define(REQUEST + insert + reply("id"), workflow="service: {timeout: 1s}")
    async with warehouse.service() as service, warehouse.database() as blocker:
        await service.call([(1,)])
        await blocker.begin()
        await blocker.execute("INSERT INTO t (id) VALUES (2)")
        with pytest.raises(TimeoutError):
            await service.call([(2,)])
        await blocker.rollback()
        await service.call([(3,)])
    assert await warehouse.rows("SELECT id FROM t ORDER BY id") == [(1,), (3,)]


async def test_a_write_with_an_idempotency_key_happens_once(warehouse):
    await warehouse.sql("CREATE TABLE t (id INTEGER)")
    insert = "- {target: t, connection: dwh, table: t, columns: [id]}\n"
    warehouse.define(REQUEST + insert + reply("id"), workflow="service:")
    first = Idempotency("ann", "k", "body")
    async with warehouse.service() as service, warehouse.service() as replica:
        answers = await asyncio.gather(*(each.call([(1,)], first) for each in (service, replica, service)))
        assert answers == [[(1,)]] * 3
        with pytest.raises(RowError, match="used with another request"):
            await service.call([(2,)], first._replace(body_digest="other"))
        assert await service.call([(3,)], first._replace(user="bo")) == [(3,)]
    assert await warehouse.rows("SELECT id FROM t ORDER BY id") == [(1,), (3,)]


async def test_a_blocked_request_does_not_hold_up_another(tmp_path, postgres_url):
    project = Scratch(tmp_path, postgres_url)
    await project.sql(TABLE)
    insert = "- {target: t, connection: dwh, table: t, columns: [id]}\n"
    project.define(REQUEST + insert + reply("id"), workflow="service:")
    async with project.service() as service, project.database() as blocker:
        await service.call([(1,)])
        await blocker.begin()
        await blocker.execute("INSERT INTO t (id) VALUES (2)")
        blocked = asyncio.create_task(service.call([(2,)]))
        await asyncio.sleep(0.05)
        assert await service.call([(3,)]) == [(3,)]
        await blocker.rollback()
        assert await blocked == [(2,)]


async def test_a_service_that_is_not_runnable_must_be_started(scratch):
    scratch.define(REQUEST + reply("id"), workflow="service: {runnable: false}")
    async with scratch.service() as service:
        with pytest.raises(OutageError, match="not running"):
            await service.call([(1,)])
        await service.start()
        assert await service.call([(1,)]) == [(1,)]
