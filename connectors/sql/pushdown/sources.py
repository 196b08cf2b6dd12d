"""Follows the plan down from each table source, as far as one query can go."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from itertools import count

from connectors.sql.pushdown.relation import Relation, Scan
from connectors.sql.pushdown.report import Report
from connectors.sql.pushdown.stored import read_as, require_supported
from connectors.sql.pushdown.values import StaysError
from connectors.sql.reader import QueryReader, Selection
from runtime.engine.graph import (
    Assign,
    Child,
    Expand,
    Fetch,
    Gather,
    Grouped,
    Joined,
    Keep,
    Node,
    Sorted,
    Source,
    Target,
    parents,
    terms,
)
from runtime.engine.session import RunningSession
from runtime.expressions.casts import cast
from runtime.expressions.terms import Apply, Column, Operation, Term, columns_in
from runtime.model.types import ANY, Kind

# The driver gives 10000 as 1E+4, whose products would have fewer places than the engine's.
_WRITTEN_OUT = Operation("written_out", lambda value: Decimal(f"{value:f}"))


class SourcePushdown:
    def __init__(self, session: RunningSession, report: Report) -> None:
        self._session = session
        self._report = report
        self._aliases = (f"t{number}" for number in count(1))
        self._wanted: dict[Node, list[Column]] = {}
        self.consumers: dict[Node, list[Node]] = defaultdict(list)
        useful = set(session.plan.useful_nodes())
        for node in (each for each in session.plan.nodes if each in useful):
            for parent in parents(node):
                self.consumers[parent].append(node)

    async def relations(self, barred: set[Source]) -> dict[Node, Relation]:
        """Each query, by the last node whose work it does."""
        ends: dict[Node, Relation] = {}
        for source in self._session.plan.sources:
            if isinstance(source.reader, QueryReader) and source not in barred:
                try:
                    self.follow(*await self._start(source, source.reader), ends)
                except StaysError as reason:
                    self._report.stays[source.step] = str(reason)
        return ends

    async def _start(self, source: Source, reader: QueryReader) -> tuple[Node, Relation]:
        session, database, query = self._session, reader.database, reader.query
        await require_supported(session.connector(reader.connection), database)
        if not isinstance(query, Selection):
            raise StaysError("its `sql` runs as written, and the types of its columns are not known")
        found = await query.found(database)
        written = session.written_tables(reader.connection)
        if len(session.plan.sources) > 1 and any(table.name in written for _, table, _ in found):
            raise StaysError("the session may write to its table before reading it")
        alias, values, checks = next(self._aliases), {}, {}
        node: Node = source
        for index, (_, table, column) in enumerate(found):
            (node,) = self.consumers[node]
            assert isinstance(node, Assign)  # A source's first nodes give its ports their types.
            sql = f"{alias}.wsh_{index}"
            values[node.column], checks[sql] = read_as(database, sql, table, column, node.column.type)
        own = await query.sql(database)
        scan = Scan.checking(source, f"({own}) {alias}", checks)
        relation = Relation(database, self._aliases, (scan,), scan.tables, values)
        keeps_order = (
            isinstance(e, Gather) and isinstance(e.work, Sorted | Joined) for e in session.plan.nodes
        )
        if query.order or any(keeps_order):
            numbered = f"(SELECT *, row_number() OVER () AS position FROM ({own}) own) {alias}"
            relation = replace(relation, tables=numbered, order=((f"{alias}.position", "ASC"),))
        return node, relation

    def follow(self, node: Node, relation: Relation, ends: dict[Node, Relation]) -> None:
        """Adds to `ends` the query that `relation`, the rows of `node`, grows into."""
        stays = self._report.stays
        ends[node] = relation
        while following := self.consumers[node]:
            if len(following) > 1:
                stays.update({each.step: "it shares its input with another step" for each in following})
                return
            (after,) = following
            if isinstance(after, Target):
                return
            try:
                relation = self._through(after, relation, ends)
            except StaysError as reason:
                port = f"{after.column.name}: " if isinstance(after, Assign) and after.column.name else ""
                stays[after.step] = f"{port}{reason}"
                return
            stays.pop(after.step, None)
            for parent in parents(after):
                del ends[parent]
            node = after
            relation = ends[node] = replace(relation, steps=relation.steps | {node.step: None})

    def _through(self, node: Node, relation: Relation, ends: dict[Node, Relation]) -> Relation:
        match node:
            case Assign(initial=None):
                return relation.assigned(node.column, node.value)
            case Assign():
                raise StaysError("a variable depends on earlier rows")
            case Keep():
                return relation.filtered(node.condition)
            case Gather(per_transaction=False, work=Sorted() as work):
                return relation.sorted(work)
            case Gather(per_transaction=False, work=Grouped() as work):
                return relation.grouped(work, self.wanted(node))
            case Gather(per_transaction=False, work=Joined() as work):
                if not all(each in ends and len(self.consumers[each]) == 1 for each in node.inputs):
                    raise StaysError("one of its inputs does not come straight from a query")
                master, detail = (ends[each] for each in node.inputs)
                return detail.joined(master, work)
        raise StaysError("this step, or one of its options, has no exact equal in SQL")

    def wanted(self, node: Node) -> list[Column]:
        """The columns that later nodes may read."""
        pending = [node]
        while pending:
            if unknown := [each for each in self.consumers[pending[-1]] if each not in self._wanted]:
                pending += unknown
            else:
                done = pending.pop()
                needs = (column for each in self.consumers[done] for column in self._needs(each, done))
                self._wanted[done] = list(dict.fromkeys(needs))
        return self._wanted[node]

    def _needs(self, node: Node, parent: Node) -> list[Column]:
        later = self._wanted[node]
        if isinstance(node, Target):
            return node.columns
        if isinstance(node, Gather):
            sides = zip(node.inputs, node.arrange(later).inputs, strict=True)
            return [column for each, columns in sides if each is parent for column in columns]
        own = node.column if isinstance(node, Assign | Fetch | Expand) else None
        read = [each for term in terms(node) for each in columns_in(term)]
        read += node.arguments if isinstance(node, Fetch) else []
        return [each for each in (*later, *read) if each is not own]

    def delivered(self, end: Node, relation: Relation) -> list[Column]:
        return [each for each in self.wanted(end) if each in relation.values]

    def graft(self, end: Node, relation: Relation) -> None:
        """Has the nodes after `end` read the relation's source."""
        plan, source = self._session.plan, relation.scans[0].source
        columns, source.columns = self.delivered(end, relation), []
        head: Node = source
        for column in columns:
            kind, raw = relation.values[column].kind, Column(column.name, ANY)
            source.columns.append(raw if kind in (Kind.ANY, Kind.DECIMAL) else column)
            if source.columns[-1] is raw:
                value: Term = Apply(_WRITTEN_OUT, (raw,), column.type)
                value = cast(raw, column.type, plan.settings) if kind is Kind.ANY else value
                head = plan.add(Assign(source.step, head, column, value))
        source.columns = source.columns or [Column("", ANY)]
        for consumer in self.consumers[end]:
            if isinstance(consumer, Gather):
                consumer.inputs = [head if each is end else each for each in consumer.inputs]
            elif isinstance(consumer, Child):
                consumer.parent = head
