"""Arrays are sorted by digits and joined by position, with the results that rows give."""

import random
from datetime import datetime
from decimal import Decimal

import pytest

from runtime.contracts.rows import Batch
from runtime.model.types import BIGINT, DATETIME, DOUBLE, STRING, parse_type
from runtime.transformations.joiner.matching import DETAIL, MASTER, Join, Shape
from runtime.transformations.spill.batches import as_arrays, unbatched
from runtime.transformations.spill.order import Key, Order
from runtime.transformations.spill.radix import radix_positions
from runtime.transformations.spill.space import Space

CENTS = parse_type("decimal(38,2)")
COLUMNS = [
    (BIGINT, [7]),
    (BIGINT, range(-5, 9)),
    (BIGINT, range(-(10**6), 10**6, 9973)),
    (BIGINT, [-(2**63), 0, 2**63 - 1]),
    (BIGINT, [2**63 - 2, 2**63 - 1]),
    (STRING, ["", "a", "A", "ab", "é", "\uff5e", "😀"]),
    (CENTS, [Decimal(each).scaleb(-2) for each in range(-5000, 5000, 777)]),
    (CENTS, [Decimal("-0.01"), Decimal("184467440737095516.16"), Decimal("0.00")]),
    (DOUBLE, [-0.0, 0.0, 1e-300, -2.5, 1e300]),
    (DATETIME, [datetime.min, datetime(2026, 1, 1), datetime.max]),
]


def rows_of(pick, columns, count):
    gaps = [pick.choice([0, 0, 0, 0.2, 0.2, 1]) for _ in columns]
    pairs = list(zip(columns, gaps, strict=True))
    return [
        tuple(None if pick.random() < gap else pick.choice(values) for (_, values), gap in pairs)
        for _ in range(count)
    ]


def numbered(rows):
    return Batch([(*row, at) for at, row in enumerate(rows)], range(len(rows)))


@pytest.mark.parametrize("seed", range(120))
def test_sorting_by_digits_gives_the_order_of_rows(seed):
    pick = random.Random(seed)
    columns = pick.choices(COLUMNS, k=pick.randint(1, 2))
    batch, types = numbered(rows_of(pick, columns, 80)), [*(type_ for type_, _ in columns), BIGINT]
    keys = [Key(at, pick.random() < 0.5, pick.random() < 0.5) for at in range(len(columns) + seed % 2)]
    positions = radix_positions(as_arrays(batch, types).arrays, keys)
    assert positions.to_pylist() == [origin for _, origin in unbatched(Order(keys).sort(batch))]


def test_keys_too_wide_for_one_number_are_left_to_comparison():
    arrays = as_arrays(Batch([(2**35,) * 2, (0, 0)], range(2)), [BIGINT] * 2).arrays
    assert radix_positions(arrays, [Key(0), Key(1)]) is None


def test_texts_that_do_not_recur_are_left_to_comparison():
    arrays = as_arrays(Batch([(str(at),) for at in range(20_000)], range(20_000)), [STRING]).arrays
    assert radix_positions(arrays, [Key(0)]) is None


@pytest.mark.parametrize("seed", range(120))
def test_joining_arrays_gives_the_pairs_of_rows(seed):
    pick = random.Random(seed)
    columns = pick.choices(COLUMNS, k=pick.randint(1, 3))
    types = [*(type_ for type_, _ in columns), BIGINT]
    masters = rows_of(pick, columns, pick.choice([0, 3, 40, 40]))
    masters = list(dict.fromkeys(masters)) if seed % 5 else masters
    details = numbered(rows_of(pick, columns, 60) + masters[:3])
    shape = Shape(len(columns), types, types, pick.random() < 0.5, pick.random() < 0.5)

    def pairs(form):
        join = Join(shape, Space("j", 1 << 30))
        given = [*join.push(MASTER, form(numbered(masters))), *join.finish(MASTER)]
        given += [*join.push(DETAIL, details.slice(0, 2)), *join.push(DETAIL, form(details.slice(2, 99)))]
        return list(unbatched([*given, *join.finish(DETAIL)]))

    assert pairs(lambda batch: as_arrays(batch, types)) == pairs(lambda batch: batch)
