"""Messages that are each one JSON object.

A message that spells every key and type as declared is decoded straight into a row. Any other takes the
careful path, which defines what a message means. Each is decoded alone, so none can affect its neighbour.
"""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Annotated, Any, TypeVar

import msgspec

from connectors.fields import BIGINT_RANGE, MAX_EXPONENT, decoded, shown, text_parser, text_writer
from connectors.messages.formats import Body, Decoder, Encoder
from connectors.messages.nested import Flattener, Node
from connectors.messages.paths import nester, outline
from runtime.contracts.rows import Batch, Row
from runtime.contracts.sources import Unreadable
from runtime.errors import RowError
from runtime.expressions.settings import Settings
from runtime.model.types import DataType, Kind

T = TypeVar("T")

_DIRECT: dict[Kind, Any] = {
    Kind.INTEGER: Annotated[int, msgspec.Meta(ge=BIGINT_RANGE[0], le=BIGINT_RANGE[-1])],
    Kind.DECIMAL: Decimal,
    Kind.DOUBLE: float,
}
_REFUSALS = (msgspec.DecodeError, ValueError, ArithmeticError, RecursionError)
_UNSPELLABLE = re.compile(r'["\\\x00-\x1f]')
_BOOLEANS = {b"true": "1", b"false": "0"}

_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_string = msgspec.json.Decoder(str).decode


class _JsonNode(Node):
    """Holds the value's text."""

    def __init__(self, content: bytes, columns: list[tuple[Kind, Callable[[str], Any]]]) -> None:
        super().__init__(content)
        self._columns = columns

    @property
    def is_null(self) -> bool:
        return bool(self.content == b"null")

    def opened(self) -> Mapping[str, Any] | list[Any] | None:
        if self.content.startswith(b"["):
            return _parsed(self.content, _decode_array)
        return _parsed(self.content, _decode_object) if self.content.startswith(b"{") else None

    def read(self, column: int) -> Any:
        kind, parse = self._columns[column]
        return parse(_value_text(self.content, kind))

    def child(self, content: Any) -> Node:
        return _JsonNode(bytes(content), self._columns)


class NestedJson(Decoder):
    """The careful path."""

    def __init__(self, body: Body) -> None:
        self._columns = [(each.kind, text_parser(each.kind, body.settings)) for each in body.columns.values()]
        self._flattener = Flattener(body)
        self._takes_array = body.each is not None or any(
            not path or isinstance(path[0], int) for path in body.paths.values()
        )

    def rows(self, payload: bytes) -> list[Row]:
        payload = payload.removeprefix(codecs.BOM_UTF8)
        if not payload.strip():
            raise RowError("the message is empty; expected a JSON object")
        is_array = self._takes_array and payload.lstrip().startswith(b"[")
        message = _JsonNode(payload.strip(), self._columns)
        message.inside = _parsed(payload, _decode_array) if is_array else _parsed(payload, _decode_object)
        return self._flattener.rows(message)


class JsonFormat(NestedJson):
    """For columns that are all keys of the message itself."""

    def __init__(self, columns: Mapping[str, DataType], settings: Settings) -> None:
        super().__init__(Body(columns, settings))
        self._names = [str(name) for name in columns]
        self._kinds = [kind for kind, _ in self._columns]
        self._parsers = [parse for _, parse in self._columns]
        self._decimals = [itemgetter(at) for at, kind in enumerate(self._kinds) if kind is Kind.DECIMAL]
        self._textual = [at for at, kind in enumerate(self._kinds) if kind in (Kind.DATETIME, Kind.BINARY)]
        self._decode_direct = _direct_decoder(self._names, self._kinds)
        self._decode_sparse = _direct_decoder(self._names, self._kinds, sparse=True)

    def decode(self, payloads: Sequence[bytes], first_origin: int) -> tuple[Batch, Unreadable]:
        rows: list[Row] = []
        odd: list[int] = []
        decode, as_row, add = self._decode_direct, msgspec.structs.astuple, rows.append
        blank = (None,) * len(self._names)
        for payload in payloads:
            try:
                add(as_row(decode(payload)))
            except _REFUSALS:
                try:
                    add(as_row(self._decode_sparse(payload)))
                except _REFUSALS:
                    add(blank)
                if rows[-1] == blank:
                    odd.append(len(rows) - 1)
        odd += self._wild_decimals(rows)
        odd += self._parse_textual(rows)

        causes: dict[int, str] = {}
        for index in sorted(set(odd)):
            try:
                (rows[index],) = self.rows(payloads[index])
            except RowError as error:
                causes[index] = str(error)
        if not causes:
            return Batch(rows, range(first_origin, first_origin + len(rows))), []
        kept = [index for index in range(len(rows)) if index not in causes]
        return (
            Batch([rows[index] for index in kept], [first_origin + index for index in kept]),
            [(first_origin + index, cause) for index, cause in causes.items()],
        )

    def _wild_decimals(self, rows: list[Row]) -> list[int]:
        """The rows in which msgspec let NaN, an infinity or an absurd exponent through."""
        return [
            index
            for pick in self._decimals
            for index, number in enumerate(map(pick, rows))
            if number is not None and not (number.is_finite() and abs(number.adjusted()) <= MAX_EXPONENT)
        ]

    def _parse_textual(self, rows: list[Row]) -> list[int]:
        """Converts in place the values that JSON can only hold as strings. Gives the rows that failed."""
        failed = []
        for index, row in enumerate(rows if self._textual else ()):
            values = list(row)
            try:
                for at in self._textual:
                    if values[at] is not None:
                        values[at] = self._parsers[at](values[at])
            except RowError:
                failed.append(index)
            rows[index] = tuple(values)
        return failed


