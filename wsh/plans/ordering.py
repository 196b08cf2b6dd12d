"""The order of a plan's tasks, from their phases, tables, truncation and priority."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

from runtime.model.names import Names
from runtime.model.problems import DefinitionError
from wsh.plans.built import TableKey
from wsh.plans.definitions import PhaseDependency
from wsh.plans.instances import Instance
from wsh.plans.precedence import CycleError, Precedence, mask, members

_TRUNCATION = {"always": 0, "full": 1, None: 2}


@dataclass(eq=False)
class Unit:
    """A task, or a group, which stands in the order as one."""

    tasks: list[Instance]
    after: list[tuple["Unit", str]] = field(default_factory=list)

    def __str__(self) -> str:
        first = self.tasks[0]
        return f"group '{first.built.group}'" if first.built.group else f"'{first.name}'"

    @property
    def running(self) -> list[Instance]:
        return [each for each in self.tasks if not each.design.inactive]


class _Claim(NamedTuple):
    """How a unit uses a table. The lower claim goes first."""

    phase: int
    only_reads: bool
    truncation: int = 0
    refines: bool = False
    """It has the table as a source and as a target."""
    priority: int = 0


def ordered(instances: Iterable[Instance], phases: Names[int]) -> list[Unit]:
    """Those that run, each after all that it waits for. Raises DefinitionError for a cycle."""
    units: dict[Hashable, Unit] = {}
    for each in sorted(instances, key=lambda i: (phases[i.built.phase], i.priority, i.name.casefold())):
        key = (each.built.group.casefold(), phases[each.built.phase]) if each.built.group else each
        units.setdefault(key, Unit([])).tasks.append(each)
    return _Ordering(list(units.values()), phases).result()


class _Ordering:
    def __init__(self, units: list[Unit], phases: Names[int]) -> None:
        self._units, self._phases = units, phases
        self._graph = Precedence(len(units))
        self._claims: dict[TableKey, dict[int, _Claim]] = defaultdict(dict)
        self._labels: dict[TableKey, str] = {}
        for node, unit in enumerate(units):
            self._claim(node, unit)

    def result(self) -> list[Unit]:
        peers = [each for key in sorted(self._claims) for each in self._order_table(key)]
        self._order_phases()
        try:
            order = self._graph.order()
        except CycleError as cycle:
            raise self._explained(cycle) from None
        # Writers that nothing tells apart take turns as they already stand, which can close no cycle.
        position = {node: index for index, node in enumerate(order)}
        for key, nodes in peers:
            for before, after in pairwise(sorted(nodes, key=position.__getitem__)):
                self._graph.add(1 << before, 1 << after, partial(self._table_reason, key))
        absent = mask(node for node, unit in enumerate(self._units) if not unit.running)
        for node, edges in self._graph.reduced(order, absent).items():
            self._units[node].after = [
                (self._units[b], self._reason(b, via, node)) for b, via in edges.items()
            ]
        return [self._units[node] for node in order if not absent >> node & 1]

    def _claim(self, node: int, unit: Unit) -> None:
        phase = self._phases[unit.tasks[0].built.phase]
        for task in unit.tasks:
            sources = task.keys("source")
            for table in (*task.built.tables, *task.files):
                key, claim = table.key, _Claim(phase, True)
                self._labels.setdefault(key, table.name)
                if table.role == "target":
                    truncation = _TRUNCATION["always" if key in task.empties else task.truncate.get(key)]
                    claim = _Claim(phase, False, truncation, key in sources, task.priority)
                self._claims[key][node] = min(claim, self._claims[key].get(node, claim))

    def _order_table(self, key: TableKey) -> Iterator[tuple[TableKey, list[int]]]:
        """Gives the sets of writers with equal claims."""
        claims = self._claims[key]
        ranked = sorted(claims, key=claims.__getitem__)
        tiers = [
            list(tier) for _, tier in groupby(ranked, lambda node: claims[node].only_reads or claims[node])
        ]
        for before, after in pairwise(tiers):
            self._graph.add(mask(before), mask(after), partial(self._table_reason, key))
        return ((key, tier) for tier in tiers if not claims[tier[0]].only_reads)

    def _table_reason(self, key: TableKey, before: int, after: int) -> str:
        first, second, table = self._claims[key][before], self._claims[key][after], self._labels[key]
        other = self._units[before]
        if second.only_reads:
            return f"reads {table}, which {other} writes"
        if first.only_reads:
            return f"writes {table}, which {other} reads in an earlier phase"
        if first.phase != second.phase:
            return f"writes {table}, which {other} writes in an earlier phase"
        if first.truncation != second.truncation:
            return f"writes {table}, which {other} truncates"
        if first.refines != second.refines:
            return f"reads and changes {table}, which {other} writes"
        if first.priority != second.priority:
            return f"writes {table}, as does {other}, whose source has priority"
        return f"writes {table}, as does {other}"

    def _order_phases(self) -> None:
        having: dict[Hashable, int] = defaultdict(int)
        for node, unit in enumerate(self._units):
            for task in unit.tasks:
                for trait in (task.built.phase.casefold(), *_traits(task, "related", "source", "target")):
                    having[trait] |= 1 << node
        for node, unit in enumerate(self._units):
            for task in unit.tasks:
                for rule in task.design.phase_dependencies:
                    others = having[rule.phase.casefold()]
                    limits = ["source", "target"] if rule.scope == "both" else [rule.scope]
                    for limit in {*limits, rule.grain} - {"none", "all"}:
                        sharing = 0
                        for trait in _traits(task, limit):
                            sharing |= having[trait]
                        others &= sharing
                    sides = (others, 1 << node) if rule.action == "wait" else (1 << node, others)
                    self._graph.add(*sides, partial(self._phase_reason, rule))

    def _phase_reason(self, rule: PhaseDependency, before: int, after: int) -> str:
        if rule.action == "wait":
            return f"waits for phase {rule.phase}, which has {self._units[before]}"
        return f"is in phase {rule.phase}, which {self._units[before]} blocks"

    def _reason(self, before: int, via: int | None, after: int) -> str:
        if via is None:
            return self._graph.reason(before, after)
        return f"{self._graph.reason(via, after)}; that is inactive, and follows {self._units[before]}"

    def _explained(self, cycle: CycleError) -> DefinitionError:
        links = "; ".join(f"{self._units[b]} {self._graph.reason(a, b)}" for a, b in cycle.edges)
        first = self._units[next(members(mask(after for _, after in cycle.edges)))]
        return DefinitionError(
            first.tasks[0].built.place,
            f"these tasks wait for each other: {links}. Change a phase or a phase dependency, or give them"
            " their turns in a group",
        )


def _traits(task: Instance, *kinds: str) -> list[Hashable]:
    """What a phase dependency's grain and scope compare."""
    traits: list[Hashable] = [("related", each) for each in task.areas if "related" in kinds]
    return traits + [(table.role, table.key[0]) for table in task.built.tables if table.role in kinds]
