"""Runs one session of a workflow, as a batch or as a stream."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import structlog

from runtime.engine.batch import BatchRun
from runtime.engine.commit import Committer
from runtime.engine.error_log import ErrorRecords
from runtime.engine.fence import Fence, FencedCommitter
from runtime.engine.microbatch import Ending
from runtime.engine.plan import Plan
from runtime.engine.session import RunningSession, Summary, session_id
from runtime.engine.start import Start
from runtime.engine.stream import StreamRun
from runtime.engine.variables import SavedVariables
from runtime.errors import (
    DuplicateKeyError,
    FencedError,
    OutageError,
    RefusedError,
    StaleStateError,
    WshError,
)
from runtime.model.definitions import SessionTask
from runtime.model.project import FolderWorkflow, Project
from runtime.workflow.ledgers import copy_for_rehearsal, plan_to_run
from runtime.workflow.planning import Occasion, plan_session
from runtime.workflow.records import RunRequest

FIRST_CONNECTION_SECONDS = 10.0
_LONGEST_PAUSE = 5.0
_BATCH_ATTEMPTS = 3

Note = Callable[[str, Any], Awaitable[None]]
"""Keeps a fact in the run's history, and returns once it is durable."""


@dataclass
class RunOptions:
    parameters: Mapping[str, str] = field(default_factory=dict)
    idle: float | None = None
    start: Start = "resume"
    messages: int | None = None
    time_limit: float | None = None
    request: RunRequest = field(default_factory=RunRequest)
    rehearse: bool = False
    """Targets go to files, what acts on the outside is skipped, and nothing is saved."""
    rehearse_into: Path = Path("data/rehearsal")
    """From the project's directory."""


