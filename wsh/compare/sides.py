"""Reads a delimited file or a table as rows of text."""

from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from connectors.files.layout import DELIMITERS, HEAD_LINES
from connectors.files.records import Dialect, TextFile, is_blank, read_records
from runtime.contracts.database import Database
from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.model.project import Project
from runtime.model.types import DataType
from wsh.databases import connected

Cells = list[str | None]


@dataclass
class Side:
    name: str
    columns: list[str]
    rows: AsyncIterator[list[Cells]]
    types: list[DataType] | None = None
    """Only a table has them."""
    named: bool = True


def file_side(name: str, encoding: str, delimiter: str | None, *, header: bool) -> Side:
    file = TextFile(Path(name), name, encoding)
    with closing(file.blocks()) as blocks:
        head = list(islice(chain.from_iterable(blocks), HEAD_LINES))
    tops = {each: _top(head, each, header=header) for each in ([delimiter] if delimiter else DELIMITERS)}
    width = max(len(top) for top, _ in tops.values())
    chosen = [each for each, (top, _) in tops.items() if len(top) == width]
    if width > 1 and len(chosen) > 1:
        raise UsageError(f"{name}: {chosen[0]!r} and {chosen[1]!r} split it equally well; give --delimiter")
    top, skip = tops[chosen[0]]
    if header and not top:
        raise UsageError(f"{name} has no header; if it is meant to be empty, give --no-header")
    columns = [f"column_{number}" for number in range(1, width + 1)]
    if header:
        columns = [each.strip() for each in (top[0].removeprefix("#").strip(' "'), *top[1:])]
        columns = [each or f"column_{number}" for number, each in enumerate(columns, 1)]
    return Side(name, columns, _file_rows(file, chosen[0], skip if header else 0, width), named=header)


def _top(head: list[str], delimiter: str, *, header: bool) -> tuple[list[str], int]:
    """The first row that is not a title, and the line on which it ends."""
    reader = Dialect(delimiter, '"').split(head, strict=False)
    rows = [(record, reader.line_num) for record in reader if not is_blank(record)]
    wide = [each for each in rows if sum(bool(cell.strip()) for cell in each[0]) > 1]
    if header and wide and len(wide) * 2 >= len(rows):
        return wide[0]
    return rows[0] if rows else ([], 0)


async def _file_rows(file: TextFile, delimiter: str, skip: int, width: int) -> AsyncIterator[list[Cells]]:
    def fitted(records: list[list[str]], lines: list[int]) -> Iterator[Cells]:
        for record, line in zip(records, lines, strict=True):
            if width != 1 and len(record) <= 1 and is_blank(record):
                continue
            if max(len(record), 1) < width or any(record[width:]):
                raise UsageError(
                    f"{file.locate(line)} has {len(record)} fields where the first row has {width};"
                    " correct it, or give --delimiter"
                )
            yield [*record[:width]] or [""]

    for records, lines in read_records(file, Dialect(delimiter, '"'), skip):
        yield list(fitted(records, lines))


@asynccontextmanager
async def table_side(project: Project, name: str) -> AsyncIterator[Side]:
    connection, _, table_name = name.partition(":")
    if connection not in project.connections:
        raise UsageError(f"{name} is no file, and {unknown('connection', connection, project.connections)}")
    async with connected(project, connection) as database:
        table = await database.describe(table_name)
        columns = [each.name for each in table.columns]
        query = f"SELECT {', '.join(map(database.quote, columns))} FROM {table.name}"
        async with aclosing(_table_rows(database, query)) as rows:
            yield Side(name, columns, rows, [each.type for each in table.columns])


async def _table_rows(database: Database, query: str) -> AsyncGenerator[list[Cells], None]:
    async with aclosing(database.stream(query, size=5000)) as batches:
        async for batch in batches:
            yield [[_text(value) for value in row] for row in batch]


def _text(value: Any) -> str | None:
    """Binary values are spelled as file targets write them."""
    return None if value is None else b64encode(value).decode() if isinstance(value, bytes) else str(value)
