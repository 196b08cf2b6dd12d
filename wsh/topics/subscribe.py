"""The `subscribe` step."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from contextvars import ContextVar
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from runtime.contracts.rows import Batch
from runtime.contracts.sources import Reader, Unreadable
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.step import Example, Step
from runtime.errors import WshError
from runtime.expressions.scope import Mistake
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name
from runtime.model.problems import unknown
from runtime.model.project import Project, full_path
from runtime.model.types import BIGINT, DataType, Kind
from wsh.topics.definitions import FolderTopic, find_topic, topics
from wsh.topics.publish_check import published_tables
from wsh.topics.store_records import Instance, safe_name
from wsh.topics.subscription_definitions import subscriptions

if TYPE_CHECKING:
    from runtime.contracts.resource import Session
    from runtime.repository.subscriptions import Delivery
    from wsh.topics.store import Store

consuming: "ContextVar[Delivery | None]" = ContextVar("consuming", default=None)
"""Set around the workflows that a subscription runs."""


class Subscribe(Step):
    """Reads a table of the instance that a subscription is consuming.

    Its ports are the columns that the table is published with, the delta flag if it has one, and the instance's id.
    """

    kind: ClassVar[str] = "subscribe"
    rehearsal = "adapts"
    example: ClassVar[Example] = Example(
        files={
            "sales.csv": "item,amount\nbolt,7.50\nnut,3.25\n",
            "f/topics.yaml": """
                topics:
                  trade: {delta: {sales: item}}
                publications:
                  publish_trade: {topic: trade, workflow: wf_publish}
                subscriptions:
                  finance: {topics: trade, workflow: w}
                workflows:
                  wf_publish: {tasks: [session: m_publish]}
                mappings:
                  m_publish:
                    steps:
                      - {source: sold, file: sales.csv, columns: {item: string, amount: "decimal(9,2)"}}
                      - publish: sales
            """,
        },
        steps="""
            - subscribe: sales
            - {target: out, file: out.csv}
        """,
        runs=("f/publish_trade", "f/finance"),
        gives="item,amount,delta_flag,instance_id\nbolt,7.50,I,1\nnut,3.25,I,1",
    )

    topic: Name | None = None
    """Default: the one that has this table, among the topics of the subscription which runs the mapping."""
    as_: Name | None = Field(default=None, alias="as")
    """The table's name. Default: the step's."""
    instance_column: Name = Text("instance_id")
    """The port that holds the instance's id."""

    def plan(self, build: Builder) -> Flow:
        table = safe_name(self.as_ or self.name)
        topic, columns = self._published(build, table)
        delta = Names((safe_name(name), each) for name, each in topic.definition.delta.items()).get(table)
        ports = columns.copy()
        if delta:
            ports[safe_name(delta.flag)] = DataType(Kind.STRING, 1)
        if self.instance_column in ports:
            raise Mistake(f"table {table} has a column {self.instance_column}; set another `instance_column`")
        ports[self.instance_column] = BIGINT
        reader = InstanceReader(build.project, topic.path, table, columns, flagged=delta is not None)
        reader.takes_latest = build.plan.rehearsal is not None
        # An earlier instance may have been published with wider columns.
        return build.source(reader, {name: each.unbounded for name, each in ports.items()}, ports)

    def _published(self, build: Builder, table: str) -> tuple[FolderTopic, Names[DataType]]:
        project = build.project
        candidates = (
            [find_topic(project, self.topic)] if self.topic else _subscribed(build) or topics(project)
        )
        shapes = [(each, published_tables(project, each)) for each in candidates]
        found = [(topic, tables[table]) for topic, tables in shapes if table in tables]
        if not found:
            raise Mistake(
                unknown("published table", table, [name for _, tables in shapes for name in tables])
            )
        if len(found) > 1:
            raise Mistake(f"{' and '.join(each.path for each, _ in found)} have a table {table}; set `topic`")
        return found[0]


def _subscribed(build: Builder) -> list[FolderTopic]:
    """The topics of the subscriptions that run the mapping being planned."""
    project, mapping = build.project, full_path(build.task.session).casefold()
    found: dict[str, FolderTopic] = {}
    for each in subscriptions(project):
        for reference in filter(None, (each.definition.workflow, each.definition.after)):
            sessions = project.find_workflow(reference).definition.sessions
            if any(full_path(task.session).casefold() == mapping for task in sessions):
                found |= {topic.path: topic for topic in each.topics(project)}
    return list(found.values())


class InstanceReader(Reader):
    takes_latest = False

    def __init__(
        self, project: Project, topic: str, table: str, columns: Names[DataType], *, flagged: bool
    ) -> None:
        self.topic = topic
        self._project = project
        self.table = table
        self.columns = columns
        self._flagged = flagged
        self._number = 0
        self._is_first = False

    async def open(self, session: "Session") -> None:
        if (delivery := consuming.get()) and self.topic in delivery.instances:
            self._number, self._is_first = delivery.instances[self.topic], self.topic in delivery.newcomer
        elif not self.takes_latest:
            raise WshError(
                f"a `subscribe` step runs only within a subscription to {self.topic}; name its workflow under"
                " `subscriptions:`, and run that with `wsh topic consume NAME`"
            )

    async def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        from wsh.topics.store import open_store

        async with open_store(self._project) as store:
            if not (instance := await self._instance(store)) or not (table := instance.table(self.table)):
                return
            for name, type_ in self.columns.items():
                if (then := table.columns.get(name, type_)).kind is not type_.kind:
                    raise WshError(
                        f"column {name} is {then} in instance {instance.id} of {self.topic}, and is now published"
                        f" as {type_}; change the publisher back until that is consumed"
                    )
            names = [*self.columns, *filter(None, [table.flag])]
            async with aclosing(store.read_table(instance, self.table, names)) as batches:
                async for rows in batches:
                    if not (self._flagged and table.flag) or self._is_first:  # The table as it stood.
                        kept = [row[:-1] for row in rows if row[-1] != "D"] if table.flag else rows
                        ending = ("I", instance.id) if self._flagged else (instance.id,)
                    else:
                        kept, ending = rows, (instance.id,)
                    origins = range(first_origin, first_origin := first_origin + len(kept))
                    if kept:
                        yield Batch([row + ending for row in kept], origins), []

    async def _instance(self, store: "Store") -> Instance | None:
        if self.takes_latest:
            return next(iter(await store.where(self.topic, "visible = 1 ORDER BY id DESC LIMIT 1")), None)
        if not (instance := await store.instance(self.topic, self._number)) and self._number:
            raise WshError(f"retention has removed instance {self._number} of {self.topic}")
        return instance

    def locate(self, number: int) -> str:
        return f"{self.topic} table {self.table} row {number + 1}"
