from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from pydantic import Field

from runtime.contracts.rows import Batch, Row
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Arrangement, Gather, Operator, Sorted, Split
from runtime.engine.step import Downstream, Example
from runtime.expressions.terms import Column
from runtime.model.document import Text
from runtime.model.options import Name, OneOrMore
from runtime.transformations.keys import Spills, comparable
from runtime.transformations.scoped import Scoped
from runtime.transformations.spill.batches import concatenated, row_at, taken
from runtime.transformations.spill.order import Key, Order
from runtime.transformations.spill.sorting import Sorting


class Sorter(Scoped, Spills, Downstream):
    """Orders rows. Text sorts by code point, and equal rows keep their order."""

    kind: ClassVar[str] = "sorter"
    rehearsal = "runs"
    example: ClassVar[Example] = Example(
        steps="""
        - {source: accounts, file: in.csv, columns: {owner: string(9), balance: integer}}
        - sorter: srt_richest
          by: [balance desc, owner]
          nulls: low
        - {target: listing, file: out.csv}
        """,
        files={"in.csv": "owner,balance\nCy,20\nDi,\nBo,75\nAl,20\n"},
        gives="owner,balance\nBo,75\nAl,20\nCy,20\nDi,\n",
    )

    by: OneOrMore[Name] = Field(default_factory=list)
    """Ports, each followed by `desc` for descending order. Needed unless `distinct` is set."""
    nulls: Literal["high", "low"] = "high"
    """Whether NULL is above or below every value."""
    case_sensitive: bool = True
    """When false, text that differs only in letter case is equal."""
    distinct: bool = False
    """Keeps the first of rows that are equal in every port. The other ports then sort too, after `by`."""

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        descending: dict[Column, bool] = {}
        for written in self.by:
            name, _, direction = written.strip().rpartition(" ")
            if direction.lower() not in ("asc", "desc") or not name:
                name, direction = written, "asc"
            column = build.column(flow, Text(name.strip(), written.place))
            descending.setdefault(column, direction.lower() == "desc")
        if self.distinct:
            for column in build.columns(flow, flow.ports):
                descending.setdefault(column, False)
        elif not self.by:
            build.problems.add(self.name.place, "a sorter needs `by:` or `distinct: true`; add one")
        keys = {comparable(flow, c, case_sensitive=self.case_sensitive): d for c, d in descending.items()}
        order = Order(Key(index, down, self.nulls == "low") for index, down in enumerate(keys.values()))
        space = self.space(build, self.name)

        def arrange(wanted: list[Column]) -> Arrangement:
            carried = list(dict.fromkeys([*keys, *wanted]))
            types = [column.type for column in carried]
            distinct = len(keys) if self.distinct else 0
            return Arrangement(
                [carried], carried, lambda: _Sort(Sorting(order, types, space, space.memory), distinct)
            )

        gather = Gather(flow.step, [flow.node], arrange, per_transaction=self.per_transaction)
        gather.work = None if self.distinct else Sorted(keys, self.nulls == "low")
        names = {column: name for name, column in reversed(list(flow.ports.items()))}
        gather.split = Split(
            [names.get(column, column.name) for column in descending],
            [list(keys)],
            [(key, down, self.nulls == "low") for key, down in keys.items()],
        )
        output = flow.through(gather, flow.ports.items())
        output.row_type, output.ambiguous = flow.row_type, flow.ambiguous
        return output


class _Sort(Operator):
    def __init__(self, sorting: Sorting, distinct: int) -> None:
        self._sorting = sorting
        self._distinct = distinct

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        self._sorting.add(batch)
        return ()

    def finish(self, side: int) -> Iterator[Batch]:
        batches = self._sorting.read()
        return _without_repeats(batches, self._distinct) if self._distinct else batches


def _without_repeats(batches: Iterable[Batch], keys: int) -> Iterator[Batch]:
    previous: Row | None = None
    for batch in batches:
        if batch.arrays is None:
            rows = batch.rows
            changes = [each for each in range(1, len(rows)) if rows[each][:keys] != rows[each - 1][:keys]]
        else:
            from runtime.transformations.spill import arrays

            changes = arrays.changes(batch.arrays[:keys], len(batch))
        first = batch.slice(0, int(row_at(batch, 0)[:keys] != previous))
        yield concatenated([first, taken(batch, changes)])
        previous = row_at(batch, len(batch) - 1)[:keys]
