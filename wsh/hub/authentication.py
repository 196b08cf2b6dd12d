"""Checks callers' passwords, with no hash computed for a password that has already matched."""

import asyncio
import hashlib
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from time import monotonic

import structlog

from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.users import MAX_NAME_LENGTH, User, Users
from wsdl.faults import Cause, FaultError
from wsdl.security import Token, hashed_forms
from wsh.hub.directory import Directory, DirectoryOutageError
from wsh.hub.limits import MAX_WAITING_HASHES, USERS_FRESH_SECONDS
from wsh.hub.passwords import hash_password, password_matches
from wsh.hub.repository_link import RepositoryLink
from wsh.hub.sealing import unseal
from wsh.hub.throttle import Throttle

_HASHING_THREADS = 2
_NATIVE = "native/"

log = structlog.get_logger()


class BadLoginError(FaultError):
    def __init__(self, other_cause: str = "") -> None:
        super().__init__(Cause.UNAUTHENTICATED, f"the user name or password is wrong{other_cause}")


class Authenticator:
    """Opens the repository at the first call. While that cannot be read, nobody is let in."""

    def __init__(self, project: Project) -> None:
        self._directory = Directory(project) if project.file.ldap else None
        self._repository = RepositoryLink(lambda: Users.open(project))
        self._users: dict[str, User] = {}
        self._read_at = float("-inf")
        self._throttle = Throttle()
        self._threads = ThreadPoolExecutor(_HASHING_THREADS, "wsh-password")
        self._decoy_hash = ""
        self._key = secrets.token_bytes(32)
        # By stored hash, so that a changed password leaves nothing that matches.
        self._matched: dict[str, bytes] = {}
        self._hashing: dict[tuple[str, str, bytes], asyncio.Future[bool]] = {}
        # Also by stored hash. None where the key does not open the encrypted copy.
        self._unsealed: dict[str, bytes | None] = {}
        self.closing = AsyncExitStack()
        """What is to close together with this."""

    async def authenticate(
        self, name: str, password: str, address: str | None, max_age: float = USERS_FRESH_SECONDS
    ) -> User:
        """Raises BadLoginError or, for a caller whose address is known, ThrottledError.

        The users may have been read up to `max_age` seconds ago. With 0, the directory is asked anew too.
        """
        if self._read_at <= (oldest := monotonic() - max_age):
            await self._read_users(oldest)
        sent = name
        name, user = self._find(name, address)
        if self._directory and self._is_directorys(sent):
            return await self._of_directory(self._directory, name, password, address, fresh=not max_age)
        # An unknown user costs the same hash as a known one, so that timing does not tell them apart.
        stored = user.password_hash if user else self._decoy_hash
        digest = hashlib.blake2b(self._key + password.encode()).digest()
        matches = secrets.compare_digest(self._matched.get(stored, b""), digest)
        if not matches and (known := self._unsealed.get(stored)):
            matches = any(secrets.compare_digest(each, password.encode()) for each in hashed_forms(known))
        if not matches and (matches := await self._verify(name, stored, digest, password, address)):
            self._matched[stored] = digest
        if user is None or not matches:
            raise self._bad_login()
        return user

    async def authenticate_digest(self, token: Token, address: str | None) -> User:
        """Like `authenticate`. The fault does not tell whether the user exists or has enabled digests."""
        await self._read_users(monotonic() - USERS_FRESH_SECONDS)
        name, user = self._find(token.name, address)
        known = self._unsealed.get(user.password_hash if user else "")
        if secrets.compare_digest(token.digest_of(known or b""), token.password.encode()) and known and user:
            return user
        if address is not None:
            self._throttle.count(name, address)
        raise BadLoginError(
            ", or the user may send only PasswordText; `wsh user password --digest` enables digests"
            + (", except for LDAP users, whose passwords only the directory knows" if self._directory else "")
        )

    async def has_users(self) -> bool:
        await self._read_users(monotonic() - USERS_FRESH_SECONDS)
        return bool(self._users or self._directory)

    async def member(self, name: str) -> User | None:
        """The directory's user of this `domain/name`, with the roles held now. Raises DirectoryOutageError."""
        if self._directory and name.startswith(self._directory.prefix):
            return await self._directory.member(name.removeprefix(self._directory.prefix))
        return None

    def spelling(self, sent: str) -> str | None:
        """The name of the user who is meant, if there is known to be one."""
        name = self._key_of(sent)
        if self._directory and self._is_directorys(sent):
            return self._directory.spelling(name.removeprefix(self._directory.prefix))
        return self._users[name].name if name in self._users else None

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._directory:
            self._directory.close()
        await self.closing.aclose()
        await self._repository.close()

    async def _read_users(self, oldest: float) -> None:
        if self._read_at <= oldest:
            await self._repository.run(lambda store: self._refresh(store, oldest))

    def _find(self, name: str, address: str | None) -> tuple[str, User | None]:
        name = self._key_of(name)
        # Even the right password is refused, or the answer would tell a guesser that it is right.
        if address is not None:
            self._throttle.check(name, address)
        return name, self._users.get(name)

    def _key_of(self, sent: str) -> str:
        """A name with no domain is the repository's user if there is one, and otherwise the directory's."""
        folded = sent.casefold()
        name = folded.removeprefix(_NATIVE)[: MAX_NAME_LENGTH + 1]
        if not self._directory or folded.startswith(_NATIVE) or name in self._users:
            return name
        prefix = self._directory.prefix
        bare = folded.removeprefix(prefix) if "/" in folded else folded.removeprefix(f"{prefix[:-1]}\\")
        return prefix + bare[: MAX_NAME_LENGTH + 1]

    def _is_directorys(self, sent: str) -> bool:
        return not sent.casefold().startswith(_NATIVE) and self._key_of(sent) not in self._users

    def _bad_login(self) -> BadLoginError:
        return BadLoginError(", or the user is in no group that may log in" if self._directory else "")

    async def _of_directory(
        self, directory: Directory, name: str, password: str, address: str | None, *, fresh: bool
    ) -> User:
        bare, attempt = name.removeprefix(directory.prefix), None
        if not fresh and (user := directory.remembered(bare, password)):
            return user
        if address is not None and not directory.is_asking(bare, password):
            attempt = self._throttle.count(name, address)
        try:
            user = await directory.check(bare, password)
        except DirectoryOutageError:
            # Or callers who retry through an outage would be locked out when it ends.
            if attempt:
                self._throttle.forgive(attempt)
            raise
        if user is None:
            raise self._bad_login()
        if attempt:
            self._throttle.forgive(attempt)
        return user

    async def _verify(
        self, name: str, stored: str, digest: bytes, password: str, address: str | None
    ) -> bool:
        """Callers that arrive together with the same credentials share one hash, and count as one attempt."""
        credentials, attempt = (name, stored, digest), None
        if credentials not in self._hashing:
            if len(self._hashing) >= MAX_WAITING_HASHES:
                raise FaultError(Cause.UNAVAILABLE, "too many logins are waiting; try again shortly")
            hashing = asyncio.get_running_loop().run_in_executor(
                self._threads, password_matches, stored, password
            )
            hashing.add_done_callback(lambda _: self._hashing.pop(credentials))
            self._hashing[credentials] = hashing
            if address is not None:
                attempt = self._throttle.count(name, address)
        matches = await asyncio.shield(self._hashing[credentials])
        if matches and attempt:
            self._throttle.forgive(attempt)
        return matches

    async def _refresh(self, store: Users, oldest: float) -> None:
        if self._read_at > oldest:  # Another caller has just read them.
            return
        if not self._decoy_hash:
            self._decoy_hash = await asyncio.to_thread(hash_password, secrets.token_hex())
        began = monotonic()
        users = await store.all()
        sealed = [user for user in users if user.sealed_password]
        self._unsealed = await asyncio.to_thread(self._unseal, sealed) if sealed else {}
        self._users = {user.name.casefold(): user for user in users}
        hashes = {user.password_hash for user in users}
        self._matched = {stored: digest for stored, digest in self._matched.items() if stored in hashes}
        self._read_at = began

    def _unseal(self, users: list[User]) -> dict[str, bytes | None]:
        """A missing key stops only the hashed and digest forms, and is logged once for each user."""
        unsealed: dict[str, bytes | None] = {}
        for user in users:
            stored = user.password_hash
            try:
                unsealed[stored] = self._unsealed.get(stored) or unseal(user.sealed_password or "", stored)
            except WshError as error:
                unsealed[stored] = None
                if stored not in self._unsealed:
                    log.error("digests cannot be checked", user=user.name, error=str(error))
        return unsealed
