"""What is in a file, apart from where the file is.

The base steps own locations, globs, lists, gzip, commands, naming, staging, appending and rollback. A format is
its options and one thin subclass for each use, as in `delimited.py`:

    class JsonSource(JsonOptions, FileSource):        # source.py; the same for WatchSource in watch.py
        formats = ("jsonl",)
        example = Example(...)
        format: Literal["jsonl"]
        def reading(self, build) -> Reading: ...      # the ports, and how to make a Reader for a LocalFile

    class JsonLookup(JsonOptions, FileLookup):        # lookup.py
        def opener(self, build, types) -> Opener: ... # rows hold just `types`, in order

    class JsonTarget(JsonOptions, FileTarget):        # target.py
        def rendering(self, build, columns) -> Rendering | WholeFile: ...

List the classes in `wsh/catalog/steps.py`; `format: jsonl` then chooses them. A source with several output
groups overrides `plan` and splits the flow that `super().plan` gives. A target with several inputs overrides
`plan` and ends with `self.write(build, flow, columns, rendering)`.

A Reader is made for each file, then opened, read and closed. `locate` must work after `close`, and uses
`LocalFile.name`. Subclass `BlockingReader` (blocking.py) to write it as a plain generator.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from runtime.contracts.rows import Batch
from runtime.contracts.sources import Reader
from runtime.expressions.scope import Mistake
from runtime.model.types import STRING, DataType


class LocalFile(NamedTuple):
    path: Path
    """A regular file, already downloaded and decompressed. It may be empty, and be gone after `close`."""
    name: str
    """As messages and the file-name port show it."""


Opener = Callable[[LocalFile], Reader]


class Reading(NamedTuple):
    opener: Opener
    declared: Mapping[str, DataType]
    """The rows arrive in the `delivered_types` of these."""

    def ports(self, file_name: str | None) -> dict[str, DataType]:
        """With the port for each row's file, if there is one. Raises Mistake."""
        if not file_name:
            return dict(self.declared)
        if file_name.casefold() in map(str.casefold, self.declared):
            raise Mistake(f"'{file_name}' is also a column; choose another `file_name`")
        return {**self.declared, file_name: STRING}


class Rendering(ABC):
    """A file that is a header, its batches and a footer. It keeps no state, and its methods run off the loop."""

    def header(self) -> bytes:
        """Left out when appending to a file that has content."""
        return b""

    @abstractmethod
    def batch(self, batch: Batch) -> bytes:
        """Raises RefusedError if any row cannot be written."""

    def footer(self) -> bytes:
        return b""

    def preamble(self) -> bytes:
        """What comes before even the user's header text, such as a byte-order mark."""
        return b""

    def line_end(self) -> bytes:
        """Added first when appending to a file whose last line lacks it."""
        return b""

    def text(self, lines: str) -> bytes:
        """The user's header or footer. Raises RefusedError if the format has no place for it."""
        return lines.encode()


class WholeFile(ABC):
    """A file that is written in one go, such as Parquet. Its batches are spooled, so rollback is free."""

    def check(self, batch: Batch) -> None:  # noqa: B027 - most formats can hold any row
        """Raises RefusedError if any row cannot be written."""

    @abstractmethod
    def write(self, batches: Iterator[Batch], file: BinaryIO) -> None:
        """Off the loop, once for each file, just before the commit. There may be no batches."""
