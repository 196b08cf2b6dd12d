"""The links between a project's ports and columns."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from runtime.engine.graph import Node, Target, upstream
from runtime.engine.plan import Output
from runtime.engine.step import Step
from runtime.errors import UsageError
from runtime.expressions.terms import Column, Term
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from runtime.model.project import Project
from runtime.transformations.lookup.step import Lookup
from wsh.lineage.columns import Origins
from wsh.lineage.plans import Planned, planned_mappings
from wsh.lineage.stores import Place, stored_column
from wsh.topics.publish_writer import DraftWriter
from wsh.topics.store_records import safe_name
from wsh.topics.subscribe import InstanceReader

Edges = dict[Place, dict[Place, None]]


class Lineage:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.problems = Problems()
        self.problems.extend(project.problems)
        self.sources: Edges = defaultdict(dict)
        self.targets: Edges = defaultdict(dict)
        self._mappings = [_Mapping(self, each) for each in planned_mappings(project, self.problems)]

    def link(self, source: Place | None, target: Place | None) -> None:
        if source and target and source != target:
            self.sources[target][source] = self.targets[source][target] = None

    def port(self, mapping: str, name: str) -> Place:
        """Finds `step.port`. Raises UsageError, or InvalidProjectError if the mapping has problems."""
        known = Names((f"{f.name}/{n}", None) for f in self.project.folders.values() for n in f.mappings)
        if mapping not in known:
            raise UsageError(unknown("mapping", mapping, known))
        plans = [each for each in self._mappings if each.name.casefold() == mapping.casefold()]
        if not plans:
            self.problems.raise_any()
        if found := [place for each in plans if (place := each.find(name))]:
            return found[0]
        raise UsageError(unknown("port", name, [port for each in plans for port in each.port_names()]))

    def columns(self, name: str) -> list[Place]:
        """Finds `table.column`, with or without its connection, schema or directory. Raises UsageError."""
        stored = [each for each in {**self.sources, **self.targets} if each.kind != "port"]
        wanted = name.casefold()
        found = [
            each
            for each in stored
            if f":{each.within}:{each.owner}.{each.name}".casefold().endswith(
                tuple(s + wanted for s in ":./")
            )
        ]
        if not found or "." not in name:
            raise UsageError(unknown("column", name, {f"{each.owner}.{each.name}" for each in stored}))
        return found


class _Mapping:
    def __init__(self, lineage: Lineage, planned: Planned) -> None:
        self.name, self._lineage, self._outputs = planned.mapping, lineage, planned.plan.outputs
        self._calls = {id(term): step for term, step in planned.plan.calls}
        self._readers = {str(each.step): each.reader for each in planned.plan.sources}
        self._born: dict[Column, tuple[Output, str]] = {}
        self._nodes: dict[Place, Node] = {}
        for output in planned.plan.outputs:
            for name, column in output.ports.items():
                self._born.setdefault(column, (output, name))
        self._origins = Origins(planned.plan.nodes, self._born, self._calls)
        for column, (output, name) in self._born.items():
            self._link_port(column, output, name)
        steps = {str(each.step.name): each for each in planned.plan.outputs}
        for target in planned.plan.targets:
            if target.step in steps:
                self._link_target(target, steps[target.step])

    def port_names(self) -> list[str]:
        return [f"{each.name}.{name}" for each in self._outputs for name in each.ports]

    def find(self, wanted: str) -> Place | None:
        """A port that a step only passes on is linked when it is asked for."""
        for output in self._outputs:
            for name, column in output.ports.items():
                if f"{output.name}.{name}".casefold() != wanted.casefold():
                    continue
                place, origin = Place.port(self.name, output.name, name), self._place(column)
                if place != origin:
                    for reader in list(self._lineage.targets[origin]):
                        if reader in self._nodes and output.node in upstream([self._nodes[reader]]):
                            self._lineage.link(place, reader)
                    self._lineage.sources[place][origin] = None
                return place
        known = (each for each in self._nodes if f"{each.owner}.{each.name}".casefold() == wanted.casefold())
        return next(known, None)

    def _place(self, column: Column) -> Place:
        output, name = self._born[column]
        return Place.port(self.name, output.name, name)

    def _stored(self, step: Step, column: str) -> Place | None:
        if shares := getattr(step, "shares", None):
            step = next(
                (each.step for each in self._outputs if each.name.casefold() == shares.casefold()), step
            )
        return stored_column(self._lineage.project, step, column)

    def _link_port(self, column: Column, output: Output, name: str) -> None:
        place, step = self._place(column), output.step
        self._nodes[place] = self._origins.made_by(column) or output.node
        if step.kind == "subscribe" and isinstance(
            reader := self._readers.get(str(step.name)), InstanceReader
        ):
            if name in reader.columns:
                self._lineage.link(Place.published(reader.topic, reader.table, name), place)
            return
        declared = getattr(step, "returns" if isinstance(step, Lookup) else "columns", None)
        options: Names[Any] = Names(declared.items() if isinstance(declared, dict) else ())
        if step.kind == "source" or (isinstance(step, Lookup) and name in options):
            stored = getattr(options.get(name), "column", None)
            self._lineage.link(self._stored(step, stored if isinstance(stored, str) else name), place)
        if step.kind != "source":
            self._link_terms(self._origins.of(column, output.node), place)

    def _link_terms(self, terms: Iterable[Term], place: Place) -> None:
        for term in terms:
            if isinstance(step := self._calls.get(id(term)), Lookup):
                returned = Place.port(self.name, str(step.name), next(iter(step.returns)))
                self._lineage.link(self._stored(step, step.returned_columns[0]), returned)
                self._lineage.link(returned, place)
            elif isinstance(term, Column) and term in self._born:
                self._lineage.link(self._place(term), place)

    def _link_target(self, target: Target, output: Output) -> None:
        step, ports = output.step, output.ports
        written: list[tuple[str, list[Term]]]
        if step.kind == "dimension":
            written = [
                (
                    each.name,
                    [ports[each.name]] if each.name in ports else self._origins.read_by([each], target),
                )
                for each in target.columns
                if each.name
            ]
        elif declared := getattr(step, "columns", None) or (step.kind == "publish" and list(ports)):
            written = [(name, [ports[name]]) for name in declared if name in ports]
        else:
            read = [
                each for each in self._origins.read_by(target.columns, target) if isinstance(each, Column)
            ]
            written = [
                (name, [column])
                for column in read
                for name in [name for name in ports if ports[name] is column] or [self._born[column][1]]
            ]
        for name, terms in written:
            place = Place.port(self.name, target.step, name)
            self._nodes[place] = target
            self._link_terms(terms, place)
            if isinstance(writer := target.writer, DraftWriter):
                self._lineage.link(
                    place, Place.published(writer.topic.path, writer.table_name, safe_name(name))
                )
            else:
                self._lineage.link(place, self._stored(step, name))
