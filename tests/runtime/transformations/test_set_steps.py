"""What the sorter, aggregator, rank, joiner and union do, case by case."""

import subprocess
import sys

import pytest

from runtime.errors import WshError
from wsh.catalog import REGISTRY

SOURCE = "- {source: src, file: in.csv, columns: {id: bigint, name: string(9), n: bigint}}\n"
TARGET = "- {target: out, file: out.csv}\n"
ROWS = ("1,b,5", "2,A,", "3,a,7", "4,,5", "5,b,1")
BIG = 2**63 - 1


def define(scratch, steps, rows=ROWS, target=TARGET, **options):
    scratch.write("in.csv", "\n".join(["id,name,n", *rows, ""]))
    scratch.define(SOURCE + "".join(f"- {{{step}}}\n" for step in steps) + target, **options)


async def output(scratch, *steps, **options):
    define(scratch, steps, **options)
    await scratch.run()
    return scratch.lines("out.csv")


async def ids(scratch, *steps):
    return "".join(line[0] for line in (await output(scratch, *steps))[1:])


@pytest.mark.parametrize("kind", ["aggregator", "joiner", "rank", "sorter", "union"])
async def test_example(scratch, kind):
    (step,) = REGISTRY.steps[kind]
    for name, text in step.example.files.items():
        scratch.write(name, text)
    scratch.define(step.example.steps)
    await scratch.run()
    assert scratch.lines("out.csv") == step.example.gives.splitlines()


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("sorter: s, by: name", "23154"),
        ("sorter: s, by: name desc", "41532"),
        ("sorter: s, by: name desc, nulls: low", "15324"),
        ("sorter: s, by: name desc, case_sensitive: false", "41523"),
        ("rank: r, by: n, top: 2", "31"),
        ("rank: r, by: n, bottom: 9", "51432"),
        ("rank: r, by: n, bottom: 1, group_by: name", "2354"),
        ("rank: r, by: name, top: 3, case_sensitive: false", "152"),
    ],
)
async def test_order(scratch, step, expected):
    assert await ids(scratch, step) == expected


async def test_ties_share_a_rank_and_the_next_is_skipped(scratch):
    assert [line[-1] for line in (await output(scratch, "rank: r, by: n, top: 4"))[1:]] == list("1224")


async def test_distinct_compares_ports_that_no_later_step_reads(scratch):
    target = "- {target: out, file: out.csv, columns: [name]}\n"
    rows = ("1,b,1", "1,B,1", "1,b,2", "1,a,", "1,a,")
    step = "sorter: s, by: name, distinct: true, case_sensitive: false"
    assert await output(scratch, step, rows=rows, target=target) == ["name", "a", "b", "b"]


async def test_nested_aggregates_give_one_row(scratch):
    step = "aggregator: a, group_by: name, ports: {most: MAX(SUM(n)), groups: COUNT(COUNT(*))}"
    assert await output(scratch, step) == ["name,most,groups", ",7,4"]


async def test_aggregates_read_variables(scratch):
    step = "aggregator: a, variables: {so_far: so_far + id}, ports: {total: SUM(so_far), last: so_far}"
    assert await output(scratch, step) == ["total,last", "35,15"]


async def test_an_overflow_is_an_error_of_its_group_or_takes_the_default(scratch):
    rows = (f"1,a,{BIG}", "2,a,1", "3,a,-5", "4,b,1")
    step = "aggregator: agg, group_by: name, ports: {total: %s}"
    with pytest.raises(WshError, match="agg: total: SUM: the result is too large for bigint"):
        await output(scratch, step % "SUM(n)", rows=rows)
    assert (await output(scratch, step % "SUM(n)", rows=rows, session="max_errors: 1"))[1:] == ["b,1"]
    assert (await output(scratch, step % "{expr: SUM(n), default: -1}", rows=rows))[1:] == ["a,-1", "b,1"]


async def test_sorted_input_keeps_its_order_and_disorder_fails(scratch):
    step = "aggregator: agg, group_by: name, sorted: true, ports: {rows: COUNT(*)}"
    assert (await output(scratch, "sorter: s, by: name desc", step))[1:] == [",1", "b,2", "a,1", "A,1"]
    with pytest.raises(WshError, match="not in order of name, since 'a' follows 'A'"):
        await output(scratch, step)


async def test_incremental_totals_update_only_the_groups_that_changed(warehouse):
    await warehouse.sql("CREATE TABLE t (name VARCHAR(9) PRIMARY KEY, total BIGINT, mean BIGINT, mid BIGINT)")
    step = (
        "aggregator: agg, group_by: name, incremental: true, ports: {total: %s, mean: AVG(n), mid: MEDIAN(n)}"
    )
    target = "- {target: t, connection: dwh, table: t, key: name, columns: [name, total, mean, mid]}\n"

    async def run(total, *rows):
        define(warehouse, [step % total], rows, target)
        await warehouse.run()
        return await warehouse.rows("SELECT * FROM t ORDER BY name")

    await run("SUM(n)", "1,a,1", "2,b,2", "3,a,2")
    await warehouse.sql("UPDATE t SET total = -1 WHERE name = 'b'")
    assert await run("sum( N )", "4,a,9", "5,c,4") == [("a", 12, 4, 2), ("b", -1, 2, 2), ("c", 4, 4, 4)]
    with pytest.raises(WshError, match=r"too long|longer"):
        await run("SUM(n)", "6,a,100", "7,much too long,1")
    assert (await run("SUM(n)", "8,a,4"))[0] == ("a", 16, 4, 3)
    with pytest.raises(WshError, match=r"agg: the saved totals are of .* rename the step"):
        await run("SUM(n * 2)", "9,a,1")


