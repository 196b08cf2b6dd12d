import asyncio
import socket
from base64 import b64encode
from contextlib import AsyncExitStack
from types import SimpleNamespace

import ldap3
import pytest
from aiohttp import ClientSession
from typer.testing import CliRunner

from runtime.repository.audit import read_trail
from runtime.repository.roles import Role
from runtime.repository.users import Grant, User, Users
from scripts.services.slapd import ADMIN, SUFFIX, Slapd
from tests.connectors.remote.conftest import write_certificate
from tests.servers import private_server
from tests.wsh.hub.passwords import cheap_hashes as cheap_hashes
from wsdl.security import Token
from wsh.cli import context
from wsh.cli.context import valid_project
from wsh.cli.main import app
from wsh.hub import directory
from wsh.hub.authentication import Authenticator, BadLoginError
from wsh.hub.directory import DirectoryOutageError
from wsh.hub.guard import Guard, NoRoleError
from wsh.hub.logins import InvalidSessionError, Logins
from wsh.hub.passwords import hash_password
from wsh.hub.server import Hub
from wsh.hub.throttle import MAX_FAILURES_PER_USER, ThrottledError

pytestmark = pytest.mark.xdist_group("slapd")

HERE = "127.0.0.1"
SECRET = "sé\u00adcret ½"  # SASLprep would change it.
PEOPLE = f"ou=people,{SUFFIX}"
ANN, ODD = f"cn=Ek\\, Ann (HR),{PEOPLE}", "o*(x)\\é"
OPERATORS, ADMINS = f"cn=operators,{SUFFIX}", f"cn=admins,{SUFFIX}"


@pytest.fixture(scope="module")
def slapd():
    with private_server(Slapd) as server:
        write_certificate(server.directory / "server.pem")
        server.restart()
        yield server


@pytest.fixture
def admin(slapd):
    """Puts back the entries that a test has changed."""
    slapd.start()
    connection = ldap3.Connection(ldap3.Server(slapd.url, get_info=ldap3.NONE), ADMIN, slapd.password, True)
    connection.add(SUFFIX, "domain")
    connection.add(PEOPLE, "organizationalUnit")
    people = {ANN: "Ann", f"cn=odd,{PEOPLE}": ODD.encode(), f"cn=cy,{PEOPLE}": "cy"}
    people |= {f"cn=twin{each},{PEOPLE}": "twin" for each in (1, 2)}
    entries = {
        dn: ("inetOrgPerson", {"sn": "x", "uid": name, "userPassword": SECRET.encode()})
        for dn, name in people.items()
    }
    entries[OPERATORS] = "groupOfNames", {"member": [dn for dn in people if "cy" not in dn]}
    entries[ADMINS] = "posixGroup", {"gidNumber": 1, "memberUid": "Ann"}
    for dn, entry in entries.items():
        connection.delete(dn)
        assert connection.add(dn, *entry), connection.result
    yield connection
    connection.strategy.close()


