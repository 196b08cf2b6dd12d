"""Runs and tasks as the wire describes them."""

from datetime import datetime, tzinfo

from runtime.engine.session import Summary
from runtime.model.project import FolderWorkflow
from runtime.model.tasks import ControlTask
from runtime.model.workflows import KINDS
from runtime.repository.runs_records import Run
from runtime.workflow.records import Status, TaskRun
from wsdl.batch import replies
from wsdl.batch.log_lines import UTF_8
from wsdl.batch.replies import ETaskRunStatus, ETaskType, EWorkflowRunStatus, EWorkflowRunType
from wsdl.batch.requests import DIServiceInfo

FAILED = 36331
"""PowerCenter's code for a run that a failed task has failed. Here it stands for every error."""

_TYPES = {
    "raise_event": "EVENTRAISE",
    "event_wait": "EVENTWAIT",
    "control": "STOPWORKFLOW",
    "workflow": "WORKLET",
}


def date(moment: datetime | None, zone: tzinfo) -> replies.DIServerDate | None:
    if moment is None:
        return None
    local = moment.astimezone(zone)
    return replies.DIServerDate(
        year=local.year,
        month=local.month,
        date=local.day,
        hours=local.hour,
        minutes=local.minute,
        seconds=local.second,
        nano_seconds=local.microsecond * 1000,
        utc_time=int(moment.timestamp()),
    )


def workflow_details(run: Run, zone: tzinfo) -> replies.WorkflowDetails:
    folder, _, name = run.workflow.partition("/")
    return replies.WorkflowDetails(
        folder_name=folder,
        workflow_name=name,
        workflow_run_id=run.id,
        workflow_run_instance_name=run.request.instance,
        workflow_run_status=EWorkflowRunStatus[run.status.name],
        workflow_run_type=EWorkflowRunType["SCHEDULE" if run.request.scheduled else "USER_REQUEST"],
        run_error_code=_error_code(run.status),
        run_error_message=run.error,
        start_time=date(run.started, zone),
        end_time=date(run.ended, zone),
        user_name=run.request.user,
        log_file_code_page=UTF_8,
    )


def idle_details(
    workflow: FolderWorkflow, scheduled: bool, due: datetime | None, zone: tzinfo
) -> replies.WorkflowDetails:
    return replies.WorkflowDetails(
        folder_name=workflow.folder.name,
        workflow_name=workflow.name,
        workflow_run_status=EWorkflowRunStatus["SCHEDULED" if scheduled else "UNSCHEDULED"],
        workflow_run_type=EWorkflowRunType["SCHEDULE" if scheduled else "USER_REQUEST"],
        start_time=date(due, zone),
        log_file_code_page=UTF_8,
    )


def task_details(
    workflow: FolderWorkflow, run: Run, task: TaskRun, service: DIServiceInfo | None, zone: tzinfo
) -> replies.TaskDetails:
    worklet, _, name = task.path.rpartition(".")
    return replies.TaskDetails(
        di_service_info=service,
        folder_name=workflow.folder.name,
        workflow_name=workflow.name,
        workflow_run_id=run.id,
        workflow_run_instance_name=run.request.instance,
        task_run_status=ETaskRunStatus[task.status.name],
        task_type=_task_type(workflow, task),
        run_error_code=_error_code(task.status),
        run_error_message=task.error,
        start_time=None if task.status is Status.WAITING else date(task.started, zone),
        end_time=date(task.ended, zone),
        worklet_instance_name=worklet,
        instance_name=name,
        is_session_task=task.kind == "session",
    )


def statistics(
    run: Run, task: TaskRun, service: DIServiceInfo | None, zone: tzinfo
) -> replies.SessionStatistics:
    folder, _, workflow = run.workflow.partition("/")
    counts = task.summary or Summary()
    seconds = ((task.ended or datetime.now(zone)) - task.started).total_seconds()

    def table(name: str, kind: str, applied: int, affected: int, rejected: int) -> replies.TableStatistics:
        return replies.TableStatistics(
            widget_name=name,
            widget_type=kind,
            widget_instance_name=name,
            start_time=date(task.started, zone),
            end_time=date(task.ended, zone),
            num_applied_rows=applied,
            num_affected_rows=affected,
            num_rejected_rows=rejected,
            throughput=round(applied / max(seconds, 1)),
            partition_name="Partition #1",
        )

    tables = [table(name, "Source Qualifier", rows, rows, 0) for name, rows in counts.read.items()]
    tables += [
        table(name, "Target Definition", counts.written[name], counts.affected[name], counts.refused[name])
        for name in dict.fromkeys([*counts.written, *counts.refused])
    ]
    first_error = task.first_error or task.error
    return replies.SessionStatistics(
        di_service_info=service,
        folder_name=folder,
        workflow_name=workflow,
        workflow_run_id=run.id,
        workflow_run_instance_name=run.request.instance,
        instance_name=task.path.rpartition(".")[2],
        mapping_name=task.mapping,
        task_run_status=ETaskRunStatus[task.status.name],
        log_file_code_page=UTF_8,
        num_src_success_rows=counts.read.total(),
        num_tgt_success_rows=counts.written.total(),
        num_tgt_failed_rows=counts.refused.total(),
        num_trans_errors=counts.rejected,
        num_tables=len(tables),
        first_error_code=FAILED if first_error else 0,
        first_error_message=first_error,
        table_statistics=tables,
    )


def performance(run: Run, task: TaskRun) -> replies.SessionPerformanceData:
    folder, _, workflow = run.workflow.partition("/")
    counts, session = task.summary or Summary(), task.path.rpartition(".")[2]
    by_counter = {
        "Output rows": counts.read,
        "Applied rows": counts.written,
        "Affected rows": counts.affected,
        "Rejected rows": counts.refused,
        "Error rows": {session: counts.rejected},
        "Commits": {session: counts.commits},
        "Milliseconds": {session: round(counts.seconds * 1000)},
    }
    return replies.SessionPerformanceData(
        folder_name=folder,
        workflow_name=workflow,
        instance_name=session,
        task_run_status=ETaskRunStatus[task.status.name],
        workflow_run_id=run.id,
        workflow_run_instance_name=run.request.instance,
        performance_counter=[
            replies.PerformanceCounter(
                counter_name=counter, widget_name=step, counter_value=value, counter_string_value=str(value)
            )
            for counter, values in by_counter.items()
            for step, value in values.items()
        ],
    )


def _error_code(status: Status) -> int:
    return FAILED if status.ended and status not in (Status.SUCCEEDED, Status.DISABLED) else 0


def _task_type(workflow: FolderWorkflow, task: TaskRun) -> ETaskType:
    """The schema has no type for a control task, only for stopping and aborting."""
    if task.kind == "control" and any(
        isinstance(each, ControlTask) and each.task_name == task.path and each.action.startswith("abort")
        for each in workflow.definition.all_tasks()
    ):
        return ETaskType.ABORTWORKFLOW_TASK
    if task.kind not in KINDS:  # An action is most like a command.
        return ETaskType.COMMAND_TASK
    return ETaskType[f"{_TYPES.get(task.kind, task.kind.upper())}_TASK"]
