"""The operations that list what the project holds."""

from runtime.model.tasks import Action
from runtime.model.workflows import Enclosing, Worklet
from wsdl.batch import replies, requests
from wsh.hub.batch.caller import Caller

_TYPES = {"raise_event": "EventRaise", "event_wait": "EventWait", "workflow": "Worklet"}


class Metadata:
    async def get_all_folders(self, caller: Caller, request: requests.VoidRequest) -> replies.FolderInfoArray:
        return replies.FolderInfoArray(
            folder_info=[requests.FolderInfo(name=each.name) for each in caller.folders()]
        )

    async def get_all_workflows(
        self, caller: Caller, request: requests.FolderInfo
    ) -> replies.WorkflowInfoArray:
        folder = caller.folder(request.name)
        return replies.WorkflowInfoArray(
            workflow_info=[
                requests.WorkflowInfo(name=name, is_valid=definition is not None, folder_name=folder.name)
                for name, definition in folder.workflows.items()
            ]
        )

    async def get_all_task_instances(
        self, caller: Caller, request: requests.GetAllTaskInstancesRequest
    ) -> replies.TaskInstanceInfoArray:
        named = request.workflow_info
        workflow = caller.workflow(
            requests.WorkflowRequest(folder_name=named.folder_name, workflow_name=named.name)
        )
        return replies.TaskInstanceInfoArray(task_instance_info=_tasks(workflow.definition, request.depth))

    async def get_all_di_servers(
        self, caller: Caller, request: requests.VoidRequest
    ) -> replies.DIServerInfoArray:
        return replies.DIServerInfoArray(di_server_info=[replies.DIServerInfo(name=caller.project.name)])


def _tasks(worklet: Worklet, depth: int) -> list[replies.TaskInstanceInfo]:
    """A depth under 1 has no limit."""
    return [
        replies.TaskInstanceInfo(
            name=task.own_name,
            type="CommandTask"
            if isinstance(task, Action)
            else f"{_TYPES.get(task.kind, task.kind.title())}Task",
            child_task=_tasks(task.body, depth - 1) if isinstance(task, Enclosing) and depth != 1 else [],
            is_valid=True,
        )
        for task in worklet.tasks
    ]
