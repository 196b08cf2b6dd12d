"""Files through which the session and its workers hand each other rows, a batch at a time."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from runtime.contracts.rows import Batch
from runtime.errors import WshError
from runtime.partitioning.routing import Route
from runtime.transformations.spill.batches import taken


@contextmanager
def reaching(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WshError(
            f"cannot stage rows in {directory}: {error.strerror}; set `staging` in wsh.yaml to a directory"
            " with room, which the session and its workers share"
        ) from None


@dataclass
class Tape:
    """Each has a name of its own, so a task that runs twice never mixes its attempts."""

    path: Path
    length: int = 0
    shift: int = 0
    """To add to the origins, which a worker that reads a share numbers from 0."""

    @classmethod
    def within(cls, directory: Path) -> "Tape":
        return cls(directory / uuid4().hex)

    def add(self, item: object) -> None:
        with reaching(self.path.parent), self.path.open("ab") as file:
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
        self.length += 1

    def __iter__(self) -> Iterator[Any]:
        if self.length:
            with reaching(self.path.parent), self.path.open("rb") as file:
                for _ in range(self.length):
                    yield pickle.load(file)

    def batches(self) -> Iterator[Batch]:
        return (shifted(batch, self.shift) for batch in self)


def discard(tapes: Iterable[Tape]) -> None:
    for tape in tapes:
        tape.path.unlink(missing_ok=True)


def shifted(batch: Batch, shift: int) -> Batch:
    if not shift:
        return batch
    if batch.arrays is None:
        return Batch(batch.rows, [origin + shift for origin in batch.origins])
    import pyarrow.compute as pc

    from runtime.engine.columnar.batch import ArrowBatch, origin_array

    return ArrowBatch(batch.arrays, pc.add(origin_array(batch.origins), shift))


class Dealer:
    """Deals batches to a tape for each partition. Given `first`, it adds each row's number as a column."""

    def __init__(self, directory: Path, route: Route, first: int | None) -> None:
        self.tapes = [Tape.within(directory) for _ in range(route.count)]
        self._route = route
        self._first = first
        self._dealt = 0

    def add(self, batch: Batch) -> None:
        if self._first is not None:
            batch = _numbered(batch, self._first + self._dealt)
        for tape, positions in zip(self.tapes, self._route.positions(batch, self._dealt), strict=True):
            if len(positions):
                tape.add(taken(batch, positions))
        self._dealt += len(batch)


def _numbered(batch: Batch, first: int) -> Batch:
    if batch.arrays is None:
        return Batch([(*row, number) for number, row in enumerate(batch.rows, first)], batch.origins)
    import pyarrow as pa

    from runtime.engine.columnar.batch import ArrowBatch

    return ArrowBatch([*batch.arrays, pa.arange(first, first + len(batch))], batch.origins)
