import pytest

from runtime.model.document import parse
from runtime.model.problems import DefinitionError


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
