"""The operations that start, stop, recover, schedule and wait."""

import structlog

from runtime.model.project import FolderWorkflow
from runtime.repository.roles import Role
from runtime.repository.runs_records import Run, RunStateError, UnknownRunError
from runtime.workflow.records import Argument, RunRequest, Status
from wsdl.batch.codes import LOCAL_PARAMETER_FILE, ErrorCode
from wsdl.batch.replies import TypeStartWorkflowExResponse
from wsdl.batch.requests import ETaskRunMode, TaskRequest, TypeStartWorkflowExRequest, WorkflowRequest
from wsdl.faults import shortened
from wsh.hub.batch.caller import Caller, named_task
from wsh.hub.batch.refusals import RefusalError
from wsh.hub.batch.selection import candidates
from wsh.hub.batch.waits import Waits
from wsh.runs.supervisor import Supervisor
from wsh.scheduler import Scheduler

Start = WorkflowRequest | TypeStartWorkflowExRequest | TaskRequest

log = structlog.get_logger()


class Control:
    def __init__(self, supervisor: Supervisor, scheduler: Scheduler, waits: Waits) -> None:
        self._supervisor = supervisor
        self._scheduler = scheduler
        self._waits = waits

    async def start_workflow(self, caller: Caller, request: WorkflowRequest) -> None:
        await self._start(caller, caller.workflow(request, Role.OPERATOR), request)

    async def start_workflow_ex(
        self, caller: Caller, request: TypeStartWorkflowExRequest
    ) -> TypeStartWorkflowExResponse:
        workflow = caller.workflow(request, Role.OPERATOR)
        task = named_task(workflow, request.task_instance_path) if request.task_instance_path else None
        run = await self._start(caller, workflow, request, from_task=task)
        return TypeStartWorkflowExResponse(run_id=run.id)

    async def start_workflow_from_task(self, caller: Caller, request: WorkflowRequest) -> None:
        workflow = caller.workflow(request, Role.OPERATOR)
        await self._start(
            caller, workflow, request, from_task=named_task(workflow, request.task_instance_path)
        )

    async def start_task(self, caller: Caller, request: TaskRequest) -> None:
        workflow = caller.workflow(request, Role.OPERATOR)
        await self._start(
            caller, workflow, request, only_task=named_task(workflow, request.task_instance_path)
        )

    async def recover_workflow(self, caller: Caller, request: WorkflowRequest) -> None:
        workflow = caller.workflow(request, Role.OPERATOR)
        await self._recover(caller, workflow, request, _run_request(caller, workflow, request))

    resume_workflow = recover_workflow

    async def stop_workflow(self, caller: Caller, request: WorkflowRequest) -> None:
        await self._stop(caller, caller.workflow(request, Role.OPERATOR), request, "")

    async def stop_task(self, caller: Caller, request: TaskRequest) -> None:
        workflow = caller.workflow(request, Role.OPERATOR)
        await self._stop(caller, workflow, request, named_task(workflow, request.task_instance_path))

    async def schedule_workflow(self, caller: Caller, request: WorkflowRequest) -> None:
        workflow = caller.workflow(request, Role.OPERATOR)
        await self._scheduler.schedule(workflow)
        _note("schedule", caller, workflow, request)

    async def unschedule_workflow(self, caller: Caller, request: WorkflowRequest) -> None:
        workflow = caller.workflow(request, Role.OPERATOR)
        await self._scheduler.unschedule(workflow)
        _note("unschedule", caller, workflow, request)

    async def wait_till_workflow_complete(self, caller: Caller, request: WorkflowRequest) -> None:
        run, *_ = await self._runs(caller.workflow(request), request)
        ended = await self._waits.hold(caller, lambda: self._supervisor.wait(run))
        if ended.status is not Status.SUCCEEDED:
            raise _failure(f"run {run.id} of {run.workflow}", ended.status, ended.error)

    async def wait_till_task_complete(self, caller: Caller, request: TaskRequest) -> None:
        workflow = caller.workflow(request)
        path = named_task(workflow, request.task_instance_path)
        run, *_ = await self._runs(workflow, request, path)
        await self._waits.hold(caller, lambda: self._supervisor.wait(run, path))
        what = f"task {path} in run {run.id} of {run.workflow}"
        task = next((each for each in await self._supervisor.tasks(run) if each.path == path), None)
        if task is None:
            raise RefusalError(ErrorCode.RUN_FAILED, f"{what} did not run; see the workflow's log")
        if task.status not in (Status.SUCCEEDED, Status.DISABLED):
            raise _failure(what, task.status, task.error)

    async def _runs(self, workflow: FolderWorkflow, request: Start, task: str = "") -> list[Run]:
        run_id = 0 if isinstance(request, TypeStartWorkflowExRequest) else request.workflow_run_id
        return await candidates(self._supervisor, workflow, run_id, request.workflow_run_instance_name, task)

    async def _start(
        self,
        caller: Caller,
        workflow: FolderWorkflow,
        request: Start,
        from_task: str | None = None,
        only_task: str | None = None,
    ) -> Run:
        asked = _run_request(caller, workflow, request, from_task, only_task)
        if request.request_mode is ETaskRunMode.RECOVERY:
            return await self._recover(caller, workflow, request, asked)
        try:
            run = await self._supervisor.start(workflow, asked)
        except RunStateError as error:
            raise RefusalError(ErrorCode.START_REFUSED, str(error)) from None
        _note("start", caller, workflow, request, run=run.id)
        return run

    async def _recover(
        self, caller: Caller, workflow: FolderWorkflow, request: Start, asked: RunRequest
    ) -> Run:
        try:
            run, *_ = await self._runs(workflow, request, asked.only_task or "")
            if asked.only_task and asked.only_task.casefold() != (run.request.only_task or "").casefold():
                raise RunStateError(
                    f"run {run.id} has other tasks than {asked.only_task}; recover the workflow"
                )
            run = await self._supervisor.recover(run, asked)
        except (RunStateError, UnknownRunError) as error:
            raise RefusalError(ErrorCode.NOT_RECOVERABLE, str(error)) from None
        _note("recover", caller, workflow, request, run=run.id)
        return run

    async def _stop(
        self, caller: Caller, workflow: FolderWorkflow, request: WorkflowRequest | TaskRequest, task: str
    ) -> None:
        try:
            runs = await self._runs(workflow, request, task)
            if len(going := [str(each.id) for each in runs if not each.status.ended]) > 1:
                text = (
                    f"runs {', '.join(going)} of {workflow.path} are going; give a run id or an instance name"
                )
                raise RefusalError(ErrorCode.INVALID, text)
            await self._supervisor.stop(runs[0], task or None, request.is_abort)
        except (RunStateError, UnknownRunError) as error:
            raise RefusalError(ErrorCode.NOT_RUNNING, str(error)) from None
        _note("abort" if request.is_abort else "stop", caller, workflow, request, run=runs[0].id)


