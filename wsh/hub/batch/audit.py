"""Which calls go into the audit trail, and as what."""

from runtime.repository.audit import Entry
from wsdl.batch.reader import Call
from wsdl.batch.requests import ETaskRunMode
from wsh.hub.batch.caller import Caller

_ACTIONS = {
    **dict.fromkeys(("startWorkflow", "startWorkflowEx", "startWorkflowFromTask", "startTask"), "start"),
    **dict.fromkeys(("stopWorkflow", "stopTask"), "stop"),
    **dict.fromkeys(("recoverWorkflow", "resumeWorkflow"), "recover"),
    "scheduleWorkflow": "schedule",
    "unscheduleWorkflow": "unschedule",
}


def changes_something(call: Call) -> bool:
    return call.operation.name in _ACTIONS


def entry_for(call: Call, caller: Caller | None, outcome: str, address: str | None) -> Entry:
    """There is no caller without a valid login."""
    user, reached = (caller.user.name, " ".join(caller.reached)) if caller else ("", "")
    request, action = call.request, _ACTIONS[call.operation.name]
    if action == "start" and request.request_mode is ETaskRunMode.RECOVERY:
        action = "recover"
    elif action == "stop" and request.is_abort:
        action = "abort"
    subject = reached or f"{request.folder_name}/{request.workflow_name}"
    task = f" task {request.task_instance_path}" if request.task_instance_path else ""
    return Entry(user, action, subject + task, outcome, f"batch services from {address}")
