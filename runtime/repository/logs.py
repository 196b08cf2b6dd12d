"""Each run's log: gathered in memory, written in batches, and bounded."""

import asyncio
import json
from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime

from structlog.typing import EventDict, WrappedLogger

from runtime.contracts.database import bind
from runtime.repository.runs import fence
from runtime.repository.runs_records import Run, stamp
from runtime.repository.runs_schema import HistoryConnection

FIRST_LINES = 1_000
LAST_LINES = 9_000
_LONGEST_VALUE = 4_000
_MOST_FIELDS = 30
_LINES_AT_ONCE = 200
# A traceback may quote data, so it goes to standard error alone.
_NOT_FIELDS = {"event", "level", "timestamp", "workflow", "task", "session", "exc_info", "exception"}


@dataclass(frozen=True)
class LogLine:
    number: int
    """Rises from 1 within a run. Pass the last one seen as `after`."""
    task: str
    time: datetime
    level: str
    event: str
    fields: dict[str, str | int | float | None]

    @property
    def message(self) -> str:
        return " ".join([self.event, *(f"{name}={value}" for name, value in self.fields.items())])


class RunLog:
    def __init__(self, connection: HistoryConnection, run: Run) -> None:
        self._connection = connection
        self.run = run
        self._pending: deque[tuple[str, str]] = deque(maxlen=FIRST_LINES + LAST_LINES)
        self._unwritten: list[tuple[str, str]] = []
        self._flushing = asyncio.Lock()

    def add(self, level: str, event: EventDict) -> None:
        """From any thread."""
        task = str(event.get("task") or event.get("session") or "").removeprefix(f"{self.run.workflow}/")
        fields = [(name, _plain(value)) for name, value in event.items() if name not in _NOT_FIELDS]
        record = [stamp(), level, _plain(str(event.get("event"))), dict(fields[:_MOST_FIELDS])]
        self._pending.append((task, json.dumps(record)))

    async def flush(self) -> None:
        """Lines that could not be written are tried again the next time."""
        async with self._flushing:
            await self._write()

    async def _write(self) -> None:
        self._unwritten += [self._pending.popleft() for _ in range(len(self._pending))]
        del self._unwritten[FIRST_LINES:-LAST_LINES]
        if not self._unwritten:
            return
        run = self.run.id
        async with self._connection.transaction() as database:
            await fence(database, self.run)
            [(last,)] = await database.fetch(bind("SELECT MAX(line) FROM wsh_run_logs WHERE run = ?"), run)
            rows = [(run, line, *each) for line, each in enumerate(self._unwritten, int(last or 0) + 1)]
            for start in range(0, len(rows), _LINES_AT_ONCE):
                part = rows[start : start + _LINES_AT_ONCE]
                await database.execute(
                    bind("INSERT INTO wsh_run_logs VALUES " + ", ".join(["(?, ?, ?, ?)"] * len(part))),
                    *(value for row in part for value in row),
                )
            await database.execute(
                bind("DELETE FROM wsh_run_logs WHERE run = ? AND line > ? AND line <= ?"),
                *(run, FIRST_LINES, rows[-1][1] - LAST_LINES),
            )
        self._unwritten.clear()


current_log: ContextVar[RunLog | None] = ContextVar("current_log", default=None)


def copy_to_run(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """A structlog processor."""
    if log := current_log.get():
        log.add(event.get("level", method), event)
    return event


async def read_log(connection: HistoryConnection, run: Run, task: str | None, after: int) -> list[LogLine]:
    """A worklet's log includes its tasks'."""
    rows = await connection.fetch(
        "SELECT line, task, record FROM wsh_run_logs WHERE run = ? AND line > ? ORDER BY line", run.id, after
    )
    lines = []
    for number, path, record in rows:
        if not task or f"{path}.".casefold().startswith(f"{task}.".casefold()):
            time, *rest = json.loads(record)
            lines.append(LogLine(int(number), path, datetime.fromisoformat(time), *rest))
    return lines


def _plain(value: object) -> str | int | float | None:
    return value if value is None or isinstance(value, int | float) else str(value)[:_LONGEST_VALUE]
