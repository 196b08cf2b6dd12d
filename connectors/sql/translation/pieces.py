"""Expressions already in the target's SQL, with what is known of their values."""

from dataclasses import dataclass

from sqlglot import ErrorLevel, exp

from connectors.sql.translation.sorts import Sort, sort_of_value
from runtime.expressions.scope import Mistake

_MAX_LENGTH = 200_000


def sort_of(node: exp.Expr) -> Sort | None:
    """None for a column, since SQL is translated before its tables are seen."""
    if isinstance(node, exp.Paren | exp.Neg):
        return sort_of(node.this)
    if isinstance(node, exp.Literal):
        if node.is_string:
            return sort_of_value(node.name)
        return "integer" if node.is_int else "number"
    sort: Sort | None = node.meta.get("sort")
    return sort


def piece(sql: str, sort: Sort | None) -> exp.Expr:
    if len(sql) > _MAX_LENGTH:
        raise Mistake("an expression is nested too deeply")
    node = exp.Var(this=sql)
    node.meta["sort"] = sort
    return node


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Route:
    """Two dialects, as sqlglot names them."""

    source: str
    target: str
    in_utc: bool = True

    def sql(self, node: exp.Expr) -> str:
        if self.target == "mysql":
            node = node.transform(_without_backslash_escapes)
        return node.sql(self.target, comments=False, unsupported_level=ErrorLevel.RAISE)

    def pick(self, what: str, **by_target: str) -> str:
        if self.target not in by_target:
            raise Mistake(f"{what} has no equivalent there")
        return by_target[self.target]

    def text(self, sql: str) -> exp.Expr:
        """Oracle has no empty text."""
        return piece(f"NULLIF({sql}, '')" if self.source == "oracle" else f"({sql})", "text")


def _without_backslash_escapes(node: exp.Expr) -> exp.Expr:
    """Our MySQL sessions read a backslash as itself, and sqlglot would double it."""
    if (
        isinstance(node, exp.Literal)
        and node.is_string
        and ("\\" in node.name or not node.name.isprintable())
    ):
        return exp.Var(this=quoted(node.name))
    return node
