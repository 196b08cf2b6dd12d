"""Aggregates whose states outlive a run."""

from collections.abc import Iterable, Iterator

from runtime.contracts.rows import DD_INSERT, DD_UPDATE, Batch, Row
from runtime.engine.graph import Operator
from runtime.engine.saved import SavedValues
from runtime.errors import WshError
from runtime.transformations.aggregator.fold import Failed, Fold, Group
from runtime.transformations.spill.batches import batched
from runtime.transformations.spill.order import ascending_key

_DEFINITION = "definition"
"""No group has this key, since theirs are tuples."""


class SavedGroups(SavedValues):
    """Each group's states, beside the definition that gave them."""

    def __init__(self, step: str, definition: str) -> None:
        super().__init__(f"aggregator:{step}")
        self._step = step
        self._definition = definition

    async def load(self) -> None:
        await super().load()
        if (saved := self.entries.get(_DEFINITION, self._definition)) != self._definition:
            raise WshError(
                f"{self._step}: the saved totals are of [{saved}], but the step now has [{self._definition}];"
                " restore it, or rename the step and load all rows again to start new totals"
            )

    async def forget(self) -> None:
        self.entries.clear()
        await self._session.store.forget_state(self.name)

    def keep(self, key: Row, states: Row) -> None:
        if _DEFINITION not in self.entries:
            self.put(_DEFINITION, self._definition)
        self.put(key, states)


class Incremental(Operator):
    """Gives the groups that this run's rows touch, each with its DD_* flag at the end."""

    def __init__(self, fold: Fold, saved: SavedGroups) -> None:
        self._fold = fold
        self._saved = saved
        self._groups: dict[Row, Group] = {}

    def push(self, side: int, batch: Batch) -> Iterable[Batch]:
        fold, groups = self._fold, self._groups
        for row, origin in zip(batch.rows, batch.origins, strict=True):
            if (key := row[: fold.keys]) not in groups:
                groups[key] = fold.begin(self._saved.entries.get(key))
            fold.add(groups[key], row, origin)
        return ()

    def finish(self, side: int) -> Iterator[Batch]:
        return batched(map(self._saved_result, sorted(self._groups, key=ascending_key)))

    def _saved_result(self, key: Row) -> tuple[Row, int]:
        row, origin = self._fold.result(self._groups[key])
        flag = DD_UPDATE if key in self._saved.entries else DD_INSERT
        states = row[self._fold.plain :]
        if not any(type(state) is Failed for state in states):
            self._saved.keep(key, states)
        return (*row, flag), origin
