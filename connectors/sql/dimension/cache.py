"""A dimension table mirrored in memory."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from datetime import datetime, time
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from connectors.sql.dimension.loading import ColumnLoader
from connectors.sql.dimension.overflow import BoundedVersions
from connectors.sql.dimension.stored import as_stored, server_roundings
from connectors.sql.dimension.versions import (
    CURRENT,
    END,
    NUMBER,
    START,
    SURROGATE,
    VALUES,
    Outcome,
    Shape,
)
from connectors.sql.dimension.writer import VersionWriter
from runtime.contracts.database import Database, TableColumn, TableInfo
from runtime.contracts.resource import Session, SharedState
from runtime.contracts.rows import BATCH_ROWS, Row
from runtime.engine.graph import Node
from runtime.errors import RowError, WshError
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Column, Term
from runtime.model.types import ANY, BIGINT, DATETIME, STRING, DataType, Kind

if TYPE_CHECKING:
    from connectors.sql.dimension.sieve import Sifted

_ABSENT = TableColumn("", ANY)


@dataclass(frozen=True)
class Layout:
    connection: str
    table: str
    columns: Sequence[str | None]
    """The table's column for each place in a version."""
    given: Sequence[DataType]
    """The types of the ports for the key and the columns of type 2, 1 and 3."""
    flags: Sequence[str] | None
    open_end: datetime | None
    started: datetime


@dataclass(frozen=True)
class Intake:
    """What a dimension step takes from each row."""

    node: Node
    """The one that applies the row."""
    given: Sequence[Column]
    time: Term | None
    retires: Term | None
    writer: VersionWriter