def decoder(body: Body) -> Decoder:
    return (
        NestedJson(body) if body.paths or body.each is not None else JsonFormat(body.columns, body.settings)
    )


async def encoder(body: Body) -> Encoder:
    return object_encoder(body)


def object_encoder(body: Body) -> Encoder:
    nest, encode = nester(outline(body.written_paths)), msgspec.json.Encoder().encode
    spelled = [
        (at, text_writer(port, body.settings))
        for at, port in enumerate(body.columns.values())
        if port.kind not in (Kind.STRING, Kind.INTEGER)
    ]

    def encode_row(row: Row) -> bytes:
        values = list(row)
        for at, write in spelled:
            if (value := row[at]) is not None:
                is_number = isinstance(value, Decimal | float | int)
                values[at] = msgspec.Raw(write(value)) if is_number else write(value)
        return encode(nest(tuple(values)))

    return encode_row


def _direct_decoder(names: list[str], kinds: list[Kind], sparse: bool = False) -> Callable[[bytes], Any]:
    """A sparse one lets keys be missing, if no other key could be one of them in another letter case."""
    if any(map(_UNSPELLABLE.search, names)):
        # msgspec cannot name such a field, so this decoder accepts nothing.
        return msgspec.json.Decoder(Annotated[int, msgspec.Meta(ge=1, le=0)]).decode
    fields = [(f"field{at}", _DIRECT.get(kind, str) | None) for at, kind in enumerate(kinds)]
    keys = {field: name for (field, _), name in zip(fields, names, strict=True)}
    declared = [(*field, None) for field in fields] if sparse else fields
    message = msgspec.defstruct("Message", declared, rename=keys, gc=False, forbid_unknown_fields=sparse)
    return msgspec.json.Decoder(message).decode


def _parsed(payload: bytes, decode: Callable[[bytes], T]) -> T:
    try:
        return decode(payload)
    except RecursionError:
        raise RowError("the message is nested too deeply; flatten it") from None
    except UnicodeError:
        raise RowError("the message is not valid JSON: it is not UTF-8 text") from None
    except msgspec.ValidationError:
        start = shown(payload[:80].decode(errors="replace"))
        raise RowError(f"the message is not a JSON object: {start}") from None
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        if "truncated" in cause:
            # msgspec reports a lone surrogate near the end as truncation.
            cause = "it ends too soon" + (", or holds a lone surrogate" if b"\\ud" in payload.lower() else "")
        raise RowError(f"the message is not valid JSON: {cause}") from None


def _value_text(field: bytes, kind: Kind) -> str:
    """A value as it was written, so that no number passes through a float."""
    if field.startswith(b'"'):
        try:
            return _decode_string(field)
        except (UnicodeError, msgspec.DecodeError):
            raise RowError("the value is not UTF-8 text") from None
    if field.startswith((b"{", b"[")):
        if kind is Kind.STRING:
            return decoded(field, "UTF-8")
        raise RowError(f"expected one value, not {'an object' if field.startswith(b'{') else 'an array'}")
    if kind in (Kind.DATETIME, Kind.BINARY):
        form = "an ISO date such as 2026-03-14T09:30:00Z" if kind is Kind.DATETIME else "Base64"
        raise RowError(f"expected a string that holds {form}, not {shown(field.decode())}")
    return _BOOLEANS.get(field) or field.decode()
