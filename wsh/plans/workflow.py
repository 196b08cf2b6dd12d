"""Compiles a plan to a workflow: its start, a worklet for each task, and its end."""

from typing import Any

from runtime.model.document import Text
from runtime.model.problems import DefinitionError
from runtime.model.project import Folder, Project
from runtime.model.tasks import Task
from runtime.model.types import DATETIME, INTEGER
from runtime.model.workflows import Workflow, WorkflowTask, WorkflowVariable, Worklet, WorkletTask
from runtime.workflow.resuming import ResumingWorkflow
from wsh.plans.built import BuiltPlan, BuiltTask, build_plan
from wsh.plans.definitions import PlanDesign
from wsh.plans.refresh import PlanRoutes, workflows_of
from wsh.plans.refresh_actions import FIRST, IN_FULL, LAST, EndPlan, StartPlan
from wsh.plans.refresh_claims import unfinished
from wsh.plans.running import FINISH, MODE, PREPARE, Finish, OnFailure, Prepare
from wsh.plans.saved_state import LAST_REFRESH, PLAN_START
from wsh.plans.sql.definitions import chosen


class PlanWorkflow(ResumingWorkflow):
    async def unfinished_run(self, project: Project, path: str) -> str | None:
        opened = await unfinished(project, path)
        return opened.token if opened else None


def plan_workflow(project: Project, folder: Folder, name: Text, entry: PlanDesign) -> Workflow:
    plan = build_plan(project, folder, name)
    routes = PlanRoutes(plan)
    first, last = Text(FIRST, name.place), Text(LAST, name.place)
    tasks: list[Task] = [StartPlan(name=first, plan=plan)]
    for task in plan.tasks:
        if task.name.casefold() in (FIRST, LAST):
            raise DefinitionError(task.place, f"every plan has its own '{task.name}'; rename the task")
        # Each waits for the start itself: a recovery would give a task its old turn, though the start refused.
        after = [first, *(Text(edge.task, task.place) for edge in task.after)]
        worklet = WorkletTask(worklet=Text(task.name, task.place), after=dict.fromkeys(after))
        tasks.append(worklet.enclose(_worklet(plan, routes, task)))
    awaited = {edge.task for task in plan.tasks for edge in task.after}
    ends = [each.own_name for each in tasks if each.own_name not in awaited]
    tasks.append(EndPlan(name=last, path=plan.path, after=dict.fromkeys(ends), fail_parent_if_not_run=True))
    return PlanWorkflow(
        description=entry.description,
        schedule=entry.schedule,
        max_parallel=entry.max_parallel,
        variables={
            Text(IN_FULL, name.place): WorkflowVariable(
                type=INTEGER, description="1 loads everything in full."
            )
        },
        tasks=tasks,
    )


def _worklet(plan: BuiltPlan, routes: PlanRoutes, task: BuiltTask) -> Worklet:
    def text(value: str) -> Text:
        return Text(value, task.place)

    def in_mode(modes: list[str]) -> Text:
        return text(f"${PREPARE}.Status = SUCCEEDED AND ({' OR '.join(f'{MODE} = {m!r}' for m in modes)})")

    around: dict[str, Any] = {"plan": plan, "routes": routes, "task": task}
    tasks: list[Task] = [Prepare(name=text(PREPARE), **around)]
    # A workflow that serves both modes is one task, so that it has one set of sequences and saved variables.
    uses: dict[tuple[str, bool], list[str]] = {}
    for mode, path in workflows_of(task).items():
        uses.setdefault((path, bool(chosen(task.actions.restart, full=mode == "full"))), []).append(mode)
    parameters = {**task.parameters, LAST_REFRESH: LAST_REFRESH, PLAN_START: PLAN_START}
    for (path, undone), modes in uses.items():
        load = WorkflowTask(
            workflow=text(path),
            name=text("load" if modes[1:] else modes[0]),
            after={text(PREPARE): in_mode(modes)},
            parameters={text(name): text(value) for name, value in parameters.items()},
            connections={text(name): text(value) for name, value in task.connections.items()},
            recovery="restart" if undone else None,
        )
        tasks.append(load)
    loaded: dict[Text, Text | None] = {each.own_name: None for each in tasks[1:]}
    if idle := [mode for mode in ("full", "incremental") if mode not in workflows_of(task)]:
        loaded[text(PREPARE)] = in_mode(idle)
    tasks.append(Finish(name=text(FINISH), after=loaded, join="any", **around))
    if task.actions.failure:
        failed: dict[Text, Text | None] = {
            each.own_name: text(f"${each.own_name}.Status = FAILED") for each in tasks
        }
        tasks.append(OnFailure(name=text("on_failure"), after=failed, join="any", **around))
    moment = WorkflowVariable(type=DATETIME)
    variables = {text(MODE): WorkflowVariable(), text(LAST_REFRESH): moment, text(PLAN_START): moment}
    return Worklet(variables=variables, tasks=tasks)
