"""Applies micro-batches of messages, and commits them with their positions, ids and rejects."""

import math
import time
from abc import abstractmethod
from collections import defaultdict
from contextlib import aclosing
from functools import partial
from itertools import pairwise

from runtime.contracts.rows import Batch
from runtime.engine import state_format
from runtime.engine.attempt import attempt
from runtime.engine.commit import Committer
from runtime.engine.control import Control, Point, Units
from runtime.engine.graph import Gather
from runtime.engine.isolation import Setback, isolate
from runtime.engine.ledger import Reject
from runtime.engine.microbatch import MicroBatch
from runtime.engine.outbox import OutboxWriter
from runtime.engine.references import References
from runtime.engine.session import RunningSession
from runtime.errors import WshError

SPLITS = "split messages"
"""In the session's store: how many rows are committed of each message that a commit fell inside."""

Positions = dict[str, dict[str, str]]
"""By source and partition."""


def target_names(session: RunningSession) -> set[str]:
    """What tells a renamed stream by its targets."""
    return {
        writer.table.name
        if writer.table
        else f"topic {writer.topic}"
        if isinstance(writer, OutboxWriter)
        else "files"
        for writer in (target.writer for target in session.targets)
        if writer.table or writer.stages_files or isinstance(writer, OutboxWriter)
    }


