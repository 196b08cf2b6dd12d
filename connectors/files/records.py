"""Splits a file into records, each with the line on which it starts."""

import codecs
import csv
import io
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from connectors.files.splitting import Splitter
from runtime.errors import WshError

if TYPE_CHECKING:
    from _csv import Reader

MAX_LINE = 16 << 20
"""In characters, of a line and of a field."""
BLOCK = 1 << 16

Record = list[str]


@dataclass
class TextFile:
    path: Path
    name: str
    """As messages show it."""
    encoding: str
    row_end: str | None = None
    _progress: tuple[int, int] | None = None

    def progress(self) -> tuple[int, int] | None:
        return self._progress

    def locate(self, line: int) -> str:
        return f"{self.name} {'row' if self.row_end else 'line'} {line}"

    def lines(self) -> Generator[Iterable[str], None, None]:
        """Block by block. With `row_end`, a line is what that ends."""
        if not (end := self.row_end):
            yield from self.blocks()
            return
        rest = ""
        for block in self.blocks():
            *rows, rest = (rest + block.getvalue()).split(end)
            if len(rest) > MAX_LINE:
                raise WshError(
                    f"{self.name} has a row of over {MAX_LINE:,} characters; check `row_delimiter`"
                )
            yield [row + end for row in rows]
        yield [rest] if rest.strip() else []

    def blocks(self) -> Generator[io.StringIO, None, None]:
        """The text, in pieces that end where a line does."""
        with self._opened() as file:
            for text in self._texts(file, file.read(BLOCK).removeprefix("\ufeff"), BLOCK):
                yield io.StringIO(text, newline="")

    def utf8_pieces(self, size: int) -> Generator[bytes, None, None]:
        """As `blocks`, in UTF-8. The first is a block, and the others have about `size` bytes."""
        with self._opened() as file:
            raw = file.buffer
            is_utf8 = codecs.lookup(self.encoding).name.startswith("utf-8")
            if is_utf8 and (piece := raw.read(BLOCK) + raw.readline(BLOCK)).endswith(b"\n"):
                piece = piece.decode(self.encoding).removeprefix("\ufeff").encode()
                while piece.endswith(b"\n") and (piece.isascii() or piece.decode()):
                    self._note_progress(file)
                    yield piece
                    piece = raw.read(size) + raw.readline(BLOCK)
                # The rest has long lines or other line ends. Going on from the last LF keeps a leading U+FEFF.
                raw.seek(-len(piece) - 1, os.SEEK_CUR)
                first = file.read(BLOCK)[1:]
            else:
                file.seek(0)
                first = file.read(BLOCK).removeprefix("\ufeff")
            yield from map(str.encode, self._texts(file, first, size))

    def _texts(self, file: TextIO, block: str, size: int) -> Iterator[str]:
        while block:
            if len(rest := "" if self.row_end else file.readline(MAX_LINE)) == MAX_LINE:
                raise WshError(f"{self.name} has a line of over {MAX_LINE:,} characters; split it")
            self._note_progress(file)
            yield block + rest
            block = file.read(size)

    def _note_progress(self, file: TextIO) -> None:
        self._progress = os.lseek(file.fileno(), 0, os.SEEK_CUR), os.fstat(file.fileno()).st_size

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                yield file
        except UnicodeError:
            raise WshError(
                f"{self.name} is not {self.encoding.removesuffix('-sig')} text; set `encoding` to the "
                "file's own, such as cp1252 or utf-16, or save it as CSV in UTF-8"
            ) from None
        except OSError as error:
            raise WshError(f"cannot read {self.name}: {error.strerror}; check `file`") from None


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    padded: bool = False
    others: tuple[str, ...] = ()
    """Further delimiters."""
    merged: bool = False
    escape: str | None = None
    keep_escape: bool = False
    row_end: str | None = None

    @property
    def is_plain(self) -> bool:
        return len(self.delimiter) == 1 and not (self.others or self.merged or self.escape or self.row_end)

    def split(self, lines: Iterable[str], *, strict: bool = True) -> "Reader | Splitter":
        if not self.is_plain:
            return Splitter(lines, self, strict=strict, limit=MAX_LINE)
        csv.field_size_limit(MAX_LINE)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.padded and self.delimiter != " ",
            strict=strict,
        )


def is_blank(record: Record) -> bool:
    # DOS programs end a file with Ctrl-Z.
    return not "".join(record).strip().strip("\x1a")


def read_records(
    file: TextFile, dialect: Dialect, skip: int
) -> Generator[tuple[list[Record], list[int]], None, None]:
    """Yields the records after the first `skip` lines with their line numbers, about a block at a time."""
    full = False

    def counted(blocks: Iterator[Iterable[str]]) -> Iterator[Iterable[str]]:
        nonlocal full
        for block in blocks:
            yield block
            full = True

    records: list[Record] = []
    lines: list[int] = []
    line = first = skip + 1
    with closing(file.lines()) as blocks:
        reader = dialect.split(islice(chain.from_iterable(counted(blocks)), skip, None))
        try:
            for record in reader:
                records.append(record)
                lines.append(line)
                line = first + reader.line_num
                if full:
                    yield records, lines
                    records, lines, full = [], [], False
        except csv.Error as error:
            raise WshError(f"{file.locate(line)}: {quoting_fault(error)}") from None
    if records:
        yield records, lines


def quoting_fault(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"a field has over {MAX_LINE:,} characters; look for a quote that is never closed"
    cause = (
        "a quote is never closed" if "end of data" in str(error) else "a quoted field is not closed properly"
    )
    return f"{cause}; close it, double any quote inside it, or set `quote: none`"