def _run_request(
    caller: Caller,
    workflow: FolderWorkflow,
    request: Start,
    from_task: str | None = None,
    only_task: str | None = None,
) -> RunRequest:
    text = None
    if not isinstance(request, TaskRequest):
        if request.os_user:
            raise RefusalError(
                ErrorCode.INVALID, "workflows run under the hub's own account; leave OSUser empty"
            )
        if key := next((each.key for each in request.key if each.must_use and each.key), None):
            raise RefusalError(
                ErrorCode.INVALID, f"the Key '{shortened(key)}' is unknown; set mustUse to false"
            )
        text = next((each.value for each in request.attribute if each.name == LOCAL_PARAMETER_FILE), None)
    listed = request.parameters.parameters if request.parameters else []
    arguments = tuple(
        Argument(each.name, each.value, each.scope) for each in listed if each.name or each.value
    )
    if arguments and (request.parameter_file_name or text is not None):
        raise RefusalError(
            ErrorCode.INVALID, "the call has both Parameters and a parameter file; give only one"
        )
    return RunRequest(
        instance=request.workflow_run_instance_name,
        arguments=arguments,
        parameter_file=request.parameter_file_name or None,
        parameter_text=text,
        from_task=from_task,
        only_task=only_task,
        user=caller.user.name,
        trusted=caller.user.may(Role.ADMIN, workflow.folder.name),
    )


def _failure(what: str, status: Status, error: str) -> RefusalError:
    return RefusalError(ErrorCode.RUN_FAILED, f"{what} ended as {status}" + (f": {error}" if error else ""))


def _note(action: str, caller: Caller, workflow: FolderWorkflow, request: Start, **more: object) -> None:
    caller.reached.extend([workflow.path, *(f"{name} {value}" for name, value in more.items())])
    if not isinstance(request, TaskRequest) and request.reason:
        more["reason"] = request.reason[:500]
    log.info(f"{action} requested", workflow=workflow.path, user=caller.user.name, **more)
