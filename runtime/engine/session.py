"""One run of a mapping: its connections, its open resources and its pipeline."""

import sys
from collections import Counter
from collections.abc import Awaitable
from contextlib import ExitStack
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Self, TypeVar

import structlog

from runtime.collector import collector_paused
from runtime.contracts.connector import Connector
from runtime.contracts.database import Database, DatabaseConnector
from runtime.contracts.resource import Journal, Resource, Store
from runtime.engine.assembly import assemble
from runtime.engine.graph import Assign, Source, Target
from runtime.engine.meter import Meter, Work, account
from runtime.engine.plan import Plan
from runtime.engine.rehearsal import forbid_writes
from runtime.engine.saved import SavedPorts
from runtime.engine.stages import Fan, Harvest, Stage
from runtime.errors import WshError
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Column
from runtime.model.definitions import SessionTask
from runtime.model.project import Project
from runtime.observing import spans
from runtime.observing.probes import Probed
from runtime.observing.tallies import Tally, tallies
from runtime.repository.store import PART_CONNECTION, open_apart, open_home, open_repository, part_connector

if TYPE_CHECKING:
    from opentelemetry.trace import Span

T = TypeVar("T")


@dataclass
class Summary:
    """What a session has done. A stream counts only what it has committed."""

    read: Counter[str] = field(default_factory=Counter)
    """Rows or messages, by source."""
    written: Counter[str] = field(default_factory=Counter)
    """Rows applied, by target."""
    affected: Counter[str] = field(default_factory=Counter)
    """An update or a delete may affect no row, or many."""
    refused: Counter[str] = field(default_factory=Counter)
    """Rows that reached a target and were flagged DD_REJECT, did not fit it or were refused by it."""
    rejected: int = 0
    """Row errors in a batch; messages in a stream."""
    unreadable: int = 0
    """Of a batch's row errors, those at a source."""
    first_error: str = ""
    commits: int = 0
    timed_commits: int = 0
    """A stream's commits that held messages. The next two are sums over these."""
    commit_seconds: float = 0.0
    lag_seconds: float = 0.0
    """The age of a commit's oldest message."""
    repairs: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    step_rows: Counter[str] = field(default_factory=Counter)
    """Rows given so far, committed or not, by `step` or `step.group`, where the engine can tell."""
    stage_nanoseconds: Counter[str] = field(default_factory=Counter)
    """By `meter.account`."""
    commit_buckets: Counter[str] = field(default_factory=Counter)
    """Every commit, by the least of `tallies.BOUNDS` that its time is within."""
    commit_nanoseconds: int = 0
    lookup_hits: Counter[str] = field(default_factory=Counter)
    """By step, as the misses are. Both are added when the session closes."""
    lookup_misses: Counter[str] = field(default_factory=Counter)

    def tally(self) -> Tally:
        """From any thread: the copies are atomic."""
        parts = {
            "rows_read": self.read,
            "rows_written": self.written,
            "rows_refused": self.refused,
            "lookup_hits": self.lookup_hits,
            "lookup_misses": self.lookup_misses,
            "commits": self.commit_buckets,
            "commit_nanoseconds": {"": self.commit_nanoseconds},
            "rejects": {"": self.rejected},
        }
        return Counter(
            {(name, of): count for name, each in parts.items() for of, count in dict(each).items()}
        )


