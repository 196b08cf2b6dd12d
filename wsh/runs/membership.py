"""This process as one of the repository's workers."""

import asyncio
import os
import secrets
import socket
import time
from contextlib import suppress

import structlog

from runtime.contracts.database import bind
from runtime.errors import UsageError, WshError
from runtime.model.options import parse_duration
from runtime.repository.runs import History
from runtime.repository.runs_workers import Heartbeat, living_workers

_TIMEOUT_VARIABLE = "WSH_WORKER_TIMEOUT"

log = structlog.get_logger()


def worker_name() -> str:
    """A restarted container has the host name and process id of the last, so those are not enough."""
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"


def _timeout() -> float:
    try:
        seconds = parse_duration(os.environ.get(_TIMEOUT_VARIABLE) or "30s")
    except ValueError as error:
        raise UsageError(f"{_TIMEOUT_VARIABLE}: {error}") from None
    if seconds < 1:
        raise UsageError(f"{_TIMEOUT_VARIABLE} is under a second; write a longer time, such as 30s")
    return seconds


class Membership:
    def __init__(self, history: History) -> None:
        self._history = history
        self._timeout = _timeout()
        self._heartbeat = Heartbeat(history.project, history.worker, self._timeout)
        self._joining = asyncio.Lock()
        self._closing = asyncio.Event()
        self._beating: asyncio.Task[None] | None = None
        self._leaving = False
        self._era = ""

    def open(self) -> None:
        self._beating = asyncio.create_task(self._keep())

    async def join(self) -> str:
        """Beats, and enrols if it must. Gives the workers' era."""
        history = self._history
        async with self._joining:
            if await self._heartbeat.beat() and self._era:
                return self._era
            if self._era:
                log.warning("this worker was taken for dead and has lost its runs", worker=history.worker)
            async with history.connection.transaction(alone=True) as database:
                await history.living(database)  # Runs that it had before being put out are no longer its own.
                others = [each.era for each in await living_workers(database, history.project) if each.room]
                if not others and not self._era:
                    await database.execute(
                        bind("DELETE FROM wsh_continuous WHERE project = ?"), history.project.name
                    )
                era = others[0] if others else self._era or secrets.token_hex(8)
                await self._heartbeat.enrol(database, self._room, era)
            self._era = era
            return era

    async def stop_offering(self) -> None:
        self._leaving = True
        if self._era:
            with suppress(WshError):
                await self._heartbeat.offer(0)

    async def close(self) -> None:
        self._closing.set()
        if self._beating:
            await self._beating
        if self._era:
            with suppress(WshError):
                await self._heartbeat.withdraw()
        await self._heartbeat.close()

    @property
    def _room(self) -> int:
        return 0 if self._leaving else self._history.project.file.max_runs

    async def _keep(self) -> None:
        last = steady_since = time.monotonic()
        offered = self._room
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), min(1.0, self._timeout / 6))
                return
            with suppress(WshError):  # The supervisor tells of an outage.
                await self.join()
                if offered != (room := self._room):
                    await self._heartbeat.offer(room)
                    offered = room
                # After a gap of its own, the repository may have been away, and the others need time to beat.
                if (now := time.monotonic()) - last > self._timeout / 2:
                    steady_since = now
                last = now
                if now - steady_since > self._timeout / 2:
                    for name in await self._heartbeat.expel_silent():
                        log.warning("a worker has gone silent; its runs fail over", worker=name)
