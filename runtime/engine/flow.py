"""Rows between two steps, as the planner sees them: named ports over a point in the graph."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from runtime.contracts.rows import Row
from runtime.engine.branches import passive_root
from runtime.engine.graph import Assign, Expand, Fetch, Keep, Node, upstream
from runtime.engine.plan import Plan
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Column, Const, Term
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.model.types import ANY, INVALID


@dataclass
class Flow:
    """A step takes one from the builder, adds its work to it and gives it back."""

    plan: Plan
    step: str
    node: Node
    ports: Names[Column]
    inputs: Names["Flow"] = field(default_factory=Names)
    """The steps that this step reads, for `step.port`."""
    row_type: Column | None = None
    """The DD_* flag, once a step has set one. Until then every row is an insert."""
    ambiguous: set[Column] = field(default_factory=set)
    broken: bool = False
    """A step above has a problem, so the ports are not all known."""

    def fork(self, step: str | None = None) -> "Flow":
        return replace(self, step=step or self.step, ports=self.ports.copy(), ambiguous=set(self.ambiguous))

    def through(self, node: Node, ports: Iterable[tuple[str, Column]]) -> "Flow":
        """The flow that leaves a node with ports of its own."""
        return Flow(self.plan, self.step, self.plan.add(node), Names(ports), broken=self.broken)

    def port(self, name: str) -> Column:
        """Raises Mistake."""
        step, _, port = name.rpartition(".")
        if name not in self.ports and step in self.inputs:
            return self.inputs[step].port(port)
        column = self.ports.get(name)
        if column is None:
            if self.broken:
                return Column(name, INVALID)
            qualified = (f"{step}.{port}" for step, flow in self.inputs.items() for port in flow.ports)
            raise Mistake(unknown("port", name, qualified if step else self.ports))
        if column in self.ambiguous:
            choices = " or ".join(
                f"{step}.{name}" for step, flow in self.inputs.items() if name in flow.ports
            )
            raise Mistake(
                f"port '{name}' came from more than one step; choose one under `inputs:`, as in {choices}"
            )
        return column

    def compute(self, name: str, value: Term, *, checked: bool = False) -> Column:
        """A column that holds `value`. It becomes a port only when put in `ports`."""
        if isinstance(value, Column):
            return value
        column = Column(str(name), value.type)
        self.node = self.plan.add(Assign(self.step, self.node, column, value, checked))
        return column

    def define(self, name: str, value: Term, *, checked: bool = False) -> None:
        self.ports[name] = self.compute(name, value, checked=checked)

    def define_with_fallback(self, name: str, value: Term, fallback: Term) -> None:
        self.ports[name] = column = Column(str(name), value.type)
        self.node = self.plan.add(Assign(self.step, self.node, column, value, fallback=fallback))

    def carry(self, column: Column, value: Term, initial: Const) -> None:
        """Sets a variable. Terms of this step that read `column` before now get the previous row's value."""
        self.node = self.plan.add(Assign(self.step, self.node, column, value, initial=initial))

    def expand(self, values: Term) -> Column:
        column = Column("", ANY)
        self.node = self.plan.add(Expand(self.step, self.node, column, values))
        return column

    def keep(self, condition: Term) -> None:
        self.node = self.plan.add(Keep(self.step, self.node, condition))

    def fetch(self, arguments: list[Column], call: Callable[[list[Row]], Awaitable[list[Any]]]) -> Column:
        column = Column("", ANY)
        self.node = self.plan.add(Fetch(self.step, self.node, column, arguments, call))
        return column

    def join_branch(self, other: "Flow") -> None:
        """Adds the ports of another passive branch of the same pipeline. Raises Mistake."""
        root = passive_root(self.node)
        if root is not passive_root(other.node):
            if self.broken or other.broken:
                self.broken = True
                return
            raise Mistake(
                f"'{other.step}' does not carry the same rows as the step before it here, since they come from"
                " different sources or a step between them drops or adds rows; combine them with a joiner"
            )
        if self.row_type and other.row_type and self.row_type is not other.row_type:
            apart = set(upstream([self.node], root)) ^ set(upstream([other.node], root))
            assigned = {node.column for node in apart if isinstance(node, Assign)}
            newer = {self.row_type, other.row_type} & assigned
            if len(newer) != 1:
                raise Mistake("two of these branches flag the rows; set the update strategy after they meet")
            self.row_type = newer.pop()
        self.row_type = self.row_type or other.row_type
        self.node = self.plan.branches.join(self.step, self.node, other.node, self.plan.nodes)
        for name, column in other.ports.items():
            if self.ports.setdefault(name, column) is not column:
                self.ports[name] = clash = Column(name, column.type)
                self.ambiguous.add(clash)
        self.ambiguous |= other.ambiguous
        self.broken |= other.broken
