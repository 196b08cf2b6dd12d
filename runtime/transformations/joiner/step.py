from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from runtime.engine.builder import Builder, PortScope
from runtime.engine.flow import Flow
from runtime.engine.graph import Arrangement, Gather, Joined, Split
from runtime.engine.step import Example, Step
from runtime.expressions.coercion import unify
from runtime.expressions.functions import FUNCTIONS
from runtime.expressions.terms import Case, Column, Term
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name
from runtime.transformations.inlets import Inlet
from runtime.transformations.joiner.matching import Join, Shape
from runtime.transformations.keys import Spills, comparable
from runtime.transformations.scoped import Scoped


def _pairs(written: Any) -> Any:
    names = written if isinstance(written, list) else [written]
    return {name: name for name in names} if all(isinstance(name, str) for name in names) else written


Pairs = Annotated[
    dict[Name, Name], BeforeValidator(_pairs), WithJsonSchema({"type": ["string", "array", "object"]})
]


class Joiner(Scoped, Spills, Step):
    """Pairs each detail row with the master rows whose keys equal its own. NULL equals nothing.

    The master is held, so make it the smaller input. Rows come in detail order, with unmatched master rows
    last. The output has the detail's ports, then the master's. A key that has one name on both sides is one
    port; other namesakes become `detail.NAME` and `master.NAME`, unless one is renamed under `inputs`.
    """

    kind: ClassVar[str] = "joiner"
    rehearsal = "runs"
    example: ClassVar[Example] = Example(
        steps="""
        - {source: branches, file: branches.csv, columns: {branch: integer, name: string(9)}}
        - {source: accounts, file: accounts.csv, columns: {name: string(9), branch: integer}}
        - joiner: jnr_branch
          master: {from: branches, inputs: {town: name}}
          detail: accounts
          match: branch
          type: left
        - {target: listing, file: out.csv}
        """,
        files={"branches.csv": "branch,name\n1,Leeds\n2,York\n", "accounts.csv": "name,branch\nAl,2\nBo,3\n"},
        gives="name,branch,town\nAl,2,York\nBo,3,\n",
    )

    master: Inlet
    """The input that is read first and held."""
    detail: Inlet
    """The input whose order is kept."""
    match: Pairs = Field(min_length=1)
    """The keys, as `{master_port: detail_port}`, or as names alone where both sides use the same."""
    type: Literal[
        "inner", "left", "right", "full", "normal", "master_outer", "detail_outer", "full_outer"
    ] = "inner"
    """`inner` or `normal` keeps only matches. `left` or `master_outer` also keeps every detail row, `right` or
    `detail_outer` every master row, and `full` or `full_outer` both."""
    case_sensitive: bool = True
    """When false, text keys that differ only in letter case match."""

    def plan(self, build: Builder) -> Flow:
        master, detail = flows = self.master.flow(build), self.detail.flow(build)
        keys: tuple[list[Column], list[Column]] = [], []
        shared: Names[None] = Names()
        for one, other in self.match.items():
            with build.problems.collect(), build.at(one):
                pair = build.column(master, one), build.column(detail, other)
                _, values = unify(pair, f"the keys {one} and {other}", build.settings)
                for flow, side, value in zip(flows, keys, values, strict=True):
                    side.append(comparable(flow, value, case_sensitive=self.case_sensitive))
                if one.casefold() == other.casefold():
                    shared[one] = None
        # Both sides may come from one source, so the output has columns of its own.
        copies = [
            {each: Column(each.name, each.type) for each in (*flow.ports.values(), flow.row_type) if each}
            for flow in flows
        ]
        all_details = self.type in ("left", "master_outer", "full", "full_outer")
        all_masters = self.type in ("right", "detail_outer", "full", "full_outer")
        space = self.space(build, self.name)

        def arrange(wanted: list[Column]) -> Arrangement:
            carried = [{old: new for old, new in side.items() if new in wanted} for side in copies]
            inputs = [[*side_keys, *side] for side_keys, side in zip(keys, carried, strict=True)]
            master_types, detail_types = ([column.type for column in side] for side in inputs)
            shape = Shape(len(keys[0]), master_types, detail_types, all_masters, all_details)
            return Arrangement(
                inputs, [*carried[1].values(), *carried[0].values()], lambda: Join(shape, space)
            )

        gather = Gather(
            detail.step, [master.node, detail.node], arrange, per_transaction=self.per_transaction
        )
        gather.work = None if all_masters else Joined(keys, copies, all_details)
        gather.split = Split(list(self.match.values()), keys, copies=copies)
        output = detail.through(gather, ())
        output.broken |= master.broken
        for flow, copy, may_be_missing in zip(flows, copies, (all_details, all_masters), strict=True):
            if flow.row_type and (may_be_missing or output.row_type):
                build.problems.add(
                    self.name.place,
                    "some joined rows would have two insert, update or delete flags, or none;"
                    " flag the rows after this step",
                )
            elif flow.row_type:
                output.row_type = copy[flow.row_type]
        masters, details = (
            Names((name, side[build.column(flow, Text(name, self.name.place))]) for name in flow.ports)
            for flow, side in zip(flows, copies, strict=True)
        )
        for name, column in details.items():
            if name in shared and name in masters:
                output.define(name, _either(build, output, column, masters[name]) if all_masters else column)
            else:
                self._add(build, output, f"detail.{name}" if name in masters else name, column)
        for name, column in masters.items():
            if name not in shared:
                self._add(build, output, f"master.{name}" if name in details else name, column)
        return output

    def _add(self, build: Builder, output: Flow, name: str, column: Column) -> None:
        if name in output.ports:
            build.problems.add(
                self.name.place, f"two ports would be named '{name}'; rename one under `inputs:`"
            )
        output.ports[name] = column


def _either(build: Builder, flow: Flow, detail: Column, master: Column) -> Term:
    type_, (first, second) = unify((detail, master), "the keys", build.settings)
    missing = FUNCTIONS["ISNULL"].bind((detail,), PortScope(build, flow))
    return Case(((missing, second),), first, detail.type if detail.type == master.type else type_)
