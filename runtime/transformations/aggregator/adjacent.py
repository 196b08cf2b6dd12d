"""Folds input in which each group's rows are next to each other, one group at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from runtime.contracts.rows import Batch, Row
from runtime.engine.graph import Operator
from runtime.errors import WshError
from runtime.transformations.aggregator.fold import Fold, Group


class Adjacent(Operator):
    def __init__(self, fold: Fold, on_change: Callable[[Row, Row], None] | None = None) -> None:
        self._fold = fold
        self._on_change = on_change
        self._key: Row | None = None
        self._group: Group = []

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        fold, keys, ended = self._fold, self._fold.keys, []
        for row, origin in zip(batch.rows, batch.origins, strict=True):
            if (key := row[:keys]) != self._key:
                if self._key is not None:
                    ended.append(self._group)
                    if self._on_change:
                        self._on_change(self._key, key)
                self._key, self._group = key, fold.begin()
            fold.add(self._group, row, origin)
        return fold.results(ended)

    def finish(self, side: int) -> Iterable[Batch]:
        ended = [] if self._key is None else [self._group]
        self._key = None
        return self._fold.results(ended)


def folded(batches: Iterable[Batch], fold: Fold) -> Iterator[Batch]:
    """The groups of sorted batches. Arrow folds those that lie wholly within a batch of arrays."""
    adjacent = Adjacent(fold)
    for batch in batches:
        rest = 0
        if batch.arrays is not None and fold.combines:
            from runtime.transformations.aggregator.condensing import condensed
            from runtime.transformations.spill.arrays import changes

            starts = changes(batch.arrays[: fold.keys], len(batch))
            if len(starts) > 1:
                first, last = starts[0].as_py(), starts[-1].as_py()
                if whole := condensed([batch.slice(first, last)], fold):
                    yield from adjacent.push(0, batch.slice(0, first))
                    yield from adjacent.finish(0)
                    yield whole
                    rest = last
        yield from adjacent.push(0, batch.slice(rest, len(batch)))
    yield from adjacent.finish(0)


class OrderCheck:
    """Each key may ascend or descend, with NULL at either end, so long as it keeps to that.

    No group can then come twice.
    """

    def __init__(self, step: str, names: Sequence[str]) -> None:
        self._step = step
        self._names = names
        self._directions: dict[tuple[int, bool], bool] = {}

    def __call__(self, previous: Row, key: Row) -> None:
        index = next(index for index, value in enumerate(key) if value != previous[index])
        before, after = previous[index], key[index]
        with_null = before is None or after is None
        rises = after is None if with_null else before < after
        if self._directions.setdefault((index, with_null), rises) != rises:
            shown = ["NULL" if value is None else f"'{value}'" for value in (after, before)]
            raise WshError(
                f"{self._step}: the rows are not in order of {self._names[index]}, since {shown[0]} follows"
                f" {shown[1]}; sort them by {', '.join(self._names)}, or remove `sorted: true`"
            )
