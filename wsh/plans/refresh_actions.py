"""The first and the last task of a plan's run."""

import asyncio
from datetime import UTC, datetime, timedelta

from runtime.contracts.database import DatabaseConnector
from runtime.errors import WshError
from runtime.model.options import Unchecked
from runtime.model.project import Project
from runtime.model.tasks import Action
from runtime.repository.refresh_dates import OpenPlan, refresh_store
from runtime.workflow.context import ActionContext
from wsh.plans.built import BuiltPlan
from wsh.plans.refresh import PlanRoutes
from wsh.plans.refresh_claims import Claim, claim_of, is_running, unfinished
from wsh.plans.renames import refuse_restarted_sequences

FIRST, LAST = "plan_start", "plan_end"
IN_FULL = "$$PLAN_IN_FULL"
CLAIM = "plan claim"
"""The key under which the first task shares it."""
AGAIN = "unfinished"
"""The note that makes a recovery run a task again, although it succeeded."""

_POLL_SECONDS = 1.0
_OLDEST_TRANSACTION = (
    "SELECT CAST(EXTRACT(EPOCH FROM MIN(xact_start)) AS double precision) FROM pg_stat_activity"
    " WHERE datname = current_database() AND backend_type = 'client backend'"
)


class StartPlan(Action):
    kind = "plan"

    plan: Unchecked

    async def perform(self, context: ActionContext) -> None:
        context.task.notes[AGAIN] = 1
        plan: BuiltPlan = self.plan
        routes = PlanRoutes(plan)
        if context.rehearsal:
            async with refresh_store(context.project) as store:
                decision = routes.decide(await store.dates(), in_full=bool(context.value(IN_FULL)))
            now = datetime.now(UTC)
            context.share(CLAIM, Claim(now, now, "", False, routes.tables, routes.targets, decision).text)
            return
        opened = await unfinished(context.project, plan.path)
        if opened is None or opened.token != _token(context):
            if context.earlier(LAST):  # Its process died just after the dates had moved.
                return
            if context.notes.get("begun"):
                raise WshError(f"this run was abandoned; start another with `wsh plan run {plan.path}`")
            await refuse_restarted_sequences(context, plan, context.task.path.removesuffix(FIRST))
            opened = await self._begin(context, routes)
        if claim_of(opened.decided).shape != routes.shape:
            raise WshError(
                f"the tasks, tables or parameters of {plan.path} have changed since run {opened.run} began; undo "
                f"the edit, or give the run up with `wsh plan reset {plan.path} --abandon` and start again"
            )
        await context.note("begun", 1)
        context.share(CLAIM, opened.decided)

    async def _begin(self, context: ActionContext, routes: PlanRoutes) -> OpenPlan:
        project, path, in_full = context.project, self.plan.path.casefold(), bool(context.value(IN_FULL))
        awaited = None
        while True:
            horizon = await _horizon(project, self.plan, routes)
            async with refresh_store(project, changing=True) as store:
                rivals = [each for each in (await store.open_plans()).values() if _clash(each, path, routes)]
                if not rivals:
                    decision = routes.decide(await store.dates(), in_full=in_full)
                    started = datetime.now(UTC).replace(microsecond=0)
                    claim = Claim(
                        started, horizon, routes.shape, in_full, routes.tables, routes.targets, decision
                    )
                    opened = OpenPlan(path, context.run_id, _token(context), claim.text)
                    await store.forget(decision.forgotten)  # Now, since no later step is sure to be reached.
                    await store.open(opened)
                    return opened
                # Asked within the transaction, so that a rival cannot succeed in between.
                for rival in rivals:
                    if rival.token == _token(context) or not await is_running(project, rival):
                        raise WshError(
                            f"run {rival.run} of {rival.plan} has not finished with tables that this run needs; "
                            f"recover it, or give it up with `wsh plan reset {rival.plan} --abandon`"
                        )
            if awaited != (awaited := rivals[0].token):
                context.log.info("waiting for a plan with the same tables", plan=rivals[0].plan)
            await asyncio.sleep(_POLL_SECONDS)


class EndPlan(Action):
    kind = "plan"

    path: str

    async def perform(self, context: ActionContext) -> None:
        if context.rehearsal:
            context.rehearsal.skip("moving the refresh dates")
            return
        if not context.beside(FIRST):
            raise WshError(
                "refresh dates move only when the whole plan has run; start it without naming a task"
            )
        async with refresh_store(context.project, changing=True) as store:
            opened = (await store.open_plans()).get(self.path.casefold())
            if opened and opened.token == _token(context):
                claim = claim_of(opened.decided)
                await store.move(claim.decision.feeds, claim.horizon)
                await store.close(opened)


def _token(context: ActionContext) -> str:
    return context.token or context.run_started.isoformat()


def _clash(other: OpenPlan, path: str, routes: PlanRoutes) -> bool:
    claim = claim_of(other.decided)
    return other.plan == path or bool(claim.targets & routes.tables or claim.tables & routes.targets)


async def _horizon(project: Project, plan: BuiltPlan, routes: PlanRoutes) -> datetime:
    """No change that commits from now on is stamped this early, as far as the sources can tell."""
    moments = [datetime.now(UTC)]
    primary = (each for task in plan.tasks for each in task.tables if each.primary)
    for name in {each.connection for each in primary if routes.name(each) not in routes.targets}:
        connector = project.connector(name)
        if isinstance(connector, DatabaseConnector) and connector.url.lower().startswith("postgres"):
            database = await connector.connect(project.root, project.time_zone)
            try:
                rows = await database.fetch(_OLDEST_TRANSACTION)
            finally:
                await database.close()
            moments += [datetime.fromtimestamp(oldest, UTC) for (oldest,) in rows if oldest]
    # A source may stamp in whole seconds, and a filter may say `>`.
    return min(moments).replace(microsecond=0) - timedelta(seconds=1)
