"""Reads what sessions have stored, from outside a run."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from runtime.contracts.database import DatabaseConnector, bind
from runtime.engine.commit import Committer
from runtime.engine.ledger import Ledger, StoredReject
from runtime.engine.messages import SPLITS
from runtime.engine.plan import Plan
from runtime.engine.replay import ReplayRun
from runtime.engine.saved import SavedPorts, SavedValues
from runtime.engine.session import RunningSession, Summary, session_id
from runtime.engine.variables import VARIABLES, SavedVariables
from runtime.errors import UsageError
from runtime.model.definitions import SessionTask
from runtime.model.names import Names
from runtime.model.project import FolderWorkflow, Project
from runtime.repository.store import PART_CONNECTION, open_apart, open_home
from runtime.workflow.given import RunParameters
from runtime.workflow.planning import Occasion, plan_session
from runtime.workflow.records import Argument, RunRequest


@asynccontextmanager
async def open_ledger(
    project: Project, workflow: FolderWorkflow, task: SessionTask, plan: Plan
) -> AsyncIterator[Ledger]:
    if plan.rehearsal:
        database = await plan.rehearsal.open_home(project)
    elif plan.target_connections and plan.target_connections[0].startswith(PART_CONNECTION):
        database = await open_apart(project, plan.target_connections[0].removeprefix(PART_CONNECTION))
    elif plan.target_connections:
        connector = project.connector(plan.target_connections[0])
        assert isinstance(connector, DatabaseConnector)
        database = await connector.connect(project.root, project.time_zone)
    else:
        database = await open_home(project, session_id(workflow.path, task), batch=plan.mode == "batch")
    try:
        yield Ledger(database, project.name, session_id(workflow.path, task))
    finally:
        await database.close()


def usual_occasion(
    project: Project, workflow: FolderWorkflow, task: SessionTask, arguments: Mapping[str, str] | None = None
) -> Occasion:
    """For work outside a run: the workflow's and the session's parameter files apply."""
    request = RunRequest(arguments=tuple(Argument(*each) for each in (arguments or {}).items()))
    return Occasion(RunParameters(project, workflow, request).given(task.task_name, task))


def usual_plan(project: Project, workflow: FolderWorkflow, task: SessionTask) -> Plan:
    """With the parameters that can be had outside a run, since one may choose the database."""
    try:
        return plan_session(project, workflow, task, usual_occasion(project, workflow, task))
    except UsageError:
        return plan_session(project, workflow, task, Occasion())


async def plan_to_run(
    project: Project,
    workflow: FolderWorkflow,
    task: SessionTask,
    occasion: Occasion,
    unused: Plan | None = None,
) -> Plan:
    """Variables' start values are constants of the plan, but only a plan can say where they are kept."""
    plan = unused or plan_session(project, workflow, task, occasion)
    if not any(isinstance(each, SavedVariables) for each in plan.resources):
        return plan
    async with open_ledger(project, workflow, task, plan) as ledger:
        saved = await ledger.load_state(VARIABLES) if await ledger.database.has_table("wsh_state") else {}
    return plan_session(project, workflow, task, occasion, saved)


async def copy_for_rehearsal(
    project: Project, workflow: FolderWorkflow, task: SessionTask, occasion: Occasion
) -> None:
    """Gives a rehearsal's ledger the values and positions that a real run would start from."""
    real = plan_session(project, workflow, task, replace(occasion, rehearsal=None))
    async with (
        open_ledger(project, workflow, task, real) as ledger,
        open_ledger(project, workflow, task, replace(real, rehearsal=occasion.rehearsal)) as copy,
    ):
        await copy.create()
        if not await ledger.database.has_table("wsh_state"):
            return
        names = {VARIABLES, SPLITS, SavedPorts([]).name}
        for name in names | {each.name for each in real.resources if isinstance(each, SavedValues)}:
            await copy.save_state(name, await ledger.load_state(name))
        sql = "SELECT source, part, place FROM wsh_positions WHERE project = ? AND stream = ?"
        for source, partition, position in await ledger.database.fetch(bind(sql), *ledger.key):
            await copy.store_positions(source, (), {partition or "": position or ""}, None)


async def stored_rejects(
    project: Project, workflows: Iterable[FolderWorkflow], limit: int, id_prefix: str = ""
) -> list[StoredReject]:
    """The oldest `limit` of them."""
    found: list[StoredReject] = []
    for workflow in workflows:
        for task in workflow.definition.sessions:
            if plan_session(project, workflow, task, Occasion()).mode == "stream":
                plan = usual_plan(project, workflow, task)
                async with open_ledger(project, workflow, task, plan) as ledger:
                    found += await ledger.rejects(limit, id_prefix)
    return sorted(found, key=lambda reject: reject.rejected_at)[:limit]


async def replay_rejects(
    project: Project, rejects: list[StoredReject], given: Names[str]
) -> dict[str, str | None]:
    """By id: None for each that is now loaded, and the error of each that is rejected again."""
    outcomes: dict[str, str | None] = {}
    for workflow in project.workflows():
        for task in workflow.definition.sessions:
            if own := [each for each in rejects if each.stream == session_id(workflow.path, task)]:
                plan = await plan_to_run(
                    project, workflow, task, usual_occasion(project, workflow, task, given)
                )
                async with RunningSession(project, workflow.path, task, plan, Summary()) as session:
                    outcomes |= await ReplayRun(session, await Committer.open(session)).replay(own)
    return outcomes
