from datetime import UTC, datetime

import pytest
from structlog.testing import capture_logs

from runtime.errors import UsageError
from runtime.repository import audit as module
from runtime.repository.audit import OTHERS, AuditTrail, Entry, audit, read_trail
from runtime.repository.audit_search import search_trail
from runtime.repository.store import open_apart, open_repository


@pytest.fixture(params=["sqlite", "postgres"])
def project(request, scratch):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else ""
    scratch.write("wsh.yaml", f"name: test\nrepository: {url}\n")
    return scratch.load()


async def test_filters_and_expiry(project):
    async def actions(**filters):
        given = dict.fromkeys(("user", "action", "since", "until"), "") | filters
        return [each.entry.action for each in await search_trail(project, **given, limit=10)]

    await audit(project, Entry("old", "start", "f/w"))
    database = await open_apart(project, "audit")
    await database.execute("UPDATE wsh_audit SET at = '2020-02-03T10:00:00.000000+00:00'")
    await database.close()
    assert await actions(since="2020-02-03", until="2020-02-03") == ["start"]
    assert await actions(since="2020-02-03 10:01") == await actions(since="2h") == []

    for entry in (Entry("Ada", "user add", "bo"), Entry("bo", "users", "a\0\n\ud800" + "x" * 999)):
        await audit(project, entry)
    assert await actions() == await actions(since="2h") == ["users", "user add"]
    assert await actions(user="ADA") == await actions(action="User") == ["user add"]
    assert (await read_trail(project))[0].entry.subject == "a" + "\ufffd" * 3 + "x" * 396
    with pytest.raises(UsageError, match="not a time"):
        await actions(since="03/04/2026")


async def test_a_flood_of_refusals_is_counted_in_few_entries_and_hides_nothing_else(project, monkeypatch):
    class OneHour(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2030, 1, 1, tzinfo=UTC)

    monkeypatch.setattr(module, "datetime", OneHour)
    monkeypatch.setattr(module, "REFUSALS_AN_HOUR", 3)
    trail = AuditTrail(project)
    for number in range(2000):
        await trail.add(Entry(f"u{number % 1000}", "login", "", "refused", "hub"))
    await trail.add(Entry("vi", "start", "f/w", "refused"))
    await trail.close()
    counts = {each.entry.user: each.times for each in await read_trail(project)}
    assert counts == {"u0": 2, "u1": 2, "u2": 2, OTHERS: 1994, "vi": 1}


async def test_a_session_that_holds_the_sqlite_repository_does_not_hold_up_the_trail(scratch):
    project = scratch.load()
    session = await open_repository(project)
    await session.begin()
    await audit(project, Entry("ada", "stop", "f/w"))
    assert len(await read_trail(project)) == 1
    await session.close()


async def test_an_entry_outlasts_an_outage_or_goes_to_the_log(scratch):
    project, blocker = scratch.load(), scratch.root / ".wsh/repository.db-audit"
    blocker.mkdir(parents=True)
    with capture_logs() as lines:
        await audit(project, Entry("ada", "stop", "f/w"))
    assert (lines[-1]["event"], lines[-1]["user"]) == ("audit entry not stored", "ada")
    trail = AuditTrail(project)
    await trail.add(Entry("bo", "start", "f/w"))
    blocker.rmdir()
    await trail.close()
    assert [each.entry.user for each in await read_trail(project)] == ["bo"]
