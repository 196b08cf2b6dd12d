"""Workflows and worklets, with their reusable parts resolved."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import Field, PrivateAttr, field_validator

from runtime.model import tasks
from runtime.model.actions import Email
from runtime.model.definitions import ServiceOptions, SessionTask
from runtime.model.document import Items, Table, Text, overlay
from runtime.model.options import Name, Options, PortType
from runtime.model.problems import DefinitionError, InvalidProjectError, Place, Problems, unknown
from runtime.model.schedules import Schedule
from runtime.model.tasks import Task
from runtime.model.types import STRING

if TYPE_CHECKING:
    from runtime.model.project import Project

W = TypeVar("W", bound="Worklet")

MAX_DEPTH = 8
MAX_TASKS = 10_000


class WorkflowVariable(Options):
    shorthand = "type"

    type: PortType = STRING
    initial: Name | None = None
    """Default: '', 0 or 1753-01-01."""
    persistent: bool = False
    """The next run starts from the value that this one ends with, if it succeeds."""
    description: str = ""


class Worklet(Options):
    description: str = ""
    variables: dict[Name, WorkflowVariable] = Field(default_factory=dict)
    """By name, which begins with `$$`."""
    tasks: list[Task] = Field(min_length=1)

    def all_tasks(self) -> Iterator[Task]:
        for task in self.tasks:
            yield task
            if isinstance(task, Enclosing) and task.has_body:
                yield from task.body.all_tasks()

    @property
    def sessions(self) -> list[SessionTask]:
        """Those in worklets and in other workflows too."""
        return [each for each in self.all_tasks() if isinstance(each, SessionTask)]


class Enclosing(tasks.Nested):
    """A task that runs a list of tasks."""

    _body: Worklet | None = PrivateAttr(default=None)

    @property
    def has_body(self) -> bool:
        """False until the loader has found it."""
        return self._body is not None

    @property
    def body(self) -> Worklet:
        assert self._body
        return self._body

    def enclose(self, body: Worklet) -> Self:
        """In code: `WorkletTask(worklet=name).enclose(Worklet(tasks=[…]))`."""
        self._body = body
        return self


class WorkletTask(Enclosing):
    kind = "worklet"

    worklet: Name
    """The worklet to run; `folder/name` for another folder's."""


class WorkflowTask(Enclosing):
    """Runs another workflow's tasks inside this run, with that workflow's variables and parameter file."""

    kind = "workflow"

    workflow: Name
    """The workflow to run; `folder/name` for another folder's."""
    parameters: dict[Name, Name] = Field(default_factory=dict)
    """For its variables and all its sessions, before any other source: each a value, or one of the parent's
    variables."""
    connections: dict[Name, Name] = Field(default_factory=dict)
    """Names that its sessions use, each with the connection to use instead."""

    _workflow_path: str = PrivateAttr(default="")

    @property
    def workflow_path(self) -> str:
        return self._workflow_path

    def link(self, path: str, body: Worklet) -> None:
        self._workflow_path, self._body = path, body


class Workflow(Worklet):
    schedule: Schedule = Field(default_factory=Schedule)
    """When `wsh serve` starts it."""
    service: ServiceOptions | None = None
    """Publishes the workflow as a SOAP service."""
    parameter_file: Name | None = None
    concurrent: Literal["never", "by_instance", "always"] = "never"
    """Whether a run may start while another goes on: `by_instance` if it has another instance name."""
    instances: dict[Name, Name | None] = Field(default_factory=dict)
    """Instance names, each with its parameter file."""
    max_parallel: int | None = Field(default=None, ge=1)
    """How many sessions and commands of one run may work at once. Default: no limit."""
    suspend_on_error: bool = False
    """A task that fails suspends the run, to be recovered from there."""
    suspension_email: Email | None = None
    auto_recover: bool = True
    """`wsh serve` recovers a run whose process died."""

    @field_validator("service", mode="before")
    @classmethod
    def _bare_service(cls, value: Any) -> Any:
        return {} if value is None else value


KINDS: dict[str, type[Task]] = {
    each.kind: each
    for each in (
        *(SessionTask, WorkletTask, tasks.CommandTask, tasks.EmailTask, tasks.Decision, tasks.Assignment),
        *(tasks.Timer, tasks.ControlTask, tasks.EventRaise, tasks.EventWait, WorkflowTask),
    )
}


class WorkflowReader:
    def __init__(self, project: "Project") -> None:
        self._project = project
        self._tasks = 0

    def read(self, raw: Any) -> Workflow:
        """Raises InvalidProjectError."""
        self._tasks = 0
        return self._read(Workflow, raw, "", ())

    def _read(self, kind: type[W], raw: Any, within: str, around: tuple[Any, ...]) -> W:
        if not isinstance(raw, Table) or not isinstance(raw.get("tasks"), Items):
            return kind.read(raw)
        problems, read = Problems(), []
        for each in raw["tasks"]:
            with problems.collect():
                read.append(self._task(each, raw.place, within, around))
        whole = len(read) == len(raw["tasks"])
        with problems.collect():
            # The other keys are checked even when a task is wrong.
            body = kind.read(Table.at(raw.place, {**raw, "tasks": read if whole else [Task()]}))
            if whole:
                return body
        raise InvalidProjectError(problems)

    def _task(self, raw: Any, place: Place, within: str, around: tuple[Any, ...]) -> Task:
        if not isinstance(raw, Table) or not raw:
            raise DefinitionError(
                getattr(raw, "place", place), "a task begins with its kind, as in `- session: m_load`"
            )
        kind = next((key for key in raw if key in KINDS), None)
        if kind is None:
            raise DefinitionError(raw.place, unknown("kind of task", next(iter(raw)), KINDS))
        self._tasks += 1
        if self._tasks > MAX_TASKS:
            raise DefinitionError(place, f"the workflow has over {MAX_TASKS:,} tasks; split it")
        task = KINDS[kind].read(self._resolved(raw, kind)).placed_in(within)
        if task.own_name.casefold() == tasks.START:
            raise DefinitionError(
                task.own_name.place,
                f"'{task.own_name}' means the start in `after`; give the task another name",
            )
        if isinstance(task, WorkletTask):
            body = self._project.find(task.worklet, "worklet", lambda folder: folder.worklets)
            if len(around) == MAX_DEPTH or any(body is each for each in around):
                raise DefinitionError(
                    task.worklet.place, f"it runs itself, or worklets nest over {MAX_DEPTH} deep"
                )
            task.enclose(self._read(Worklet, body, f"{task.task_name}.", (*around, body)))
        return task

    def _resolved(self, raw: Table, kind: str) -> Table:
        """Its configuration, then the reusable task, then its own keys."""
        own = Table.at(raw.place, {key: value for key, value in raw.items() if key != "use"})
        if isinstance(reference := raw.get("use"), Text):
            base = self._project.find(reference, "reusable task", lambda folder: folder.tasks)
            if kind not in base:
                raise DefinitionError(
                    reference.place, f"'{reference}' is no {kind}; begin this task with its kind"
                )
            if kind in ("session", "worklet", "workflow"):  # There the kind's key names the definition.
                own["name"] = own.pop(kind)
            own = overlay(base, own)
        if kind == "session" and isinstance(reference := own.get("config"), Text):
            base = self._project.find(reference, "configuration", lambda folder: folder.configs)
            del own["config"]
            own = overlay(base, own)
        return own
