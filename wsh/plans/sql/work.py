"""What a plan's run tells the SQL that it sets off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from runtime.model.project import Project
from wsh.plans.sql.definitions import ActionDesign, TableDesign

Role = Literal["target", "primary", "auxiliary", "lookup"]


@dataclass(frozen=True)
class TaskTable:
    connection: str
    """Physical."""
    name: str
    role: Role = "target"
    design: TableDesign | None = None


@dataclass(frozen=True, kw_only=True)
class Work:
    """One task instance, in one run."""

    project: Project
    log: Any
    """A structlog logger."""
    full: bool
    tables: Sequence[TaskTable] = ()
    """All the task's database tables. They tell its source and target connections."""
    actions: Mapping[str, Sequence[ActionDesign]] = field(default_factory=dict)
    """The container's, by name."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """For `@DAC_`: the source's, with $$LAST_REFRESH and $$PLAN_START. Text, numbers or datetimes."""
    rehearsal: bool = False
    """Logs what is skipped, and connects to nothing."""
