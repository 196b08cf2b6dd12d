"""Lookups that only read, in running mappings."""

import asyncio

import pytest
from structlog.testing import capture_logs

from connectors.sql.lookup_rows import SqlRows
from runtime.errors import WshError

SOURCE = "- {source: s, file: in.csv, columns: {k: integer, x: integer}}\n"
BANDS = (
    "CREATE TABLE bands (k INTEGER, low INTEGER, high INTEGER, name VARCHAR(9))",
    "INSERT INTO bands VALUES (1, 0, 9, 'b'), (1, 5, 20, 'a'), (2, 0, NULL, 'c'), (NULL, 0, 9, 'n')",
)
RANGE = "match: {k: k, low <=: x, high >=: x}, returns: {name: string(9)}"
BY_KEY = "match: {k: k}, returns: {name: string(9)}"


def lookup(options, name="l"):
    return f"- {{lookup: {name}, connection: dwh, {options}}}\n"


async def output(project, steps, columns="name", rows="1,7\n1,15\n2,3\n,3\n", **more):
    project.write("in.csv", "k,x\n" + rows)
    project.define(SOURCE + steps + f"- {{target: o, file: out.csv, columns: [x, {columns}]}}\n", **more)
    await project.run()
    return " ".join(line.partition(",")[2] or "-" for line in project.lines("out.csv")[1:])


@pytest.mark.parametrize("cache", ["cache: live", "cache: static", "memory: 1"])
async def test_conditions_and_policies_give_the_same_in_every_cache(warehouse, cache):
    await warehouse.sql(*BANDS)
    query = 'sql: "SELECT k, low, high, upper(name) AS Name FROM bands ORDER BY low; --"'
    for options, expected in [
        (f"table: bands, {RANGE}, multiple: all", "b a a - n"),
        (f"table: bands, {RANGE}, multiple: last, nulls: high", "a a c n"),
        (f"table: bands, {BY_KEY}, multiple: first, filter: k = 1 OR k = 2", "a a c -"),
        (f"{query}, {BY_KEY}, multiple: first, order: source", "B B C N"),
        ("table: bands, match: {k !=: [k, 7], low: 0}, returns: {name: string(9)}", "c c b -"),
    ]:
        assert await output(warehouse, lookup(f"{options}, {cache}")) == expected, options


async def test_rows_that_differ_are_an_error_only_for_the_row_that_meets_them(scratch):
    await scratch.sql(*BANDS)
    assert await output(scratch, lookup(f"table: bands, {BY_KEY}"), session="max_errors: 2") == "c n"
    with pytest.raises(WshError, match=r"line 2: l: name: the lookup has different rows for the key 1"):
        await output(scratch, lookup(f"table: bands, {BY_KEY}"))


async def test_ports_are_renamed_and_defaults_stand_in_for_a_miss_but_not_for_a_null(scratch):
    await scratch.sql(*BANDS)
    ports = "a: {column: high, type: integer, default: -1}, b: {column: high, type: integer, default: x * 2}"
    steps = lookup(f"table: bands, match: {{k: k}}, returns: {{{ports}}}")
    assert await output(scratch, steps, "a, b", "2,3\n9,4\n") == ", -1,8"


@pytest.mark.parametrize("cache", ["live", "static"])
async def test_an_unconnected_lookup_is_called_from_expressions_and_from_its_own_arguments(scratch, cache):
    await scratch.sql("CREATE TABLE t (a INT, b INT, c INT)", "INSERT INTO t VALUES (1, 2, 3), (4, 3, 5)")
    steps = "- {expression: e, ports: {v: ':LKP.l(k, :LKP.l(1, x))'}}\n" + lookup(
        f"table: t, cache: {cache}, arguments: {{p: bigint, q: bigint}}, match: {{a: p, b: q}},"
        " returns: {c: integer}"
    )
    assert await output(scratch, steps, "v", "4,2\n4,9\n") == "5 -"


async def test_a_file_matches_in_any_case_and_names_a_bad_line(scratch):
    steps = "- {lookup: l, file: l.csv, case_sensitive: false, match: {code: \"'aB' || k\", n: x},"
    steps += " returns: {code: string(3)}}\n"
    scratch.write("l.csv", "Code;N\nAB1;7\nab2;2,5\n")
    assert await output(scratch, steps, "code") == "AB1 - - -"
    scratch.write("l.csv", "code,n\nAB1,7\nab2,many\n")
    with pytest.raises(WshError, match=r"l\.csv line 3"):
        await output(scratch, steps, "code")


