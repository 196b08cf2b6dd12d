"""Who is logged in. Only a digest of each id is kept, so that reading the repository lets nobody in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from runtime.contracts.database import bind
from runtime.model.project import Project
from runtime.repository.migrations import migrate
from runtime.repository.store import MAIN
from runtime.repository.users import User, Users

IDLE_SECONDS = 3600
MAX_LOGINS_PER_USER = 1000

# A client that polls would otherwise write at each call.
_RENEW_SECONDS = 10
_OF_DIRECTORY = "ldap:"

COMPONENT, PART = "logins", MAIN
MIGRATIONS: Sequence[Sequence[str]] = [
    [
        "CREATE TABLE wsh_logins "
        "(id_digest VARCHAR(64) PRIMARY KEY, name_key VARCHAR(400) NOT NULL,"
        " credential VARCHAR(64) NOT NULL, used_at DOUBLE PRECISION NOT NULL)"
    ],
]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _credential(user: User) -> str:
    if user.entry:
        return _OF_DIRECTORY + _digest(user.entry.casefold())[len(_OF_DIRECTORY) :]
    return _digest(user.password_hash)


@dataclass(frozen=True)
class DirectoryLogin:
    """It holds only if the directory still has its user."""

    name: str
    credential: str

    def is_of(self, user: User) -> bool:
        return _credential(user) == self.credential


class LoginStore:
    """A login is tied to the salted hash of the password that began it, so it cannot outlive that password."""

    def __init__(self, users: Users) -> None:
        self._users = users
        self._database = users.database

    @classmethod
    async def open(cls, project: Project) -> Self:
        users = await Users.open(project)
        try:
            await migrate(users.database, COMPONENT, MIGRATIONS)
        except BaseException:
            await users.close()
            raise
        return cls(users)

    async def close(self) -> None:
        await self._users.close()

    async def add(self, login_id: str, user: User, now: float) -> None:
        """Many clients never log out, so a user's longest idle logins make room."""
        name = user.name.casefold()
        await self._database.execute(
            bind(
                "DELETE FROM wsh_logins WHERE used_at < ? OR id_digest = ? OR (name_key = ? AND id_digest NOT IN"
                " (SELECT id_digest FROM wsh_logins WHERE name_key = ? ORDER BY used_at DESC LIMIT ?))"
            ),
            *(now - IDLE_SECONDS, _digest(login_id), name, name, MAX_LOGINS_PER_USER - 1),
        )
        await self._database.execute(
            bind("INSERT INTO wsh_logins (id_digest, name_key, credential, used_at) VALUES (?, ?, ?, ?)"),
            *(_digest(login_id), name, _credential(user), now),
        )

    async def use(self, login_id: str, now: float) -> User | DirectoryLogin | None:
        """The login's user as it is now, unless the login has ended."""
        key = _digest(login_id)
        sql = bind(
            "SELECT name_key, credential, used_at FROM wsh_logins WHERE id_digest = ? AND used_at >= ?"
        )
        if not (rows := await self._database.fetch(sql, key, now - IDLE_SECONDS)):
            return None
        name, credential, used_at = rows[0]
        user: User | DirectoryLogin | None
        if credential.startswith(_OF_DIRECTORY):
            user = DirectoryLogin(name, credential)
        elif (user := await self._users.get(name)) is None or _credential(user) != credential:
            return None
        if now - used_at >= _RENEW_SECONDS:
            await self._database.execute(
                bind("UPDATE wsh_logins SET used_at = ? WHERE id_digest = ?"), now, key
            )
        return user

    async def remove(self, login_id: str) -> None:
        await self._database.execute(bind("DELETE FROM wsh_logins WHERE id_digest = ?"), _digest(login_id))
