"""Lookups that only read: queried for each batch, loaded once, or loaded again and again."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from runtime.contracts.lookups import LookupSource
from runtime.contracts.resource import Resource, Session
from runtime.contracts.rows import Row
from runtime.engine.graph import Source
from runtime.engine.plan import Plan
from runtime.errors import WshError
from runtime.expressions.templates import Template
from runtime.expressions.terms import Operation
from runtime.observing.probes import Probed, Probes
from runtime.transformations.lookup.keyed import KeyedIndex
from runtime.transformations.lookup.ranged import RangedIndex
from runtime.transformations.lookup.shape import Shape

Index = KeyedIndex | RangedIndex


def new_index(shape: Shape, memory: float) -> Index:
    return (KeyedIndex if shape.is_keyed else RangedIndex)(shape, memory)


async def fill(batches: AsyncGenerator[list[Row], None], add: Callable[[list[Row]], None]) -> None:
    async with aclosing(batches):
        async for rows in batches:
            await asyncio.to_thread(add, rows)


def first_source(plan: Plan, resource: Resource) -> Source | None:
    """The source just before which the resource is prepared."""
    return next((each for each in plan.sources if resource in plan.resources_after(each)), None)


class LiveRows(Probed):
    def __init__(self, source: LookupSource, shape: Shape, miss: Row) -> None:
        self._source = source
        self._shape = shape
        self._miss = miss
        self.probes = Probes(shape.step)

    async def open(self, session: Session) -> None:
        if await self._source.written_by_session():
            session.run_row_by_row()

    async def fetch(self, inputs: list[Row]) -> list[Any]:
        shape, width = self._shape, self._shape.equalities
        rows = await self._source.rows_with(list(dict.fromkeys(each[:width] for each in inputs)))
        index = new_index(shape, math.inf)
        index.add(shape.converted(rows))
        index.finish()
        miss = self._miss
        found = [index.find(each[0] if len(each) == 1 else each, miss) for each in inputs]
        entries = [each[0] for each in found] if shape.policy == "all" else found
        self.probes.add(len(found), sum([each is miss for each in entries]))
        return found

    async def fetch_one(self, *values: Any) -> Any:
        return (await self.fetch([values]))[0]


class StaticCache(Probed):
    def __init__(
        self, plan: Plan, source: LookupSource, shape: Shape, memory: int, refresh: float | None
    ) -> None:
        self._plan = plan
        self._source = source
        self._shape = shape
        self._memory = memory
        self._refresh = refresh
        self._index: Index | None = None
        self._refreshing: asyncio.Task[None] | None = None
        self._entries: dict[Any, Any] = {}
        self._get = partial(self._entries.get)
        self.probes = Probes(shape.step)

    @property
    def operation(self) -> Operation:
        """Takes a key and what to give for a miss."""
        if self._refresh or not self._shape.is_keyed:
            return Operation("indexed lookup", self._find, sees_nulls=True)
        probes = self.probes
        counting = Template(
            ("key", "miss"),
            "found if (found := get(key, step(calls))) is not None else step(misses) or miss",
            get=self._get,
            step=next,
            calls=probes.calls,
            misses=probes.misses,
        )
        return Operation("lookup", self._get, sees_nulls=True, inline=counting, counts=probes.add)

    async def open(self, session: Session) -> None:
        self._log = session.log.bind(step=self._shape.step)

    async def prepare(self) -> None:
        twin = await self._twin()
        index = self._index = twin._index if twin else await self._load(aside=False)
        if self._refresh:
            self._refreshing = self._refreshing or asyncio.create_task(self._keep_fresh(self._refresh))
        elif isinstance(index, KeyedIndex) and isinstance(index.entries, dict):
            self._entries.update(index.entries)
            index.entries = self._entries
        elif isinstance(index, KeyedIndex):
            # Code is compiled before the size is known. A partial can be re-aimed, and adds no Python frame.
            self._get.__setstate__((index.entries.get, (), None, None))  # type: ignore[attr-defined]

    async def close(self) -> None:
        if self._refreshing:
            self._refreshing.cancel()
            await asyncio.wait([self._refreshing])
        self._index = None
        self._entries.clear()

    def _find(self, key: Any, miss: Row) -> Any:
        assert self._index is not None
        found = self._index.find(key, miss)
        next(self.probes.calls)
        if (found[0] if type(found) is list else found) is miss:
            next(self.probes.misses)
        return found

    async def _twin(self) -> "StaticCache | None":
        """An equal cache that is loaded, unless the session may have changed the rows since."""
        for other in self._plan.resources:
            if (
                isinstance(other, StaticCache)
                and other._index
                and not (other._refresh or self._refresh)
                and (other._shape, other._source.definition) == (self._shape, self._source.definition)
                and (
                    first_source(self._plan, other) is first_source(self._plan, self)
                    or not await self._source.written_by_session()
                )
            ):
                return other
        return None

    async def _load(self, *, aside: bool) -> Index:
        index = new_index(self._shape, self._memory)
        await fill(self._source.all_rows(aside=aside), lambda rows: index.add(self._shape.converted(rows)))
        await asyncio.to_thread(index.finish)
        return index

    async def _keep_fresh(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            try:
                self._index = await self._load(aside=True)
            except Exception as error:  # Whatever it was, the next try may succeed.
                self._log.warning(
                    "lookup not refreshed; keeping its rows",
                    error=str(error),
                    exc_info=not isinstance(error, WshError),
                )
