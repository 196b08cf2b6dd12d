"""Runs the tasks of one workflow or worklet along their links."""

import asyncio
from collections import ChainMap
from collections.abc import Iterable
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from runtime.engine.given_values import Given
from runtime.errors import WshError
from runtime.model.definitions import SessionTask
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.tasks import (
    START,
    Action,
    CommandTask,
    ControlTask,
    Decision,
    EmailTask,
    EventRaise,
    EventWait,
    Task,
)
from runtime.model.workflows import Workflow, Worklet
from runtime.workflow.actions import TaskActions
from runtime.workflow.records import RunEndedError, Status, TaskRun
from runtime.workflow.values import WorkflowScope

if TYPE_CHECKING:
    from runtime.workflow.runner import WorkflowRun

_GOOD = (Status.SUCCEEDED, Status.DISABLED)


def links_of(body: Worklet) -> Names[dict[Text, Text | None]]:
    """For each task, the tasks that lead to it, with their conditions."""
    links: Names[dict[Text, Text | None]] = Names()
    above = Text(START)
    for task in body.tasks:
        links[task.own_name] = task.after or {above: None}
        above = task.own_name
    return links


class Frame:
    def __init__(
        self, run: "WorkflowRun", body: Worklet, scope: WorkflowScope, path: str, started: datetime
    ) -> None:
        self.run = run
        self.body = body
        self.scope = scope
        self.started = started
        self.events: Names[asyncio.Event] = Names()
        self.settled = Names((task.own_name, asyncio.Event()) for task in body.tasks)
        self._by_name = Names((task.own_name, task) for task in body.tasks)
        self._links = links_of(body)
        self._chosen = self._choose(path)
        self._outcomes: Names[TaskRun] = Names()
        self._redone: set[str] = set()
        self.active: dict[str, TaskActions] = {}
        self._halted: Status | None = None
        self._cut_short = False
        self._failure = ""
        self._first_error: WshError | None = None
        self.passed: Names[Given] = Names()
        """The `parameters` of the `workflow` tasks around."""
        self.shared: ChainMap[str, Any] = ChainMap()
        limit = body.max_parallel if isinstance(body, Workflow) else None
        self._limits = [asyncio.Semaphore(limit)] if limit else []

    def nest_in(self, parent: "Frame", passed: Names[Given]) -> None:
        self.passed, self.shared = passed, parent.shared.new_child()
        self._limits += parent._limits

    def _choose(self, path: str) -> set[str]:
        """The tasks that a run from one task, or of one task, takes in."""
        request, prefix = self.run.request, f"{path}.".lstrip(".").casefold()
        wanted = (request.only_task or request.from_task or "").casefold()
        if not wanted or not wanted.startswith(prefix):
            return {name.casefold() for name in self._links}
        chosen = {wanted.removeprefix(prefix).partition(".")[0]}
        for name, links in self._links.items() if request.from_task else ():
            if any(each.casefold() in chosen for each in links):
                chosen.add(name.casefold())
        return chosen

    def halt(self, status: Status, *, for_good: bool = False) -> None:
        """Starts no more tasks, and interrupts those that run."""
        self._halted = status if self._halted is not Status.ABORTED else self._halted
        self._cut_short |= for_good
        for actions in self.active.values():
            actions.interrupt(status)

    def fail(self, cause: str) -> None:
        self._failure = self._failure or cause

    async def run_tasks(self) -> None:
        """Raises RunEndedError."""
        self._restore_variables()
        async with asyncio.TaskGroup() as group:
            for task in self.body.tasks:
                group.create_task(self._settle(task))
        if self._halted and self._cut_short:
            raise RunEndedError(self._halted, self._failure or str(self._halted))
        bad = [each for each in self._outcomes.values() if each.status not in _GOOD]
        if bad and self.run.suspends:
            raise RunEndedError(Status.SUSPENDED, f"suspended, since {_cause(bad[0])}")
        if self._failure:
            raise RunEndedError(Status.FAILED, self._failure) from self._first_error

    def _restore_variables(self) -> None:
        earlier = (self.run.earlier.get(task.task_name) for task in self.body.tasks)
        for record in sorted(
            (each for each in earlier if each and each.ended), key=lambda each: each.ended or self.started
        ):
            for name, value in record.notes.get("set", ()) if record.status is Status.SUCCEEDED else ():
                if name in self.scope.variables:
                    self.scope.set(name, value)
            if record.status is Status.SUCCEEDED:
                self.shared.update(record.notes.get("shared", ()))

    async def _settle(self, task: Task) -> None:
        name = task.own_name
        try:
            if name.casefold() not in self._chosen:
                return
            record = await self._reach(task)
            if record is None:
                if task.fail_parent_if_not_run and not self._halted and task.task_name not in self.run.tasks:
                    self.fail(f"{task.task_name} did not run")
                return
            self._outcomes[name] = self.run.tasks[record.path] = record
            if record.status not in _GOOD:
                self._cut_short |= self._halted is not None
                if task.fail_parent:
                    self.fail(_cause(record))
        finally:
            self.settled[name].set()

    async def _reach(self, task: Task) -> TaskRun | None:
        """Waits for the task's turn and runs it. None if it is not to run."""
        earlier = self.run.earlier.get(task.task_name)
        links = {
            name: condition
            for name, condition in self._links[task.own_name].items()
            if name.casefold() in self._chosen or name not in self._by_name
        }
        record = TaskRun(str(task.task_name), task.kind, Status.RUNNING, datetime.now(UTC))
        # What is committed stays so, whatever the strategy and however this try ends.
        if earlier:
            kept = ("loaded", "given", "passed")
            record.notes |= {key: earlier.notes[key] for key in kept if key in earlier.notes}
            record.summary = earlier.summary if "loaded" in earlier.notes else None
        done = earlier if earlier and earlier.status in _GOOD and "unfinished" not in earlier.notes else None
        try:
            arrived = await self._wait_for_links(task, links)
        except WshError as error:
            if done:
                return self._keep(task, done)
            record.notes["unreached"] = 1
            return await self._end(record, Status.FAILED, f"a link's condition failed: {error}")
        # A task that ran before a recovery keeps its turn, unless what led to it has now gone another way.
        led_anew = any(each.casefold() in self._redone for each in links)
        if arrived is None and (led_anew or not earlier or "unreached" in earlier.notes):
            if earlier:
                self._redone.add(task.own_name.casefold())
            if done and not isinstance(task, Decision | ControlTask):
                self.run.tasks[done.path] = done
            return None
        if done and not (led_anew and isinstance(task, Decision | ControlTask)):
            return self._keep(task, done)
        async with AsyncExitStack() as turn:
            # Tasks that only wait take no turn, so they cannot hold up what they wait for.
            if isinstance(task, SessionTask | CommandTask | Action) and not task.disabled:
                for limit in self._limits:
                    await turn.enter_async_context(limit)
            if self._halted:
                self._cut_short = True
                return None
            self._redone.add(task.own_name.casefold())
            record.started, record.notes["previous"] = datetime.now(UTC), str(arrived or Status.SUCCEEDED)
            if task.disabled:
                return await self._end(record, Status.DISABLED)
            return await self._perform(task, record, earlier)

    async def _wait_for_links(self, task: Task, links: dict[Text, Text | None]) -> Status | None:
        """How the task that led here ended, or None if the links do not hold."""
        waits = [asyncio.create_task(self._follow(name, condition)) for name, condition in links.items()]
        try:
            arrivals = []
            for wait in asyncio.as_completed(waits):
                arrivals.append(arrival := await wait)
                if arrival and task.join == "any":
                    return arrival
            return (arrivals or [Status.SUCCEEDED])[-1] if all(arrivals) else None
        finally:
            for wait in waits:
                wait.cancel()

    async def _follow(self, name: Text, condition: Text | None) -> Status | None:
        status = Status.SUCCEEDED
        if name in self._by_name:
            await self.settled[name].wait()
            if (record := self._outcomes.get(name)) is None:
                return None
            status = (
                Status(record.notes.get("previous", status))
                if record.status is Status.DISABLED
                else record.status
            )
            if record.status not in _GOOD and (condition is None or self.run.suspends):
                return None
        return status if condition is None or self.scope.holds(condition) else None

    def _keep(self, task: Task, earlier: TaskRun) -> TaskRun:
        if earlier.status is Status.SUCCEEDED:
            if isinstance(task, EventRaise):
                self.event(task.event).set()
            if isinstance(task, ControlTask) and task.action.startswith("fail"):
                TaskActions(self, task, earlier, None).control(task)
        return earlier

    async def _perform(self, task: Task, record: TaskRun, earlier: TaskRun | None) -> TaskRun:
        self.run.tasks[record.path] = record
        interrupted = earlier and (earlier.status is Status.TERMINATED or not earlier.status.ended)
        unsure = isinstance(task, CommandTask | EmailTask) or (earlier and "unmarked" in earlier.notes)
        if interrupted and (task.recovery or ("fail" if unsure else "resume")) == "fail":
            assert earlier
            if "loaded" not in earlier.notes:
                return await self._end(
                    record, Status.FAILED, "it was interrupted; see what it did, then recover the run"
                )
        actions = self.active[record.path.casefold()] = TaskActions(self, task, record, earlier)
        try:
            await self.run.recorder.task_changed(record)
            await actions.perform()
        except RunEndedError as error:
            return await self._end(record, error.status, str(error))
        except WshError as error:
            self._first_error = self._first_error or error
            return await self._end(record, actions.interrupted or Status.FAILED, str(error))
        finally:
            del self.active[record.path.casefold()]
        return await self._end(record, Status.SUCCEEDED)

    async def _end(self, record: TaskRun, status: Status, error: str = "") -> TaskRun:
        record.status, record.error, record.ended = status, error, datetime.now(UTC)
        await self.run.recorder.task_changed(record)
        log = self.run.log.bind(task=record.path)
        if error:
            log.warning(f"task {status}", error=error)
        else:
            log.info(f"task {status}")
        return record

    def event(self, name: str) -> asyncio.Event:
        return self.events.setdefault(name, asyncio.Event())

    def can_raise(self, event: str) -> bool:
        """False if every task that raises it is over, or is held up by waits that cannot end."""
        possible = {name.casefold() for name, each in self.events.items() if each.is_set()}
        free: set[str] = set()
        while event.casefold() not in possible:
            known = len(possible)
            for task in self.body.tasks:
                name = task.own_name
                if self.settled[name].is_set():
                    free.add(name.casefold())
                    continue
                links = [each.casefold() in free or each not in self._by_name for each in self._links[name]]
                if task.join == "any":  # A task that is over without having run starts nothing.
                    links = [
                        holds
                        and (
                            each not in self._by_name
                            or each in self._outcomes
                            or not self.settled[each].is_set()
                        )
                        for holds, each in zip(links, self._links[name], strict=True)
                    ]
                waits = isinstance(task, EventWait) and not task.disabled and task.event
                reached = task.task_name.casefold() in self.active or (any if task.join == "any" else all)(
                    links
                )
                if reached and not (waits and waits.casefold() not in possible):
                    free.add(name.casefold())
                    if isinstance(task, EventRaise):
                        possible.add(task.event.casefold())
            if len(possible) == known:
                return False
        return True

    def raisers(self, event: str) -> Iterable[asyncio.Event]:
        return [
            self.settled[task.own_name]
            for task in self.body.tasks
            if isinstance(task, EventRaise) and task.event.casefold() == event.casefold()
        ]


def _cause(record: TaskRun) -> str:
    return record.error if record.kind in ("worklet", "workflow") else f"{record.path}: {record.error}"
