import asyncio
import base64
import hashlib
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from lxml import etree
from typer.testing import CliRunner
from zeep.wsse.username import UsernameToken

from runtime.errors import WshError
from runtime.repository.nonces import NonceStore
from tests.wsh.hub.passwords import cheap_hashes as cheap_hashes
from wsdl.faults import FaultError
from wsdl.security import SECURITY, WSSE, WSU
from wsh.cli import context
from wsh.cli.context import valid_project
from wsh.cli.main import app
from wsh.hub import authentication, guard, sealing
from wsh.hub.throttle import MAX_FAILURES_PER_USER

SECRET = "correct: <horse> é"


@pytest.fixture(autouse=True)
def key_file(tmp_path, monkeypatch):
    monkeypatch.delenv(sealing.KEY_VARIABLE, raising=False)
    monkeypatch.setenv(sealing.KEY_FILE_VARIABLE, str(tmp_path / "keys/digest.key"))
    return tmp_path / "keys/digest.key"


@pytest.fixture
def user(project, monkeypatch):
    monkeypatch.setattr(context, "shared", context.Shared())

    def run(*args):
        command = ["user", *args, "--password-stdin", "--project", str(project)]
        return CliRunner().invoke(app, command, SECRET, catch_exceptions=False).stdout

    assert "digest enabled" in run("add", "ann", "--role", "viewer", "--digest")
    run("add", "bo", "--role", "viewer")
    return run


@pytest.fixture
async def replica(project, user):
    """Makes a guard, as a function from credentials to the user's name or the fault's text."""
    authenticators = []

    def make():
        checked = valid_project(project)
        authenticators.append(authentication.Authenticator(checked))
        own = guard.Guard(checked, authenticators[-1])

        async def admit(*headers, **http_headers):
            try:
                return (await own.admit("bank", list(headers), http_headers, "127.0.0.1")).name
            except FaultError as fault:
                return str(fault)

        return admit

    yield make
    for each in authenticators:
        await each.close()


def token(name="ann", password=SECRET, **options):
    envelope = etree.Element("{http://schemas.xmlsoap.org/soap/envelope/}Envelope")
    return UsernameToken(name, password, **options).apply(envelope, {})[0].find(f".//{SECURITY}")


def digest(*credentials, **options):
    return token(*credentials, use_digest=True, **options)


def after(seconds):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def extended(security, fields):
    security[0].extend(etree.fromstring(f'<a xmlns="{WSSE}">{fields}</a>'))
    return security


@pytest.mark.parametrize("algorithm", ["md5", "sha1"])
async def test_hashed_passwords_work_only_where_enabled(replica, algorithm):
    admit, hashed = replica(), base64.b64encode(hashlib.new(algorithm, SECRET.encode()).digest()).decode()
    assert await admit(token("Native/Ann", hashed)) == "ann"
    assert await admit(token("bo", hashed)) == "the user name or password is wrong"


async def test_digests_work_only_where_enabled(replica, user):
    admit = replica()
    assert await admit(digest()) == await admit(digest(zulu_timestamp=True)) == await admit(token()) == "ann"
    wrong = [("ann", "guess"), ("bo", SECRET), ("bo", ""), ("nobody", "")]
    [refusal] = {await admit(digest(*each)) for each in wrong}
    assert "--digest" in refusal
    await asyncio.to_thread(user, "password", "ann")
    assert await replica()(digest()) == refusal


async def test_wrong_digests_are_throttled_and_use_up_no_nonce(replica):
    admit = replica()
    for _ in range(MAX_FAILURES_PER_USER):
        assert "is wrong" in await admit(digest("ann", "guess", nonce="one"))
    assert "too many logins" in await admit(digest())
    assert await replica()(digest(nonce="one")) == "ann"


