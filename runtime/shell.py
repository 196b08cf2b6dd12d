"""Runs `sh` scripts, whose processes never outlive their task or WSH."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from runtime.shell_quoting import Resolve, with_references

# The pipe at $2 closes when WSH dies, however it dies, and the watcher then ends the whole group.
_GUARDED = """
{ read -r _ <"/dev/fd/$2"; kill -KILL 0; } >/dev/null 2>&1 &
/bin/sh -c "$1" sh
status=$?
{ kill -KILL $!; wait $!; } 2>/dev/null
exit $status
"""


@dataclass(frozen=True)
class Script:
    text: str
    variables: dict[str, str] = field(repr=False)

    @classmethod
    def written(cls, text: str, resolve: Resolve) -> "Script":
        """Raises UnsafePlaceError, and whatever `resolve` raises."""
        return cls(*with_references(text, resolve))

    async def run(
        self,
        directory: Path,
        said: Callable[[bytes], None],
        *,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | int | None = None,
    ) -> int:
        """Gives the exit status. `said` gets its errors, and its output too unless `stdout` takes that.

        Raises OSError or ValueError if it cannot start.
        """
        loop = asyncio.get_running_loop()
        lifeline, held = os.pipe()
        heard, spoken = os.pipe()

        def listen() -> None:
            with suppress(BlockingIOError):
                said(os.read(heard, 1 << 20))

        try:
            os.set_blocking(heard, False)
            loop.add_reader(heard, listen)
            # Not the loop's own way: uvloop refuses to start a process while another thread's loop does.
            process = subprocess.Popen(  # noqa: ASYNC220
                ("/bin/sh", "-c", _GUARDED, "sh", self.text, str(lifeline)),
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout or spoken,
                stderr=spoken,
                pass_fds=[lifeline],
                cwd=directory,
                env=os.environ | self.variables,
                start_new_session=True,
            )
            return await _status(process)
        finally:
            loop.remove_reader(heard)
            listen()
            for each in (lifeline, held, heard, spoken):
                os.close(each)


async def _status(process: subprocess.Popen[bytes]) -> int:
    """If this is cancelled, the process and its group are killed."""
    with ThreadPoolExecutor(1, "wsh-command") as waiter:
        ended = asyncio.wrap_future(waiter.submit(process.wait))
        try:
            return await asyncio.shield(ended)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await ended
            raise
