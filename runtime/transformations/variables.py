"""Variable ports: values that a step carries from row to row, and does not pass on."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from pydantic import Field

from runtime.engine.builder import Builder, PortScope
from runtime.engine.flow import Flow
from runtime.engine.plan import Plan
from runtime.engine.step import Downstream
from runtime.expressions.checker import check
from runtime.expressions.syntax import ExpressionError
from runtime.expressions.terms import Column, Const
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Expression, Name, Options, PortType
from runtime.model.types import BIGINT, INVALID, NULL, DataType, Kind

_START = {
    Kind.STRING: "",
    Kind.INTEGER: 0,
    Kind.DOUBLE: 0.0,
    Kind.DATETIME: datetime(1, 1, 1),
    Kind.BINARY: b"",
}


class Variable(Options):
    """A variable port: an expression alone, or with the keys below."""

    shorthand = "expr"

    expr: Expression
    type: PortType | None = None
    """The value is converted to this. Default: the expression's own type, with no limit on its size."""
    description: str = ""


class WithVariables(Downstream):
    """A step that has variable ports."""

    variables: dict[Name, Variable] = Field(default_factory=dict)
    """Computed for each row from top to bottom, before the step's ports, and not passed on. One that reads
    itself or a variable below it gets the previous row's value: at first 0, '' or 0001-01-01."""

    @contextmanager
    def variables_in(self, build: Builder, flow: Flow, outputs: Iterable[str] = ()) -> Iterator[None]:
        """Computes the variables, which are ports of `flow` within the block. `outputs` stay ports after it."""
        variables: dict[Text, Variable] = {}
        columns: Names[Column] = Names()
        for name, variable in self.variables.items():
            if name in flow.ports or name in columns:
                build.problems.add(name.place, f"there is already a port named '{name}'; rename the variable")
            else:
                variables[name], columns[name] = variable, Column(str(name), INVALID)
        for name, type_ in _types(build, flow, variables).items():
            flow.ports[name] = columns[name] = Column(str(name), INVALID if type_ == NULL else type_)
        for name, variable in variables.items():
            column, value = columns[name], build.expression(variable.expr, flow)
            if column.type != INVALID:
                flow.carry(column, build.convert(value, column.type, variable.expr), _start(column.type))
            elif value.type != INVALID or _fails_for_itself(build, flow, variable, columns):
                build.problems.add(
                    name.place,
                    f"the type of variable '{name}' cannot be told from its expression;"
                    f" write it as {{expr: ..., type: TYPE}}",
                )
        yield
        kept = Names((name, None) for name in outputs)
        for each in columns:
            if each not in kept:
                flow.ports.pop(each, None)


def _fails_for_itself(build: Builder, flow: Flow, variable: Variable, columns: Names[Column]) -> bool:
    """Whether nothing is wrong with the expression but that the variables it reads have no type."""
    types = {name: NULL if each.type == INVALID else each.type for name, each in columns.items()}
    return _type_given(build, flow, variable, types.items()) == NULL


def _start(type_: DataType) -> Const:
    zero = Decimal(0).scaleb(-(type_.scale or 0))
    return Const(zero if type_.kind is Kind.DECIMAL else _START.get(type_.kind), type_)


def _types(build: Builder, flow: Flow, variables: Mapping[Text, Variable]) -> dict[Text, DataType]:
    """Variables may read each other in a circle, so each starts as NULL and is widened until none changes."""
    types = {
        name: build.settings.carried(each.type) if each.type else NULL for name, each in variables.items()
    }
    untyped = {name: each for name, each in variables.items() if each.type is None}
    for turn in range(3 * len(untyped) + 3):
        before = types.copy()
        for name, variable in untyped.items():
            found = _type_given(build, flow, variable, types.items())
            if found.kind not in (Kind.NULL, Kind.INVALID):
                # A scale that is still growing, as that of `v * 1.05` does, has no bound.
                growing = turn > len(untyped) and _roomy(found) != types[name]
                types[name] = _roomy(found.unbounded if growing else found)
        if types == before:
            break
    return types


def _type_given(
    build: Builder, flow: Flow, variable: Variable, types: Iterable[tuple[str, DataType]]
) -> DataType:
    trial = replace(flow.fork(), plan=Plan(build.settings))
    trial.ports.update({name: Column(name, type_) for name, type_ in types})
    with suppress(ExpressionError):  # Reported when the variable is computed.
        return check(str(variable.expr), PortScope(build, trial)).type
    return INVALID


def _roomy(type_: DataType) -> DataType:
    if type_.kind is Kind.INTEGER:
        return BIGINT
    return type_ if type_.kind is Kind.DOUBLE else replace(type_, precision=None)