class SessionRun:
    def __init__(
        self,
        project: Project,
        workflow: FolderWorkflow,
        task: SessionTask,
        occasion: Occasion,
        options: RunOptions,
    ) -> None:
        self._project = project
        self._workflow = workflow
        self._task = task
        self._occasion = occasion
        self._options = options
        self._stop = asyncio.Event()
        self._streaming: asyncio.Task[None] | None = None
        self._log = structlog.get_logger().bind(workflow=workflow.path, session=str(task.task_name))
        self._plan: Plan | None = None
        self._unused: Plan | None = None
        """Made to learn the mode. It serves the first try, since a plan runs once."""
        self.fence: Fence | None = None
        """For a batch. A stream has its lease."""
        self.summary = Summary()
        self.outage: str | None = None
        """Why a stream is waiting to try again."""

    def stop(self, *, abort: bool) -> None:
        """A batch rolls back. A stream first commits what it has read, unless it is aborted."""
        self._stop.set()
        if abort and self._streaming:
            self._streaming.cancel()

    async def run(self, token: str, note: Note) -> None:
        """Notes `loaded`, with the final values of the mapping's variables.

        A batch commits a mark named by `token` with its rows. If the process dies before the note is kept,
        a run with the same token finds the mark and loads nothing.
        """
        if (rehearsal := self._occasion.rehearsal) is None:
            return await self._run(token, note)
        plan_session(self._project, self._workflow, self._task, self._occasion)  # Names the outputs.
        await asyncio.to_thread(rehearsal.clear)
        with TemporaryDirectory(prefix="wsh-") as scratch:
            rehearsal.ledger = Path(scratch, "ledger.db")
            await copy_for_rehearsal(self._project, self._workflow, self._task, self._occasion)
            return await self._run("", note)

    async def _run(self, token: str, note: Note) -> None:
        started = time.monotonic()
        try:
            self._unused = plan_session(self._project, self._workflow, self._task, self._occasion)
            if self._unused.mode == "stream":
                await self._abortable_stream()
                if not self._stop.is_set():  # A stream that was stopped has more to read.
                    await note("loaded", self._final_values())
            else:
                await self._batch(token and f"run {token}", note)
        finally:
            self.summary.seconds = time.monotonic() - started

    def _final_values(self) -> tuple[tuple[str, Any], ...]:
        saved = [
            each for each in (self._plan.resources if self._plan else ()) if isinstance(each, SavedVariables)
        ]
        return tuple((variable.name, variable.final) for each in saved for variable in each.variables)

    async def _session(self) -> RunningSession:
        unused, self._unused = self._unused, None
        self._plan = await plan_to_run(self._project, self._workflow, self._task, self._occasion, unused)
        return RunningSession(self._project, self._workflow.path, self._task, self._plan, self.summary)

    async def _batch(self, mark: str, note: Note) -> None:
        for attempts_left in reversed(range(_BATCH_ATTEMPTS)):
            session = await self._session()
            errors = ErrorRecords(session, self._occasion.run_id)
            try:
                if self.fence:
                    await self.fence.clear_way(session, self._stop)
                async with errors, session:
                    committer = await self._committer(session)
                    mark = mark if mark and await self._can_mark(committer, note) else ""
                    if mark and (found := await committer.ledger.load_state(mark)):
                        self._log.info("the session had committed before the run was interrupted")
                        values = self._restore(*found[""])
                    else:
                        anew = self._options.start == "anew"
                        batch = BatchRun(session, committer, errors, may_retry=attempts_left > 0, anew=anew)
                        await batch.run(self._stop, partial(self._mark, committer, mark))
                        values = self._final_values()
                    await note("loaded", values)
                    if mark:
                        with suppress(OutageError):
                            await committer.ledger.forget_state(mark)
                    return
            except StaleStateError as error:
                if not attempts_left:
                    raise
                self._log.warning("another writer came between; running the session again", cause=str(error))

    async def _committer(self, session: RunningSession) -> Committer:
        if self.fence:
            return await FencedCommitter.behind(self.fence, session, self._stop)
        return await Committer.open(session)

    async def _can_mark(self, committer: Committer, note: Note) -> bool:
        try:
            await committer.ledger.create()
        except OutageError:
            raise
        except WshError as error:
            self._log.warning(
                "without its wsh_ tables this session cannot be recovered by itself", cause=str(error)
            )
            await note("unmarked", 1)
            return False
        return True

    async def _mark(self, committer: Committer, mark: str) -> None:
        if mark:
            counts = (
                *committer.uncommitted.items(),
                *((("read", step), n) for step, n in self.summary.read.items()),
            )
            try:
                await committer.ledger.mark(mark, (self._final_values(), counts))
            except DuplicateKeyError:
                raise StaleStateError("the interrupted run's commit has just arrived") from None

    def _restore(self, values: Any, counts: Any) -> Any:
        for (column, step), count in counts:
            getattr(self.summary, column)[step] = count
        return values

    async def _abortable_stream(self) -> None:
        streaming = self._streaming = asyncio.create_task(self._stream())
        try:
            await asyncio.wait([streaming])
        finally:
            streaming.cancel()
            await asyncio.wait([streaming])
        if streaming.cancelled():
            raise WshError("aborted; the stream goes on from its last commit when it is run again")
        streaming.result()

    async def _stream(self) -> None:
        """Any doubt, such as a commit with no reply, is settled by starting again from the stored position."""
        options, start, task, summary = self._options, self._options.start, self._task, self.summary
        siblings = {
            session_id(each.path, t) for each in self._project.workflows() for t in each.definition.sessions
        }
        limit = options.time_limit or task.time_limit
        idle = task.idle_time if options.idle is None else options.idle
        ending = Ending(
            self._stop, idle, options.messages or task.message_count, limit and time.monotonic() + limit
        )
        gives_up_at: float | None = time.monotonic() + FIRST_CONNECTION_SECONDS
        pause, careful = 0.1, False
        while not self._stop.is_set():
            read = summary.read.total()
            try:
                async with await self._session() as session:
                    committer = await Committer.open(session)
                    committer.checks_deferred = careful
                    async with StreamRun(session, committer, ending) as stream:
                        try:
                            if not await stream.take_over(start, siblings):
                                return
                        finally:
                            gives_up_at = None if stream.has_worked else gives_up_at
                        start = "resume"
                        await stream.start()
                        self.outage = gives_up_at = None
                        self._forget_given_variables(session.plan)
                        await stream.run()
                    return
            except RefusedError:
                # A deferred constraint failed at the commit. Looking after each write finds the message.
                if careful and summary.read.total() == read:
                    raise
                careful = True
            except (OutageError, FencedError) as error:
                # A server that never answered is more likely a wrong address than an outage.
                if gives_up_at is not None and time.monotonic() > gives_up_at:
                    raise
                pause = 0.1 if summary.read.total() > read else min(pause * 2, _LONGEST_PAUSE)
                self.outage = str(error)
                self._log.warning("stream interrupted; trying again", error=self.outage, seconds=pause)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stop.wait(), pause)

    def _forget_given_variables(self, plan: Plan) -> None:
        """They are saved by now, and a stream that starts again must go on from there."""
        for resource in plan.resources:
            if isinstance(resource, SavedVariables) and self._occasion.given:
                for variable in resource.variables:
                    self._occasion.given.pop(variable.name, None)
