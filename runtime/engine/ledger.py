"""The `wsh_*` tables, which commit together with a session's rows."""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from runtime.contracts.database import Database, TableInfo, bind
from runtime.contracts.rows import Row
from runtime.contracts.sources import Envelope
from runtime.contracts.targets import Rename
from runtime.engine import state_format
from runtime.errors import DuplicateKeyError, PositionMovedError
from runtime.repository.migrations import migrate

_KEYS_A_STATEMENT = 500


class Reject(NamedTuple):
    source: str
    position: str
    error: str
    message: bytes
    envelope: Envelope


class StoredReject(NamedTuple):
    id: str
    stream: str
    workflow: str
    source: str
    position: str
    error: str
    message: bytes
    envelope: Envelope
    rejected_at: str


def _migrations() -> list[list[str]]:
    """A key has at most 768 characters, for MySQL. What may be empty may be NULL, for Oracle."""
    stream = "project VARCHAR(100) NOT NULL, stream VARCHAR(400) NOT NULL"
    return [
        [
            "CREATE TABLE wsh_leases (name VARCHAR(700) PRIMARY KEY, epoch BIGINT NOT NULL, beat BIGINT NOT NULL)",
            f"CREATE TABLE wsh_positions ({stream}, source VARCHAR(400) NOT NULL, part VARCHAR(400),"
            " place TEXT, targets TEXT, digest VARCHAR(32) NOT NULL, PRIMARY KEY (project, stream, digest))",
            f"CREATE TABLE wsh_rejects (id VARCHAR(32) PRIMARY KEY, {stream}, workflow VARCHAR(400) NOT NULL,"
            " source VARCHAR(400), place TEXT, error TEXT,"
            " message BLOB, envelope TEXT NOT NULL, rejected_at VARCHAR(32) NOT NULL,"
            " ordinal INTEGER NOT NULL)",
            f"CREATE TABLE wsh_seen ({stream}, digest VARCHAR(32) NOT NULL, seen_at BIGINT NOT NULL,"
            " PRIMARY KEY (project, stream, digest))",
            f"CREATE TABLE wsh_answers ({stream}, digest VARCHAR(32) NOT NULL, entry TEXT NOT NULL,"
            " seen_at BIGINT NOT NULL, PRIMARY KEY (project, stream, digest))",
            f"CREATE TABLE wsh_outbox ({stream}, target VARCHAR(200) NOT NULL, parcel BIGINT NOT NULL,"
            " series VARCHAR(32) NOT NULL, messages BLOB NOT NULL,"
            " PRIMARY KEY (project, stream, target, parcel))",
            f"CREATE TABLE wsh_renames ({stream}, staged TEXT NOT NULL, destination TEXT NOT NULL)",
            f"CREATE TABLE wsh_state ({stream}, name VARCHAR(200) NOT NULL, digest VARCHAR(32) NOT NULL,"
            " entry TEXT NOT NULL, PRIMARY KEY (project, stream, name, digest))",
        ]
    ]


COMPONENT = "ledger"
MIGRATIONS = _migrations()


