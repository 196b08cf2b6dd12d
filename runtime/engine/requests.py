"""Runs a session on a service's requests."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runtime.contracts.resource import Journal, Resource, Session
from runtime.contracts.rows import Batch, Row
from runtime.contracts.targets import Writer
from runtime.engine import state_format
from runtime.engine.commit import Committer
from runtime.engine.control import Control, Point, Units
from runtime.engine.gate import Gate
from runtime.engine.graph import Target
from runtime.engine.ledger import Ledger
from runtime.engine.session import RunningSession
from runtime.engine.stages import Fan, Harvest, Stage
from runtime.errors import RefusedError, RowError, StaleStateError
from runtime.model.types import DataType
from runtime.observing import spans
from runtime.observing.callers import Caller, callers

_SWEEP_SECONDS = 3600


class Request(Resource):
    """The source of a service's mapping."""

    def __init__(self, columns: dict[str, DataType], one_way: bool = False) -> None:
        self.columns = columns
        self.one_way = one_way


class Reply(Writer):
    """The target whose rows go back to the caller. Where there are several, each row goes as `(tag, row)`."""

    def __init__(self, columns: dict[str, DataType], tag: Any = None, is_fault: bool = False) -> None:
        self.columns = columns
        self.tag = tag
        self.is_fault = is_fault
        """Any row here undoes the request, and is all of its answer."""
        self.batches: list[Batch] = []
        self._journal = Journal()

    async def open(self, session: Session) -> None:
        self._journal = session.journal

    async def write(self, batch: Batch) -> int:
        self._journal.record(self.batches.pop)
        self.batches.append(batch)
        return len(batch)

    def take(self) -> list[Batch]:
        batches, self.batches = self.batches, []
        return batches


class Idempotency(NamedTuple):
    """A request that writes is done once for each user and key. A repeat gets the first one's answer."""

    user: str
    key: str
    body_digest: str | bytes


@dataclass(slots=True)
class Call:
    rows: list[Row]
    answer: asyncio.Future[list[Row]]
    idempotency: Idempotency | None = None
    compose: Callable[[list[Row]], Awaitable[None]] | None = None
    """Makes the reply before a commit. If it raises, the request is undone."""
    callers: tuple[Caller, ...] = field(default_factory=callers.get)


def _answer_of(parts: Iterable[tuple[Reply, Row]]) -> list[Row]:
    rows: list[Row] = []
    faults: list[Row] = []
    for reply, row in parts:
        (faults if reply.is_fault else rows).append(row if reply.tag is None else (reply.tag, row))
    return faults or rows


