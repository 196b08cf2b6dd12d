"""Runs a session whose sources end, in one transaction."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import partial
from typing import Protocol

from runtime.contracts.rows import DD_INSERT, DD_REJECT, Batch, Failure, Row
from runtime.contracts.sources import Reader
from runtime.contracts.targets import Rejected
from runtime.engine.attempt import attempt
from runtime.engine.checkpoints import Checkpoints, waits_for_last_commit
from runtime.engine.commit import Committer
from runtime.engine.error_log import READER, TRANSFORMATION, WRITER, BadRow, ErrorRecords
from runtime.engine.graph import Source, Target, driver
from runtime.engine.isolation import Setback, isolate
from runtime.engine.session import RunningSession
from runtime.engine.spool import Spool
from runtime.engine.stages import Stage
from runtime.errors import AbortError, RefusedError, StaleStateError, WshError

_ORIGINS_A_SOURCE = 1 << 48


class Watcher(Protocol):
    def reading(self, session: str, source: str, rows: int, size: tuple[int, int] | None) -> None:
        """Told when a source starts, and after each of its batches. `size` is the reader's `progress`."""

    def ended(self) -> None:
        """The session reads no more, whether or not it will commit."""


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
"""Hears of the batch sessions that run in this context."""


class BatchRun:
    def __init__(
        self,
        session: RunningSession,
        committer: Committer,
        records: ErrorRecords,
        *,
        may_retry: bool,
        anew: bool,
    ) -> None:
        """With `may_retry`, a key that a cache did not know of ends the run with StaleStateError."""
        self._session = session
        self._committer = committer
        self._records = records
        self._may_retry = may_retry
        self._sources = list(session.pipeline)
        self._anew = anew
        controlled = session.plan.gate or session.plan.commit_interval
        self._checkpoints = (
            Checkpoints(session, committer, self._load_rows, self._drain) if controlled else None
        )
        self._errors = 0
        self._refused: Counter[str] = Counter()
        self._held: dict[Target, Spool] = {}
        # Rows of one origin reach two targets together only if no operator or source separates them.
        self._waits_for = {
            child: [
                parent
                for parent in session.targets[:index]
                if session.refers_to(child, parent) and driver(parent) is not driver(child)
            ]
            for index, child in enumerate(session.targets)
        }
        if self._checkpoints and any(self._waits_for.values()):
            # Nothing can be held back past a commit, so the order of the steps must do.
            self._waits_for = {child: [] for child in session.targets}
        # A row that a cache keeps but its table lacks would give later rows a key that leads nowhere.
        self._skips_whole_rows = (
            session.task.max_errors != 0
            and any(map(committer.is_mirrored, session.targets))
            and not any(self._waits_for.values())
        )

    async def run(self, stop: asyncio.Event, mark: Callable[[], Awaitable[None]]) -> None:
        """`stop` interrupts the load, even in a long query, but never the commit. `mark` runs within that."""
        loading, stopping = asyncio.create_task(self._load()), asyncio.create_task(stop.wait())
        try:
            await asyncio.wait([loading, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            loading.cancel()
            stopping.cancel()
            await asyncio.wait([loading, stopping])
            for spool in self._held.values():
                spool.close()
            if watching := watcher.get():
                watching.ended()
        if loading.cancelled():
            raise WshError(f"stopped. {self._outcome()}")
        try:
            loading.result()
        except AbortError as error:
            place = "" if error.origin is None else f"{self._locate(error.origin)}: {error.step}: "
            raise AbortError(f"{place}aborted: {error}. {self._outcome()}") from None
        self._session.summary.rejected += self._errors
        self._session.summary.refused += self._refused

        async def record() -> None:
            await mark()
            if self._checkpoints:
                await self._checkpoints.forget()

        await self._committer.commit(record)
        await self._publish()

    async def _publish(self) -> None:
        try:
            await self._committer.publish()
        except WshError as error:
            raise WshError(
                f"the load is committed, but its messages are not all sent: {error}. The next run sends them first"
            ) from None

    def _outcome(self) -> str:
        if self._checkpoints and self._checkpoints.any_committed:
            return "The next run goes on from the last commit"
        return "Nothing was committed"

    async def _load(self) -> None:
        session, checkpoints = self._session, self._checkpoints
        session.harvest.deliver, session.harvest.delivers_all = self._deliver, checkpoints is not None
        await (
            checkpoints.begin(anew=self._anew) if checkpoints else self._committer.begin(session.before_load)
        )
        for index, source in enumerate(self._sources):
            await session.prepare(source)
            await self._read(source, index * _ORIGINS_A_SOURCE)
        await session.after_load()

    async def _read(self, source: Source, first_origin: int) -> None:
        session, stage = self._session, self._session.pipeline[source]
        assert isinstance(source.reader, Reader)
        session.summary.read[source.step] = 0
        self._report(source.step, None)
        async with aclosing(source.reader.read(first_origin)) as batches:
            while read := await session.timed("read", source.step, anext(batches, None)):
                batch, unreadable = read
                session.summary.read[source.step] += len(batch) + len(unreadable)
                for origin, cause in unreadable:
                    if self._checkpoints:  # The rows before it may belong to transactions that can commit.
                        before = bisect_left(batch.origins, origin)
                        await self._deliver(stage, batch.slice(0, before))
                        batch = batch.slice(before, len(batch))
                    session.harvest.failures.append(Failure(origin, source.step, cause))
                await self._deliver(stage, batch)
                self._report(source.step, source.reader.progress())
                await asyncio.sleep(0)  # Lets a request to stop through.
        await stage.finish()
        await self._drain()
        if self._checkpoints:
            await self._checkpoints.end_source(last=source is self._sources[-1])

    def _report(self, step: str, size: tuple[int, int] | None) -> None:
        if watching := watcher.get():
            watching.reading(self._session.id, step, self._session.summary.read[step], size)

    async def _deliver(self, stage: Stage, batch: Batch) -> None:
        if self._checkpoints and batch and not stage.gathers:
            await self._drain()
            await self._checkpoints.deliver(stage, batch)
        else:
            await self._load_rows(stage, batch)

    @property
    def _catching_up(self) -> bool:
        return self._checkpoints is not None and self._checkpoints.catching_up

    async def _load_rows(self, stage: Stage, batch: Batch) -> None:
        if self._skips_whole_rows and not stage.gathers and not self._catching_up:
            await self._drain()
            await self._deliver_whole_rows(stage, batch)
            return
        if self._session.plan.row_by_row:
            for index in range(len(batch)):
                await self._session.harvest.push(stage, batch.slice(index, index + 1))
                await self._drain()
        elif batch:
            await self._session.harvest.push(stage, batch)
        await self._drain()

    async def _deliver_whole_rows(self, stage: Stage, batch: Batch) -> None:
        session = self._session

        async def try_rows(start: int, stop: int) -> Setback | None:
            rows, alone = batch.slice(start, stop), stop - start == 1
            push = partial(session.harvest.push, stage, rows)
            wrong = await attempt(self._committer, session.harvest, push, may_reload=alone)
            if not recording:
                session.journal.forget()
            return wrong and Setback(wrong.cause)

        recording, session.journal.recording = session.journal.recording, True
        async for index, text in isolate(len(batch), try_rows, widest=1 if session.plan.row_by_row else None):
            step, _, cause = text.partition(": ")
            self._fail(Failure(batch.origins[index], step, cause))
        session.journal.recording = recording

    async def _drain(self) -> None:
        harvest = self._session.harvest
        failures, outputs = harvest.take_failures(), harvest.take_outputs()
        if self._checkpoints:
            self._checkpoints.written.update({each.step: sum(map(len, outputs[each])) for each in outputs})
        if self._catching_up:
            failures = []
            outputs = {target: outputs[target] for target in outputs if target.writer.stages_files}
            outputs = {target: outputs[target] for target in outputs if waits_for_last_commit(target.writer)}
        for failure in failures:
            self._fail(failure)
        for target in self._session.targets:
            batches = outputs.get(target, [])
            if any(self._is_incomplete(target, parent) for parent in self._session.targets):
                if batches and target not in self._held:
                    self._held[target] = Spool()
                for batch in batches:
                    self._held[target].add(batch)
                continue
            if target in self._held:
                for batch in self._held[target]:
                    await self._write(target, batch)
                self._held.pop(target).close()
            for batch in batches:
                await self._write(target, batch)

    def _is_incomplete(self, child: Target, parent: Target) -> bool:
        """Whether `parent` may still lack a row that `child` refers to."""
        if parent in self._held and parent is not child:
            order = self._session.targets
            return self._session.refers_to(child, parent) and order.index(parent) < order.index(child)
        return parent in self._waits_for[child] and parent not in self._session.harvest.finished

    async def _write(self, target: Target, batch: Batch) -> None:
        committer = self._committer
        if target.writer.connection is None:
            await committer.write(target, batch)
            if isinstance(target.writer, Rejected) and self._records.wanted:
                for row, origin in zip(batch.rows, batch.origins, strict=True):
                    self._record(
                        Failure(origin, target.step, "flagged DD_REJECT", _ports(target, row)), DD_REJECT
                    )
            return

        async def try_rows(start: int, stop: int) -> Setback | None:
            await committer.savepoint()
            try:
                await committer.write(target, batch.slice(start, stop))
            except RefusedError as error:
                if isinstance(error, StaleStateError) and self._may_retry:
                    raise
                await committer.undo()
                return Setback(str(error))
            await committer.release()
            return None

        async for index, cause in isolate(len(batch), try_rows):
            row = batch.rows[index]
            failure = Failure(
                batch.origins[index], target.step, cause.removeprefix(f"{target.step}: "), _ports(target, row)
            )
            flags = [
                value for column, value in zip(target.columns, row, strict=True) if column is target.row_type
            ]
            self._fail(failure, flags[0] if flags else DD_INSERT, fatal=committer.is_mirrored(target))

    def _locate(self, origin: int) -> str:
        source, number = divmod(origin, _ORIGINS_A_SOURCE)
        reader = self._sources[source].reader
        assert isinstance(reader, Reader)
        return reader.locate(number)

    def _record(self, failure: Failure, row_type: int | None) -> None:
        index, number = divmod(failure.origin, _ORIGINS_A_SOURCE)
        source = self._sources[index].step
        kind = READER if failure.step == source else TRANSFORMATION if row_type is None else WRITER
        self._records.add(BadRow(kind, failure.step, failure.cause, failure.row, source, number, row_type))

    def _fail(self, failure: Failure, row_type: int = DD_INSERT, *, fatal: bool = False) -> None:
        at_target = any(target.step == failure.step for target in self._session.targets)
        self._record(failure, row_type if at_target else None)
        self._refused[failure.step] += at_target
        self._errors += 1
        self._session.summary.unreadable += any(each.step == failure.step for each in self._sources)
        self._session.summary.first_error = self._session.summary.first_error or str(failure)
        limit = self._session.task.max_errors
        if limit is not None and self._errors > limit:
            remedy = (
                f"more than max_errors ({limit}) rows are bad" if limit else "fix the row or set max_errors"
            )
        elif fatal:
            remedy = (
                "fix the row, which cannot be skipped because a lookup or dimension has handed on its key"
            )
        else:
            if self._session.task.tracing != "terse":
                self._session.log.warning("row skipped", row=self._locate(failure.origin), error=str(failure))
            return
        raise WshError(f"{self._locate(failure.origin)}: {failure}. {self._outcome()}; {remedy}")


def _ports(target: Target, row: Row) -> tuple[tuple[str, object], ...]:
    pairs = zip(target.columns, row, strict=True)
    return tuple((column.name, value) for column, value in pairs if column is not target.row_type)
