"""Has PostgreSQL set aside the source rows that would leave a dimension as it is.

It drops only a key whose every row is sure to be `unchanged`. The rest keep their order and their numbers.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from connectors.files.series import FileSeries
from connectors.sql.dimension.cache import Intake
from connectors.sql.dimension.comparison import Comparison, Stored
from connectors.sql.dimension.in_bulk import apply_in_bulk
from connectors.sql.dimension.staging import STAGED, StagedReader
from connectors.sql.dimension.temporary import create_temporary
from connectors.sql.dimension.versions import CURRENT, NUMBER, START, SURROGATE
from connectors.sql.postgres_catalog import PostgresTable, declared_types
from connectors.sql.postgres_database import PostgresDatabase
from connectors.sql.pushdown.relation import Relation
from connectors.sql.pushdown.report import Report
from connectors.sql.pushdown.sources import SourcePushdown
from connectors.sql.pushdown.stored import require_supported
from connectors.sql.pushdown.values import StaysError, comparable
from connectors.sql.reader import QueryReader, Selection
from runtime.contracts.database import Database
from runtime.contracts.resource import Session
from runtime.engine.graph import Assign, Source, upstream
from runtime.engine.plan import has_effects
from runtime.engine.session import RunningSession
from runtime.errors import OutageError, WshError
from runtime.expressions.casts import fits
from runtime.model.types import Kind

_KEPT = "pg_temp.wsh_sifted"


@dataclass(frozen=True)
class Sifted:
    versions: list[str]
    """FROM clauses that between them give each version that the engine still needs."""
    highest: int


@dataclass(frozen=True)
class _Incoming:
    source: Source
    reader: QueryReader | StagedReader
    relation: Relation
    repeatable: bool
    """Its query is cheap, and gives the same rows each time that one statement reads it."""

    @property
    def numbered(self) -> str:
        if isinstance(self.reader, StagedReader):
            return STAGED
        # A scan that calls random() is never divided among workers.
        tables = self.relation.scans[0].tables
        return f"(SELECT row_number() OVER () AS wsh_n, * FROM {tables} WHERE random() >= 0)"


async def sift(
    session: Session, intake: Intake, stored: Stored, memory: int, closing: AsyncExitStack
) -> Sifted | None:
    """Narrows what the source reads, or gives None and leaves it all its rows."""
    assert isinstance(session, RunningSession)
    database, step, sifted = stored.database, intake.node.step, None
    async with _attempt(session, database, step, "the engine compares every row"):
        incoming = await _incoming(session, intake, database, memory, closing)
        source, reader, relation = incoming.source, incoming.reader, incoming.relation
        compared = Comparison(stored, await declared_types(database, stored.table), relation, intake.given)
        highest = await _survey(stored, compared)
        sieve = _Sieve(intake, stored, incoming, compared)
        if isinstance(reader, StagedReader):
            source.reader = reader
            await session.timed("read", source.step, reader.copy())
        rows, kept, versions = await sieve.run()
        sifted = Sifted(versions, highest)
    if sifted is None:
        return None
    async with _attempt(session, database, step, "the engine applies the changes"):
        changed = f"(SELECT * FROM {_KEPT} WHERE wsh_differs)"
        written = await apply_in_bulk(intake, stored, relation, compared, changed, highest)
        session.pushed_writes[step] = written
        reader.silent, kept, sifted = True, 0, Sifted([], highest)
    if isinstance(reader, QueryReader):
        reader.subset = f"SELECT wsh_n - 1, {compared.read} FROM {_KEPT} ORDER BY wsh_n"
    elif kept:
        await reader.keep_only(_KEPT)
    session.pushed_reads[source.step] = rows
    counted = session.summary.step_rows
    counted.update(dict.fromkeys(counted, rows - kept))
    session.log.info("rows stay in the dimension's database", step=step, rows=rows - kept)
    return sifted


@asynccontextmanager
async def _attempt(session: Session, database: Database, step: str, otherwise: str) -> AsyncIterator[None]:
    """A failure only undoes the block: the engine then finds and reports whatever is wrong with the rows."""
    await database.savepoint()
    try:
        yield
    except OutageError:
        raise
    except (StaysError, WshError) as reason:
        await database.rollback_savepoint()
        session.log.debug(otherwise, step=step, reason=str(reason))
    else:
        await database.release_savepoint()


async def _incoming(
    session: RunningSession, intake: Intake, database: Database, memory: int, closing: AsyncExitStack
) -> _Incoming:
    plan = session.plan
    if plan.gate or plan.commit_interval or plan.rewrite or plan.rehearsal:
        raise StaysError("the session has commit points, pushdown or partitions, or is a rehearsal")
    if any(each.step != intake.node.step for each in (*plan.targets, *filter(has_effects, plan.nodes))):
        raise StaysError("other steps need the rows")
    _, *between, source = upstream([intake.node])
    if not (isinstance(source, Source) and all(isinstance(each, Assign) for each in between)):
        raise StaysError("a step before it adds, drops or moves rows")
    report = Report()
    pushdown = SourcePushdown(session, report)
    reader: QueryReader | StagedReader
    if isinstance(source.reader, QueryReader) and source.reader.database is database:
        reader, relations = source.reader, await pushdown.relations(set())
    elif isinstance(source.reader, FileSeries) and isinstance(database, PostgresDatabase):
        await require_supported(session.connector(str(intake.writer.connection)), database)
        reader, relations = StagedReader(source, database, memory), {}
        closing.push_async_callback(reader.close)
        pushdown.follow(*await reader.create(between[::-1]), relations)
    else:
        raise StaysError("its source is neither in its database nor a file that can be copied there")
    if (relation := relations.get(between[0] if between else source)) is None:
        raise StaysError("; ".join(report.stays.values()))
    return _Incoming(
        source, reader, relation, isinstance(reader, StagedReader) or await _is_whole_table(reader)
    )


async def _is_whole_table(reader: QueryReader) -> bool:
    query = reader.query
    assert isinstance(query, Selection)
    if len(query.tables) > 1 or any(query.conditions) or query.distinct or query.order:
        return False
    table = await query.table(reader.database)
    return isinstance(table, PostgresTable) and bool(table.copyable)


async def _survey(stored: Stored, compared: Comparison) -> int:
    """Gives the highest surrogate key of a table that the engine would load with no complaint."""
    surrogate, dimension = stored.column(SURROGATE), f"{stored.table.name} d"
    sound = [f"{surrogate} IS NOT NULL"]
    if flag := stored.column(CURRENT):
        sound.append(f"{flag} IN ({stored.flag(current=True)}, {stored.flag(current=False)})")
    for place, column in enumerate(stored.columns):
        if (sql := stored.column(place)) and column.type.kind in (Kind.DECIMAL, Kind.DOUBLE):
            whole = f"{sql} = trunc({sql}) AND abs({sql}) < 1e18"
            finite = f"{sql} <> 'NaN'" if column.type.scale else f"{sql} BETWEEN -1e300 AND 1e300"
            sound.append(f"({sql} IS NULL OR {whole if place in (SURROGATE, NUMBER) else finite})")
    ((highest, unsound),) = await stored.database.fetch(
        f"SELECT max({surrogate}), bool_or(({' AND '.join(sound)}) IS NOT TRUE) FROM {dimension}"
    )
    if highest is None:
        raise StaysError("the table is empty")
    keys = ", ".join(map(stored.column, compared.key_places))
    if unsound or await stored.database.fetch(
        f"SELECT 1 FROM {dimension} WHERE {stored.is_current} GROUP BY {keys} HAVING count(*) > 1"
    ):
        raise StaysError("the table has values that cannot be read, or no one current row for a key")
    return int(highest)


class _Sieve:
    def __init__(self, intake: Intake, stored: Stored, incoming: _Incoming, compared: Comparison) -> None:
        self._intake = intake
        self._stored = stored
        self._incoming = incoming
        self._relation = incoming.relation
        self._compared = compared
        self._scan = incoming.relation.scans[0]

    async def run(self) -> tuple[int, int, list[str]]:
        """Gives how many rows there are, how many it keeps, and `Sifted.versions`."""
        stored, compared, database = self._stored, self._compared, self._stored.database
        keys, kept_rows = ", ".join(compared.keys), f"{_KEPT} {compared.alias}"
        # Workers would shuffle the rows before they are numbered.
        await create_temporary(database, _KEPT, self._kept(), workers=self._incoming.repeatable)
        ((rows, kept, doubtful, has_nulls),) = await database.fetch(
            f"SELECT coalesce(max(wsh_n), 0), count(*), max(wsh_doubts), bool_or(num_nulls({keys}) > 0)"
            f" FROM {kept_rows}"
        )
        if doubtful:
            raise StaysError("some rows might not fit their ports, or their keys the table")
        held, dimension = ", ".join(map(stored.compared, compared.key_places)), f"{stored.table.name} d"
        versions = [f"{dimension} WHERE ({held}) IN (SELECT {keys} FROM {kept_rows})"]
        return rows, kept, versions + [f"{dimension} WHERE num_nulls({held}) > 0"] * bool(has_nulls)

    def _kept(self) -> str:
        """Each row comes with what `in_bulk` needs of its current version. The last is always kept, as a count."""
        stored, compared, alias = self._stored, self._compared, self._compared.alias
        numbered, repeatable = self._incoming.numbered, self._incoming.repeatable
        once, rows = (
            ("", self._scan.tables) if repeatable else (f"wsh_rows AS {numbered},", f"wsh_rows {alias}")
        )
        names = [f"wsh_k{index}" for index, _ in enumerate(compared.keys)]
        pairs = list(zip(compared.keys, names, strict=True))
        differs = f"(wsh_k0 IS NOT NULL OR num_nulls({', '.join(compared.keys)}) > 0)"
        # Of a CASE, the planner expects few rows, and so finds workers worth their cost.
        return f"""
            WITH {once} wsh_census AS MATERIALIZED (
                SELECT count(*) AS wsh_last, count(*) FILTER (WHERE {self._doubt}) AS wsh_doubts FROM {rows}
            ), wsh_keys AS MATERIALIZED (
                SELECT {", ".join(map(" AS ".join, pairs))}, {stored.column(SURROGATE)} AS wsh_former,
                       {stored.column(NUMBER) or 0} AS wsh_number,
                       CAST({stored.column(START) or "NULL"} AS timestamp) AS wsh_start,
                       {compared.same(compared.type2)} AS wsh_same2,
                       {compared.same(compared.overwritten)} AS wsh_same1
                FROM {rows} LEFT JOIN {stored.table.name} d ON {compared.same_key} AND {stored.is_current}
                WHERE CASE WHEN {self._unchanged} THEN 0 ELSE 1 END = 1
            )
            SELECT wsh_n, {compared.read}, {differs} AS wsh_differs, wsh_former, wsh_number, wsh_start,
                   wsh_same2, wsh_same1, (SELECT wsh_doubts FROM wsh_census)
            FROM {numbered if repeatable else "wsh_rows"} {alias}
            LEFT JOIN (SELECT DISTINCT ON ({", ".join(names)}) * FROM wsh_keys) keys
                ON {" AND ".join(map(" = ".join, pairs))}
            WHERE {differs} OR wsh_n = (SELECT wsh_last FROM wsh_census)
        """

    @property
    def _unchanged(self) -> str:
        intake, stored, compared = self._intake, self._stored, self._compared
        tests = [
            f"{stored.column(SURROGATE)} IS NOT NULL",
            compared.same(compared.type2 + compared.overwritten),
        ]
        if intake.retires:
            tests.append(f"{self._relation.value(intake.retires).condition} IS NOT TRUE")
        if intake.time:
            if any(e.type.kind is Kind.DATETIME and e.name in stored.rounded for e in stored.columns):
                raise StaysError("the table rounds times")
            time = comparable(stored.database, self._relation.value(intake.time))
            tests.append(f"{time} < {stored.end_of_current}" if stored.open_end else f"{time} IS NOT NULL")
            tests += [f"{time} >= {stored.compared(START)}"] if stored.column(START) else []
        return " AND ".join(tests)

    @property
    def _doubt(self) -> str:
        """A key that is cut or rounded on its way into the table may become another row's."""
        stored, compared = self._stored, self._compared
        doubts = [
            compared.altered(place, compared.given[place])
            for place in compared.key_places
            if stored.columns[place].name in stored.rounded
            or not fits(compared.ports[place].type, stored.columns[place].type)
        ]
        return " OR ".join([self._scan.doubt or "false", *doubts])
