import re

import pytest

from runtime.errors import RowError
from runtime.expressions import patterns
from runtime.expressions.conversions import BAD_NUMBER, NUMBER_CUT
from runtime.expressions.limits import MAX_TEXT_LENGTH
from runtime.expressions.syntax import ExpressionError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("INSTR('aaaa', 'aa', 1, 3)", 3),
        ("INSTR('aaaa', 'aa', -1, 3)", 1),
        ("INSTR('abc', 'a', -3) || INSTR('abc', 'ab', -4) || INSTR('abc', 'a', 0, 1, 1)", "101"),
        ("REPLACESTR(1, 'abc', 'bc', 'ab', '*')", "a*"),
        ("REPLACESTR(0, 'İİ-Straße', 'STR', '')", "İİ-aße"),
        ("LPAD('a', 3, '')", "a"),
        ("SOUNDEX('AbbpdMN') || SOUNDEX('MAeiouhwC') || SOUNDEX('1a23')", "A135M200A000"),
        ("METAPHONE('Lamb') || ' ' || METAPHONE('P$%oc&&KMNL')", "LM PKMNL"),
        ("IN('a', NULL, 'A', n)", 1),
        ("IN(0, 1, 2, 0)", 1),
        (r"REG_MATCH('abab', '(ab)\1')", 1),
        (r"REG_REPLACE('1234567', '(?<=\d)(?=(\d{3})+$)', ',')", "1,234,567"),
        (r"REG_REPLACE('é1', '\d', '$1\n')", r"é$1\n"),
        ("REG_EXTRACT('ab', '(a)|(b)', 2) || REG_EXTRACT('ab', '(a)', 5)", None),
        ("REG_EXTRACT('abc', '(.*?)')", "abc"),
        ("SQL_LIKE('a.' || CHR(10) || 'é 5%', 'a.%é _#%', '#')", 1),
        ("SQL_LIKE('ab', 'a.')", 0),
    ],
)
def test_values(ports, text, expected):
    assert ports.value(text) == expected


@pytest.mark.parametrize("pattern", ["$", "^", r"\b", "x*", "é|", r"\s*$"])
def test_empty_matches_are_replaced_once(ports, pattern):
    text = "axxb éc d "
    expected = re.sub(pattern, "-", text, flags=re.ASCII)
    assert ports.value(f"REG_REPLACE(name, '{pattern}', '-')", name=text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "RPAD(name, 9223372036854775807)",
        "REPLACESTR(1, name, 'a', name)",
        "REG_REPLACE(name, 'a', name)",
        f"LPAD(name, {MAX_TEXT_LENGTH}) || name",
    ],
)
def test_text_is_bounded(ports, text):
    with pytest.raises(RowError, match="the limit for text"):
        ports.value(text, name="a" * 100_000)


def test_no_pattern_hangs(ports, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.02)
    assert ports.value("REG_MATCH(name, '(a|aa)+b')", name="a" * 5000) == 0
    for text in (r"REG_MATCH(name, '(a|aa)+\1b')", r"REG_REPLACE(name, '^(a|aa)+\1b', '')"):
        with pytest.raises(RowError, match="takes too long"):
            ports.value(text, name="a" * 200 + "cb")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(a", "not a regular expression"), ("(a{999}){999}", "repeats too much"), ("a" * 10_001, "at most")],
    ids=["malformed", "repeats", "long"],
)
def test_a_bad_pattern_is_a_mistake_if_constant_and_else_a_row_error(ports, pattern, message):
    with pytest.raises(ExpressionError, match=message):
        ports.value(f"REG_MATCH(name, '{pattern}')")
    with pytest.raises(RowError, match=message):
        ports.value("REG_MATCH('a', name)", name=pattern)


def test_powercenter_counts_the_numbers_that_it_guesses(ports, ports_with):
    scope = ports_with(powercenter=True)
    assert scope.value("TO_INTEGER('12kg') + TO_DECIMAL('n/a') + TO_FLOAT(' 3 ')") == 15
    assert scope.settings.repairs == {NUMBER_CUT: 1, BAD_NUMBER: 1}
    with pytest.raises(RowError, match="'12kg' is not a number"):
        ports.value("TO_DECIMAL('12kg')")


def test_ascii_data_movement_has_codes_of_one_byte(ports_with):
    scope = ports_with(data_movement="ascii")
    assert scope.value("ASCII('é') || ' ' || ASCII('€')") == "233 226"
    with pytest.raises(RowError, match="0 to 255"):
        scope.value("CHR(256)")
