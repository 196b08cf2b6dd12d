import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zipfile import ZipFile

import pytest

from runtime.errors import OutageError, WshError
from runtime.repository import users
from runtime.repository.logins import LoginStore
from runtime.repository.runs import History
from runtime.repository.schedules import Schedules
from runtime.repository.store import open_apart, open_repository
from wsh.backup import destinations, restoring
from wsh.backup.restoring import restore
from wsh.backup.taking import back_up

RESUME = "--resume-from-backup"
either = pytest.mark.parametrize("kind", ["sqlite", "postgres"])


@pytest.fixture
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "backup.zip"


@pytest.mark.parametrize(("source", "target"), [("sqlite", "postgres"), ("postgres", "sqlite")])
def test_an_older_repository_moves_to_the_other_database(released, site, file, source, target, monkeypatch):
    old, new = released(source), site(target)
    old.query("", "CREATE TABLE wsh_later (id BIGINT PRIMARY KEY, note TEXT)")
    old.query("", "INSERT INTO wsh_later VALUES (7, 'caf\u00e9')")
    old("backup", file)
    assert file.stat().st_mode & 0o777 == 0o600
    step = ["ALTER TABLE wsh_users ADD COLUMN hue TEXT", "UPDATE wsh_users SET hue = 'red'"]
    monkeypatch.setattr(users, "MIGRATIONS", [*users.MIGRATIONS, step])

    with pytest.raises(
        WshError, match=r"sequence keys, session f/feed/follow.*variables of f/load.*--resume"
    ):
        new("restore", file)
    new("restore", file, RESUME)
    assert new.query("", "SELECT * FROM wsh_later") == [(7, "caf\u00e9")]
    assert new.query("", "SELECT hue FROM wsh_users") == [("red",)]
    new.assert_goes_on()


@either
def test_replacing_a_repository_with_its_own_past_repeats_nothing(released, file, kind):
    live = released(kind)
    live("backup", file)
    live("run", "f/load")
    live("state", "set", "f/load", "Runs=40")
    live.query("", "DELETE FROM wsh_users")
    before = live.state()

    with pytest.raises(WshError, match=r"not empty.*--replace"):
        live("restore", file)
    assert live("restore", file, "--replace")["kept_progress"]
    assert (live.users(), live.state()) == (["ada"], before)
    assert [(each["action"], each["outcome"]) for each in live("audit")["entries"][:3]] == [
        ("restore", "ok"),
        ("restore", "failed"),
        ("state set", "ok"),
    ]
    live("run", "f/load")
    later = live.query("runs", "SELECT id FROM wsh_workflow_runs WHERE project = 'test' AND id > 2")
    assert len(later) == 1
    assert later[0][0] > 3

    live.query("sequences", "DELETE FROM wsh_sequences")
    with pytest.raises(WshError, match=RESUME):
        live("restore", file, "--replace")
    live("restore", file, "--replace", RESUME)
    assert live.state()["$$Runs"] == 1


def test_what_was_under_way_does_not_happen_again(released, site, file):
    old, new, past = released("sqlite"), site("sqlite"), datetime(2020, 1, 1, tzinfo=UTC)
    old("migrate")
    old.query(
        "runs", "UPDATE wsh_workflow_runs SET status = 'running', origin = 'hub', ended = NULL WHERE id = 1"
    )

    async def scenario():
        logins, schedules = await LoginStore.open(old.load()), Schedules(old.load())
        await logins.add("id", users.User("ada", (), "hash"), 0)
        await schedules.change(
            "f/hourly", lambda it: replace(it, on=True, handled=past, due=past, claimed=past)
        )
        await logins.close()
        await schedules.close()
        writer = await open_repository(old.load())
        await writer.begin()
        await writer.execute("DELETE FROM wsh_users")
        await back_up(old.load(), file)
        await writer.close()

        assert (await restore(new.load(), file, resume=True)).stopped_runs == [1]
        schedules = Schedules(new.load())
        [state] = (await schedules.all()).values()
        await schedules.close()
        assert (state.on, state.claimed) == (True, None)
        assert timedelta() < state.due - state.handled <= timedelta(hours=1)
        assert state.handled > past
        async with History(new.load()) as history:
            assert [(run.id, run.status) for run in await history.latest()] == [
                (2, "succeeded"),
                (1, "stopped"),
            ]

    asyncio.run(scenario())
    assert new.users() == ["ada"]
    assert new.query("", "SELECT * FROM wsh_logins") == []


@either
def test_a_restore_needs_the_repository_alone_and_is_whole_or_nothing(released, file, kind, monkeypatch):
    live = released(kind)
    live("backup", file)
    live.query("", "DELETE FROM wsh_users")
    project = live.load()

    async def fail_last(*_):
        with pytest.raises(OutageError, match="being restored"):
            await open_apart(project, "runs")
        raise WshError("the disk is full")

    async def scenario():
        async with History(project) as idle:
            await idle.active()
            with pytest.raises(WshError, match="in use"):
                await restore(project, file, replace=True)
        monkeypatch.setattr(restoring, "pass_over_times", fail_last)
        with pytest.raises(WshError, match="disk is full"):
            await restore(project, file, replace=True)

    asyncio.run(scenario())
    assert live.users() == []
    assert live.state()["$$Runs"] == 1


def test_a_restore_that_dies_among_the_files_is_never_seen_half_done(released, file, monkeypatch):
    live = released("sqlite")
    live("backup", file)
    before, remove, calls = live.state(), destinations._remove, iter(range(2))
    with monkeypatch.context() as patch:
        patch.setattr(destinations, "_remove", lambda *args: (next(calls), remove(*args)))
        with pytest.raises(RuntimeError):
            live("restore", file, "--replace")
    with pytest.raises(WshError, match="cut short"):
        live.users()
    live("restore", file, "--replace")
    assert (live.users(), live.state()) == (["ada"], before)


def test_positions_of_streams_that_load_the_same_database_stay(released, site, file):
    released("sqlite")("backup", file)
    shared = site("postgres")
    shared("migrate")
    shared.query("", "INSERT INTO wsh_positions VALUES ('test', 'f/other/s', 'kafka:t', '0', '9', 't', 'd')")
    shared("restore", file, "--replace", RESUME)
    streams = shared.query("", "SELECT stream FROM wsh_positions ORDER BY 1")
    assert streams == [("f/feed/follow",), ("f/other/s",)]


def test_bad_archives_and_places_are_refused(released, site, file):
    old, new = released("sqlite"), site("sqlite")
    old("backup", file)
    whole = file.read_bytes()
    with ZipFile(file) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    manifest, table = json.loads(members["wsh-backup.json"]), next(n for n in members if "wsh_users" in n)

    def refused(cause, changes=None, **keys):
        with ZipFile(file, "w") as archive:
            for name, text in (
                members | {"wsh-backup.json": json.dumps(manifest | keys)} | (changes or {})
            ).items():
                archive.writestr(name, text)
        with pytest.raises(WshError, match=cause):
            new("restore", file, RESUME)

    refused("damaged", {table: members[table].replace("ada", "eve")})
    refused("damaged", tables=[manifest["tables"][0] | {"part": "../elsewhere"}])
    refused("newer format", format=2)
    refused("users tables of a newer WSH", versions={"": {"users": 99}})
    refused("backup of project 'other'", project="other")
    file.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(WshError, match="cut short"):
        new("restore", file)
    with pytest.raises(WshError, match="exists"):
        old("backup", file)
    file.write_bytes(whole)
    new.query("", "CREATE TABLE orders (id INTEGER)")
    with pytest.raises(WshError, match="table orders"):
        new("restore", file, RESUME)
