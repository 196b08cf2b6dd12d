"""The two tables that a contender loads card events into."""

import asyncio
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from benchmarks.workspace import SCHEMA
from scripts.services import scratch

# Account keys depend on the order in which partitions are read, so the digest takes account numbers.
DIGEST = """
    SELECT count(*), (SELECT count(*) FROM accounts),
           sum(hashtextextended(concat_ws(' ', trxn_id, acct_nr, amount, fee), 0))
    FROM transactions JOIN accounts USING (acct_key)
"""
_PATIENCE_SECONDS = 600


@asynccontextmanager
async def empty_tables(server_url: str) -> AsyncIterator[tuple[str, asyncpg.Connection]]:
    """A new database's URL, and a connection to it."""
    with scratch.database(server_url) as url:
        database = await asyncpg.connect(url)
        try:
            await database.execute(SCHEMA)
            await database.execute("CHECKPOINT")  # no run pays for the one before it
            yield url, database
        finally:
            await database.close()


async def wait_for_rows(database: asyncpg.Connection, rows: int, loader: subprocess.Popen[bytes]) -> None:
    """Counting takes time from the loader, so it waits until the table has stopped growing."""
    size = None
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while loader.poll() is None:
            await asyncio.sleep(0.5)
            before, size = size, await database.fetchval("SELECT pg_relation_size('transactions')")
            if size == before and await database.fetchval("SELECT count(*) FROM transactions") >= rows:
                return
    raise RuntimeError(f"{loader.args} ended with status {loader.returncode}")