class Ledger:
    """One session's part of the tables."""

    def __init__(self, database: Database, project: str, stream: str) -> None:
        self.database = database
        self.key = project, stream
        self._tables: dict[str, TableInfo] = {}

    async def create(self) -> None:
        await migrate(self.database, COMPONENT, MIGRATIONS)

    async def _run(self, sql: str, *values: object) -> int:
        return await self.database.execute(bind(sql), *values)

    async def add_lease(self, name: str) -> None:
        """Outside a transaction."""
        if not await self.database.fetch(bind("SELECT 1 FROM wsh_leases WHERE name = ?"), name):
            with suppress(DuplicateKeyError):
                await self._run("INSERT INTO wsh_leases VALUES (?, 0, 0)", name)

    async def lease(self, name: str) -> tuple[int, int]:
        """Its epoch, and a number that rises while its holder works."""
        [(epoch, beat)] = await self.database.fetch(
            bind("SELECT epoch, beat FROM wsh_leases WHERE name = ?"), name
        )
        return epoch, beat

    async def count_leases(self, names: list[str]) -> int:
        sql = f"SELECT COUNT(*) FROM wsh_leases WHERE name IN ({_marks(names)})"
        return int((await self.database.fetch(bind(sql), *names))[0][0])

    async def raise_epoch(self, name: str, epoch: int) -> bool:
        """Only if it is still `epoch`. The row stays locked until the transaction ends."""
        return (
            await self._run(
                "UPDATE wsh_leases SET epoch = epoch + 1 WHERE name = ? AND epoch = ?", name, epoch
            )
            > 0
        )

    async def beat(self, name: str, epoch: int) -> bool:
        """Only if it is still `epoch`. The row stays locked until the transaction ends."""
        return (
            await self._run("UPDATE wsh_leases SET beat = beat + 1 WHERE name = ? AND epoch = ?", name, epoch)
            > 0
        )

    async def positions(self, source: str) -> dict[str, str]:
        sql = "SELECT part, place FROM wsh_positions WHERE project = ? AND stream = ? AND source = ?"
        return {row[0] or "": row[1] or "" for row in await self.database.fetch(bind(sql), *self.key, source)}

    async def store_positions(
        self,
        source: str,
        targets: Iterable[str],
        positions: Mapping[str, str],
        expected: Mapping[str, str] | None,
    ) -> None:
        """Raises PositionMovedError unless each of these partitions is still where `expected` has it."""
        tables = "\n".join(sorted(targets))
        update = "UPDATE wsh_positions SET place = ?, targets = ?"
        update += " WHERE project = ? AND stream = ? AND digest = ?"
        insert = "INSERT INTO wsh_positions (place, targets, project, stream, digest, source, part)"
        insert += " VALUES (?, ?, ?, ?, ?, ?, ?)"
        rules = self.database.rules
        for partition, position in sorted(positions.items()):
            values = position, tables, *self.key, _partition_digest(source, partition)
            stored = 0
            if expected is None:
                stored = await self._run(update, *values) or await self._run(
                    insert, *values, source, partition
                )
            elif rules.empty_is_null and expected.get(partition) == "":
                stored = await self._run(f"{update} AND place IS NULL", *values)
            elif partition in expected:
                unmoved = rules.same_long_text.format("place")
                stored = await self._run(f"{update} AND {unmoved}", *values, expected[partition])
            else:
                with suppress(DuplicateKeyError):
                    stored = await self._run(insert, *values, source, partition)
            if not stored:
                raise PositionMovedError(f"another worker has moved partition {partition} of {source}")

    async def streams_between(self, source: str, targets: Iterable[str]) -> list[tuple[str, str]]:
        """The project and id of each stream that has loaded `source` into any of `targets`."""
        sql = "SELECT project, stream, targets FROM wsh_positions WHERE source = ?"
        tables = set(targets)
        rows = await self.database.fetch(bind(sql), source)
        return sorted(
            {
                (project, stream)
                for project, stream, theirs in rows
                if tables & set((theirs or "").split("\n"))
            }
        )

    async def adopt(self, other: tuple[str, str]) -> None:
        for table in ("wsh_positions", "wsh_rejects", "wsh_renames", "wsh_state", "wsh_seen", "wsh_outbox"):
            await self._run(
                f"UPDATE {table} SET project = ?, stream = ? WHERE project = ? AND stream = ?",
                *self.key,
                *other,
            )

    async def forget_positions(self, source: str) -> None:
        await self._run(
            "DELETE FROM wsh_positions WHERE project = ? AND stream = ? AND source = ?", *self.key, source
        )

    async def store_rejects(self, workflow: str, rejects: list[Reject]) -> None:
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        rows = [
            (
                *(
                    uuid.uuid4().hex,
                    *self.key,
                    workflow,
                    each.source,
                    storable(each.position),
                    storable(each.error),
                ),
                *(each.message, state_format.encode(each.envelope), now, ordinal),
            )
            for ordinal, each in enumerate(rejects)
        ]
        await self._insert("wsh_rejects", rows)

    async def rejects(self, limit: int, id_prefix: str = "") -> list[StoredReject]:
        """Oldest first."""
        if not await self.database.has_table("wsh_rejects"):
            return []
        sql = (
            "SELECT id, stream, workflow, source, place, error, message, envelope, rejected_at FROM wsh_rejects"
            " WHERE project = ? AND stream = ? AND id >= ? AND id < ? ORDER BY rejected_at, ordinal"
        )
        sql = self.database.rules.limited(sql, limit)
        rows = await self.database.fetch(bind(sql), *self.key, id_prefix or "0", id_prefix + "g")
        return [
            StoredReject._make(
                (
                    *(text or "" for text in texts),
                    message or b"",
                    Envelope(*state_format.decode(envelope)),
                    at,
                )
            )
            for *texts, message, envelope, at in rows
        ]

    async def lock_reject(self, id_: str) -> bool:
        return await self._run("UPDATE wsh_rejects SET ordinal = ordinal WHERE id = ?", id_) > 0

    async def forget_reject(self, id_: str) -> None:
        await self._run("DELETE FROM wsh_rejects WHERE id = ?", id_)

    async def seen(self, digests: list[str]) -> set[str]:
        found: set[str] = set()
        for part in _parts(digests):
            sql = (
                f"SELECT digest FROM wsh_seen WHERE project = ? AND stream = ? AND digest IN ({_marks(part)})"
            )
            found.update(row[0] for row in await self.database.fetch(bind(sql), *self.key, *part))
        return found

    async def store_seen(self, digests: Iterable[str], now: int) -> None:
        await self._insert("wsh_seen", [(*self.key, digest, now) for digest in digests])

    async def forget_seen(self, before: int) -> None:
        await self._run(
            "DELETE FROM wsh_seen WHERE project = ? AND stream = ? AND seen_at < ?", *self.key, before
        )

    async def answer(self, digest: str) -> Any:
        sql = "SELECT entry FROM wsh_answers WHERE project = ? AND stream = ? AND digest = ?"
        rows = await self.database.fetch(bind(sql), *self.key, digest)
        return state_format.decode(rows[0][0]) if rows else None

    async def store_answer(self, digest: str, answer: Any, now: int) -> None:
        await self._insert("wsh_answers", [(*self.key, digest, state_format.encode(answer), now)])

    async def forget_answers(self, before: int) -> None:
        await self._run(
            "DELETE FROM wsh_answers WHERE project = ? AND stream = ? AND seen_at < ?", *self.key, before
        )

    async def store_parcel(self, target: str, series: str, number: int, messages: bytes) -> None:
        await self._insert("wsh_outbox", [(*self.key, target.casefold(), number, series, messages)])

    async def parcels(self, target: str) -> list[Row]:
        """The oldest few: series, number and messages."""
        sql = (
            "SELECT series, parcel, messages FROM wsh_outbox WHERE project = ? AND stream = ? AND target = ?"
            " ORDER BY parcel"
        )
        return await self.database.fetch(
            bind(self.database.rules.limited(sql, 8)), *self.key, target.casefold()
        )

    async def forget_parcels(self, target: str, last: int) -> None:
        sql = "DELETE FROM wsh_outbox WHERE project = ? AND stream = ? AND target = ? AND parcel <= ?"
        await self._run(sql, *self.key, target.casefold(), last)

    async def parcel_targets(self) -> set[str]:
        sql = "SELECT DISTINCT target FROM wsh_outbox WHERE project = ? AND stream = ?"
        return {row[0] for row in await self.database.fetch(bind(sql), *self.key)}

    async def mark(self, name: str, value: Any) -> None:
        """Saves the state `{"": value}`. Raises DuplicateKeyError if another transaction has."""
        await self._insert(
            "wsh_state", [(*self.key, name, state_format.digest(""), state_format.encode(("", value)))]
        )

    async def forget_state(self, name: str) -> None:
        await self._run(
            "DELETE FROM wsh_state WHERE project = ? AND stream = ? AND name = ?", *self.key, name
        )

    async def load_state(self, name: str) -> dict[Any, Any]:
        sql = "SELECT entry FROM wsh_state WHERE project = ? AND stream = ? AND name = ?"
        return dict(
            state_format.decode(row[0]) for row in await self.database.fetch(bind(sql), *self.key, name)
        )

    async def save_state(self, name: str, changed: Mapping[Any, Any], removed: Iterable[Any] = ()) -> None:
        rows = [
            (*self.key, name, state_format.digest(key), state_format.encode((key, value)))
            for key, value in changed.items()
        ]
        digests = [*(row[3] for row in rows), *map(state_format.digest, removed)]
        for part in _parts(digests):
            sql = f"DELETE FROM wsh_state WHERE project = ? AND stream = ? AND name = ? AND digest IN ({_marks(part)})"
            await self._run(sql, *self.key, name, *part)
        await self._insert("wsh_state", rows)

    async def _insert(self, name: str, rows: list[Row]) -> None:
        if not rows:
            return
        if name not in self._tables:
            self._tables[name] = await self.database.describe(name)
        table = self._tables[name]
        await self.database.insert(table, table.columns[: len(rows[0])], rows)

    async def renames(self) -> list[Rename]:
        sql = "SELECT staged, destination FROM wsh_renames WHERE project = ? AND stream = ?"
        return [Rename(Path(row[0]), Path(row[1])) for row in await self.database.fetch(bind(sql), *self.key)]

    async def store_rename(self, rename: Rename) -> None:
        await self._run(
            "INSERT INTO wsh_renames VALUES (?, ?, ?, ?)", *self.key, str(rename.staged), str(rename.final)
        )

    async def forget_rename(self, rename: Rename) -> None:
        await self._run(
            f"DELETE FROM wsh_renames WHERE {self.database.rules.same_long_text.format('staged')}",
            str(rename.staged),
        )


@lru_cache(maxsize=1024)
def _partition_digest(source: str, partition: str) -> str:
    return state_format.digest((source, partition))


def _parts(values: list[str]) -> list[list[str]]:
    return [values[start : start + _KEYS_A_STATEMENT] for start in range(0, len(values), _KEYS_A_STATEMENT)]


def _marks(values: list[str]) -> str:
    return ", ".join("?" * len(values))


def storable(text: str) -> str:
    """An error may quote the very characters that the database refused."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
