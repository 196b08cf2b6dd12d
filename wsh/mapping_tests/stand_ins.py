"""A registry whose steps plan as the real ones do, but have a test's rows where those have the outside world.

Since it is the registry that differs, the steps inside mapplets are covered too.
"""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from connectors.packed_groups import group_at, unpack
from connectors.sql.writer import TableWriter
from runtime.contracts.changes import Action
from runtime.contracts.lookups import LookupColumn, LookupSource
from runtime.contracts.rows import Batch, Row
from runtime.contracts.targets import Rejected, Writer
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Source, Target
from runtime.engine.packing import item
from runtime.engine.requests import Reply
from runtime.engine.step import Caller, Step
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Column
from runtime.model.names import Names
from runtime.model.project import Project
from runtime.model.types import ANY, BIGINT, INTEGER, DataType
from runtime.registry import Registry
from runtime.transformations.lookup.sourced import SourcedLookup
from runtime.transformations.lookup.step import Finder

_CONTAINED = ("lookup", "dimension", "sequence")
"""Kinds whose only way out is one that a test replaces."""


@dataclass(frozen=True)
class Inlet:
    """A source, or one of its groups. Its node takes rows of `(group, values)`."""

    step: str
    group: int
    columns: dict[str, DataType]
    flagged: bool
    """Its rows are changes, so their values end with a DD_* flag."""


@dataclass(frozen=True)
class Outlet:
    """A target, or one of its groups."""

    node: Target
    columns: dict[str, DataType]
    actions: Action | Mapping[int, Action | None] | None = None
    """For a table. Where they depend on the DD_* flag, that ends the node's rows."""


class GivenRows(LookupSource):
    def __init__(self, name: str, columns: list[LookupColumn]) -> None:
        self.name = name
        self.columns = columns
        self.rows: list[Row] = []

    @property
    def definition(self) -> Row:
        return (self.name,)

    async def all_rows(self, *, aside: bool = False) -> AsyncGenerator[list[Row], None]:
        yield self.rows


@dataclass
class ProjectUnderTest(Project):
    """Planning a mapping in it notes where rows can be put in and taken out."""

    inlets: Names[Inlet] = field(default_factory=Names)
    lookups: Names[GivenRows] = field(default_factory=Names)
    outlets: Names[Outlet] = field(default_factory=Names)


def _project(build: Builder) -> ProjectUnderTest:
    assert isinstance(build.project, ProjectUnderTest)
    return build.project


class _Unplugged(Step):
    def plan_unplugged(self, build: Builder) -> Any:
        """Plans the real step, but keeps nothing that it would open."""
        resources = len(build.plan.resources)
        output = super().plan(build)  # type: ignore[safe-super]  # the real class comes next in the bases
        del build.plan.resources[resources:]
        build.plan.uses.pop(str(self.name), None)
        return output


class _Source(_Unplugged):
    def plan(self, build: Builder) -> Flow | dict[str, Flow]:
        nodes = build.plan.nodes
        before = len(nodes)
        real = self.plan_unplugged(build)
        # The reader is never opened. It stays because later steps ask it for the mode, or for its WSDL.
        reader = next(each.reader for each in nodes[before:] if isinstance(each, Source))
        del nodes[before:]
        packed = {"group": BIGINT, "values": ANY}
        whole = build.source(reader, packed, packed)
        group, values = whole.ports.pop("group"), whole.ports.pop("values")
        flows = {}
        for index, (name, shape) in enumerate(({"": real} if isinstance(real, Flow) else real).items()):
            flow = flows[name] = group_at(whole, group, index)
            declared = {port: column.type for port, column in shape.ports.items()}
            unpack(build, self.name, flow, values, declared)
            if shape.row_type:
                flow.row_type = flow.compute("", item(values, len(declared), INTEGER))
            inlet = Inlet(str(self.name), index, declared, shape.row_type is not None)
            _project(build).inlets[f"{self.name}.{name}" if name else str(self.name)] = inlet
        return flows.get("") or flows


class _Target(_Unplugged):
    def plan(self, build: Builder) -> Flow:
        if groups := getattr(self, "groups", None):
            flows = [self._take(build, f"{self.name}.{name}", groups[name].flow(build)) for name in groups]
            return flows[0]
        if "calls" in self.selectors or "xml" in self.formats:  # Their writers take documents, not rows.
            return self._take(build, str(self.name), build.input())
        before = len(build.plan.nodes)
        flow: Flow = self.plan_unplugged(build)
        for node in build.plan.nodes[before:]:
            if isinstance(node, Target) and not isinstance(node.writer, Rejected):
                _project(build).outlets[str(self.name)] = self._outlet(node, flow)
        return flow

    def _outlet(self, node: Target, flow: Flow) -> Outlet:
        writer = node.writer
        if isinstance(writer, Reply):
            return Outlet(node, {name.replace(" ", "_"): each for name, each in writer.columns.items()})
        listed = getattr(self, "columns", None) or flow.ports
        ports = {str(name): flow.ports[name] for name in listed if name in flow.ports}
        actions = writer.actions if isinstance(writer, TableWriter) else None
        node.columns = [*ports.values(), *(node.columns[-1:] if isinstance(actions, Mapping) else ())]
        return Outlet(node, _types(ports), actions)

    def _take(self, build: Builder, name: str, flow: Flow) -> Flow:
        before, ports = len(build.plan.nodes), dict(flow.ports)
        build.target(_Unwritten(), flow, list(ports.values()))
        node = next(each for each in build.plan.nodes[before:] if isinstance(each, Target))
        _project(build).outlets[name] = Outlet(node, _types(ports))
        return flow


class _Unwritten(Writer):
    async def write(self, batch: Batch) -> int:
        return 0


def _types(ports: Mapping[str, Column]) -> dict[str, DataType]:
    return {name: column.type for name, column in ports.items()}


class _Lookup(SourcedLookup):
    def source(self, build: Builder, columns: list[LookupColumn]) -> LookupSource:
        rows = _project(build).lookups[str(self.name)] = GivenRows(str(self.name), columns)
        return rows

    def finder(self, build: Builder, compared: list[DataType], miss: Row) -> Finder:
        if not (self.persistent or self.cache_name or self.refresh):
            return super().finder(build, compared, miss)
        plain = {
            "cache": "static",
            "persistent": False,
            "cache_name": None,
            "recache": False,
            "refresh": None,
        }
        return self.model_copy(update=plain).finder(build, compared, miss)


class _Untestable(Step):
    def plan(self, build: Builder) -> Flow:
        raise self._refusal()

    def declare(self, build: Builder) -> Caller:
        raise self._refusal()

    def _refusal(self) -> Mistake:
        return Mistake(
            f"a test cannot run the {self.kind} step '{self.name}'; move the steps to test into a mapplet, and"
            " test a mapping that uses only that"
        )


def _stand_in(real: type[Step]) -> type[Step]:
    mixin: type[Step]
    if real.kind in ("source", "subscribe"):
        mixin = _Source
    elif real.kind in ("target", "publish"):
        mixin = _Target
    elif issubclass(real, SourcedLookup):
        mixin = _Lookup
    elif real.kind != "transaction_control" and (real.rehearsal == "runs" or real.kind in _CONTAINED):
        return real
    else:
        mixin = _Untestable
    made: type[Step] = type(real.__name__, (mixin, real), {"__module__": __name__})
    return made


@cache
def registry_for_tests(real: Registry) -> Registry:
    steps = (_stand_in(each) for classes in real.steps.values() for each in classes)
    return Registry(steps, real.connectors.values(), real.sections.values())
