"""Writes a session's rows into its run's draft, in the session's own transaction."""

import json
import time

from runtime.contracts.database import Database, TableInfo, bind
from runtime.contracts.resource import Session
from runtime.contracts.rows import Batch
from runtime.contracts.targets import Rejected, Writer
from runtime.engine.plan import Plan
from runtime.engine.state_format import encode
from runtime.engine.variables import VARIABLES, SavedVariables
from runtime.errors import WshError
from runtime.expressions.terms import Apply, Operation, Term
from runtime.model.names import Names
from runtime.model.project import Project
from runtime.model.types import ANY, DataType, Kind
from wsh.topics.definitions import FolderTopic
from wsh.topics.publish_shapes import merged
from wsh.topics.store import open_store, place_of
from wsh.topics.store_drafts import open_draft
from wsh.topics.store_tables import ENCODERS, POSITION, stored_table


class DraftWriter(Writer):
    connection: str
    table: TableInfo
    _session: Session
    _database: Database

    def __init__(
        self,
        project: Project,
        plan: Plan,
        step: str,
        topic: FolderTopic,
        table_name: str,
        columns: Names[DataType],
        draft: int | None,
    ) -> None:
        """`draft` is None outside a publication."""
        self.connection = place_of(project, topic)
        self.topic, self.table_name = topic, table_name
        # A double that stands in for a decimal is published as the double that it is.
        self.columns = Names(
            (n, each.unbounded if each.kind is Kind.DOUBLE else each) for n, each in columns.items()
        )
        self._project, self._plan, self._step = project, plan, step
        self._draft = draft
        self._load = self._rows = 0

    async def open(self, session: Session) -> None:
        if self._draft is None:
            raise WshError(f"{self._step}: {OUTSIDE}")
        topic, name = self.topic.path, self.table_name
        async with open_store(self._project) as store:
            async with store.catalog.transaction():
                draft = await open_draft(store.catalog, self._draft)
                if draft.place != self.connection:
                    raise WshError(
                        f"the connection of {topic} has changed since this run began; start a new run"
                    )
                for instance in await store.latest_of_each_publication(topic):
                    if earlier := instance.table(name):
                        merged(name, earlier.columns, self.columns)
                stored = await stored_table(store.catalog, topic, name, self.columns)
            await stored.create(await store.database(draft.place))
        self._session, self._database = session, await session.database(self.connection)
        self.table = await self._database.describe(stored.name)
        names = [*POSITION.split(", "), *(stored.column(*each) for each in self.columns.items())]
        self._stored = [self.table.column(each) for each in names]

    def conform(self, values: list[Term]) -> list[Term]:
        return [
            Apply(Operation("encode", encoder), (value,), ANY)
            if (encoder := ENCODERS.get(value.type.kind))
            else value
            for value in values
        ]

    async def before_load(self) -> None:
        """A session that runs a second time for one draft replaces its rows."""
        if self._plan.gate or self._plan.commit_interval:
            raise WshError(f"{self._step}: {COMMITS_ONCE}")
        database, key = self._database, (self._draft, f"{self._session.id}/{self._step}")
        own = "FROM wsh_topic_loads WHERE draft = ? AND writer = ?"
        earlier = await database.fetch(bind(f"SELECT number, variables {own}"), *key)
        self._load, variables = earlier[0] if earlier else (time.time_ns() // 1000, await self._variables())
        rows = f"DELETE FROM {self.table.name} WHERE wsh_batch = ? AND wsh_load = ?"
        await database.execute(bind(rows), self._draft, self._load)
        await database.execute(bind(f"DELETE {own}"), *key)
        shape = json.dumps({name: str(type_) for name, type_ in self.columns.items()})
        await database.execute(
            bind("INSERT INTO wsh_topic_loads VALUES (?, ?, ?, ?, ?, ?)"),
            *(*key, self._load, self.table_name, shape, variables),
        )

    async def write(self, batch: Batch) -> int:
        draft, load = self._draft, self._load
        rows = [(draft, load, number, *row) for number, row in enumerate(batch.rows, self._rows)]
        self._rows += len(rows)
        await self._database.insert(self.table, self._stored, rows)
        return len(rows)

    async def after_load(self) -> None:
        """Rows committed into a draft that was swept meanwhile would stay for good."""
        assert self._draft is not None
        async with open_store(self._project) as store:
            await open_draft(store.catalog, self._draft)

    def target_that_would_repeat(self) -> str | None:
        """Its rows stay when the draft is swept and the session's variables go back."""
        others = (each for each in self._plan.targets if not isinstance(each.writer, DraftWriter | Rejected))
        return next((each.step for each in others), None) if self._has_variables else None

    @property
    def _has_variables(self) -> bool:
        return any(isinstance(each, SavedVariables) for each in self._plan.resources)

    async def _variables(self) -> str:
        if not self._has_variables:
            return ""
        saved = await self._session.store.load_state(VARIABLES)
        return encode((self._plan.target_connections[0], self._session.id, tuple(saved.items())))


OUTSIDE = (
    "a `publish` step runs only within a publication; name its workflow under `publications:`, and run that"
    " with `wsh topic publish NAME`"
)
COMMITS_ONCE = (
    "a publication appears whole, so its session commits once; remove `commit` or the transaction control"
)
