"""Runs a workflow as one stage of a delivery.

A delivery is a recoverable run that outlives the runs that try it. Its tasks are recorded under the
subscriber's name, and its sessions commit the delivery's token with their rows. So whichever run comes next,
recovered or fresh, skips what is loaded, and the engine's fence keeps an earlier one from committing.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from runtime.engine import state_format
from runtime.engine.session import Summary
from runtime.errors import WshError
from runtime.model.document import Text
from runtime.repository.subscriptions import Delivery, Turn
from runtime.workflow.context import ActionContext
from runtime.workflow.records import Argument, Recorder, RunEndedError, RunRequest, TaskRun
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions


def delivery_of(turn: Turn) -> Delivery:
    assert turn.progress.delivery
    return turn.progress.delivery


async def amend(turn: Turn, **changes: Any) -> None:
    await turn.save(replace(turn.progress, delivery=replace(delivery_of(turn), **changes)))


def given_by(delivery: Delivery, parameters: Mapping[Text, Text]) -> dict[str, str]:
    """The delivery's facts are parameters too, as `$$TOPIC` is."""
    facts = {f"$${name.upper()}": value for name, value in delivery.facts.items()}
    return facts | {str(name): str(value) for name, value in parameters.items()}


class _StageRecorder(Recorder):
    def __init__(self, turn: Turn, stage: str, run_id: int) -> None:
        delivery = delivery_of(turn)
        self.run_id, self.token, self.attempt = run_id, f"{delivery.token} {stage}", delivery.tries
        self._turn = turn
        self._stage = stage

    async def confirm(self) -> None:
        await self._turn.confirm()

    async def earlier_tasks(self) -> list[TaskRun]:
        return await self._turn.tasks(self._stage)

    async def task_changed(self, task: TaskRun) -> None:
        if "unmarked" in task.notes and not task.status.ended:
            raise WshError(
                "without the wsh_ tables in its target, a crash could load it twice; let WSH create them"
            )
        await self._turn.save_task(self._stage, task)

    async def forget_tasks(self, paths: list[str]) -> None:
        await self._turn.forget_tasks(self._stage, paths)

    async def persistent_values(self) -> dict[str, Any]:
        return dict(state_format.decode(self._turn.progress.variables.get(self._stage, "[]")))

    async def save_persistent_values(self, values: dict[str, Any]) -> None:
        text = state_format.encode(tuple((await self.persistent_values() | values).items()))
        progress = self._turn.progress
        await self._turn.save(replace(progress, variables=progress.variables | {self._stage: text}))


async def run_stage(
    context: ActionContext, turn: Turn, stage: str, reference: Text, parameters: Mapping[Text, Text]
) -> None:
    """Unless an earlier try has finished it."""
    if stage in (delivery := delivery_of(turn)).done:
        return
    workflow = context.project.find_workflow(reference)
    given = given_by(delivery, parameters)
    # Under a heading, a parameter that the workflow does not use is no mistake.
    arguments = tuple(Argument(name, value, "Global") for name, value in reversed(given.items()))
    options = RunOptions(request=RunRequest(arguments=arguments, trusted=False))
    run = WorkflowRun(context.project, workflow, options, _StageRecorder(turn, stage, context.run_id))
    running = asyncio.create_task(run.run())
    try:
        await asyncio.shield(running)
    except RunEndedError as error:  # Whatever its status, the run around it has failed.
        raise WshError(f"{workflow.path}: {error}") from None
    except asyncio.CancelledError:
        run.stop()
        with suppress(WshError):
            await running
        raise
    finally:
        _add_counts(context.task, run)
    await amend(turn, done=(*delivery_of(turn).done, stage))


def _add_counts(task: TaskRun, run: WorkflowRun) -> None:
    total = task.summary = task.summary or Summary()
    for each in run.summaries.values():
        for name in ("read", "written", "affected", "refused"):
            getattr(total, name).update(getattr(each, name))
        total.rejected += each.rejected
