import asyncio

import pytest

from runtime.engine import stream
from runtime.engine.lease import Lease
from runtime.engine.ledger import Ledger
from runtime.errors import FencedError, OutageError, WshError

SOURCE = "- {source: s, connection: events, topic: t, format: json, columns: {n: integer, acct: string(5)}}\n"
FEED = (
    SOURCE
    + """\
- lookup: lkp
  connection: dwh
  table: accounts
  cache: dynamic
  match: {acct: acct}
  returns: {acct_key: bigint}
  generate: acct_key
- {expression: guard, ports: {ok: "IIF(n = 13, ERROR('unlucky'), 1)"}}
- {target: facts, connection: dwh, table: facts, columns: [n, acct_key]}
- {filter: new, from: lkp, condition: NewLookupRow = 1}
- {target: accounts, connection: dwh, table: accounts, columns: [acct_key, acct]}
"""
)
LOADED = "SELECT n, acct_key, acct FROM facts JOIN accounts USING (acct_key) ORDER BY n"


@pytest.fixture
async def bank(warehouse):
    await warehouse.sql(
        "CREATE TABLE accounts (acct_key BIGINT PRIMARY KEY, acct VARCHAR(5) NOT NULL UNIQUE)",
        "CREATE TABLE facts (n INTEGER CHECK (n >= 0), acct_key BIGINT NOT NULL REFERENCES accounts)",
    )
    warehouse.define(FEED, session="flush_latency: 5ms")
    return warehouse


def messages(*pairs):
    return [{"n": n, "acct": acct} for n, acct in pairs]


async def until_loaded(bank, count):
    async with asyncio.timeout(30):
        while len(await bank.rows(LOADED)) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("batch_size", [1, 3, 1000])
async def test_a_rejected_message_leaves_no_trace_at_any_batch_size(bank, batch_size):
    bank.define(FEED, session=f"batch_size: {batch_size}")
    bank.publish(
        *messages((1, "a"), (13, "b"), (-1, "c")), "{oops", *messages((2, "c"), (3, "b"), (4, None), (5, "a"))
    )
    summary = await bank.run()
    assert await bank.rows(LOADED) == [(1, 1, "a"), (2, 2, "c"), (3, 3, "b"), (5, 1, "a")]
    assert (summary.rejected, summary.written) == (4, {"accounts": 3, "facts": 4})
    rejects = await bank.rejects()
    assert [each.position.split()[2] for each in rejects] == ["2", "3", "4", "7"]
    assert "unlucky" in rejects[0].error
    assert rejects[2].message == b"{oops"

    assert (await bank.run()).written == {}
    assert len(await bank.rejects()) == 4


async def test_a_key_taken_by_another_writer_is_retried_not_rejected(bank):
    running = bank.prepare(idle=None)
    task = asyncio.create_task(running.run())
    bank.publish(*messages((1, "a")))
    await until_loaded(bank, 1)
    await bank.sql("INSERT INTO accounts VALUES (2, 'x')")
    bank.publish(*messages((2, "b"), (3, "x")))
    await until_loaded(bank, 3)
    running.stop()
    await task
    assert await bank.rows(LOADED) == [(1, 1, "a"), (2, 3, "b"), (3, 2, "x")]
    assert await bank.rejects() == []


@pytest.mark.parametrize("committed", [True, False])
async def test_a_commit_with_no_reply_neither_loses_nor_repeats(bank, monkeypatch, committed):
    await bank.run()
    async with bank.database() as database:
        kind = type(database)
    real, fired = kind.commit, []

    async def commit(self):
        loaded = await self.fetch("SELECT 1 FROM facts")
        if committed or fired or not loaded:
            await real(self)
        if loaded and not fired:
            fired.append(True)
            raise OutageError("the connection was lost")

    monkeypatch.setattr(kind, "commit", commit)
    bank.publish(*messages((1, "a"), (2, "b")))
    await bank.run()
    assert fired
    assert await bank.rows(LOADED) == [(1, 1, "a"), (2, 2, "b")]


