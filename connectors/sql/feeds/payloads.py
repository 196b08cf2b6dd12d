"""A changed row as a message. Values travel as text, so that a stored reject loses no digit."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from connectors.fields import Numbers, project_time, shown
from connectors.messages.formats import Decoder
from runtime.contracts.changes import Action
from runtime.contracts.rows import Row
from runtime.errors import RowError
from runtime.expressions.settings import Settings
from runtime.model.types import DataType, Kind

Values = dict[str, str | None]
Operation = Literal["snapshot", "insert", "update", "delete"]
Detail = Literal["operation", "commit_time", "transaction_id", "row_type"]


class RowChange(msgspec.Struct, omit_defaults=True, gc=False):
    row: Values
    operation: Operation = "insert"
    replaces: Values | None = None
    """The row as it was, when an update changed its key."""
    commit_time: datetime | None = None
    transaction_id: int | None = None


encode: Callable[[RowChange], bytes] = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(RowChange).decode
_ROW_TYPES = {"snapshot": 0, **{each.name.lower(): each.value for each in Action}}


class RowDecoder(Decoder):
    """A row holds the columns, then the details asked for."""

    def __init__(
        self, columns: Sequence[tuple[str, DataType]], details: Sequence[Detail], settings: Settings
    ) -> None:
        self._parsers = [(name, _parser(type_.kind, settings)) for name, type_ in columns]
        self._details = details
        self._zone = settings.time_zone

    def rows(self, payload: bytes) -> list[Row]:
        try:
            change = _decode(payload)
        except msgspec.DecodeError as error:
            raise RowError(str(error)) from None
        if change.replaces is None:
            return [self._row(change.row, change.operation, change)]
        return [self._row(change.replaces, "delete", change), self._row(change.row, "insert", change)]

    def _row(self, texts: Values, operation: Operation, change: RowChange) -> Row:
        values = []
        for name, parse in self._parsers:
            try:
                text = texts[name]
                values.append(None if text is None else parse(text))
            except KeyError:
                raise RowError(f"{name}: the column was not being read when this change was stored") from None
            except RowError as error:
                raise RowError(f"{name}: {error}") from None
        if self._details:
            details: Mapping[Detail, Any] = {
                "operation": operation,
                "commit_time": change.commit_time and project_time(change.commit_time, self._zone),
                "transaction_id": change.transaction_id,
                "row_type": _ROW_TYPES[operation],
            }
            values += [details[each] for each in self._details]
        return tuple(values)


def _parser(kind: Kind, settings: Settings) -> Callable[[str], Any]:
    def moment(text: str) -> datetime:
        try:
            return project_time(datetime.fromisoformat(text), settings.time_zone)
        except ValueError:
            raise RowError(f"{shown(text)} is not an ISO date in the years 1 to 9999") from None

    if kind is Kind.STRING:
        return str
    if kind is Kind.BINARY:
        return _binary
    return moment if kind is Kind.DATETIME else Numbers(kind, settings).parse


def _binary(text: str) -> bytes:
    try:
        if text.startswith("\\x"):
            return bytes.fromhex(text[2:])
    except ValueError:
        pass
    raise RowError(f"{shown(text)} is not binary; declare the column as a string")
