"""Files that are written beside their final names, so that each appears whole or not at all.

A draft is `.wsh-OWNER-SET-N.writing`, and once whole `.wsh-OWNER-SET-N.staged`, which a commit may refer to.
The first draft of a set is locked. The lock dies with its process, which is how debris is told from live work.
"""

import fcntl
import os
import re
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from runtime.durability import sync_directory

_DRAFT = re.compile(r"(?P<set>\.wsh-(?P<owner>[0-9a-f]{16})-[0-9a-f]{16})-\d+\.(?P<state>writing|staged)")


class Draft:
    """It holds no descriptor, so there may be any number. Methods block, and raise OSError."""

    def __init__(self, path: Path, replaces: Path | None) -> None:
        self.path = path
        self.size = 0
        """What lies beyond this was taken back, and is cut off when the file is staged."""
        self._replaces = replaces
        mode = replaces.stat().st_mode & 0o777 | 0o600 if replaces else 0o666
        path.touch(mode, exist_ok=False)

    def append(self, data: bytes) -> None:
        with self.path.open("r+b") as file:
            file.seek(self.size)
            file.write(data)
        self.size += len(data)

    def stage(self) -> Path:
        with self.path.open("r+b") as file:
            file.truncate(self.size)
            os.fsync(file.fileno())
        if self._replaces:
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(self._replaces, self.path)
        self.path = self.path.rename(self.path.with_suffix(".staged"))
        return self.path


class DraftSet:
    """The drafts that one commit hands over. Methods block, and raise OSError."""

    def __init__(self, directory: Path, owner: str) -> None:
        self._directory = directory
        self._owner = owner
        self._lock: int | None = None
        self._drafts: list[Draft] = []

    def add(self, replaces: Path | None = None) -> Draft:
        while self._lock is None:
            self._directory.mkdir(parents=True, exist_ok=True)
            self._name = f".wsh-{self._owner}-{secrets.token_hex(8)}"
            first = Draft(self._directory / f"{self._name}-0.writing", replaces)
            with suppress(FileNotFoundError):  # Another run may sweep it away before it is locked.
                lock = os.open(first.path, os.O_RDONLY)
                fcntl.flock(lock, fcntl.LOCK_SH)
                if first.path.exists():
                    self._lock, self._drafts = lock, [first]
                    return first
                os.close(lock)
        self._drafts.append(Draft(self._directory / f"{self._name}-{len(self._drafts)}.writing", replaces))
        return self._drafts[-1]

    def stage(self, wanted: list[Draft]) -> list[Path]:
        staged = [draft.stage() for draft in wanted]
        if staged:
            sync_directory(self._directory)
        handed_over = set(wanted)
        self._drafts = [draft for draft in self._drafts if draft not in handed_over]
        return staged

    def clear(self) -> None:
        """Deletes the drafts that were not handed over, and begins a new set."""
        while self._drafts:
            with suppress(OSError):
                self._drafts.pop().path.unlink()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def sweep(directory: Path, owner: str) -> list[Path]:
    """Deletes the unfinished drafts of dead runs. Gives the owner's staged ones: a commit may refer to them."""
    staged = []
    for path in directory.glob(".wsh-*"):
        if not (draft := _DRAFT.fullmatch(path.name)):
            continue
        first = directory / f"{draft['set']}-0"
        with suppress(OSError):
            for state in ("writing", "staged"):
                with suppress(FileNotFoundError), Path(f"{first}.{state}").open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if file.name == str(path) and state == "writing":
                        path.unlink()  # Under the lock, so that a run which has just made it notices.
            if draft["state"] == "writing":
                path.unlink()
            elif draft["owner"] == owner:
                staged.append(path)
    return staged
