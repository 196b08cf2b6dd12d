"""The parent of `wsh serve --workers`: it holds the port, and keeps its children alive."""

import asyncio
import pickle
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from runtime.errors import WshError
from wsh.hub.listening import listen, url_of
from wsh.hub.server_role import ServerRole
from wsh.hub.serving import SIGNALS, Settings

_SHORTEST_PAUSE = 0.1
_LONGEST_PAUSE = 30.0

log = structlog.get_logger()


@dataclass(frozen=True)
class Assignment:
    """What a child reads from its standard input. Sockets are given by their descriptors."""

    number: int
    root: Path
    settings: Settings
    listening: list[int]
    private: int
    sibling_urls: list[str]
    secret: str
    line: int
    """The child sends a byte once it serves. The parent sends signals' numbers, and by dying hangs up."""


class Parent:
    """All children accept from the same sockets, so a dead one is sent no connection.

    Only the first executes runs, schedules and streams, so that `max_runs` holds for the whole server.
    """

    def __init__(self, root: Path, settings: Settings, sockets: Sequence[socket.socket], count: int) -> None:
        self._root = root
        self._settings = settings
        self._sockets = sockets
        self._private = [listen("127.0.0.1", 0)[0] for _ in range(count)]
        self._sibling_urls = [url_of([each], secure=False) for each in self._private]
        self._secret = secrets.token_hex()
        self._lines: dict[int, socket.socket] = {}
        self._starting = set(range(count))
        self._stopping = asyncio.Event()
        self._failure = ""

    async def run(self, announce: Callable[[str], object]) -> None:
        """Raises WshError if a child cannot start at first, or does not stop cleanly."""
        url = url_of(self._sockets, secure=any(self._settings.tls_files))

        def started(number: int) -> None:
            if number in self._starting:
                self._starting.remove(number)
                if not self._starting:
                    announce(url)

        for each in SIGNALS:
            asyncio.get_running_loop().add_signal_handler(each, self._forward, each)
        await asyncio.gather(*(self._keep(number, started) for number in range(len(self._private))))
        if self._failure:
            raise WshError(f"{self._failure}; the log has the cause")

    def _forward(self, number: int) -> None:
        # A real signal would kill a child that is still importing.
        for line in self._lines.values():
            with suppress(OSError):
                line.send(bytes([number]))
        if number != signal.SIGHUP:
            self._stopping.set()
            for each in (*self._sockets, *self._private):
                each.close()

    async def _keep(self, number: int, started: Callable[[int], None]) -> None:
        pause = _SHORTEST_PAUSE
        while not self._stopping.is_set():
            began = time.monotonic()
            status = await self._attend(number, started)
            if self._stopping.is_set() or number in self._starting:
                if status:
                    self._failure = self._failure or f"process {number} ended with status {status}"
                if not self._stopping.is_set():
                    self._forward(signal.SIGINT)
                return
            log.error("a hub process ended; starting another", process=number, exit_status=status)
            lasted = time.monotonic() - began > _LONGEST_PAUSE
            pause = _SHORTEST_PAUSE if lasted else min(2 * pause, _LONGEST_PAUSE)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)

    async def _attend(self, number: int, started: Callable[[int], None]) -> int:
        """Gives the child's exit status."""
        line, theirs = socket.socketpair()
        line.setblocking(False)
        self._lines[number] = line
        # Copies, since a signal may close the originals while the child is being started.
        copies = [theirs, self._private[number].dup(), *(each.dup() for each in self._sockets)]
        its_line, private, *listening = descriptors = [each.fileno() for each in copies]
        settings = replace(self._settings, role=ServerRole.HUB) if number else self._settings
        assignment = Assignment(
            number, self._root, settings, listening, private, self._sibling_urls, self._secret, its_line
        )
        with line:
            try:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "wsh.startup", "wsh.hub.child"),
                    stdin=asyncio.subprocess.PIPE,
                    pass_fds=descriptors,
                    start_new_session=True,  # Or a terminal's signals would reach it twice.
                )
            except OSError as error:
                log.error("a hub process cannot be started", process=number, error=str(error))
                return 1
            finally:
                for each in copies:
                    each.close()
            assert process.stdin is not None
            process.stdin.write(pickle.dumps(assignment))
            process.stdin.close()
            with suppress(ConnectionError):
                if await asyncio.get_running_loop().sock_recv(line, 1):
                    log.info("hub process started", process=number, pid=process.pid)
                    started(number)
            return await process.wait()
