"""Searches the audit trail by filters as people type them."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from runtime.errors import UsageError
from runtime.model.options import parse_duration
from runtime.model.project import Project
from runtime.repository.audit import Record, read_trail
from runtime.repository.store import repository_exists


async def search_trail(
    project: Project, *, user: str, action: str, since: str, until: str, limit: int
) -> list[Record]:
    start, end = _moment(since, project.time_zone, days=0), _moment(until, project.time_zone, days=1)
    if not repository_exists(project):
        return []
    return await read_trail(
        project, user=user.strip(), action=action.strip(), since=start, until=end, limit=limit
    )


def _moment(text: str, zone: tzinfo, days: int) -> datetime | None:
    """A bare date stands for the midnight that is `days` after its start."""
    if not (text := text.strip()):
        return None
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(text) + timedelta(days), time.min, zone).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        if not text.isdecimal():
            return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    raise UsageError(
        f"'{text[:100]}' is not a time; write 2026-03-01, 2026-03-01 14:30, or 2h for two hours ago"
    )
