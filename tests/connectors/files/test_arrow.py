"""Large files are read and written through Arrow, with the same results as small ones."""

import random
from datetime import datetime
from decimal import Decimal
from itertools import product
from types import SimpleNamespace

import pyarrow as pa
import pytest

from connectors.files import reader, records, stretches
from connectors.files.arrow_columns import plain_column
from connectors.files.columns import column_readers
from connectors.files.formats import LocalFile
from connectors.files.options import DelimitedInput
from connectors.files.rendering import Renderer
from runtime.contracts.rows import Batch
from runtime.engine.columnar.batch import ArrowBatch, to_arrays, to_values
from runtime.errors import RowError, WshError
from runtime.expressions.casts import converter
from runtime.expressions.settings import Settings
from runtime.model.types import DECIMAL, DOUBLE, DataType, Kind, parse_type

# For each type: the spellings that a column may keep to, and odd values.
FIELDS = {
    "string": (
        [["a", "Köln", " b ", "NA", ""], ['"x,y;z"', '"say ""hi"""', '""', "c"]],
        ['"two\nlines"', 'a"b', '"a"b', "\0", "\ufeffa", "\u2028", "\x1c", "Total", '"open'],
    ),
    "integer": ([["1", "-20", "007", ""]], ["1.0", "1.5", " 2", "+3", "0x1F", "9" * 19, "x", "1e3", "NA"]),
    "decimal(6,2)": (
        [["1.50", "-0.2", "30", "-0.00"], ["0.125", "12.5"], ['"1,5"', "2"], ["1.250", "3"]],
        ["9999.995", "12345.6", "$5", '"1,234.5"', ".5", "5.", '"2,5"', "2.5", "NaN", "1e2"],
    ),
    "decimal": ([["1.50", "-2.25", ""], ["1", "20"]], ["1.5", "3", "0.000"]),
    "double": ([["0.1", "2.675", "-7", "123456789.123456789"]], ["inf", "1e400", "1e-3", "-0"]),
    "datetime": (
        [["2024-02-29", "2026-03-04 10:30", "1969-12-31T23:59:59.5"], ["03/04/2026", "25/12/2026", ""]],
        ["2023-02-29", "0000-01-01", "2024-01-01T10:00Z", "12/25/2026", "2024-01-01 24:00", "1/2/26", " "],
    ),
    "binary": ([["YQ==", ""]], ["*"]),
}


def random_file(chance):
    types = chance.choices(list(FIELDS), k=chance.choice([1, 2, 3, 4]))
    names = [f"c{at}" for at in range(len(types))]
    delimiter, end = chance.choice([",", ";", "\t", ", "]), chance.choice(["\n", "\n", "\r\n"])
    trailing, odd = chance.choice(["", "", "", delimiter]), chance.choice([0, 0.003, 0.02])
    usual = [chance.choice(FIELDS[each][0]) for each in types]
    header = delimiter.join(names) + trailing
    lines = [*chance.choice([[], ["A title", ""]]), header]
    for _ in range(300):
        cells = [
            FIELDS[each][1] if chance.random() < odd else own for each, own in zip(types, usual, strict=True)
        ]
        lines.append(delimiter.join(map(chance.choice, cells)) + trailing)
        if chance.random() < odd:
            blank = delimiter * (len(types) - 1) + trailing
            lines.append(
                chance.choice(["", " ", blank, header, "1", lines[-1] + delimiter + "1", "\r", "\x1a"])
            )
    lines += chance.choice([[], [], [""], ["Total" + delimiter * (len(types) - 1) + trailing]])
    options = {"footer_rows": chance.choice([None, None, 0, 2]), "null_values": chance.choice([[], ["NA"]])}
    content = (end.join(lines) + chance.choice([end, ""])).encode()
    return content, dict(zip(names, map(parse_type, types), strict=True)), options


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BLOCK", 40)
    monkeypatch.setattr(stretches, "BLOCK", 40)
    monkeypatch.setattr(stretches, "STRETCH", 200)

    async def read(content, columns, options, *, large, powercenter=False):
        """What the ports get, or the fault that ends the read; and the number of rows that Arrow read."""
        monkeypatch.setattr(reader, "LARGE_FILE", 0 if large else 1 << 40)
        (path := tmp_path / "in.csv").write_bytes(content)
        source, settings = (
            reader.DelimitedReader(LocalFile(path, "in.csv"), columns, DelimitedInput.read(options)),
            Settings(powercenter),
        )
        await source.open(SimpleNamespace(root=tmp_path, settings=settings))
        ports = [converter(DECIMAL, each, settings) if each.scale else None for each in columns.values()]
        rows, errors, by_arrow = [], [], 0
        try:
            async for batch, unreadable in source.read(100):
                errors += unreadable
                by_arrow += len(batch) if batch.arrays else 0
                for origin, row in zip(batch.origins, batch.rows, strict=True):
                    try:
                        values = [
                            port(value) if port else value for port, value in zip(ports, row, strict=True)
                        ]
                        rows.append((origin, repr(values)))
                    except RowError as error:
                        rows.append((origin, str(error)))
        except WshError as fault:
            return str(fault), by_arrow
        return (rows, errors, settings.repairs), by_arrow

    return read


@pytest.mark.parametrize("seed", range(150))
async def test_both_readers_agree(read, seed):
    given = random_file(random.Random(seed))
    expected, _ = await read(*given, large=False, powercenter=seed % 4 == 0)
    assert (await read(*given, large=True, powercenter=seed % 4 == 0))[0] == expected


