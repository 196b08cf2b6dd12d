"""A workflow, built in code, for which a start may mean going on with an earlier run."""

from abc import abstractmethod
from dataclasses import replace

from runtime.model.project import Project
from runtime.model.workflows import Workflow
from runtime.workflow.records import RunRequest


class ResumingWorkflow(Workflow):
    @abstractmethod
    async def unfinished_run(self, project: Project, path: str) -> str | None:
        """The token of the run that any start recovers, if there is one."""


def resumed(earlier: RunRequest, start: RunRequest) -> RunRequest:
    """The run keeps its instance, and its parameters unless the start brings its own."""
    if start.arguments or start.parameter_file or start.parameter_text:
        return replace(start, instance=earlier.instance)
    return replace(earlier, user=start.user, scheduled=start.scheduled, firing=start.firing)
