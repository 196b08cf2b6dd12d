"""The users of an LDAP directory, and what is remembered of its answers."""

import asyncio
import hashlib
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING

import structlog

from runtime.errors import OutageError, WshError
from runtime.model.document import expand
from runtime.model.ldap import Ldap
from runtime.model.project import Project
from runtime.repository.roles import Role
from runtime.repository.users import MAX_NAME_LENGTH, Grant, User
from wsdl.faults import Cause, FaultError

if TYPE_CHECKING:
    from wsh.hub.ldap_client import Answer

MAX_WAITING_QUESTIONS = 256
MAX_PASSWORD_BYTES = 1024

_THREADS = 8

log = structlog.get_logger()


class DirectoryOutageError(FaultError, OutageError):
    def __init__(self) -> None:
        text = "the LDAP directory is unavailable, so the user cannot be checked; try again shortly"
        super().__init__(Cause.UNAVAILABLE, text)


@dataclass(frozen=True)
class _Known:
    user: User
    found_at: float
    password: bytes = b""
    """A keyed digest of the one that the directory last took."""
    matched_at: float = float("-inf")


class Directory:
    """Names are in small letters and have no domain. Only members are remembered, so strangers fill nothing."""

    def __init__(self, project: Project) -> None:
        """Connects to nothing yet. Raises WshError."""
        try:
            from wsh.hub.ldap_client import LdapClient
        except ModuleNotFoundError:
            raise WshError("`ldap` in wsh.yaml needs ldap3; install wsh[ldap]") from None

        self.settings = Ldap.read(expand(project.file.ldap))
        self.prefix = f"{self.settings.domain.casefold()}/"
        self._client = LdapClient(self.settings, project.root)
        self._threads = ThreadPoolExecutor(_THREADS, "wsh-ldap")
        self._key = secrets.token_bytes(32)
        self._known: dict[str, _Known] = {}
        self._asking: dict[tuple[str, bytes], asyncio.Task[User | None]] = {}
        self._failed_at = dict.fromkeys(self.settings.url, float("-inf"))

    def remembered(self, name: str, password: str) -> User | None:
        known = self._known.get(name)
        fresh = known and monotonic() - known.matched_at < self.settings.cache
        same = known and secrets.compare_digest(known.password, self._digest(password))
        return known.user if known and fresh and same else None

    def spelling(self, name: str) -> str | None:
        return self._known[name].user.name if name in self._known else None

    def is_asking(self, name: str, password: str) -> bool:
        return (name, self._digest(password)) in self._asking

    async def member(self, name: str) -> User | None:
        """For a login that has begun. Raises DirectoryOutageError."""
        known = self._known.get(name)
        if known and monotonic() - known.found_at < self.settings.cache:
            return known.user
        return await self.check(name, None)

    async def check(self, name: str, password: str | None) -> User | None:
        """Callers that arrive together share one question. Raises DirectoryOutageError."""
        question = name, self._digest(password)
        if question not in self._asking:
            if len(self._asking) >= MAX_WAITING_QUESTIONS:
                raise DirectoryOutageError
            task = self._asking[question] = asyncio.create_task(self._learn(name, password))
            task.add_done_callback(lambda _: self._asking.pop(question))
        return await asyncio.shield(self._asking[question])

    def ask(self, url: str, name: str, password: str | None) -> "Answer":
        """Blocks. Raises OutageError, whose text is for administrators."""
        from wsh.hub.ldap_client import Answer

        secret = None if password is None else password.encode()
        if not name or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
            return Answer(url, refusal=f"a name has 1 to {MAX_NAME_LENGTH} printable characters")
        # A server takes a name with an empty password as an anonymous login, and reports success.
        if secret is not None and (not 0 < len(secret) <= MAX_PASSWORD_BYTES or b"\0" in secret):
            return Answer(url, refusal=f"a password has 1 to {MAX_PASSWORD_BYTES} bytes, and no NUL")
        return self._client.ask(url, name, secret)

    def user_of(self, answer: "Answer") -> User:
        grants = (
            Grant(Role(each.role), folder and str(folder))
            for each in answer.groups
            for folder in each.folders or (None,)
        )
        return User(
            f"{self.settings.domain}/{answer.name}", tuple(dict.fromkeys(grants)), "", entry=answer.dn
        )

    def close(self) -> None:
        for task in self._asking.values():
            task.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _digest(self, password: str | None) -> bytes:
        return b"" if password is None else hashlib.blake2b(password.encode(), key=self._key).digest()

    async def _learn(self, name: str, password: str | None) -> User | None:
        began = monotonic()
        answer = await self._first_answer(name, password)
        if answer.missing_groups:
            log.warning("the directory has no such groups", groups=answer.missing_groups)
        if not answer.groups:
            if answer.dn or password is None:
                self._known.pop(name, None)
            return None
        user, old = self.user_of(answer), self._known.get(name)
        if password is not None and not answer.refusal:
            self._known[name] = _Known(user, began, self._digest(password), began)
        elif old and old.user.entry == user.entry and old.password != self._digest(password):
            self._known[name] = _Known(user, began, old.password, old.matched_at)
        else:
            self._known[name] = _Known(user, began)
        return None if answer.refusal else user

    async def _first_answer(self, name: str, password: str | None) -> "Answer":
        """A server that has failed goes last, so that only one caller waits for it."""
        loop = asyncio.get_running_loop()
        for url in sorted(self._failed_at, key=self._failed_at.__getitem__):
            try:
                # This also ends the wait for a thread, for DNS or for a server that trickles.
                async with asyncio.timeout(3 * self.settings.timeout):
                    return await loop.run_in_executor(self._threads, self.ask, url, name, password)
            except (OutageError, TimeoutError) as error:
                self._failed_at[url] = monotonic()
                log.error("an LDAP server failed", error=str(error) or f"{url}: no answer in time")
        raise DirectoryOutageError
