"""Reads YAML into values that remember their place.

Every scalar stays text: `0.10` and `TRUE` reach the expression parser as they were typed, and each
option's declared type decides what its text means.
"""

import os
import re
from typing import Any, Self

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from runtime.model.problems import DefinitionError, Place

MAX_DEPTH = 50
MAX_VALUES = 2_000_000
NOWHERE = Place("<input>")

_VARIABLE = re.compile(r"\$(?P<escaped>\$)?\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


class UnsetVariableError(DefinitionError):
    pass


class Text(str):
    __slots__ = ("__weakref__", "place")
    place: Place

    def __new__(cls, text: str, place: Place = NOWHERE) -> Self:
        self = super().__new__(cls, text)
        self.place = place
        return self

    def place_at(self, offset: int) -> Place:
        """The place of the character at `offset`. Exact unless YAML folded or unescaped the text."""
        lines = self.count("\n", 0, offset)
        column = offset - self.rfind("\n", 0, offset) - 1
        return Place(self.place.file, self.place.line + lines, self.place.column + column)


class Table(dict[str, Any]):
    place = NOWHERE

    @classmethod
    def at(cls, place: Place, values: dict[str, Any]) -> Self:
        table = cls(values)
        table.place = place
        return table

    def key(self, name: str) -> Text:
        return next(key for key in self if key == name and isinstance(key, Text))


class Items(list[Any]):
    place = NOWHERE


def parse(source: str, file: str) -> Any:
    """Turns one YAML document into `Table`, `Items`, `Text` and None."""
    try:
        return _Composer(source, file).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise DefinitionError(
            Place(file, mark.line + 1, mark.column + 1),
            f"invalid YAML: {error.problem or error.context}. Check the indentation; write an expression that"
            " holds ': ' or begins with a quote inside \"double quotes\"",
        ) from None
    except YAMLError as error:
        raise DefinitionError(Place(file), f"invalid YAML: {str(error).splitlines()[0]}") from None


def expand(value: Any) -> Any:
    """Replaces `${VAR}` and `${VAR:-default}` from the environment. `$${VAR}` stays as `${VAR}`."""
    if isinstance(value, Table):
        return Table.at(value.place, {key: expand(each) for key, each in value.items()})
    if isinstance(value, Items):
        items = Items(map(expand, value))
        items.place = value.place
        return items
    if isinstance(value, Text) and "${" in value:
        return Text(_VARIABLE.sub(lambda found: _variable(found, value.place), value), value.place)
    return value


def overlay(base: Table, changes: Table) -> Table:
    """`base` with `changes` laid over it. Tables merge key by key, and an empty value removes a key."""
    merged = Table.at(changes.place, base)
    for key, value in changes.items():
        key_in_base = next((each for each in base if each.casefold() == key.casefold()), key)
        if value is None:
            merged.pop(key_in_base, None)
        elif isinstance(value, Table) and isinstance(old := base.get(key_in_base), Table):
            merged[key_in_base] = overlay(old, value)
        else:
            merged[key_in_base] = value
    return merged


def _variable(found: re.Match[str], place: Place) -> str:
    if found["escaped"]:
        return found[0][1:]
    name, default = found["name"], found["default"]
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise UnsetVariableError(
            place, f"the environment variable {name} is not set; set it or write ${{{name}:-default}}"
        )
    return os.environ[name]


class _Composer:
    def __init__(self, source: str, file: str) -> None:
        self._events = YAML(typ="safe", pure=True).parse(source)
        self._lines = source.splitlines()
        self._file = file
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def document(self) -> Any:
        documents = [
            (self._place(event), self._value(next(self._events), 0))
            for event in self._events
            if isinstance(event, events.DocumentStartEvent)
        ]
        if len(documents) > 1:
            raise DefinitionError(documents[1][0], "a file holds one YAML document; remove this '---'")
        return documents[0][1] if documents else None

    def _place(self, event: Any) -> Place:
        return Place(self._file, event.start_mark.line + 1, event.start_mark.column + 1)

    def _value(self, event: Any, depth: int) -> Any:
        place, before = self._place(event), self._values
        if depth > MAX_DEPTH:
            raise DefinitionError(place, f"nested more than {MAX_DEPTH} deep; flatten it")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise DefinitionError(place, f"*{event.anchor} names no anchor; define &{event.anchor} above")
            value, size = self._anchors[event.anchor]
            self._values += size
            if self._values > MAX_VALUES:
                raise DefinitionError(place, f"aliases expand to over {MAX_VALUES:,} values; use fewer")
            return value
        self._values += 1
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event, place)
        elif isinstance(event, events.SequenceStartEvent):
            value = Items()
            value.place = place
            while not isinstance(item := next(self._events), events.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._table(place, depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _scalar(self, event: Any, place: Place) -> Text | None:
        if not event.style:
            return None if event.value in ("", "~", "null") else Text(event.value, place)
        if event.style in "|>":
            first = self._lines[place.line] if place.line < len(self._lines) else ""
            return Text(event.value, Place(self._file, place.line + 1, len(first) - len(first.lstrip()) + 1))
        return Text(event.value, Place(self._file, place.line, place.column + 1))

    def _table(self, place: Place, depth: int) -> Table:
        table = Table.at(place, {})
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise DefinitionError(self._place(event), "a key must be a name; check the braces and commas")
            key = Text(event.value, self._place(event))
            if key in table:
                first = table.key(key).place.line
                raise DefinitionError(key.place, f"'{key}' is already set on line {first}; keep one")
            table[key] = self._value(next(self._events), depth + 1)
        return table
