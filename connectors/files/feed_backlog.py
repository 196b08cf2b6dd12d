"""Counts the lines that a topic's files hold past a stream's positions."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from connectors.files.feed_topic import feed_files


class LineCounter:
    """Reads no byte twice, however often it is asked."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._counted: dict[str, tuple[int, int]] = {}
        """For each file, an offset and the number of the line there."""

    def after(self, positions: Mapping[str, str]) -> int:
        names = feed_files(self._directory) if self._directory.exists() else []
        counted, waiting = {}, 0
        for name in names:
            start, first = map(int, positions.get(name, "0:1").split(":")[:2])
            offset, line = max((start, first), self._counted.get(name, (0, 1)))
            with suppress(FileNotFoundError):
                if (path := self._directory / name).stat().st_size > offset:
                    with path.open("rb") as file:
                        file.seek(offset)
                        while block := file.read(1 << 20):
                            offset, line = offset + len(block), line + block.count(b"\n")
                counted[name] = offset, line
                waiting += line - first
        self._counted = counted
        return waiting