async def test_a_persistent_cache_lasts_until_its_definition_changes_or_it_is_rebuilt(scratch):
    async def name(options=""):
        steps = lookup(f"table: bands, {BY_KEY}, cache_name: kept{options}")
        found = await output(scratch, steps, rows="2,0\n")
        await scratch.sql("UPDATE bands SET name = name || '+'")
        return found

    await scratch.sql(*BANDS)
    assert [await name(), await name(), await name(", recache: true"), await name()] == [
        "c",
        "c",
        "c++",
        "c++",
    ]
    assert await name(", filter: k > 0") == "c++++"
    [saved] = (scratch.root / ".wsh/lookups").iterdir()
    saved.write_bytes(saved.read_bytes()[:-4])
    with pytest.raises(WshError, match="damaged"):
        await name(", filter: k > 0")


async def test_a_persistent_cache_can_live_outside_the_project(scratch, monkeypatch, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("lookups")
    monkeypatch.setenv("WSH_LOOKUP_DIR", str(elsewhere))
    await scratch.sql(*BANDS)
    assert await output(scratch, lookup(f"table: bands, {BY_KEY}, cache_name: kept"), rows="2,0\n") == "c"
    assert [each.name for each in elsewhere.iterdir()] == ["kept.jsonl"]
    assert not (scratch.root / ".wsh/lookups").exists()


async def test_equal_lookups_load_once(scratch, monkeypatch):
    await scratch.sql(*BANDS)
    loads, read = [], SqlRows.all_rows
    monkeypatch.setattr(SqlRows, "all_rows", lambda self, **how: loads.append(1) or read(self, **how))
    steps = lookup(f"table: bands, {BY_KEY}") + lookup(
        "table: bands, match: {k: x}, returns: {other: {column: name, type: string(9)}}", "again"
    )
    assert await output(scratch, steps, "name, other", "2,9\n9,2\n") == "c, ,c"
    assert len(loads) == 1


async def test_a_refreshed_cache_follows_its_table_and_outlasts_a_failed_load(warehouse):
    async def until(condition):
        async with asyncio.timeout(20):
            while not await condition():  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def is_new():
        return await service.call([(2,)]) == [("new",)]

    async def has_failed():
        return any("not refreshed" in each["event"] for each in logs)

    await warehouse.sql(*BANDS)
    warehouse.define(
        "- {source: s, service: input, columns: {k: integer}}\n"
        + lookup(f"table: bands, {BY_KEY}, refresh: 20ms")
        + "- {target: r, service: output, columns: [name]}\n",
        workflow="service: {}",
    )
    with capture_logs() as logs:
        async with warehouse.service() as service:
            assert await service.call([(2,)]) == [("c",)]
            await warehouse.sql("UPDATE bands SET name = 'new'")
            await until(is_new)
            await warehouse.sql("DROP TABLE bands")
            await until(has_failed)
            assert await is_new()


@pytest.mark.parametrize("source", ["table: v", "sql: SELECT * FROM t", "sql: SELECT * FROM v"])
async def test_a_live_lookup_sees_earlier_rows_through_a_view_or_a_query(warehouse, source):
    await warehouse.sql("CREATE TABLE t (k INTEGER, x INTEGER)", "CREATE VIEW v AS SELECT * FROM t")
    steps = (
        lookup(f"{source}, cache: live, match: {{k: k}}, returns: {{seen: {{column: x, type: integer}}}}")
        + "- {filter: f, condition: ISNULL(seen)}\n- {target: t, connection: dwh, table: t, columns: [k, x]}\n"
    )
    assert await output(warehouse, steps, "k", "1,1\n1,2\n2,3\n1,4\n2,5\n") == "1 2"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"table: t, {BY_KEY}, cache: live, refresh: 1m", "`refresh` needs `cache: static`"),
        (f"table: t, {BY_KEY}, old_values: true", "`old_values` needs `cache: dynamic`"),
        (f"table: t, {BY_KEY}, cache_name: ../up", "names a file"),
        (f"table: t, {RANGE}, cache: dynamic", "compare only by ="),
        (f"sql: DELETE FROM t, {BY_KEY}", "only reads"),
        (f"table: t, {BY_KEY}, arguments: {{k: integer}}, multiple: all", "gives one value"),
        ("table: t, match: {k: k}, returns: {x: {type: integer, compare: false}}", "`compare` needs"),
    ],
)
def test_options_that_cannot_work_together_are_reported(scratch, options, message):
    scratch.define(SOURCE + lookup(options) + "- {target: o, file: out.csv, columns: [k]}\n")
    [problem] = scratch.problems()
    assert message in problem


@pytest.mark.parametrize("memory", ["1GB", "1"])
async def test_large_batches_give_the_same_whether_or_not_the_cache_spills(scratch, memory):
    await scratch.sql(*BANDS)
    steps = lookup(f"table: bands, {BY_KEY}, memory: {memory}")
    found = await output(scratch, steps, rows="2,0\n,0\n9,0\n" * 8000 + "1,0\n", session="max_errors: 1")
    assert found.split() == ["c", "n", "-"] * 8000
