"""Keeps a run of many nested tasks, such as a plan's, readable."""

from runtime.workflow.records import Status, TaskRun

MANY_TASKS = 20


def nested(tasks: list[TaskRun]) -> list[TaskRun]:
    """Each task is followed by those within it. Otherwise the order is kept."""
    place = {each.path: number for number, each in enumerate(tasks)}

    def way(task: TaskRun) -> list[int]:
        steps = task.path.split(".")
        paths = (".".join(steps[: depth + 1]) for depth in range(len(steps)))
        return [place[path] for path in paths if path in place]

    return sorted(tasks, key=way)


def outermost(tasks: list[TaskRun]) -> list[TaskRun]:
    return [each for each in tasks if "." not in each.path]


def notable(tasks: list[TaskRun]) -> list[TaskRun]:
    """Without the inner tasks that have succeeded and moved no rows."""
    return [e for e in tasks if "." not in e.path or e.summary or e.status is not Status.SUCCEEDED]
