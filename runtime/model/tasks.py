"""The tasks of a workflow. The session, which has many more keys, is in `definitions`."""

from datetime import datetime, time
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, PrivateAttr, field_validator, model_validator

from runtime.model.actions import Commands, Email
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Duration, Expression, Name, Options

if TYPE_CHECKING:
    from runtime.workflow.context import ActionContext

START = "start"
"""In `after`, the start of the workflow or worklet."""


class Use(NamedTuple):
    """A `workflow` task, as the tasks inside it know it."""

    task: str
    workflow: str
    """As `folder/name`."""


class Task(Options):
    kind: ClassVar[str]
    """The key that names the task."""

    description: str = ""
    after: dict[Name, Expression | None] | None = None
    """The tasks above that lead here, or `start`. As a list, each must have succeeded. With a condition beside
    a name, that decides, however the task ended. Default: the task above."""
    join: Literal["all", "any"] = "all"
    """Whether every link in `after` must hold, or the first that does starts the task."""
    disabled: bool = False
    """It is passed over, as if it had succeeded."""
    fail_parent: bool = True
    """If it fails, so does its workflow or worklet, once the other tasks have ended."""
    fail_parent_if_not_run: bool = False
    recovery: Literal["resume", "restart", "fail"] | None = None
    """What recovery does with a task that was interrupted: go on from its last commit, start it again, or
    count it as failed. Default: `resume`, but `fail` for a command or an email, which may have had its effect."""

    _within: str = PrivateAttr(default="")
    _uses: tuple[Use, ...] = PrivateAttr(default=())
    _connections: Names[Text] | None = PrivateAttr(default=None)

    @field_validator("after", mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        names = value if isinstance(value, list) else [value]
        return dict.fromkeys(names) if all(isinstance(each, str) for each in names) else value

    @property
    def own_name(self) -> Text:
        name: Text = getattr(self, self.kind)
        return name

    @property
    def task_name(self) -> Text:
        """Its path: the names of the worklets around it and its own, joined by dots."""
        return Text(self._within + self.own_name, self.own_name.place)

    @property
    def uses(self) -> tuple[Use, ...]:
        """The `workflow` tasks around it, outermost first."""
        return self._uses

    @property
    def mapped_connections(self) -> Names[Text]:
        """By logical name, as those tasks set them."""
        return self._connections or Names()

    def placed_in(self, within: str, uses: tuple[Use, ...] = ()) -> Self:
        self._within, self._uses = within, uses
        return self

    def connected(self, outer: Names[Text]) -> Self:
        if outer:
            own = ((logical, outer.get(name, name)) for logical, name in self.mapped_connections.items())
            self._connections = Names([*outer.items(), *own])
        return self


class Action(Task):
    """A kind of task that is defined outside the engine, for workflows that are built in code:

        class Truncate(Action):
            kind = "truncate"           # as the run's history shows it
            table: str

            async def perform(self, context: ActionContext) -> None: ...

        Truncate(name=Text("truncate_sales", place), table="sales", after=["start"])

    A stop cancels `perform`. Recovery calls it again unless it succeeded, with the notes that it kept.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    kind = "action"

    name: Name
    """Without a dot."""

    @property
    def own_name(self) -> Text:
        return self.name

    async def perform(self, context: "ActionContext") -> None:
        """Raises WshError to fail."""
        raise NotImplementedError


class CommandTask(Task, Commands):
    kind = "command"

    command: Name


class EmailTask(Task, Email):
    kind = "email"

    email: Name


class Decision(Task):
    """Evaluates a condition, for links to read as `$name.Condition`."""

    kind = "decision"

    decision: Name
    condition: Expression = Text("TRUE")


class Assignment(Task):
    kind = "assignment"

    assignment: Name
    set: dict[Name, Expression] = Field(min_length=1)
    """Workflow variables and their new values, set in order."""


class Timer(Task):
    kind = "timer"

    timer: Name
    wait: Duration | None = None
    since: Literal["task", "parent", "workflow"] = "task"
    """Whose start `wait` counts from."""
    until: Name | None = None
    """A time of day such as `22:30`, a date and time, or a datetime variable."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.wait is None) == (self.until is None) or (self.until and "since" in self.model_fields_set):
            raise ValueError("set either `wait`, with an optional `since`, or `until`")
        if self.until and not self.until.startswith("$"):
            self.moment()
        return self

    def moment(self) -> datetime | time:
        assert self.until
        try:
            return (
                time.fromisoformat(self.until)
                if self.until[2:3] == ":"
                else datetime.fromisoformat(self.until)
            )
        except ValueError:
            raise ValueError(f"'{self.until}' is not a time such as 22:30 or 2026-03-14 22:30") from None


class ControlTask(Task):
    kind = "control"

    control: Name
    action: Literal[
        "fail_me",
        "fail_parent",
        "stop_parent",
        "abort_parent",
        "fail_workflow",
        "stop_workflow",
        "abort_workflow",
    ]


class EventRaise(Task):
    kind = "raise_event"

    raise_event: Name
    event: Name


class EventWait(Task):
    kind = "event_wait"

    event_wait: Name
    event: Name | None = None
    """An event that a task of the same workflow or worklet raises, before or after this one starts."""
    file: Name | None = None
    """A file to wait for."""
    delete: bool = False
    """Deletes the file once it is seen."""

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if (self.event is None) == (self.file is None) or (self.delete and not self.file):
            raise ValueError("set either `event`, or `file` with an optional `delete`")
        return self


class Nested(Task):
    """A session, worklet or workflow: it is named after its definition, and may exchange values with its parent."""

    name: Name | None = None
    """Default: the name of its mapping, worklet or workflow."""
    assign_before: dict[Name, Expression] = Field(default_factory=dict)
    """Its own parameters and variables, each with an expression over its parent's."""
    assign_after: dict[Name, Name] = Field(default_factory=dict)
    """After a success: its parent's variables, each with the one of its own to take the final value of."""

    @property
    def own_name(self) -> Text:
        reference: Text = getattr(self, self.kind)
        return self.name or Text(reference.rpartition("/")[2], reference.place)
