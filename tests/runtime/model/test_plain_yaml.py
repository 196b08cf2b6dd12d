import random
from pathlib import Path

import pytest

import wsh
from runtime.model.document import Items, Table, _parse_exactly, parse
from runtime.model.plain_yaml import plain_events
from runtime.model.problems import DefinitionError

PIECES = [
    *"a -\n:,[]{}?'\"#|>\té😀!%@\\*&+2\x85",
    "b: ",
    "- ",
    "\n  ",
    "'x'",
    '"y"',
    "&n ",
    "*n",
    "|\n  t",
    "\r\n",
    "---",
]
FRAMES = [
    "a: %s\n",
    "a: {k: %s}\n",
    "a: [%s]\nb: 1",
    "z: 1\na:\n  - %s\n  - b\n",
    "a: |\n  x%s\nb: 1",
    'a: "%s"',
]


def shape(value):
    if isinstance(value, Table):
        return value.place, [(shape(key), shape(each)) for key, each in value.items()]
    if isinstance(value, Items):
        return value.place, [shape(each) for each in value]
    return None if value is None else (value, value.place)


def outcome(read, source):
    try:
        return shape(read(source, "f.yaml"))
    except DefinitionError as error:
        return str(error)


def test_both_parsers_give_the_same_values_places_and_errors():
    draw = random.Random(12)
    for _ in range(1500):
        source = draw.choice(FRAMES) % "".join(draw.choices(PIECES, k=draw.randint(1, 5)))
        assert outcome(parse, source) == outcome(_parse_exactly, source), source


def test_the_bank_example_is_plain_and_reads_the_same():
    paths = list(Path(wsh.__file__).with_name("examples").glob("bank/bank/*.yaml"))
    assert paths
    for source in map(Path.read_text, paths):
        assert list(plain_events(source))
        assert outcome(parse, source) == outcome(_parse_exactly, source)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("z: &my.name [1]\na: *my.name", ["1"]),
        ("a: |\n  SELECT\tx\n", "SELECT\tx\n"),
    ],
)
def test_yaml_1_2(source, value):
    assert parse(source, "f.yaml")["a"] == value


def test_an_error_with_only_a_context_has_a_place():
    with pytest.raises(DefinitionError, match=r"f\.yaml:\d+:\d+: invalid YAML: more indented"):
        parse("z: &z 1\na: |\n  \n    b\n", "f.yaml")
