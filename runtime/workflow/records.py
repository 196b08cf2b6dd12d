"""What is asked of a run, and what it reports as it goes."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from runtime.engine.session import Summary
from runtime.errors import WshError


class Status(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    STOPPING = "stopping"
    ABORTING = "aborting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    ABORTED = "aborted"
    SUSPENDED = "suspended"
    DISABLED = "disabled"
    TERMINATED = "terminated"
    """Its process died."""

    @property
    def ended(self) -> bool:
        return self not in (Status.WAITING, Status.RUNNING, Status.STOPPING, Status.ABORTING)


class Argument(NamedTuple):
    name: str
    value: str
    scope: str = ""
    """A parameter file's heading without its brackets. Empty for the whole run."""


@dataclass(frozen=True)
class RunRequest:
    instance: str = ""
    arguments: tuple[Argument, ...] = ()
    parameter_file: str | None = None
    """A path on the machine that runs the workflow."""
    parameter_text: str | None = None
    """The content of a parameter file on the caller's machine."""
    from_task: str | None = None
    only_task: str | None = None
    user: str = ""
    trusted: bool = True
    """From an administrator or the local command line, who may set fragments."""
    scheduled: bool = False
    firing: str = ""
    """Names one firing of a schedule. However many schedulers ask for it, it makes one run."""


@dataclass
class TaskRun:
    path: str
    kind: str
    status: Status
    started: datetime
    """With a zone, as `ended` is."""
    ended: datetime | None = None
    error: str = ""
    mapping: str = ""
    summary: Summary | None = None
    """A session's counts. They change while it runs."""
    first_error: str = ""
    notes: dict[str, Any] = field(default_factory=dict)
    """What recovery needs: port values and tuples of them, by name."""


class RunEndedError(WshError):
    """A run ended in any other way than success."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Recorder:
    """Keeps a run's progress where it outlives the process. This one keeps nothing."""

    run_id = 0
    token = ""
    """Unique to the run among all repositories, and the same when it is recovered. Empty if it cannot be."""
    attempt = 1

    async def confirm(self) -> None:
        """Raises FencedError if the run has been taken from this process."""

    async def earlier_tasks(self) -> list[TaskRun]:
        """As this run left them, when it is being recovered."""
        return []

    async def task_changed(self, task: TaskRun) -> None:
        """Returns once it is durable. The task with the empty path is the workflow's own state."""

    async def forget_tasks(self, paths: list[str]) -> None:
        """Their worklet starts again."""

    async def persistent_values(self) -> dict[str, Any]:
        """As the last successful run of this workflow and instance left them."""
        return {}

    async def save_persistent_values(self, values: dict[str, Any]) -> None:
        """Only those that this run has changed. Others stay as they are."""
