"""What each kind of task does."""

import asyncio
import hashlib
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from runtime.engine.fence import Fence
from runtime.engine.given_values import Given
from runtime.errors import OutageError, WshError
from runtime.expressions.rowcode import evaluate
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Const
from runtime.model import tasks
from runtime.model.actions import Email
from runtime.model.definitions import SessionTask
from runtime.model.names import Names
from runtime.model.workflows import Enclosing, WorkflowTask
from runtime.workflow.commands import run_commands
from runtime.workflow.context import ActionContext, TaskContext
from runtime.workflow.emails import send_email
from runtime.workflow.given import confined_path
from runtime.workflow.records import Status, TaskRun
from runtime.workflow.sessions import SessionRun

if TYPE_CHECKING:
    from runtime.workflow.frame import Frame

_FILE_POLL_SECONDS = 0.25
_DEADLOCK_POLL_SECONDS = 0.5
_LONGEST_SLEEP = 30.0
_LONGEST_MARK = 190


class TaskActions:
    def __init__(self, frame: "Frame", task: tasks.Task, record: TaskRun, earlier: TaskRun | None) -> None:
        self._frame = frame
        self._run = frame.run
        self._scope = frame.scope
        self._task = task
        self._record = record
        self._waiting: asyncio.Task[None] | None = None
        self.session: SessionRun | None = None
        self.inner: Frame | None = None
        self.interrupted: Status | None = None
        self._given: Names[str] = Names()
        self._passed = frame.passed
        self._earlier = earlier
        if earlier:
            if "prepared" in earlier.notes and task.recovery != "restart" and not earlier.ended:
                record.notes["prepared"] = earlier.notes["prepared"]
            if task.recovery != "restart" and isinstance(task, tasks.Timer | Enclosing):
                record.started = earlier.started
            if task.recovery != "restart" and "own" in earlier.notes:
                record.notes["own"] = earlier.notes["own"]
        self._is_redone = record.path.casefold() in self._run.restarted
        self._restarts = self._is_redone or (earlier is not None and task.recovery == "restart")

    def interrupt(self, status: Status) -> None:
        self.interrupted = status
        if self.inner:
            self.inner.halt(status)
        if self.session:
            self.session.stop(abort=status is Status.ABORTED)
        if self._waiting:
            self._waiting.cancel()

    async def perform(self) -> None:
        """Raises WshError."""
        task, record = self._task, self._record
        if isinstance(task, WorkflowTask):
            self._pass_parameters(task)
        session = task if isinstance(task, SessionTask) else None
        self._given = self._run.parameters.given(record.path, session, self._passed)
        match task:
            case SessionTask():
                await self._session(task)
            case Enclosing():
                await self._enclosed(task)
            case tasks.Action():
                await self._interruptible(task.perform(self._action_context()))
            case tasks.CommandTask():
                await self._interruptible(run_commands(task, self._context()))
            case tasks.EmailTask():
                await self._interruptible(send_email(task, self._context()))
            case tasks.Decision():
                value = evaluate(self._scope.term(task.condition, condition=True))
                record.notes["condition"] = None if value is None else int(bool(value))
            case tasks.Assignment():
                for name, text in task.set.items():
                    self._set(name, evaluate(self._scope.term(text, into=name)))
            case tasks.Timer():
                await self._interruptible(self._sleep_until(self._due(task)))
            case tasks.ControlTask():
                self.control(task)
            case tasks.EventRaise():
                self._frame.event(task.event).set()
            case tasks.EventWait():
                await self._interruptible(
                    self._wait_for_event(task.event) if task.event else self._wait_for_file(task)
                )

    def _text_of(self, name: str) -> str | None:
        if name in self._given and name not in self._scope.variables:
            return self._given[name]
        if isinstance(self._task, SessionTask) and name.casefold() in ("$pmsessionname", "$pmmappingname"):
            return (
                self._task.own_name if "session" in name.casefold() else self._task.session.rpartition("/")[2]
            )
        return self._scope.text_of(name)

    def _context(self, record: TaskRun | None = None) -> TaskContext:
        run = self._run
        return TaskContext(
            run.project,
            run.workflow,
            record or self._record,
            self._text_of,
            run.log.bind(task=self._record.path),
            run.rehearsal(self._record.path),
        )

    def _action_context(self) -> ActionContext:
        run, record, frame = self._run, self._record, self._frame
        notes = dict(record.notes.get("own", ()))
        within = record.path.removesuffix(self._task.own_name)

        async def note(key: str, value: Any) -> None:
            notes[key] = value
            await self._note("own", tuple(notes.items()))

        def share(key: str, value: Any) -> None:
            frame.shared[key] = value
            record.notes["shared"] = (*record.notes.get("shared", ()), (key, value))

        return ActionContext(
            **vars(self._context()),
            run_id=run.recorder.run_id,
            token=run.recorder.token,
            attempt=run.recorder.attempt,
            run_started=run.started,
            failed_before=self._earlier is not None,
            notes=notes,
            note=note,
            value=lambda name: self._scope.variables[name].value,
            set=self._set,
            shared=frame.shared,
            share=share,
            beside=lambda name: run.tasks.get(within + name),
            earlier=lambda name: run.earlier.get(within + name),
        )

    async def _interruptible(self, work: Coroutine[Any, Any, None]) -> None:
        waiting = self._waiting = asyncio.create_task(work)
        try:
            if not self.interrupted:
                await asyncio.wait([waiting])
        finally:
            self._waiting = None
            waiting.cancel()
            await asyncio.wait([waiting])
        if waiting.cancelled():
            raise WshError(str(self.interrupted))
        waiting.result()

    async def _note(self, key: str, value: Any) -> None:
        self._record.notes[key] = value
        await self._run.recorder.task_changed(self._record)

    def _set(self, name: str, value: Any) -> None:
        self._scope.set(name, value)
        self._record.notes["set"] = (
            *self._record.notes.get("set", ()),
            (str(name), self._scope.variables[name].value),
        )

    def _assign_before(self, task: tasks.Nested) -> None:
        """A parameter file comes first, as in PowerCenter. A recovery uses the values of the first try."""
        notes = self._record.notes
        if "given" not in notes:
            terms = {str(name): self._scope.term(text) for name, text in task.assign_before.items()}
            notes["given"] = tuple((name, self._scope.text(term)) for name, term in terms.items())
        for name, text in notes["given"]:
            if text is not None:
                self._given.setdefault(name, Given(text, "pre-session assignment", trusted=False))

    def _pass_parameters(self, task: WorkflowTask) -> None:
        """A recovery uses the variables' values of the first try."""
        notes, scope = self._record.notes, self._scope
        if "passed" not in notes:
            named = (str(each) for each in task.parameters.values() if each in scope.variables)
            notes["passed"] = tuple((each, scope.text(scope.variables[each])) for each in named)
        variables = Names[str | None](notes["passed"])
        self._passed = self._passed.copy()
        for name, written in task.parameters.items():
            if written in variables:
                text = variables[written]
                self._passed[name] = Given(text or "", f"{written} of its parent", null=text is None)
            else:
                self._passed[name] = Given(
                    written, f"{written.place.file}:{written.place.line}", trusted=True
                )

    async def _session(self, task: SessionTask) -> None:
        record = self._record
        record.mapping = task.session.rpartition("/")[2]
        self._assign_before(task)
        try:
            if "loaded" not in record.notes:
                await self._load(task)
            if "loaded" not in record.notes:  # A stream that was stopped, which a recovery takes up.
                record.notes["unfinished"] = 1
            final = Names([*self._given.items(), *record.notes.get("loaded", ())])
            for name, own in task.assign_after.items():
                if own in final:
                    self._set(name, str(final[own]) if isinstance(final[own], str) else final[own])
            if task.on_success and "loaded" in record.notes:
                await self._interruptible(run_commands(task.on_success, self._context()))
        except WshError as error:
            with suppress(OutageError):  # A run that has failed over is another worker's to report on.
                await self._run.recorder.confirm()
            failed = replace(
                record, status=self.interrupted or Status.FAILED, error=str(error), ended=datetime.now(UTC)
            )
            if task.on_failure and not self.interrupted:
                await self._regardless(
                    self._interruptible(run_commands(task.on_failure, self._context(failed)))
                )
            await self._email(task.failure_email, failed)
            raise
        await self._email(
            task.success_email, replace(record, status=Status.SUCCEEDED, ended=datetime.now(UTC))
        )

    async def _load(self, task: SessionTask) -> None:
        run, record = self._run, self._record
        if task.before and "prepared" not in record.notes:
            await self._interruptible(run_commands(task.before, self._context()))
            await self._note("prepared", 1)
        if self.interrupted:
            raise WshError(str(self.interrupted))
        options = (
            replace(run.options, start="anew") if self._restarts and not run.is_stream(task) else run.options
        )
        session = self.session = SessionRun(
            run.project,
            run.workflow,
            task,
            run.occasion(self._given, record.path, self._frame.shared),
            options,
        )
        record.summary = run.summaries[record.path] = session.summary
        recorder = run.recorder
        name = recorder.token and f"{recorder.token} {record.path}"
        if task.uses and len(name) > _LONGEST_MARK - 10:  # Cut short, two such paths would be the same.
            name = hashlib.sha256(name.encode()).hexdigest()
        if name:
            session.fence = Fence(name, recorder.attempt, recorder.confirm)
        # The mark of a load that its worklet's restart has made void must not be found.
        mark = f"{recorder.attempt} {name}" if name and self._is_redone else name
        try:
            await session.run(mark[:_LONGEST_MARK], self._note)
        finally:
            record.first_error = session.summary.first_error

    async def _email(self, email: Email | None, record: TaskRun) -> None:
        if email:
            await self._regardless(send_email(email, self._context(record)))

    async def _regardless(self, work: Coroutine[Any, Any, None]) -> None:
        """The session's outcome stands, whatever becomes of this."""
        try:
            await work
        except WshError as error:
            self._run.log.error("what follows the session failed", task=self._record.path, error=str(error))

    async def _enclosed(self, task: Enclosing) -> None:
        self._assign_before(task)
        await self._run.recorder.task_changed(self._record)
        if self._restarts:
            await self._run.start_again(self._record.path)
        inner = self.inner = self._run.frame(task.body, self._record.path, self._given, self._record.started)
        inner.nest_in(self._frame, self._passed)
        if self.interrupted:
            inner.halt(self.interrupted)
        await inner.run_tasks()
        records = (self._run.tasks.get(each.task_name) for each in task.body.tasks)
        if any(each and "unfinished" in each.notes for each in records):
            self._record.notes["unfinished"] = 1
        self._record.notes["persistent"] = self._run.changed_variables(inner, self._record.path)
        for name, own in task.assign_after.items():
            self._set(name, inner.scope.variables[own].value)

    def control(self, task: tasks.ControlTask) -> None:
        verb, _, whom = task.action.partition("_")
        if whom == "me":
            raise WshError("its action is fail_me")
        frame = self._frame if whom == "parent" else self._run.top
        assert frame
        frame.fail(f"{task.task_name}: its action is {task.action}")
        if verb != "fail":
            frame.halt(Status.STOPPED if verb == "stop" else Status.ABORTED, for_good=True)

    def _due(self, task: tasks.Timer) -> float:
        zone = self._scope.settings.time_zone
        if task.wait is not None:
            since = {
                "task": self._record.started,
                "parent": self._frame.started,
                "workflow": self._run.started,
            }
            return since[task.since].timestamp() + task.wait
        assert task.until
        moment: Any = task.until
        if task.until.startswith("$"):
            term = self._scope.name(task.until)
            if not isinstance(term, Const) or not isinstance(moment := term.value, datetime):
                raise Mistake(f"{task.until} holds no date; set it")
        elif isinstance(moment := task.moment(), time):
            started = self._record.started.astimezone(zone)
            moment = datetime.combine(started.date(), moment)
            moment += timedelta(days=moment.replace(tzinfo=moment.tzinfo or zone) < started)
        due: float = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
        return due

    async def _sleep_until(self, due: float) -> None:
        # In steps, since the machine may be suspended or its clock set.
        while (left := due - datetime.now(UTC).timestamp()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(left, _LONGEST_SLEEP))

    async def _wait_for_event(self, name: str) -> None:
        async def every_raiser_settled() -> bool:
            for settled in self._frame.raisers(name):
                await settled.wait()
            return True

        event = self._frame.event(name)
        waits = [asyncio.create_task(event.wait()), asyncio.create_task(every_raiser_settled())]
        try:
            while not any(wait.done() for wait in waits):
                await asyncio.wait(waits, timeout=_DEADLOCK_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not self._frame.can_raise(name):
                    break
        finally:
            for wait in waits:
                wait.cancel()
        if not event.is_set():
            raise WshError(f"no task is left that could raise '{name}'; check the `after` of those that do")

    async def _wait_for_file(self, task: tasks.EventWait) -> None:
        assert task.file
        path = confined_path(self._run.project, task.file, self._text_of)
        try:
            while "loaded" not in self._record.notes:
                if await asyncio.to_thread(path.exists):
                    await self._note("loaded", ())  # Once the file is deleted, only this says that it came.
                else:
                    await asyncio.sleep(_FILE_POLL_SECONDS)
            if task.delete and (rehearsal := self._run.rehearsal(self._record.path)):
                rehearsal.skip(f"deleting {path}")
            elif task.delete:
                await asyncio.to_thread(path.unlink, missing_ok=True)
        except OSError as error:
            raise WshError(f"{path}: {error.strerror}; check its permissions") from None
