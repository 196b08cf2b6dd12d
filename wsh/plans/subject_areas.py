"""Which of a container's tasks a source's subject areas need."""

from collections import defaultdict
from collections.abc import Iterable

from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from wsh.plans.built import TableKey
from wsh.plans.definitions import SubjectArea
from wsh.plans.instances import Instance, Source, names_of, truncates


def assemble(source: Source) -> list[Instance]:
    """Raises InvalidProjectError."""
    problems = Problems()
    areas = _areas(source, problems)
    tags = _folded(tag for area in areas.values() for tag in area.tags)
    candidates = []
    for name, task in source.container.tasks.items():
        if not task.tags or tags & _folded(task.tags):
            with problems.collect():
                candidates.append(source.instance(name, task))
    problems.raise_any()
    assembly = _Assembly(source, candidates, problems)
    for title, area in areas.items():
        for instance in assembly.tasks_of(area):
            instance.areas.add((source.name, title))
    chosen = [each for each in candidates if each.areas]
    _truncate_for_groups(source, candidates, problems)
    problems.raise_any()
    return chosen


def _areas(source: Source, problems: Problems) -> Names[SubjectArea]:
    defined = Names(source.container.subject_areas.items())
    if not defined:
        written = source.design.container
        problems.add(written.place, f"container '{written}' has no `subject_areas`; add one")
    for name in source.design.subject_areas:
        if name not in defined:
            problems.add(name.place, unknown("subject area", name, defined))
    return Names((name, defined[name]) for name in source.design.subject_areas or defined if name in defined)


def _folded(names: Iterable[str]) -> set[str]:
    return {each.casefold() for each in names}


class _Assembly:
    def __init__(self, source: Source, candidates: list[Instance], problems: Problems) -> None:
        self._source, self._candidates, self._problems = source, candidates, problems
        self._designs = Names(source.container.tables.items())
        self._writers: dict[TableKey, list[Instance]] = defaultdict(list)
        self._keys: dict[str, set[TableKey]] = defaultdict(set)
        for instance in candidates:
            for key in instance.keys("target"):
                self._writers[key].append(instance)
            for table in instance.built.tables:
                for name in names_of(table):
                    # A declared table is not its namesake on another connection.
                    if name not in self._designs or table.definition:
                        self._keys[name].add(table.key)
        for instance in candidates:
            for written in instance.design.conditional:
                if written not in self._designs and written.casefold() not in self._keys:
                    problems.add(written.place, unknown("table", written, [*self._designs, *self._keys]))

    def tasks_of(self, area: SubjectArea) -> set[Instance]:
        tags = _folded(area.tags)
        if area.tagged_only:
            return self._tagged(tags)
        forced = tags & _folded(
            name for name, tag in self._source.container.tags.items() if tag.include_tasks
        )
        for fact in area.facts:
            if not any(key in self._writers for key in self._keys.get(fact.casefold(), ())):
                loaded = [table.name for each in self._candidates for table in each.built.tables_as("target")]
                self._problems.add(fact.place, f"no task loads it: {unknown('table', fact, loaded)}")
        return self._loading(self._star(area.facts), tags) | self._tagged(forced)

    def _tagged(self, tags: set[str]) -> set[Instance]:
        return {each for each in self._candidates if tags & _folded(each.design.tags)}

    def _star(self, facts: list[Text]) -> set[str]:
        names: set[str] = set()
        pending = [*facts]
        while pending:
            if (name := pending.pop().casefold()) not in names:
                names.add(name)
                if design := self._designs.get(name):
                    pending += [*design.parents, *design.related]
        return names

    def _loading(self, star: set[str], tags: set[str]) -> set[Instance]:
        """The writers of the tables, then of the tables that those read, and so on."""
        wanted: set[TableKey] = set()
        chosen: set[Instance] = set()
        waiting: set[Instance] = set()
        new = {key for name in star for key in self._keys.get(name, ())}

        def is_there(table: str) -> bool:
            return table in star or not wanted.isdisjoint(self._keys.get(table, ()))

        while new:
            wanted |= new
            writers = {each for key in new for each in self._writers.get(key, ())} - chosen
            waiting |= {each for each in writers if not each.design.tags or tags & _folded(each.design.tags)}
            ready = {each for each in waiting if all(map(is_there, _folded(each.design.conditional)))}
            chosen |= ready
            waiting -= ready
            new = {key for each in ready for key in each.keys("source", "lookup")} - wanted
        return chosen


def _truncate_for_groups(source: Source, candidates: list[Instance], problems: Problems) -> None:
    """A group's truncation falls to the first of its tasks that write the table and will run."""
    for name, group in source.container.groups.items():
        members = [each for each in candidates if each.built.group == name]
        targets = [(each, table) for each in members for table in each.built.tables_as("target")]
        for written, when in group.truncate.items():
            writers = [(each, table) for each, table in targets if written.casefold() in names_of(table)]
            if not writers and len(members) == len(group.tasks):
                problems.add(written.place, unknown("target table", written, [t.name for _, t in targets]))
            running = [(each, table) for each, table in writers if each.areas and not each.design.inactive]
            for instance, table in running:
                if instance.turn == min(each.turn for each, _ in running):
                    with problems.collect():
                        truncates(instance, table, written, when)
                    instance.analyze.add(table.key)
