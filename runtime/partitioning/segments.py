"""Finds the parts of a plan that partitions can run.

A segment is a line of nodes with no fork, which starts at a source, at an operator with keys or at a user's
point. Its rows come back in the order that one partition gives, so the rest of the plan cannot tell.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from runtime.contracts.lookups import LookupSource
from runtime.contracts.resource import SharedState
from runtime.engine.assembly import demands
from runtime.engine.graph import (
    Assign,
    Child,
    Expand,
    Fetch,
    Gather,
    Keep,
    Node,
    Source,
    parents,
    terms,
    upstream,
)
from runtime.engine.plan import Plan
from runtime.expressions.terms import Column, operations_in
from runtime.model.types import Kind
from runtime.partitioning.routing import Hash, Route
from runtime.transformations.lookup.caches import StaticCache
from runtime.transformations.lookup.sourced import SourcedLookup
from runtime.transformations.spill.space import Space

ROW_BY_ROW = "each row must be finished before the next starts"
_HARMLESS = ("error", "abort", "rand", "uuid4", "systimestamp")
"""Effects that need no row order, and leave nothing behind when a task is run again."""


@dataclass(eq=False)
class Segment:
    head: Source | Gather | None
    """None after a user's point."""
    chain: list[Child]
    takes: list[list[Column]]
    """The columns of each input."""
    gives: list[Column]
    routes: list[Route] = field(default_factory=list)
    """For each input. A source has none: its shares follow one another."""
    in_database: bool = False

    @property
    def nodes(self) -> list[Node]:
        return [self.head, *self.chain] if self.head else [*self.chain]

    @property
    def steps(self) -> list[str]:
        return list(dict.fromkeys(node.step for node in self.nodes))

    @property
    def numbered(self) -> bool:
        """Its rows leave in the order that they came, so they must come with their numbers."""
        if isinstance(self.head, Gather):
            return self.head.split is not None and not self.head.split.order
        return self.head is None


class Division:
    """The same for the same definitions, so workers know a segment by its index."""

    def __init__(self, plan: Plan, count: int) -> None:
        self.plan = plan
        self.count = count
        self.read_after = demands(plan)
        useful = set(plan.useful_nodes())
        self._nodes = [node for node in plan.nodes if node in useful]
        self._consumers: dict[Node, list[Node]] = defaultdict(list)
        self._reasons: dict[str, str] = {}
        steps = [*(each.step for each in plan.outputs), *(step for _, step in plan.calls)]
        self._refreshed = {each.name for each in steps if isinstance(each, SourcedLookup) and each.refresh}
        for node in self._nodes:
            for parent in parents(node):
                self._consumers[parent].append(node)
            if reason := self._reason(node):
                self._reasons.setdefault(node.step, reason)
        self.segments = [
            self._segment(node)
            for node in self._nodes
            if isinstance(node, Source | Gather) and node.step not in self._reasons and self._consumers[node]
        ]

    def feeds(self, segment: Segment) -> tuple[Segment, int] | None:
        """The segment, and its input, to which a source's workers deal their rows directly."""
        last = segment.nodes[-1]
        if isinstance(segment.head, Source) and len(self._consumers[last]) == 1:
            for other in self.segments:
                if last in (inputs := parents(other.nodes[0])):
                    return other, inputs.index(last)
        return None

    def cut(self, segment: Segment, at: int) -> Segment:
        """Starts a new segment at an index of the chain."""
        columns = self.read_after(segment.chain[at].parent)
        rest = Segment(None, segment.chain[at:], [columns], segment.gives)
        segment.chain, segment.gives = segment.chain[:at], columns
        self.segments.append(rest)
        return rest

    def report(self) -> dict[str, Any]:
        split = dict.fromkeys(step for segment in self.segments for step in segment.steps)
        staying = self.staying()
        return {
            "count": self.count,
            "split": [str(s) for s in split if s not in staying],
            "not_split": staying,
        }

    def staying(self) -> dict[str, str]:
        """Why each other step runs in the session's own process."""
        split = {step for segment in self.segments for step in segment.steps}
        targets = {target.step: "targets are written in one transaction" for target in self.plan.targets}
        return {
            step: targets.get(step)
            or self._reasons.get(step, "it follows a fork, or a step that is not split")
            for step in dict.fromkeys(node.step for node in self._nodes)
            if step in targets or step not in split
        }

    def _reason(self, node: Node) -> str | None:
        plan = self.plan
        resources = plan.uses.get(node.step, ())
        operations = [each for term in terms(node) for each in operations_in(term)]
        if plan.row_by_row:
            return ROW_BY_ROW
        if isinstance(node, Gather) and (node.split is None or node.per_transaction):
            return "it needs all its rows, in their order"
        if isinstance(node, Gather) and self._sets_a_pace(node):
            return "a union below takes its rows in turn with those of another branch"
        if (isinstance(node, Assign) and node.initial) or any(isinstance(r, SharedState) for r in resources):
            return "it carries values from row to row"
        if isinstance(node, Fetch) or any(
            each.awaits or (each.effects and each.name.lower() not in _HARMLESS) for each in operations
        ):
            return "it has effects, or asks outside the mapping for each row"
        if not all(isinstance(each, Space | LookupSource | StaticCache) for each in resources):
            return "it holds a key, a file or a connection of the session"
        if any(each in resources for step in self._refreshed for each in plan.uses.get(step, ())):
            return "its cache is refreshed"
        return None

    def _sets_a_pace(self, node: Gather) -> bool:
        """A joiner gives rows while it reads, and a partitioned one only afterwards."""
        unions = (each for each in self._nodes if isinstance(each, Gather) and not each.blocks)
        return len(node.inputs) > 1 and any(
            node in upstream([union]) and set(upstream([union], short_of=node)) & set(upstream([node]))
            for union in unions
        )

    def _segment(self, head: Source | Gather) -> Segment:
        chain: list[Child] = []
        last: Node = head
        while len(self._consumers[last]) == 1:
            [last] = self._consumers[last]
            if not isinstance(last, Assign | Keep | Expand) or last.step in self._reasons:
                break
            chain.append(last)
        while chain and not self._can_end(chain):
            chain.pop()
        gives = self.read_after(chain[-1] if chain else head)
        if isinstance(head, Source):
            return Segment(head, chain, [head.columns], gives)
        assert head.split is not None
        takes = [list(dict.fromkeys(each)) for each in head.arrange(self.read_after(head)).inputs]
        routes: list[Route] = [
            Hash(self.count, [columns.index(key) for key in keys])
            for columns, keys in zip(takes, head.split.keys, strict=True)
        ]
        return Segment(head, chain, takes, gives, routes)

    def _can_end(self, chain: list[Child]) -> bool:
        """A step's untyped workings, such as a lookup's entry, may be known by identity and cannot travel."""
        made = {node.column for node in chain if isinstance(node, Assign | Expand)}
        return bool(self._consumers[chain[-1]]) and not any(
            each in made and each.type.kind is Kind.ANY for each in self.read_after(chain[-1])
        )
