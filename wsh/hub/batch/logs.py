"""The operations that give logs, whole or in segments."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field
from datetime import tzinfo

from runtime.repository.logs import LogLine
from runtime.repository.runs_records import Run
from wsdl.batch import replies, requests
from wsdl.batch.codes import ErrorCode
from wsdl.batch.log_lines import UTF_8, log_line
from wsdl.batch.schema import INT_RANGE
from wsh.hub.batch.caller import Caller, named_task
from wsh.hub.batch.refusals import RefusalError
from wsh.hub.batch.selection import candidates, task_run
from wsh.hub.batch.waits import Waits
from wsh.runs.supervisor import Supervisor

MAX_HANDLES_PER_LOGIN = 32
MAX_LOGINS_WITH_HANDLES = 256
SEGMENT_LINES = 1_000
LONGEST_WAIT_SECONDS = 60
_POLL_SECONDS = 0.25

WorkflowLog = requests.GetWorkflowLogRequest | requests.StartWorkflowLogFetchRequest
SessionLog = requests.GetSessionLogRequest | requests.StartSessionLogFetchRequest


@dataclass
class Fetch:
    run: Run
    task: str | None = None
    after: int = 0
    size: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Logs:
    def __init__(self, supervisor: Supervisor, waits: Waits, zone: tzinfo) -> None:
        self._supervisor = supervisor
        self._waits = waits
        self._zone = zone
        self._fetches: dict[str, dict[int, Fetch]] = {}

    def forget(self, login: str) -> None:
        self._fetches.pop(login, None)

    async def get_workflow_log(self, caller: Caller, request: WorkflowLog) -> replies.Log:
        return await self._whole(await self._of_workflow(caller, request))

    async def get_session_log(self, caller: Caller, request: SessionLog) -> replies.Log:
        return await self._whole(await self._of_session(caller, request))

    async def start_workflow_log_fetch(self, caller: Caller, request: WorkflowLog) -> int:
        return self._keep(caller, await self._of_workflow(caller, request))

    async def start_session_log_fetch(self, caller: Caller, request: SessionLog) -> int:
        return self._keep(caller, await self._of_session(caller, request))

    async def get_next_log_segment(
        self, caller: Caller, request: requests.GetNextLogSegmentRequest
    ) -> replies.LogSegment:
        fetch = self._fetches.get(caller.login, {}).get(request.log_handle)
        if fetch is None or not caller.sees(fetch.run.workflow):
            text = f"this login has no log handle {request.log_handle}; start the fetch again"
            raise RefusalError(ErrorCode.NO_LOG_HANDLE, text)
        deadline = time.monotonic() + min(request.time_out, LONGEST_WAIT_SECONDS)
        return await self._waits.hold(caller, lambda: self._segment(fetch, deadline))

    async def _of_workflow(self, caller: Caller, request: WorkflowLog) -> Fetch:
        run, *_ = await candidates(
            self._supervisor,
            caller.workflow(request),
            request.workflow_run_id,
            request.workflow_run_instance_name,
        )
        return Fetch(run)

    async def _of_session(self, caller: Caller, request: SessionLog) -> Fetch:
        workflow = caller.workflow(request)
        run, task = await task_run(
            self._supervisor, workflow, named_task(workflow, request.task_instance_path)
        )
        return Fetch(run, task.path)

    def _keep(self, caller: Caller, fetch: Fetch) -> int:
        """No operation closes a handle, so the oldest make room."""
        fetches = self._fetches[caller.login] = self._fetches.pop(caller.login, {})
        # Random, so that a handle from another replica or an earlier hub does not name some other log.
        handle = 1 + secrets.randbelow(INT_RANGE[-1])
        fetches[handle] = fetch
        if len(fetches) > MAX_HANDLES_PER_LOGIN:
            del fetches[next(iter(fetches))]
        if len(self._fetches) > MAX_LOGINS_WITH_HANDLES:
            self.forget(next(iter(self._fetches)))
        return handle

    async def _whole(self, fetch: Fetch) -> replies.Log:
        text = await asyncio.to_thread(
            self._text, fetch.run, await self._supervisor.log(fetch.run, fetch.task)
        )
        return replies.Log(file_size=len(text.encode()), buffer=text, code_page=UTF_8)

    async def _segment(self, fetch: Fetch, deadline: float) -> replies.LogSegment:
        async with fetch.turn:
            while True:
                # Asked before the lines are read, or the last ones could be missed.
                ended = (await self._supervisor.find(fetch.run.workflow, fetch.run.id)).status.ended
                lines = await self._supervisor.log(fetch.run, fetch.task, fetch.after)
                if lines or ended or time.monotonic() >= deadline:
                    break
                await asyncio.sleep(_POLL_SECONDS)
            sent = lines[:SEGMENT_LINES]
            text = await asyncio.to_thread(self._text, fetch.run, sent)
            size = len(text.encode())
            fetch.after, fetch.size = sent[-1].number if sent else fetch.after, fetch.size + size
            return replies.LogSegment(
                file_size=fetch.size,
                buffer=text,
                end_of_log=ended and len(sent) == len(lines),
                code_page=UTF_8,
                buffer_size=size,
            )

    def _text(self, run: Run, lines: list[LogLine]) -> str:
        return "".join(
            log_line(
                line.level,
                line.time.astimezone(self._zone),
                f"{run.id}|{line.number}",
                f"Task [{line.task}]: {line.message}" if line.task else line.message,
            )
            for line in lines
        )
