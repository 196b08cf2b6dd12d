"""Tables and their names, as the catalogs of several servers describe them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from connectors.sql.roundings import Rounding
from connectors.sql.table_names import split_table_name
from connectors.sql.tables import SqlTable
from runtime.contracts.database import ForeignKey
from runtime.contracts.dialect import Dialect

Name = tuple[str, str]
"""A schema and a table."""


@dataclass(frozen=True, kw_only=True)
class CatalogTable(SqlTable):
    roundings: Mapping[str, Rounding] = field(default_factory=dict)
    """By column, what comes back for a value that has the column's port type."""
    unwritable: str = ""
    """Why no session may write to it."""


def split_name(text: str, rules: Dialect) -> tuple[str | None, str]:
    """Takes the dialect's own quotes as well as the standard's."""
    opening, closing = rules.quotes[0], rules.quotes[1]
    if opening == '"' or opening not in text:
        return split_table_name(text)
    parts, quoted, at = [""], False, 0
    while at < len(text):
        if quoted and text.startswith(closing * 2, at):
            parts[-1] += closing
            at += 1
        elif text[at] == (closing if quoted else opening):
            quoted = not quoted
        elif text[at] == "." and not quoted:
            parts.append("")
        else:
            parts[-1] += text[at]
        at += 1
    return ".".join(parts[:-1]) or None, parts[-1]


def qualified(name: Name, rules: Dialect) -> str:
    return ".".join(rules.quote(part) for part in name if part)


def best_match(wanted: Name, names: Iterable[Name]) -> Name | None:
    folded = [part.casefold() for part in wanted]
    alike = [name for name in names if [part.casefold() for part in name] == folded]
    return max(alike, key=lambda name: (name[1] == wanted[1], name[0] == wanted[0]), default=None)


def foreign_keys(links: Iterable[tuple[str, str, str, str]]) -> tuple[ForeignKey, ...]:
    """Takes each key's name and parent, with a column and the parent's column, in the key's order."""
    pairs: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for key, parent, column, parent_column in links:
        pairs.setdefault((key, parent), []).append((column, parent_column))
    return tuple(
        ForeignKey(tuple(own for own, _ in each), parent, tuple(theirs for _, theirs in each))
        for (_, parent), each in pairs.items()
    )
