"""One package a workload, and in it one `with_NAME.py` a contender. Both are found by name.

A workload has a `UNIT` and `prepare(scale)`, an async context manager that yields a `Measure`.
One that measures a time, not a rate, also sets `LOWER_IS_BETTER = True`.
A contender has `command(...)`, which takes what its workload passes and returns the process to measure.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from types import ModuleType


class Skipped(Exception):
    """The workload's input is not on this machine."""


@dataclass(frozen=True)
class Measurement:
    rate: float
    result: object
    """What the contender produced. It must be equal in every run of every contender."""


Measure = Callable[[ModuleType], Awaitable[Measurement]]
