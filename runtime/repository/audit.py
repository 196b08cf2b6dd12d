"""The audit trail: who did what, from where, and how it ended."""

import asyncio
import os
import pwd
import socket
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice

import structlog

from runtime.contracts.database import Database, bind
from runtime.contracts.rows import Row
from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.runs_records import stamp
from runtime.repository.store import open_migrated

KEPT_DAYS = 400
REFUSALS_AN_HOUR = 100
"""Of one action, in one process. Further different ones are counted in one entry, whose user is OTHERS."""
OTHERS = "(others)"

_LONGEST_TEXT = 400
_MOST_UNWRITTEN = 10_000
_ROWS_AT_ONCE = 500
_WAIT_SECONDS = 2.0
_CLOSE_SECONDS = 15.0
_PAUSE_SECONDS = 1.0
_COLUMNS = "at, user_name, action, subject, outcome, origin, times"

COMPONENT = PART = "audit"
MIGRATIONS = [
    [
        "CREATE TABLE wsh_audit (id VARCHAR(32) PRIMARY KEY, project VARCHAR(200) NOT NULL,"
        " user_key TEXT NOT NULL, at VARCHAR(40) NOT NULL, user_name TEXT NOT NULL, action TEXT NOT NULL,"
        " subject TEXT NOT NULL, outcome TEXT NOT NULL, origin TEXT NOT NULL, times BIGINT NOT NULL)",
        "CREATE INDEX wsh_audit_by_time ON wsh_audit (project, at)",
    ]
]

log = structlog.get_logger()


@dataclass(frozen=True)
class Entry:
    """Names only: never a secret, a parameter's value or an error's text, which may quote either."""

    user: str
    action: str
    subject: str
    outcome: str = "ok"
    """`ok`, `refused` or `failed`."""
    origin: str = ""
    """The way in and the caller's address. Empty stands for a command on this machine."""


@dataclass
class Record:
    time: datetime
    entry: Entry
    times: int = 1
    """How often a refusal or failure came again within the hour."""


def local_user() -> str:
    """From the process's user id, since anybody can set $USER."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container
        return f"uid {os.getuid()}"


async def audit(project: Project, entry: Entry) -> None:
    trail = AuditTrail(project)
    await trail.add(entry)
    await trail.close()


class AuditTrail:
    """Never raises. What the repository does not take is tried again, and goes to the log in the end."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._database: Database | None = None
        self._unwritten: dict[str, Record] = {}
        self._writing = asyncio.Lock()
        self._flushes: set[asyncio.Task[None]] = set()
        self._follower: asyncio.Task[None] | None = None
        self._hour: datetime | None = None
        self._pruned: datetime | None = None
        self._refusals: dict[Entry, tuple[str, Record]] = {}
        self._different: Counter[str] = Counter()
        self._behind = False

    async def add(self, entry: Entry) -> None:
        """Waits a moment for a new entry to be stored, and not at all for a repeated refusal."""
        entry = replace(entry, origin=entry.origin or f"command on {socket.gethostname()}")
        key, record = self._record(Entry(*map(_storable, astuple(entry))))
        if len(self._unwritten) >= _MOST_UNWRITTEN and key not in self._unwritten:
            _log_lost(record)
            return
        self._unwritten[key] = record
        if record.times == 1 and not self._behind:
            self._flushes.add(flush := asyncio.create_task(self._flush()))
            flush.add_done_callback(self._flushes.discard)
            if not (await asyncio.wait([flush], timeout=_WAIT_SECONDS))[0]:
                self._behind = True
        if self._unwritten and (self._follower is None or self._follower.done()):
            self._follower = asyncio.create_task(self._follow())

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._flush()
        if tasks := [*self._flushes, *filter(None, [self._follower])]:
            for each in tasks:
                each.cancel()
            await asyncio.wait(tasks)
        for record in self._unwritten.values():
            _log_lost(record)
        self._unwritten.clear()
        await self._disconnect()

    def _record(self, entry: Entry) -> tuple[str, Record]:
        now = datetime.now(UTC)
        if (hour := now.replace(minute=0, second=0, microsecond=0)) != self._hour:
            self._hour, self._refusals, self._different = hour, {}, Counter()
        if entry.outcome == "ok":
            return uuid.uuid4().hex, Record(now, entry)
        if entry not in self._refusals and self._different[entry.action] >= REFUSALS_AN_HOUR:
            entry = Entry(OTHERS, entry.action, "", entry.outcome, "")
        if entry not in self._refusals:
            self._different[entry.action] += 1
            self._refusals[entry] = uuid.uuid4().hex, Record(now, entry, 0)
        self._refusals[entry][1].times += 1
        return self._refusals[entry]

    async def _follow(self) -> None:
        while self._unwritten:
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._flush()

    async def _flush(self) -> None:
        async with self._writing:
            try:
                while self._unwritten:
                    await self._write()
                self._behind = False
            except (WshError, OSError) as error:
                if not self._behind:
                    log.warning("the audit trail is behind; trying again", error=str(error))
                self._behind = True
                await self._disconnect()

    async def _write(self) -> None:
        """Writing a record twice changes nothing, so a lost reply does no harm."""
        database = self._database = self._database or await _open(self._project)
        project = str(self._project.name)
        rows: list[Row] = [
            (key, project, each.entry.user.casefold(), stamp(each.time), *astuple(each.entry), each.times)
            for key, each in islice(self._unwritten.items(), _ROWS_AT_ONCE)
        ]
        marks = ", ".join(["(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"] * len(rows))
        sql = f"INSERT INTO wsh_audit (id, project, user_key, {_COLUMNS}) VALUES {marks}"
        await database.execute(
            bind(f"{sql} ON CONFLICT (id) DO UPDATE SET times = excluded.times"),
            *(value for row in rows for value in row),
        )
        for key, *_, times in rows:
            if self._unwritten[key].times == times:
                del self._unwritten[key]
        if self._pruned != self._hour:
            self._pruned, now = self._hour, datetime.now(UTC)
            kept = min(max(KEPT_DAYS * 86400, self._project.file.keep_runs), now.timestamp())
            oldest = stamp(now - timedelta(seconds=kept))
            await database.execute(
                bind("DELETE FROM wsh_audit WHERE project = ? AND at < ?"), project, oldest
            )

    async def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            await database.close()


async def read_trail(
    project: Project,
    *,
    user: str = "",
    action: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 100,
) -> list[Record]:
    """Newest first. An action such as `user` also finds `user add`."""
    wanted = {
        "project = ?": str(project.name),
        "user_key = ?": _storable(user).casefold(),
        f"substr(action || ' ', 1, {len(_storable(action)) + 1}) = ?": action
        and f"{_storable(action).lower()} ",
        "at >= ?": since and stamp(since),
        "at < ?": until and stamp(until),
    }
    given = {condition: value for condition, value in wanted.items() if value}
    sql = f"SELECT {_COLUMNS} FROM wsh_audit WHERE {' AND '.join(given)} ORDER BY at DESC LIMIT {limit:d}"
    database = await _open(project)
    try:
        rows = await database.fetch(bind(sql), *given.values())
    finally:
        await database.close()
    return [Record(datetime.fromisoformat(at), Entry(*entry), times) for at, *entry, times in rows]


async def _open(project: Project) -> Database:
    return await open_migrated(project, PART, COMPONENT, MIGRATIONS)


def _storable(text: str) -> str:
    """One short line, whatever a stranger has sent."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text[:_LONGEST_TEXT])


def _log_lost(record: Record) -> None:
    log.error("audit entry not stored", at=stamp(record.time), times=record.times, **vars(record.entry))