@pytest.mark.parametrize(
    "step",
    [
        "sorter: s, by: id",
        "rank: r, by: id, top: 9",
        "union: u, from: [agg]",
        "joiner: j, detail: agg, match: id, master: {from: src, inputs: {m: n}}",
    ],
)
async def test_row_flags_pass_through(scratch, step):
    await scratch.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, n BIGINT)")
    totals = "aggregator: agg, group_by: id, incremental: true, ports: {n: SUM(n)}"
    target = "- {target: t, connection: dwh, table: t, key: id, columns: [id, n]}\n"
    define(scratch, [totals, step], ["1,a,2"], target)
    await scratch.run()
    await scratch.run()
    assert await scratch.rows("SELECT * FROM t") == [(1, 4)]


async def test_a_source_joins_its_own_totals(scratch):
    lines = await output(
        scratch,
        "aggregator: agg, group_by: name, ports: {n: SUM(n)}",
        "joiner: j, master: agg, detail: src, match: name, type: full_outer",
    )
    assert lines == [
        "id,name,detail.n,master.n", "1,b,5,6", "2,A,,", "3,a,7,7", "4,,5,", "5,b,1,6", ",,,5"
    ]  # fmt: skip


async def test_keys_match_across_kinds_of_number_and_letter_case(scratch):
    scratch.write("m.csv", "k,word,note\n5.00,B,x\n7.50,a,y\n")
    lines = await output(
        scratch,
        "source: m, file: m.csv, columns: {k: 'decimal(5,2)', word: string(3), note: string(3)}",
        "joiner: j, master: m, detail: src, match: {k: n, word: name}, case_sensitive: false",
    )
    assert lines[1:] == ["1,b,5,5.00,B,x"]


@pytest.mark.parametrize(
    ("before", "expected"), [("filter: s, condition: 'TRUE'", "123345"), ("sorter: s, by: id desc", "543321")]
)
async def test_branches_of_one_source_unite_in_its_order(scratch, before, expected):
    branches = "filter: high, from: s, condition: id >= 3", "filter: low, from: s, condition: id <= 3"
    assert await ids(scratch, before, *branches, "union: u, from: [high, low]") == expected


async def test_a_union_widens_numbers(scratch):
    step = "union: u, ports: [n], from: [src, {from: src, inputs: {n: id * 0.5}}]"
    assert await output(scratch, step, rows=["1,a,2"]) == ["n", "2.0", "0.5"]


async def test_a_union_works_in_a_stream(scratch):
    await scratch.sql("CREATE TABLE t (n INTEGER CHECK (n <> -2))")
    scratch.publish({"n": 1}, {"n": 2}, {"n": 3})
    scratch.define(
        """
        - {source: src, connection: events, topic: t, columns: {n: integer}}
        - {union: u, from: [src, {from: src, inputs: {n: -n}}]}
        - {target: t, connection: dwh, table: t, columns: [n]}
        """
    )
    await scratch.run()
    assert await scratch.rows("SELECT n FROM t ORDER BY rowid") == [(1,), (-1,), (3,), (-3,)]
    assert len(await scratch.rejects()) == 1


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("sorter: s", "needs `by:` or `distinct: true`"),
        ("rank: r, by: n", "either `top:` or `bottom:`"),
        ("aggregator: a, ports: {x: MAX(SUM(n)), y: COUNT(*)}", "nested and plain"),
        ("aggregator: a, ports: {x: MIN(MAX(SUM(n)))}", "only one level"),
        ("aggregator: a, sorted: true, memory: 1MB", "does not apply"),
        ("joiner: j, master: src, detail: src, match: {id: name}", "mix integer and string"),
        ("joiner: j, master: src, detail: src, match: idd", "unknown port 'idd'"),
        ("union: u, from: [src, {from: src, inputs: {x: 1}}]", "'src' has no port 'x'"),
        ("union: u, from: [src, {from: src, inputs: {n: name || 'x'}}]", "mix integer and string"),
    ],
)
def test_mistakes_are_named(scratch, step, message):
    define(scratch, [step])
    assert message in scratch.problems()[0]


def test_few_rows_never_import_pyarrow():
    code = """
import sys
from runtime.contracts.rows import Batch
from runtime.model.types import BIGINT
from runtime.transformations.aggregator.grouping import Fold, Grouping, Space
from runtime.transformations.joiner.matching import Join, Shape
space = Space("step", 1 << 20)
join = Join(Shape(1, [BIGINT], [BIGINT], True, True), space)
for operator, side in (Grouping(Fold(1, [], [BIGINT]), space), 0), (join, 0), (join, 1):
    assert [*operator.push(side, Batch([(1,)], [0])), *operator.finish(side)] or operator is join
print("pyarrow" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
