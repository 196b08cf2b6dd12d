"""One operation of a workflow that answers requests."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from runtime.contracts.rows import Row
from runtime.engine.commit import Committer
from runtime.engine.graph import Source
from runtime.engine.requests import Call, Idempotency, Reply, Request, RequestRun
from runtime.engine.session import RunningSession, Summary
from runtime.errors import OutageError, RowError, WshError
from runtime.model.definitions import SessionTask
from runtime.model.project import FolderWorkflow, Project
from runtime.workflow.deadlines import Deadlines
from runtime.workflow.ledgers import plan_to_run, usual_occasion
from runtime.workflow.planning import plan_session

R = TypeVar("R")

MAX_WAITING = 2000
_MOST_SHARED = 500
_USUAL_COPIES = 4
_CLOSE_SECONDS = 5.0


class Service:
    def __init__(self, project: Project, workflow: FolderWorkflow, task: SessionTask | None = None) -> None:
        assert workflow.definition.service is not None
        self.project = project
        self.workflow = workflow
        self.task = task or workflow.definition.sessions[0]
        self.options = workflow.definition.service
        self.name = str(self.options.name or workflow.name)
        plan = plan_session(project, workflow, self.task, usual_occasion(project, workflow, self.task))
        [self.source] = [
            node.reader
            for node in plan.nodes
            if isinstance(node, Source) and isinstance(node.reader, Request)
        ]
        self.replies = [each.writer for each in plan.targets if isinstance(each.writer, Reply)]
        self.request = self.source.columns
        self.response = self.replies[0].columns if self.replies else {}
        self.waiting: deque[Call] = deque()
        self._deadlines = Deadlines(self.options.timeout)
        self._first = _Copy(self)
        self._copies = [self._first]
        self._has_state = bool(plan.shared_states)
        self._starting: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        return self._first.run is not None

    async def start(self) -> None:
        """For a service that no request may start. A failure is logged, and a later request has it tried again."""
        try:
            await self._first.start()
        except WshError as error:
            await self._first.end()
            structlog.get_logger().error("service not started", service=self.name, error=str(error))

    async def reply(
        self, rows: list[Row], idempotency: Idempotency | None, write: Callable[[list[Row]], Awaitable[R]]
    ) -> R:
        """As `call`, giving what `write` makes of the answer. If that raises, nothing has been committed."""
        written: list[tuple[list[Row], R]] = []

        async def compose(answer: list[Row]) -> None:
            written[:] = [(answer, await write(answer))]

        answer = await self.call(rows, idempotency, compose)
        return written[0][1] if written and written[0][0] is answer else await write(answer)

    async def call(
        self,
        rows: list[Row],
        idempotency: Idempotency | None = None,
        compose: Callable[[list[Row]], Awaitable[None]] | None = None,
    ) -> list[Row]:
        """Answers after the commit. Raises RowError if the request is at fault, and TimeoutError."""
        run = self._first.run
        if run and run.immediate:
            try:
                return await run.read(rows)
            except RowError:
                raise
            except Exception:
                if not run.shareable:
                    await self._first.end()
                raise
        if run is None and not self.options.runnable:
            if not self._first.busy and (self._starting is None or self._starting.done()):
                self._starting = asyncio.create_task(self.start())
            raise OutageError("the service is not running")
        if len(self.waiting) >= MAX_WAITING:
            raise OutageError(f"{MAX_WAITING} requests are waiting already; try again later")
        call = Call(rows, asyncio.get_running_loop().create_future(), idempotency, compose)
        self.waiting.append(call)
        self._find_hands(run)
        return await self._deadlines.wait(call.answer)

    def _find_hands(self, run: RequestRun | None) -> None:
        most = self.options.max_concurrency or (1 if run and run.shareable else _USUAL_COPIES)
        idle = next((each for each in self._copies if not each.busy), None)
        if idle is None and run and not self._has_state and len(self._copies) < most:
            self._copies.append(idle := _Copy(self))
        if idle:
            idle.work()

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await asyncio.gather(*(each.close() for each in self._copies))


class _Copy:
    """A running session that takes requests from the service's queue."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._session: RunningSession | None = None
        self._worker: asyncio.Task[None] | None = None
        self._opening = asyncio.Lock()
        self.run: RequestRun | None = None

    @property
    def busy(self) -> bool:
        return self._worker is not None and not self._worker.done()

    def work(self) -> None:
        self._worker = asyncio.create_task(self._work())

    async def close(self) -> None:
        if self._worker:
            # It may be sending the messages of a request that is answered already.
            await asyncio.wait([self._worker], timeout=_CLOSE_SECONDS)
            self._worker.cancel()
            await asyncio.wait([self._worker])
        await self.end()

    async def _work(self) -> None:
        waiting = self._service.waiting
        while waiting:
            count = min(len(waiting), _MOST_SHARED) if self.run and self.run.shareable else 1
            calls = [call for call in (waiting.popleft() for _ in range(count)) if not call.answer.done()]
            if calls:
                await self._answer(calls)

    async def _answer(self, calls: list[Call]) -> None:
        was_running = self.run is not None
        try:
            # Starting has no deadline: a cache that loads slowly must still load once.
            run = self.run or await self.start()
            async with asyncio.timeout(self._service.options.timeout or None):
                await run.answer(calls)
        except Exception as error:
            # A connection may have died while idle. Unless a commit was tried, doing it again is safe.
            stale = was_running and isinstance(error, OutageError) and run.repeatable and not run.in_doubt
            await self.end()
            if stale or (len(calls) > 1 and not isinstance(error, OutageError | TimeoutError)):
                # One at a time, so that no request fails for another's sake.
                for call in calls:
                    await self._answer([call])
                return
            for call in calls:
                if not call.answer.done():
                    call.answer.set_exception(error)

    async def start(self) -> RequestRun:
        async with self._opening:
            self.run = self.run or await self._open()
            return self.run

    async def _open(self) -> RequestRun:
        service = self._service
        project, workflow, task = service.project, service.workflow, service.task
        plan = await plan_to_run(project, workflow, task, usual_occasion(project, workflow, task))
        session = self._session = RunningSession(project, workflow.path, task, plan, Summary())
        await session.open()
        others = any(not isinstance(each.writer, Reply) for each in plan.targets)
        writes = others or plan.target_connections or plan.shared_states or plan.gate
        committer = await Committer.open(session) if writes else None
        await (committer.run_alone(session.before_load) if committer else session.before_load())
        for source in plan.sources:
            await session.prepare(source)
        session.log.info("service started", service=service.name)
        return RequestRun(session, committer, service.options.remember_keys)

    async def end(self) -> None:
        session, self._session, self.run = self._session, None, None
        if session:
            await session.close()
