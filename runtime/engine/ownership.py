"""Which workers run a stream: one with others standing by, or several that share its partitions."""

import asyncio
from contextlib import suppress

from runtime.contracts.database import Database
from runtime.contracts.sources import WHOLE, Feed, Share
from runtime.engine.lease import Lease
from runtime.engine.ledger import Ledger
from runtime.engine.session import RunningSession
from runtime.errors import OutageError
from runtime.observing.progress import progress_of

MAX_WORKERS = 64
_STANDBY_SECONDS = 0.25


class Ownership:
    def __init__(self, session: RunningSession, ledger: Ledger, feed: Feed, stop: asyncio.Event) -> None:
        self._session = session
        self._ledger = ledger
        self._stop = stop
        self._timeout = session.task.lease_timeout
        plan = session.plan
        # With no state, a position that only moves from where it was read is all the fencing there need be.
        self._shared = (
            feed.divisible
            and ledger.database.writes_concurrently
            and not (plan.shared_states or plan.row_by_row or plan.gate or plan.other_connections)
            and not any(target.writer.stages_files for target in plan.targets)
        )
        self._seats = [self._name(ledger.key, seat) for seat in range(MAX_WORKERS if self._shared else 1)]
        self._peers: dict[str, Lease] = {}
        self._beside: Ledger
        self._evictor: Database | None = None
        self.lease: Lease
        self.share = WHOLE
        self.stood_by = False
        self.changed = asyncio.Event()
        """Set when `share` changes or the lease is lost."""

    @staticmethod
    def _name(key: tuple[str, str], seat: int = 0) -> str:
        return f"stream:{':'.join(key)}:{seat}"

    async def take(self) -> bool:
        """Stands by until this worker has a seat. False if it was stopped first."""
        lease = await self._wait_for(self._seats)
        if lease is None:
            return False
        self.lease = lease
        self._beside = Ledger(await self._session.connect_home(), *self._ledger.key)
        await self._count_peers()
        return True

    async def take_from(self, other: tuple[str, str]) -> bool:
        return await self._wait_for([self._name(other)]) is not None

    async def _wait_for(self, names: list[str]) -> Lease | None:
        leases = [Lease(self._ledger, name, self._timeout) for name in names]
        while True:
            for lease in leases:
                if await lease.try_take(self._evict):
                    return lease
            if not self.stood_by:
                self._session.log.info("standing by: another worker owns the stream")
                self.stood_by = True
                progress_of(*self._session.name).leave()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stop.wait(), _STANDBY_SECONDS)
                return None

    async def _evict(self, lock: str) -> None:
        self._session.log.warning("ending the transaction of a worker that went silent")
        self._evictor = self._evictor or await self._session.connect_home()
        await self._evictor.evict(lock)

    async def keep(self) -> None:
        """Runs beside the stream until it is cancelled."""
        while True:
            await asyncio.sleep(min(self._timeout / 4, 1 if self._shared else self._timeout))
            try:
                if not await self.lease.beat(self._beside):
                    self.changed.set()
                await self._count_peers()
            except OutageError:
                # SQLite makes this connection wait for the session's own transaction.
                if self._ledger.database.writes_concurrently:
                    raise

    async def _count_peers(self) -> None:
        if not self._shared:
            return
        working = []
        for name in self._seats[: await self._beside.count_leases(self._seats)]:
            if name == self.lease.name or await self._is_working(name):
                working.append(name)
        share = Share(working.index(self.lease.name), len(working))
        if share != self.share:
            self.share = share
            self.changed.set()

    async def _is_working(self, name: str) -> bool:
        peer = self._peers.setdefault(name, Lease(self._beside, name, self._timeout))
        _, state = await peer.state()
        if state == "silent" and await peer.try_take(self._evict):
            await peer.release()
            return False
        return state != "free"
