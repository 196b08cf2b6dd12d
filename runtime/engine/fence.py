"""Keeps an earlier attempt of a run from committing a batch, even if its process is frozen and wakes later.

An attempt holds its session's lock on every connection that commits. A later attempt ends the connections
of the earlier ones, and with them their transactions. Having got the locks, an attempt asks the history
whether it is still the current one, so one that comes late cannot take them back.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from runtime.contracts.database import Database
from runtime.engine.commit import Committer
from runtime.engine.session import RunningSession
from runtime.errors import OutageError, WshError

_RETRY_SECONDS = 0.25


@dataclass(frozen=True)
class Fence:
    name: str
    """The same for one task in all attempts of one run."""
    attempt: int
    confirm: Callable[[], Awaitable[None]]
    """Raises FencedError unless this attempt is the current one."""

    async def clear_way(self, session: RunningSession, stop: asyncio.Event) -> None:
        """Before the session opens, which an earlier attempt's table locks could hold up."""
        if self.attempt == 1:
            return
        try:
            databases = await session.commit_databases()
            await self.hold(session, databases, stop)
            if not session.plan.target_connections:  # The committer has a connection of its own.
                await databases[0].close()
        except BaseException:
            await session.close()
            raise

    async def hold(self, session: RunningSession, databases: list[Database], stop: asyncio.Event) -> None:
        for index, database in enumerate(databases):
            lock = f"run {self.name} {index}"
            try:
                await database.try_lock(f"{lock}#{self.attempt}")
            except OutageError:
                raise
            except WshError as error:  # A plain load needs no right to take locks.
                session.log.warning("only the history fences this session", cause=str(error))
                continue
            if not await database.try_lock(lock):
                session.log.warning(
                    "an earlier attempt is still connected to the target; ending it or waiting"
                )
                await self._wrest(database, lock, stop)
        await self.confirm()

    async def _wrest(self, database: Database, lock: str, stop: asyncio.Event) -> None:
        while not await database.try_lock(lock):
            await self.confirm()
            for earlier in range(1, self.attempt):
                await database.evict(f"{lock}#{earlier}")
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _RETRY_SECONDS)
                raise WshError("stopped while an earlier attempt held the target")


class FencedCommitter(Committer):
    _fence: Fence | None = None

    @classmethod
    async def behind(cls, fence: Fence, session: RunningSession, stop: asyncio.Event) -> Committer:
        self = await cls.open(session)
        assert isinstance(self, FencedCommitter)
        await fence.hold(session, self._databases, stop)
        self._fence = fence
        return self

    async def commit(self, record: Callable[[], Awaitable[None]] | None = None, *, last: bool = True) -> None:
        """An attempt that was taken for dead commits nothing, whether or not another has begun."""
        if self._fence:
            await self._fence.confirm()
        await super().commit(record, last=last)
