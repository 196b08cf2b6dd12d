"""The few kinds of node that every step reduces to."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from runtime.contracts.resource import Resource
from runtime.contracts.rows import Batch, Row
from runtime.contracts.targets import Writer
from runtime.expressions.terms import Column, Const, Term


@dataclass(eq=False, repr=False)
class Node:
    step: str


@dataclass(eq=False, repr=False)
class Source(Node):
    reader: Resource
    """A Reader, a Feed or a service's Request."""
    columns: list[Column]


@dataclass(eq=False, repr=False)
class Child(Node):
    parent: Node


@dataclass(eq=False, repr=False)
class Assign(Child):
    """Adds a column. It is skipped when nothing reads the column, unless it is `checked` or has effects."""

    column: Column
    value: Term
    checked: bool = False
    initial: Const | None = None
    """Makes the column a variable: until this node sets it, it holds the previous row's value."""
    fallback: Term | None = None
    """Stands in for `value` when that is a row error."""


@dataclass(eq=False, repr=False)
class Expand(Child):
    """Gives a row for each item of `values`, an iterable, with the item in `column`."""

    column: Column
    values: Term


@dataclass(eq=False, repr=False)
class Keep(Child):
    """Drops each row whose condition is 0 or NULL."""

    condition: Term


@dataclass(eq=False, repr=False)
class Fetch(Child):
    """Adds a column with one call for the whole batch: a value for each row of arguments."""

    column: Column
    arguments: list[Column]
    call: Callable[[list[Row]], Awaitable[list[Any]]]


@dataclass(eq=False, repr=False)
class Target(Child):
    writer: Writer
    columns: list[Column]
    row_type: Term | None = None
    """Each row's DD_* flag, where a step above has set one."""


class Operator(ABC):
    """The running form of a `Gather`. `side` is the index of an input."""

    @abstractmethod
    def push(self, side: int, batch: Batch) -> Iterable[Batch]: ...

    @abstractmethod
    def finish(self, side: int) -> Iterable[Batch]:
        """Called once for each input, when it has ended."""

    async def before_finish(self, side: int) -> None:  # noqa: B027 - most wait for nothing
        """Awaited before each `finish`."""

    def settle(self) -> Iterable[Batch]:
        """Called once a source's batch has reached every input, if the operator overrides it."""
        return ()


@dataclass(frozen=True)
class Arrangement:
    inputs: list[list[Column]]
    """The columns of the rows that the operator is given, for each input."""
    outputs: list[Column]
    start: Callable[[], Operator]


@dataclass(frozen=True)
class Sorted:
    """A stable sort."""

    keys: dict[Column, bool]
    """Whether each descends."""
    nulls_low: bool


@dataclass(frozen=True)
class Grouped:
    """One row for each group, in ascending order of the keys."""

    keys: list[Column]
    states: Mapping[Column, tuple[str | None, Column]]
    """How each is combined (`sum`, `min`, `max` and so on), and from which column."""


@dataclass(frozen=True)
class Joined:
    """A join on equal keys, in detail order. Each pair is the master's, then the detail's."""

    keys: tuple[list[Column], list[Column]]
    copies: list[dict[Column, Column]]
    """The output column for each input column."""
    all_details: bool


@dataclass(frozen=True)
class Split:
    """Rows with different keys never meet, so partitions can each take some of the keys."""

    ports: Sequence[str]
    """The keys, as the step names them."""
    keys: Sequence[list[Column]]
    """For each input."""
    order: Sequence[tuple[Column, bool, bool]] = ()
    """What orders the output: a column, whether it descends, and whether NULL is low. A join has none."""
    copies: Sequence[dict[Column, Column]] = ()
    """A join's, as in `Joined`. A column that is added here is carried through."""

    @classmethod
    def ascending(cls, ports: Sequence[str], keys: list[Column]) -> "Split | None":
        return cls(ports, [keys], [(key, False, False) for key in keys]) if keys else None


@dataclass(eq=False, repr=False)
class Gather(Node):
    """Works across rows or inputs, as a sorter, an aggregator or a joiner does."""

    inputs: list[Node]
    """Sources are read in the order that finishes these first to last, where that is possible."""
    arrange: Callable[[list[Column]], Arrangement]
    """Given the columns that later steps read, so that no others are carried."""
    blocks: bool = True
    """It holds rows back until an input ends."""
    per_transaction: bool = False
    """The engine starts it afresh for each transaction, and ends its inputs with that transaction."""
    work: Sorted | Grouped | Joined | None = None
    """What it does, where that is plain enough for a database to do instead."""
    split: Split | None = None
    computed_from: dict[Column, Column] = field(default_factory=dict)
    """For lineage: the input behind each output, where `arrange` does not tell."""


def parents(node: Node) -> list[Node]:
    return [node.parent] if isinstance(node, Child) else node.inputs if isinstance(node, Gather) else []


def terms(node: Node) -> list[Term]:
    match node:
        case Assign():
            return [node.value, node.fallback] if node.fallback else [node.value]
        case Keep():
            return [node.condition]
        case Expand():
            return [node.values]
    return []


def upstream(nodes: Iterable[Node], short_of: Node | None = None) -> list[Node]:
    """These nodes and all that feed them, depth first."""
    seen: dict[Node, None] = {}
    pending = list(nodes)[::-1]
    while pending:
        if (node := pending.pop()) not in seen and node is not short_of:
            seen[node] = None
            pending.extend(reversed(parents(node)))
    return list(seen)


def driver(node: Node) -> Node:
    """The source or operator whose batches reach `node`."""
    while isinstance(node, Child):
        node = node.parent
    return node
