"""Reads a large file in stretches: whole where the text is clean, and record by record where it is not."""

import csv
import io
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice

from connectors.files.layout import Layout
from connectors.files.records import BLOCK, Record, TextFile, quoting_fault
from runtime.contracts.rows import Batch
from runtime.engine.columnar.ahead import mapped_ahead
from runtime.errors import WshError

STRETCH = 1 << 21
"""In bytes."""

Finish = Callable[[int], Batch | None]
"""Takes the number of a text's first line. None if the text is not clean."""
Shortcut = Callable[[bytes, int], Finish | None]
"""Takes UTF-8 and how many rows to leave at its end, and does the work that needs no earlier text."""
Records = tuple[list[Record], list[int]]


class Stretches:
    def __init__(self, file: TextFile, layout: Layout, shortcut: Shortcut, spared: int) -> None:
        """At least `spared` rows follow each batch, so that none of its own can be part of a footer."""
        self._file = file
        self._layout = layout
        self._shortcut = shortcut
        self._spared = spared
        self._texts = file.utf8_pieces(STRETCH)
        self._stretches = mapped_ahead(self._begun, self._cut())
        self._waiting: deque[list[str]] = deque()
        self._fault: WshError | None = None
        self._line = layout.skip + 1

    def read(self) -> Generator[Batch | Records, None, None]:
        with closing(self._texts), closing(self._stretches):
            # The first block is read record by record, which settles most columns' decimal separators.
            self._skip_head()
            while self._waiting:
                yield self._records()
            for text, end, finish in self._stretches:
                if finish and (batch := finish(self._line)):
                    self._line += len(batch)
                    yield batch
                    continue
                self._wait(text[:end])
                while self._waiting:
                    yield self._records()
        if self._fault:
            raise self._fault

    def _skip_head(self) -> None:
        left = self._layout.skip
        for text in self._texts:
            block = io.StringIO(text.decode(), newline="")
            left -= len(list(islice(block, left)))
            if rest := block.read():
                self._wait(rest.encode())
                return

    def _cut(self) -> Iterator[tuple[bytes, int]]:
        """Each stretch, and where its own text ends: the spared lines after that begin the next one too."""
        spare = b""
        try:
            for more in self._texts:
                text = spare + more
                end = len(text)
                for _ in range(self._spared):
                    end = text.rfind(b"\n", 0, max(end - 1, 0)) + 1
                spare = text[end:]
                if not end or spare.count(b"\r") != spare.count(b"\r\n"):
                    spare, end = b"", len(text)
                yield text, end
        except WshError as fault:
            self._fault = fault  # It waits until the text before it has been read.
        if spare:
            yield spare, len(spare)

    def _begun(self, stretch: tuple[bytes, int]) -> tuple[bytes, int, Finish | None]:
        text, end = stretch
        has_spare = end < len(text) or not self._spared
        return text, end, self._shortcut(text, self._spared) if has_spare else None

    def _wait(self, text: bytes) -> None:
        lines = io.StringIO(text.decode(), newline="")
        self._waiting.extend(iter(lambda: lines.readlines(BLOCK), []))

    def _records(self) -> Records:
        """The records of one block, and of the next too if a quoted field runs on into it."""
        available = 0

        def text_lines() -> Iterator[str]:
            nonlocal available
            while True:
                while self._waiting:
                    available += len(self._waiting[0])
                    yield from self._waiting.popleft()
                if not (following := next(self._stretches, None)):
                    break
                text, end, _ = following
                self._wait(text[:end])
            if self._fault:
                raise self._fault

        records, lines, first = [], [], self._line
        reader = self._layout.dialect.split(text_lines())
        try:
            for record in reader:
                records.append(record)
                lines.append(self._line)
                self._line = first + reader.line_num
                if reader.line_num == available:
                    break
        except csv.Error as error:
            raise WshError(f"{self._file.locate(self._line)}: {quoting_fault(error)}") from None
        return records, lines
