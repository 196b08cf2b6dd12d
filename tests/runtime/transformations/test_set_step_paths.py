"""Sorts, groups and joins give the same rows in the same order on every path, and agree with DuckDB."""

import random
import tempfile
from datetime import datetime
from decimal import Decimal
from typing import ClassVar

import duckdb
import pyarrow as pa
import pytest

from runtime.contracts.rows import Batch
from runtime.contracts.sources import Reader
from runtime.contracts.targets import Writer
from runtime.engine.step import Downstream, Step
from runtime.errors import WshError
from runtime.model.types import parse_type
from runtime.transformations.spill import arrays, batches, sorting
from wsh.catalog import REGISTRY

TYPES = {"id": "bigint", "k": "bigint", "s": "string", "d": "decimal(12,2)", "f": "double", "t": "datetime"}
LOOSE = {**TYPES, "d": "decimal"}


def table(seed, count, odd=False):
    """With `odd`, a few late values are ones that Arrow cannot hold or add as Python does."""
    pick = random.Random(seed)

    def row(number):
        strange = odd and number > count // 2 and pick.random() < 0.05
        values = (
            pick.randrange(-3, count // 3),
            pick.choice(["", "a", "A", "ab", "é", "\uff5e", "😀"]),
            Decimal("1.5") if strange else Decimal(pick.randrange(-500, 500)).scaleb(-2),
            -0.0 if strange else pick.uniform(-1, 1) * 10 ** pick.randrange(12),
            datetime(2020, 1, pick.randrange(1, 4)),
        )
        return number, *(None if pick.random() < 0.1 else value for value in values)

    return [row(number) for number in range(count)]


class Rows(Reader):
    def __init__(self, rows, size):
        self.rows, self.size = rows, size

    async def read(self, first_origin):
        whole = Batch(self.rows, range(first_origin, first_origin + len(self.rows)))
        for start in range(0, len(whole), self.size):
            yield whole.slice(start, start + self.size), []

    def locate(self, number):
        return f"row {number}"


class Kept(Writer):
    def __init__(self):
        self.rows = []

    async def write(self, batch):
        self.rows += batch.rows
        return len(batch)


@pytest.fixture
def run(scratch, monkeypatch):
    """Runs steps over the sources `m` and `x`. `files` lists the temporary files of the latest run."""
    now, files, temporary = {}, [], tempfile.TemporaryFile

    class Given(Step):
        kind: ClassVar[str] = "given"

        def plan(self, build):
            types = {name: parse_type(each) for name, each in now["types"].items()}
            return build.source(Rows(now["tables"][self.name], now["size"]), types, types)

    class Keep(Downstream):
        kind: ClassVar[str] = "keep"

        def plan(self, build):
            flow = build.input()
            return build.target(now["kept"], flow, list(flow.ports.values()))

    def tracked():
        files.append(temporary())
        return files[-1]

    monkeypatch.setitem(REGISTRY.steps, "given", [Given])
    monkeypatch.setitem(REGISTRY.steps, "keep", [Keep])
    monkeypatch.setattr(tempfile, "TemporaryFile", tracked)
    monkeypatch.setattr(sorting, "_FAN_IN", 4)
    monkeypatch.setattr(arrays, "_RADIX_ROWS", 100)

    async def run(steps, tables, *, size=10_000, memory="1GB", arrow=False, types=TYPES):
        files.clear()
        now.update(tables=tables, size=size, types=types, kept=Kept())
        monkeypatch.setattr(batches, "LARGE", 1 if arrow else 1 << 30)
        lines = [*(f"given: {name}" for name in tables), *steps, "keep: out"]
        scratch.define("".join(f"- {{{line}}}\n" for line in lines), session=f"memory: {memory}")
        await scratch.run()
        return now["kept"].rows

    run.files = files
    return run


def by_duckdb(query, tables):
    with duckdb.connect(config={"threads": 1}) as database:
        for name, rows in tables.items():
            database.register(name, pa.table(dict(zip(TYPES, zip(*rows, strict=True), strict=True))))
        return database.sql(query).fetchall()


def joiner(match, type_, master="m"):
    return f"joiner: j, master: {master}, detail: x, match: {match}, type: {type_}"


def joined(on, type_, keys=(), master="m"):
    details = [f"coalesce(x.{each}, m.{each})" if each in keys else f"x.{each}" for each in TYPES]
    columns = ", ".join(details + [f"m.{each}" for each in TYPES if each not in keys])
    return f"SELECT {columns} FROM x {type_} JOIN {master} m ON {on} ORDER BY x.id, m.id"


TOTALS = "ports: {a: COUNT(*), b: COUNT(d), c: SUM(d), e: SUM(f), g: MIN(s), h: MAX(t), i: FIRST(d), j: LAST(s), l: s, o: AVG(f), p: SUM(id)}"  # noqa: E501
SQL_TOTALS = """count(*), count(d), sum(d), sum(f ORDER BY id), min(s), max(t), arg_min(d, id), arg_max(s, id),
    arg_max_null(s, id), sum(f ORDER BY id) / count(f), sum(id)"""
CASES = {
    "sort": (["sorter: o, by: [s desc, t]"], "FROM x ORDER BY s DESC NULLS FIRST, t, id"),
    "sort, NULL low": (
        ["sorter: o, by: [t desc, d], nulls: low"],
        "FROM x ORDER BY t DESC NULLS LAST, d NULLS FIRST, id",
    ),
    "distinct": (
        ["union: u, from: [x], ports: [s, t]", "sorter: o, distinct: true"],
        "SELECT DISTINCT s, t FROM x ORDER BY s, t",
    ),
    "many groups": (
        [f"aggregator: a, group_by: [k, t], {TOTALS}"],
        f"SELECT k, t, {SQL_TOTALS} FROM x GROUP BY k, t ORDER BY k, t",
    ),
    "one group": ([f"aggregator: a, {TOTALS}"], f"SELECT {SQL_TOTALS} FROM x"),
    "median": (
        ["aggregator: a, group_by: k, ports: {m: MEDIAN(id)}"],
        "SELECT k, median(id) FROM x GROUP BY k ORDER BY k",
    ),
    "rank": (
        ["rank: r, by: k, top: 9, group_by: s"],
        """SELECT *, rank() OVER (PARTITION BY s ORDER BY k DESC) FROM x
        QUALIFY row_number() OVER (PARTITION BY s ORDER BY k DESC, id) <= 9 ORDER BY s, k DESC, id""",
    ),
    "inner join": ([joiner("k", "normal")], joined("x.k = m.k", "INNER", "k")),
    "left join": ([joiner("{id: k}", "master_outer")], joined("x.k = m.id", "LEFT")),
    "right join": ([joiner("{d: k}", "detail_outer")], joined("x.k = m.d", "RIGHT")),
    "full join": ([joiner("[k, s]", "full")], joined("x.k = m.k AND x.s = m.s", "FULL", "ks")),
    "self join": ([joiner("{k: id}", "full", "x")], joined("x.id = m.k", "FULL", master="x")),
    "union": (
        [
            "filter: a, condition: k > 20",
            "filter: b, from: x, condition: d > 0",
            "union: u, from: [a, b], ports: [id]",
        ],
        "SELECT id FROM x WHERE k > 20 UNION ALL SELECT id FROM x WHERE d > 0 ORDER BY id",
    ),
}
NEVER_SPILL = ("one group", "rank", "union")


@pytest.mark.parametrize("odd", [False, True], ids=["plain", "odd values"])
@pytest.mark.parametrize("case", CASES)
async def test_every_path_gives_the_same_rows(run, case, odd):
    steps, query = CASES[case]
    tables = {"m": table(case, 150, odd), "x": table(case + "x", 300, odd)}
    expected = await run(steps, tables)
    assert expected == by_duckdb(query, tables)
    for size, arrow in (1, False), (7, False), (7, True), (10_000, True):
        for memory in "1GB", "8KB":
            rows = await run(steps, tables, size=size, memory=memory, arrow=arrow)
            assert list(map(repr, rows)) == list(map(repr, expected)), (size, arrow, memory)
            assert all(file.closed for file in run.files)
            if size == 7 and case not in NEVER_SPILL:
                assert bool(run.files) == (memory == "8KB")


@pytest.mark.parametrize("case", ["sort, NULL low", "many groups", "right join"])
async def test_decimals_of_unknown_scale_keep_every_digit(run, case):
    tables = {"m": table(1, 150), "x": table(2, 300)}
    for rows in tables.values():
        rows[::3] = [(*row[:3], Decimal(f"{row[0]}.{'7' * (row[0] % 60)}"), *row[4:]) for row in rows[::3]]
    expected = await run(CASES[case][0], tables, types=LOOSE)
    spilled = await run(CASES[case][0], tables, types=LOOSE, size=7, memory="8KB", arrow=True)
    assert run.files
    assert list(map(repr, spilled)) == list(map(repr, expected))


@pytest.mark.parametrize("group_by", ["[]", "t"])
async def test_arrow_adds_many_doubles_in_row_order(run, group_by):
    steps, tables = (
        [f"aggregator: a, group_by: {group_by}, ports: {{a: SUM(f)}}"],
        {"x": table(3, 1000) * 150},
    )
    assert await run(steps, tables, arrow=True) == await run(steps, tables)


@pytest.mark.parametrize(("port", "value"), [("k", 2**62), ("f", 1e308)])
async def test_a_sum_never_wraps_and_a_failed_run_closes_its_files(run, port, value):
    rows = [(number, *(value if name == port else None for name in [*TYPES][1:])) for number in range(400)]
    steps = ["sorter: o, by: id", f"aggregator: a, ports: {{total: SUM({port})}}"]
    with pytest.raises(WshError, match="total: SUM: the result is too large"):
        await run(steps, {"x": rows}, size=7, memory="8KB", arrow=True)
    assert run.files
    assert all(file.closed for file in run.files)
