"""Checks a project as one environment sees it."""

import re
from collections.abc import Iterator

from runtime.engine.parameters import Parameters, Values
from runtime.errors import UsageError
from runtime.expressions.settings import Settings
from runtime.model.definitions import Mapplet, Parameter, SessionTask
from runtime.model.directories import REFERENCE
from runtime.model.document import Text, UnsetVariableError
from runtime.model.ldap import checked_ldap
from runtime.model.names import Names
from runtime.model.overlays import OverlayParameter
from runtime.model.problems import DefinitionError, Problems, unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.model.types import STRING, DataType
from runtime.model.workflows import Enclosing
from runtime.workflow.check import Findings, check_project
from runtime.workflow.environments import preset
from runtime.workflow.planning import Occasion, plan_session

_CONNECTION = re.compile(r"\$(?:DB|FTP|Queue|App|Loader)Connection", re.IGNORECASE)

Declared = list[tuple[str, DataType]]


def check_environment(project: Project) -> Findings:
    """`check_project`, and then the directory's settings and the overlay's parameters."""
    findings = check_project(project)
    # A definition that cannot be planned would make its parameters seem unknown.
    if not findings.problems:
        declared: Names[Declared] = Names()
        for parameter in project.overlay_parameters:
            with findings.problems.collect():
                if parameter.scope not in declared:
                    declared[parameter.scope] = list(_declared(project, parameter.scope))
                _check_parameter(project, parameter, declared[parameter.scope], findings.notes)
    if project.file.ldap and (ldap := checked_ldap(project.file.ldap, findings.problems, findings.notes)):
        for folder in (folder for group in ldap.groups for folder in group.folders or ()):
            if folder not in project.folders:
                findings.problems.add(folder.place, unknown("folder", folder, project.folders))
    return findings


def _check_parameter(
    project: Project, parameter: OverlayParameter, declared: Declared, notes: Problems
) -> None:
    name = parameter.name
    if not (types := {type_ for each, type_ in declared if each.casefold() == name.casefold()}):
        raise DefinitionError(name.place, unknown("parameter", name, (each for each, _ in declared)))
    try:
        value = preset(parameter)
    except UnsetVariableError as error:
        notes.extend(error.problems)
        return
    if _CONNECTION.match(name) and value not in project.connections:
        # The value is not repeated, since it may be a pasted URL.
        choices = ", ".join(project.connections)
        raise DefinitionError(name.place, f"{name} holds the name of a connection; choose from {choices}")
    settings, directories = Settings(time_zone=project.time_zone), project.file.directories_at(project.root)
    for type_ in types:
        parameters = Parameters(Values(Names([(name, value)])), settings, Problems(), directories)
        owner = Mapplet.model_construct(
            parameters={name: Parameter.model_construct(type=type_)}, variables={}
        )
        try:
            with parameters.declaring(owner):
                pass
        except UsageError as error:
            raise DefinitionError(name.place, str(error).removesuffix(f" (from {value.origin})")) from None


def _declared(project: Project, scope: Text) -> Iterator[tuple[str, DataType]]:
    folder, _, rest = scope.partition("/")
    name, _, session = rest.partition("/")
    if folder and folder not in project.folders:
        raise DefinitionError(scope.place, unknown("folder", folder, project.folders))
    if name and name not in (known := project.folders[folder].workflows):
        raise DefinitionError(scope.place, unknown("workflow", name, known))
    for workflow in project.workflows():
        if folder.casefold() not in ("", workflow.folder.name.casefold()):
            continue
        if name.casefold() not in ("", workflow.name.casefold()):
            continue
        definition = workflow.definition
        sessions = Names((each.task_name, each) for each in definition.sessions)
        if session and session not in sessions:
            raise DefinitionError(scope.place, unknown("session", session, sessions))
        for task in [sessions[session]] if session else sessions.values():
            yield from _of_session(project, workflow, task)
        if not session:
            worklets = [each.body for each in definition.all_tasks() if isinstance(each, Enclosing)]
            for body in (definition, *worklets):
                yield from ((each, variable.type) for each, variable in body.variables.items())
                yield from _mentioned(body)


def _of_session(
    project: Project, workflow: FolderWorkflow, task: SessionTask
) -> Iterator[tuple[str, DataType]]:
    mapping = project.mapping(task.session)
    yield from ((name, each.type) for name, each in mapping.parameters.items())
    yield from ((name, each.type) for name, each in mapping.variables.items())
    yield from ((name, STRING) for name in plan_session(project, workflow, task, Occasion()).parameters)
    yield from _mentioned(task)


def _mentioned(definition: object) -> Iterator[tuple[str, DataType]]:
    """Commands, emails and paths use names that nothing declares."""
    return ((name, STRING) for name in REFERENCE.findall(repr(definition)) if not name.startswith("$PM"))
