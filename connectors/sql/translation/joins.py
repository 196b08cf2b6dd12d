"""Outer joins written in a source's `join`, which belong in the FROM clause and not in WHERE."""

import re
from collections.abc import Sequence

from connectors.sql.table_names import split_table_name
from connectors.sql.user_sql import UserSql, one_statement
from runtime.contracts.database import Database
from runtime.engine.builder import Builder
from runtime.model.document import Text

_BRACED = re.compile(r"\s*(\{.*\bJOIN\b.*\})\s*(?:AND\b)?(.*)", re.IGNORECASE | re.DOTALL)
_MARK = re.compile(r"\(\s*\+\s*\)")
_AS = re.compile(r"\s+AS\s+", re.IGNORECASE)
_SELECT = "SELECT 1 "


def outer_join(
    build: Builder, tables: Sequence[str], join: Text | None, where: Text | None
) -> UserSql | None:
    """None if `join` is a plain condition. Otherwise it stands for the tables, the join and the filter."""
    if join is None or not ((braced := _BRACED.fullmatch(join)) or _MARK.search(join)):
        return None
    sources, condition = [_AS.sub(" ", each) for each in tables], str(join)
    if braced:
        named = set(re.findall(r"\w+", braced[1].upper()))
        others = [each for each in sources if split_table_name(each.split()[-1])[1].upper() not in named]
        sources, condition = [braced[1], *others], braced[2]
    conditions = " AND ".join(f"({each}\n)" for each in (condition, where) if each and each.strip())
    query = f"{_SELECT}FROM {', '.join(sources)}" + (f" WHERE {conditions}" if conditions else "")
    return one_statement(build, Text(query, join.place))


def from_clause(joined: UserSql, database: Database) -> str:
    """What follows the column list of a query on the result of `outer_join`."""
    return joined.templates(database)[0][0].removeprefix(_SELECT)
