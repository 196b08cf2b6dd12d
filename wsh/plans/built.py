"""A plan with everything worked out that needs no database."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from runtime.model.entries import entry_named
from runtime.model.problems import InvalidProjectError, Place
from runtime.model.project import Folder, Project
from wsh.plans.definitions import PlanDesign, Truncation
from wsh.plans.sql.definitions import ActionDesign, TableDesign, TaskActions

Role = Literal["source", "lookup", "target"]
TableKey = tuple[str, str]


@dataclass(frozen=True)
class PlanTable:
    """A table as one task uses it. One that the task both reads and writes is listed in each role."""

    connection: str
    """Physical."""
    name: str
    """As a step spells it, with any schema."""
    role: Role
    key: TableKey
    """Equal for one table, however it is spelt and through whichever connection. Not to be stored or shown."""
    primary: bool = False
    database: str = ""
    """The one name that every plan has for the connections to its database."""
    emptied: Truncation | None = None
    """When the task's own target steps truncate it."""
    definition: TableDesign | None = None
    truncate: Truncation | None = None
    """Only on the table's first writer in the plan, which empties it for all the others too."""
    drop_indexes: bool = False
    """This is its first writer."""
    rebuild_indexes: bool = False
    """This is its last writer."""
    analyze: bool = False
    """Only on its last writer."""


@dataclass(frozen=True)
class Edge:
    task: str
    reason: str


@dataclass(frozen=True)
class BuiltTask:
    name: str
    """Unique in the plan: the task's own, or `task_source`. It keys what the task's sessions store."""
    task: str
    """Its name in the container."""
    sources: tuple[str, ...]
    """By priority. Several, if they share the task."""
    phase: str
    place: Place
    full: str | None = None
    """A physical `folder/workflow`. Without one for a load, its tables' work and its actions are still due."""
    incremental: str | None = None
    connections: Mapping[str, str] = field(default_factory=dict)
    """Physical by logical, where they differ."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    tables: tuple[PlanTable, ...] = ()
    actions: TaskActions = field(default_factory=TaskActions)
    action_designs: Mapping[str, list[ActionDesign]] = field(default_factory=dict)
    """The container's actions by name, ignoring case."""
    group: str | None = None
    kind: Literal["task", "prepare", "finish"] = "task"
    """The other two have no workflow: they see to the tables that a group's tasks write side by side."""
    after: tuple[Edge, ...] = ()
    depth: int = 0

    @property
    def source(self) -> str:
        return self.sources[0]

    def tables_as(self, *roles: Role) -> list[PlanTable]:
        return [each for each in self.tables if each.role in roles]


@dataclass(frozen=True)
class BuiltPlan:
    folder: str
    name: str
    design: PlanDesign
    tasks: tuple[BuiltTask, ...]
    """By depth, so each comes after all that it waits for."""
    inactive: tuple[str, ...] = ()

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


def build_plan(project: Project, folder: Folder, name: str) -> BuiltPlan:
    """Connects to nothing, and builds each plan of a loaded project once. Raises InvalidProjectError."""
    from wsh.plans.build import build

    plans = folder.sections["plans"]
    if not isinstance(design := plans[name], PlanDesign):
        raise InvalidProjectError(project.problems)
    if design._built is None:
        design._built = build(project, folder.name, str(plans.spelling(name)), design)
    built: BuiltPlan = design._built
    return built


def plans_of(project: Project) -> list[tuple[Folder, str]]:
    return [
        (folder, str(name))
        for folder in project.folders.values()
        for name in folder.sections.get("plans", ())
    ]


def find_plan(project: Project, name: str) -> BuiltPlan:
    """By `folder/name`, or by a name that only one folder has. Raises UsageError or InvalidProjectError."""
    folder, _, own = entry_named(project, "plans", name)[0].partition("/")
    return build_plan(project, project.folders[folder], own)
