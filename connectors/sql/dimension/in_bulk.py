"""Applies a snapshot's changes in a few statements of PostgreSQL.

It knows only the plain rules, for one row of each key that is later than all the key's versions. If any row
needs more, versions.py takes them all, since surrogate keys are given in the order of the rows.
"""

from connectors.sql.dimension.cache import Intake
from connectors.sql.dimension.comparison import Comparison, Stored
from connectors.sql.dimension.temporary import create_temporary
from connectors.sql.dimension.versions import CURRENT, END, NUMBER, START, SURROGATE
from connectors.sql.postgres_catalog import PostgresTable
from connectors.sql.postgres_changes import keys_are_independent
from connectors.sql.pushdown.relation import Relation
from connectors.sql.pushdown.values import StaysError, Value, comparable
from runtime.model.types import Kind

_STEPS = "pg_temp.wsh_changes"


async def apply_in_bulk(
    intake: Intake, stored: Stored, relation: Relation, compared: Comparison, rows: str, highest: int
) -> int:
    """Gives the number of versions written. The caller undoes the work if this raises."""
    shape, table, database = stored.shape, stored.table, stored.database
    if shape.type3 or (shape.type2 and not (stored.column(END) or stored.column(CURRENT))):
        raise StaysError("it has type 3 columns, or no column that marks a current version")
    if not (isinstance(table, PostgresTable) and keys_are_independent(table, intake.writer.edits)):
        raise StaysError("its table's rows may bear on each other")
    if any(value.ragged for value in compared.given.values()):
        raise StaysError("equal decimals may differ in their places")
    bulk = _Bulk(intake, stored, relation, compared)
    await create_temporary(database, _STEPS, bulk.steps(rows))
    keys = ", ".join(compared.keys)
    ((unusual, repeats, closes, overwrites, adds, written),) = await database.fetch(
        f"SELECT bool_or(wsh_unusual OR num_nulls({keys}) > 0),"
        f" EXISTS (SELECT FROM {bulk.changes} GROUP BY {keys} HAVING count(*) > 1),"
        " bool_or(wsh_closes), bool_or(wsh_overwrites), bool_or(wsh_adds),"
        " sum(wsh_adds::integer + CASE WHEN wsh_overwrites THEN wsh_versions ELSE wsh_closes::integer END)"
        f" FROM {bulk.changes}"
    )
    if unusual or repeats:
        raise StaysError("a key repeats or holds NULL, or a row is late or does not fit the table as it is")
    await database.execute(f"ANALYZE {_STEPS} (wsh_closes, wsh_overwrites, wsh_former)")
    if overwrites:
        await database.execute(bulk.overwriting())
    if closes:
        await database.execute(bulk.closing())
    if adds:
        await database.execute(bulk.adding(highest))
    return int(written or 0)


class _Bulk:
    def __init__(self, intake: Intake, stored: Stored, relation: Relation, compared: Comparison) -> None:
        self._stored = stored
        self._compared = compared
        self._given = {place: compared.written(place, value) for place, value in compared.given.items()}
        self.changes = f"{_STEPS} {compared.alias}"
        self._dimension = f"{stored.table.name} d"
        started = Value(stored.database.constant(stored.started), Kind.DATETIME)
        self._time = relation.value(intake.time) if intake.time else started
        self._retires = f"{relation.value(intake.retires).condition} IS TRUE" if intake.retires else "false"

    def steps(self, rows: str) -> str:
        """What each row does to its key."""
        stored, compared, retires, alias = self._stored, self._compared, self._retires, self._compared.alias
        held = [stored.compared(place) for place in compared.key_places]
        moments = [stored.compared(place) for place in (START, END) if stored.column(place)]
        has_current = "wsh_former IS NOT NULL"
        return f"""
            SELECT wsh_n, {compared.read}, wsh_former, coalesce(closed, 0) + 1 AS wsh_versions,
                   coalesce(greatest(wsh_number, number), 0) + 1 AS wsh_number,
                   {has_current} AND ({retires} OR NOT wsh_same2) AS wsh_closes,
                   {has_current} AND NOT ({retires} OR wsh_same1) AS wsh_overwrites,
                   NOT ({retires} OR {has_current} AND wsh_same2) AS wsh_adds,
                   ({" OR ".join(self._unusual())}) IS TRUE AS wsh_unusual
            FROM {rows} {alias} LEFT JOIN (
                SELECT {", ".join(f"{sql} AS k{index}" for index, sql in enumerate(held))}, count(*) AS closed,
                       max({stored.column(NUMBER) or 0}) AS number,
                       max(greatest({", ".join(moments) or "NULL::timestamp"})) AS ended
                FROM {self._dimension} WHERE NOT {stored.is_current}
                    AND ({", ".join(held)}) IN (SELECT {", ".join(compared.keys)} FROM {rows} {alias})
                GROUP BY {", ".join(held)}
            ) past ON {" AND ".join(f"{key} = k{index}" for index, key in enumerate(compared.keys))}
        """

    def _unusual(self) -> list[str]:
        stored, compared = self._stored, self._compared
        time = comparable(stored.database, self._time)
        # At the very time of its key's last change, an event may reopen a version.
        tests = [
            f"{time} IS NULL",
            f"{time} {'<=' if stored.shape.clock == 'event' else '<'} greatest(wsh_start, ended)",
        ]
        tests += [f"{time} >= {stored.end_of_current}", "least(wsh_number, number) < 0"]
        tests += [compared.altered(place, value) for place, value in compared.given.items()]
        tests += [compared.altered(place, self._time) for place in (START, END) if stored.column(place)]
        # Whether a key that returns overwrites its past depends on which version ended last.
        return tests + ["wsh_former IS NULL AND closed > 0"] * bool(self._compared.overwritten)

    def overwriting(self) -> str:
        stored = self._stored
        values = {place: self._given[place] for place in self._compared.overwritten}
        if end := stored.open_end and stored.column(END):  # As the engine writes a version that has no end.
            both = f"({end}, {stored.end_of_current})"
            values[END] = f"CASE WHEN {stored.is_current} THEN coalesce{both} ELSE nullif{both} END"
        return self._update(values, f"wsh_overwrites AND {self._compared.same_key}")

    def closing(self) -> str:
        values = {END: self._time.sql, CURRENT: self._stored.flag(current=False)}
        return self._update(values, f"wsh_closes AND {self._stored.column(SURROGATE)} = wsh_former")

    def _update(self, values: dict[int, str], condition: str) -> str:
        settings = ", ".join(f"{name} = {sql}" for name, sql in self._named(values).items())
        return f"UPDATE {self._dimension} SET {settings} FROM {self.changes} WHERE {condition}"

    def adding(self, highest: int) -> str:
        stored = self._stored
        values = self._named(
            {
                SURROGATE: f"{stored.database.constant(highest)} + row_number() OVER (ORDER BY wsh_n)",
                START: self._time.sql,
                END: stored.end_of_current,
                CURRENT: stored.flag(current=True),
                NUMBER: "wsh_number",
                **self._given,
            }
        )
        return (
            f"INSERT INTO {stored.table.name} ({', '.join(values)}) OVERRIDING SYSTEM VALUE"
            f" SELECT {', '.join(values.values())} FROM {self.changes} WHERE wsh_adds ORDER BY wsh_n"
        )

    def _named(self, values: dict[int, str]) -> dict[str, str]:
        return {name: sql for place, sql in values.items() if (name := self._stored.name(place))}
