"""What `wsh check` refuses, and how rows are dealt and merged."""

import random
from datetime import datetime
from decimal import Decimal

import pytest

from runtime.contracts.rows import Batch
from runtime.model.types import parse_type
from runtime.partitioning.area import Area
from runtime.partitioning.merging import merged, with_whole_origins
from runtime.partitioning.routing import Hash, KeyRange, RoundRobin
from runtime.transformations.spill.batches import as_arrays, batched, taken
from runtime.transformations.spill.order import Key, Order

STEPS = """
    - {source: src, connection: dwh, table: t, order_by: id, columns: {id: integer, region: string, n: integer}}
    - {expression: exp, ports: {twice: n * 2, unread: 1 / n}}
    - {aggregator: agg, group_by: region, ports: {total: SUM(twice)}}
    - {sequence: seq}
    - {filter: fil, condition: total > 0}
    - {target: out, file: out.csv}
"""


@pytest.mark.parametrize(
    ("point", "said"),
    [
        ("agg: round_robin", "would part rows that 'agg' must see together"),
        ("agg: pass_through", "some of its keys: region"),
        ("agg: {type: hash, keys: id}", "some of its keys: region"),
        ("seq: round_robin", "'seq' is not split: it carries values from row to row"),
        ("fil: round_robin", "it follows a fork, or a step that is not split"),
        ("out: round_robin", "targets are written in one transaction"),
        ("exp: hash", "no keys of its own"),
        ("exp: {type: hash, keys: regoin}", "region"),
        ("exp: {type: key_range, keys: n, bounds: [1]}", "3 partitions need 2 `bounds`"),
        ("exp: {type: key_range, keys: n, bounds: [10, 9]}", "do not ascend"),
        ("exp: {type: key_range, keys: n, bounds: [1, x]}", "bounds: "),
        ("exp: {type: round_robin, keys: n}", "`keys` is for"),
        ("exp: database", "is for a source that reads a table"),
        ("src: database", "cannot be read in parts: it has `sql`, `distinct`, `order_by`"),
        ("ext: round_robin", "exp"),
    ],
)
def test_a_point_that_cannot_keep_the_result_is_refused(scratch, point, said):
    scratch.define(STEPS, session=f"partitions: {{count: 3, points: {{{point}}}}}")
    [problem] = scratch.problems()
    assert problem.startswith("f/m.yaml:") and said in problem


@pytest.mark.parametrize(("key", "said"), [("commit: 10", "commit once"), ("pushdown: full", "be combined")])
def test_keys_that_partitions_exclude(scratch, key, said):
    scratch.define(STEPS, session=f"partitions: 2\n{key}")
    [problem] = scratch.problems()
    assert said in problem


def test_a_stream_refuses_partitions(scratch):
    steps = """
        - {source: src, connection: events, topic: t, columns: {id: integer}}
        - {target: out, connection: dwh, table: t, columns: [id]}
    """
    scratch.define(steps, session="partitions: 2")
    assert any("is for batch sessions, and this is a stream" in each for each in scratch.problems())


@pytest.mark.parametrize(
    "route",
    [RoundRobin(4), KeyRange(4, [0], [10, 20, 40]), Hash(4, [0, 0]), *(Hash(4, [n]) for n in range(5))],
)
def test_rows_and_arrays_are_dealt_alike_and_to_all(route):
    types = list(map(parse_type, ["integer", "string", "decimal(6,2)", "datetime", "double"]))
    rows = [(4 * n, f"é{n}", Decimal(n).scaleb(-2), datetime(2025, 1, 1, 0, n), n / 8) for n in range(60)]
    batch = Batch([*rows, (None,) * 5, (0, "", Decimal("0.00"), None, -0.0)], range(62))
    arrays = as_arrays(batch, types)
    assert arrays.arrays is not None
    by_rows, by_arrays = (
        [list(taken(each, positions).origins) for positions in route.positions(each, 3)]
        for each in (batch, arrays)
    )
    assert by_rows == by_arrays
    assert all(by_rows) and sorted(origin for part in by_rows for origin in part) == list(range(62))


def test_merging_keeps_ties_in_order_and_origins_whole():
    draw = random.Random(1)
    keys = sorted((draw.randrange(40) for _ in range(500)), reverse=True)
    rows = [((key, position), key) for position, key in enumerate(keys)]
    runs = [batched([row for row in rows if row[1] % 3 == part], size=7) for part in range(4)]
    batches = [each for each in with_whole_origins(merged(runs, Order([Key(0, descending=True)]))) if each]
    assert [row for batch in batches for row in batch.rows] == [row for row, _ in rows]
    assert sum(len(set(batch.origins)) for batch in batches) == len(set(keys))


def test_a_killed_sessions_rows_are_swept_and_a_living_ones_kept(tmp_path):
    living, sweeping, killed = Area(tmp_path), Area(tmp_path), tmp_path / "wsh-partitions-killed"
    killed.mkdir()
    (killed / "lock").touch()
    sweeping.sweep()
    assert set(tmp_path.iterdir()) == {living.directory, sweeping.directory}
    living.close()
    sweeping.close()
    assert not list(tmp_path.iterdir())