class RunningSession:
    """Implements `contracts.resource.Session`. Use it with `async with`."""

    store: Store

    def __init__(
        self, project: Project, workflow: str, task: SessionTask, plan: Plan, summary: Summary
    ) -> None:
        self.project = project
        self.workflow = workflow
        self.task = task
        self.plan = plan
        self.summary = summary
        self.root = project.root
        self.project_name = project.name
        self.id = session_id(workflow, task)
        self.settings = plan.settings
        self.journal = Journal()
        self.log = structlog.get_logger().bind(workflow=workflow, session=str(task.task_name))
        self.harvest = Harvest(self.journal)
        self.pipeline: dict[Source, Stage] = {}
        self.targets: list[Target] = []
        """Each after the tables that it refers to."""
        self.pushed_reads: dict[str, int] = {}
        """The rows of each source that a database read in the engine's place."""
        self.pushed_writes: Counter[str] = Counter()
        self._meter: Meter | None = None
        self._prepared: set[Resource] = set()
        self._databases: dict[str, Database] = {}
        self._opened: list[Resource | Database] = []
        self.name = workflow, str(task.task_name)
        self.span_attributes = {"wsh.workflow": workflow, "wsh.session": str(task.task_name)}
        self._probes = [each.probes for each in plan.resources if isinstance(each, Probed)]
        self._tracing = ExitStack()
        self._span: Span | None = None

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _tally(self) -> Tally:
        tally = self.summary.tally()
        for probes in self._probes:
            hits, misses = probes.counts()
            tally.update({("lookup_hits", probes.step): hits, ("lookup_misses", probes.step): misses})
        return tally

    def _end_accounts(self) -> None:
        tallies.close(self._tally)
        while self._probes:
            hits, misses = (probes := self._probes.pop()).counts()
            self.summary.lookup_hits[probes.step] += hits
            self.summary.lookup_misses[probes.step] += misses
        span, self._span = self._span, None
        if span:
            span.set_attribute("wsh.rows_read", self.summary.read.total())
            span.set_attribute("wsh.rows_written", self.summary.written.total())
            if error := sys.exception():  # What the session is being closed for.
                spans.fail(span, type(error).__name__)
        self._tracing.close()

    async def close(self) -> None:
        self.summary.repairs += self.settings.repairs
        self.settings.repairs.clear()
        if self.summary.commits:
            self.summary.written += self.pushed_writes
            self.summary.affected += self.pushed_writes
        self.pushed_writes.clear()
        self._end_accounts()
        # Resources go first: they may still need their connections.
        for each in sorted(self._opened, key=lambda each: isinstance(each, Database)):
            await each.close()
        self._opened.clear()

    def connector(self, connection: str) -> Connector:
        if connection.startswith(PART_CONNECTION):
            return part_connector(self.project, connection.removeprefix(PART_CONNECTION))
        return self.project.connector(connection)

    async def database(self, connection: str) -> Database:
        identity = self._database_connector(connection).identity(self.root)
        if identity not in self._databases:
            self._databases[identity] = await self.connect(connection)
        return self._databases[identity]

    def _database_connector(self, connection: str) -> DatabaseConnector:
        connector = self.connector(connection)
        assert isinstance(connector, DatabaseConnector)
        return connector

    async def connect(self, connection: str) -> Database:
        connector = self._database_connector(connection)
        try:
            if connection.startswith(PART_CONNECTION):
                database = await open_apart(self.project, connection.removeprefix(PART_CONNECTION))
            else:
                database = await connector.connect(self.root, self.settings.time_zone)
        except WshError as error:
            raise type(error)(f"connection '{connection}': {error}") from None
        self._opened.append(database)
        if self.plan.rehearsal:
            await forbid_writes(database)
        return database

    async def repository(self) -> Database:
        database = await open_repository(self.project)
        self._opened.append(database)
        return database

    async def commit_databases(self) -> list[Database]:
        """Those that the session commits in, its home first. With no table target, that is a new connection."""
        targets = [await self.database(each) for each in self.plan.target_connections]
        return list(dict.fromkeys(targets)) or [await self.connect_home()]

    async def connect_home(self) -> Database:
        """A further connection to the database that holds the session's ledger."""
        if connections := self.plan.target_connections:
            return await self.connect(connections[0])
        if self.plan.rehearsal:
            database = await self.plan.rehearsal.open_home(self.project)
        else:
            database = await open_home(self.project, self.id, batch=self.plan.mode == "batch")
        self._opened.append(database)
        return database

    def written_tables(self, connection: str) -> set[str]:
        def identity(name: str) -> str:
            return self._database_connector(name).identity(self.root)

        return {
            writer.table.name
            for writer in (target.writer for target in self.plan.targets)
            if writer.connection and writer.table and identity(writer.connection) == identity(connection)
        }

    def run_row_by_row(self) -> None:
        self.plan.row_by_row = True

    def refers_to(self, child: Target, parent: Target) -> bool:
        mine, theirs = child.writer.table, parent.writer.table
        return bool(mine and theirs and theirs.name != mine.name and theirs.name in mine.references)

    async def open(self) -> None:
        plan = self.plan
        tallies.open(self.name, self._tally)
        if plan.mode == "batch":  # A stream never ends, so each micro-batch has a trace of its own.
            named = f"session {'/'.join(self.name)}"
            self._span = self._tracing.enter_context(spans.span(named, self.span_attributes))
        for resource in (*self._writers(), *plan.resources, *self._readers()):
            self._opened.append(resource)
            await resource.open(self)
        for target in plan.targets:
            self._conform(target)
        self.targets = self._load_order(plan.targets)
        if plan.mode == "batch":  # It may be a second attempt.
            self.summary.step_rows.clear()
        # A request's batch is often one row, and a row-by-row session's always is.
        if plan.mode != "service" and not plan.row_by_row:
            self._meter = Meter(plan, self.journal, self.summary.step_rows, self.summary.stage_nanoseconds)
        with collector_paused():
            self.pipeline = assemble(plan, self.harvest, self._meter)
        if plan.mode == "stream" and self.harvest.variables:
            plan.resources.append(ports := SavedPorts(self.harvest.variables))
            await ports.open(self)
        if self.task.tracing.startswith("verbose"):
            self.log.info(
                "session planned",
                steps=list(plan.places),
                source_order=[each.step for each in self.pipeline],
                target_order=list(dict.fromkeys(each.step for each in self.targets)),
                row_by_row=plan.row_by_row,
            )

    async def open_only(self, resources: list[Resource]) -> None:
        """For looking at a session without running it. Call `close` afterwards."""
        for resource in resources:
            self._opened.append(resource)
            await resource.open(self)
        for target in self.plan.targets:
            if target.writer in resources:
                self._conform(target)

    def _writers(self) -> list[Resource]:
        return [target.writer for target in self.plan.targets]

    def _readers(self) -> list[Resource]:
        return [source.reader for source in self.pipeline or self.plan.sources]

    async def before_load(self) -> None:
        for resource in (*self._readers(), *self.plan.resources, *self._writers()):
            await resource.before_load()
        if self.plan.rewrite and self.plan.mode == "batch" and not self.plan.rehearsal:
            await self.plan.rewrite(self)
            if not (self.plan.gate or self.plan.commit_interval):
                self._reassemble()

    def _reassemble(self) -> None:
        self.harvest.settling.clear()
        self.harvest.variables.clear()
        self.summary.step_rows.clear()
        with collector_paused():
            stages = assemble(self.plan, self.harvest, self._meter)
        # A source that is now part of another's query keeps its turn, for its post-SQL and its count.
        self.pipeline = {source: stages.get(source, Fan([])) for source in self.pipeline}

    async def prepare(self, source: Source) -> None:
        for resource in self.plan.resources_after(source):
            if resource not in self._prepared:
                self._prepared.add(resource)
                step = next(step for step, used in self.plan.uses.items() if resource in used)
                await self.timed("prepare", step, resource.prepare())

    def timed(self, work: Work, step: str, doing: Awaitable[T]) -> Awaitable[T]:
        return self._meter.timed(account(work, step), doing) if self._meter else doing

    async def after_load(self) -> None:
        for step, rows in self.pushed_reads.items():
            self.summary.read[step] = rows
        for resource in (*self._readers(), *self._writers(), *self.plan.resources):
            await resource.after_load()

    def _conform(self, target: Target) -> None:
        try:
            values = target.writer.conform(list(target.columns))
        except Mistake as mistake:
            raise WshError(f"{target.step}: {mistake}") from None
        names = [column.name for column in target.columns]
        names += [""] * (len(values) - len(names))
        target.columns = []
        for name, value in zip(names, values, strict=False):
            column = value if isinstance(value, Column) else Column(name, value.type)
            if column is not value:
                target.parent = self.plan.add(Assign(target.step, target.parent, column, value))
            target.columns.append(column)

    def _load_order(self, targets: list[Target]) -> list[Target]:
        needs = {child: [parent for parent in targets if self.refers_to(child, parent)] for child in targets}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError:
            return targets  # No order suits tables that refer to each other, so the written one stands.
        ordered: list[Target] = []
        while waiting := [target for target in targets if target not in ordered]:
            ordered.append(next(each for each in waiting if all(parent in ordered for parent in needs[each])))
        return ordered


def session_id(workflow: str, task: SessionTask) -> str:
    return str(task.stream_id or f"{workflow}/{task.task_name}")
