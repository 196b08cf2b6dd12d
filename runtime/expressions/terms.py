"""The typed tree. Expressions and steps both reduce to it; each back end implements only this."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from runtime.model.types import DataType


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """One value of each row. Equal only to itself: ports are names for columns."""

    name: str
    type: DataType


@dataclass(frozen=True, slots=True)
class Const:
    value: Any
    type: DataType


@dataclass(frozen=True, slots=True)
class Operation:
    """What an `Apply` does."""

    name: str
    """Names the operation to the other back ends."""
    call: Callable[..., Any]
    """The reference implementation. It raises RowError for a bad value."""
    sees_nulls: bool = False
    """When false, a NULL argument gives NULL and `call` is not called."""
    effects: bool = False
    """It must run even if nothing reads its result, once a row and in row order."""
    awaits: bool = False
    """`call` is a coroutine function."""
    inline: Callable[..., ast.expr] | None = None
    """Builds code equal to `call` from its arguments' code, to save a call on the row path.

    Each argument is a name or None, so the code may repeat it or leave it out.
    """
    counts: Callable[[int, int], None] | None = None
    """A lookup's: takes the numbers of calls and of misses from a back end that does not use `inline`."""


@dataclass(frozen=True, slots=True)
class Apply:
    operation: Operation
    arguments: tuple["Term", ...]
    type: DataType


@dataclass(frozen=True, slots=True)
class Case:
    """The value beside the first condition that is neither 0 nor NULL. No other value is evaluated."""

    branches: tuple[tuple["Term", "Term"], ...]
    otherwise: "Term"
    type: DataType


@dataclass(frozen=True, slots=True)
class Logic:
    """Three-valued AND or OR, evaluated from the left only as far as needed."""

    is_and: bool
    operands: tuple["Term", ...]
    type: DataType


@dataclass(frozen=True, slots=True)
class Let:
    """Evaluates `value` once, for `body` to read as `column`."""

    column: Column
    value: "Term"
    body: "Term"
    type: DataType


Term = Column | Const | Apply | Case | Logic | Let


def children(term: Term) -> tuple[Term, ...]:
    match term:
        case Apply():
            return term.arguments
        case Case():
            return (*(part for branch in term.branches for part in branch), term.otherwise)
        case Logic():
            return term.operands
        case Let():
            return term.value, term.body
    return ()


def walk(term: Term) -> Iterator[Term]:
    pending = [term]
    while pending:
        yield (term := pending.pop())
        pending.extend(reversed(children(term)))


def columns_in(term: Term) -> list[Column]:
    """The columns that the row must supply."""
    own = {each.column for each in walk(term) if isinstance(each, Let)}
    return list(dict.fromkeys(each for each in walk(term) if isinstance(each, Column) and each not in own))


def operations_in(term: Term) -> list[Operation]:
    return [each.operation for each in walk(term) if isinstance(each, Apply)]


def depth_of(term: Term) -> int:
    depth, level = 0, [term]
    while level:
        depth, level = (
            depth + 1,
            list({id(child): child for each in level for child in children(each)}.values()),
        )
    return depth
