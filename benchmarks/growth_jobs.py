"""Projects that grow in one direction each. Every one has a workflow `bench/work` and a target `result`."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

_COLUMNS = 'columns: {id: bigint, account: string(12), amount: "decimal(12,2)"}'
_FILE = f"{{source: payments, file: in.csv, {_COLUMNS}}}"
_FEED = f"{{source: payments, connection: events, topic: payments, format: json, {_COLUMNS}}}"
_FEE = "{expression: fees, ports: {fee: 'IIF(amount > 500, ROUND(amount * 0.01, 2), 0)'}}"
_TO_FILE = "{target: result, file: out.csv}"
_TO_TABLE = "{target: result, connection: dwh, table: payments, columns: [id, account]}"


class Job(NamedTuple):
    write: Callable[[Path, int], int]
    """Writes the project at a size, and gives the number of rows that `result` must get."""
    size: int
    keeps: str = ""
    """What it has to hold in memory."""
    flags: tuple[str, ...] = ()


def _mapping(name: str, steps: Iterable[str]) -> str:
    return f"  {name}:\n    steps:\n" + "".join(f"      - {each}\n" for each in steps)


def _project(root: Path, rows: int, *steps: str) -> int:
    """Each row has an account of its own."""
    (root / "wsh.yaml").write_text(
        "name: growth\nconnections: {dwh: 'sqlite:dwh.db', events: 'file:events'}\n"
    )
    (root / "bench").mkdir()
    workflow = "workflows: {work: {tasks: [session: work]}}\n"
    (root / "bench/work.yaml").write_text(f"mappings:\n{_mapping('work', steps)}{workflow}")
    with closing(sqlite3.connect(root / "dwh.db")) as database:
        database.execute("CREATE TABLE payments (id BIGINT, account VARCHAR(12) PRIMARY KEY)")
    if _FEED in steps:
        path, head = root / "events/payments/all.jsonl", ""
        row = '{"id": %d, "account": "A%d", "amount": %d.25}\n'
    else:
        path, head, row = root / "in.csv", "id,account,amount\n", "%d,A%d,%d.25\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write(head)
        file.writelines(row % (n, n, n % 997) for n in range(rows))
    return rows


def _file_rows(root: Path, size: int) -> int:
    return _project(root, size, _FILE, _FEE, _TO_FILE)


def _table_rows(root: Path, size: int) -> int:
    return _project(root, size, _FILE, _FEE, _TO_TABLE)


def _messages(root: Path, size: int) -> int:
    return _project(root, size, _FEED, _FEE, _TO_TABLE)


def _groups(root: Path, size: int) -> int:
    totals = "{aggregator: totals, group_by: account, ports: {total: SUM(amount)}}"
    return _project(root, size, _FILE, totals, _TO_FILE)


def _lookup_keys(memory: str, root: Path, size: int) -> int:
    """Both sizes are on one side of `memory`, since the move to disk is a step in cost and not growth."""
    keys = f"match: {{account: account}}, returns: {{id: bigint}}, memory: {memory}"
    return _project(root, size, _FILE, f"{{lookup: same, file: in.csv, {keys}}}", _TO_FILE)


def _dynamic_keys(root: Path, size: int) -> int:
    lookup = (
        "{lookup: known, connection: dwh, table: payments, cache: dynamic, match: {account: account},"
        " returns: {id: bigint}, generate: id}"
    )
    return _project(root, size, _FEED, lookup, _TO_TABLE)


def _steps(root: Path, size: int) -> int:
    kinds = "{expression: s%d, ports: {id: id + 1}}", "{filter: s%d, condition: id >= 0}"
    return _project(root, 100, _FILE, *(kinds[n % 2] % n for n in range(size)), _TO_FILE)


def _ports(root: Path, size: int) -> int:
    ports = "".join(f"\n          p{n}: id + {n}" for n in range(size))
    return _project(root, 100, _FILE, f"expression: wide\n        ports:{ports}", _TO_FILE)


def _mappings(root: Path, size: int) -> int:
    """Each has a workflow, and one of them runs."""
    rows = _project(root, 100, _FILE, _FEE, _TO_FILE)
    for n in range(size):
        steps = _FILE, _FEE.replace("500", str(n)), _TO_TABLE
        workflow = f"workflows: {{w{n}: {{tasks: [session: m{n}]}}}}\n"
        (root / f"bench/m{n}.yaml").write_text(f"mappings:\n{_mapping(f'm{n}', steps)}{workflow}")
    return rows


def _sessions(root: Path, size: int) -> int:
    """One workflow runs them all."""
    rows = _project(root, 100, _FILE, _FEE, _TO_FILE)
    mappings = "".join(_mapping(f"m{n}", (_FILE, _FEE, _TO_FILE)) for n in range(size))
    tasks = "".join(f"      - session: m{n}\n" for n in range(size))
    (root / "bench/work.yaml").write_text(f"mappings:\n{mappings}workflows:\n  work:\n    tasks:\n{tasks}")
    return rows * size


_UNTIL_IDLE = ("--idle", "200ms")
# Even the smaller files are large enough for the Arrow path, whose library takes memory of its own.
JOBS = {
    "file_rows": Job(_file_rows, 400_000),
    "table_rows": Job(_table_rows, 400_000),
    "messages": Job(_messages, 150_000, flags=_UNTIL_IDLE),
    "groups": Job(_groups, 400_000, "groups"),
    "lookup_keys": Job(partial(_lookup_keys, "2GB"), 400_000, "the cache"),
    "spilled_keys": Job(partial(_lookup_keys, "1MB"), 400_000, "the cache's index"),
    "dynamic_keys": Job(_dynamic_keys, 50_000, "the cache", _UNTIL_IDLE),
    "steps": Job(_steps, 1000, "the plan"),
    "ports": Job(_ports, 1000, "the plan"),
    "mappings": Job(_mappings, 200, "the definitions"),
    "sessions": Job(_sessions, 50, "the definitions"),
}