async def test_a_digest_is_taken_once_by_all_replicas(replica):
    sent, replicas = digest(), [replica(), replica()]
    first, *others = sorted(await asyncio.gather(*(admit(sent) for admit in replicas * 5)))
    assert first == "ann"
    assert all("Nonce has been used" in each for each in [*others, await replica()(sent)])


async def test_old_nonces_are_dropped(project):
    store = await NonceStore.open(valid_project(project))
    assert [await store.claim(["n"], now + 420, now) for now in (0, 420, 431)] == [[True], [False], [True]]
    await store.close()


async def test_text_calls_write_nothing_and_their_nonces_are_bounded(replica, project, monkeypatch):
    monkeypatch.setattr(guard, "MAX_TEXT_NONCES", 2)
    admit = replica()
    answers = [await admit(extended(token(), f"<Nonce>{each * 4}</Nonce>")) for each in "aabca"]
    assert ["has been used" in each for each in answers] == [False, True, False, False, False]
    assert not list((project / ".wsh").glob("*nonces*"))


async def test_stale_and_incomplete_tokens(replica):
    def stamped(**times):
        fields = "".join(f"<{name}>{after(each).isoformat()}</{name}>" for name, each in times.items())
        return token(timestamp_token=etree.fromstring(f'<Timestamp xmlns="{WSU}">{fields}</Timestamp>'))

    def without(name):
        etree.strip_elements(sent := digest(), "{*}" + name)
        return sent

    admit = replica()
    for sent in [digest(created=after(-200)), digest(created=after(20)), stamped(Created=-400, Expires=200)]:
        assert await admit(sent) == "ann"
    for sent, text in [
        (digest(created=after(-310)), "old, and the limit is 300s"),
        (digest(created=after(200)), "in the future"),
        (stamped(Created=-20, Expires=-10), "Timestamp expired"),
        (stamped(Created=-400), "Timestamp/Created is"),
        (without("Nonce"), "send both"),
        (without("Created"), "send both"),
        (without("Password"), "needs both"),
        (extended(token(), "<Nonce>é</Nonce>"), "not Base64"),
        (extended(token(), f'<Created xmlns="{WSU}">today</Created>'), "UsernameToken/Created is not a date"),
    ]:
        assert text in await admit(sent)
    assert "several" in await admit(token(), token("bo"))


async def test_http_basic(replica):
    admit = replica()
    for charset in ("utf-8", "latin-1"):
        basic = "basic " + base64.b64encode(f"bo:{SECRET}".encode(charset)).decode()
        assert await admit(Authorization=basic) == "bo"
    assert await admit(token(), Authorization=basic) == "ann"
    for broken in ("Basic", "Basic é", "Basic Ym8="):
        assert "unreadable" in await admit(Authorization=broken)
    assert "is protected" in await admit(Authorization="Bearer x")


async def test_the_repository_alone_gives_no_password(replica, project, key_file, monkeypatch):
    assert key_file.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(project / ".wsh/repository.db")) as database:
        sealed = dict(database.execute("SELECT name, sealed_password FROM wsh_users"))
    assert sealed["bo"] is None
    assert b"horse" not in base64.b64decode(sealed["ann"])
    with pytest.raises(WshError, match="another key"):
        sealing.unseal(sealed["ann"], "another user's hash")

    key = key_file.read_text()
    key_file.unlink()
    admit = replica()
    assert "is wrong" in await admit(digest())
    assert await admit(token()) == "ann"
    monkeypatch.setenv(sealing.KEY_VARIABLE, key)
    assert await replica()(digest()) == "ann"


def test_weak_and_exposed_keys_are_refused(key_file, monkeypatch):
    sealing.seal(SECRET, "hash")
    key_file.chmod(0o644)
    with pytest.raises(WshError, match="chmod"):
        sealing.seal(SECRET, "hash")
    monkeypatch.setenv(sealing.KEY_VARIABLE, "short")
    with pytest.raises(WshError, match="fewer than 32"):
        sealing.seal(SECRET, "hash")
