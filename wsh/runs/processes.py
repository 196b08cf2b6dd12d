"""The processes in which a worker executes its runs."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

import structlog

from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.runs import History
from runtime.repository.runs_records import Run
from wsh.runs.snapshot import pack

TOLD_TO_LEAVE = 75
"""The exit status of a process that was interrupted through no fault of its run."""
LEAVING_SECONDS = 10

log = structlog.get_logger()


class RunProcesses:
    def __init__(self, history: History, on_room: asyncio.Event) -> None:
        self._history = history
        self._on_room = on_room
        self._packed: tuple[Project, bytes] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._processes: set[asyncio.subprocess.Process] = set()
        self._closing = False

    @property
    def room(self) -> int:
        return self._history.project.file.max_runs - len(self._tasks)

    def launch(self, run: Run) -> None:
        """Takes over a claimed run, and releases it when its process has ended."""
        task = asyncio.create_task(self._attend(run))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._on_room.set())

    async def close(self) -> None:
        """Each process rolls back and leaves its run to be recovered."""
        self._closing = True
        for process in self._processes:
            _dismiss(process)
        if self._tasks and (late := (await asyncio.wait(self._tasks, timeout=LEAVING_SECONDS))[1]):
            for process in self._processes:
                _kill(process)
            await asyncio.wait(late)

    async def _attend(self, run: Run) -> None:
        history = self._history
        try:
            try:
                code = TOLD_TO_LEAVE if self._closing else await self._execute(run)
                if self._closing or code in (TOLD_TO_LEAVE, -signal.SIGTERM):
                    await history.hand_over(run)
            finally:
                await history.release(run)
            await history.active()
        except (WshError, OSError) as error:
            log.error("a run could not be attended", workflow=run.workflow, run=run.id, error=str(error))

    async def _execute(self, run: Run) -> int:
        project = self._history.project
        if not self._packed or self._packed[0] is not project:
            self._packed = project, await asyncio.to_thread(pack, project)
        packed = self._packed[1]
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "wsh.startup", "wsh.runs.worker"),
            *(run.worker, str(run.id), str(run.attempt)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        self._processes.add(process)
        try:
            assert process.stdin is not None
            process.stdin.write(packed)
            if self._closing:
                _dismiss(process)
            code = await process.wait()
        finally:
            self._processes.discard(process)
            _dismiss(process)
        if code and code != TOLD_TO_LEAVE:
            _kill(process)
            log.warning("a run's process died", workflow=run.workflow, run=run.id, exit_status=code)
        return code


def _dismiss(process: asyncio.subprocess.Process) -> None:
    assert process.stdin is not None
    process.stdin.close()


def _kill(process: asyncio.subprocess.Process) -> None:
    """With whatever it started in its group."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