class DimensionCache(SharedState):
    intake: Intake | None = None
    """Set in a batch, until the first load."""
    _database: Database
    _table: TableInfo
    _versions: BoundedVersions
    _yes: object
    _no: object

    def __init__(self, step: str, layout: Layout, shape: Shape, memory: int) -> None:
        self._memory = memory
        self.step = step
        self.layout = layout
        self._shape = shape
        self._closing = AsyncExitStack()
        self._present = itemgetter(*(index for index, name in enumerate(layout.columns) if name))

    async def open(self, session: Session) -> None:
        self._database = await session.database(self.layout.connection)
        self._table = await self._database.describe(self.layout.table)
        self._columns = [self._table.column(name) if name else _ABSENT for name in self.layout.columns]
        self._zone = session.settings.time_zone
        self._versions = BoundedVersions(self.step, self._shape, session.journal, self._check, self._memory)
        self._session = session
        roundings = await server_roundings(self._database, self._table)
        self._rounded = set(roundings)
        strict = Settings(time_zone=self._zone)
        given, keys = self._columns[VALUES : VALUES + len(self.layout.given)], self._shape.keys
        flag = self._columns[CURRENT]
        flags = self.layout.flags or (("Y", "N") if flag.type.kind is Kind.STRING else ("1", "0"))
        try:
            self._require_types()
            read = [
                replace(each, type=BIGINT) if index in (SURROGATE, NUMBER) else each
                for index, each in enumerate(self._columns)
            ]
            self._loaders = [ColumnLoader(each, roundings, strict) for each in read]
            self._values = as_stored(given, self.layout.given, roundings, session.settings)
            self._key = as_stored(given[:keys], self.layout.given[:keys], roundings, session.settings)
            self._yes, self._no = as_stored([flag, flag], [STRING] * 2, roundings, strict)(tuple(flags))
        except WshError as error:
            raise WshError(f"{self.step}: table {self._table.name}: {error}") from None
        self._round_time = next(
            (roundings[each.name] for each in self._time_columns() if each.name in roundings), None
        )
        self._open_end = self.layout.open_end
        if self._open_end and (rounding := roundings.get(self._columns[END].name)):
            self._open_end = rounding(self._open_end)
        self._keeps_days = any(map(_refuses_time_of_day, self._time_columns()))
        self._started = self._clock_time(self.layout.started)
        self._encoded = [(index, each) for index, each in enumerate(self._columns) if each.encode]

    async def close(self) -> None:
        await self._closing.aclose()

    def _time_columns(self) -> list[TableColumn]:
        changed_at = self._columns[VALUES + len(self.layout.given) + 1 :: 2]
        return [
            each for each in (self._columns[START], self._columns[END], *changed_at) if each is not _ABSENT
        ]

    def _require_types(self) -> None:
        counters = [
            (each, BIGINT)
            for each in (self._columns[SURROGATE], self._columns[NUMBER])
            if each is not _ABSENT
        ]
        for column, wanted in (*counters, *((each, DATETIME) for each in self._time_columns())):
            if column.type.kind is not wanted.kind and not (wanted.is_number and column.type.is_number):
                needed = "an integer" if wanted.is_number else "a timestamp or a date"
                raise WshError(f"column {column.name} holds {column.type}; declare it as {needed}")

    @property
    def lease(self) -> str:
        return f"table:{self._table.name}"

    def mirrors(self, table: str) -> bool:
        return table == self._table.name

    async def load(self) -> None:
        names = ", ".join(self._database.quote(each.name) if each.name else "NULL" for each in self._columns)
        sifted = await self._sift()
        highest = [sifted.highest] if sifted else []
        self._versions.clear()
        try:
            for part in sifted.versions if sifted else [self._table.name]:
                query = self._database.stream(f"SELECT {names} FROM {part}", size=BATCH_ROWS)
                async with aclosing(query) as batches:
                    async for rows in batches:
                        versions = self._read(rows)
                        highest.append(max(map(itemgetter(SURROGATE), versions)))
                        self._versions.add(versions, [each.shares for each in self._loaders])
            self._versions.finish(max(highest, default=0))
        except RowError as error:
            raise WshError(
                f"{self.step}: table {self._table.name}: {error}; fix the table or the step"
            ) from None
        if self._versions.overflows:
            self._session.log.info("the dimension outgrows `memory`, which slows it", step=self.step)

    async def _sift(self) -> "Sifted | None":
        intake, self.intake = self.intake, None
        if intake is None or self._database.dialect != "postgres":
            return None
        from connectors.sql.dimension.comparison import Stored
        from connectors.sql.dimension.sieve import sift

        flags = self._yes, self._no
        stored = Stored(
            self._database,
            self._table,
            self._shape,
            self._columns,
            self._rounded,
            flags,
            self._open_end,
            self._started,
            self._zone,
        )
        return await sift(self._session, intake, stored, self._memory, self._closing)

    def _read(self, rows: list[Row]) -> list[Row]:
        """As versions."""
        columns = [
            loader.converted(values)
            for loader, values in zip(self._loaders, zip(*rows, strict=True), strict=True)
        ]
        if None in columns[SURROGATE]:
            raise RowError(f"{self._columns[SURROGATE].name} is NULL in a row")
        if self._open_end:
            columns[END] = [None if end == self._open_end else end for end in columns[END]]
        if self._columns[CURRENT] is not _ABSENT:
            meanings = {self._no: False, self._yes: True}
            try:
                columns[CURRENT] = [meanings[flag] for flag in columns[CURRENT]]
            except KeyError as error:
                raise RowError(
                    f"{self._columns[CURRENT].name} holds {error.args[0]!r}, but `current_values` are"
                    f" {self._yes!r} and {self._no!r}"
                ) from None
        elif self._shape.has_end:
            columns[CURRENT] = [end is None for end in columns[END]]
        return list(zip(*columns, strict=True))

    def apply(self, values: Row) -> Outcome:
        return self._versions.apply(self._values(values), self._now())

    def apply_at(self, values: Row, when: datetime | None) -> Outcome:
        return self._versions.apply(self._values(values), self._event_time(when))

    def retire(self, key: Row) -> Outcome:
        return self._versions.retire(self._key(key), self._now())

    def retire_at(self, key: Row, when: datetime | None) -> Outcome:
        return self._versions.retire(self._key(key), self._event_time(when))

    def _now(self) -> datetime:
        if self._shape.clock == "start":
            return self._started
        return self._clock_time(datetime.now(self._zone).replace(tzinfo=None))

    def _clock_time(self, now: datetime) -> datetime:
        return self._event_time(datetime.combine(now.date(), time.min) if self._keeps_days else now)

    def _event_time(self, when: datetime | None) -> datetime:
        if when is None:
            raise RowError("the effective time is NULL; give the row one")
        when = self._round_time(when) if self._round_time else when
        if self._open_end and when >= self._open_end:
            raise RowError(f"the effective time {when} is not before `open_end`; fix the row")
        return when

    def table_row(self, version: Row) -> Row:
        """The values of the columns that the table has."""
        row: Row = self._present(self._filled(version))
        return row

    def _filled(self, version: Row) -> Row:
        if version[CURRENT] is False:
            return (*version[:CURRENT], self._no, *version[NUMBER:])
        return (*version[:END], version[END] or self._open_end, self._yes, *version[NUMBER:])

    def _check(self, version: Row) -> None:
        row = self._filled(version)
        for index, column in self._encoded:
            if row[index] is not None and column.encode:
                try:
                    column.encode(row[index])
                except RowError as error:
                    raise RowError(f"{column.name}: {error}") from None


def _refuses_time_of_day(column: TableColumn) -> bool:
    encode: Callable[[Any], Any] = column.encode or str
    try:
        encode(datetime.max)
    except RowError:
        return True
    return False
