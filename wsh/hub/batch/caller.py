"""Who is calling, and the folders and workflows open to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from runtime.model.problems import unknown
from runtime.model.project import Folder, FolderWorkflow, Project
from runtime.repository.roles import Role
from runtime.repository.users import User
from wsdl.batch.codes import ErrorCode
from wsdl.faults import shortened
from wsh.hub.batch.refusals import RefusalError
from wsh.runs.requests import task_path


class NamesWorkflow(Protocol):
    folder_name: str
    workflow_name: str


@dataclass(frozen=True)
class Caller:
    project: Project
    user: User
    login: str = field(repr=False)
    connected: Callable[[], bool]
    reached: list[str] = field(default_factory=list)
    """The workflow and the run that the call has acted on, for the audit trail."""

    def folders(self) -> list[Folder]:
        return [each for each in self.project.folders.values() if self.user.may(Role.VIEWER, each.name)]

    def sees(self, workflow_path: str) -> bool:
        return self.user.may(Role.VIEWER, workflow_path.partition("/")[0])

    def folder(self, name: str, role: Role = Role.VIEWER) -> Folder:
        if not name:
            raise RefusalError(ErrorCode.NO_FOLDER, "the folder's name is empty; send it")
        # Permission comes first, so that the fault does not tell which folders exist.
        if not self.user.may(role, name):
            text = (
                f"{self.user.name} needs the role {role} in folder '{shortened(name)}'; ask an administrator"
            )
            raise RefusalError(ErrorCode.NO_PERMISSION, text)
        if name not in self.project.folders:
            known = [each.name for each in self.folders()]
            raise RefusalError(ErrorCode.NO_FOLDER, unknown("folder", shortened(name), known))
        return self.project.folders[name]

    def workflow(self, request: NamesWorkflow, role: Role = Role.VIEWER) -> FolderWorkflow:
        """With no folder, the one that has a workflow of this name."""
        name, folder_name = request.workflow_name, request.folder_name
        if not name:
            raise RefusalError(ErrorCode.EMPTY_WORKFLOW_NAME, "the workflow's name is empty; send it")
        if (
            not folder_name
            and len(having := [each for each in self.folders() if name in each.workflows]) == 1
        ):
            folder_name = having[0].name
        folder = self.folder(folder_name, role)
        if (definition := folder.workflows.get(name)) is None:
            cause = unknown("workflow", shortened(name), folder.workflows)
            raise RefusalError(ErrorCode.NO_WORKFLOW, f"folder {folder.name}: {cause}")
        return FolderWorkflow(folder, str(folder.workflows.spelling(name)), definition)


def named_task(workflow: FolderWorkflow, path: str) -> str:
    if not path:
        raise RefusalError(ErrorCode.NO_TASK, "TaskInstancePath is empty; send `task` or `worklet.task`")
    return task_path(workflow, path)
