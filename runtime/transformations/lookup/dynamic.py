"""A cache that the rows passing through it keep in step with a target."""

import math
from dataclasses import dataclass
from typing import Any

from runtime.contracts.lookups import LookupSource
from runtime.contracts.resource import Journal, Resource, Session, SharedState
from runtime.contracts.rows import Row
from runtime.engine.plan import Plan
from runtime.errors import RowError, WshError
from runtime.expressions.numbers import integer_bounds
from runtime.observing.probes import Probed, Probes
from runtime.transformations.lookup.caches import fill, first_source
from runtime.transformations.lookup.keyed import KeyedIndex
from runtime.transformations.lookup.shape import Ambiguous, Convert, Shape

_UPDATE = 1
"""DD_UPDATE. DD_INSERT is 0, and NULL counts as that."""
_UNCHANGED, _INSERTED, _UPDATED = (0,), (1,), (2,)
"""NewLookupRow, ready to be put after an entry."""


@dataclass(frozen=True)
class Rules:
    """Numbers are places in an entry."""

    insert_else_update: bool
    update_else_insert: bool
    old_values: bool
    generated: int | None
    compared: tuple[int, ...]
    kept_on_null: frozenset[int]


class DynamicCache(SharedState, Probed):
    """It holds keys and values as the table will store them, so that loading it again changes no result."""

    def __init__(self, plan: Plan, source: LookupSource, shape: Shape, rules: Rules, memory: int) -> None:
        self.shape = shape
        self.probes = Probes(shape.step)
        self._plan = plan
        self._source = source
        self._rules = rules
        self._memory = memory
        self._width = len(shape.operators)
        self._index = KeyedIndex(shape, memory)
        self._journal = Journal()
        self._stored: list[Convert] = []
        self._waiting = False
        self._sequence: tuple[int, int, float] = 0, 0, math.inf
        """The last value given, the highest that may be given, and the lowest that is taken."""

    async def open(self, session: Session) -> None:
        self._journal = session.journal
        forms = await self._source.stored_forms()
        self._stored = [_through(forms.get(at), each) for at, each in enumerate(self.shape.converters)]
        readers = [
            each for each in self._plan.resources if isinstance(each, DynamicView) and each.reads(self)
        ]
        self._waiting = all(
            first_source(self._plan, each) is not self._plan.sources[0] for each in (self, *readers)
        )

    async def prepare(self) -> None:
        """Loads now if the first source does not come here, to see what earlier sources wrote."""
        if self._waiting:
            self._waiting = False
            await self.load()

    @property
    def lease(self) -> str:
        return f"table:{self._source.name}"

    def mirrors(self, table: str) -> bool:
        return table == self._source.name

    async def load(self) -> None:
        if self._waiting:
            return
        self._index = KeyedIndex(self.shape, self._memory)
        if (at := self._rules.generated) is not None:
            highest = self.shape.converters[self._width + at](await self._source.highest(self._width + at))
            self._sequence = max(highest or 0, 0), integer_bounds(self.shape.returned[at])[1], math.inf
        await fill(self._source.all_rows(), self._add)

    def _add(self, rows: list[Row]) -> None:
        rows = self.shape.converted(rows)
        self._index.add(rows)
        if self.shape.policy == "error":
            for row in rows:
                if isinstance(
                    found := self.peek(row[0] if self._width == 1 else row[: self._width]), Ambiguous
                ):
                    raise WshError(f"{self.shape.step}: {found}")
        if (at := self._rules.generated) is not None:
            last, limit, lowest = self._sequence
            if taken := [value for row in rows if (value := row[self._width + at]) is not None]:
                self._sequence = max(last, *taken), limit, min(lowest, *taken)

    def peek(self, key: Any) -> Any:
        """The key's entry, or None."""
        entries = self._index.entries
        if (entry := entries.get(key)) is not None:
            return entry
        try:
            return entries.get(self._stored_key(key))
        except RowError:  # No row has a key that its column could not hold.
            return None

    def apply(self, key: Any, values: Row, row_type: int | None, may_update: int | None, miss: Row) -> Any:
        """Gives the returned values and then NewLookupRow."""
        rules, entries = self._rules, self._index.entries
        next(self.probes.calls)
        if (old := entries.get(key)) is None:
            inserts = not row_type or (row_type == _UPDATE and rules.update_else_insert)
            if not inserts and self.peek(key) is None:
                next(self.probes.misses)
                return miss + _UNCHANGED
            if (old := entries.get(key := self._stored_key(key))) is None:
                next(self.probes.misses)
                return self._insert(key, values)
        if type(old) is Ambiguous:
            return old
        if may_update and (row_type == _UPDATE or (not row_type and rules.insert_else_update)):
            return self._update(key, old, values)
        return old + _UNCHANGED

    def _insert(self, key: Any, values: Row) -> Row:
        entry, sequence = self._stored_values(values), self._sequence
        if (at := self._rules.generated) is not None:
            entry[at] = self._next_value()
        self._journal.record(self._restore, key, None, sequence)
        self._index.insert(key, tuple(entry))
        if self._rules.old_values:
            entry = [value if index == at else None for index, value in enumerate(entry)]
        return (*entry, *_INSERTED)

    def _update(self, key: Any, old: Row, values: Row) -> Row:
        rules, entry = self._rules, self._stored_values(values)
        for at, value in enumerate(entry):
            if at == rules.generated or (value is None and at in rules.kept_on_null):
                entry[at] = old[at]
        if all(entry[at] == old[at] for at in rules.compared):
            return old + _UNCHANGED
        self._journal.record(self._restore, key, old, self._sequence)
        self._index.entries[key] = tuple(entry)
        return (*(old if rules.old_values else entry), *_UPDATED)

    def _next_value(self) -> int:
        last, limit, lowest = self._sequence
        if last >= limit:
            if lowest <= 1:
                raise WshError(f"{self.shape.step}: `generate` has run out of values; use a wider type")
            last, limit = 0, int(min(lowest - 1, limit))
        self._sequence = last + 1, limit, min(lowest, last + 1)
        return last + 1

    def _restore(self, key: Any, entry: Row | None, sequence: tuple[int, int, float]) -> None:
        self._sequence = sequence
        if entry is None:
            self._index.entries.pop(key, None)
        else:
            self._index.entries[key] = entry

    def _stored_key(self, key: Any) -> Any:
        if self._width == 1:
            return self._stored[0](key)
        return tuple([stored(value) for stored, value in zip(self._stored, key, strict=False)])

    def _stored_values(self, values: Row) -> list[Any]:
        return [stored(value) for stored, value in zip(self._stored[self._width :], values, strict=True)]


def _through(form: Convert | None, convert: Convert) -> Convert:
    return convert if form is None else lambda value: convert(form(value))


class DynamicView(Resource):
    """Reads the dynamic cache of another step, which may be planned later."""

    _cache: DynamicCache

    def __init__(self, plan: Plan, owner: str, places: list[int], converters: list[Convert]) -> None:
        self._plan = plan
        self._owner = owner
        self._columns = list(zip(places, converters, strict=True))

    def reads(self, cache: Resource) -> bool:
        return isinstance(cache, DynamicCache) and cache.shape.step == self._owner

    async def open(self, session: Session) -> None:
        [self._cache] = [
            each for each in self._plan.resources if isinstance(each, DynamicCache) and self.reads(each)
        ]

    async def prepare(self) -> None:
        await self._cache.prepare()

    def find(self, key: Any, miss: Row) -> Any:
        entry = self._cache.peek(key)
        return miss if entry is None else tuple([convert(entry[at]) for at, convert in self._columns])
