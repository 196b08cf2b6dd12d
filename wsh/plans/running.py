"""What happens around the workflow of one task of a plan."""

from dataclasses import replace

from runtime.errors import WshError
from runtime.model.options import Unchecked
from runtime.model.tasks import Action
from runtime.workflow.context import ActionContext
from runtime.workflow.records import Status, TaskRun
from wsh.plans.built import BuiltPlan, BuiltTask, PlanTable
from wsh.plans.refresh import PlanRoutes, wall_time, workflows_of
from wsh.plans.refresh_actions import AGAIN, CLAIM
from wsh.plans.refresh_claims import Claim, claim_of
from wsh.plans.refresh_rules import Turn
from wsh.plans.saved_state import LAST_REFRESH, PLAN_START, SavedState
from wsh.plans.sql.actions import TaskActionKind, run_task_actions
from wsh.plans.sql.definitions import chosen
from wsh.plans.sql.tables import finish_table, prepare_table
from wsh.plans.sql.work import TaskTable, Work

MODE = "$$PLAN_MODE"
PREPARE, FINISH = "prepare", "finish"
LOADS = ("full", "incremental", "load")
"""The last is for a workflow that serves both modes."""


class _Around(Action):
    kind = "plan"

    plan: Unchecked
    routes: Unchecked
    task: Unchecked

    def _duties(self, context: ActionContext) -> "_Duties":
        if CLAIM not in context.shared:
            raise WshError(
                "a plan's task cannot run without the plan's start; start it without naming a task"
            )
        return _Duties(context, self.plan, self.routes, self.task, claim_of(context.shared[CLAIM]))


class Prepare(_Around):
    async def perform(self, context: ActionContext) -> None:
        duties = self._duties(context)
        context.task.notes[AGAIN] = 1
        context.set(MODE, duties.turn.mode)
        for name, moment in duties.dates.items():
            context.set(name, moment)
        if any(_is(context.earlier(name), Status.SUCCEEDED) for name in LOADS):
            return
        restarts = chosen(self.task.actions.restart, full=duties.work.full)
        is_first, undone = "prepared" not in context.notes, bool(context.failed_before and restarts)
        if not (is_first or undone):  # The workflow goes on from its last commit, and its rows must stay.
            return
        within = context.task.path.removesuffix(PREPARE)
        sessions = [
            each for each in context.workflow.definition.sessions if each.task_name.startswith(within)
        ]
        saved = SavedState(context, sessions, self.task.parameters)
        afresh = bool(duties.work.full and self.task.full)
        if "totals" in context.notes and context.notes["totals"] != await saved.totals():
            raise WshError(
                "an incremental aggregate has saved this run's rows, and would count them twice after the restart"
                " action; remove that action to go on from the last commit, or abandon the run and load in full"
            )
        if undone:
            await duties.act("restart")
        await duties.act("preceding")
        # A watermark, or the checkpoint of an abandoned run, would pass over rows that the target has lost.
        await saved.forget(checkpoints=is_first, values=afresh)
        if "variables" in context.notes:
            await saved.put_back(context.notes["variables"])
        elif is_first and restarts:
            await context.note("variables", await saved.variables())
            if not afresh:
                await context.note("totals", await saved.totals())
        if is_first:
            await duties.prepare_tables()
            await context.note("prepared", 1)


class Finish(_Around):
    async def perform(self, context: ActionContext) -> None:
        duties = self._duties(context)
        await duties.finish_tables()
        await duties.act("success")
        if prepare := context.beside(PREPARE):  # So that a recovery passes over the whole task.
            prepare.notes.pop(AGAIN, None)


class OnFailure(_Around):
    async def perform(self, context: ActionContext) -> None:
        if any(_is(context.beside(name), Status.FAILED) for name in (PREPARE, *LOADS, FINISH)):
            context.task.notes[AGAIN] = 1
            await self._duties(context).act("failure")


def _is(record: TaskRun | None, status: Status) -> bool:
    return record is not None and record.status is status


class _Duties:
    def __init__(
        self, context: ActionContext, plan: BuiltPlan, routes: PlanRoutes, task: BuiltTask, claim: Claim
    ) -> None:
        self._plan, self._routes, self._task, self._decision = plan, routes, task, claim.decision
        self.turn = claim.decision.turns.get(task.name) or Turn("incremental", None)
        zone = context.project.time_zone
        self.dates = {
            LAST_REFRESH: wall_time(self.turn.since, zone),
            PLAN_START: claim.started.astimezone(zone).replace(tzinfo=None),
        }
        self.work = Work(
            project=context.project,
            log=context.log,
            full=self.turn.mode == "full",
            tables=[_for_sql(each) for each in task.tables],
            actions=task.action_designs,
            parameters={**task.parameters, **self.dates},
            rehearsal=context.rehearsal is not None,
        )

    async def act(self, kind: TaskActionKind) -> None:
        workflows = workflows_of(self._task)
        if self.turn.mode in workflows or not workflows:  # A task may consist of actions alone.
            await run_task_actions(kind, self.work, self._task.actions)

    async def prepare_tables(self) -> None:
        for table in self._loaded_tables():
            truncate = bool(table.truncate) and self._routes.name(table) in self._decision.truncated
            if truncate or table.drop_indexes:
                later = self._emptied_later(table) if truncate else []
                await prepare_table(self._for(table), _for_sql(table), truncate=truncate, emptied_later=later)

    async def finish_tables(self) -> None:
        for table in self._loaded_tables():
            if table.rebuild_indexes or table.analyze:
                await finish_table(self._for(table), _for_sql(table), analyze=table.analyze)

    def _loaded_tables(self) -> list[PlanTable]:
        """The targets that some task of this run writes. Their first and last writers act for all."""
        turns = self._decision.turns
        return [
            table
            for table in self._task.tables_as("target")
            if any(
                turns[each.name].mode in each.modes or not each.modes
                for each in self._routes.writers[self._routes.name(table)]
            )
        ]

    def _for(self, table: PlanTable) -> Work:
        return replace(self.work, full=self._routes.name(table) in self._decision.fresh)

    def _emptied_later(self, table: PlanTable) -> list[TaskTable]:
        """Only tables whose first use waits for this task, and so cannot have begun."""
        waiting, used, later = {self._task.name}, {table.key}, []
        for task in self._plan.tasks:
            if any(edge.task in waiting for edge in task.after):
                waiting.add(task.name)
            later += [
                _for_sql(each)
                for each in (task.tables_as("target") if task.name in waiting else ())
                if each.truncate
                and each.key not in used
                and self._routes.name(each) in self._decision.truncated
            ]
            used.update(each.key for each in task.tables)
        return later


def _for_sql(table: PlanTable) -> TaskTable:
    if table.role == "source":
        return TaskTable(
            table.connection, table.name, "primary" if table.primary else "auxiliary", table.definition
        )
    return TaskTable(table.connection, table.name, table.role, table.definition)
