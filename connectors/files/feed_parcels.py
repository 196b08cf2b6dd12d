"""Publishes to a topic's directory, one file a parcel.

A line has no room for a key or headers, so those of `NAME.jsonl` are kept beside it in `.NAME.jsonl.keys`.
"""

import hashlib
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from runtime.contracts.sources import Message
from runtime.durability import sync_directory
from runtime.errors import WshError

Label = tuple[bytes | None, tuple[tuple[str, bytes | None], ...]]
"""A message's key and headers."""


def write_parcel(directory: Path, series: str, number: int, messages: Sequence[Message]) -> None:
    """Blocks, and raises OSError."""
    import msgspec

    path = directory / f"{_prefix(directory, series)}-{number:012}.jsonl"
    if not path.exists():
        if any(each.key is not None or each.headers for each in messages):
            labels = msgspec.json.encode([(each.key, each.headers) for each in messages])
            _staged(_labels_path(path), labels).replace(_labels_path(path))
        _staged(path, b"".join(each.payload + b"\n" for each in messages)).replace(path)
    sync_directory(directory)


def read_labels(path: Path) -> list[Label]:
    """One for each line, or none."""
    import msgspec

    try:
        return msgspec.json.decode(_labels_path(path).read_bytes(), type=list[Label])
    except FileNotFoundError:
        return []
    except msgspec.DecodeError as error:
        raise WshError(f"{_labels_path(path)} is damaged: {error}; restore or delete it") from None


def _prefix(directory: Path, series: str) -> str:
    """Begins with the time of the series' first parcel, so that a later series sorts after it."""
    token = hashlib.sha256(series.encode()).hexdigest()[:16]
    marker = directory / f".{token}.series"
    if not marker.exists():
        staged = _staged(marker, f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}".encode())
        # A link never replaces, so workers that race agree on one time.
        with suppress(FileExistsError):
            marker.hardlink_to(staged)
        staged.unlink()
    return f"{marker.read_text()}-{token}"


def _staged(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with staged.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        staged.unlink(missing_ok=True)
        raise
    return staged


def _labels_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.keys")
