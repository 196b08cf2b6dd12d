import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from pydantic import Field

from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Arrangement, Gather, Grouped, Keep, Node, Operator, Split, terms
from runtime.engine.plan import Plan
from runtime.engine.step import Example, Port
from runtime.expressions.declarations import Family
from runtime.expressions.functions import FUNCTIONS
from runtime.expressions.terms import Column, Const, columns_in
from runtime.model.names import Names
from runtime.model.options import Name, OneOrMore
from runtime.model.types import INTEGER
from runtime.transformations.aggregator.adjacent import Adjacent, OrderCheck
from runtime.transformations.aggregator.calls import AggregateScope, State
from runtime.transformations.aggregator.fold import Fold
from runtime.transformations.aggregator.grouping import Grouping
from runtime.transformations.aggregator.incremental import Incremental, SavedGroups
from runtime.transformations.aggregator.running import keep_running
from runtime.transformations.keys import Spills
from runtime.transformations.scoped import Scoped
from runtime.transformations.variables import WithVariables

_TOKEN = re.compile(r"'[^']*'|[\w$.]+|\S")


class Aggregator(Scoped, Spills, WithVariables):
    """Gives one row for each group, with its keys and ports, in ascending order of the keys.

    NULL keys form one group, which comes last. No input gives no row. Aggregates may nest one level, as in
    `MAX(SUM(amount))`: the outer one runs over the groups, and the step gives a single row. A sum that
    overflows is an error of its group's row.

    In a stream it keeps running totals, which commit with the stream's position. Each input row gives its
    group's row so far, flagged as an insert for a new group and as an update otherwise, so a table target
    stays current. To append every row instead, give the target `rows: insert`; if a filter may drop a group's
    first row, give it `update: else_insert`. A rejected or rolled-back message is not counted.
    """

    kind: ClassVar[str] = "aggregator"
    rehearsal = "runs"
    example: ClassVar[Example] = Example(
        steps="""
        - {source: payments, file: in.csv, columns: {account: string(5), amount: "decimal(8,2)"}}
        - aggregator: agg_account
          group_by: account
          ports:
            payments: COUNT(*)
            paid_in: SUM(amount, amount > 0)
            latest: amount
        - {target: totals, file: out.csv}
        """,
        files={"in.csv": "account,amount\nB,7.00\nA,10.00\nA,-2.50\n"},
        gives="account,payments,paid_in,latest\nA,2,10.00,-2.50\nB,1,7.00,7.00\n",
    )

    group_by: OneOrMore[Name] = Field(default_factory=list)
    """Ports. With none, all rows are one group."""
    ports: dict[Name, Port] = Field(default_factory=dict)
    """Outside an aggregate function, a port or variable has the value of the group's last row."""
    sorted: bool = False
    """The rows come ordered by the keys, each ascending or descending. The step then holds one group at a
    time and keeps that order. A row out of order fails the session."""
    incremental: bool = False
    """Each run adds its rows to the groups of earlier runs, which are saved when it commits. Only the groups
    that it touches come out, flagged as inserts or updates. Give each run new rows only."""

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        if flow.row_type:
            build.problems.add(
                self.name.place,
                "groups cannot keep their rows' flags; put the update strategy after this step",
            )
        keys = build.columns(flow, self.group_by)
        scope = AggregateScope(build, flow)
        if build.mode == "stream" and not self.per_transaction:
            return self._plan_running(build, flow, keys, scope)
        gather = Gather(flow.step, [], lambda wanted: arrange(wanted), per_transaction=self.per_transaction)  # noqa: PLW0108 - set below
        output = self._ports_after(gather, build, keys, scope)
        self._check(build, scope, output)
        start: Callable[[Fold], Operator]
        if self.incremental:
            start = partial(Incremental, saved=self._saved(build, keys, scope))
            output.row_type = Column("", INTEGER)
        elif self.sorted:
            start = self._start_sorted
        else:
            start = partial(Grouping, space=self.space(build, self.name))
        operands = scope.operands(flow, scope.inner)
        gather.computed_from |= {**operands, **{key: key for key in keys}}
        arrange = partial(_arrangement, keys, scope.inner, operands, start, output.row_type)
        if scope.outer:
            flow = flow.through(replace(gather, inputs=[flow.node], arrange=arrange), ())
            gather.computed_from = scope.operands(flow, scope.outer)
            arrange = partial(_arrangement, [], scope.outer, gather.computed_from, Adjacent, None)
        elif not (self.incremental or self.sorted):
            states = {each: (state.slot.combine, operands[each]) for each, state in scope.inner.items()}
            gather.work = Grouped(keys, states)
            gather.split = Split.ascending(self.group_by, keys)
        gather.inputs.append(flow.node)
        build.plan.nodes += [gather, *output.plan.nodes]
        return replace(output, plan=build.plan)

    def _plan_running(self, build: Builder, flow: Flow, keys: list[Column], scope: AggregateScope) -> Flow:
        # It passes every row, but marks them as groups' rows, which no other branch can be merged with.
        head = Keep(flow.step, flow.node, Const(1, INTEGER))
        output = self._ports_after(head, build, keys, scope)
        self._check_running(build, scope)
        output.row_type = Column("", INTEGER)
        keep_running(flow, keys, scope, self._saved(build, keys, scope), output.row_type)
        head.parent = flow.node
        build.plan.nodes += [head, *output.plan.nodes]
        return replace(output, plan=build.plan)

    def _ports_after(self, head: Node, build: Builder, keys: list[Column], scope: AggregateScope) -> Flow:
        """The ports decide what is aggregated, so they are planned first, apart, and enter the plan last."""
        ports = Names(zip(self.group_by, keys, strict=True))
        output = Flow(Plan(build.settings), head.step, head, ports, broken=scope.flow.broken)
        with self.variables_in(build, scope.flow):
            build.outputs(output, self.ports, scope)
        return output

    def _saved(self, build: Builder, keys: list[Column], scope: AggregateScope) -> SavedGroups:
        return build.use(SavedGroups(str(self.name), self._definition(keys, scope)))

    def _start_sorted(self, fold: Fold) -> Operator:
        return Adjacent(fold, OrderCheck(self.name, self.group_by))

    def _check(self, build: Builder, scope: AggregateScope, output: Flow) -> None:
        read = [each for node in output.plan.nodes for term in terms(node) for each in columns_in(term)]
        faults = {
            "nested and plain aggregates cannot share a step; use two aggregators": scope.outer
            and any(column in scope.inner for column in (*read, *output.ports.values())),
            "nested aggregates cannot be incremental; move the outer one to a later mapping": self.incremental
            and scope.outer,
            "`sorted` and `incremental` cannot be combined; remove `sorted`": self.incremental
            and self.sorted,
            "`incremental` is for batch sessions; remove it": self.incremental
            and build.plan.mode == "service",
            "`memory` does not apply with `sorted` or `incremental`; remove it": self.memory is not None
            and (self.sorted or self.incremental),
        }
        for message, found in faults.items():
            if found:
                build.problems.add(self.name.place, message)

    def _check_running(self, build: Builder, scope: AggregateScope) -> None:
        growing = dict.fromkeys(state.slot.name for state in scope.inner.values() if state.slot.grows)
        faults = [f"{name} would hold every value that the stream ever reads" for name in growing]
        if scope.outer:
            faults.append("nested aggregates need the end of their input, and a stream has none")
        given = {"sorted": self.sorted, "incremental": self.incremental, "memory": self.memory is not None}
        faults += [f"`{key}` does not apply to a stream's running totals" for key in given if given[key]]
        for fault in faults:
            build.problems.add(self.name.place, f"{fault}; remove that, or set `scope: transaction`")

    def _definition(self, keys: list[Column], scope: AggregateScope) -> str:
        """All that saved states depend on, spelled without regard to spacing or letter case."""
        parts = [f"{name.lower()} {key.type.kind}" for name, key in zip(self.group_by, keys, strict=True)]
        for port in self.ports.values():
            tokens = _tokens(port.expr)
            if any(each in FUNCTIONS and FUNCTIONS[each].family == Family.AGGREGATE for each in tokens):
                parts.append(" ".join(tokens))
        parts += [f"{name.lower()}: {' '.join(_tokens(each.expr))}" for name, each in self.variables.items()]
        parts += [f"{state.slot.name} of {state.value.type.kind}" for state in scope.inner.values()]
        return "; ".join(parts)


def _tokens(expression: str) -> list[str]:
    return [each if each.startswith("'") else each.upper() for each in _TOKEN.findall(expression)]


def _arrangement(
    keys: list[Column],
    states: dict[Column, State],
    operands: dict[Column, Column],
    start: Callable[[Fold], Operator],
    flag: Column | None,
    wanted: list[Column],
) -> Arrangement:
    # Saved states are all kept up, whichever of them later steps read today.
    used = [column for column in states if flag or column in wanted]
    last = [column for column in wanted if column not in (*keys, *states, flag)]
    inputs = [*keys, *last, *(operands[column] for column in used)]
    fold = Fold(len(keys), [states[column].slot for column in used], [column.type for column in inputs])
    return Arrangement([inputs], [*keys, *last, *used, *([flag] if flag else [])], lambda: start(fold))
