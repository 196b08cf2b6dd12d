"""The table of an options class's keys, and of the classes nested in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from runtime.model.key_docs import key_docs
from runtime.model.options import Duration, OneOrMore, Options, Size
from runtime.model.types import DataType
from wsh.reference.markdown import description, table

_SCALARS: dict[type, str] = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    Decimal: "number",
    str: "text",
    DataType: "type",
}
# Pydantic flattens an alias into its field, so each is known again by its validator.
_DURATION, _SIZE, _ONE_OR_MORE = (get_args(alias)[1] for alias in (Duration, Size, OneOrMore))
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_BYTES = {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10, "B": 1}


class KeyTables:
    """The tables of one page, on which each nested class is described once."""

    def __init__(self) -> None:
        self._nested: list[type[Options]] = []

    def keys(self, options: type[Options], without: Sequence[str] = ()) -> str:
        options.model_rebuild()
        fields = {field.alias or name: field for name, field in options.model_fields.items()}
        docs = key_docs(options)
        rows = [
            [f"`{key}`", self._type(field.rebuild_annotation()), _default(field), docs[key]]
            for key, field in sorted(fields.items(), key=lambda each: not each[1].is_required())
            if key not in without
        ]
        return table(["Key", "Type", "Default", "Meaning"], rows) if rows else ""

    def nested(self) -> Iterator[str]:
        """A section for each class that the tables so far refer to."""
        for options in self._nested:  # grows as it is read
            yield f"## {options.__name__} keys"
            yield description(options)
            if options.shorthand:
                yield f"A value alone stands for `{options.shorthand}`."
            yield self.keys(options)

    def _type(self, annotation: Any) -> str:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self._marked_type(arguments[0], arguments[1:])
        if origin is Literal:
            return _one_of(arguments)
        if origin in (Union, UnionType):
            return " or ".join(dict.fromkeys(self._type(each) for each in arguments if each is not NoneType))
        if isinstance(origin, type):
            if issubclass(origin, Mapping):
                return f"map of {self._type(arguments[1])}"
            return f"list of {self._type(arguments[0])}"
        return self._plain_type(annotation) if isinstance(annotation, type) else "any"

    def _marked_type(self, annotation: Any, marks: tuple[Any, ...]) -> str:
        if _DURATION in marks:
            return "duration"
        if _SIZE in marks:
            return "size"
        if _ONE_OR_MORE in marks:
            return f"{self._type(get_args(annotation)[0])}, or a list"
        return self._type(annotation)

    def _plain_type(self, declared: type) -> str:
        if issubclass(declared, Enum):
            return _one_of([each.value for each in declared])
        if issubclass(declared, Options):
            if declared not in self._nested:
                self._nested.append(declared)
            return f"[{declared.__name__}](#{declared.__name__.lower()}-keys)"
        return next((name for base, name in _SCALARS.items() if issubclass(declared, base)), "any")


def _one_of(values: Sequence[object]) -> str:
    return " or ".join(map(_written, values))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True, validated_data={})
    if value in (None, "", [], {}, ()) or isinstance(value, Options):
        return ""
    marks = [*field.metadata, *(mark for each in get_args(field.annotation) for mark in get_args(each))]
    units: Mapping[str, float] = _SECONDS if _DURATION in marks else _BYTES if _SIZE in marks else {}
    if isinstance(value, int | float) and value:
        for unit, size in units.items():
            if (count := round(value / size, 9)).is_integer():
                return f"`{count:.0f}{unit}`"
    return _written(value)


def _written(value: object) -> str:
    if isinstance(value, str) and value.isprintable() and value.strip():
        return f"`{value}`"
    if isinstance(value, DataType):
        return f"`{value}`"
    return f"`{json.dumps(to_jsonable_python(value), ensure_ascii=False)}`"
