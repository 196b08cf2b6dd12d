"""A plan's tasks as one run left them, and their diagram."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from runtime.workflow.records import Status, TaskRun
from wsh.console.monitor_page import took
from wsh.diagrams.diagram import Arrow, Box, Diagram
from wsh.diagrams.timings import duration
from wsh.plans.built import BuiltPlan


@dataclass(frozen=True)
class Outcome:
    status: Status
    seconds: float
    written: int | None
    """None if no session ran."""
    error: str


def outcomes(records: Iterable[TaskRun]) -> dict[str, Outcome]:
    """By task of the plan, each of which runs as a worklet."""
    parts: dict[str, list[TaskRun]] = defaultdict(list)
    for record in records:
        parts[record.path.partition(".")[0]].append(record)
    now, found = datetime.now(UTC), {}
    for name, own in parts.items():
        own.sort(key=lambda each: each.path.count("."))
        written = [each.summary.written.total() for each in own if each.summary]
        # The innermost error is the cause of the others.
        error = next((each.error for each in reversed(own) if each.error), "")
        found[name] = Outcome(own[0].status, took(own[0], now), sum(written) if written else None, error)
    return found


def plan_diagram(plan: BuiltPlan, ran: Mapping[str, Outcome]) -> Diagram:
    boxes = []
    for number, task in enumerate(plan.tasks):
        boxes.append(box := Box(str(task.name), task.phase.replace("_", " "), href=f"#task-{number}"))
        if outcome := ran.get(task.name):
            box.figure, box.classes = outcome.status.value, [outcome.status.value]
            box.note = duration(outcome.seconds)
            if outcome.written is not None:
                box.note += f", {outcome.written:,} written"
    arrows = [Arrow(str(edge.task), str(task.name)) for task in plan.tasks for edge in task.after]
    return Diagram(plan.path, boxes, arrows)
