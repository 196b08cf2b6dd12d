"""Builds a plan from its sources' containers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from runtime.model.names import Names
from runtime.model.problems import DefinitionError, Problems
from runtime.model.project import Project
from runtime.model.tasks import START
from wsh.plans.built import BuiltPlan, BuiltTask, Edge
from wsh.plans.containers import container_named
from wsh.plans.definitions import Container, PlanDesign
from wsh.plans.instances import Instance, Source
from wsh.plans.ordering import Unit, ordered
from wsh.plans.sql.checking import check_actions
from wsh.plans.sql.definitions import TaskActions
from wsh.plans.subject_areas import assemble
from wsh.plans.table_duties import Turn, turns_of
from wsh.plans.task_tables import Survey

MAX_TASKS = 2500


def build(project: Project, folder: str, name: str, design: PlanDesign) -> BuiltPlan:
    """Raises InvalidProjectError."""
    problems = Problems()
    survey = Survey(project, (pair for each in design.sources.values() for pair in each.connections.items()))
    containers: Names[Container] = Names()
    sources, instances = [], []
    for title, each in sorted(design.sources.items(), key=lambda item: (item[1].priority, item[0])):
        with problems.collect():
            if each.container not in containers:
                containers[each.container] = container_named(project, each.container)
            sources.append(source := Source(project, survey, str(title), each, containers[each.container]))
            instances += assemble(source)
            _check_actions(source, problems)
    problems.raise_any()
    instances = _shared(instances)
    if len(instances) > MAX_TASKS:
        raise DefinitionError(design.place, f"plan '{name}' has over {MAX_TASKS:,} tasks; split it")
    taken: Names[None] = Names()
    _name(instances, list(design.sources), taken)
    units = ordered(instances, _phases(sources))
    if not units:
        raise DefinitionError(design.place, f"plan '{name}' has no active task; check its subject areas")
    tasks = _Layout(sources, taken).tasks(units)
    inactive = tuple(sorted(each.name for each in instances if each.design.inactive))
    return BuiltPlan(folder, name, design, tuple(sorted(tasks, key=lambda task: task.depth)), inactive)


def _check_actions(source: Source, problems: Problems) -> None:
    container, tasks = source.container, source.container.tasks.values()
    parameters = [*source.parameters, *(name for task in tasks for name in task.parameters)]
    uses = [task.actions for task in tasks]
    check_actions(container.actions, container.tables.values(), uses, parameters, problems)


def _shared(instances: list[Instance]) -> list[Instance]:
    """One for each piece of work, that of the source with priority."""
    kept: dict[object, Instance] = {}
    for each in instances:
        if (first := kept.setdefault(each.sameness, each)) is each:
            continue
        for key, (one, other) in {
            "phase": (first.built.phase.casefold(), each.built.phase.casefold()),
            "group": ((first.built.group, first.turn), (each.built.group, each.turn)),
            "`truncate`": (first.truncate, each.truncate),
            "`actions`": (first.built.actions.model_dump(), each.built.actions.model_dump()),
        }.items():
            if one != other and not (first.design.inactive or each.design.inactive):
                raise DefinitionError(
                    each.built.place,
                    f"sources '{first.built.source}' and '{each.built.source}' share '{each.name}', which runs"
                    f" once, but they differ in its {key}; make them agree",
                )
        leader, follower = (each, first) if first.design.inactive else (first, each)
        if not follower.design.inactive:
            leader.built = replace(leader.built, sources=(*first.built.sources, *each.built.sources))
            if leader.design is not follower.design:
                rules = [*leader.design.phase_dependencies, *follower.design.phase_dependencies]
                leader.design = leader.design.model_copy(update={"phase_dependencies": rules})
            leader.analyze |= follower.analyze
        leader.areas |= follower.areas
        kept[each.sameness] = leader
    return list(kept.values())


def _name(instances: list[Instance], listed: Sequence[str], taken: Names[None]) -> None:
    """Sequences and saved variables are kept by name, so neither a further source nor a priority changes one."""
    first = {each: min(map(listed.index, each.built.sources)) for each in instances}
    for each in sorted(instances, key=lambda each: (first[each], each.of_its_source, each.name)):
        name = f"{each.name}_{listed[first[each]]}" if each.of_its_source or each.name in taken else each.name
        if "." in name + (each.built.group or "") or name.casefold() == START:
            raise DefinitionError(
                each.built.place,
                f"'{name}' cannot be a task's name; use no dot in a task, group or source, and not '{START}'",
            )
        each.built = replace(each.built, name=_unique(name, taken))


def _unique(wanted: str, taken: Names[None]) -> str:
    name, number = wanted, 1
    while name in taken:
        name = f"{wanted}_{(number := number + 1)}"
    taken[name] = None
    return name


def _phases(sources: Iterable[Source]) -> Names[int]:
    """One list for all containers."""
    merged: list[str] = []
    for source in sources:
        own = [each.casefold() for each in source.container.phases]
        for one, other in pairwise(each for each in own if each in merged):
            if merged.index(one) > merged.index(other):
                raise DefinitionError(
                    source.design.container.place,
                    f"this container has phase {one} before {other}, and another of the plan has it after;"
                    " make them agree",
                )
        position = next((merged.index(each) for each in own if each in merged), len(merged))
        for phase in own:
            if phase not in merged:
                merged.insert(position, phase)
            position = merged.index(phase) + 1
    return Names((phase, index) for index, phase in enumerate(merged))


class _Layout:
    """Turns ordered units into tasks that each list those that they wait for."""

    def __init__(self, sources: list[Source], taken: Names[None]) -> None:
        self._taken = taken
        self._tasks: dict[str, BuiltTask] = {}
        # A table's actions may come from the container of another of its writers.
        actions = [item for each in reversed(sources) for item in each.container.actions.items()]
        self._actions = {each.name: Names([*actions, *each.container.actions.items()]) for each in sources}

    def tasks(self, units: list[Unit]) -> list[BuiltTask]:
        last: dict[Unit, list[BuiltTask]] = {}
        for unit, turns in turns_of(units).items():
            after = [Edge(task.name, reason) for other, reason in unit.after for task in last[other]]
            for step in (step for turn in turns for step in self._steps(turn)):
                depth = max((self._tasks[each.task].depth + 1 for each in after), default=0)
                for task in step:
                    actions = self._actions[task.source]
                    self._tasks[task.name] = replace(
                        task, after=tuple(after), depth=depth, action_designs=actions
                    )
                after = [Edge(task.name, f"has a later turn in {unit}") for task in step]
                last[unit] = step
        return list(self._tasks.values())

    def _steps(self, turn: Turn) -> list[list[BuiltTask]]:
        """A table that several tasks use at once is prepared before them all, and finished after."""
        shared = {
            key for key in {*turn.opens, *turn.closes} if len(turn.tasks) > 1 and len(turn.users(key)) > 1
        }
        tasks = [
            replace(
                each.built,
                tables=tuple(
                    turn.with_duties(table, opening=table.key not in shared, closing=table.key not in shared)
                    for table in each.built.tables
                ),
            )
            for each in turn.tasks
        ]
        steps = [tasks]
        for opening, duties in ((True, turn.opens), (False, turn.closes)):
            if keys := shared & duties.keys():
                writers = [each for each in tasks if any(t.key in keys for t in each.tables_as("target"))]
                tables = {
                    (table.key, table.role): turn.with_duties(table, opening=opening, closing=not opening)
                    for each in writers
                    for table in each.tables
                    if (table.key in keys if table.role == "target" else table.primary)
                }
                name = _unique(f"{writers[0].group}_{'prepare' if opening else 'finish'}", self._taken)
                extra = replace(
                    writers[0],
                    name=name,
                    task=name,
                    kind="prepare" if opening else "finish",
                    full=None,
                    incremental=None,
                    actions=TaskActions(),
                    tables=tuple(tables.values()),
                )
                steps.insert(0 if opening else len(steps), [extra])
        return steps
