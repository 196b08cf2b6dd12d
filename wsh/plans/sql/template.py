"""A block's text, with its functions and `@DAC_` parameters. A parameter is a value wherever it stands."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, cast

from connectors.sql.sql_scanner import Literal, Value, scan
from connectors.sql.translation.origin import Origin
from connectors.sql.user_sql import UserSql
from runtime.engine.parameters import Parameters
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Const
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.model.types import ANY

_NEEDS = {
    "connection": "getDBType getNamedSource getTargetTableName",
    "table": "getTableName getTableOwner getTableOwnerName getTableSpace getImageSuffix getAnalyzeTableStatement"
    " getTruncateTableStatement getCreateIndexStatement getDropIndexStatement",
    "index": "getIndexName getIndexColumns getUniqueColumns getAdditionalColumns getIndexTableSpace getUniqueString"
    " getBitMapString getClusteredString getHashString getRvrsScanString getAnalyzeStatement",
}
FUNCTIONS = Names((name, need) for need, names in _NEEDS.items() for name in names.split())
"""What each must be told of."""

_REFERENCE = re.compile(
    r"@(?i:DAC_)(?P<parameter>(?:\$\$)?\w+)|(?P<owner>@TABLEOWNER\b)"
    rf"|(?<![^\W_])(?P<known>(?i:{'|'.join(FUNCTIONS)}))\(\s*\)|\b(?P<bare>getBitMapString|getClusteredString)\b"
    r"|(?<![\w.])(?!(?i:getDate|getUtcDate|getAnsiNull)\()(?P<unknown>get[A-Z]\w*)\(\s*\)"
)
_STAND_IN = re.compile(r"wsh_reference_(\d+)_")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,37})(\.\d{1,38})?", re.ASCII)
_DOLLARS = re.compile(r"(\$\w*\$)(.*)\1", re.DOTALL)


@dataclass(frozen=True)
class Answer:
    """What a function gives."""

    text: str
    """Inside quotes, and as a part of a longer name."""
    sql: str | None = None
    """Standing alone. None makes `text` a value."""
    schema: str = ""
    """With its dot. Goes before a name that begins with this one, unless the block wrote a schema itself."""


class Template:
    def __init__(self, text: str, *, whole: bool = False) -> None:
        """`whole` keeps the text as one statement. Raises Mistake."""
        self._whole = whole
        self._references: list[re.Match[str]] = []
        self._text = _REFERENCE.sub(self._stand_in, text)
        self.functions: set[str] = set()
        self.parameters: set[str] = set()
        """As written, without `@DAC_`. Those in comments do not count."""
        self.filled(self._note_function, self._note_parameter, Origin())

    def filled(
        self, function: Callable[[str], Answer], parameter: Callable[[str], Any], origin: Origin
    ) -> UserSql:
        """Raises Mistake."""
        filling = _Filling(self._references, function, parameter)
        text = filling.code(self._text, whole=self._whole)
        return UserSql(text, cast(Parameters, filling), origin=origin)

    def _stand_in(self, found: re.Match[str]) -> str:
        self._references.append(found)
        return f"wsh_reference_{len(self._references) - 1}_"

    def _note_function(self, name: str) -> Answer:
        self.functions.add(name)
        return Answer("x", "x")

    def _note_parameter(self, name: str) -> None:
        self.parameters.add(name)


def spelling_of(name: str, known: Iterable[str]) -> str:
    """Finds a parameter, with or without its `$$`. Raises Mistake."""
    names = Names((each, None) for each in known)
    bare = name.removeprefix("$$")
    for each in (name, bare, f"$${bare}"):
        if each in names:
            return names.spelling(each)
    raise Mistake(unknown("parameter", f"@DAC_{name}", (f"@DAC_{each}" for each in names)))


def value_of(name: str, parameters: Mapping[str, Any]) -> Any:
    value = parameters[spelling_of(name, parameters)]
    return str(value) if isinstance(value, str) else value


class _Filling:
    """Pastes in the functions, and hands every value to `UserSql` as a parameter of its own."""

    def __init__(
        self,
        references: list[re.Match[str]],
        function: Callable[[str], Answer],
        parameter: Callable[[str], Any],
    ) -> None:
        self._references = references
        self._function = function
        self._parameter = parameter
        self._values: dict[str, Any] = {}

    def value(self, name: str) -> Const:
        if name not in self._values:
            raise Mistake(f"write {name} as @DAC_{name}")
        return Const(self._values[name], ANY)

    def fragment(self, name: str) -> None:
        return None

    def code(self, text: str, *, whole: bool = False) -> str:
        parts = list(scan(text, lambda _: False, None))
        written, last_word = [], ""
        for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
            if isinstance(part, Value):
                raise Mistake(f"write {part.name} as @DAC_{part.name}")
            if isinstance(part, Literal):
                written.append(self._literal(part.text))
                continue
            assert isinstance(part, str)
            if not _STAND_IN.search(part):
                written.append("\\;" if whole and part == ";" else part)
            elif found := _DOLLARS.fullmatch(part):
                is_code = last_word in ("DO", "AS", "PLPGSQL")
                written.append(
                    f"{found[1]} {self.code(found[2])} {found[1]}" if is_code else self._literal(found[2])
                )
            else:
                written.append(self._token(part, follows_dot=before == ".", precedes_dot=after == "."))
            last_word = last_word if part.isspace() else part.upper()
        return "".join(written)

    def _token(self, token: str, *, follows_dot: bool, precedes_dot: bool) -> str:
        if token[:2] in ("e'", "E'"):
            raise Mistake("a function or a parameter cannot stand inside E'…'; join it on with ||")
        if token.endswith("'"):
            return self._literal(token[token.index("'") + 1 : -1].replace("''", "'"))
        if token[0] in '"`':
            return _STAND_IN.sub(
                lambda found: self._answer(found).text.replace(token[0], token[0] * 2), token
            )
        if found := _STAND_IN.fullmatch(token):
            name = self._references[int(found[1])]["parameter"]
            if name and not (follows_dot or precedes_dot):
                value = self._parameter(name)
                return self._constant(_number(value) if isinstance(value, str) else value)
            answer = self._answer(found)
            if answer.sql is None:
                return self._constant(answer.text)
            return answer.schema * (not follows_dot) + answer.sql
        leading = _STAND_IN.match(token)
        schema = self._answer(leading).schema if leading and not follows_dot else ""
        return schema + _STAND_IN.sub(self._part_of_name, token)

    def _part_of_name(self, found: re.Match[str]) -> str:
        text = self._answer(found).text
        if not re.fullmatch(r"\w*", text):
            raise Mistake(f"'{text}' cannot be part of a bare name; put the whole name in double quotes")
        return text

    def _answer(self, found: re.Match[str]) -> Answer:
        reference = self._references[int(found[1])]
        if reference["parameter"]:
            raise Mistake(f"{reference[0]} is a value, so it cannot be part of a name; write the name out")
        if name := reference["unknown"]:
            choice = unknown("function", f"{name}()", (f"{each}()" for each in FUNCTIONS))
            raise Mistake(f"{choice} (write a function of the database in small letters)")
        return self._function(FUNCTIONS.spelling(reference["known"] or reference["bare"] or "getTableOwner"))

    def _literal(self, text: str) -> str:
        def as_text(found: re.Match[str]) -> str:
            name = self._references[int(found[1])]["parameter"]
            if not name:
                return self._answer(found).text
            value = self._parameter(name)
            return (
                "" if value is None else value.isoformat(" ") if isinstance(value, datetime) else str(value)
            )

        return self._constant(_STAND_IN.sub(as_text, text))

    def _constant(self, value: Any) -> str:
        name = f"$$value{len(self._values)}"
        self._values[name] = value
        return f" {name} "


def _number(text: str) -> str | int | Decimal:
    """YAML gives text. `007` stays text, since as a number it would be spelled otherwise."""
    found = _NUMBER.fullmatch(text)
    return text if not found else Decimal(text) if found[2] else int(text)