@pytest.mark.parametrize(
    ("type_", "at"), [(each, at) for each in FIELDS for at in range(len(FIELDS[each][0][:3]))]
)
async def test_arrow_reads_the_clean_parts_of_a_file(read, type_, at):
    lines = [f"{number};{text}\r\n" for number, text in enumerate(FIELDS[type_][0][at] * 200)]
    lines.insert(100, "short\r\n")
    given = "".join(["id;value\r\n", *lines]).encode(), {"id": DOUBLE, "value": parse_type(type_)}, {}
    result, by_arrow = await read(*given, large=True)
    assert result == (await read(*given, large=False))[0]
    assert [origin for origin, _ in result[1]] == [202]
    assert by_arrow > 0.8 * len(lines)


async def test_bytes_of_another_encoding_end_the_read(read):
    content = b"a,b\n" + b"1,2\n" * 9000 + b"1,\xe9\n"
    fault, by_arrow = await read(content, {"a": DOUBLE}, {}, large=True)
    assert "is not utf-8 text" in fault
    assert by_arrow


VALUES = {
    parse_type("string"): [
        *("", "a", "a,b", 'say "hi"', "x\ry", "x\ny", "é;", "=1+1", " @a", "\tb", "-12.5", "+", "\u3000=1"),
        *("\x1c-a", "\x85=a", "\uff1d1", " a"),
    ],
    parse_type("bigint"): [0, -1, 2**63 - 1],
    parse_type("decimal(9,2)"): [Decimal("0.00"), Decimal("-0.05"), Decimal("1200.00")],
    parse_type("decimal(20,9)"): [Decimal("0E-9"), Decimal("1E-9"), Decimal("-1.500000000")],
    DOUBLE: [0.0, -0.0, 0.1, 1e-4, 9.9e-5, 1e-7, 1e10, 1e15, 1e16, 123456789012345.6, -1.7e308, 0.1 + 0.2],
    DataType(Kind.DOUBLE, 9, 2): [2.675, -0.001, 0.005, 1e15, 1e300, 5e-324, -0.0],
    parse_type("datetime"): [datetime.min, datetime.max, datetime(2026, 3, 4, 5, 6, 7, 800000)],
    parse_type("binary"): [b"", b"\xfb\xff"],
}


@pytest.mark.parametrize("seed", range(100))
def test_both_writers_agree(seed):
    chance = random.Random(seed)
    types = chance.choices(list(VALUES), k=chance.randint(1, 5))
    rows = [
        tuple(chance.choice([*VALUES[each], None]) for each in types) for _ in range(chance.choice([2, 40]))
    ]
    renderer = Renderer(types, chance.choice(",;\t.é^-"), chance.choice([None, "DD.MM.YYYY"]), seed % 3 > 0)
    batch = ArrowBatch(to_arrays(Batch(rows, range(len(rows))), types), range(len(rows)))
    assert renderer.batch(batch.slice(1, 40)) == renderer.rows(rows[1:])


def plain_values(texts, declared):
    """Each text that Arrow takes, with its value by Arrow and by the column's reader."""
    options, settings = DelimitedInput.read({"decimal_separator": "."}), Settings(False)
    [column] = column_readers([declared], options, records.Dialect(",", '"'), None, settings)
    for text in texts:
        if (array := plain_column(pa.array(text), declared, column)) is not None:
            yield text[-1], to_values(array)[-1], column.read(text[-1], 1)


@pytest.mark.parametrize("type_", ["bigint", "double", "decimal(3,1)"])
def test_arrow_takes_no_arrangement_of_digits_that_means_something_else(type_):
    texts = [["".join(each)] for length in range(1, 5) for each in product("-.05", repeat=length)]
    taken = list(plain_values(texts, parse_type(type_)))
    assert len(taken) > 40
    assert [text for text, by_arrow, by_reader in taken if by_arrow != by_reader] == []


@pytest.mark.parametrize("date", ["2024-02-29", "2024-02-29 10:30", "2024-02-29T10:30:50"])
def test_arrow_takes_no_misspelled_date_that_means_something_else(date):
    texts = [date[:at] + other + date[at + 1 :] for at in range(len(date)) for other in "069-+:. TZ"]
    texts += [(date[:13] + zone)[: len(date)] for zone in ("+01", "-01:00", ":30+01", ":60:00", ":59:60")]
    texts += [f"0000{date[4:]}", date.replace("10", "24").replace("30", "00").replace("50", "00")]
    taken = list(plain_values([[date, text] for text in texts], parse_type("datetime")))
    assert len(taken) > 10
    assert [text for text, by_arrow, by_reader in taken if by_arrow != by_reader] == []


@pytest.mark.parametrize("footer_rows", [0, 1, 3])
@pytest.mark.parametrize("ends", [["\r"], ["\r", "\n", "\r\n"]])
async def test_lone_carriage_returns_end_rows(read, ends, footer_rows):
    chance = random.Random(0)
    content = ("a,b\n" + "".join(f"{at},x{chance.choice(ends)}" for at in range(400))).encode()
    given = content, {"a": DOUBLE}, {"footer_rows": footer_rows}
    result, _ = await read(*given, large=True)
    assert result == (await read(*given, large=False))[0]
    assert len(result[0]) == 400 - footer_rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("long_line", [0, 1, 60, 199])
async def test_a_long_line_loses_no_character_around_it(read, encoding, long_line):
    values = [f"\ufeffé{at}" + "ö" * 300 * (at == long_line) for at in range(200)]
    content = ("a,b\n" + "".join(f"{each},1\n" for each in values)).encode(encoding)
    (rows, *_), _ = await read(content, {"a": parse_type("string")}, {"encoding": encoding}, large=True)
    assert rows == [(102 + at, repr([each])) for at, each in enumerate(values)]