async def test_a_second_worker_stands_by_and_then_takes_over(bank):
    first, second = bank.prepare(idle=None), bank.prepare(idle=0)
    bank.publish(*messages((1, "a")))
    working = asyncio.create_task(first.run())
    await until_loaded(bank, 1)
    standing_by = asyncio.create_task(second.run())
    bank.publish(*messages((2, "b")))
    await until_loaded(bank, 2)
    assert not (await asyncio.wait([standing_by], timeout=0.5))[0]
    first.stop()
    await working
    await standing_by
    assert len(await bank.rows(LOADED)) == 2


async def test_an_owner_that_went_silent_is_fenced(warehouse):
    async with warehouse.database() as one, warehouse.database() as other:
        await Ledger(one, "p", "s").create()
        old, new = Lease(Ledger(one, "p", "s"), "s", 30), Lease(Ledger(other, "p", "s"), "s", 0.3)
        assert await old.try_take(other.evict)
        assert not await new.try_take(one.evict)
        await old.fence()
        while not await new.try_take(one.evict):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        with pytest.raises(FencedError):
            await old.fence()


@pytest.mark.parametrize(("start", "loaded"), [("adopt", [1, 2]), ("anew", [1, 1, 2])])
async def test_a_renamed_stream_does_not_start_until_told_how(bank, start, loaded):
    bank.publish(*messages((1, "a")))
    await bank.run()
    bank.publish(*messages((2, "a")))
    bank.define(FEED, session="name: renamed")
    with pytest.raises(WshError, match=r"f/w/m.*--adopt.*--cold-start"):
        await bank.run()
    await bank.run(start=start)
    await bank.run()
    assert [n for n, _, _ in await bank.rows(LOADED)] == loaded


async def test_a_live_lookup_sees_what_earlier_messages_wrote(bank):
    bank.define(
        SOURCE
        + "- {lookup: lkp, connection: dwh, table: accounts, match: {acct: acct}, returns: {acct_key: bigint}}\n"
        + "- {filter: new, condition: ISNULL(acct_key)}\n"
        + "- {target: t, connection: dwh, table: accounts, inputs: {acct_key: n}, columns: [acct_key, acct]}\n"
    )
    bank.publish(*messages((1, "a"), (2, "a"), (3, "b")))
    assert (await bank.run()).rejected == 0
    assert await bank.rows("SELECT * FROM accounts ORDER BY 1") == [(1, "a"), (3, "b")]


async def test_a_new_first_target_does_not_reload_the_feed(scratch):
    connections = (
        "{dwh: 'sqlite:dwh.db', same: 'sqlite:./dwh.db', new: 'sqlite:new.db', events: 'file:events'}"
    )
    scratch.write("wsh.yaml", f"name: test\nconnections: {connections}\n")
    await scratch.sql("CREATE TABLE t (n INTEGER)", "VACUUM INTO '" + str(scratch.root / "new.db") + "'")
    scratch.publish(*messages((1, "a")))
    dwh, same, new = (
        f"- {{target: {c}, connection: {c}, table: t, columns: [n]}}\n" for c in ("dwh", "same", "new")
    )
    scratch.define(SOURCE + dwh + same)
    await scratch.run()
    scratch.define(SOURCE + new + dwh)
    with pytest.raises(WshError, match="position is kept in 'dwh'"):
        await scratch.run()
    assert await scratch.rows("SELECT n FROM t") == [(1,), (1,)]


async def test_a_reader_that_gives_way_to_writes_goes_on_after_batches_with_none(bank, monkeypatch):
    monkeypatch.setattr(stream, "_LARGE_BATCH", 2)
    bank.define(FEED, session="batch_size: 2")
    bank.publish(*messages((1, "a"), (2, "b"), *[(13, "c")] * 8, (3, "a"), (4, "d")))
    assert (await bank.run()).rejected == 8
    assert await bank.rows(LOADED) == [(1, 1, "a"), (2, 2, "b"), (3, 1, "a"), (4, 3, "d")]