class MessageRun(Units):
    def __init__(self, session: RunningSession, committer: Committer) -> None:
        self._session = session
        self._committer = committer
        self._ledger = committer.ledger
        [(source, self._stage)] = session.pipeline.items()
        self._step = source.step
        self._references = References(session.targets)
        self._gate = session.plan.gate
        self.stops_at_bad = self._gate is not None
        self._scoped = bool(self._gate) and any(
            isinstance(node, Gather) and node.per_transaction for node in session.plan.nodes
        )
        self._splits: dict[str, int] = {}
        self._excess_rejects = 0
        self._batch = MicroBatch()
        self._noted = 0
        """How many of the batch's messages are in the open transaction's accounts, or committed."""
        self._at_start = False
        """The batch opened the transaction, and none of it has been tried."""
        self._causes: dict[int, str] = {}
        self._ids: dict[int, str] = {}
        self._start_accounts()
        session.journal.recording = True

    def _start_accounts(self) -> None:
        self._positions: Positions = defaultdict(dict)
        self._rejects: list[Reject] = []
        self._seen: set[str] = set()
        self._finished_splits: list[str] = []
        self._messages = 0
        self._oldest = math.inf
        self._held: list[tuple[MicroBatch, int]] = []
        """The open transaction's good messages, where its end can still turn out bad."""

    @abstractmethod
    async def record(self, positions: Positions) -> None:
        """Inside the transaction."""

    @abstractmethod
    async def committed(self, positions: Positions, messages: int) -> None:
        """After it."""

    async def begin(self) -> None:
        if not self._committer.in_transaction:
            await self._committer.begin()

    async def reset(self) -> None:
        """Takes back what is not committed, so that it can be read again."""
        if self._committer.in_transaction:
            await self._committer.rollback()
        self._start_accounts()
        self._splits = await self._ledger.load_state(SPLITS)

    async def take(self, batch: MicroBatch) -> None:
        self._at_start = not (self._committer.in_transaction or self._gate)
        await self.begin()
        self._batch, self._noted = batch, 0
        await self._drop_repeats()
        self._causes = dict(batch.unreadable)
        if self._gate:
            await self._take_under_control()
        else:
            # The source's own transactions are kept whole: the commit falls after the last one that ends here.
            ends = [first + len(chunk.payloads) for first, chunk in batch.spans() if chunk.complete]
            if ends:
                await self.apply(0, ends[-1])
                await self.end_transaction(Point(ends[-1]), commit=True)
            if not batch.chunks[-1].complete:
                await self.apply(ends[-1] if ends else 0, batch.count)
        if self._committer.in_transaction or self._noted < batch.count:
            self._note(batch.count)

    async def _take_under_control(self) -> None:
        assert self._gate
        batch, session = self._batch, self._session
        control = Control(self._gate, session.harvest, self._stage, self, row_by_row=session.plan.row_by_row)
        done = {at: self._splits.get(batch.locate(at), 0) for at in range(batch.count if self._splits else 0)}
        for start, stop in pairwise(sorted({0, *(at for at in done if done[at]), batch.count})):
            await control.run(Point(start, done.get(start, 0)), Point(stop))
        if not self._gate.reached and (self._committer.in_transaction or self._noted < batch.count):
            await self.end_transaction(Point(batch.count), commit=True)  # No row waits for a decision.

    async def _drop_repeats(self) -> None:
        ids = {
            first + index: state_format.digest((chunk.source, id_))
            for first, chunk in self._batch.spans()
            for index, id_ in enumerate(chunk.ids or ())
            if id_ is not None
        }
        seen = await self._ledger.seen(list(ids.values()))
        self._ids = {}
        for at, digest in ids.items():
            if digest not in seen and digest not in self._seen:
                seen.add(digest)
                self._ids[at] = digest
        if len(self._ids) < len(ids):
            self._batch.drop(ids.keys() - self._ids.keys())

    def numbered(self, start: int, stop: int) -> Batch:
        return self._batch.rows(start, stop)

    async def apply(self, start: int, stop: int) -> int | None:
        await self.begin()
        widest = 1 if self._session.plan.row_by_row else None
        async with aclosing(isolate(stop, self._attempt, start=start, widest=widest)) as bad:
            async for message, cause in bad:
                self._causes[message] = cause
                if self.stops_at_bad:
                    return message
                self._note(message + 1)
        return None

    async def _attempt(self, start: int, stop: int) -> Setback | None:
        if not (rows := self._batch.rows(start, stop)):
            return None
        harvest = self._session.harvest
        push = partial(harvest.push, self._stage, rows)
        at_start, self._at_start = self._at_start, False
        return await attempt(
            self._committer,
            harvest,
            push,
            may_reload=stop - start == 1,
            references=self._references,
            at_start=at_start,
        )

    def _note(self, stop: int) -> None:
        """Adds the batch's messages before `stop` to the accounts."""
        batch, start = self._batch, self._noted
        self._noted = stop
        self._messages += stop - start
        if stop > start:
            self._oldest = min(self._oldest, batch.oldest)
        for (source, partition), position in batch.positions(start, stop).items():
            self._positions[source][partition] = position
        if not (self._causes or self._ids or self._splits or self._scoped):
            self._excess_rejects = max(self._excess_rejects - (stop - start), 0)
            return
        for message in range(start, stop):
            if message in self._ids:
                self._seen.add(self._ids[message])
            if message in self._causes:
                self._reject(batch, message, self._causes[message])
                continue
            self._excess_rejects = max(self._excess_rejects - 1, 0)
            if self._scoped and batch.rows(message, message + 1):
                self._held.append((batch, message))
            if self._splits and (place := batch.locate(message)) in self._splits:
                self._finished_splits.append(place)

    def _reject(self, batch: MicroBatch, message: int, cause: str) -> None:
        if done := self._splits.get(batch.locate(message)):
            cause += f" (its first {done} rows are in earlier transactions; a replay goes on after them)"
        self._rejects.append(reject := batch.reject(message, cause))
        self._excess_rejects += 1
        limit = self._session.task.max_rejects
        if limit is not None and self._excess_rejects > limit:
            raise WshError(
                f"stopped by a flood of bad messages, the latest at {reject.position}: {cause}. Fix the mapping,"
                f" the target or the producer, or raise max_rejects ({limit}); the stream goes on from its last commit"
            )

    async def end_transaction(self, at: Point, *, commit: bool) -> None:
        committer, harvest = self._committer, self._session.harvest
        await self.begin()
        self._note(at.unit)
        if (
            commit
            and self._scoped
            and (wrong := await attempt(committer, harvest, harvest.close_transaction, may_reload=True))
        ):
            commit = False
            for batch, message in self._held:
                self._reject(batch, message, f"its transaction failed as a whole: {wrong.cause}")
        if not commit:
            with harvest.keeping_variables():
                await committer.discard()
        split = {self._batch.locate(at.unit): at.rows_done} if at.rows_done else {}
        began = time.perf_counter()
        await committer.commit(partial(self._record, split))
        self._splits = {
            place: rows for place, rows in self._splits.items() if place not in self._finished_splits
        } | split
        if self._gate:
            self._gate.reached = False
        committer.checks_deferred &= not self._rejects
        summary = self._session.summary
        summary.read[self._step] += self._messages
        summary.rejected += len(self._rejects)
        if self._messages:
            summary.commit_seconds += time.perf_counter() - began
            summary.lag_seconds += max(time.time() - self._oldest, 0)
            summary.timed_commits += 1
        for reject in self._rejects if self._session.task.tracing != "terse" else ():
            self._session.log.warning("message rejected", position=reject.position, error=reject.error)
        positions, messages = self._positions, self._messages
        self._start_accounts()
        await self.committed(positions, messages)
        await committer.publish()

    async def _record(self, split: dict[str, int]) -> None:
        await self.record(self._positions)
        await self._ledger.store_rejects(self._session.workflow, self._rejects)
        await self._ledger.store_seen(self._seen, int(time.time()))
        await self._ledger.save_state(SPLITS, split, self._finished_splits)
