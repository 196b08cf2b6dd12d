"""The commit protocol. Batches, streams and services all go through it.

    begin    1. start a transaction in each target database
             2. fence: check that this worker still owns the stream
             3. take a turn on shared state, and reload it if anyone else had one since
    write    4. rows go to the targets, parents first, under savepoints that also cover state in memory
    commit   5. stage files; write state, positions, rejects and pending renames in the home database
             6. commit the other databases, and then the home
             7. rename the files, here or on their servers
    publish  8. send the messages that step 4 put in the outbox

The home database's commit decides. Before it, nothing counts; after it, `recover` finishes steps 7 and 8.
"""

import asyncio
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import groupby

from runtime.contracts.database import Database
from runtime.contracts.resource import SharedState
from runtime.contracts.rows import Batch
from runtime.contracts.targets import Rejected, Rename, Renamer
from runtime.durability import sync_directory
from runtime.engine.graph import Target
from runtime.engine.lease import Lease
from runtime.engine.ledger import Ledger
from runtime.engine.outbox import OutboxWriter
from runtime.engine.session import RunningSession
from runtime.errors import DuplicateKeyError, OutageError, RefusedError, StaleStateError, WshError
from runtime.observing import spans
from runtime.observing.tallies import BOUNDS, BUCKETS


class Committer:
    def __init__(self, session: RunningSession, databases: list[Database]) -> None:
        self._session = session
        self._databases = databases
        self._states = sorted(session.plan.shared_states, key=lambda state: state.lease)
        self._loaded_at: dict[SharedState, int] = {}
        self._turns: dict[SharedState, int] = {}
        self._began_by_loading = False
        """Loading state may do work that a rollback would take back and no `begin` would repeat."""
        self._tally: Counter[tuple[str, str]] = Counter()
        self._savepoints: list[tuple[int, Counter[tuple[str, str]]] | None] = []
        self.ledger = session.store = Ledger(databases[0], session.project.name, session.id)
        self._outboxes = [each.writer for each in session.targets if isinstance(each.writer, OutboxWriter)]
        for outbox in self._outboxes:
            outbox.ledger = self.ledger
        self.lease: Lease | None = None
        self.has_ledger = False
        self.in_transaction = False
        self.writing = asyncio.Event()
        """Set as `write_all` turns to its largest target, after which there is little to do but wait."""
        self.checks_deferred = False
        """Looks after each write for what the commit would refuse, which is slow."""

    @classmethod
    async def open(cls, session: RunningSession) -> "Committer":
        plan = session.plan
        self = cls(session, await session.commit_databases())
        # A plain load needs no table of ours, and so no right to create one.
        self.has_ledger = bool(
            plan.mode == "stream"
            or self._states
            or plan.gate
            or plan.commit_interval
            or any(each.writer.stages_files for each in plan.targets)
        )
        if self.has_ledger:
            await self.ledger.create()
            for state in self._states:
                await self.ledger.add_lease(state.lease)
            if plan.mode != "stream":  # A stream's worker must own it first.
                await self.recover()
        return self

    async def recover(self) -> None:
        await self._rename(await self.ledger.renames())
        if lost := await self.ledger.parcel_targets() - {each.step.casefold() for each in self._outboxes}:
            raise WshError(
                f"committed messages still wait for the target '{min(lost)}'; put it back for one run"
            )
        for outbox in self._outboxes:
            await outbox.recover()

    async def publish(self) -> None:
        for outbox in self._outboxes:
            await outbox.publish()

    async def begin(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """`first` runs before any state is loaded, and so may change it."""
        self.in_transaction, self._began_by_loading = True, False
        for database in self._databases:
            await self._begin(database)
        if self.lease:
            await self.lease.fence()
        if first:
            await first()
        for state in self._states:
            await self._take_turn(state)

    async def _begin(self, database: Database) -> None:
        while True:
            try:
                return await database.begin()
            except OutageError:
                if database.writes_concurrently or self._session.plan.mode != "batch":
                    raise
                self._session.log.info("waiting for another writer of the SQLite database")
                await asyncio.sleep(0.1)

    async def _take_turn(self, state: SharedState) -> None:
        epoch = self._loaded_at.get(state)
        if epoch is None or not await self.ledger.raise_epoch(state.lease, epoch):
            while True:
                epoch, _ = await self.ledger.lease(state.lease)
                if await self.ledger.raise_epoch(state.lease, epoch):
                    break
            await state.load()
            self._loaded_at[state], self._began_by_loading = epoch, True
        self._turns[state] = epoch + 1

    async def reload(self) -> None:
        """After a StaleStateError has been undone."""
        for state in self._states:
            if any(
                each.writer.table and state.mirrors(each.writer.table.name) for each in self._session.targets
            ):
                self._loaded_at.pop(state, None)
                await state.load()

    def keep(self) -> None:
        """Puts what is written so far beyond `discard`, without a commit. Only for files and memory."""
        self._session.journal.forget()
        self._count()

    async def discard(self) -> None:
        """Rolls back, and goes on in a new transaction."""
        await self.rollback()
        await self.begin()

    @property
    def uncommitted(self) -> dict[tuple[str, str], int]:
        """Counts of rows, by the summary's column and the target."""
        return dict(self._tally)

    def _count(self) -> None:
        for (column, step), count in self._tally.items():
            getattr(self._session.summary, column)[step] += count
        self._tally.clear()

    async def start_over(self) -> None:
        """Rolls back the databases but not the files, and has all state loaded again at the next `begin`."""
        self._session.journal.forget()
        await self.rollback()
        self._loaded_at.clear()

    async def run_alone(self, work: Callable[[], Awaitable[None]]) -> None:
        """In a transaction of its own."""
        await self.begin(work)
        await self.commit()

    async def savepoint(self, *, at_start: bool = False) -> None:
        """`at_start` says that nothing is done since `begin`. Then a rollback undoes as well, and none is set."""
        if at_start and not self._began_by_loading:
            self._savepoints.append(None)
            return
        self._savepoints.append((self._session.journal.mark(), self._tally.copy()))
        for database in self._databases:
            await database.savepoint()

    async def release(self) -> None:
        for database in self._databases if self._savepoints.pop() else ():
            await database.release_savepoint()

    async def undo(self) -> None:
        if not (savepoint := self._savepoints.pop()):
            await self.discard()
            return
        mark, self._tally = savepoint
        self._session.journal.undo_to(mark)
        for database in self._databases:
            await database.rollback_savepoint()

    async def write(self, target: Target, batch: Batch) -> None:
        """Raises RefusedError, after which the caller must undo or roll back."""
        try:
            affected = await self._session.timed("write", target.step, target.writer.write(batch))
        except RefusedError as error:
            stale = isinstance(error, DuplicateKeyError) and self.is_mirrored(target)
            raise (StaleStateError if stale else RefusedError)(f"{target.step}: {error}") from None
        if isinstance(target.writer, Rejected):
            self._tally["refused", target.step] += len(batch)
        else:
            self._tally["written", target.step] += len(batch)
            self._tally["affected", target.step] += affected

    def is_mirrored(self, target: Target) -> bool:
        table = target.writer.table
        return table is not None and any(state.mirrors(table.name) for state in self._states)

    async def write_all(self, outputs: dict[Target, list[Batch]]) -> None:
        largest = max(outputs, key=lambda target: sum(map(len, outputs[target])), default=None)
        # Targets with no savepoints go last, when the databases have accepted their rows.
        for target in sorted(self._session.targets, key=lambda each: each.writer.connection is None):
            if target is largest:
                self.writing.set()
            for batch in outputs.get(target, ()):
                await self.write(target, batch)
        for database in self._databases if self.checks_deferred else ():
            await database.check_deferred()

    async def commit(self, record: Callable[[], Awaitable[None]] | None = None, *, last: bool = True) -> None:
        """`record` writes the caller's own entries to the ledger. Call `publish` afterwards."""
        began, summary = time.perf_counter_ns(), self._session.summary
        with spans.inner_span("commit") as span:
            if span:
                written = [count for (column, _), count in self._tally.items() if column == "written"]
                span.set_attribute("wsh.rows_written", sum(written))
            await self._commit(record, last)
        took = time.perf_counter_ns() - began
        summary.commit_buckets[BOUNDS[bisect_left(BUCKETS, took / 1e9)]] += 1
        summary.commit_nanoseconds += took

    async def _commit(self, record: Callable[[], Awaitable[None]] | None, last: bool) -> None:
        home, *others = self._databases
        writers = [each.writer for each in self._session.targets if last or each.writer.per_transaction]
        renames = [rename for writer in writers for rename in await writer.stage()]
        for state in self._states:
            if last or not state.saves_at_end:
                await state.save()
        if record:
            await record()
        for rename in renames:
            await self.ledger.store_rename(rename)
        for database in others:
            await database.commit()
        await home.commit()
        self.in_transaction = False
        self._loaded_at.update(self._turns)
        self.keep()
        self._session.summary.commits += 1
        await self._rename(renames)

    async def rollback(self) -> None:
        self._session.journal.undo_to(0)
        self._tally.clear()
        self._savepoints.clear()
        self.in_transaction = False
        for database in self._databases:
            await database.rollback()

    async def _rename(self, renames: list[Rename]) -> None:
        for connection, group in groupby(renames, lambda each: each.connection):
            together = list(group)
            if connection:
                await self._rename_on_server(connection, together)
            for rename in together:
                if not connection:
                    await asyncio.to_thread(_publish, rename)
                await self.ledger.forget_rename(rename)

    async def _rename_on_server(self, connection: str, renames: list[Rename]) -> None:
        waiting = f"the work is committed, but its files on '{connection}' still have hidden names"
        known = connection in self._session.project.connections
        server = self._session.connector(connection) if known else None
        if not isinstance(server, Renamer):
            raise WshError(f"{waiting}; put that connection back for one run")
        try:
            await server.finish_renames(self._session.root, renames)
        except WshError as error:
            raise type(error)(f"{waiting}: {error}. The next run renames them first") from None


def _publish(rename: Rename) -> None:
    try:
        with suppress(FileNotFoundError):  # An earlier run got this far.
            rename.staged.replace(rename.final)
            sync_directory(rename.final.parent)
    except OSError as error:
        raise WshError(
            f"the work is committed, but {rename.staged} cannot be renamed to {rename.final}:"
            f" {error.strerror}. Clear the way; the next run renames it first"
        ) from None
