import asyncio
import re
from types import SimpleNamespace

import pytest

from runtime.repository import logins as login_store
from runtime.repository.logins import IDLE_SECONDS
from runtime.repository.roles import Role
from runtime.repository.users import Grant, User, Users
from tests.wsh.hub.passwords import cheap_hashes as cheap_hashes
from wsh.cli.context import valid_project
from wsh.hub import logins, throttle
from wsh.hub.authentication import Authenticator, BadLoginError
from wsh.hub.logins import InvalidSessionError, Logins
from wsh.hub.passwords import hash_password
from wsh.hub.throttle import MAX_FAILURES_PER_ADDRESS, MAX_FAILURES_PER_USER, WINDOW_SECONDS, ThrottledError

HERE, ELSEWHERE = "192.0.2.1", "192.0.2.2"
on_both = pytest.mark.parametrize("checked", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_800_000_000.0)
    monkeypatch.setattr(logins, "time", lambda: clock.now)
    monkeypatch.setattr(throttle, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def checked(project, request):
    if getattr(request, "param", None) == "postgresql":
        with (project / "wsh.yaml").open("a") as file:
            file.write(f"repository: {request.getfixturevalue('postgres_url')}\n")
    return valid_project(project)


@pytest.fixture
async def site(checked, clock):
    """Two replicas of the hub, and their users."""
    users = await Users.open(checked)
    for name in ("Ann", "Bo"):
        await users.add(User(name, (Grant(Role.OPERATOR, "bank"),), hash_password("secret")))
    authenticators = [Authenticator(checked), Authenticator(checked)]
    hub, replica = (Logins(checked, each) for each in authenticators)
    yield SimpleNamespace(users=users, hub=hub, replica=replica)
    for each in (hub, replica, users, *authenticators):
        await each.close()


async def is_live(hub, login_id):
    try:
        await hub.user(login_id)
    except InvalidSessionError:
        return False
    return True


@on_both
async def test_a_login_works_through_any_replica_until_logout(site):
    login_id = await site.hub.login("Native/ANN", "secret", HERE)
    assert re.fullmatch("[0-9a-f]{27}", login_id)
    assert (await site.replica.user(f"{login_id} ")).name == "Ann"
    ((stored, *_),) = await site.users.database.fetch("SELECT * FROM wsh_logins")
    assert login_id not in stored
    for wrong in (stored, "", "é\0"):
        assert not await is_live(site.hub, wrong)
    await site.replica.logout(login_id)
    with pytest.raises(InvalidSessionError, match=r"^Session ID is not valid\.$"):
        await site.hub.logout(login_id)


@on_both
async def test_only_an_idle_login_expires(site, clock):
    busy, idle = [await site.hub.login("ann", "secret", HERE) for _ in range(2)]
    for _ in range(3):
        clock.now += IDLE_SECONDS - 1
        assert await is_live(site.replica, busy)
    assert not await is_live(site.hub, idle)
    await site.hub.login("bo", "secret", HERE)
    assert len(await site.users.database.fetch("SELECT * FROM wsh_logins")) == 2


@on_both
async def test_the_longest_idle_login_makes_room(site, clock, monkeypatch):
    monkeypatch.setattr(login_store, "MAX_LOGINS_PER_USER", 2)
    ids = []
    for name in ("bo", "ann", "ann", "ann"):
        clock.now += 60
        ids.append(await site.hub.login(name, "secret", HERE))
        clock.now += 60
        await site.hub.user(ids[:2][-1])
    assert [await is_live(site.hub, each) for each in ids] == [True, True, False, True]


@on_both
async def test_a_login_follows_its_user(site):
    ann, bo = [await site.hub.login(name, "secret", HERE) for name in ("ann", "bo")]
    await site.users.revoke("ann", ["BANK"])
    assert not (await site.hub.user(ann)).may(Role.VIEWER, "bank")

    await site.users.set_password_hash("ann", hash_password("another"))
    assert not await is_live(site.hub, ann)
    with pytest.raises(BadLoginError):
        await site.hub.login("ann", "secret", HERE)
    assert await is_live(site.replica, await site.hub.login("ann", "another", HERE))

    await site.users.remove("bo")
    assert not await is_live(site.hub, bo)
    namesake = await site.users.add(User("Bo", (), hash_password("secret")))
    assert (namesake.grants, await is_live(site.hub, bo)) == ((), False)


async def outcomes(site, attempts):
    results = await asyncio.gather(*(site.hub.login(*each) for each in attempts), return_exceptions=True)
    return [type(each) for each in results]


@pytest.mark.parametrize("name", ["ann", "nobody"])
async def test_failures_are_throttled_only_where_they_come_from(site, clock, name):
    wrong = [(f"Native/{name}" if n % 2 else name, str(n), HERE) for n in range(MAX_FAILURES_PER_USER + 2)]
    assert await outcomes(site, wrong) == [BadLoginError] * MAX_FAILURES_PER_USER + [ThrottledError] * 2
    right = [(name, "secret", HERE), ("ann", "secret", ELSEWHERE), ("bo", "secret", HERE)]
    assert await outcomes(site, right) == [ThrottledError, str, str]
    clock.now += WINDOW_SECONDS
    assert await outcomes(site, [("ann", "secret", HERE)] * 20) == [str] * 20


async def test_failures_over_many_names_are_throttled_by_network(site):
    for n in range(MAX_FAILURES_PER_ADDRESS):
        assert await outcomes(site, [(f"user{n}", "secret", f"2001:db8::{n}")]) == [BadLoginError]
    right = [("ann", "secret", "2001:db8::ffff"), ("ann", "secret", "2001:db8:1::1")]
    assert await outcomes(site, right) == [ThrottledError, str]


def test_a_role_includes_the_lower_ones_in_its_folder():
    user = User("ann", (Grant(Role.VIEWER), Grant(Role.OPERATOR, "Bank")), "")
    held = {folder: [role for role in Role if user.may(role, folder)] for folder in ("bank", "hr", None)}
    assert held == {"bank": ["viewer", "operator"], "hr": ["viewer"], None: ["viewer"]}
