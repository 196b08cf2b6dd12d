"""Execution plans."""

from typing import TYPE_CHECKING

from runtime.model.document import Text
from runtime.model.sections import Section
from wsh.plans.definitions import PlanDesign, WrittenContainer

if TYPE_CHECKING:
    from runtime.model.project import Folder, Project
    from runtime.model.workflows import Workflow


def _check_container(project: "Project", folder: "Folder", name: Text, entry: WrittenContainer) -> None:
    from wsh.plans.containers import resolved

    resolved(project, entry)


def _workflow(project: "Project", folder: "Folder", name: Text, entry: PlanDesign) -> "Workflow":
    from wsh.plans.workflow import plan_workflow

    return plan_workflow(project, folder, name, entry)


CONTAINERS = Section("containers", WrittenContainer, check=_check_container)
PLANS = Section("plans", PlanDesign, workflow=_workflow, deferred=True)
