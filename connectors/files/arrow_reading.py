"""Reads the clean stretches of a large file with pyarrow.csv."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from connectors.files.arrow_columns import by_distinct_text, plain_column
from connectors.files.columns import ColumnReader
from connectors.files.conventions import AmbiguousError
from connectors.files.layout import Layout
from connectors.files.records import MAX_LINE
from connectors.files.stretches import Finish
from runtime.engine.columnar.batch import ArrowBatch
from runtime.engine.columnar.frame import DeclinedError, require
from runtime.engine.columnar.texts import bytes_of
from runtime.errors import RowError
from runtime.model.types import DataType

BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))
"""What `str.strip` removes, which is not quite what Arrow calls white space."""


class CleanText:
    """Text is clean when each of its lines is one whole row, and none is filler or has a bad value."""

    def __init__(
        self,
        layout: Layout,
        types: Sequence[DataType],
        readers: Sequence[ColumnReader],
        null_values: Sequence[str],
        first_origin: int,
    ) -> None:
        self._layout = layout
        self._columns = list(zip(types, readers, strict=True))
        self._nulls = pa.array(list(map(str, null_values)), pa.string())
        self._first_origin = first_origin
        self._names = list(map(str, range(layout.width)))
        wanted = [str(at) for at in sorted({*layout.positions, *range(layout.named, layout.width)})]
        self._as_texts = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=wanted,
        )

    def begin(self, data: bytes, spared: int) -> Finish | None:
        """Reads all but the last `spared` rows, as far as that changes nothing. None if the text is not clean."""
        try:
            fields = self._split(data)
            texts = list(map(self._with_nulls, fields))
            arrays = [plain_column(each, *column) for each, column in zip(texts, self._columns, strict=True)]
            if not any(
                each is not None and each.type != pa.string() and not each.null_count for each in arrays
            ):
                _refuse_rows(fields, lambda _, column: pc.is_null(_stripped(column)))
        except (DeclinedError, pa.ArrowException):
            return None
        return partial(self._finish, texts, arrays, len(fields[0]) - spared)

    def _finish(
        self, texts: list[pa.Array], begun: list[pa.Array | None], count: int, first_line: int
    ) -> ArrowBatch | None:
        arrays = []
        try:
            for own, values, (declared, reader) in zip(texts, begun, self._columns, strict=True):
                # The text before this one may have settled a decimal separator meanwhile.
                array = plain_column(own[:count], declared, reader) if values is None else values[:count]
                require(array is not None or not declared.is_number)
                arrays.append(
                    by_distinct_text(own[:count], declared, reader, first_line) if array is None else array
                )
        except (DeclinedError, pa.ArrowException, RowError, AmbiguousError):
            return None
        first = self._first_origin + first_line
        return ArrowBatch(arrays, range(first, first + count))

    def _split(self, data: bytes) -> list[pa.Array]:
        layout, dialect = self._layout, self._layout.dialect
        require(len(data) < MAX_LINE and b"\0" not in data and b"\x1a" not in data)
        require(BOM_UTF8[:1] not in data or BOM_UTF8 not in data)  # One byte is far quicker to seek.
        quote = dialect.quote if dialect.quote and dialect.quote.encode() in data else None
        if quote:
            require(not dialect.padded and _is_plainly_quoted(data, dialect.delimiter, quote))
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self._names),
            csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=quote or False, ignore_empty_lines=False
            ),
            self._as_texts,
        )
        require(all(not bytes_of(table[name].chunk(0)) for name in self._names[layout.named :]))
        columns = [table[str(at)].chunk(0) for at in layout.positions]
        require(len(columns[0]) == len(table))
        columns = list(map(_stripped if dialect.padded else _null_if_empty, columns))
        if header := layout.header:
            names = [header[at].strip() if dialect.padded else header[at] for at in layout.positions]
            _refuse_rows(columns, lambda at, texts: pc.equal(texts, names[at]))
        return columns

    def _with_nulls(self, texts: pa.Array) -> pa.Array:
        if not len(self._nulls):
            return texts
        return pc.if_else(pc.is_in(pc.utf8_trim(texts, BLANKS), self._nulls), None, texts)


def _stripped(texts: pa.Array) -> pa.Array:
    return _null_if_empty(pc.utf8_trim(texts, BLANKS))


def _null_if_empty(texts: pa.Array) -> pa.Array:
    empty = pc.invert(pc.binary_length(texts).cast(pa.bool_()))
    return pc.if_else(empty, None, texts) if empty.true_count else texts


def _refuse_rows(columns: list[pa.Array], test: Callable[[int, pa.Array], pa.Array]) -> None:
    """Declines if all the fields of any row pass the test."""
    suspects = None
    for at, texts in enumerate(columns):
        passing = test(at, texts)
        suspects = passing if suspects is None else pc.and_(suspects, passing)
        if not suspects.true_count:
            return
    raise DeclinedError


def _is_plainly_quoted(data: bytes, delimiter: str, quote: str) -> bool:
    """Arrow accepts stray quotes that Python's reader refuses, and a quoted line break would shift the lines."""
    between = re.escape(delimiter)
    field = rf"(?:[^{quote}{between}\r\n]*|{quote}(?:[^{quote}\r\n]|{quote}{quote})*{quote})"
    pattern = rf"^{field}(?:(?:{between}|\r?\n){field})*$"
    return bool(pc.match_substring_regex(pa.array([data]), pattern).true_count)
