"""One run of a workflow."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import structlog

from runtime.engine.rehearsal import Rehearsal, file_name
from runtime.engine.session import Summary
from runtime.errors import UsageError, WshError
from runtime.expressions.terms import Const
from runtime.model.definitions import SessionTask
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.model.workflows import Worklet
from runtime.workflow.actions import TaskActions
from runtime.workflow.context import TaskContext
from runtime.workflow.emails import send_email
from runtime.workflow.frame import Frame
from runtime.workflow.given import RunParameters
from runtime.workflow.planning import Occasion, built_in_terms, plan_session
from runtime.workflow.records import Argument, Recorder, RunEndedError, Status, TaskRun
from runtime.workflow.sessions import RunOptions
from runtime.workflow.values import WorkflowScope

_OF_WORKFLOWS = (
    *("$PMRepositoryServiceName", "$PMIntegrationServiceName", "$PMFolderName", "$PMWorkflowName"),
    *("$PMWorkflowRunId", "$PMWorkflowRunInstanceName", "WORKFLOWSTARTTIME"),
)


def built_in_values(project: Project, workflow: FolderWorkflow, occasion: Occasion) -> Names[Const]:
    """Those of a session's built-in names that also mean something outside one."""
    terms = built_in_terms(project, workflow, None, occasion)
    return Names((name, terms[name]) for name in _OF_WORKFLOWS)