@pytest.fixture
def configure(project, slapd, admin, monkeypatch):
    monkeypatch.setenv("LDAP_PASSWORD", slapd.password)
    monkeypatch.setattr(context, "shared", context.Shared())
    before = (project / "wsh.yaml").read_text()

    def write(**changes):
        keys = {
            "url": slapd.url,
            "bind_dn": ADMIN,
            "bind_password": "${LDAP_PASSWORD}",
            "user_base": PEOPLE,
            "groups": f"[{{group: '{OPERATORS}', role: operator, folders: bank}}, "
            f"{{group: '{ADMINS.upper()}', role: Admin, folders: bank}}]",
        }
        lines = "".join(f"  {key}: {value}\n" for key, value in (keys | changes).items())
        (project / "wsh.yaml").write_text(f"{before}ldap:\n{lines}")
        return project

    return write


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(directory, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
async def replica(configure, clock):
    async with AsyncExitStack() as stack:

        def start(**changes):
            checked = valid_project(configure(**changes))
            authenticator = Authenticator(checked)
            logins, guard = Logins(checked, authenticator), Guard(checked, authenticator)
            stack.push_async_callback(authenticator.close)
            stack.push_async_callback(logins.close)

            def call(name, password, folder="bank"):
                basic = b64encode(f"{name}:{password}".encode()).decode()
                return guard.admit(folder, [], {"Authorization": f"Basic {basic}"}, HERE)

            def login(name, password=SECRET):
                return logins.login(name, password, HERE)

            return SimpleNamespace(
                project=checked, authenticator=authenticator, login=login, user=logins.user, call=call
            )

        yield start


async def add_local(project, name):
    users = await Users.open(project)
    await users.add(User(name, (Grant(Role.VIEWER),), hash_password("local")))
    await users.close()


def wsh(root, *arguments, password=SECRET):
    return CliRunner().invoke(app, [*arguments, "--project", str(root)], input=password)


async def test_a_login_has_its_groups_roles_on_any_replica(replica):
    hub, other = replica(), replica()
    for name in ("ann", "ldap/ANN", "LDAP\\ann"):
        user = await other.user(await hub.login(name))
        assert user.name == "LDAP/Ann"
        assert user.grants == (Grant(Role.OPERATOR, "bank"), Grant(Role.ADMIN, "bank"))
    assert (await other.user(await hub.login(ODD))).grants == (Grant(Role.OPERATOR, "bank"),)
    with pytest.raises(NoRoleError):
        await hub.call("ann", SECRET, "another")


async def test_what_is_refused_is_audited_without_strangers_names(replica):
    hub = replica()
    names = ("", "*", "a*", "ann)(uid=*", " ann", "ann\0", "cy", "twin", "Native/ann", "other/ann")
    passwords = ("", "\0", "wrong", "x" * 300_000)
    for name, password in [*((each, SECRET) for each in names), *(("ann", each) for each in passwords)]:
        with pytest.raises(BadLoginError):
            await hub.login(name, password)
    await hub.login("ann")
    trail = {(each.entry.user, each.entry.outcome) for each in await read_trail(hub.project, action="login")}
    assert trail == {("(unknown)", "refused"), ("LDAP/Ann", "refused"), ("LDAP/Ann", "ok")}
    with pytest.raises(BadLoginError, match="except for LDAP users"):
        await hub.authenticator.authenticate_digest(Token("ann", "digest"), HERE)


async def test_guesses_are_counted_together_however_the_name_is_spelled(replica):
    hub = replica()
    await asyncio.gather(*(hub.call("ann", SECRET) for _ in range(50)))
    for attempt in range(MAX_FAILURES_PER_USER):
        with pytest.raises(BadLoginError):
            await hub.call(("ann", "LDAP/Ann")[attempt % 2], "wrong")
    with pytest.raises(ThrottledError):
        await hub.call("ann", SECRET)


async def test_a_local_namesake_never_falls_through_to_the_directory(replica):
    hub = replica()
    await add_local(hub.project, "ann")
    assert (await hub.user(await hub.login("ann", "local"))).name == "ann"
    assert (await hub.user(await hub.login("LDAP/ann"))).name == "LDAP/Ann"
    for attempt in (("ann", SECRET), ("LDAP/ann", "local")):
        with pytest.raises(BadLoginError):
            await hub.login(*attempt)


async def test_changes_in_the_directory_hold_once_the_cache_is_over(replica, admin, clock):
    hub = replica()
    login = await hub.login("ann")
    admin.delete(ADMINS)
    admin.modify(ANN, {"userPassword": [(ldap3.MODIFY_REPLACE, ["new"])]})
    clock.now += 59
    assert (await hub.call("ann", SECRET)).may(Role.ADMIN, "bank")
    clock.now += 1
    assert (await hub.user(login)).grants == (Grant(Role.OPERATOR, "bank"),)
    with pytest.raises(BadLoginError):
        await hub.call("ann", SECRET)
    await hub.call("ann", "new")
    admin.delete(ANN)
    clock.now += 60
    with pytest.raises(InvalidSessionError):
        await hub.user(login)
    with pytest.raises(BadLoginError):
        await hub.call("ann", "new")


async def test_an_outage_is_no_wrong_password_and_spares_local_users(replica, slapd, clock):
    hub = replica()
    await add_local(hub.project, "root")
    login = await hub.login("ann")
    slapd.kill()
    await hub.call("ann", SECRET)
    clock.now += 60
    for _ in range(MAX_FAILURES_PER_USER + 1):
        with pytest.raises(DirectoryOutageError):
            await hub.call("ann", SECRET)
    with pytest.raises(DirectoryOutageError):
        await hub.user(login)
    assert (await hub.user(await hub.login("root", "local"))).name == "root"
    slapd.start()
    assert await hub.user(login) == await hub.call("ann", SECRET)


async def test_over_http_a_domain_is_taken_and_an_outage_is_told(configure, slapd):
    hub = Hub(valid_project(configure(domain="Corp", cache=0)))
    url = await hub.start(HERE, 0)
    envelope = (
        '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>'
        '<Login xmlns="http://www.informatica.com/wsh"><RepositoryName>r</RepositoryName>'
        f"<UserName>ann</UserName><Password>{SECRET}</Password><UserNameSpace>CORP</UserNameSpace>"
        "</Login></Body></Envelope>"
    )

    async def calls():
        async with ClientSession(url) as http:
            login = await http.post("/wsh/services/BatchServices/DataIntegration", data=envelope)
            basic = {"Authorization": f"Basic {b64encode(f'corp/ann:{SECRET}'.encode()).decode()}"}
            call = await http.post("/wsh/services/RealTime/guarded", json={"cust_id": 2}, headers=basic)
            return (login.status, call.status), await login.text(), await call.text()

    try:
        assert (await calls())[0] == (200, 200)
        slapd.kill()
        statuses, *texts = await calls()
    finally:
        await hub.stop()
    assert statuses == (500, 503)
    assert all("the LDAP directory is unavailable" in each for each in texts)


async def test_a_silent_server_is_passed_over_and_then_goes_last(replica, slapd):
    with socket.create_server((HERE, 0)) as silent:
        hub = replica(url=f"['ldap://{HERE}:{silent.getsockname()[1]}', '{slapd.url}']", timeout="1s")
        await hub.login("ann")
        await hub.login("ann")
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


async def test_a_referral_is_not_followed(replica, admin):
    with socket.create_server((HERE, 0)) as elsewhere:
        branch, target = f"ou=far,{PEOPLE}", f"ldap://{HERE}:{elsewhere.getsockname()[1]}/{PEOPLE}"
        assert admin.add(branch, ["referral", "extensibleObject"], {"ref": target})
        await replica().login("ann")
        with pytest.raises(DirectoryOutageError):
            await replica(user_base=branch).login("ann")
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


@pytest.mark.parametrize("way", ["url", "tls_url"])
def test_the_certificate_must_be_trusted_and_name_the_host(configure, slapd, way):
    def tried(**changes):
        return wsh(configure(start_tls="true", **changes), "user", "test", "ann", "--password-stdin")

    url, pem = getattr(slapd, way), slapd.directory / "server.pem"
    trusted = tried(url=url, ca_file=pem)
    assert trusted.exit_code == 0
    assert "operator in bank, admin in bank" in trusted.output
    for refused in (tried(url=url), tried(url=url.replace(HERE, "localhost"), ca_file=pem)):
        assert refused.exit_code == 1
        assert "set `ca_file`" in refused.output


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bind_password": "stale"}, "the searching account was refused (invalidCredentials)"),
        ({"user_base": f"ou=none,{SUFFIX}"}, "the search for users failed (noSuchObject)"),
        ({"user_filter": "sn=y"}, "no entry has this uid"),
        ({"groups": f"[{{group: 'cn=typo,{SUFFIX}', role: admin}}]"}, "there is no group cn=typo"),
        ({"bind_dn": "", "bind_password": ""}, "was refused (invalidCredentials)"),
    ],
)
def test_the_command_names_the_cause(configure, changes, cause):
    result = wsh(configure(**changes), "user", "test", "ann", "--password-stdin", password="wrong")
    assert result.exit_code == 1
    assert cause in result.output


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "note: the environment variable LDAP_PASSWORD is not set"),
        ({"url": "ldap://me:hunter2@localhost"}, "write ldaps://host"),
        ({"bind_dn": ""}, "set both"),
        ({"cach": "1s"}, "did you mean 'cache'?"),
        ({"group_filter": "(member=x)"}, "put {dn} or {name}"),
        ({"groups": "[{group: cn=a, role: admin, folders: bnak}]"}, "did you mean 'bank'?"),
        ({"groups": "[{group: cn=a, role: admin, folders: }]"}, "`folders` is empty"),
    ],
)
def test_check_needs_no_secret(configure, monkeypatch, changes, cause):
    monkeypatch.delenv("LDAP_PASSWORD")
    result = wsh(configure(**changes), "check")
    assert result.exit_code == (2 if changes else 0)
    assert cause in result.output
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    ("url", "starts"), [("ldap://ldap.example.com", True), ("ldap://[::1]", False), ("ldaps://a", False)]
)
def test_only_loopback_is_plain_by_default(url, starts):
    groups = [{"group": "cn=a", "role": "admin"}]
    assert directory.Ldap.read({"url": url, "user_base": SUFFIX, "groups": groups}).starts_tls(url) is starts
