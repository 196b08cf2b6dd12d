"""Command tasks, and the commands before and after a session."""

import asyncio
from collections import deque
from functools import partial

from structlog.typing import FilteringBoundLogger

from runtime.errors import WshError
from runtime.model.actions import Commands
from runtime.model.directories import REFERENCE
from runtime.model.document import Text
from runtime.model.problems import Problems
from runtime.shell import Script
from runtime.shell_quoting import UnsafePlaceError
from runtime.workflow.context import TaskContext
from runtime.workflow.references import resolve_reference

FIRST_LINES, LAST_LINES, LONGEST_LINE = 500, 20, 1000
"""What the log keeps of one command's output."""


def check_commands(commands: Commands, problems: Problems) -> None:
    def blank(written: str) -> tuple[str, int] | None:
        return ("", found.end()) if (found := REFERENCE.match(written)) else None

    for written in commands.run:
        try:
            Script.written(written, blank)
        except UnsafePlaceError as error:
            problems.add(written.place, str(error))


async def run_commands(commands: Commands, context: TaskContext) -> None:
    """Raises WshError. Messages name a command by its place, since its text may hold a secret."""
    scripts = [_script(written, context) for written in commands.run]
    if context.rehearsal:
        for written in commands.run:
            context.rehearsal.skip(f"the command at {written.place}")
        return
    for number, (written, script) in enumerate(zip(commands.run, scripts, strict=True), 1):
        output = _Output(context.log.bind(command=number))
        try:
            async with asyncio.timeout(commands.timeout):
                status = await script.run(context.project.root, output.add)
            cause, remedy = f"ended with status {status}" if status else "", "mend it and run again"
        except TimeoutError:
            cause, remedy = f"was ended after {commands.timeout:g}s", "mend it or raise `timeout`"
        except (OSError, ValueError) as error:
            cause, remedy = f"cannot start: {error}", "check it and its parameters"
        finally:
            output.close()
        if cause:
            failure = f"{written.place}: command {number} {cause}{output.last_words()}; {remedy}"
            if not commands.keep_going or number == len(scripts):
                raise WshError(failure)
            context.log.warning("command failed", error=failure)


def _script(written: Text, context: TaskContext) -> Script:
    try:
        return Script.written(written, partial(resolve_reference, context))
    except WshError as error:
        raise WshError(f"{written.place}: {error}") from None


class _Output:
    """Logs the first lines as they come, and of the rest only the end."""

    def __init__(self, log: FilteringBoundLogger) -> None:
        self._log = log
        self._count = 0
        self._unfinished = b""
        self._last: deque[bytes] = deque(maxlen=LAST_LINES)

    def add(self, data: bytes) -> None:
        *lines, unfinished = (self._unfinished + data).split(b"\n")
        self._unfinished = unfinished[:LONGEST_LINE]
        self._write(lines[: max(0, FIRST_LINES - self._count)])
        self._count += len(lines)
        self._last += lines[-LAST_LINES:]

    def close(self) -> None:
        if self._unfinished:
            self.add(b"\n")
        if (rest := self._count - FIRST_LINES) > 0:
            if rest > LAST_LINES:
                self._log.warning("command output left out", lines=rest - LAST_LINES)
            self._write(list(self._last)[-rest:])

    def last_words(self) -> str:
        line = next(filter(bytes.strip, reversed(self._last)), b"")
        return f" ({line[:300].decode(errors='replace').strip()})" if line else ""

    def _write(self, lines: list[bytes]) -> None:
        for line in lines:
            self._log.info("command output", text=line[:LONGEST_LINE].decode(errors="replace"))
