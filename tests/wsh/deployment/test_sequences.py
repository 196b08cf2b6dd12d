import pytest

from wsh.deployment.definitions import read_definitions
from wsh.deployment.sequences import keep_numbers


def mapping(current, reset):
    step = f"{{sequence: s, current: {current}, reset: {reset}}}"
    return read_definitions({"f/m.yaml": f"mappings: {{m: {{steps: [{step}]}}}}"})


@pytest.mark.parametrize(("reset", "current"), [("true", "9"), ("Yes", "9"), ("on", "9"), ("no", "5")])
def test_only_a_sequence_that_resets_takes_the_current_of_the_pack(reset, current):
    incoming = mapping(9, reset)
    keep_numbers(incoming, mapping(5, reset))
    assert incoming["mappings", "f", "m"].body["steps"][0]["current"] == current
