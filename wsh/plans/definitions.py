"""The keys of `containers:` and `plans:`."""

from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from runtime.model.document import Text
from runtime.model.options import Name, OneOrMore, Options, Unchecked
from runtime.model.schedules import Schedule
from wsh.plans.sql.definitions import ActionDesign, DatabaseName, TableDesign, TaskActions

Truncation = Literal["full", "always"]
ByDatabase = dict[Literal[DatabaseName, "default"], Name]

DEFAULT_PHASES = (
    *("general", "pre_etl", "extract_general", "extract_dimension", "extract_fact", "post_extract"),
    *("load_general", "load_dimension", "load_hierarchy", "update_dimension", "load_fact", "update_fact"),
    *("post_load", "load_aggregate", "post_etl"),
)


class PhaseDependency(Options):
    action: Literal["wait", "block"]
    """The task waits for the phase's tasks, or they wait for it."""
    phase: Name
    grain: Literal["all", "related"] = "all"
    """`related` takes only the tasks that share a subject area of one source with this one."""
    scope: Literal["none", "source", "target", "both"] = "none"
    """Takes only the tasks that read, write, or read and write a database that this one does."""


class TaskDesign(Options):
    description: str = ""
    phase: Name
    folder: Name | None = None
    """The logical folder of its workflows. Default: the one where they are named."""
    workflow: ByDatabase | None = None
    """For both loads. Each of the three keys takes a name, or names by the target's database."""
    full: ByDatabase | None = None
    incremental: ByDatabase | None = None
    """Without a workflow for a load, the task loads nothing then."""
    primary: OneOrMore[Name] = Field(default_factory=list)
    """The tables whose refresh dates choose the load. Default: its source tables, or else its targets."""
    reads: OneOrMore[Name] = Field(default_factory=list)
    """Source tables that lineage cannot see, each as `table` or `connection:table`."""
    writes: OneOrMore[Name] = Field(default_factory=list)
    """Target tables that lineage cannot see."""
    truncate: dict[Name, Truncation] = Field(default_factory=dict)
    """Targets to empty first: before a `full` load, or `always`."""
    analyze: OneOrMore[Name] | None = None
    """Targets whose statistics are gathered afterwards. Default: those in `truncate`."""
    conditional: OneOrMore[Name] = Field(default_factory=list)
    """A subject area takes the task only if it has all of these tables."""
    inactive: bool = False
    """It does not run. The order that it gives to other tasks is kept."""
    tags: OneOrMore[Name] = Field(default_factory=list)
    """Keeps it out of every subject area that has none of them."""
    parameters: dict[Name, Name] = Field(default_factory=dict)
    """Override the container's and the source's."""
    phase_dependencies: OneOrMore[PhaseDependency] = Field(default_factory=list)
    actions: TaskActions = Field(default_factory=TaskActions)

    @field_validator("workflow", "full", "incremental", mode="before")
    @classmethod
    def _for_every_database(cls, value: Any) -> Any:
        return {"default": value} if isinstance(value, str) else value


class Group(Options):
    description: str = ""
    tasks: dict[Name, int] = Field(min_length=1)
    """Each with its turn. Tasks with the same number run side by side, even on one table."""
    truncate: dict[Name, Truncation] = Field(default_factory=dict)
    """Tables to empty before the first of the tasks that write them."""


class Tag(Options):
    description: str = ""
    include_tasks: bool = False
    """A subject area with this tag has all of its tasks, also those that its tables do not lead to."""


class SubjectArea(Options):
    description: str = ""
    facts: OneOrMore[Name] = Field(default_factory=list)
    """The tables to start from."""
    tags: OneOrMore[Name] = Field(default_factory=list)
    tagged_only: bool = False
    """It has the tasks of its tags and no others."""

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.tagged_only and not self.tags:
            raise ValueError("`tagged_only` needs `tags`; add them")
        if not self.facts and not self.tags:
            raise ValueError("a subject area needs `facts` or `tags`; add one")
        return self


class Container(Options):
    """With all that it inherits."""

    description: str = ""
    phases: list[Name] = Field(default_factory=lambda: [Text(each) for each in DEFAULT_PHASES], min_length=1)
    parameters: dict[Name, Name] = Field(default_factory=dict)
    tables: dict[Name, TableDesign] = Field(default_factory=dict)
    tasks: dict[Name, TaskDesign] = Field(default_factory=dict)
    groups: dict[Name, Group] = Field(default_factory=dict)
    tags: dict[Name, Tag] = Field(default_factory=dict)
    subject_areas: dict[Name, SubjectArea] = Field(default_factory=dict)
    actions: dict[Name, OneOrMore[ActionDesign]] = Field(default_factory=dict)


class WrittenContainer(Options):
    """The tables, tasks and subject areas of one kind of source system."""

    description: str = ""
    references: Name | None = None
    """Takes that container's objects. Namesakes here override them key by key, and `null` deletes one."""
    phases: list[Name] | None = None
    """In their order."""
    parameters: dict[Name, Name | None] = Field(default_factory=dict)
    """For workflows, and as `@DAC_NAME` in actions."""
    tables: dict[Name, Unchecked] = Field(default_factory=dict)
    tasks: dict[Name, Unchecked] = Field(default_factory=dict)
    groups: dict[Name, Unchecked] = Field(default_factory=dict)
    tags: dict[Name, Unchecked] = Field(default_factory=dict)
    subject_areas: dict[Name, Unchecked] = Field(default_factory=dict)
    actions: dict[Name, Any] = Field(default_factory=dict)


class PlanSource(Options):
    container: Name
    """`folder/name` for another folder's."""
    subject_areas: OneOrMore[Name] = Field(default_factory=list)
    """Default: all of the container's."""
    priority: int = 1
    """Of tasks that write one table in one phase, those with the lower number go first."""
    folders: dict[Name, Name] = Field(default_factory=dict)
    """The physical folder of each logical one. Default: its namesake."""
    connections: dict[Name, Name] = Field(default_factory=dict)
    """The physical connection of each logical one. Default: its namesake."""
    parameters: dict[Name, Name] = Field(default_factory=dict)
    """Override the container's."""


class PlanDesign(Options):
    """A warehouse load, which runs as a workflow of the same name."""

    description: str = ""
    schedule: Schedule = Field(default_factory=Schedule)
    """When `wsh serve` starts it."""
    max_parallel: int = Field(default=10, ge=1)
    """How many tasks run at once."""
    sources: dict[Name, PlanSource] = Field(min_length=1)

    _built: Any = PrivateAttr(default=None)
