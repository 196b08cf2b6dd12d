import random
import zlib
from decimal import Decimal

import pytest

from runtime.errors import RowError
from runtime.expressions.checker import check
from runtime.expressions.functions import encoding
from runtime.expressions.syntax import ExpressionError
from runtime.expressions.terms import operations_in


@pytest.mark.parametrize("high_precision", [True, False])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ROUND(1.5, 1e9)", 1.5),
        ("ROUND(1.5, -1e9)", 0),
        ("ROUND(15, -1e9)", 0),
        ("TRUNC(1e308, 1e9)", 1e308),
        ("TRUNC(0.29, 2)", 0.29),
        ("TRUNC(-187.86, -1)", -180),
        ("TRUNC(9223372036854775807, -1)", 9223372036854775800),
        ("CEIL(9223372036854775807)", 9223372036854775807),
        ("CEIL(-0.5)", 0),
        ("FLOOR(-0.5)", -1),
        ("MOD(9223372036854775807, 10)", 7),
        ("MOD(7, -3)", 1),
        ("MOD(-5.5, 2)", -1.5),
        ("SIGN(1e-300)", 1),
        ("POWER(-3, 5.5)", 729),
        ("POWER(9, -9e99)", 0),
        ("FLOOR(LOG(10, 1000))", 3),
        ("LOG(2, 1.7976931348623157e308)", 1024),
        ("ROUND(FV(0.0075, 12, -250, -2000, TRUE), 2)", 5337.96),
        ("ROUND(PV(0.0075, 12, -500, 20000, TRUE), 2)", -12524.43),
        ("ROUND(PMT(0.01, 10, 20000), 2)", -2111.64),
        ("ROUND(RATE(48, -500, 20000), 4)", 0.0077),
        ("PMT(0, 10, 500)", -50),
        ("NPER(0, 500, -50)", 10),
        ("RATE(10, -50, 500)", 0),
    ],
)
def test_numbers(ports_with, high_precision, text, expected):
    value = ports_with(high_precision=high_precision).value(text)
    assert (float(value) if isinstance(value, Decimal) else value) == expected
    assert expected or not str(value).startswith("-")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CONV(' -zz ', 36, 2)", "-10100001111"),
        ("CONV(255, 10, 16)", "FF"),
        ("CONV('-0', 10, 2)", "0"),
        ("ENC_HEX(AES_ENCRYPT('832-17-1672', '832'))", "07FB945926849D2B1641E708C85E4390"),
        ("AES_DECRYPT(AES_ENCRYPT('sixteen bytes: é!', 'k'), 'k')", "sixteen bytes: é!"),
        ("DECOMPRESS(COMPRESS(''), 0)", ""),
        ("ENC_BASE64(DEC_BASE64('AQ L/'))", "AQL/"),
        ("MD5(DEC_HEX('616263'))", "900150983cd24fb0d6963f7d28e17f72"),
        ("AES_ENCRYPT(NULL, 'k')", None),
    ],
)
def test_spellings(ports, text, expected):
    assert ports.value(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "POWER(0, -1)",
        "POWER(-9, 9e99)",
        "ABS(-9223372036854775807 - 1)",
        "ROUND(9223372036854775807, -1)",
        "MOD(1e0, 0)",
        "CONV('1_0', 10, 2)",
        "CONV('0x1', 16, 2)",
        "CONV('', 10, 2)",
        f"CONV('{'1' * 1001}', 10, 2)",
        "FV(1, 9e99, 1)",
        "PV(-1, 2, 1)",
        "PMT(0.1, 0, 1)",
        "RATE(9e99, 1, 1)",
        "DEC_BASE64('é')",
        "DECOMPRESS(DEC_HEX('789C4B4C'))",
        "AES_DECRYPT(AES_ENCRYPT('text', 'k'), 'other')",
        "UUID_UNPARSE(DEC_HEX('00'))",
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_value_is_a_row_error(ports, text):
    with pytest.raises(RowError):
        ports.value(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("CONV('1', 1, 10)", "from 2 to 36"),
        ("AES_ENCRYPT(name, 'longer than sixteen bytes')", "1 to 16 bytes"),
        ("MOVINGSUM(n, n)", "constant whole number"),
        ("MOVINGAVG(n, 1e9)", "constant whole number"),
    ],
)
def test_a_bad_constant_is_found_by_checking(ports, text, cause):
    with pytest.raises(ExpressionError, match=cause):
        check(text, ports)


def test_decompressing_is_bounded_whatever_is_asked(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_DECOMPRESSED_BYTES", 1000)
    for asked in (-1, 0, 10**12):
        with pytest.raises(RowError, match="holds more than"):
            encoding.decompress(zlib.compress(bytes(1001)), asked)


def test_the_financial_functions_invert_each_other(ports):
    draw = random.Random(1)
    for _ in range(30):
        rate, terms, due = f"{draw.uniform(-0.05, 0.2):.4f}e0", draw.randrange(2, 60), draw.randrange(2)
        payment = ports.value(f"PMT({rate}, {terms}, 9000, -100, {due})")
        assert [
            ports.value(text, ratio=payment)
            for text in (
                f"PV({rate}, {terms}, ratio, -100, {due})",
                f"FV({rate}, {terms}, ratio, 9000, {due})",
                f"NPER({rate}, 9000, ratio, -100, {due})",
                f"RATE({terms}, ratio, 9000, -100, {due})",
            )
        ] == pytest.approx([9000, -100, terms, float(rate)])


@pytest.mark.parametrize("text", ["RAND()", "UUID4()"])
def test_random_values_are_drawn_for_each_row(ports, text):
    assert any(each.effects for each in operations_in(check(text, ports)))
    assert ports.value(text) != ports.value(text)


async def column(scratch, text, type_="integer", values=("", 1, 2, "", 4, 8)):
    scratch.write("in.csv", "id,n\n" + "".join(f"{id_},{each}\n" for id_, each in enumerate(values)))
    scratch.define(f"""
        - {{source: s, file: in.csv, columns: {{id: integer, n: {type_}}}}}
        - {{expression: e, ports: {{v: "{text}"}}}}
        - {{target: t, file: out.csv, columns: [id, v]}}
    """)
    await scratch.run()
    cells = [line.split(",")[1] for line in scratch.lines("out.csv")[1:]]
    return [float(each) if each else None for each in cells]


@pytest.mark.parametrize("type_", ["integer", "decimal", "double"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CUME(n)", [None, 1, 3, 3, 7, 15]),
        ("CUME(n, n <> 2)", [None, 1, 1, 1, 5, 13]),
        ("MOVINGSUM(n, 3)", [None, None, 3, 3, 6, 12]),
        ("MOVINGSUM(n, 2, n <> 2)", [None, None, None, None, 5, 12]),
        ("MOVINGAVG(n, 2)", [None, 1, 1.5, 2, 4, 6]),
    ],
)
async def test_running_values(scratch, type_, text, expected):
    assert await column(scratch, text, type_) == expected


async def test_a_large_double_leaves_no_trace_once_out_of_the_window(scratch):
    sums = await column(scratch, "MOVINGSUM(n, 2)", "double", ["1e300", 1, 2])
    assert sums == [None, 1e300, 3]


async def test_a_seed_repeats_its_sequence(scratch):
    first, again, other = [await column(scratch, f"RAND({seed})") for seed in (1, 1, 2)]
    assert first == again
    assert len({*first, *other}) == 12
    assert all(0 <= each < 1 for each in first)
