"""The archive: a ZIP file with a manifest, and a member of JSON lines for each table."""

import hashlib
import zlib
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from zipfile import BadZipFile, ZipFile

import msgspec

from runtime.contracts.rows import Row
from runtime.engine.state_format import decode, encode
from runtime.errors import UsageError, WshError

FORMAT = 1
_MANIFEST = "wsh-backup.json"
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, OSError, RuntimeError, msgspec.DecodeError)

SqlType = Literal["TEXT", "BIGINT", "NUMERIC", "DOUBLE PRECISION", "TIMESTAMP", "BLOB"]


class Table(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(pattern=r"\Awsh_\w+\Z")]
    part: Annotated[str, msgspec.Meta(pattern=r"\A((sessions/)?\w[\w.]*)?\Z")]
    """The SQLite file that it came from."""
    columns: dict[str, SqlType]
    key: tuple[str, ...]
    member: str = ""
    rows: int = 0
    sha256: str = ""


class Manifest(msgspec.Struct):
    format: int
    wsh: str
    project: str
    taken: datetime
    versions: dict[str, dict[str, int]] = {}
    """Of each part's components."""
    tables: list[Table] = []


class _Header(msgspec.Struct):
    format: int
    wsh: str


@dataclass(frozen=True)
class Archive:
    file: ZipFile
    manifest: Manifest

    def chunks(self, table: Table) -> Iterator[list[Row]]:
        with self.file.open(table.member) as member:
            for line in member:
                yield list(decode(line.decode()))

    def records(self, name: str) -> Iterator[dict[str, Any]]:
        """The rows of every part's table of this name."""
        for table in self.manifest.tables:
            for chunk in self.chunks(table) if table.name == name else ():
                yield from (dict(zip(table.columns, row, strict=True)) for row in chunk)

    async def add(self, table: Table, chunks: AsyncIterable[list[Row]]) -> None:
        table.member = f"{len(self.manifest.tables) + 1}-{table.name}.jsonl"
        digest = hashlib.sha256()
        with self.file.open(table.member, "w", force_zip64=True) as member:
            async for chunk in chunks:
                digest.update(line := encode(chunk).encode() + b"\n")
                member.write(line)
                table.rows += len(chunk)
        table.sha256 = digest.hexdigest()
        self.manifest.tables.append(table)

    def finish(self) -> None:
        self.file.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(self.manifest)))


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Reads all of it first, so that damage is found before anything is changed."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}; name a file that `wsh backup` wrote") from None
    with stream:
        try:
            archive = _verified(ZipFile(stream), path)
        except _DAMAGE:
            raise WshError(
                f"{path} is damaged, cut short or not a file that `wsh backup` wrote; use another copy"
            ) from None
        yield archive


def _verified(file: ZipFile, path: Path) -> Archive:
    text = file.read(_MANIFEST)
    if (header := msgspec.json.decode(text, type=_Header)).format > FORMAT:
        raise WshError(f"{path} is in the newer format of WSH {header.wsh}; restore it with that version")
    manifest = msgspec.json.decode(text, type=Manifest)
    for table in manifest.tables:
        with file.open(table.member) as member:
            if hashlib.file_digest(member, "sha256").hexdigest() != table.sha256:  # type: ignore[call-overload]
                raise BadZipFile
    return Archive(file, manifest)
