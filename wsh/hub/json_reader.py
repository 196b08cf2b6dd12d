"""A JSON request to rows of views."""

import json
import re
from collections import Counter
from collections.abc import Callable
from datetime import tzinfo
from functools import lru_cache
from typing import Any

from runtime.model.problems import unknown
from runtime.model.types import Kind
from wsdl.faults import Cause, FaultError, shortened
from wsdl.markup import WHITESPACE
from wsdl.simple_values import simple_reader
from wsdl.tree import Simple
from wsh.hub.contracts import ViewRow
from wsh.hub.json_shapes import Shape

MAX_DEPTH = 64
MAX_OBJECTS = 100_000

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_WHOLE = re.compile(r"([+-]?[0-9]++)\.0++")


def read_rows(shape: Shape, body: bytes, zone: tzinfo) -> list[ViewRow]:
    """Parents come first, and each view's keys count from 1. Raises FaultError."""
    reading = _Reading(zone)
    if (document := _parse(body)) is None:
        raise _invalid("$", "is null; send an object")
    reading.group(shape, document, "$", None, None, 1)
    return reading.rows


def _parse(body: bytes) -> Any:
    try:
        # Numbers stay text until their port is known, so that no digit passes through a double.
        return json.loads(
            body, parse_int=str, parse_float=str, parse_constant=_constant, object_pairs_hook=_object
        )
    except json.JSONDecodeError as error:
        text = f"the request is not JSON at line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}"
    except UnicodeDecodeError:
        text = "the request is not in UTF-8; send it in that"
    except RecursionError:
        raise _too_deep() from None
    raise FaultError(Cause.MALFORMED, text if body.strip() else "the request is empty; send a JSON object")


def _constant(name: str) -> None:
    raise FaultError(Cause.MALFORMED, f"the request has {name}, which is not JSON; send null or a number")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise FaultError(Cause.MALFORMED, f"an object has the key '{shortened(name)}' twice; send it once")
    return members


class _Reading:
    def __init__(self, zone: tzinfo) -> None:
        self.rows: list[ViewRow] = []
        self._zone = zone
        self._counts: Counter[int | None] = Counter()

    def group(
        self, shape: Shape, given: Any, path: str, link: int | None, parent: int | None, depth: int
    ) -> None:
        if isinstance(given, list) and shape.repeats:
            for number, each in enumerate(given):
                self._row(shape, each, f"{path}[{number}]", link, parent, depth)
        elif given is not None:
            self._row(shape, given, path, link, parent, depth)

    def _row(
        self, shape: Shape, given: Any, path: str, link: int | None, parent: int | None, depth: int
    ) -> None:
        if not isinstance(given, dict):
            raise _invalid(
                path, f"is {'an array' if isinstance(given, list) else 'no object'}; send one object"
            )
        if depth > MAX_DEPTH:
            raise _too_deep()
        if len(self.rows) >= MAX_OBJECTS:
            text = f"the request has more than {MAX_OBJECTS:,} objects; send fewer in each call"
            raise FaultError(Cause.TOO_LARGE, text)
        row: list[Any] = [None] * shape.width
        key = self._counts[shape.view] = self._counts[shape.view] + 1
        if shape.key is not None:
            row[shape.key] = key
        if link is not None:
            row[link] = parent
        for name, value in given.items():
            if name in shape.fields:
                place, simple = shape.fields[name]
                try:
                    row[place] = self._value(simple, value)
                except ValueError as error:
                    raise _invalid(f"{path}.{name}", str(error)) from None
            elif name not in shape.nested:
                text = unknown("key", shortened(name), [*shape.fields, *shape.nested])
                raise FaultError(Cause.INVALID, f"{path}: {text}")
        if shape.view is not None:
            self.rows.append((shape.view, tuple(row)))
        for name, (inner, foreign_key) in shape.nested.items():
            self.group(inner, given.get(name), f"{path}.{name}", foreign_key, key, depth + 1)

    def _value(self, simple: Simple, value: Any) -> Any:
        port = simple.type
        if value is None:
            return None
        if isinstance(value, bool) and port.kind is Kind.INTEGER:
            return int(value)
        if not isinstance(value, str):
            raise ValueError(f"takes one {simple.form or port.kind}; send that, or null")
        if found := _NOT_TEXT.search(value):
            raise ValueError(f"holds U+{ord(found[0]):04X}, which is not text; remove it")
        if port.kind is Kind.STRING:
            return value
        text = value.strip(WHITESPACE)
        if port.kind is Kind.INTEGER and (whole := _WHOLE.fullmatch(text)):
            text = whole[1]
        try:
            return _reader(simple, self._zone)(text)
        except ValueError as error:
            raise ValueError(f"'{shortened(text)}' {error}") from None


@lru_cache(maxsize=1024)
def _reader(simple: Simple, zone: tzinfo) -> Callable[[str], Any]:
    return simple_reader(simple, zone)


def _invalid(path: str, cause: str) -> FaultError:
    return FaultError(Cause.INVALID, f"{path} {cause}")


def _too_deep() -> FaultError:
    return FaultError(Cause.MALFORMED, f"the request is nested more than {MAX_DEPTH} deep; flatten it")
