"""Puts the partitions' rows back in the order that one partition gives."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

from runtime.contracts.rows import Batch
from runtime.transformations.spill.batches import concatenated, row_at
from runtime.transformations.spill.order import Order


def merged(runs: list[Iterator[Batch]], order: Order) -> Iterator[Batch]:
    """Each run is in order, and rows that tie are in one run. It holds one batch of each."""

    def rank(batch: Batch, position: int) -> Any:
        return order.of_row(row_at(batch, position))

    def upto(batch: Batch, bound: Any) -> int:
        return bisect_right(range(len(batch)), bound, key=lambda position: rank(batch, position))

    heads = {run: batch for run in runs if (batch := next(run, None))}
    while heads:
        bound = min(rank(batch, len(batch) - 1) for batch in heads.values())
        ready = []
        for run, batch in list(heads.items()):
            ready.append(batch.slice(0, stop := upto(batch, bound)))
            if rest := batch.slice(stop, len(batch)) or next(run, None):
                heads[run] = rest
            else:
                del heads[run]
        yield from order.sort(concatenated(ready))


def with_whole_origins(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Keeps the rows of one source row in one batch, which a union below relies on."""
    held = Batch([], [])
    for batch in batches:
        start = 0
        while held and start < len(batch) and batch.origins[start] == held.origins[-1]:
            start += 1
        held = concatenated([held, batch.slice(0, start)])
        if start < len(batch):
            yield held
            held = batch.slice(start, len(batch))
    yield held
