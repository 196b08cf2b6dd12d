"""Turns a plan's graph into stages: fuses runs of row nodes, and carries only the columns that are read."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from runtime.contracts.resource import Journal
from runtime.engine.columnar.stage import ColumnarStage, repeatable_start
from runtime.engine.graph import Assign, Expand, Fetch, Gather, Keep, Node, Source, Target, parents, terms
from runtime.engine.meter import Meter
from runtime.engine.plan import Plan, has_effects
from runtime.engine.rowpath import RowNode, compile_rows
from runtime.engine.scoping import per_transaction
from runtime.engine.stages import Fan, FetchStage, Gathering, Harvest, RowStage, Side, Stage, TargetStage
from runtime.expressions.terms import Column, columns_in


@dataclass(frozen=True)
class _Demand:
    """Part of the pipeline: the columns that it reads, and how to build it once their layout is known."""

    columns: list[Column]
    build: Callable[[list[Column]], Stage]
    exact: bool = False
    """It takes just `columns`, in that order."""


def assemble(plan: Plan, harvest: Harvest, meter: Meter | None = None) -> dict[Source, Stage]:
    """The stage to push each source's batches into, in reading order."""
    assembler = _Assembler(plan, harvest, meter)
    return {
        source: assembler.counting([source], assembler.after(source).build(source.columns))
        for source in plan.sources
    }


def demands(plan: Plan) -> Callable[[Node], list[Column]]:
    """Tells which columns the nodes below a node read."""
    assembler = _Assembler(plan, Harvest(Journal()), None)
    return lambda node: assembler.after(node).columns


class _Assembler:
    def __init__(self, plan: Plan, harvest: Harvest, meter: Meter | None) -> None:
        self._meter = meter
        self._plan = plan
        self._harvest = harvest
        self._consumers: dict[Node, list[tuple[Node, int]]] = defaultdict(list)
        self._gathers: dict[Gather, tuple[list[list[Column]], Callable[[], Gathering]]] = {}
        useful = set(plan.useful_nodes())
        for node in plan.nodes:
            if node in useful:
                for side, parent in enumerate(parents(node)):
                    self._consumers[parent].append((node, side))

    def counting(self, nodes: Sequence[Node], stage: Stage) -> Stage:
        return self._meter.counting(nodes, stage) if self._meter else stage

    def _timing(self, nodes: Sequence[Node], stage: Stage) -> Stage:
        return self._meter.timing(nodes, stage) if self._meter else stage

    def after(self, node: Node) -> _Demand:
        branches = [self._run_from(consumer, side) for consumer, side in self._consumers[node]]
        if len(branches) == 1:
            return branches[0]
        columns = list(dict.fromkeys(column for branch in branches for column in branch.columns))
        return _Demand(columns, lambda layout: Fan([branch.build(layout) for branch in branches]))

    def _run_from(self, node: Node, side: int) -> _Demand:
        run: list[RowNode] = []
        while isinstance(node, RowNode):
            run.append(node)
            # Python nests only 20 loops, so a function takes one Expand.
            if len(self._consumers[node]) != 1 or isinstance(node, Expand):
                rest = self.after(node)
                break
            node, side = self._consumers[node][0]
        else:
            rest = self._barrier(node, side)
        entering, leaving = _countable(run)
        run, columns = _prune(run, rest.columns)

        def build(layout: list[Column]) -> Stage:
            if not run and (layout == rest.columns or not rest.exact):
                return self.counting(leaving, rest.build(layout))
            then = self.counting(leaving, rest.build(rest.columns))
            return self.counting(entering, self._timing(run, self._stages(run, layout, rest.columns, then)))

        return _Demand(columns, build)

    def _stages(self, run: list[RowNode], inputs: list[Column], outputs: list[Column], then: Stage) -> Stage:
        """In a batch session, as much of the run as can take the Arrow path has a stage of its own."""
        start = repeatable_start(run)
        if self._plan.mode != "batch" or (run and not start):
            return RowStage(compile_rows(run, inputs, outputs), then, self._harvest)
        if rest := run[len(start) :]:
            _, between = _prune(rest, outputs)
            then, outputs = RowStage(compile_rows(rest, between, outputs), then, self._harvest), between
        return ColumnarStage(start, inputs, outputs, then, self._harvest, self._plan.settings.repairs)

    def _barrier(self, node: Node, side: int) -> _Demand:
        if isinstance(node, Target):
            return _Demand(node.columns, lambda _: TargetStage(node, self._harvest), exact=True)
        if isinstance(node, Fetch):
            rest = self.after(node)
            columns = [
                each for each in dict.fromkeys([*rest.columns, *node.arguments]) if each is not node.column
            ]

            def fetching(layout: list[Column]) -> Stage:
                then = self.counting([node], rest.build([*layout, node.column]))
                return self._timing([node], FetchStage(node, layout, then))

            return _Demand(columns, fetching)
        assert isinstance(node, Gather)
        if node not in self._gathers:
            rest = self.after(node)
            arranged = node.arrange(rest.columns)
            if node.per_transaction:
                arranged = per_transaction(arranged, self._plan, self._harvest)
            self._gathers[node] = (
                arranged.inputs,
                cache(
                    lambda: Gathering(
                        arranged, self.counting([node], rest.build(arranged.outputs)), self._harvest
                    )
                ),
            )
        inputs, gathering = self._gathers[node]
        return _Demand(inputs[side], lambda _: self._timing([node], Side(gathering(), side)), exact=True)


def _countable(run: list[RowNode]) -> tuple[list[RowNode], list[RowNode]]:
    """The nodes that give the rows which enter a run, and those that give the rows which leave it."""
    active = [index for index, node in enumerate(run) if not isinstance(node, Assign)]
    return (run[: active[0]], run[active[-1] :]) if active else ([], run)


def _prune(run: list[RowNode], wanted: list[Column]) -> tuple[list[RowNode], list[Column]]:
    """The nodes that matter, and the columns that they and `wanted` need from before the run."""
    needed = dict.fromkeys(wanted)
    kept = []
    for node in reversed(run):
        if (
            not isinstance(node, Assign)
            or node.column in needed
            or node.checked
            or node.initial
            or has_effects(node)
        ):
            kept.append(node)
            needed.update(dict.fromkeys(column for term in terms(node) for column in columns_in(term)))
    assigned = {node.column for node in kept if not isinstance(node, Keep)}
    return kept[::-1], [column for column in needed if column not in assigned]
