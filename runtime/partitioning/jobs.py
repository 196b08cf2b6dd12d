"""What the session and a worker say to each other. Rows and definitions go by `Tape`, not through Dask."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from runtime.engine.parameters import Values
from runtime.engine.plan import Plan
from runtime.engine.session import Summary
from runtime.errors import AbortError, WshError
from runtime.model.definitions import SessionTask
from runtime.model.project import Project
from runtime.partitioning.staging import Tape


def outline(plan: Plan) -> list[tuple[str, str]]:
    return [(type(node).__name__, str(node.step)) for node in plan.nodes]


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to make the same plan. Connections read the worker's own environment."""

    project: Project
    task: SessionTask
    values: Values
    outline: list[tuple[str, str]]


@dataclass(frozen=True)
class Job:
    recipe: Tape
    segment: int
    number: int
    """Of the share or the partition."""
    lookups: list[Tape]
    inputs: list[list[Tape]]
    share: Tape | None = None
    """Holds the part of the source to read, in place of `inputs`."""


@dataclass
class Receipt:
    rows: list[Tape]
    """One, or one for each partition of the next segment."""
    failures: Tape
    """Lists of row errors. A source's has one for each batch of `rows`, unless those are dealt."""
    fault: WshError | None = None
    """What ended the task early. It is raised after the row errors before it."""
    read: int = 0
    span: int = 0
    """One more than the highest origin read."""
    landmarks: Any = None
    summary: Summary = field(default_factory=Summary)
    lookup_repairs: Counter[str] = field(default_factory=Counter)
    """Not in the summary, since they are the same in every task of a segment."""

    def raise_fault(self, shift: int = 0) -> None:
        if isinstance(self.fault, AbortError) and self.fault.origin is not None:
            self.fault.origin += shift
        if self.fault:
            raise self.fault