class RequestRun:
    """Handles one request, or one shared micro-batch, at a time.

    After anything but a RowError the pipeline may hold part of a request, and must not be used again.
    """

    def __init__(self, session: RunningSession, committer: Committer | None, keeps_keys: float) -> None:
        self._session = session
        self._committer = committer
        self._harvest = session.harvest
        self._read = session.summary.read
        self._step = next((source.step for source in session.plan.sources), "")
        self._row_by_row = session.plan.row_by_row
        self._gate = session.plan.gate
        self._stage: Stage = next(iter(session.pipeline.values()), None) or Fan(
            []
        )  # A one-way mapping may do nothing.
        self._replies = {each: each.writer for each in session.targets if isinstance(each.writer, Reply)}
        plain = [each for each, reply in self._replies.items() if reply.tag is None]
        self._plain = plain[0] if plain else None
        self._keeps_keys = keeps_keys
        self._swept_at: float | None = None
        self._stateless = session.plan.keeps_rows_apart()
        self.immediate = committer is None and not session.plan.waits()
        """`read` never suspends, so requests cannot overlap and need no queue."""
        self.shareable = committer is None and self._stateless
        self.repeatable = session.plan.repeatable
        self.in_doubt = False
        """The latest request got as far as its commit."""
        session.journal.recording = committer is not None

    async def read(self, rows: list[Row]) -> list[Row]:
        """Answers a request to a mapping that writes nothing."""
        self._read[self._step] += len(rows)
        outputs = await self._process(rows, range(len(rows)), last=True)
        if self._plain is not None and len(batches := outputs.get(self._plain, [])) == 1:
            answer: list[Row] = batches[0].rows
            return answer
        return _answer_of((reply, row) for reply, row, _ in self._replied(outputs))

    def _replied(self, outputs: dict[Target, list[Batch]]) -> Iterator[tuple[Reply, Row, int]]:
        for target, reply in self._replies.items():
            for batch in outputs.get(target, ()):
                for row, origin in zip(batch.rows, batch.origins, strict=True):
                    yield reply, row, origin

    async def answer(self, calls: list[Call]) -> None:
        # This task serves one request after another, and was started by just the first.
        served = tuple([caller for call in calls for caller in call.callers])
        callers.set(served)
        if not spans.tracer:
            return await self._answer(calls)
        session = self._session
        attributes: spans.Attributes = {**session.span_attributes, "wsh.requests": len(calls)}
        with spans.shared_span(
            f"process {'/'.join(session.name)}", attributes, [each.span for each in served]
        ):
            return await self._answer(calls)

    async def _answer(self, calls: list[Call]) -> None:
        if self._committer or self.shareable:
            self._read[self._step] += sum([len(call.rows) for call in calls])
        if self.shareable:
            await self._answer_together(calls)
            return
        [call] = calls
        try:
            rows = await (self._write(self._committer, call) if self._committer else self.read(call.rows))
        except RowError as error:
            _settle(call, error)
        else:
            _settle(call, rows)

    async def _answer_together(self, calls: list[Call]) -> None:
        rows = [row for call in calls for row in call.rows]
        await self._stage.push(Batch(rows, [index for index, call in enumerate(calls) for _ in call.rows]))
        for failure in self._harvest.take_failures():
            _settle(calls[failure.origin], RowError(str(failure)))
        answers: list[list[tuple[Reply, Row]]] = [[] for _ in calls]
        for reply, row, origin in self._replied(self._harvest.take_outputs()):
            answers[origin].append((reply, row))
        for call, answer in zip(calls, answers, strict=True):
            _settle(call, _answer_of(answer))

    async def _write(self, committer: Committer, call: Call, *, again: bool = False) -> list[Row]:
        self.in_doubt = False
        unwritable: Exception | None = None
        if call.idempotency:
            await self._sweep_keys(committer.ledger)
        await committer.begin()
        try:
            if (
                call.idempotency
                and (earlier := await _earlier_answer(committer.ledger, call.idempotency)) is not None
            ):
                await committer.rollback()
                return earlier
            if again:
                await committer.reload()
            await self._apply(committer, call.rows)
            faulted = any(reply.is_fault and reply.batches for reply in self._replies.values())
            taken = {target: reply.batches for target, reply in self._replies.items()}
            rows = _answer_of((reply, row) for reply, row, _ in self._replied(taken))
            if call.compose and not faulted:
                try:
                    await call.compose(rows)
                except Exception as error:
                    unwritable = error
            if faulted or unwritable or call.answer.done():  # In the last case the caller has given up.
                await committer.rollback()
                await self._discard()
                _settle(call, unwritable or rows)
                return rows
            if call.idempotency:
                await _keep_answer(committer.ledger, call.idempotency, rows)
            self.in_doubt = True
            await committer.commit()
        except RowError as error:
            await committer.rollback()
            await self._discard()
            # With a key, the cause may be the first try's own commit, which has just come through.
            if (
                isinstance(error, StaleStateError) or (call.idempotency and isinstance(error, RefusedError))
            ) and not again:
                return await self._write(committer, call, again=True)
            raise
        for reply in self._replies.values():
            reply.take()
        _settle(call, rows)  # It is committed, whatever the broker does now.
        await committer.publish()
        return rows

    async def _apply(self, committer: Committer, rows: list[Row]) -> None:
        parts = [[row] for row in rows] if self._row_by_row and rows else [rows]
        if self._gate:
            await _ControlledRequest(committer, self._harvest, self._stage, rows).run(
                self._gate, self._row_by_row
            )
            parts = [[]]
        for index, part in enumerate(parts):
            origins = range(index, index + len(part))
            await committer.write_all(await self._process(part, origins, last=index == len(parts) - 1))

    async def _sweep_keys(self, ledger: Ledger) -> None:
        now = time.time()
        if self._swept_at is None:
            await ledger.create()
        if self._swept_at is None or now > self._swept_at + min(self._keeps_keys, _SWEEP_SECONDS):
            self._swept_at = now
            await ledger.forget_answers(int(now - self._keeps_keys))

    async def _discard(self) -> None:
        """Leaves nothing of a failed request for the next one."""
        await self._stage.finish()
        self._harvest.take_outputs()
        self._harvest.take_failures()
        self._harvest.journal.undo_to(0)
        for reply in self._replies.values():
            reply.take()

    async def _process(
        self, rows: list[Row], origins: Sequence[int], *, last: bool
    ) -> dict[Target, list[Batch]]:
        harvest = self._harvest
        if rows:
            await harvest.push(self._stage, Batch(rows, origins))
        if last and not self._stateless:
            await self._stage.finish()
        outputs = harvest.take_outputs()
        if harvest.failures:
            raise RowError(str(harvest.take_failures()[0]))
        return outputs


class _ControlledRequest(Units):
    """Transactions within a request are savepoints: it is still answered after one commit, or has no effect."""

    def __init__(self, committer: Committer, harvest: Harvest, stage: Stage, rows: list[Row]) -> None:
        self._committer = committer
        self._harvest = harvest
        self._stage = stage
        self._rows = rows

    async def run(self, gate: Gate, row_by_row: bool) -> None:
        count = len(self._rows)
        await self._committer.savepoint()
        await Control(gate, self._harvest, self._stage, self, row_by_row=row_by_row).run(
            Point(0), Point(count)
        )
        await self.end_transaction(Point(count), commit=gate.commits_at_end)
        await self._committer.release()

    def numbered(self, start: int, stop: int) -> Batch:
        return Batch(self._rows[start:stop], range(start, stop))

    async def apply(self, start: int, stop: int) -> None:
        await self._harvest.push(self._stage, self.numbered(start, stop))
        await self._write()

    async def _write(self) -> None:
        if failures := self._harvest.take_failures():
            raise RowError(str(failures[0]))
        await self._committer.write_all(self._harvest.take_outputs())

    async def end_transaction(self, at: Point, *, commit: bool) -> None:
        if commit:
            await self._harvest.close_transaction()
            await self._write()
            await self._committer.release()
        else:
            with self._harvest.keeping_variables():
                await self._committer.undo()
        await self._committer.savepoint()


async def _earlier_answer(ledger: Ledger, sent: Idempotency) -> list[Row] | None:
    found = await ledger.answer(state_format.digest(sent[:2]))
    if found is None:
        return None
    body_digest, rows = found
    if body_digest != sent.body_digest:
        raise RowError(
            "this idempotency key was used with another request; send a new key with each new request"
        )
    return list(rows)


async def _keep_answer(ledger: Ledger, sent: Idempotency, rows: list[Row]) -> None:
    await ledger.store_answer(state_format.digest(sent[:2]), (sent.body_digest, rows), int(time.time()))


def _settle(call: Call, outcome: list[Row] | Exception) -> None:
    if call.answer.done():
        return
    if isinstance(outcome, Exception):
        call.answer.set_exception(outcome)
    else:
        call.answer.set_result(outcome)
