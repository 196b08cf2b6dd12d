"""Reads a delimited file as typed rows."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from connectors.files.blocking import BlockingReader
from connectors.files.columns import ColumnReader, column_readers
from connectors.files.conventions import AmbiguousError
from connectors.files.formats import LocalFile
from connectors.files.layout import Layout, find_layout
from connectors.files.options import DelimitedInput
from connectors.files.records import TextFile
from connectors.files.stretches import Shortcut
from connectors.files.table import Piece, TextTable
from runtime.contracts.resource import Session
from runtime.contracts.rows import Batch
from runtime.contracts.sources import Unreadable
from runtime.errors import RowError, WshError
from runtime.model.types import DataType

LARGE_FILE = 1 << 21
"""In bytes. A smaller file is read in less time than it takes to load pyarrow."""


class DelimitedReader(BlockingReader):
    """Rows hold the columns' `delivered_types`. A row's number is the line on which it starts."""

    def __init__(self, file: LocalFile, columns: Mapping[str, DataType], options: DelimitedInput) -> None:
        self._file = TextFile(file.path, file.name, options.encoding, options.row_delimiter)
        self._columns = columns
        self._options = options

    async def open(self, session: Session) -> None:
        self._settings = session.settings

    def locate(self, number: int) -> str:
        return self._file.locate(number)

    def progress(self) -> tuple[int, int] | None:
        return self._file.progress()

    def reads_ahead_of(self, batch: Batch) -> bool:
        # Arrow frees the interpreter, so the next stretch can be read meanwhile. Not where reading
        # may count repairs, since a batch that is redone takes its own counts back.
        return batch.arrays is not None and not self._settings.powercenter

    def batches(self, first_origin: int) -> Generator[tuple[Batch, Unreadable], None, None]:
        layout = find_layout(self._file, list(self._columns), self._options)
        table = TextTable(self._file, layout, self._options)
        types = self._columns.values()
        readers = column_readers(types, self._options, layout.dialect, table.scan, self._settings)
        with closing(table.pieces(self._shortcut(layout, readers, first_origin))) as pieces:
            for piece in pieces:
                yield (piece, []) if isinstance(piece, Batch) else self._convert(piece, readers, first_origin)

    def _shortcut(self, layout: Layout, readers: list[ColumnReader], first_origin: int) -> Shortcut | None:
        delimiter = layout.dialect.delimiter
        if not layout.dialect.is_plain or self._options.trim == "trailing":
            return None
        # Arrow takes only a one-byte delimiter, and a blank may be padding instead.
        if self._file.path.stat().st_size < LARGE_FILE or not delimiter.isascii() or delimiter in " \0":
            return None
        from connectors.files.arrow_reading import CleanText

        types = list(self._columns.values())
        return CleanText(layout, types, readers, self._options.null_values, first_origin).begin

    def _convert(
        self, piece: Piece, readers: list[ColumnReader], first_origin: int
    ) -> tuple[Batch, Unreadable]:
        causes = dict(piece.misshapen)
        columns = [
            reader.read_plain(texts) or self._read_each(name, reader, texts, piece.lines, causes)
            for name, reader, texts in zip(self._columns, readers, piece.columns, strict=True)
        ]
        rows, lines = list(zip(*columns, strict=True)), piece.lines
        if causes:
            rows = [row for row, line in zip(rows, lines, strict=True) if line not in causes]
            lines = [line for line in lines if line not in causes]
        return (
            Batch(rows, [first_origin + line for line in lines]),
            [(first_origin + line, cause) for line, cause in sorted(causes.items())],
        )

    def _read_each(
        self, name: str, reader: ColumnReader, texts: Sequence[str], lines: list[int], causes: dict[int, str]
    ) -> list[Any]:
        values = []
        for text, line in zip(map(str.strip, texts), lines, strict=True):
            try:
                values.append(reader.read(text, line) if text else None)
            except RowError as error:
                causes.setdefault(line, f"{name}: {error}")
                values.append(None)
            except AmbiguousError as error:
                raise WshError(f"{self.locate(line)}: {name}: {error}") from None
        return values
