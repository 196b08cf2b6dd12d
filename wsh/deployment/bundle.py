"""The archive: a ZIP file whose bytes depend only on what it holds."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from runtime.errors import UsageError

MANIFEST = "wsh-bundle.json"
MAX_BYTES = 64 << 20
MAX_ENTRIES = 10_000


class Manifest(BaseModel):
    format: Literal[1] = 1
    workflows: list[str]
    settings: dict[Literal["semantics", "time_zone", "null_in_comparison"], str]
    connections: dict[str, dict[Literal["written_for", "schemas"], Any]]


@dataclass
class Bundle:
    manifest: Manifest
    texts: dict[str, str]
    """Definitions, by `folder/file.yaml`."""
    files: dict[str, bytes]

    def archive(self) -> bytes:
        entries = {**{name: text.encode() for name, text in self.texts.items()}, **self.files}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), self.manifest.model_dump_json(indent=2))
            for name in sorted(entries):
                archive.writestr(zipfile.ZipInfo(name), entries[name])
        return packed.getvalue()


def is_bundle(path: Path) -> bool:
    """Told by the first entry's name, so that a pack that was cut short is still known as one."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(30 + len(MANIFEST))
        if head[30:] == MANIFEST.encode():
            return True
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def may_hold(name: str) -> bool:
    parts = name.split("/")
    plain = all(part and part[0] != "." and part.isprintable() and "\\" not in part for part in parts)
    return plain and not re.fullmatch(r"wsh(\.[^/]*)?\.yaml", name.casefold())


def is_definition(name: str) -> bool:
    return name.count("/") == 1 and PurePosixPath(name).suffix == ".yaml"


def read_bundle(path: Path) -> Bundle:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [each for each in archive.infolist() if not each.is_dir()]
            if len(entries) > MAX_ENTRIES or sum(each.file_size for each in entries) > MAX_BYTES:
                raise UsageError(
                    f"{path} holds over {MAX_BYTES >> 20} MB or {MAX_ENTRIES:,} files; export fewer workflows"
                )
            if stray := [each.filename for each in entries if not may_hold(each.filename)]:
                raise UsageError(f"{path} holds {stray[0]!r}, which a pack may not write; export it again")
            files = {}
            for each in entries:
                with archive.open(each) as entry:
                    files[each.filename] = entry.read(each.file_size + 1)
        manifest = Manifest.model_validate_json(files.pop(MANIFEST))
        texts = {name: files.pop(name).decode() for name in list(files) if is_definition(name)}
    except (OSError, EOFError, KeyError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error):
        raise UsageError(f"{path} is damaged or was not made by `wsh export`; export it again") from None
    except ValidationError:
        raise UsageError(f"{path} is of a format that this WSH does not know; export it again") from None
    return Bundle(manifest, texts, files)
