import re
from pathlib import Path

import pytest

from runtime.repository import components as module
from runtime.repository.components import components


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_repository_of_the_first_release_opens_whole(released, kind):
    old = released(kind)
    first = {each["name"]: (each["from"], each["to"]) for each in old("migrate")["tables"]}
    assert first["history"][0] == first["users"][0] == first["ledger"][0] == 1
    assert first["audit"][0] == 0
    assert all(each["from"] == each["to"] for each in old("migrate")["tables"])
    old.assert_goes_on()


def test_components_are_found_under_the_names_and_in_the_files_that_their_modules_use():
    root = Path(module.__file__).parents[2]
    source = "".join(each.read_text() for name in ("runtime", "wsh") for each in (root / name).rglob("*.py"))
    assert set(re.findall(r'await migrate\([\w.]+, "(\w+)"', source)) <= {each.name for each in components()}
    assert set(re.findall(r'open_apart\([\w.]+, "([\w.]+)"', source)) <= {each.part for each in components()}
