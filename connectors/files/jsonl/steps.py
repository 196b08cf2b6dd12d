"""JSON Lines files as a source, a watched directory, a lookup and a target."""

from typing import Literal

from pydantic import Field

from connectors.files.formats import Opener, Reading, Rendering
from connectors.files.jsonl.reader import JsonLinesReader
from connectors.files.lookup import FileLookup
from connectors.files.record_files import Records
from connectors.files.source import FileSource
from connectors.files.target import FileTarget
from connectors.files.watch import WatchSource
from connectors.messages.formats import Body, Encoder
from connectors.messages.json_format import decoder, object_encoder
from connectors.messages.options import column_named, written_path
from runtime.contracts.rows import Batch
from runtime.engine.builder import Builder
from runtime.engine.step import Example
from runtime.errors import RefusedError, RowError
from runtime.expressions.scope import Mistake
from runtime.model.options import Name, Options, PortType
from runtime.model.types import DataType


class _JsonLines(Options):
    format: Literal["jsonl"]
    """One JSON object on each line, in UTF-8."""
    paths: dict[Name, Name] = Field(default_factory=dict)
    """Where a column is in a nested object, as in `city: customer.address.city`."""

    def body(self, build: Builder, types: dict[str, DataType], each: Name | None = None) -> Body:
        return Body(
            {str(name): type_ for name, type_ in types.items()},
            build.settings,
            {column_named(name, types): written_path(path) for name, path in self.paths.items()},
            written_path(each) if each else None,
        )


class _JsonInput(_JsonLines):
    each: Name | None = None
    """The path of an array. Each element gives a row, with the outer fields repeated."""

    def opener(self, build: Builder, types: dict[str, DataType]) -> Opener:
        body = self.body(build, types, self.each)
        return lambda file: JsonLinesReader(file, decoder(body))


class _JsonColumns(_JsonInput):
    columns: dict[Name, PortType] = Field(min_length=1)
    """Each key to read, in any letter case, with its type."""

    def reading(self, build: Builder) -> Reading:
        declared: dict[str, DataType] = dict(self.columns.items())
        return Reading(self.opener(build, declared), declared)


class JsonLinesSource(_JsonColumns, FileSource):
    """Reads JSON Lines files."""

    formats = ("jsonl",)
    example = Example(
        steps="""
            - source: src_orders
              file: orders.jsonl
              format: jsonl
              each: items
              columns: {id: integer, city: string(10), sku: string(4)}
              paths: {city: customer.city}
            - {target: out, file: out.csv}
        """,
        files={
            "orders.jsonl": '{"id": 1, "customer": {"city": "Oslo"}, "items": [{"sku": "A"}, {"sku": "B"}]}\n'
        },
        gives="id,city,sku\n1,Oslo,A\n1,Oslo,B\n",
    )


class JsonLinesWatch(_JsonColumns, WatchSource):
    """Loads each JSON Lines file that arrives in a directory, once and in one transaction."""

    formats = ("jsonl",)
    example = Example(
        steps="""
            - {source: src, watch: in/*.jsonl, settle: 0s, format: jsonl, columns: {id: integer}}
            - {target: tgt, connection: dwh, table: orders, columns: [id]}
        """,
        files={"in/north.jsonl": '{"id": 1}\n'},
        sql="CREATE TABLE orders (id INTEGER)",
        query="SELECT id FROM orders",
        gives="1\n",
    )


class JsonLinesLookup(_JsonInput, FileLookup):
    """Adds the values of the line that matches in a JSON Lines file."""

    formats = ("jsonl",)
    example = Example(
        steps="""
            - {source: src, file: in.csv, columns: {id: integer}}
            - {lookup: lkp, file: cities.jsonl, format: jsonl, match: {id: id}, returns: {city: string(10)}}
            - {target: out, file: out.csv}
        """,
        files={"in.csv": "id\n1\n", "cities.jsonl": '{"id": 1, "city": "Oslo"}\n'},
        gives="id,city\n1,Oslo\n",
    )


class _Lines(Records):
    def __init__(self, encode: Encoder) -> None:
        super().__init__(encode_text=str.encode, line_end=b"\n")
        self._encode = encode

    def batch(self, batch: Batch) -> bytes:
        try:
            return b"".join([self._encode(row) + b"\n" for row in batch.rows])
        except (RowError, UnicodeError) as error:
            raise RefusedError(str(error)) from None


class JsonLinesTarget(_JsonLines, FileTarget):
    """Writes JSON Lines files. Decimals are exact numbers, and times carry the project's offset."""

    formats = ("jsonl",)
    example = Example(
        steps="""
            - {source: src, file: in.csv, columns: {id: integer, city: string(10)}}
            - {target: out, file: out.csv, format: jsonl, paths: {city: customer.city}}
        """,
        files={"in.csv": "id,city\n1,Oslo\n"},
        gives='{"id":1,"customer":{"city":"Oslo"}}\n',
    )

    def rendering(self, build: Builder, columns: dict[str, DataType]) -> Rendering:
        try:
            return _Lines(object_encoder(self.body(build, columns)))
        except ValueError as error:
            raise Mistake(f"paths: {error}") from None
