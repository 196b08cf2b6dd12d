"""Reading and writing for the formats in which a file is a run of independent records."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Generic, TypeVar

from connectors.fields import each_decoded
from connectors.files.blocking import BlockingReader
from connectors.files.formats import LocalFile, Rendering
from runtime.contracts.rows import BATCH_ROWS, Batch, Row
from runtime.contracts.sources import Unreadable
from runtime.engine.flow import Flow
from runtime.errors import RefusedError, RowError, WshError
from runtime.expressions.terms import Apply, Column, Operation, Term
from runtime.model.types import BINARY

R = TypeVar("R", str, bytes)

BATCH_BYTES = 1 << 19


class RecordReader(BlockingReader, Generic[R]):
    unit = "record"

    def __init__(self, file: LocalFile) -> None:
        self.file = file

    @abstractmethod
    def records(self) -> Generator[tuple[int, R], None, None]:
        """Each with its number, from 1. Raises WshError where the next record cannot be found."""

    @abstractmethod
    def rows(self, record: R) -> Sequence[Row]:
        """Raises RowError."""

    def locate(self, number: int) -> str:
        return f"{self.file.name} {self.unit} {number}"

    def batches(self, first_origin: int) -> Generator[tuple[Batch, Unreadable], None, None]:
        try:
            with closing(self.records()) as records:
                for origins, group in _grouped(records, first_origin):
                    yield self.decode(origins, group)
        except OSError as error:
            raise WshError(f"cannot read {self.file.name}: {error.strerror}; check `file`") from None

    def decode(self, origins: list[int], records: list[R]) -> tuple[Batch, Unreadable]:
        return each_decoded(self.rows, zip(origins, records, strict=True))


def _grouped(records: Iterable[tuple[int, R]], first_origin: int) -> Iterator[tuple[list[int], list[R]]]:
    origins: list[int] = []
    group: list[R] = []
    size = 0
    try:
        for number, record in records:
            origins.append(first_origin + number)
            group.append(record)
            size += len(record)
            if size >= BATCH_BYTES or len(group) == BATCH_ROWS:
                yield origins, group
                origins, group, size = [], [], 0
    except WshError:
        # An earlier record's error is nearer to the cause.
        if group:
            yield origins, group
        raise
    if group:
        yield origins, group


def record_column(flow: Flow, values: Sequence[Term], encode: Callable[[Row], bytes]) -> list[Column]:
    """Records are made within the mapping, so that each misfit is one row's error and each cut counts once."""
    operation = Operation("record", lambda *row: encode(row), sees_nulls=True)
    return [flow.compute("record", Apply(operation, tuple(values), BINARY))]


class Records(Rendering):
    """For rows that are a `record_column`. With no `encode_text`, the file has no place for a user's lines."""

    def __init__(
        self,
        header: bytes = b"",
        preamble: bytes = b"",
        encode_text: Callable[[str], bytes] | None = None,
        line_end: bytes = b"",
    ) -> None:
        self._header = header
        self._preamble = preamble
        self._encode_text = encode_text
        self._line_end = line_end

    def line_end(self) -> bytes:
        return self._line_end

    def header(self) -> bytes:
        return self._header

    def preamble(self) -> bytes:
        return self._preamble

    def batch(self, batch: Batch) -> bytes:
        return b"".join([row[0] for row in batch.rows])

    def text(self, lines: str) -> bytes:
        if not lines:
            return b""
        if not self._encode_text:
            raise RefusedError("this format has no place for header or footer text; remove it")
        try:
            return self._encode_text(lines)
        except RowError as error:
            raise RefusedError(str(error)) from None
