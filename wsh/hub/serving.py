"""One process of `wsh serve`, from its start until it is told to stop."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runtime.model.project import Project
from runtime.repository.audit import Entry, audit, local_user
from wsh.hub.server import Hub
from wsh.hub.server_role import ServerRole
from wsh.hub.siblings import Siblings
from wsh.hub.tls import server_context

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@dataclass(frozen=True)
class Settings:
    role: ServerRole
    max_body: int
    public_url: str | None
    trusted_proxies: Sequence[str]
    drain: float
    tls_files: tuple[Path | None, Path | None, Path | None]


class Serving:
    def __init__(
        self, project: Project, settings: Settings, siblings: Siblings | None = None, audits: bool = True
    ) -> None:
        self._hub = Hub(
            project, settings.max_body, settings.public_url, settings.role, settings.trusted_proxies, siblings
        )
        self._settings = settings
        self._audits = audits
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._reloads: set[asyncio.Task[None]] = set()

    def signal(self, number: int) -> None:
        """It is obeyed once the hub has started."""
        self._signals.put_nowait(number)

    async def run(self, sockets: Sequence[socket.socket], announce: Callable[[str], object]) -> None:
        for each in SIGNALS:
            asyncio.get_running_loop().add_signal_handler(each, self.signal, each)
        url = await self._hub.start_on(sockets, server_context(*self._settings.tls_files))
        gc.freeze()  # Or each full collection would hold up callers while it walks every loaded module.
        try:
            announce(url)
            while (number := await self._signals.get()) == signal.SIGHUP:
                self._reloads.add(task := asyncio.create_task(self._reload()))
                task.add_done_callback(self._reloads.discard)
            self._hub.port.drain()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.drain):
                    while number != signal.SIGINT:
                        number = await self._signals.get()
            await self._hub.port.last_call()
        finally:
            await self._hub.stop()
            await asyncio.gather(*self._reloads, return_exceptions=True)

    async def _reload(self) -> None:
        """The hub has logged a failure."""
        [failure] = await asyncio.gather(self._hub.reload(), return_exceptions=True)
        if self._audits:
            project, outcome = self._hub.project, "failed" if failure else "ok"
            origin = f"SIGHUP on {socket.gethostname()}"
            await audit(project, Entry(local_user(), "project reload", str(project.name), outcome, origin))
