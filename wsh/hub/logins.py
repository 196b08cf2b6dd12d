"""Logins to the batch services. They live in the repository, so every replica of the hub knows them."""

import secrets
from time import time

from runtime.model.project import Project
from runtime.repository.audit import AuditTrail, Entry
from runtime.repository.logins import DirectoryLogin, LoginStore
from runtime.repository.users import User
from wsdl.faults import Cause, FaultError
from wsh.hub.authentication import Authenticator
from wsh.hub.repository_link import RepositoryLink

_ID_LENGTH = 27


class InvalidSessionError(FaultError):
    def __init__(self) -> None:
        # Clients look for this very text, and log in again.
        super().__init__(Cause.UNAUTHENTICATED, "Session ID is not valid.")


class Logins:
    """Each method raises OutageError while the repository, or for its users the directory, is unavailable."""

    def __init__(self, project: Project, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        self._repository = RepositoryLink(lambda: LoginStore.open(project))
        self._trail = AuditTrail(project)

    async def login(self, name: str, password: str, address: str | None) -> str:
        """Gives a new session id. Raises BadLoginError or ThrottledError."""
        origin = f"hub, from {address or 'an unknown address'}"
        try:
            user = await self._authenticator.authenticate(name, password, address or "", max_age=0)
        except FaultError as fault:
            # A name that is nobody's may be a password, typed in the wrong place.
            known = self._authenticator.spelling(name) or "(unknown)"
            outcome = "failed" if fault.cause is Cause.UNAVAILABLE else "refused"
            await self._trail.add(Entry(known, "login", "", outcome, origin))
            raise
        login_id = secrets.token_hex(_ID_LENGTH)[:_ID_LENGTH]
        await self._repository.run(lambda store: store.add(login_id, user, time()))
        await self._trail.add(Entry(user.name, "login", "", origin=origin))
        return login_id

    async def user(self, login_id: str) -> User:
        """Who logged in, with the roles held now. It starts the idle time anew. Raises InvalidSessionError."""
        user = await self._repository.run(lambda store: store.use(login_id.strip(), time()))
        if isinstance(login := user, DirectoryLogin):
            if (user := await self._authenticator.member(login.name)) is None:
                await self._repository.run(lambda store: store.remove(login_id.strip()))
            elif not login.is_of(user):
                user = None
        if not isinstance(user, User):
            raise InvalidSessionError
        return user

    async def logout(self, login_id: str) -> None:
        """Raises InvalidSessionError."""
        await self.user(login_id)
        await self._repository.run(lambda store: store.remove(login_id.strip()))

    async def close(self) -> None:
        """Leaves the authenticator open."""
        await self._trail.close()
        await self._repository.close()
