"""Lookup rows are read once, in the session's transaction, and each task fills its cache from a copy."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import pairwise
from pathlib import Path

from runtime.contracts.lookups import LookupSource
from runtime.contracts.resource import Resource
from runtime.contracts.rows import Row
from runtime.engine.plan import Plan
from runtime.partitioning.segments import Segment
from runtime.partitioning.staging import Tape
from runtime.transformations.lookup.caches import StaticCache


def resources_of(plan: Plan, segment: Segment) -> list[Resource]:
    return list(dict.fromkeys(each for step in segment.steps for each in plan.uses.get(step, ())))


def cached_sources(plan: Plan, segment: Segment) -> list[LookupSource]:
    """A lookup enters its source in the plan just before its cache."""
    used = resources_of(plan, segment)
    return [
        source
        for source, cache in pairwise(plan.resources)
        if isinstance(source, LookupSource) and isinstance(cache, StaticCache) and cache in used
    ]


class LookupCopy(Resource):
    """In the session. It is taken when the cache would have been loaded."""

    def __init__(self, source: LookupSource, directory: Path) -> None:
        self.tape = Tape.within(directory)
        self.rows = 0
        self._source = source

    async def prepare(self) -> None:
        async with aclosing(self._source.all_rows()) as batches:
            async for rows in batches:
                await asyncio.to_thread(self.tape.add, rows)
                self.rows += len(rows)


class CopiedRows(LookupSource):
    """In a worker, in place of every lookup's own source."""

    name = "copy"
    tape: Tape

    @classmethod
    def standing_in(cls, resource: Resource) -> Resource:
        return cls() if isinstance(resource, LookupSource) else resource

    @property
    def definition(self) -> Row:
        return (self.tape.path,)

    async def all_rows(self, *, aside: bool = False) -> AsyncGenerator[list[Row], None]:
        for rows in self.tape:
            yield rows
