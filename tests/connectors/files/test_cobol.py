"""COBOL records, checked against bytes worked out from the formats' definitions."""

import random
from decimal import Decimal

import pytest

from connectors.files.cobol.copybook import CopybookError
from connectors.files.cobol.layout import Copybook, read_copybook
from connectors.files.cobol.values import Values
from runtime.errors import WshError
from runtime.expressions.settings import Settings

ORDERS = """\
000100* Orders. PIC X.
000200 01  ORDER-REC.                                                   ORD00020
000300     05  KIND        PIC X.
000400         88 IS-HEAD  VALUE 'H' 'A. B'.
000500     05  HEAD.
000600         10 TITLE    PIC X(3) VALUE SPACES.
000700     05  BODY REDEFINES HEAD.
000800         10 AMOUNT   PIC S9(3)V99 COMP-3.
000900     05  FILLER      PIC X.
001000     05  N           PIC 9(4) COMP.
001100     05  LINE-ITEM OCCURS 0 TO 2 TIMES
001200             DEPENDING ON N INDEXED BY IX.
001300         10 QTY      PIC S9 OCCURS 2.
001400     05  TAIL        PIC X.
"""
FORMAT = "format: cobol, copybook: c.cpy, when: {HEAD: {KIND: H}, body: {kind: [D, E]}}"
RECORDS = [bytes.fromhex("c8 c1c240 40 0000 e9"), bytes.fromhex("c4 12345d 40 0001 c1d2 e8")]
FILES = {
    "fixed": b"".join(each.ljust(12, b"\x40") for each in RECORDS),
    "rdw": b"".join(bytes([0, len(each) + 4, 0, 0]) + each for each in RECORDS),
}


def define(scratch, data, records):
    scratch.write("c.cpy", ORDERS)
    (scratch.root / "in.dat").write_bytes(data)
    scratch.define(
        f"- {{source: src, file: in.dat, records: {records}, {FORMAT}}}\n- {{target: out, file: out.csv}}\n"
        f"- {{target: copy, file: out.dat, records: {records}, {FORMAT}}}"
    )


@pytest.mark.parametrize("records", FILES)
async def test_records_are_read_and_written_back(scratch, records):
    define(scratch, FILES[records], records)
    await scratch.run()
    assert scratch.lines("out.csv") == [
        "KIND,TITLE,AMOUNT,N,QTY_1_1,QTY_1_2,QTY_2_1,QTY_2_2,TAIL",
        "H,AB,,0,,,,,Z",
        "D,,-123.45,1,1,-2,,,Y",
    ]
    assert (scratch.root / "out.dat").read_bytes() == FILES[records]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("12345d", "1f345d", "AMOUNT: the bytes 1F 34 5D are not a packed"),
        ("400001", "400003", "N: 3 is not a count from 0 to 2"),
        ("400001", "400000", "the record has 10 bytes"),
        ("400001", "400002", "the record ends after 10 bytes"),
        ("c412", "c912", "KIND is 'I', which chooses no layout"),
        ("000e0000", "000e0100", "not a record descriptor word"),
        ("d2e8", "d2", "the file ends after 9"),
    ],
)
async def test_a_bad_record_is_located(scratch, old, new, message):
    define(scratch, FILES["rdw"].replace(bytes.fromhex(old), bytes.fromhex(new)), "rdw")
    with pytest.raises(WshError, match=f"in.dat record 2.*{message}"):
        await scratch.run()


@pytest.mark.parametrize("records", FILES)
async def test_damage_never_crashes(scratch, records):
    chance, refusals = random.Random(5), []
    for _ in range(25):
        data = bytearray(FILES[records])
        data[chance.randrange(len(data))] = chance.randrange(256)
        define(scratch, data[: chance.choice([None, None, chance.randrange(len(data))])], records)
        try:
            await scratch.run()
        except WshError as error:
            refusals.append(str(error))
    assert refusals
    assert all("in.dat record" in each for each in refusals)


