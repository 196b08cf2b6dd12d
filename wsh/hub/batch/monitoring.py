"""The operations that report on the hub, its runs and their tasks."""

from datetime import UTC, datetime
from importlib.metadata import version

from runtime.model.project import FolderWorkflow, Project
from runtime.repository.runs_records import Run, UnknownRunError
from runtime.workflow.records import TaskRun
from wsdl.batch import replies, requests
from wsdl.batch.codes import ErrorCode
from wsdl.batch.requests import DIServiceInfo, EDIServerMonitorMode
from wsh.hub.batch import details
from wsh.hub.batch.caller import Caller, named_task
from wsh.hub.batch.refusals import RefusalError
from wsh.hub.batch.selection import candidates, task_run
from wsh.runs.supervisor import Supervisor
from wsh.scheduler import Scheduler

SessionRequest = requests.GetSessionStatisticsRequest | requests.GetSessionPerformanceDataRequest


class Monitoring:
    def __init__(self, project: Project, supervisor: Supervisor, scheduler: Scheduler) -> None:
        self.project = project
        self._zone = project.time_zone
        self._supervisor = supervisor
        self._scheduler = scheduler
        self._started = details.date(datetime.now(UTC), self._zone)
        self._version = version("wsh")

    async def get_di_server_properties(
        self, caller: Caller, request: DIServiceInfo
    ) -> replies.DIServerProperties:
        return replies.DIServerProperties(
            di_server_name=request.service_name or self.project.name,
            repositoryname=self.project.name,
            di_server_mode=replies.EDIServerMode.UNICODE,
            di_server_version=self._version,
            current_time=details.date(datetime.now(UTC), self._zone),
            startup_time=self._started,
            product_name="WSH",
        )

    async def monitor_di_server(
        self, caller: Caller, request: requests.MonitorDIServerRequest
    ) -> replies.DIServerDetails:
        report = self._report()
        if request.monitor_mode is not EDIServerMonitorMode.SCHEDULED:
            workflows = {each.path: each for each in self.project.workflows()}
            for run in await self._supervisor.active():
                if caller.sees(run.workflow) and run.workflow in workflows:
                    await self._add_run(report, workflows[run.workflow], run, request.di_service_info)
        if request.monitor_mode is not EDIServerMonitorMode.RUNNING:
            report.workflow_details += [
                details.idle_details(workflow, True, due, self._zone)
                for workflow, due in await self._scheduler.scheduled()
                if caller.sees(workflow.path)
            ]
        return report

    async def get_workflow_details(
        self, caller: Caller, request: requests.WorkflowRequest
    ) -> replies.WorkflowDetails:
        workflow = caller.workflow(request)
        runs = await self._runs(workflow, request.workflow_run_id, request.workflow_run_instance_name)
        return details.workflow_details(runs[0], self._zone) if runs else await self._never_run(workflow)

    async def get_workflow_details_ex(
        self, caller: Caller, request: requests.TypeGetWorkflowDetailsExRequest
    ) -> replies.DIServerDetails:
        """Every run that is going, or else the last."""
        workflow, report = caller.workflow(request), self._report()
        runs = await self._runs(workflow, request.workflow_run_id, request.workflow_run_instance_name)
        for run in [each for each in runs if not each.status.ended] or runs[:1]:
            await self._add_run(report, workflow, run, request.di_service_info)
        if not runs:
            report.workflow_details.append(await self._never_run(workflow))
        return report

    async def get_task_details(self, caller: Caller, request: requests.TaskRequest) -> replies.TaskDetails:
        workflow = caller.workflow(request)
        path = named_task(workflow, request.task_instance_path)
        run, task = await task_run(
            self._supervisor, workflow, path, request.workflow_run_id, request.workflow_run_instance_name
        )
        return details.task_details(workflow, run, task, request.di_service_info, self._zone)

    async def get_task_details_ex(
        self, caller: Caller, request: requests.TypeGetTaskDetailsExRequest
    ) -> replies.DIServerDetails:
        """The task in every run that is going, or else in the last."""
        workflow, report = caller.workflow(request), self._report()
        path, instance = named_task(workflow, request.task_instance_path), request.workflow_run_instance_name
        runs = await candidates(self._supervisor, workflow, 0, instance, path)
        for run_id in [each.id for each in runs if not each.status.ended] or [0]:
            run, task = await task_run(self._supervisor, workflow, path, run_id, instance)
            report.workflow_details.append(details.workflow_details(run, self._zone))
            report.task_details.append(
                details.task_details(workflow, run, task, request.di_service_info, self._zone)
            )
        return report

    async def get_session_statistics(
        self, caller: Caller, request: requests.GetSessionStatisticsRequest
    ) -> replies.SessionStatistics:
        run, task = await self._session(
            caller, request, request.workflow_run_id, request.workflow_run_instance_name
        )
        return details.statistics(run, task, request.di_service_info, self._zone)

    async def get_session_performance_data(
        self, caller: Caller, request: SessionRequest
    ) -> replies.SessionPerformanceData:
        return details.performance(*await self._session(caller, request))

    async def _session(
        self, caller: Caller, request: SessionRequest, run_id: int = 0, instance: str = ""
    ) -> tuple[Run, TaskRun]:
        workflow = caller.workflow(request)
        run, task = await task_run(
            self._supervisor, workflow, named_task(workflow, request.task_instance_path), run_id, instance
        )
        if task.kind != "session":
            raise RefusalError(ErrorCode.NO_TASK, f"task {task.path} is no session; ask for its task details")
        return run, task

    async def _runs(self, workflow: FolderWorkflow, run_id: int, instance: str) -> list[Run]:
        try:
            return await candidates(self._supervisor, workflow, run_id, instance)
        except UnknownRunError:
            if run_id > 0 or instance:
                raise
            return []

    async def _never_run(self, workflow: FolderWorkflow) -> replies.WorkflowDetails:
        times = {each.path: due for each, due in await self._scheduler.scheduled()}
        return details.idle_details(workflow, workflow.path in times, times.get(workflow.path), self._zone)

    def _report(self) -> replies.DIServerDetails:
        now = details.date(datetime.now(UTC), self._zone)
        return replies.DIServerDetails(
            di_server_status=replies.EDIServerRunStatus.RUNNING,
            current_time=now,
            startup_time=self._started,
            reference_time=now,
        )

    async def _add_run(
        self,
        report: replies.DIServerDetails,
        workflow: FolderWorkflow,
        run: Run,
        service: DIServiceInfo | None,
    ) -> None:
        report.workflow_details.append(details.workflow_details(run, self._zone))
        report.task_details += [
            details.task_details(workflow, run, task, service, self._zone)
            for task in await self._supervisor.tasks(run)
        ]
