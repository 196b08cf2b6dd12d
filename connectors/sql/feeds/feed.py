"""What the two table feeds share: a connection for each subscription, and the payload's format."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from connectors.sql.feeds.log_tail import LogTail
from connectors.sql.feeds.payloads import Detail, RowDecoder
from connectors.sql.feeds.polling import (
    CursorPolling,
    TransactionPolling,
    autoincrements,
    require_transaction_column,
)
from connectors.sql.feeds.subscription import PARTITION, TableSubscription, Tail
from connectors.sql.feeds.texts import POSTGRES_SETTINGS
from connectors.sql.postgres_catalog import PostgresTable
from connectors.sql.table_names import split_table_name
from runtime.contracts.database import PARAM, Database, DatabaseConnector, TableInfo
from runtime.contracts.resource import Session
from runtime.contracts.rows import Batch
from runtime.contracts.sources import Chunk, Feed, Share, Subscription, Unreadable
from runtime.errors import WshError
from runtime.model.types import DataType

if TYPE_CHECKING:
    from connectors.sql.feeds.steps import ChangeSource, PollingSource


class TableFeed(Feed):
    has_transactions = True

    def __init__(
        self,
        prefix: str,
        connection: str,
        table: str,
        columns: Sequence[tuple[str, DataType]],
        details: Sequence[Detail] = (),
    ) -> None:
        self._connection = connection
        self._table = table
        self._name = f"{prefix}:{'.'.join(filter(None, split_table_name(table)))}".casefold()
        self._columns = columns
        self._details = details
        self._wanted = [name for name, _ in columns]

    async def open(self, session: Session) -> None:
        self._session = session
        self._decoder = RowDecoder(self._columns, self._details, session.settings)

    @property
    def names(self) -> list[str]:
        return [self._name]

    async def subscribe(self, name: str, positions: Mapping[str, str], share: Share) -> Subscription:
        session, position = self._session, positions.get(PARTITION, "")
        connector = session.connector(self._connection)
        assert isinstance(connector, DatabaseConnector)
        database = await connector.connect(session.root, session.settings.time_zone)
        try:
            table = await database.describe(self._table)
            if isinstance(table, PostgresTable):
                await database.execute(POSTGRES_SETTINGS)
            if table.name in session.written_tables(self._connection):
                raise WshError(
                    f"the stream writes to {table.name} and would read its own rows without end; write to another table"
                )
            return TableSubscription(await self._follow(database, table, position), position)
        except BaseException:
            await database.close()
            raise

    def decode(self, chunk: Chunk, first_origin: int) -> tuple[Batch, Unreadable]:
        return self._decoder.decode(chunk.payloads, first_origin)

    @abstractmethod
    async def _follow(self, database: Database, table: TableInfo, position: str) -> Tail: ...


class ChangeFeed(TableFeed):
    def __init__(self, step: "ChangeSource", connection: str, details: Sequence[Detail]) -> None:
        super().__init__("changes", connection, step.changes, step.read_columns(), details)
        self._step = step

    async def _follow(self, database: Database, table: TableInfo, position: str) -> Tail:
        assert isinstance(table, PostgresTable)
        session = self._session
        [(home,)] = await database.fetch("SELECT current_database()::text")
        digest = hashlib.sha256(repr((session.project_name, session.id, home, table.name)).encode())
        slot = (
            self._step.slot
            or f"{re.sub('[^a-z0-9]', '_', table.relation.lower())[:40]}_{digest.hexdigest()[:12]}"
        )
        tail = LogTail(
            database, table, self._wanted, f"wsh_{slot}", position, self._step.on_truncate == "ignore"
        )
        await tail.check()
        session.log.info(
            "reading changes" if position else "taking a snapshot once open transactions end",
            slot=tail.slot.name,
        )
        return tail


class PollingFeed(TableFeed):
    def __init__(self, step: "PollingSource", connection: str) -> None:
        super().__init__("poll", connection, step.poll, step.read_columns())
        self._step = step

    async def _follow(self, database: Database, table: TableInfo, position: str) -> Tail:
        step, log = self._step, self._session.log
        cursor, every = step.cursor or table.primary_key, step.every
        if step.may_miss_rows:
            log.warning(
                "polling by cursor alone: a row that commits out of order is missed", table=table.name
            )
        elif isinstance(table, PostgresTable):
            kinds = await database.fetch(f"SELECT relkind::text FROM pg_class WHERE oid = {PARAM}", table.oid)
            if kinds[0][0] not in "rp":
                raise WshError(
                    f"{table.name} is a view or a foreign table, with no transaction ids; poll a table"
                )
            if step.transaction_column:
                await require_transaction_column(database, table, step.transaction_column)
            return TransactionPolling(
                database, table, self._wanted, position, every, cursor, step.transaction_column, log
            )
        elif database.dialect != "sqlite":
            raise WshError(
                f"polling {table.name} could miss rows: only postgresql: and sqlite: connections tell the order of"
                " commits; use one of those, or set `may_miss_rows: true`"
            )
        elif tuple(
            table.column(name).name for name in cursor
        ) != table.primary_key or not await autoincrements(database, table):
            raise WshError(
                f"polling {table.name} could miss rows: in SQLite only an INTEGER PRIMARY KEY AUTOINCREMENT is sure"
                " to rise with each commit; make such a key the `cursor`, or set `may_miss_rows: true`"
            )
        return CursorPolling(
            database, table, self._wanted, position, every, cursor, counted=not step.may_miss_rows
        )
