"""A step's views as its output groups, or as its inputs."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic import Field

from connectors.packed_groups import group_at, unpack
from connectors.xml.options import XmlOptions, as_mistake
from runtime.contracts.rows import Row
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.packing import pack
from runtime.engine.step import Downstream
from runtime.errors import RowError
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Apply, Column, Const, Operation, Term
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name
from runtime.model.problems import DefinitionError, unknown
from runtime.model.types import ANY
from runtime.transformations.inlets import Inlet
from wsdl.composing import Composer, Part
from wsdl.row_views import Binding, View
from wsdl.tree import DocumentError


def split(build: Builder, step: Text, flow: Flow, binding: Binding, view: Term, row: Term) -> dict[str, Flow]:
    """A flow for each view, from rows that hold a view's index and its values."""
    groups = {}
    for at, (each, declared) in enumerate(zip(binding.views, binding.ports, strict=True)):
        groups[each.name] = group_at(flow, view, at)
        unpack(build, step, groups[each.name], row, declared)
    return groups


class Feeding(NamedTuple):
    composer: Composer
    flows: list[Flow]
    parts: list[Column]
    """In each flow, the column that holds its row as a `Part`."""


class XmlOutput(XmlOptions, Downstream):
    groups: dict[Name, Inlet] = Field(default_factory=dict)
    """The input of each view to write. Ports are matched by name. With one view, `from` will do."""
    omit_missing: bool = False
    """Whether a column with no port is left out of the document. Otherwise that is a mistake."""

    def feeding(self, build: Builder) -> Feeding:
        binding = self.binding(build, writing=True)
        known = Names((each.name, each) for each in binding.views)
        if not self.groups and len(known) > 1:
            raise Mistake(f"give each view its input under `groups`; the views are {', '.join(known)}")
        if self.groups and (self.from_ or self.inputs):
            raise Mistake("`groups` names the inputs; move `from` and `inputs` there")
        for name in self.groups:
            if name not in known:
                raise DefinitionError(name.place, unknown("view", name, known))
        fed = [(known[name], inlet.flow(build)) for name, inlet in self.groups.items()]
        fed = fed or [(binding.views[0], build.input())]
        tops = {binding.views[each.view].name for each in binding.places if len(each.way) == 1}
        views = [_as_fed(view, flow, tops, [each for each, _ in fed]) for view, flow in fed]
        with as_mistake():
            composer = Composer(Binding(binding.root, views))
        flows = [flow for _, flow in fed]
        return Feeding(composer, flows, [self._part(build, composer, at, f) for at, f in enumerate(flows)])

    def _part(self, build: Builder, composer: Composer, at: int, flow: Flow) -> Column:
        view = composer.binding.views[at]
        values: list[Term] = []
        for name, type_ in composer.binding.ports[at].items():
            if name in flow.ports or flow.broken:
                column = build.column(flow, Text(name, self.name.place))
                fitted = column if name in view.generated else build.convert(column, type_, self.name)
                values.append(flow.compute(name, fitted))
            elif self.omit_missing and name in view.columns:
                values.append(Const(None, type_))
            else:
                remedy = " or set `omit_missing`" if name in view.columns else ""
                raise Mistake(
                    f"view {view.name} has no port '{name}' to write; add it under `inputs`{remedy}"
                )
        return flow.compute(
            "", Apply(Operation("XML row", partial(_part, composer, at)), (pack(values),), ANY)
        )


def _part(composer: Composer, view: int, row: Row) -> Part:
    try:
        return composer.part(view, row)
    except DocumentError as error:
        raise RowError(str(error)) from None


def _as_fed(view: View, flow: Flow, tops: set[str], fed: Iterable[View]) -> View:
    """Without the keys that are not needed: those of a lone root, and those that nothing refers to."""
    names = {each.name for each in fed}
    parents = {
        port: parent
        for port, parent in view.parents.items()
        if parent not in tops or (parent in names and port in flow.ports)
    }
    needed = view.name not in tops and any(view.name in each.parents.values() for each in fed)
    return replace(view, parents=parents, key=view.key if needed or (view.key or "") in flow.ports else None)
