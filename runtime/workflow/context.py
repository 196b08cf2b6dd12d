"""What an action, a command, an email or a file name may know of the run around it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from structlog.typing import FilteringBoundLogger

from runtime.engine.rehearsal import Rehearsal
from runtime.model.project import FolderWorkflow, Project
from runtime.workflow.records import TaskRun


@dataclass(frozen=True)
class TaskContext:
    project: Project
    workflow: FolderWorkflow
    task: TaskRun
    text_of: Callable[[str], str | None]
    """The value of `$$name`, `$PMName`, `$ParamName` or `$task.Status` as text. None if there is no such thing."""
    log: FilteringBoundLogger
    rehearsal: Rehearsal | None = None


@dataclass(frozen=True, kw_only=True)
class ActionContext(TaskContext):
    """In a rehearsal, an action changes nothing, and says so with `rehearsal.skip(what)`.

    What is noted or shared is a port's value (text, number, datetime, None) or a tuple of such.
    """

    run_id: int
    token: str
    """Unique to the run, and the same when it is recovered. Empty if the run is not recorded."""
    attempt: int
    run_started: datetime
    """With a zone. A recovery keeps it."""
    failed_before: bool
    """This task began in an earlier attempt, and did not succeed."""
    notes: Mapping[str, Any]
    """What this task has noted, also in earlier attempts."""
    note: Callable[[str, Any], Awaitable[None]]
    """Returns once the note is durable."""
    value: Callable[[str], Any]
    """Of a variable of the workflow or worklet that the task is in."""
    set: Callable[[str, Any], None]
    """Sets such a variable."""
    shared: Mapping[str, Any]
    """What earlier actions have shared, here and in the workflows and worklets around."""
    share: Callable[[str, Any], None]
    """For later actions and steps (`build.run.shared`), here and in the workflows and worklets inside."""
    beside: Callable[[str], TaskRun | None]
    """A task of the same workflow or worklet, by its own name, as it stands now."""
    earlier: Callable[[str], TaskRun | None]
    """Such a task as earlier attempts left it."""
