"""A mapping made ready for one run of one session."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeVar

from runtime.contracts.resource import Resource, SharedState
from runtime.contracts.sources import Feed, Reader
from runtime.engine.branches import Branches
from runtime.engine.gate import Gate
from runtime.engine.graph import Assign, Fetch, Gather, Node, Source, Target, parents, terms, upstream
from runtime.engine.rehearsal import Rehearsal
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Column, Operation, Term, operations_in
from runtime.model.definitions import CommitInterval
from runtime.model.names import Names
from runtime.model.problems import Place

if TYPE_CHECKING:
    from runtime.engine.session import RunningSession
    from runtime.engine.step import Step

N = TypeVar("N", bound=Node)

Mode = Literal["batch", "stream", "service"]


def has_effects(node: Node) -> bool:
    return any(operation.effects for term in terms(node) for operation in operations_in(term))


@dataclass
class Output:
    """What one step gives, by the names that its author knows."""

    step: "Step"
    name: str
    """The step's, with its group if it has several."""
    node: Node
    ports: Names[Column]


@dataclass(frozen=True)
class Link:
    """One step of a mapping reads another, or calls it from an expression."""

    source: str
    group: str
    target: str
    is_call: bool = False


@dataclass
class Plan:
    """It holds the session's caches and files, so it runs once."""

    settings: Settings
    nodes: list[Node] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    """Those that are neither sources nor targets."""
    uses: dict[str, list[Resource]] = field(default_factory=dict)
    """The resources that each step needs."""
    places: dict[str, Place] = field(default_factory=dict)
    """Where each step is written."""
    outputs: list[Output] = field(default_factory=list)
    calls: list[tuple[Term, "Step"]] = field(default_factory=list)
    """Of unconnected steps."""
    steps: dict[str, "Step"] = field(default_factory=dict)
    """The mapping's own, where a mapplet is one step."""
    links: list[Link] = field(default_factory=list)
    """Between `steps`."""
    branches: Branches = field(default_factory=Branches)
    load_order: list[str] = field(default_factory=list)
    parameters: list[str] = field(default_factory=list)
    """The names that a run may give values for."""
    other_connections: list[str] = field(default_factory=list)
    gate: Gate | None = None
    commit_interval: CommitInterval | None = None
    row_by_row: bool = False
    """Steps affect each other beside the rows, so each source row must finish before the next starts."""
    repeatable: bool = True
    """False if a step has effects that a rollback leaves, so that a request must not run twice."""
    rewrite: Callable[["RunningSession"], Awaitable[None]] | None = None
    """Lets a connector or partitions take over nodes of a batch, after pre-SQL and before the first row."""
    rehearsal: Rehearsal | None = None
    stand_in: Callable[[Resource], Resource] | None = None
    """Chooses what a step gets for each resource that it uses."""
    guesses_connections: bool = False
    """In a check, a parameter names some connection, so its default or a stand-in took the run's place."""
    named_connections: set[str] = field(default_factory=set)
    """Every connection that a step or the session names."""

    def add(self, node: N) -> N:
        self.nodes.append(node)
        return node

    @property
    def mode(self) -> Mode:
        readers = [node.reader for node in self.nodes if isinstance(node, Source)]
        if all(isinstance(reader, Reader) for reader in readers):
            return "batch"
        return "stream" if any(isinstance(reader, Feed) for reader in readers) else "service"

    @property
    def targets(self) -> list[Target]:
        order = {step: index for index, step in enumerate(self.load_order)}
        targets = (node for node in self.nodes if isinstance(node, Target))
        return sorted(targets, key=lambda target: order.get(target.step, len(order)))

    @property
    def sources(self) -> list[Source]:
        """In reading order."""
        return [node for node in self.useful_nodes() if isinstance(node, Source)]

    @property
    def shared_states(self) -> list[SharedState]:
        return [each for each in self.resources if isinstance(each, SharedState)]

    @property
    def target_connections(self) -> list[str]:
        """The first is the session's home: positions, rejects and state commit there."""
        written = (each.writer.connection for each in self.targets if each.writer.connection)
        return list(dict.fromkeys([*written, *self.other_connections]))

    def also_writes(self, connection: str) -> None:
        """Brings a connection that a step writes through into the session's transaction."""
        if not self.rehearsal:
            self.other_connections.append(connection)

    def useful_nodes(self) -> list[Node]:
        """Without the branches that lead nowhere."""
        return upstream([*self.targets, *filter(has_effects, self.nodes)])

    def resources_after(self, source: Source) -> list[Resource]:
        """Those that the source's rows can reach."""
        children: dict[Node, list[Node]] = {}
        for node in self.nodes:
            for parent in parents(node):
                children.setdefault(parent, []).append(node)
        reached: dict[Node, None] = {}
        pending: list[Node] = [source]
        while pending:
            if (node := pending.pop()) not in reached:
                reached[node] = None
                pending += children.get(node, ())
        steps = {node.step for node in reached}
        return list(dict.fromkeys(each for step in self.uses if step in steps for each in self.uses[step]))

    def waits(self) -> bool:
        """Whether a row may wait for I/O on its way to the targets."""
        return any(isinstance(node, Fetch) for node in self.nodes) or any(
            operation.awaits for operation in self._operations()
        )

    def keeps_rows_apart(self) -> bool:
        """Whether no row can affect another within the mapping."""
        return not self.row_by_row and not any(
            isinstance(node, Gather) or (isinstance(node, Assign) and node.initial is not None)
            for node in self.nodes
        )

    def _operations(self) -> list[Operation]:
        return [operation for node in self.nodes for term in terms(node) for operation in operations_in(term)]
