from collections.abc import Iterable, Iterator
from typing import ClassVar

from pydantic import Field

from runtime.contracts.rows import Batch
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Arrangement, Assign, Child, Gather, Node, Operator, driver
from runtime.engine.step import Example, Step
from runtime.expressions.checker import CONSTANTS
from runtime.expressions.coercion import coerce, widest
from runtime.expressions.terms import Apply, Column, Const, Operation, Term, operations_in
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name
from runtime.model.types import BIGINT, INVALID
from runtime.transformations.inlets import Inlet
from runtime.transformations.spill.batches import concatenated, selected, taken

_NEXT = Operation("next_row_number", lambda number: number + 1)


class Union(Step):
    """Gives the rows of all its inputs, with ports matched by name and numbers widened to one type.

    Duplicates stay. Rows that began in one source keep that source's order, and those of one source row
    come in the order of `from`. It waits for nothing, so it works in a stream.
    """

    kind: ClassVar[str] = "union"
    rehearsal = "runs"
    example: ClassVar[Example] = Example(
        steps="""
        - {source: shop, file: shop.csv, columns: {item: string(5), sold: integer}}
        - {source: web, file: web.csv, columns: {article: string(9), sold: integer}}
        - union: uni_sales
          from:
            - shop
            - {from: web, inputs: {item: article}}
        - {target: sales, file: out.csv}
        """,
        files={"shop.csv": "item,sold\ntea,4\n", "web.csv": "article,sold\nmarmalade,2\n"},
        gives="item,sold\ntea,4\nmarmalade,2\n",
    )

    from_: list[Inlet] = Field(alias="from", min_length=1)
    """The inputs."""
    ports: list[Name] = Field(default_factory=list)
    """The ports to pass on, which each input must have. Default: all of them."""

    def plan(self, build: Builder) -> Flow:
        flows = [inlet.flow(build) for inlet in self.from_]
        every: Names[None] = Names()
        for name in map(str, self.ports) if self.ports else (name for flow in flows for name in flow.ports):
            every.setdefault(name, None)
        sides: dict[Column, list[Column]] = {}
        for name in every:
            values = [
                self._port(build, inlet, flow, name) for inlet, flow in zip(self.from_, flows, strict=True)
            ]
            column = Column(str(name), INVALID)
            with build.problems.collect(), build.at(self.name):
                same = len({value.type for value in values}) == 1
                type_ = values[0].type if same else widest(values, f"the inputs' ports '{name}'")
                values = [coerce(value, type_.kind, build.settings) for value in values]
                column = Column(str(name), type_)
            sides[column] = [flow.compute(name, value) for flow, value in zip(flows, values, strict=True)]
        ports = [(column.name, column) for column in sides]
        row_type = None
        if any(flow.row_type for flow in flows):
            row_type = Column("", CONSTANTS["DD_INSERT"].type)
            sides[row_type] = [flow.compute("", flow.row_type or CONSTANTS["DD_INSERT"]) for flow in flows]
        roots = [_root(flow.node) for flow in flows]
        numbers = _row_numbers(flows, roots)

        def arrange(wanted: list[Column]) -> Arrangement:
            inputs = [
                # A column that is not ours is the row number, which a later union reads.
                [sides[column][side] if column in sides else column for column in wanted]
                + ([number] if number else [])
                for side, number in enumerate(numbers)
            ]
            numbered = [number is not None for number in numbers]
            return Arrangement(inputs, wanted, lambda: _Interleave(roots, numbered, len(wanted)))

        gather = Gather(str(self.name), [flow.node for flow in flows], arrange, blocks=False)
        output = flows[0].through(gather, ports)
        output.row_type, output.broken = row_type, any(flow.broken for flow in flows)
        return output

    def _port(self, build: Builder, inlet: Inlet, flow: Flow, name: str) -> Term:
        source = inlet.from_[0]
        if name in flow.ports or flow.broken:
            return build.column(flow, Text(name, source.place))
        build.problems.add(
            source.place,
            f"'{source}' has no port '{name}'; give it one, as in {{from: {source}, inputs: {{{name}: ...}}}},"
            " or list the ports to keep under `ports:`",
        )
        return Const(None, INVALID)


def _root(node: Node) -> Node:
    """Inputs with one root get their parts of each batch at the same time."""
    top = driver(node)
    if isinstance(top, Gather) and not top.blocks and len(roots := set(map(_root, top.inputs))) == 1:
        return roots.pop()
    return top


def _row_numbers(flows: list[Flow], roots: list[Node]) -> list[Column | None]:
    """Origins do not ascend after a sorter and its kin, so rows that part after one are numbered there."""
    parting = [root for root in dict.fromkeys(roots) if isinstance(root, Gather) and roots.count(root) > 1]
    numbers: dict[Node, Column] = {root: _number_rows(root, flows) for root in parting}
    return [numbers.get(root) for root in roots]


def _number_rows(root: Gather, flows: list[Flow]) -> Column:
    """Puts one counter between `root` and all that reads it."""
    nodes = flows[0].plan.nodes
    counter = nodes[nodes.index(root) + 1 :][:1]
    if not (counter and isinstance(first := counter[0], Assign) and operations_in(first.value) == [_NEXT]):
        number = Column("", BIGINT)
        first = Assign(root.step, root, number, Apply(_NEXT, (number,), BIGINT), initial=Const(0, BIGINT))
        nodes.insert(nodes.index(root) + 1, first)
    for node in nodes:
        if isinstance(node, Child) and node.parent is root and node is not first:
            node.parent = first
        elif isinstance(node, Gather):
            node.inputs = [first if each is root else each for each in node.inputs]
    for flow in flows:
        flow.node = first if flow.node is root else flow.node
    return first.column


class _Interleave(Operator):
    def __init__(self, roots: list[Node], numbered: list[bool], width: int) -> None:
        self._roots = roots
        self._numbered = numbered
        self._width = width
        self._waiting: dict[Node, list[tuple[int, Batch]]] = {}

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        root = self._roots[side]
        if self._roots.count(root) == 1:
            return [batch]
        self._waiting.setdefault(root, []).append((side, batch))
        return ()

    def settle(self) -> Iterable[Batch]:
        waiting, self._waiting = self._waiting, {}
        return [self._in_order(parts) for parts in waiting.values()]

    def finish(self, side: int) -> Iterator[Batch]:
        yield from self.settle()

    def _in_order(self, parts: list[tuple[int, Batch]]) -> Batch:
        batch = concatenated([batch for _, batch in sorted(parts, key=lambda part: part[0])])
        if self._numbered[parts[0][0]]:
            places = [number for (number,) in selected(batch, self._width, self._width + 1).rows]
            batch = selected(batch, 0, self._width)
        else:
            places = list(batch.origins)
        return batch if len(parts) == 1 else taken(batch, sorted(range(len(batch)), key=places.__getitem__))
