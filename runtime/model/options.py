"""Typed options: the one declaration behind validation, the JSON Schema and the reference docs."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args

import pydantic
from pydantic import BeforeValidator, PlainValidator, WithJsonSchema
from pydantic_core import ErrorDetails

from runtime.model.document import NOWHERE, Items, Table, Text
from runtime.model.problems import InvalidProjectError, Place, Problem, unknown
from runtime.model.types import DataType, parse_type

T = TypeVar("T")

_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "b": 1, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30}


def _text(value: object) -> Text:
    if isinstance(value, Table | Items):
        raise ValueError(
            "expected one value here; if it is text that holds ': ' or begins with [ or {, quote it"
        )
    if value is None:
        raise ValueError("the value is missing; write one or remove the key")
    return value if isinstance(value, Text) else Text(str(value))


def _amount(value: object, units: dict[str, Any], example: str) -> float:
    found = _AMOUNT.fullmatch(_text(value).strip().lower())
    if not found or (found[2] not in units and float(found[1])):
        raise ValueError(f"'{value}' is not {example}")
    return float(found[1]) * float(units.get(found[2], 0))


def parse_duration(value: object) -> float:
    """Seconds, from text such as `50ms` or `3s`. Raises ValueError."""
    return _amount(value, _SECONDS, "a duration such as 50ms, 3s, 5m, 2h or 1d")


_TEXT = PlainValidator(_text)
_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})

Name = Annotated[Text, _TEXT, _SCALAR]
"""Text that knows its place, so that a later check can point at it."""
Expression = Annotated[Text, _TEXT, _SCALAR]
PortType = Annotated[DataType, PlainValidator(lambda value: parse_type(_text(value))), _SCALAR]
Duration = Annotated[float, PlainValidator(parse_duration), _SCALAR]
Size = Annotated[
    int, PlainValidator(lambda value: int(_amount(value, _BYTES, "a size such as 64MB"))), _SCALAR
]
Unchecked = Annotated[Any, WithJsonSchema({"type": "object"})]
"""A definition kept as it was written, to be validated once its kind and overrides are known."""
OneOrMore = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class Options(pydantic.BaseModel):
    """A YAML mapping with declared keys. A docstring under a field describes it to users."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)

    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for, as `a + b` does for `{expr: a + b}`."""

    _place: Place = pydantic.PrivateAttr(default=NOWHERE)

    @property
    def place(self) -> Place:
        return self._place

    def written_at(self, place: Place) -> Self:
        """Gives a place to options that are built in code."""
        self._place = place
        return self

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _read(cls, raw: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(raw, cls):
            return raw
        place = getattr(raw, "place", NOWHERE)
        if cls.shorthand and not isinstance(raw, dict):
            raw = {cls.shorthand: raw}
        elif raw is None:
            raw = {}
        options = validate(raw)
        options._place = place
        return options

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def read(cls, raw: Any) -> Self:
        """Validates a parsed definition. Raises InvalidProjectError with every problem in it."""
        try:
            return cls.model_validate(raw)
        except pydantic.ValidationError as error:
            problems = [_explain(cls, raw, each) for each in error.errors()]
        # A misspelt key is also a missing one; say it once.
        offered = " ".join(problem.message for problem in problems)
        raise InvalidProjectError(
            problem
            for problem in problems
            if not (
                problem.message.endswith("is required; add it")
                and f"mean {problem.message.split()[0]}" in offered
            )
        )


def _explain(root: type[Options], raw: Any, error: ErrorDetails) -> Problem:
    place, owner = getattr(raw, "place", NOWHERE), root
    path = [part for part in error["loc"] if part != "[key]"]
    for depth, part in enumerate(path, 1):
        if isinstance(raw, Table) and isinstance(part, str) and part in raw:
            place = next((key.place for key in raw if key == part and isinstance(key, Text)), place)
            raw = raw[part]
            if isinstance(raw, Text) and error["type"] != "extra_forbidden":
                place = raw.place
        elif isinstance(raw, Items) and isinstance(part, int):
            raw = raw[part]
            place = getattr(raw, "place", place)
        if depth < len(path) and part in owner.key_names():
            field = list(owner.model_fields.values())[owner.key_names().index(str(part))]
            owner = _options_in(field.annotation) or owner
    key = next((part for part in reversed(path) if isinstance(part, str)), "")
    return Problem(place, _message(error, key, owner))


def _message(error: ErrorDetails, key: str, owner: type[Options]) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return unknown("key", key, owner.key_names())
        case "missing":
            return f"'{key}' is required; add it"
        case "literal_error" | "enum":
            return unknown(key, str(error["input"]), re.findall(r"'([^']*)'", context["expected"]))
        case "value_error":
            cause = str(context["error"])
        case "dict_type" | "model_type":
            cause = "expected keys with values here, as in `name: value`"
        case "list_type":
            cause = "expected a list here, as in [a, b] or lines that begin with '- '"
        case "bool_parsing" | "bool_type":
            cause = "expected true or false"
        case "int_parsing" | "int_type":
            cause = "expected a whole number"
        case _:
            cause = error["msg"].replace("Input should", "it should")
    return f"{key}: {cause}" if key else cause


def _options_in(annotation: Any) -> type[Options] | None:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Options):
        return annotation
    return next(filter(None, map(_options_in, get_args(annotation))), None)
