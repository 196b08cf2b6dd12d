"""A run as the history keeps it, and how its parts are spelled there."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from runtime.contracts.rows import Row
from runtime.engine.session import Summary
from runtime.engine.state_format import decode, encode
from runtime.errors import UsageError, WshError
from runtime.workflow.records import Argument, RunRequest, Status, TaskRun

RUN_COLUMNS = (
    "id, workflow, request, status, started, ended, error, origin, token, attempt, recoveries, worker"
)
ACTIVE = "status IN ('waiting', 'running', 'stopping', 'aborting')"


class AlreadyRunningError(WshError):
    """The workflow's `concurrent` forbids another run now."""


class UnknownRunError(UsageError):
    """No such run, or the workflow has never run."""


class RunStateError(WshError):
    """The run or task cannot be stopped or recovered as it stands."""


class Origin(StrEnum):
    HUB = "hub"
    COMMAND = "command"
    CONTINUOUS = "continuous"


@dataclass(frozen=True)
class Run:
    """As it was when read."""

    id: int
    workflow: str
    request: RunRequest = field(repr=False)
    status: Status
    started: datetime
    """With a zone, as `ended` is."""
    ended: datetime | None = None
    error: str = ""
    origin: Origin = Origin.HUB
    token: str = ""
    attempt: int = 1
    """Rises with each recovery, and so fences the process of the attempt before."""
    recoveries: int = 0
    """Automatic ones."""
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    """From `wsh run --param`."""
    worker: str = ""
    """Who has claimed this attempt. Empty while it is queued, and for `wsh run`."""

    @property
    def is_queued(self) -> bool:
        return self.status is Status.WAITING and not self.worker and self.origin is not Origin.COMMAND


def stamp(moment: datetime | None = None) -> str:
    """Sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def request_text(request: RunRequest, parameters: Mapping[str, str]) -> str:
    return json.dumps(asdict(request) | {"parameters": dict(parameters)})


def read_request(text: str) -> tuple[RunRequest, dict[str, str]]:
    asked = json.loads(text)
    parameters = asked.pop("parameters")
    asked["arguments"] = tuple(Argument(*each) for each in asked["arguments"])
    return RunRequest(**asked), parameters


def read_run(row: Row) -> Run:
    number, workflow, text, status, started, ended, error, origin, token, attempt, recoveries, worker = row
    request, parameters = read_request(text)
    return Run(
        *(int(number), workflow, request, Status(status), datetime.fromisoformat(started)),
        ended=ended and datetime.fromisoformat(ended),
        error=json.loads(error),
        origin=Origin(origin),
        token=token,
        attempt=int(attempt),
        recoveries=int(recoveries),
        parameters=parameters,
        worker=worker,
    )


def task_text(task: TaskRun) -> str:
    record = {name: value for name, value in vars(task).items() if name != "summary"}
    return encode(tuple((record | {"notes": tuple(task.notes.items())}).items()))


def summary_text(summary: Summary | None) -> str | None:
    if summary is None:
        return None
    # The copies are atomic, and a session's thread may be counting.
    return json.dumps(
        {name: dict(each) if isinstance(each, dict) else each for name, each in vars(summary).items()}
    )


def read_task(record: str, counts: str | None) -> TaskRun:
    task = TaskRun(**dict(decode(record)))
    task.status, task.notes = Status(task.status), dict(task.notes)
    if counts:
        task.summary = Summary()
        for name, each in json.loads(counts).items():
            setattr(task.summary, name, Counter(each) if isinstance(each, dict) else each)
    return task
