"""A spilled cache against a dict."""

import os
import random
from decimal import Decimal

import pytest

from runtime.errors import WshError
from runtime.transformations.lookup import spill
from runtime.transformations.lookup.spill import SpillFile


@pytest.fixture(autouse=True)
def small_buffer(monkeypatch):
    monkeypatch.setattr(spill, "_BUFFER", 500)


def test_it_holds_what_a_dict_would():
    chance, spilled, model = random.Random(1), SpillFile(), {}
    keys = [None, -1, -2, *range(0, 1 << 22, 1 << 11), *((n, f"k{n}") for n in range(1000))]
    for _ in range(20_000):
        key, value = chance.choice(keys), ("x" * chance.randrange(30),) * chance.randrange(3)
        match chance.randrange(4):
            case 0:
                spilled[key] = model[key] = value
            case 1:
                assert spilled.setdefault(key, value) == model.setdefault(key, value)
            case 2:
                spilled.pop(key, None)
                model.pop(key, None)
        assert spilled.get(key, "miss") == model.get(key, "miss")
    assert [spilled.get(key) for key in keys] == [model.get(key) for key in keys]


def test_equal_numbers_are_one_key():
    spilled = SpillFile()
    spilled[Decimal("7.50"), 2] = "found"
    assert spilled.get((7.5, Decimal("2.0"))) == "found"


def test_updates_do_not_grow_the_file():
    spilled = SpillFile()
    for n in range(5000):
        spilled[n % 100] = "x" * (n // 100 % 5)
    assert os.fstat(spilled._file.fileno()).st_size < 100 * 5 * 30


def test_a_full_disk_is_named(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    spilled = SpillFile()
    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(WshError, match="No space left on device; make room in TMPDIR"):
        spilled[1] = "x" * 1000
