"""Checks that values come back as they were written."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from connectors.sql.suite.bench import Bench, Check, expect
from runtime.contracts.database import bind, encoded
from runtime.model.types import Kind

_LONG = 100_000


async def _round_trip(
    bench: Bench, declared: str, kind: Kind | None, values: Sequence[Any], *, comparable: bool = True
) -> None:
    """Writes NULL and each value, by the bulk path and as a parameter."""
    database = bench.database
    table = await bench.create(f"v{len(declared)}", f"id INTEGER PRIMARY KEY, v {declared}")
    if kind:
        expect(f"the type of {declared}", table.columns[1].type.kind, kind)
    rows = list(enumerate([None, *values] * 2))
    await bench.load(table, *rows[: len(values) + 1])
    for row in rows[len(values) + 1 :]:
        await database.execute(bind(f"INSERT INTO {table.name} VALUES (?, ?)"), *encoded(table.columns, row))
    found = await database.fetch(f"SELECT v FROM {table.name} ORDER BY id")
    for (_, value), (read,) in zip(rows, found, strict=True):
        wanted = None if database.rules.empty_is_null and value in ("", b"") else value
        expect(f"a value of {declared}", read, wanted)
        if kind:
            expect(f"the class of a value of {declared}", type(read), type(wanted))
        if comparable and wanted is not None:
            matched = await database.fetch(bind(f"SELECT v FROM {table.name} WHERE v = ?"), value)
            expect(f"rows of {declared} that equal a parameter", matched, [(value,)] * 2)


async def keeps_decimals(bench: Bench) -> None:
    money = [Decimal("0.10"), Decimal("-9999999999.99"), Decimal("7.00")]
    await _round_trip(bench, "NUMERIC(12,2)", Kind.DECIMAL, money)
    digits = bench.spellings.digits
    widest = [Decimal("9" * (digits - 10) + ".0123456789"), Decimal("-1E-10")]
    await _round_trip(bench, f"DECIMAL({digits},10)", Kind.DECIMAL, widest)
    await _round_trip(bench, "DECIMAL(19)", Kind.DECIMAL, [Decimal(2**63 - 1), Decimal(10**18 + 1)])


async def keeps_integers(bench: Bench) -> None:
    await _round_trip(bench, bench.spellings.bigint, None, [-(2**63), 0, 2**63 - 1])


async def keeps_doubles(bench: Bench) -> None:
    await _round_trip(bench, bench.spellings.double, Kind.DOUBLE, [0.1 + 0.2, 1e300])


async def keeps_timestamps(bench: Bench) -> None:
    values = [
        datetime(2024, 2, 29),
        datetime(1000, 1, 2, 3, 4, 5, 60),
        datetime(9999, 12, 31, 23, 59, 59, 999999),
    ]
    await _round_trip(bench, bench.spellings.timestamp, Kind.DATETIME, values)
    await _round_trip(bench, "DATE", Kind.DATETIME, [datetime(2024, 3, 4)], comparable=False)


async def keeps_text(bench: Bench) -> None:
    await _round_trip(bench, bench.spellings.text, Kind.STRING, ["007", "é😀 \n\t\\N", "it's", "NULL"])


async def keeps_empty_text(bench: Bench) -> None:
    """On Oracle it is NULL."""
    await _round_trip(bench, bench.spellings.text, Kind.STRING, [""])


async def keeps_long_text(bench: Bench) -> None:
    await _round_trip(bench, bench.spellings.long_text, Kind.STRING, ["a", "é😀 " * _LONG], comparable=False)


async def keeps_binary(bench: Bench) -> None:
    values = [b"", b"\0\xff", b"\0\x80\xff" * _LONG]
    await _round_trip(bench, bench.spellings.binary, Kind.BINARY, values, comparable=False)


async def constants_mean_their_values(bench: Bench) -> None:
    spellings = bench.spellings
    table = await bench.create(
        "constants", f"t {spellings.text}, n NUMERIC(12,2), m {spellings.timestamp}, b {spellings.binary}"
    )
    row = ("é😀 \\' --", Decimal("-1.50"), datetime(2024, 2, 13, 1, 2, 3, 4), b"\0\xff")
    await bench.database.execute(
        f"INSERT INTO {table.name} VALUES ({', '.join(map(bench.database.constant, row))})"
    )
    expect("the row", await bench.database.fetch(f"SELECT * FROM {table.name}"), [row])


CHECKS: list[Check] = [
    keeps_decimals,
    keeps_integers,
    keeps_doubles,
    keeps_timestamps,
    keeps_text,
    keeps_empty_text,
    keeps_long_text,
    keeps_binary,
    constants_mean_their_values,
]
