"""Adds committed rows to the end of a file, exactly once, whoever else appends to it.

A commit publishes its rows as a hidden piece, `.wsh-add-ID-TOP-NAME`, whose first TOP bytes are the header.
Under a lock on the directory, each piece is then merged:

    1. write the file and the piece to `.wsh-new-ID-TOP-NAME`
    2. delete the piece, which declares that copy whole
    3. rename the copy over the file

After a crash, a copy that still has its piece is made again, and one without is renamed.
"""

import codecs
import fcntl
import gzip
import os
import re
import secrets
import shutil
import time
from pathlib import Path

from connectors.files.formats import Rendering
from runtime.durability import sync_directory

_PIECE = re.compile(r"\.wsh-(?P<state>add|new)-(?P<rest>[0-9a-f]{24}-(?P<top>\d+)-(?P<name>.+))")
_CHUNK = 1 << 20
_HEADER_WITHIN = 17 << 20  # past the longest header of a user's own


def piece_for(final: Path, top_size: int) -> Path:
    return final.with_name(f".wsh-add-{time.time_ns():016x}{secrets.token_hex(4)}-{top_size}-{final.name}")


def has_header(final: Path, packed: bool, rendering: Rendering) -> bool:
    """Whether the rendering's rows would stand under their own column names. It blocks, and raises OSError."""
    end = rendering.line_end()
    if not (names := rendering.header().removesuffix(end)) or not final.exists():
        return True
    with gzip.open(final) if packed else final.open("rb") as file:
        top = file.read(_HEADER_WITHIN).removeprefix(rendering.preamble() or codecs.BOM_UTF8)
    line = rb"(?:\A|\n|%b)%b(?:\Z|[\r\n]|%b)" % (re.escape(end), re.escape(names), re.escape(end))
    return not top or re.search(line, top, re.IGNORECASE) is not None


def merge_pieces(directory: Path, name: str, line_end: bytes) -> None:
    """Those of one file, or of all if `name` is empty. It blocks, and raises OSError."""
    lock = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        found = filter(None, (_PIECE.fullmatch(path.name) for path in directory.iterdir()))
        own = [each for each in found if name in ("", each["name"])]
        for each in sorted(own, key=lambda each: (each["state"] == "add", each["rest"])):
            final = directory / each["name"]
            piece, copy = (directory / f".wsh-{state}-{each['rest']}" for state in ("add", "new"))
            if each["state"] == "add":
                _join(final, piece, int(each["top"]), copy, line_end)
                sync_directory(directory)
                piece.unlink()
                sync_directory(directory)
            elif piece.exists():
                copy.unlink()
                sync_directory(directory)
                continue
            copy.replace(final)
            sync_directory(directory)
    finally:
        os.close(lock)


def _join(final: Path, piece: Path, top_size: int, copy: Path, line_end: bytes) -> None:
    copy.touch(0o600)
    with piece.open("rb") as rows, copy.open("wb") as joined:
        packed = rows.read(2) == b"\x1f\x8b" and top_size > 0
        tail = _tail(final, packed) if final.exists() else b""
        if tail:
            with final.open("rb") as earlier:
                shutil.copyfileobj(earlier, joined, _CHUNK)
            if not tail.endswith((line_end, b"\n")):
                joined.write(gzip.compress(line_end) if packed else line_end)
        rows.seek(top_size if tail else 0)
        shutil.copyfileobj(rows, joined, _CHUNK)
        joined.flush()
        os.fsync(joined.fileno())
    shutil.copymode(final if final.exists() else piece, copy)


def _tail(path: Path, packed: bool) -> bytes:
    with gzip.open(path) if packed else path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 64))
        return file.read()
