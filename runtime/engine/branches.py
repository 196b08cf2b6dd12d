"""Passive branches of one pipeline that meet again.

The cheap way is to splice them, one after the other. A row that fails in the first then never enters the second,
which is wrong where a batch skips bad rows and something else reads the second. There they run side by side, and
their rows are matched by number.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from runtime.contracts.rows import Batch, Row
from runtime.engine.graph import Arrangement, Assign, Child, Fetch, Gather, Node, Operator, parents, upstream
from runtime.expressions.terms import Column, Const
from runtime.model.types import BIGINT, INTEGER


@dataclass(eq=False, repr=False)
class Meeting(Gather):
    """Gives the rows that came through both of its inputs."""


def passive_root(node: Node) -> Node:
    """The nearest node above that decides which rows there are."""
    while isinstance(node, Assign | Fetch | Meeting):
        node = parents(node)[0]
    return node


@dataclass
class Branches:
    skips_bad_rows: bool = False
    side_by_side: bool = False
    _spliced: list[tuple[set[Node], Node]] = field(default_factory=list)
    """The nodes of each branch that was moved, and the one node that may read them."""
    _numbered: dict[Node, tuple[Fetch, "_Numbers"]] = field(default_factory=dict)

    def join(self, step: str, mine: Node, theirs: Node, nodes: list[Node]) -> Node:
        """Gives a node whose rows have the columns of both, and adds any new ones to `nodes`."""
        root = passive_root(mine)
        first, second = upstream([mine], root), upstream([theirs], root)
        if theirs is root or theirs in first:
            return mine
        if mine is root or mine in second:
            return theirs
        shared = set(first)
        own = [node for node in second if node not in shared]
        if self.side_by_side:
            return self._meet(step, [mine, theirs], [*first, *own], own, nodes)
        head = own[-1]
        assert isinstance(head, Child)
        head.parent = mine
        if not self.skips_bad_rows:
            return theirs
        nodes.append(end := Assign(step, theirs, Column("", INTEGER), Const(0, INTEGER)))
        self._spliced.append((set(own), end))
        return end

    def lose_rows(self, useful: list[Node]) -> bool:
        """Whether something reads a spliced branch alone, so that the mapping must be planned side by side."""
        return any(
            node is not end and node not in branch and not branch.isdisjoint(parents(node))
            for branch, end in self._spliced
            for node in useful
        )

    def _meet(
        self, step: str, ends: list[Node], both: list[Node], second: list[Node], nodes: list[Node]
    ) -> Node:
        root = passive_root(ends[0])
        if root not in self._numbered:
            numbers = _Numbers()
            nodes.append(fetch := Fetch(root.step, root, Column("", BIGINT), [], numbers.next))
            self._numbered[root] = fetch, numbers
        fetch, numbers = self._numbered[root]
        for node in both:
            if isinstance(node, Child) and node.parent is root and node is not fetch:
                node.parent = fetch
        made = {node.column for node in second if isinstance(node, Assign | Fetch) and node is not fetch}

        def arrange(wanted: list[Column]) -> Arrangement:
            left = [fetch.column, *(each for each in wanted if each not in made and each is not fetch.column)]
            right = [each for each in wanted if each in made]
            return Arrangement([left, [fetch.column, *right]], [*left, *right], lambda: _Matcher(numbers))

        nodes.append(meeting := Meeting(step, ends, arrange, blocks=False))
        return meeting


class _Numbers:
    def __init__(self) -> None:
        self.given = 0

    async def next(self, rows: list[Row]) -> list[int]:
        first, self.given = self.given, self.given + len(rows)
        return list(range(first, self.given))


class _Matcher(Operator):
    """A batch goes through both branches before the next is numbered, so only one batch is ever held."""

    def __init__(self, numbers: _Numbers) -> None:
        self._numbers = numbers
        self._batch = 0
        self._waiting: tuple[dict[int, Row], dict[int, Row]] = ({}, {})

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        if self._batch != self._numbers.given:
            self._batch, self._waiting = self._numbers.given, ({}, {})
        own, others = self._waiting[side], self._waiting[1 - side]
        rows, origins = [], []
        for row, origin in zip(batch.rows, batch.origins, strict=True):
            if (other := others.pop(row[0], None)) is None:
                own[row[0]] = row
            else:
                rows.append((*other, *row[1:]) if side else (*row, *other[1:]))
                origins.append(origin)
        return [Batch(rows, origins)]

    def settle(self) -> Iterable[Batch]:
        """Overridden to say that no row is held beyond its batch."""
        return ()

    def finish(self, side: int) -> Iterable[Batch]:
        return ()