@pytest.mark.parametrize(
    ("clauses", "encoding", "data", "value"),
    [
        ("PIC 9(3)", "cp037", "f0f1f2", 12),
        ("PIC S9(3)", "cp273", "f0f1c0", 10),
        ("PIC SV99 SIGN IS LEADING", "cp037", "d1f2", Decimal("-0.12")),
        ("PIC S99 SIGN TRAILING SEPARATE CHARACTER", "cp037", "f1f260", -12),
        ("PIC S99 LEADING SEPARATE", "ascii", "2b3132", 12),
        ("PIC S99", "ascii", "317d", -10),
        ("PIC 9(4) USAGE IS COMP-3", "cp037", "01234f", 1234),
        ("PIC S9(29)V99 COMP-3", "ascii", "9" * 31 + "d", Decimal("-" + "9" * 29 + ".99")),
        ("PIC S9(5)V9 BINARY", "cp037", "fffffffe", Decimal("-0.2")),
        ("PIC 9(4) COMP-5", "cp037", "ffff", 65535),
        ("PIC X(3) JUST RIGHT", "cp037", "4040c1", "A"),
        ("PIC Z9.99", "ascii", "20312e3530", " 1.50"),
    ],
)
def test_fields(clauses, encoding, data, value):
    [slot] = Copybook(f"01 A {clauses}.").whole.slots
    values, data = Values(encoding, Settings()), bytes.fromhex(data)
    assert slot.stop == len(data)
    assert values.reader(slot.picture)(data) == value
    assert values.write(slot.picture, value) == data


async def test_several_records_and_overlays(scratch):
    scratch.write(
        "c.cpy",
        "01 H. 05 T PIC 9. 05 D PIC X(4). 05 P REDEFINES D. 10 Y PIC 99. 10 M PIC 99.\n"
        "01 L. 05 FILLER PIC X. 05 V PIC S99. 05 W REDEFINES V PIC 99.",
    )
    scratch.write("in.dat", "12601\n21q\n")
    source = (
        "- {source: s, file: in.dat, format: cobol, copybook: c.cpy, encoding: ascii, records: lines%s}\n"
    )
    scratch.define(source % "")
    assert "H and L share their bytes" in scratch.problems()[0]
    scratch.define(source % ", when: {H: {T: 1}, L: {T: 2}, P: {}}" + "- {target: out, file: out.csv}")
    await scratch.run()
    assert scratch.lines("out.csv") == ["T,D,Y,M,V", "1,2601,26,1,", "2,,,,-11"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("100,,", "does not fit in 2 digits"),
        ("-1,,", "no sign"),
        (",,", "cannot hold NULL"),
        ("0,x,", "no place"),
    ],
)
async def test_a_row_that_does_not_fit_is_an_error(scratch, row, message):
    scratch.write("c.cpy", "01 R. 05 A PIC 99. 05 N PIC 9. 05 B PIC X OCCURS 1 DEPENDING ON N.")
    scratch.write("in.csv", f"a,b_1,n\n{row}0\n")
    scratch.define(
        "- {source: s, file: in.csv, columns: {a: integer, b_1: string(1), n: integer}}\n"
        "- {target: t, file: out.dat, format: cobol, copybook: c.cpy}"
    )
    with pytest.raises(WshError, match=f"in.csv line 2.*{message}"):
        await scratch.run()


def test_columns_of_a_copybook(tmp_path):
    (tmp_path / "c.cpy").write_text(
        "01 r.\n  05 a comp-3.\n    10 n pic s9(11).\n  05 b.\n    10 n pic 9v9. *> x\n"
    )
    columns = {each.port: str(each.picture.type) for each in read_copybook(tmp_path / "c.cpy").whole.slots}
    assert columns == {"A_N": "bigint", "B_N": "decimal(2,1)"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01 R.\n 05 A PIC X\n 05 B PIC X.", "line 2: '05' is not a supported clause"),
        ("01 A PIC S9(4) COMP SYNC.", "SYNC is not supported"),
        ("01 A PIC 9PP.", "PIC 9PP"),
        ("01 A PIC X OCCURS 999999999.", "over 5,000 fields"),
        ("01 R. 05 A PIC X OCCURS 2 DEPENDING ON N.", "N is not a whole number"),
        ("", "expected a field"),
    ],
)
def test_copybook_mistakes(text, message):
    with pytest.raises(CopybookError, match=message):
        Copybook(text)