class WorkflowRun:
    def __init__(
        self,
        project: Project,
        workflow: FolderWorkflow,
        options: RunOptions,
        recorder: Recorder | None = None,
        *,
        tried: bool = False,
    ) -> None:
        """Raises UsageError for what can be known to be wrong before any task runs.

        `tried` says that the sessions have just been planned with these parameters.
        """
        if workflow.definition.service:
            raise UsageError(f"{workflow.path} is a service; start `wsh serve` and call it")
        self.project = project
        self.workflow = workflow
        self.options = options
        self.recorder = recorder or Recorder()
        arguments = (*options.request.arguments, *(Argument(*each) for each in options.parameters.items()))
        self.request = replace(options.request, arguments=arguments)
        self.parameters = RunParameters(project, workflow, self.request)
        self.suspends = workflow.definition.suspend_on_error
        self.log = structlog.get_logger().bind(workflow=workflow.path)
        self.started = datetime.now(UTC)
        self.tasks: dict[str, TaskRun] = {}
        self.summaries: dict[str, Summary] = {}
        self.earlier: Names[TaskRun] = Names()
        self.top: Frame | None = None
        self._halt: Status | None = None
        self._saved: dict[str, Any] = {}
        self._unchanged: dict[str, Any] = {}
        self.restarted: set[str] = set()
        """The tasks, casefolded, whose earlier try is void because their worklet starts again."""
        self.rehearsals: dict[str, Rehearsal] = {}
        """By task."""
        self._rehearsed_sequences: dict[str, str] = {}
        self._check_request(tried=tried)

    def _check_request(self, *, tried: bool) -> None:
        definition, options = self.workflow.definition, self.options
        paths = Names((task.task_name, task) for task in definition.all_tasks())
        chosen = self.request.only_task or self.request.from_task
        if chosen and chosen not in paths:
            raise UsageError(unknown("task", chosen, paths))
        for task in () if chosen or tried else definition.sessions:
            # Others get values only when their turn comes.
            if not (task.disabled or task.parameter_file or task.assign_before or task.uses):
                given = self.parameters.given(task.task_name, task)
                plan_session(self.project, self.workflow, task, self.occasion(given, task.task_name))
        if options.idle or options.messages or options.time_limit or options.start != "resume":
            plans = [
                plan_session(self.project, self.workflow, task, Occasion()) for task in definition.sessions
            ]
            if all(plan.mode == "batch" for plan in plans):
                resumable = options.start == "anew" and any(
                    plan.gate or plan.commit_interval for plan in plans
                )
                if options.messages or options.time_limit or not (resumable or options.start == "resume"):
                    raise UsageError(
                        f"{self.workflow.path} has no stream, and so no position; leave the flag out"
                    )
                if options.idle:
                    self.log.warning("--idle ends streams, and this workflow has none")

    def is_stream(self, task: SessionTask) -> bool:
        return plan_session(self.project, self.workflow, task, Occasion()).mode == "stream"

    def occasion(
        self, given: Names[str] | None, task: str = "", shared: Mapping[str, Any] | None = None
    ) -> Occasion:
        recorder, instance = self.recorder, self.request.instance
        return Occasion(
            given,
            self.started,
            recorder.run_id,
            instance,
            self.rehearsal(task),
            recorder.token,
            dict(shared or {}),
        )

    def rehearsal(self, task: str) -> Rehearsal | None:
        if not self.options.rehearse:
            return None
        names = self.workflow.folder.name, self.workflow.name, *([task] if task else [])
        directory = self.project.root.joinpath(self.options.rehearse_into, *map(file_name, names)).absolute()
        return self.rehearsals.setdefault(str(task), Rehearsal(directory, self._rehearsed_sequences))

    def _active(self, frame: Frame | None) -> Iterator[tuple[str, TaskActions]]:
        for path, actions in list(frame.active.items()) if frame else ():
            yield path, actions
            yield from self._active(actions.inner)

    @property
    def outage(self) -> str | None:
        """Why a stream is waiting to try again."""
        return next((each.session.outage for _, each in self._active(self.top) if each.session), None)

    def stop(self, task: str | None = None) -> None:
        """A stream commits what it has read and ends. A batch rolls back."""
        self._interrupt(Status.STOPPED, task)

    def abort(self, task: str | None = None) -> None:
        """Rolls back whatever is not committed."""
        self._interrupt(Status.ABORTED, task)

    def _interrupt(self, status: Status, task: str | None) -> None:
        if task is None:
            self._halt = status
            if self.top:
                self.top.halt(status)
        elif actions := dict(self._active(self.top)).get(task.casefold()):
            actions.interrupt(status)

    async def run(self) -> None:
        """Raises RunEndedError. Called again after that, it recovers."""
        earlier = await self.recorder.earlier_tasks() or [*self.earlier.values(), *self.tasks.values()]
        self.earlier = Names((each.path, each) for each in earlier)
        self.tasks.clear()
        own = self.earlier.get("") or TaskRun("", "workflow", Status.RUNNING, self.started)
        self.started = own.started
        # A recovery starts from these too, even if the run had saved its own.
        if "persistent" not in own.notes:
            own.notes["persistent"] = tuple((await self.recorder.persistent_values()).items())
        await self.recorder.task_changed(own)
        self._saved = dict(own.notes["persistent"])
        top = self.top = self.frame(self.workflow.definition, "", self.parameters.given(""), self.started)
        if self._halt:
            top.halt(self._halt)
        try:
            await top.run_tasks()
        except RunEndedError as error:
            if error.status in (Status.STOPPED, Status.ABORTED):
                self._halt = None
            if error.status is Status.SUSPENDED:
                await self._tell_of_suspension(replace(own, status=error.status, error=str(error)), top)
            raise
        except ExceptionGroup as group:
            raise _first(group) from None
        changed = dict(self.changed_variables(top, ""))
        # The worklets inside one that a recovery kept are known only from the earlier try.
        for record in (*self.earlier.values(), *self.tasks.values()):
            changed.update(record.notes.get("persistent", ()) if record.path else ())
        if changed and not self.options.rehearse:
            await self.recorder.save_persistent_values(changed)

    def frame(self, body: Worklet, path: str, given: Names[str], started: datetime) -> Frame:
        keys = _persistent_keys(body, path)
        saved = {name.casefold(): self._saved.get(key) for name, key in keys.items()}
        built_in = built_in_values(self.project, self.parameters.owner(path), self.occasion(None))
        if keys:
            others = Names((name, text) for name, text in given.items() if name not in Names(keys.items()))
            untouched = WorkflowScope(self.project, body, others, saved, built_in, self.tasks.get)
            self._unchanged |= {key: untouched.variables[name].value for name, key in keys.items()}
        return Frame(
            self,
            body,
            WorkflowScope(self.project, body, given, saved, built_in, self.tasks.get),
            path,
            started,
        )

    def changed_variables(self, frame: Frame, path: str) -> tuple[tuple[str, Any], ...]:
        """The persistent ones that differ from the saved or initial value that the run found."""
        keys = _persistent_keys(frame.body, path)
        values = ((key, frame.scope.variables[name].value) for name, key in keys.items())
        return tuple((key, value) for key, value in values if value != self._unchanged[key])

    async def start_again(self, worklet: str) -> None:
        """Forgets what the worklet's tasks did before this recovery."""
        inside = [each.path for each in self.earlier.values() if _is_within(each.path, worklet)]
        await self.recorder.forget_tasks(inside)
        for path in inside:
            del self.earlier[path]
        self.restarted.update(path.casefold() for path in inside)

    async def _tell_of_suspension(self, record: TaskRun, top: Frame) -> None:
        if email := self.workflow.definition.suspension_email:
            try:
                await send_email(
                    email,
                    TaskContext(
                        self.project, self.workflow, record, top.scope.text_of, self.log, self.rehearsal("")
                    ),
                )
            except WshError as error:
                self.log.error("the suspension email was not sent", error=str(error))


def _persistent_keys(body: Worklet, path: str) -> dict[str, str]:
    return {name: f"{path}:{name}".casefold() for name, each in body.variables.items() if each.persistent}


def _is_within(path: str, worklet: str) -> bool:
    return path.casefold().startswith(f"{worklet}.".casefold())


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
