"""Plans every mapping of a project, as a check does."""

from collections.abc import Iterator
from typing import NamedTuple

from runtime.engine.plan import Plan
from runtime.model.definitions import SessionTask
from runtime.model.problems import Problems
from runtime.model.project import FolderWorkflow, Project
from runtime.workflow.planning import Occasion, check_mapping, plan_session

Use = tuple[FolderWorkflow, SessionTask]


class Planned(NamedTuple):
    mapping: str
    plan: Plan


def sessions_by_mapping(project: Project, problems: Problems) -> dict[int, list[Use]]:
    """By the mapping's `id`."""
    found: dict[int, list[Use]] = {}
    for workflow in project.workflows():
        for task in workflow.definition.sessions:
            with problems.collect():
                found.setdefault(id(project.mapping(task.session)), []).append((workflow, task))
    return found


def planned_mappings(project: Project, problems: Problems) -> Iterator[Planned]:
    """Once for each session, whose overrides may name other tables. Those with problems are left out."""
    sessions = sessions_by_mapping(project, problems)
    for folder in project.folders.values():
        for name, mapping in folder.mappings.items():
            for workflow, task in sessions.get(id(mapping), ()):
                with problems.collect():
                    yield Planned(f"{folder.name}/{name}", plan_session(project, workflow, task, Occasion()))
            if mapping and id(mapping) not in sessions:
                plan = check_mapping(project, mapping, own := Problems())
                problems.extend(own)
                if not own:
                    yield Planned(f"{folder.name}/{name}", plan)
