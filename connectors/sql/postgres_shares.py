"""Divides the reading of one PostgreSQL table among workers, who all see one snapshot."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from runtime.contracts.database import Database, bind

_IN_STORED_ORDER = {"Seq Scan", "Append", "Bitmap Heap Scan", "Bitmap Index Scan", "BitmapAnd", "BitmapOr"}
_BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_STORED = bind("""
    SELECT pg_relation_size(c.oid) / current_setting('block_size')::int,
           coalesce(pg_get_partition_constraintdef(c.oid), 'true'),
           c.relpersistence = 't' OR EXISTS (
               SELECT FROM pg_locks WHERE relation = c.oid AND pid = pg_backend_pid() AND mode LIKE '%Exclusive%')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = ? AND c.relname = ?
""")


class TableShare(NamedTuple):
    snapshot: str
    condition: str


class UndividedError(Exception):
    """Says why the session must read the table by itself."""


async def conditions_for(database: Database, table: str, query: str, count: int) -> list[str]:
    """One for each native partition or range of its pages, in the order in which `query` gives their rows."""
    if database.dialect != "postgres":
        raise UndividedError("only PostgreSQL can show one snapshot to several connections")
    [(kind, inherited)] = await database.fetch(
        bind("SELECT relkind::text, relhassubclass FROM pg_class WHERE oid = ?::text::regclass"), table
    )
    if kind != "p" and (kind not in "rm" or inherited):
        raise UndividedError("it is neither a plain nor a partitioned table")
    # A cursor's plan is never a parallel one.
    [(text,)] = await database.fetch(f"EXPLAIN (VERBOSE, FORMAT JSON) DECLARE wsh CURSOR FOR {query}")
    nodes = list(_nodes(json.loads(text)[0]["Plan"]))
    if any(node["Node Type"] not in _IN_STORED_ORDER or "Subplan Name" in node for node in nodes):
        raise UndividedError("the server reads it in an index's order, or with other tables")
    scans = [node for node in nodes if "Relation Name" in node]
    parts = -(-count // len(scans))
    conditions = []
    for scan in scans:
        [(pages, bounds, private)] = await database.fetch(_STORED, scan["Schema"], scan["Relation Name"])
        if private:
            raise UndividedError("the session has changed it, which other connections cannot see yet")
        starts = sorted({int(pages) * part // parts for part in range(parts)})
        conditions += [
            f"({bounds}) AND ctid >= '({start},0)'" + ("" if stop is None else f" AND ctid < '({stop},0)'")
            for start, stop in pairwise([*starts, None])
        ]
    return conditions


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get("Plans", ()):
        yield from _nodes(child)


async def export_snapshot(database: Database) -> str:
    """It lasts as long as this connection, which takes no lock and must do nothing else."""
    await database.execute(_BEGIN)
    await database.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    [(snapshot,)] = await database.fetch("SELECT pg_export_snapshot()")
    return str(snapshot)


async def enter_snapshot(database: Database, snapshot: str) -> None:
    await database.execute(_BEGIN)
    await database.execute(f"SET TRANSACTION SNAPSHOT {database.constant(snapshot)}")
