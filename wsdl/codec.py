"""Rows from a message and back. All that depends only on the view is worked out once."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import Any
from xml.sax.saxutils import quoteattr

from runtime.errors import WshError
from runtime.model.problems import unknown
from runtime.model.types import Kind
from wsdl.faults import Cause, FaultError, shortened
from wsdl.markup import WHITESPACE, Element, split_tag
from wsdl.values import value_reader, value_writer
from wsdl.views import View

_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


def _row_view(message: View) -> View:
    if message.columns or len(message.groups) != 1 or message.groups[0].groups:
        raise WshError(f"message {message.name}: only one repeating group of columns is supported")
    return message.groups[0]


class MessageReader:
    """Takes columns in any order, and with no namespace as well as with their own."""

    def __init__(self, message: View, zone: tzinfo) -> None:
        self._message = message
        self._view = view = _row_view(message)
        self._row_tags = {view.tag, view.name}
        self._columns = {
            tag: (index, value_reader(column.type, zone), column.type.kind is Kind.STRING)
            for index, column in enumerate(view.columns)
            for tag in (column.tag, column.name)
        }

    def read(self, payload: Element) -> list[tuple[Any, ...]]:
        if payload.tag != self._message.tag:
            raise FaultError(Cause.INVALID, f"Body: {_unexpected(payload, [self._message.tag])}")
        rows = []
        for number, element in enumerate(payload, 1):
            if element.tag not in self._row_tags:
                raise FaultError(
                    Cause.INVALID, f"{self._message.name}: {_unexpected(element, [self._view.tag])}"
                )
            try:
                if len(element) or not _is_nil_group(element):
                    rows.append(self._read_row(element))
            except ValueError as error:
                raise FaultError(Cause.INVALID, f"{self._view.name}[{number}]: {error}") from None
        if not rows and (payload.text or "").strip(WHITESPACE):
            raise FaultError(
                Cause.INVALID, f"{self._message.name} holds text; send {self._view.name} elements"
            )
        return rows

    def _read_row(self, row: Element) -> tuple[Any, ...]:
        values: list[Any] = [None] * len(self._view.columns)
        seen = set()
        for element in row:
            column = self._columns.get(element.tag)  # type: ignore[arg-type,unused-ignore]
            if column is None:
                raise ValueError(_unexpected(element, [each.tag for each in self._view.columns]))
            index, read, is_string = column
            if index in seen:
                raise ValueError(f"{self._name(index)} is repeated; send one {self._view.name} for each row")
            seen.add(index)
            if len(element):
                raise ValueError(f"{self._name(index)} holds elements; send only its value")
            text = element.text or ""
            if element.get(_NIL) in ("true", "1"):
                if text.strip(WHITESPACE):
                    raise ValueError(
                        f"{self._name(index)} is nil and also has a value; send one or the other"
                    )
            elif is_string:
                values[index] = text
            elif text := text.strip(WHITESPACE):
                try:
                    values[index] = read(text)
                except ValueError as error:
                    raise ValueError(f"{self._name(index)} '{shortened(text)}' {error}") from None
        return tuple(values)

    def _name(self, index: int) -> str:
        return self._view.columns[index].name


def _is_nil_group(childless: Element) -> bool:
    if (childless.text or "").strip(WHITESPACE):
        raise ValueError("it holds text; put each value in its column's element")
    return childless.get(_NIL) in ("true", "1")


def _unexpected(element: Element, expected: Iterable[str]) -> str:
    name = split_tag(str(element.tag))[1]
    namespaces = {local: namespace for namespace, local in map(split_tag, expected)}
    if name in namespaces:
        return f"element '{name}' is in the wrong namespace; use {namespaces[name] or 'none'}"
    return unknown("element", shortened(name), namespaces)


class MessageWriter:
    """Writes a Body's content. A NULL gives no element, and an empty string an empty one."""

    def __init__(self, message: View, prefix: str) -> None:
        self._view = view = _row_view(message)
        namespace = split_tag(message.tag)[0]

        def qualified(tag: str) -> str:
            return tag.replace(f"{{{namespace}}}", f"{prefix}:")

        root, row = qualified(message.tag), qualified(view.tag)
        self._opening = f"<{root} xmlns:{prefix}={quoteattr(namespace)}>"
        self._closing = f"</{root}>"
        self._row_opening, self._row_closing = f"<{row}>", f"</{row}>"
        self._columns = [
            (each.name, f"<{qualified(each.tag)}>", value_writer(each.type), f"</{qualified(each.tag)}>")
            for each in view.columns
        ]

    def write(self, rows: Sequence[Sequence[Any]]) -> str:
        pieces = [self._opening]
        for number, row in enumerate(rows, 1):
            pieces.append(self._row_opening)
            for (name, opening, write, closing), value in zip(self._columns, row, strict=True):
                if value is not None:
                    try:
                        pieces += opening, write(value), closing
                    except ValueError as error:
                        place = f"{self._view.name}[{number}]/{name}"
                        text = f"nothing was committed, since {place} cannot be sent: {error}"
                        raise FaultError(Cause.UNWRITABLE, text) from None
            pieces.append(self._row_closing)
        pieces.append(self._closing)
        return "".join(pieces)
