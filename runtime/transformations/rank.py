from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from pydantic import Field

from runtime.contracts.rows import Batch, Row
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Arrangement, Gather, Operator, Split
from runtime.engine.step import Downstream, Example
from runtime.expressions.terms import Column
from runtime.model.options import Name, OneOrMore
from runtime.model.types import INTEGER
from runtime.transformations.keys import comparable
from runtime.transformations.scoped import Scoped
from runtime.transformations.spill.batches import batched
from runtime.transformations.spill.order import ascending_key


class Rank(Scoped, Downstream):
    """Keeps each group's top or bottom rows, best first, and numbers them in the port `RANKINDEX`.

    Ties share a number and the next is skipped: 1, 1, 3. A group never gives more rows than asked for; of
    rows that tie for the last place, the earliest stay. NULL ranks last. Groups come in ascending order.
    """

    kind: ClassVar[str] = "rank"
    rehearsal = "runs"
    example: ClassVar[Example] = Example(
        steps="""
        - {source: sales, file: in.csv, columns: {shop: string(5), item: string(5), sold: integer}}
        - {rank: rnk_best, top: 2, by: sold, group_by: shop}
        - {target: best, file: out.csv}
        """,
        files={"in.csv": "shop,item,sold\nA,tea,4\nA,jam,9\nB,tea,1\nA,oil,7\n"},
        gives="shop,item,sold,RANKINDEX\nA,jam,9,1\nA,oil,7,2\nB,tea,1,1\n",
    )

    by: Name
    """The port to rank by."""
    top: int | None = Field(default=None, ge=1)
    """How many of the largest to keep."""
    bottom: int | None = Field(default=None, ge=1)
    """How many of the smallest to keep."""
    group_by: OneOrMore[Name] = Field(default_factory=list)
    """Ports. With none, all rows are one group."""
    case_sensitive: bool = True
    """When false, values of `by` that differ only in letter case tie."""

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        if (self.top is None) == (self.bottom is None):
            build.problems.add(self.name.place, "a rank needs either `top:` or `bottom:`, as in `top: 10`")
        keys = build.columns(flow, self.group_by)
        value = comparable(flow, build.column(flow, self.by), case_sensitive=self.case_sensitive)
        index = Column("RANKINDEX", INTEGER)

        def arrange(wanted: list[Column]) -> Arrangement:
            carried = [*keys, value, *(each for each in wanted if each not in (*keys, value, index))]
            count, largest = self.top or self.bottom or 1, self.top is not None
            return Arrangement([carried], [*carried, index], lambda: _Best(len(keys), count, largest))

        ports = [*flow.ports.items(), (index.name, index)]
        gather = Gather(flow.step, [flow.node], arrange, per_transaction=self.per_transaction)
        gather.split = Split.ascending(self.group_by, keys)
        output = flow.through(gather, ports)
        output.row_type, output.ambiguous = flow.row_type, flow.ambiguous
        return output


class _Best(Operator):
    """Rows begin with their keys and the ranked value. A group is cut back whenever it has doubled."""

    def __init__(self, keys: int, count: int, largest: bool) -> None:
        self._keys = keys
        self._count = count
        self._largest = largest
        self._groups: dict[Row, list[tuple[Row, int]]] = {}
        self._to_beat: dict[Row, Any] = {}

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        keys, largest, to_beat = self._keys, self._largest, self._to_beat
        for row, origin in zip(batch.rows, batch.origins, strict=True):
            key, value = row[:keys], row[keys]
            bar = to_beat.get(key)
            if bar is not None and (value is None or (value <= bar if largest else value >= bar)):
                continue
            group = self._groups.setdefault(key, [])
            group.append((row, origin))
            if len(group) == 2 * self._count:
                group[:] = self._best_of(group)
                to_beat[key] = group[-1][0][keys]
        return ()

    def finish(self, side: int) -> Iterator[Batch]:
        return batched(self._numbered())

    def _best_of(self, group: list[tuple[Row, int]]) -> list[tuple[Row, int]]:
        at, largest = self._keys, self._largest
        group.sort(key=lambda each: ((each[0][at] is None) != largest, each[0][at]), reverse=largest)
        return group[: self._count]

    def _numbered(self) -> Iterator[tuple[Row, int]]:
        for key in sorted(self._groups, key=ascending_key):
            places: dict[Any, int] = {}
            for place, (row, origin) in enumerate(self._best_of(self._groups[key]), 1):
                yield (*row, places.setdefault(row[self._keys], place)), origin
