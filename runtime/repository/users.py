"""The people and programs that may log in. Names ignore case, and no password is kept in the clear."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Self

from runtime.contracts.database import Database, bind
from runtime.errors import DuplicateKeyError, UsageError, WshError
from runtime.model.problems import unknown
from runtime.model.project import Project
from runtime.repository.roles import Role
from runtime.repository.store import MAIN, open_migrated

MAX_NAME_LENGTH = 128

COMPONENT, PART = "users", MAIN
MIGRATIONS: Sequence[Sequence[str]] = [
    [
        "CREATE TABLE wsh_users "
        "(name_key VARCHAR(400) PRIMARY KEY, name VARCHAR(400) NOT NULL, password_hash VARCHAR(400) NOT NULL,"
        " sealed_password TEXT)",
        "CREATE TABLE wsh_grants "
        "(name_key VARCHAR(400) NOT NULL REFERENCES wsh_users (name_key) ON DELETE CASCADE,"
        " folder_key VARCHAR(400) NOT NULL, folder VARCHAR(400), role VARCHAR(40) NOT NULL,"
        " PRIMARY KEY (name_key, folder_key))",
    ],
]
_SELECT = (
    "SELECT u.name, u.password_hash, u.sealed_password, g.role, g.folder "
    "FROM wsh_users u LEFT JOIN wsh_grants g ON g.name_key = u.name_key"
)


@dataclass(frozen=True)
class Grant:
    role: Role
    folder: str | None = None
    """None stands for every folder, also those made later."""

    def covers(self, folder: str | None) -> bool:
        return self.folder is None or _folder_key(self.folder) == _folder_key(folder)


@dataclass(frozen=True)
class User:
    name: str
    grants: tuple[Grant, ...]
    password_hash: str = field(repr=False)
    sealed_password: str | None = field(default=None, repr=False)
    """The password, encrypted, of a user who may send it hashed or as a digest."""
    entry: str = ""
    """The distinguished name of a user of the LDAP directory, who has no hash."""

    def may(self, role: Role, folder: str | None) -> bool:
        """Whether the user has this role or a higher one in the folder. None asks about all folders at once."""
        for grant in self.grants:  # noqa: SIM110 - each protected call asks, and any() takes twice as long
            if grant.covers(folder) and grant.role.includes(role):
                return True
        return False


def _folder_key(folder: str | None) -> str:
    return "/" if folder is None else folder.casefold()  # No directory is named "/".


class Users:
    def __init__(self, database: Database) -> None:
        self.database = database

    @classmethod
    async def open(cls, project: Project) -> Self:
        return cls(await open_migrated(project, PART, COMPONENT, MIGRATIONS))

    async def close(self) -> None:
        await self.database.close()

    async def all(self) -> list[User]:
        return await self._read("")

    async def get(self, name: str) -> User | None:
        return next(iter(await self._read("WHERE u.name_key = ?", name.casefold())), None)

    async def find(self, name: str) -> User:
        """Raises UsageError."""
        if (user := await self.get(name)) is None:
            raise UsageError(unknown("user", name, [each.name for each in await self.all()]))
        return user

    async def add(self, user: User) -> User:
        sql = bind(
            "INSERT INTO wsh_users (name_key, name, password_hash, sealed_password) VALUES (?, ?, ?, ?)"
        )
        try:
            async with self._transaction():
                await self.database.execute(
                    sql, user.name.casefold(), user.name, user.password_hash, user.sealed_password
                )
                await self._write_grants(user.name, user.grants)
        except DuplicateKeyError:
            raise UsageError(
                f"user '{user.name}' exists; change it with `wsh user password` or `wsh user grant`"
            ) from None
        return await self.find(user.name)

    async def set_password_hash(
        self, name: str, password_hash: str, sealed_password: str | None = None
    ) -> User:
        sql = bind("UPDATE wsh_users SET password_hash = ?, sealed_password = ? WHERE name_key = ?")
        await self.database.execute(sql, password_hash, sealed_password, name.casefold())
        return await self.find(name)

    async def grant(self, name: str, grants: Sequence[Grant]) -> User:
        """Each replaces the role that the user had been given for its folder."""
        await self.find(name)
        async with self._transaction():
            await self._write_grants(name, grants)
        return await self.find(name)

    async def revoke(self, name: str, folders: Sequence[str]) -> User:
        """Takes away the roles given for these folders or, with none named, every role."""
        user = await self.find(name)
        held = [grant.folder for grant in user.grants]
        for folder in folders:
            if not any(grant.folder and grant.covers(folder) for grant in user.grants):
                raise UsageError(
                    f"user '{user.name}' has no role of its own in folder '{folder}'; to narrow a role in "
                    "all folders, revoke with no --folder and grant the folders to keep"
                )
        async with self._transaction():
            for each in folders or held:
                await self._delete_grant(name, each)
        return await self.find(name)

    async def remove(self, name: str) -> User:
        user = await self.find(name)
        await self.database.execute(bind("DELETE FROM wsh_users WHERE name_key = ?"), name.casefold())
        return user

    async def _read(self, where: str, *values: str) -> list[User]:
        sql = bind(f"{_SELECT} {where} ORDER BY u.name_key, g.folder_key")
        rows = await self.database.fetch(sql, *values)
        return [
            User(name, tuple(Grant(Role(role), folder) for *_, role, folder in own if role), *passwords)
            for (name, *passwords), own in groupby(rows, key=lambda row: row[:3])
        ]

    async def _write_grants(self, name: str, grants: Sequence[Grant]) -> None:
        sql = bind("INSERT INTO wsh_grants (name_key, folder_key, folder, role) VALUES (?, ?, ?, ?)")
        for grant in grants:
            await self._delete_grant(name, grant.folder)
            await self.database.execute(
                sql, name.casefold(), _folder_key(grant.folder), grant.folder, grant.role.value
            )

    async def _delete_grant(self, name: str, folder: str | None) -> None:
        sql = bind("DELETE FROM wsh_grants WHERE name_key = ? AND folder_key = ?")
        await self.database.execute(sql, name.casefold(), _folder_key(folder))

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[None]:
        await self.database.begin()
        try:
            yield
        except WshError:
            await self.database.rollback()
            raise
        await self.database.commit()
