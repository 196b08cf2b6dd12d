"""Writes rows to a table, each as its row type says."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from connectors.sql.dbapi_tables import CatalogTable
from connectors.sql.tables import SqlTable
from connectors.sql.user_sql import UserSql
from runtime.contracts.changes import Action, Edits, RowStatement
from runtime.contracts.database import PARAM, Database, TableColumn, TableInfo
from runtime.contracts.resource import Session
from runtime.contracts.rows import Batch
from runtime.contracts.targets import Writer
from runtime.errors import WshError
from runtime.expressions.casts import cast
from runtime.expressions.scope import Mistake
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Apply, Operation, Term
from runtime.model.names import Names
from runtime.model.types import ANY

Actions = Action | Mapping[int, Action | None]

BY_ROW_TYPE: Mapping[int, Action | None] = {0: Action.INSERT, 1: Action.UPDATE, 2: Action.DELETE}
"""What each DD_* flag does. None leaves the row out."""


def stored_as(value: Term, column: TableColumn, settings: Settings) -> Term:
    """What the driver is given for `value`. Raises Mistake."""
    value = cast(value, column.type, settings)
    return Apply(Operation("encode", column.encode), (value,), ANY) if column.encode else value


@dataclass(frozen=True)
class Load:
    """What a writer does before its first row and after its last."""

    pre_sql: UserSql
    post_sql: UserSql
    truncate: bool
    writers: Callable[[], Iterable[Writer]]
    """All of the session's."""


class TableWriter(Writer):
    """A row holds `names`, then the other ports that `update_sql` reads, then a row type if it needs one."""

    connection: str
    table: TableInfo
    _database: Database
    _settings: Settings

    def __init__(
        self,
        connection: str,
        table: str,
        names: Sequence[str],
        *,
        actions: Actions = Action.INSERT,
        key: Sequence[str] = (),
        update_sql: UserSql | None = None,
        load: Load | None = None,
    ) -> None:
        """`actions` is one for every row, or one for each row type. `key` defaults to the primary key."""
        self.connection = connection
        self._table_name = table
        self._names = names
        self.actions = actions
        self._key = key
        self._update_sql = update_sql
        self._load = load
        self._truncated = False
        self._columns: list[TableColumn] = []
        self._edits: Edits | None = None
        self._keyless = ""
        """Why rows cannot be found by key, if they cannot."""
        ports = Names((name, None) for name in (*names, *(update_sql.ports if update_sql else ())))
        self.ports = list(ports)
        """What a row holds before its row type."""

    async def open(self, session: Session) -> None:
        self._settings = session.settings
        self._database = await session.database(self.connection)
        self.table = await self._database.describe(self._table_name)
        if isinstance(self.table, CatalogTable) and self.table.unwritable:
            raise WshError(f"table {self.table.name} cannot be written: {self.table.unwritable}")
        self._columns = [self.table.column(name) for name in self._names]
        self._edits = self._plan_edits()
        if isinstance(self.actions, Action):
            self._require_columns({self.actions})

    @property
    def column_names(self) -> list[str]:
        """As the table spells them, in the order of a row. Read after `open`."""
        return [column.name for column in self._columns]

    def conform(self, values: list[Term]) -> list[Term]:
        stored = []
        for value, column in zip(values, self._columns, strict=False):
            try:
                stored.append(stored_as(value, column, self._settings))
            except Mistake as mistake:
                raise Mistake(f"column {column.name} of {self.table.name}: {mistake}") from None
        return [*stored, *values[len(stored) :]]

    async def before_load(self) -> None:
        load = self._load
        if load is None or self._truncated:
            return
        await load.pre_sql.run(self._database)
        if load.truncate:
            self._truncated = True
            for other in load.writers():
                if isinstance(other, TableWriter) and other.empties_a_child_of(self.table):
                    await other.before_load()
            # TRUNCATE would lock readers out until the commit, and is refused where foreign keys point here.
            await self._database.execute(f"DELETE FROM {self.table.name}")

    def empties_a_child_of(self, parent: TableInfo) -> bool:
        return bool(self._load and self._load.truncate) and parent.name in self.table.references

    async def after_load(self) -> None:
        if self._load:
            await self._load.post_sql.run(self._database)

    async def write(self, batch: Batch) -> int:
        actions, width = self.actions, len(self.ports)
        if actions is Action.INSERT and width == len(self._columns):
            await self._database.insert(self.table, self._columns, batch.rows)
            return len(batch)
        if isinstance(actions, Action):
            changes = [(actions, row) for row in batch.rows]
        else:
            otherwise = actions[0]
            changes = [
                (action, row[:width])
                for row in batch.rows
                if (action := actions.get(row[width], otherwise)) is not None
            ]
        self._require_columns({action for action, _ in changes})
        assert self._edits
        return await self._database.change(self.table, self._edits, changes)

    def _require_columns(self, actions: set[Action]) -> None:
        inserts = actions & {Action.INSERT, Action.UPSERT}
        if inserts and isinstance(self.table, SqlTable):
            written = self.column_names
            if missing := [name for name in self.table.required if name not in written]:
                raise WshError(
                    f"no row can be inserted into {self.table.name} without {', '.join(missing)}"
                    " (NOT NULL, with no default); add that to `columns`, or give it a default"
                )
        by_key = {Action.DELETE} if self._update_sql else {Action.DELETE, Action.UPDATE, Action.UPSERT}
        if self._keyless and actions & by_key:
            raise WshError(f"rows of {self.table.name} cannot be updated or deleted: {self._keyless}")

    def _plan_edits(self) -> Edits:
        names = tuple(self.column_names)
        wanted = [self.table.column(name).name for name in self._key or self.table.primary_key]
        if not wanted:
            self._keyless = "it has no primary key; name the columns that identify a row under `key`"
        elif missing := [name for name in wanted if name not in names]:
            self._keyless = f"its key column {missing[0]} is not written; add it to `columns`, or set `key`"
        key = () if self._keyless else tuple(map(names.index, wanted))
        assigned = tuple(index for index in range(len(names)) if index not in key) or key

        def equations(indexes: Sequence[int], separator: str) -> str:
            return separator.join(f"{self._database.quote(names[index])} = {PARAM}" for index in indexes)

        table, where = self.table.name, equations(key, " AND ")
        update = [
            RowStatement(f"UPDATE {table} SET {equations(assigned, ', ')} WHERE {where}", assigned + key)
        ]
        if self._update_sql:
            indexes = Names((port, index) for index, port in enumerate(self.ports))
            update = [
                RowStatement(sql, tuple(indexes[port] for port in ports))
                for sql, ports in self._update_sql.templates(self._database)
            ]
        delete = RowStatement(f"DELETE FROM {table} WHERE {where}", key)
        return Edits(names, key, tuple(update), delete, overridden=bool(self._update_sql))
