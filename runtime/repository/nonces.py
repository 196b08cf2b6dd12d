"""The nonces of password digests, which every replica of the hub must refuse to take twice."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from runtime.contracts.database import Database, bind
from runtime.errors import DuplicateKeyError
from runtime.model.project import Project
from runtime.repository.store import open_migrated

_SWEEP_SECONDS = 10
_INSERT = "INSERT INTO wsh_nonces (nonce, kept_until) VALUES (?, ?)"

COMPONENT, PART = "nonces", "nonces.db"
MIGRATIONS: Sequence[Sequence[str]] = [
    [
        "CREATE TABLE wsh_nonces (nonce VARCHAR(64) PRIMARY KEY, kept_until DOUBLE PRECISION NOT NULL)",
        "CREATE INDEX IF NOT EXISTS wsh_nonces_kept_until ON wsh_nonces (kept_until)",
    ],
]


class NonceStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._swept_at = float("-inf")

    @classmethod
    async def open(cls, project: Project) -> Self:
        return cls(await open_migrated(project, PART, COMPONENT, MIGRATIONS))

    async def close(self) -> None:
        await self._database.close()

    async def claim(self, nonces: Sequence[str], kept_until: float, now: float) -> list[bool]:
        """Whether this is the first use of each. If it is of all, they take one write."""
        if now - self._swept_at >= _SWEEP_SECONDS:
            await self._database.execute(bind("DELETE FROM wsh_nonces WHERE kept_until < ?"), now)
            self._swept_at = now
        if len(nonces) > 1:
            # In order, so that two replicas cannot each wait for a nonce that the other holds.
            values = [value for each in sorted(nonces) for value in (each, kept_until)]
            with suppress(DuplicateKeyError):
                await self._database.execute(bind(_INSERT + ", (?, ?)" * (len(nonces) - 1)), *values)
                return [True] * len(nonces)
        sql = bind(f"{_INSERT} ON CONFLICT DO NOTHING")
        return [await self._database.execute(sql, each, kept_until) == 1 for each in nonces]
