"""Checks a whole project without connecting to anything."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from runtime.contracts.sources import Broker
from runtime.engine.outbox import OutboxWriter
from runtime.engine.plan import Plan
from runtime.engine.requests import Request
from runtime.engine.session import session_id
from runtime.model.definitions import Mapping, SessionTask
from runtime.model.document import Text, UnsetVariableError
from runtime.model.names import Names, is_xml_name
from runtime.model.problems import InvalidProjectError, Problems
from runtime.model.project import Folder, FolderWorkflow, Project
from runtime.model.sections import Section
from runtime.model.workflows import Worklet
from runtime.repository.store import repository_connector
from runtime.workflow.check_tasks import check_names, check_tasks
from runtime.workflow.emails import check_email
from runtime.workflow.frame import links_of
from runtime.workflow.planning import Occasion, check_mapping, plan_session
from runtime.workflow.runner import built_in_values

_ONE_SESSION = (
    "a service workflow's tasks are sessions whose source has `service: input`, one for each operation"
)
_KEYS_OF_RUNS = {"before", "on_success", "on_failure", "success_email", "failure_email", "assign_before"}
_KEYS_OF_RUNS |= {"assign_after", "disabled", "recovery"}
_KEYS_OF_MODE = {
    "batch": "max_errors reject_files error_log commit pushdown",
    "stream": "batch_size flush_latency stream_id idle_time message_count time_limit max_rejects lease_timeout"
    " remember_ids",
}


@dataclass
class Findings:
    problems: Problems = field(default_factory=Problems)
    notes: Problems = field(default_factory=Problems)
    """True of a valid project, and worth knowing."""
    plans: list[tuple[Mapping, Plan]] = field(default_factory=list)
    """Of each session, and of each mapping that no session runs."""


def check_project(project: Project) -> Findings:
    findings = Findings()
    findings.problems.extend(project.problems)
    _check_connections(project, findings)
    services: Names[str] = Names()
    sessions: Names[str] = Names()
    for workflow in project.workflows():
        built_in = built_in_values(project, workflow, Occasion())
        check_tasks(project, workflow.definition, built_in, findings.problems)
        if workflow.definition.suspension_email:
            check_email(workflow.definition.suspension_email, project, findings.problems)
        if workflow.definition.service and not workflow.definition.sessions:
            findings.problems.add(workflow.definition.place, _ONE_SESSION)
        for task in workflow.definition.sessions:
            _check_task(project, workflow, task, findings)
            if (id_ := session_id(workflow.path, task)) in sessions:
                remedy = "give it another `stream_id`" if task.stream_id else "give it another `name`"
                findings.problems.add(
                    task.place, f"{sessions[id_]} already has the session '{id_}'; {remedy}"
                )
            sessions[id_] = workflow.path
        if service := workflow.definition.service:
            name = service.name or workflow.name
            if name in services:
                findings.problems.add(
                    service.place, f"{services[name]} is also service '{name}'; set another `name`"
                )
            if not is_xml_name(name):
                findings.problems.add(
                    service.place, f"'{name}' is no XML name; set a `name` of letters, digits and _"
                )
            services[name] = workflow.path
    run = {id(mapping) for mapping in _mappings_run(project)}
    sections = project.sections_in_use()
    for folder in project.folders.values():
        _check_entries(project, folder, sections, findings.problems)
        for mapping in folder.mappings.values():
            if mapping and id(mapping) not in run:
                findings.plans.append((mapping, check_mapping(project, mapping, findings.problems)))
    return findings


def _check_entries(project: Project, folder: Folder, sections: list[Section], problems: Problems) -> None:
    for section in sections:
        for name, entry in folder.sections[section.key].items():
            if section.check and entry is not None:
                assert isinstance(name, Text)
                with problems.collect():
                    section.check(project, folder, name, entry)


def _mappings_run(project: Project) -> Iterator[Mapping]:
    for workflow in project.workflows():
        for task in workflow.definition.sessions:
            with suppress(InvalidProjectError):
                yield project.mapping(task.session)


def _check_connections(project: Project, findings: Findings) -> None:
    for name in (*project.connections, None):
        try:
            _ = repository_connector(project) if name is None else project.connector(name)
        except UnsetVariableError as error:
            findings.notes.extend(error.problems)
        except InvalidProjectError as error:
            findings.problems.extend(error.problems)


def _check_task(project: Project, workflow: FolderWorkflow, task: SessionTask, findings: Findings) -> None:
    with findings.problems.collect():
        plan = plan_session(project, workflow, task, Occasion())
        findings.plans.append((project.mapping(task.session), plan))
        check_names([*task.assign_before, *task.assign_after.values()], plan.parameters, findings.problems)
        for message in _misuses(workflow, task, plan):
            findings.problems.add(task.place, message)
        for other in plan.target_connections[1:]:
            findings.notes.add(
                task.place,
                f"targets on '{other}' are written at least once: unless it has the same URL as"
                f" '{plan.target_connections[0]}', it commits first, and a crash between the two repeats its rows",
            )
        for writer in (target.writer for target in plan.targets):
            if isinstance(writer, OutboxWriter):
                with suppress(InvalidProjectError):
                    broker = project.connector(writer.broker_name)
                    if isinstance(broker, Broker) and not broker.publishes_once:
                        findings.notes.add(
                            task.place,
                            f"target '{writer.step}' is written at least once: after a crash a message may be sent"
                            " again, with the same id",
                        )


def _misuses(workflow: FolderWorkflow, task: SessionTask, plan: Plan) -> list[str]:
    definition = workflow.definition
    found = []
    if plan.mode == "service" and not definition.service:
        found.append(f"'{task.session}' reads a service's input; add `service:` to the workflow")
    if definition.service and (plan.mode != "service" or len(definition.tasks) != len(definition.sessions)):
        found.append(_ONE_SESSION)
    if (
        definition.service
        and len(definition.sessions) > 1
        and any(type(each.reader) is Request for each in plan.sources)
    ):
        found.append(
            "only a service with a WSDL has several operations; give each session a workflow of its own"
        )
    if definition.service and (unused := sorted(task.model_fields_set & _KEYS_OF_RUNS)):
        found.append(f"a service's session has no start or end of its own; remove `{unused[0]}`")
    if definition.service and not definition.schedule.on_demand:
        found.append("a service starts at its first request; remove `schedule`")
    if definition.schedule.continuous and plan.mode == "stream" and _has_followers(definition, task):
        found.append("a continuous stream never ends, so later tasks would not run; give it its own workflow")
    if task.pushdown != "none" and plan.rewrite is None:
        found.append(f"`pushdown: {task.pushdown}` needs a table to push to, and there is none; remove it")
    applies = {key: mode for mode, keys in _KEYS_OF_MODE.items() for key in keys.split()}
    found += [
        f"`{key}` applies to a {mode}, and '{task.session}' is a {plan.mode}; remove it"
        for key, mode in applies.items()
        if key in task.model_fields_set and plan.mode != mode
    ]
    return found


def _has_followers(body: Worklet, task: SessionTask) -> bool:
    return any(task.task_name in links for links in links_of(body).values())
