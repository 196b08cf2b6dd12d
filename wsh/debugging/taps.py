"""Adds a branch to each step's output, so that the engine hands over the rows that pass there."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter

from runtime.contracts.targets import Rejected
from runtime.engine.graph import Assign, Expand, Fetch, Gather, Node, Source, Target, parents, terms, upstream
from runtime.engine.plan import Output, Plan, has_effects
from runtime.errors import UsageError
from runtime.expressions.terms import Column, Const, columns_in
from runtime.model.names import Names
from runtime.model.problems import unknown
from wsh.debugging.planning import SampleBuilder
from wsh.debugging.trace import Point

ROW_TYPE = "wsh_row_type"
"""Shows the DD_* flag, once a step has set one."""


@dataclass
class Tap:
    point: Point
    ports: Names[Column]
    target: Target


def make_taps(build: SampleBuilder) -> Names[Tap]:
    """In the order of the steps. They take effect through `install`."""
    plan, flows = build.plan, build.flows
    filled = {each.column for each in plan.nodes if isinstance(each, Assign | Expand | Fetch)}
    filled.update(column for each in plan.nodes if isinstance(each, Source) for column in each.columns)
    gathering = {each.step for each in plan.nodes if isinstance(each, Gather)}
    # A name that two branches share stands for a column that nothing fills.
    empty = {column for flow in flows.values() for column in flow.ambiguous}
    taps: Names[Tap] = Names()
    givers: dict[Node, str] = {}
    for output in plan.outputs:
        (filled if output.step.name in gathering else empty).update(set(output.ports.values()) - filled)
        ports = Names((name, column) for name, column in output.ports.items() if column not in empty)
        if output.name in flows and (flag := flows[output.name].row_type):
            ports[ROW_TYPE] = flag
        after = [taps.spelling(each) for each in build.reads.get(output.step.name, ()) if each in taps]
        point = Point(
            name=output.name,
            kind=output.step.kind,
            ports={name: str(column.type) for name, column in ports.items()},
            after=list(dict.fromkeys(after or _nearest(output, givers))),
        )
        columns = list(dict.fromkeys(ports.values()))
        taps[output.name] = Tap(
            point, ports, Target(f"after {output.name}", output.node, Rejected(), columns)
        )
        givers[output.node] = output.name
    return taps


def _nearest(output: Output, givers: dict[Node, str]) -> list[str]:
    found, pending = [], [] if output.step.kind == "source" else [output.node]
    while pending:
        if (node := pending.pop()) in givers:
            found.append(givers[node])
        else:
            pending += parents(node)
    return found


def find_tap(taps: Names[Tap], name: str) -> Tap:
    if name in taps:
        return taps[name]
    if groups := [each for each in taps if each.casefold().startswith(f"{name.casefold()}.")]:
        raise UsageError(f"step '{name}' has several outputs; name one of {', '.join(groups)}")
    raise UsageError(unknown("step", name, taps))


def install(plan: Plan, taps: list[Tap], *, alone: bool) -> None:
    """With `alone`, only what leads to these taps runs."""
    _spare_unused_ports(plan)
    branches: list[Node] = [tap.target for tap in taps]
    if alone:
        steps = {each.step for each in upstream(branches)} | {tap.point.name for tap in taps}
        kept = set(upstream([*branches, *(each for each in plan.targets if each.step in steps)]))
        plan.nodes = [each for each in plan.nodes if each in kept]
        steps = {each.step for each in kept}
        idle = {each for used in plan.uses.values() for each in used}
        idle -= {each for step in steps for each in plan.uses.get(step, ())}
        plan.resources = [each for each in plan.resources if each not in idle]
    # First, so that a tap has its row before a later step can abort.
    plan.nodes[:0] = branches


def _spare_unused_ports(plan: Plan) -> None:
    """A real run never computes a port that nothing reads, so an error in one must not cost the row."""
    useful = set(plan.useful_nodes())
    wanted: dict[Node, set[Column]] = defaultdict(set)
    order = TopologicalSorter({node: parents(node) for node in plan.nodes}).static_order()
    for node in reversed(list(order)):
        needs = wanted[node]
        if isinstance(node, Assign) and not (
            node.column in needs or node.checked or node.initial or has_effects(node)
        ):
            node.fallback = node.fallback or Const(None, node.column.type)
        else:
            needs.update(column for term in terms(node) for column in columns_in(term))
        if node not in useful:
            continue
        if isinstance(node, Gather):
            for parent, columns in zip(node.inputs, node.arrange(list(needs)).inputs, strict=True):
                wanted[parent].update(columns)
            continue
        if isinstance(node, Target | Fetch):
            needs.update(node.columns if isinstance(node, Target) else node.arguments)
        if isinstance(node, Assign | Expand | Fetch):
            needs.discard(node.column)
        for parent in parents(node):
            wanted[parent] |= needs
