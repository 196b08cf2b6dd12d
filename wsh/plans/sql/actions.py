"""Runs the blocks of actions."""

from typing import Literal

from wsh.plans.sql.definitions import TaskActions
from wsh.plans.sql.work import Work

TaskActionKind = Literal["preceding", "success", "failure", "restart"]


async def run_task_actions(kind: TaskActionKind, work: Work, actions: TaskActions) -> None:
    """Runs those of that kind that suit the load. Raises WshError."""
    raise NotImplementedError
