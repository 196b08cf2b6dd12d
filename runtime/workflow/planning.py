"""Plans a session, and checks that its mapping suits the way that it runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from runtime.collector import collector_paused
from runtime.contracts.database import PROC_RESULT, DatabaseConnector
from runtime.contracts.resource import Resource
from runtime.engine.branches import Branches
from runtime.engine.builder import Builder
from runtime.engine.error_log import ErrorPlaces
from runtime.engine.parameters import Parameters, Values
from runtime.engine.plan import Plan
from runtime.engine.rehearsal import Rehearsal
from runtime.engine.run_facts import RunFacts
from runtime.engine.variables import SavedVariables
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Const
from runtime.model.definitions import Mapping, SessionTask
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.model.types import DATETIME, STRING
from runtime.workflow.suitability import unsuitable

if TYPE_CHECKING:
    from runtime.partitioning.segments import Division


@dataclass(frozen=True)
class Occasion:
    """One run of a workflow, as its sessions' plans see it."""

    given: Names[str] | None = None
    """Parameters. None for a plan that will not run."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    run_id: int = field(default_factory=lambda: int(datetime.now(UTC).timestamp() * 1000))
    instance: str = ""
    rehearsal: Rehearsal | None = None
    token: str = ""
    shared: dict[str, Any] = field(default_factory=dict)
    """By earlier actions."""


def plan_session(
    project: Project,
    workflow: FolderWorkflow,
    task: SessionTask,
    occasion: Occasion,
    saved: dict[str, Any] | None = None,
) -> Plan:
    """Raises InvalidProjectError."""
    problems = Problems()
    around = (workflow.path, *(each.workflow for each in task.uses))
    facts = RunFacts(occasion.run_id, occasion.token, around, occasion.shared)
    values = Values(occasion.given, saved or {}, built_in_terms(project, workflow, task, occasion), facts)
    may_stand_in = occasion.given is None and workflow.definition.schedule.on_demand
    if may_stand_in and (stand_ins := project.stand_ins.get(workflow.path)):  # This builds deferred sections.
        task = task.model_copy().connected(stand_ins)
    plan = _plan(project, project.mapping(task.session), task, values, problems, occasion.rehearsal)
    problems.raise_any()
    return plan


def plan_again(
    project: Project, task: SessionTask, values: Values, stand_in: Callable[[Resource], Resource]
) -> tuple[Plan, "Division"]:
    """In a worker: the plan that a partitioned session made from the same values."""
    from runtime.partitioning.coordinator import Coordinator

    problems = Problems()
    values.built_in["PROC_RESULT"] = PROC_RESULT  # Known by identity, which a pickle loses.
    plan = _plan(project, project.mapping(task.session), task, values, problems, stand_in=stand_in)
    problems.raise_any()
    return plan, next(each.division for each in plan.resources if isinstance(each, Coordinator))


def check_mapping(project: Project, mapping: Mapping, problems: Problems) -> Plan:
    """For a mapping that no session runs."""
    return _plan(
        project, mapping, None, Values(built_in=built_in_terms(project, None, None, Occasion())), problems
    )


def built_in_texts(
    project: Project, workflow: FolderWorkflow | None, task: SessionTask | None, occasion: Occasion
) -> Names[str]:
    """The `$PM…` names that describe the run, which no parameter can set."""
    if task and task.uses:
        workflow = project.workflow(task.uses[-1].workflow)
    texts = {
        "$PMRepositoryServiceName": project.name,
        "$PMIntegrationServiceName": project.name,
        "$PMFolderName": workflow and workflow.folder.name,
        "$PMWorkflowName": workflow and workflow.name,
        "$PMWorkflowRunId": occasion.run_id,
        "$PMWorkflowRunInstanceName": occasion.instance,
        "$PMSessionName": task and task.own_name,
        "$PMSessionRunMode": "NORMAL",
        "$PMMappingName": task and task.session.rpartition("/")[2],
    }
    return Names((name, "" if text is None else str(text)) for name, text in texts.items())


def built_in_terms(
    project: Project, workflow: FolderWorkflow | None, task: SessionTask | None, occasion: Occasion
) -> Names[Const]:
    texts = built_in_texts(project, workflow, task, occasion)
    now = datetime.now(UTC)
    times = {"SESSSTARTTIME": now, "$$$SessStartTime": now, "WORKFLOWSTARTTIME": occasion.started}
    names = Names((name, Const(text, STRING)) for name, text in texts.items())
    names["PROC_RESULT"] = PROC_RESULT
    for name, moment in times.items():
        names[name] = Const(moment.astimezone(project.time_zone).replace(tzinfo=None), DATETIME)
    return names


@collector_paused()
def _plan(
    project: Project,
    mapping: Mapping,
    task: SessionTask | None,
    values: Values,
    problems: Problems,
    rehearsal: Rehearsal | None = None,
    stand_in: Callable[[Resource], Resource] | None = None,
) -> Plan:
    powercenter = (mapping.semantics or project.file.semantics) == "powercenter"
    exact = not powercenter or bool(task and task.high_precision)
    settings = Settings(
        powercenter, exact, project.time_zone, null_in_comparison=project.file.null_in_comparison
    )
    plan = Plan(replace(settings, date_format=task.date_format) if task and task.date_format else settings)
    plan.commit_interval = task.commit if task else None
    plan.rehearsal, plan.stand_in = rehearsal, stand_in
    plan.branches = Branches(bool(task and task.max_errors != 0), values.side_by_side)
    known = len(problems)
    parameters = Parameters(values, plan.settings, problems, project.file.directories_at(project.root))
    build = Builder(project, plan, parameters, problems, task)
    build.add_steps(mapping)
    if (
        len(problems) == known
        and plan.branches.skips_bad_rows
        and plan.branches.lose_rows(plan.useful_nodes())
    ):
        return _plan(
            project, mapping, task, replace(values, side_by_side=True), problems, rehearsal, stand_in
        )
    if task and (task.reject_files or task.error_log):
        with problems.collect():
            plan.resources.append(_error_places(build))
    plan.parameters = parameters.declared
    # A service would repeat its defaults for every request.
    if parameters.origins.values and plan.mode != "service":
        plan.resources.insert(0, parameters.origins)
    if parameters.variables:
        plan.resources.append(SavedVariables(parameters.variables, batch=plan.mode == "batch"))
    if len(problems) == known and None not in build.steps.values():
        _check_names(build, mapping)
        if rehearsal:  # The rest is judged by the real plan.
            return plan
        if not plan.targets and not plan.other_connections and plan.mode != "service":
            problems.add(mapping.place, "the mapping writes nothing; add a target")
        for node, message in unsuitable(plan):
            problems.add(plan.places.get(node.step, mapping.place), message)
        if task and task.partitions and len(problems) == known:
            from runtime.partitioning.coordinator import offer_partitions

            offer_partitions(plan, task.partitions, values, problems)
    return plan


def _check_names(build: Builder, mapping: Mapping) -> None:
    plan, task = build.plan, build.task
    targets = Names((each.step, each.step) for each in plan.targets)
    for name in mapping.load_order:
        if name in targets:
            plan.load_order.append(targets[name])
        else:
            build.problems.add(name.place, unknown("target", name, targets))
    for name in task.overrides:
        if name not in Names(plan.places.items()):
            build.problems.add(name.place, unknown("step", name, plan.places))


def _error_places(build: Builder) -> ErrorPlaces:
    rejects, log = build.task.reject_files, build.task.error_log
    if rehearsal := build.plan.rehearsal:
        here = rehearsal.directory
        return ErrorPlaces(
            here / "wsh_rejects" if rejects else None, here / "wsh_errors.csv" if log else None, None
        )
    return ErrorPlaces(
        build.path(rejects) if rejects else None,
        build.path(log.file) if log and log.file else None,
        build.connection(log.connection, DatabaseConnector) if log and log.connection else None,
    )
