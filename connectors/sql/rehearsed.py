"""What stands in for a table, and for the SQL around a load, in a rehearsal."""

from connectors.sql.user_sql import UserSql, user_sql
from connectors.sql.writer import Actions, TableWriter
from runtime.contracts.changes import Action
from runtime.contracts.resource import Session
from runtime.contracts.rows import Row
from runtime.contracts.targets import Writer
from runtime.engine.builder import Builder
from runtime.engine.rehearsal import Rehearsal, RehearsedRows
from runtime.expressions.casts import cast
from runtime.expressions.terms import Term
from runtime.model.document import Text


def load_sql(build: Builder, step: str, option: str, text: Text | None) -> UserSql:
    if text is not None and build.plan.rehearsal:
        build.plan.rehearsal.skip(f"{step}: {option}")
        text = None
    return user_sql(build, text)


def table_or_file(build: Builder, step: str, writer: TableWriter, actions: Actions) -> Writer:
    rehearsal = build.plan.rehearsal
    return _RehearsedTable(rehearsal, step, writer, actions) if rehearsal else writer


class _RehearsedTable(RehearsedRows):
    """Reads the table's definition, so that values are rounded and checked as they would be."""

    def __init__(self, rehearsal: Rehearsal, step: str, real: TableWriter, actions: Actions) -> None:
        super().__init__(rehearsal, step, [])
        self._real = real
        self._actions = actions

    async def open(self, session: Session) -> None:
        self._settings = session.settings
        await self._real.open(session)
        self._header = [*self._real.column_names, "wsh_action"]
        await super().open(session)

    def conform(self, values: list[Term]) -> list[Term]:
        self._real.conform(values)  # For its refusals; its values are encoded for the driver.
        columns = [self._real.table.column(name) for name in self._real.column_names]
        stored = [
            cast(value, each.type, self._settings) for value, each in zip(values, columns, strict=False)
        ]
        return [*stored, *values[len(stored) :]]

    def shown(self, rows: list[Row]) -> list[Row]:
        actions, width, flag = self._actions, len(self._header) - 1, len(self._real.ports)
        return [
            (*row[:width], action.name.lower())
            for row in rows
            if (action := actions if isinstance(actions, Action) else actions.get(row[flag], actions[0]))
            is not None
        ]
