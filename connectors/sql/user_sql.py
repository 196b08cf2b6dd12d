"""SQL that a user wrote. Parameters and ports stay values in it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from connectors.sql.sql_scanner import PARAMETER, Body, Literal, Part, Slot, Value, scan, split
from connectors.sql.translation.origin import Origin
from connectors.sql.translation.sorts import sort_of_type, sort_of_value
from runtime.contracts.database import PARAM, Database, DatabaseConnector
from runtime.contracts.dialect import Dialect
from runtime.engine.builder import Builder
from runtime.engine.parameters import Parameters
from runtime.errors import WshError
from runtime.expressions.scope import Mistake
from runtime.model.document import Text
from runtime.model.problems import InvalidProjectError
from runtime.model.types import ANY, DataType, Kind

_TRANSACTION = r"(\s+(WORK|TRANSACTION|TRAN|DEFERRED|IMMEDIATE|EXCLUSIVE))*"
_IMPLIED = re.compile(rf"(COMMIT|END|BEGIN|START){_TRANSACTION}", re.IGNORECASE)
_CONTROL = re.compile(r"(ROLLBACK|ABORT|COMMIT|SAVEPOINT|RELEASE|PREPARE\s+TRANSACTION)\b", re.IGNORECASE)
_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO"}
_AS_WRITTEN = Origin()


class UserSql:
    """Any number of statements. BEGIN and COMMIT are left out, since the session makes the transaction.

    A parameter is written as a quoted constant and not bound: a constant can stand where no bound value can
    (in DDL, DO or `DATE '$$Day'`), and takes the type of the column that it is compared with.
    """

    def __init__(
        self,
        text: str,
        parameters: Parameters,
        slot: re.Pattern[str] | None = None,
        origin: Origin = _AS_WRITTEN,
        types: Callable[[str], DataType] = lambda _: ANY,
    ) -> None:
        """The first group of `slot` names a port, and `types` gives its type. Raises Mistake."""
        self._parameters = parameters
        self._origin = origin
        self._types = types
        text = PARAMETER.sub(self._pasted, text)
        if PARAM in text:
            raise Mistake("SQL cannot hold a NUL character; remove it")
        self._statements: list[list[Part]] = []
        for parts in split(scan(text, self._is_declared, slot)):
            sql = self._render(parts, _any_constant)
            if _IMPLIED.fullmatch(sql):
                continue
            if found := _CONTROL.match(sql):
                raise Mistake(f"{found[0]} would break the session's transaction; remove it")
            self._statements.append(_without_join_braces(parts))
        if origin.runs_on:
            for parts in self._statements:
                self._written(parts, origin.runs_on, _any_constant, str)

    def __len__(self) -> int:
        return len(self._statements)

    @property
    def ports(self) -> list[str]:
        return list(dict.fromkeys(port for parts in self._statements for port in _ports(parts)))

    @property
    def only_reads(self) -> bool:
        """As far as its words tell: a function that it calls may still write."""
        return all(map(_only_reads, self._statements))

    @property
    def last_only_reads(self) -> bool:
        return all(map(_only_reads, self._statements[-1:]))

    def templates(
        self, database: Database, mark: Callable[[str], str] = lambda _: PARAM
    ) -> list[tuple[str, list[str]]]:
        """Each statement with the ports to bind, in order. `mark` gives the SQL for a port.

        None has a comment or a final semicolon, so it can be nested.
        """
        return self._all_written(database.dialect, database.constant, mark)

    def unbound(self, dialect: Dialect) -> list[str]:
        """Each statement with NULL for its ports, to be read without a connection."""
        return [sql for sql, _ in self._all_written(dialect.name, dialect.constant, _any_constant)]

    async def run(self, database: Database) -> int:
        """Gives the number of rows affected."""
        return sum([await database.execute(sql) for sql, _ in self.templates(database, str)])

    def _all_written(
        self, dialect: str, constant: Callable[[Any], str], mark: Callable[[str], str]
    ) -> list[tuple[str, list[str]]]:
        try:
            return [self._written(parts, dialect, constant, mark) for parts in self._statements]
        except Mistake as mistake:
            raise WshError(str(mistake)) from None

    def _written(
        self, parts: list[Part], dialect: str, constant: Callable[[Any], str], mark: Callable[[str], str]
    ) -> tuple[str, list[str]]:
        """A statement in `dialect`, with its ports. The translator sees a word in place of each value."""
        source, schemas = self._origin.written_for or dialect, self._origin.schemas
        text = "".join(part for part in parts if isinstance(part, str)).casefold()
        if source == dialect and not any(name in text for name, _ in schemas):
            return self._render(parts, constant, mark), _ports(parts)

        from connectors.sql.translation.pieces import Route
        from connectors.sql.translation.statement import translate

        prefix = "wsh_value" + "_" * (1 + max(map(len, re.findall("wsh_value(_*)", text)), default=0))
        values: dict[str, Any] = {}
        ports: list[str] = []

        def stand_in(value: Any) -> str:
            name = f"{prefix}{len(values)}"
            values[name] = None if source == "oracle" and value == "" else value
            return f" {name} "

        def restored(found: re.Match[str]) -> str:
            if isinstance(value := values[found[0]], Slot):
                ports.append(value.port)
                if self._types(value.port).kind is not Kind.STRING:
                    return mark(value.port)
                typed = f"CAST({mark(value.port)} AS TEXT)" if dialect == "postgres" else mark(value.port)
                return f"NULLIF({typed}, '')" if source == "oracle" != dialect else typed
            return constant(value)

        sql = self._render(parts, stand_in, lambda port: stand_in(Slot(port)))
        sorts = tuple(
            (name, sort_of_type(self._types(value.port)) if isinstance(value, Slot) else sort_of_value(value))
            for name, value in values.items()
        )
        return re.sub(
            rf"{prefix}\d+",
            restored,
            translate(sql, Route(source, dialect, self._origin.in_utc), schemas, sorts),
        ), ports

    def _is_declared(self, name: str) -> bool:
        try:
            self._parameters.value(name)
        except Mistake:
            return False
        return True

    def _pasted(self, found: re.Match[str]) -> str:
        try:
            fragment = self._parameters.fragment(found[0])
        except Mistake:
            return found[0]
        return found[0] if fragment is None else fragment

    def _value(self, name: str) -> Any:
        value = self._parameters.value(name).value
        if isinstance(value, str) and PARAM in value:
            raise Mistake(f"{name} holds a NUL character, which SQL cannot; remove it")
        return value

    def _render(
        self, parts: list[Part], constant: Callable[[Any], str], mark: Callable[[str], str] = str
    ) -> str:
        def render(part: Part) -> str:
            match part:
                case Value(name):
                    return f"{constant(self._value(name))} "
                case Literal(text):
                    return constant(PARAMETER.sub(lambda found: _as_text(self._value(found[0])), text))
                case Body(inner):
                    return constant(self._render(inner, constant))
                case Slot(port):
                    return f"{mark(port)} "
            return part

        return "".join(map(render, parts)).strip()


def user_sql(
    build: Builder,
    text: Text | None,
    slot: re.Pattern[str] | None = None,
    types: Callable[[str], DataType] = lambda _: ANY,
) -> UserSql:
    """Reports what is wrong with `text` as a problem of the mapping. None gives no statements."""
    if text is not None:
        with build.problems.collect(), build.at(text):
            return UserSql(text, build.parameters, slot, origin_of(build), types)
    return UserSql("", build.parameters)


def origin_of(build: Builder) -> Origin:
    """That of the connection of the step being planned."""
    name = getattr(build.step, "connection", None)
    if name is not None and name in build.project.connections:
        with suppress(InvalidProjectError):  # Reported once, for the connection itself.
            if isinstance(connector := build.project.connector(name), DatabaseConnector):
                return Origin.of(connector, build.project.time_zone)
    return _AS_WRITTEN


def one_statement(build: Builder, text: Text | None) -> UserSql:
    """For a query, or a part of one such as a condition."""
    sql = user_sql(build, text)
    if text is not None and len(sql) > 1:
        build.problems.add(text.place, "only one statement can stand here; move the others to pre_sql")
    return sql


def _without_join_braces(parts: list[Part]) -> list[Part]:
    """In a FROM clause, PowerCenter's `{ a LEFT OUTER JOIN b ON … }` and ODBC's `{oj … }` are standard SQL."""
    kept: list[Part] = []
    opened = None
    for part in parts:
        kept.append(part)
        if part == "{":
            opened = len(kept) - 1
        elif part == "}" and opened is not None:
            inner = kept[opened + 1 : -1]
            words = [each.upper() for each in inner if isinstance(each, str) and not each.isspace()]
            if "JOIN" in words:
                if not any(isinstance(each, str) and each.upper() == "FROM" for each in kept[:opened]):
                    raise Mistake("a join in { } needs a whole query; write it after FROM in `sql`")
                if words[0] == "OJ":
                    inner.remove(next(each for each in inner if str(each).upper() == "OJ"))
                kept[opened:] = [" ", *inner, " "]
            opened = None
    return kept


def _only_reads(parts: list[Part]) -> bool:
    words = [part.upper() for part in parts if isinstance(part, str) and part.isidentifier()]
    return words[:1] in (["SELECT"], ["WITH"], ["VALUES"]) and _CHANGES.isdisjoint(words)


def _ports(parts: Iterable[Part]) -> list[str]:
    return [part.port for part in parts if isinstance(part, Slot)]


def _any_constant(_: object) -> str:
    return "NULL"


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ")
    return "" if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)
