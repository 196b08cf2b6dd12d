"""A watched directory: which files are whole and new, and what becomes of loaded ones. Methods block."""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from connectors.files.naming import numbered
from connectors.files.watch_record import Entry, Record, Stamp
from runtime.durability import sync_directory
from runtime.errors import WshError

TEMPORARY_NAME = re.compile(r"[.~#].*|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|swp))", re.IGNORECASE)


@dataclass(frozen=True)
class Watch:
    pattern: Path
    settle: float
    marker: str | None
    archive: Path | None
    delete: bool

    @property
    def clears(self) -> bool:
        return self.delete or self.archive is not None

    def takes(self, name: str) -> bool:
        if TEMPORARY_NAME.fullmatch(name) or (self.marker and name.endswith(self.marker)):
            return False
        return fnmatchcase(name.casefold(), self.pattern.name.casefold())


class WatchedDirectory:
    def __init__(self, watch: Watch, record: Record) -> None:
        self.path = watch.pattern.parent
        self.settling = False
        self.misnamed: set[str] = set()
        """Names that are not UTF-8, and so cannot be recorded."""
        self._watch = watch
        self._record = record
        self._seen: dict[str, tuple[Stamp, float]] = {}
        # The mapping or the file's permissions may have been put right since the last run.
        self._to_retry = {name for name, entry in record if entry.error}

    def scan(self) -> list[tuple[str, Stamp]]:
        """The files to load now, in name order."""
        present, now = self._list(), time.monotonic()
        for name, entry in self._record:
            if name not in present and not entry.gone_at:
                self._record.put(name, replace(entry, gone_at=int(time.time())))
        seen, ready, self.settling = {}, [], False
        for name, stamp in sorted(present.items()):
            known = self._record.get(name)
            if known and known.stamp == stamp and not known.gone_at and name not in self._to_retry:
                continue
            if (not known or known.gone_at or known.error) and not self._is_marked(name):
                continue
            before = self._seen.get(name)
            seen[name] = before if before and before[0] == stamp else (stamp, now)
            if now - seen[name][1] < self._watch.settle or is_open_for_writing(self.path / name):
                self.settling = True
            elif known is None or self._is_new(name, stamp, known):
                ready.append((name, stamp))
        self._seen = seen
        return ready

    def tried(self, name: str) -> None:
        self._to_retry.discard(name)

    def is_unchanged(self, name: str, stamp: Stamp) -> bool:
        try:
            return Stamp.of((self.path / name).stat()) == stamp and not is_open_for_writing(self.path / name)
        except FileNotFoundError:
            return False

    def digest(self, name: str) -> str:
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]

    def is_to_clear(self, entry: Entry) -> bool:
        """A file that holds the only copy of a row is never deleted."""
        kept = entry.error or entry.gone_at or (entry.unreadable_rows and self._watch.delete)
        return self._watch.clears and not kept

    def clear(self, name: str, entry: Entry) -> None:
        """Archives or deletes a file whose rows are committed, unless it is no longer that file."""
        path = self.path / name
        if not self.is_to_clear(entry) or self._record.get(name) != entry:
            return
        try:
            if not path.exists() or entry.stamp != Stamp.of(path.stat()):
                return
            if self.digest(name) != entry.digest:
                raise _changed(path)
            if self._watch.marker:
                Path(f"{path}{self._watch.marker}").unlink(missing_ok=True)
            if self._watch.archive:
                _archive(path, self._watch.archive, entry)
            else:
                path.unlink()
            sync_directory(self.path)
        except OSError as error:
            raise WshError(
                f"{path} is loaded, but cannot be {'deleted' if self._watch.delete else 'archived'}:"
                f" {error.strerror}. Clear the way and start again; it will not be loaded twice"
            ) from None
        self._record.forget(name)
        self._seen.pop(name, None)

    def _list(self) -> dict[str, Stamp]:
        present = {}
        with suppress(FileNotFoundError), os.scandir(self.path) as files:
            for file in files:
                if file.name != file.name.encode(errors="replace").decode():
                    self.misnamed.add(file.name)
                elif self._watch.takes(file.name):
                    with suppress(FileNotFoundError):
                        if file.is_file():
                            present[file.name] = Stamp.of(file.stat())
        return present

    def _is_marked(self, name: str) -> bool:
        return not self._watch.marker or (self.path / f"{name}{self._watch.marker}").exists()

    def _is_new(self, name: str, stamp: Stamp, known: Entry) -> bool:
        """For a file that has a loaded file's name, and may or may not be that file."""
        if known.error:
            return True
        # A run may have cleared the first one away, and ended before it could record that.
        may_have_left = bool(known.gone_at) or self.is_to_clear(known)
        may_be_same = stamp.matches(known.stamp) if may_have_left else stamp.size == known.stamp.size
        if may_be_same and self.digest(name) == known.digest:
            self._record.put(name, replace(known, stamp=stamp, gone_at=0))
            return False
        if known.gone_at or (may_have_left and stamp.inode != known.stamp.inode):
            return self._is_marked(name)
        raise _changed(self.path / name)


def _changed(path: Path) -> WshError:
    return WshError(
        f"{path} has changed since it was loaded. Move it out of the directory and start again;"
        " deliver the rows that are not loaded yet under a new file name"
    )


def _archive(path: Path, directory: Path, entry: Entry) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    final = directory / path.name
    if os.path.lexists(final):
        # The time keeps the search short, however often the name has come.
        final, _ = numbered(final, entry.stamp.modified // 10**9, set())
    if directory.stat().st_dev == path.stat().st_dev:
        with suppress(OSError):  # Two mounts of one disk refuse it.
            path.rename(final)
    if not final.exists():
        partial = directory / f".wsh-{entry.digest}.copying"
        shutil.copy2(path, partial)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.rename(final)
        sync_directory(directory)
        path.unlink()
    sync_directory(directory)


def is_open_for_writing(path: Path) -> bool:
    """Linux refuses a read lease on such a file. It tells only the file's owner, or root."""
    if sys.platform == "linux":
        try:
            with path.open("rb") as file:
                # A writer that comes meanwhile is announced by a signal, and the default one would kill us.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError) and not _is_remote(path)
    return False


def _is_remote(path: Path) -> bool:
    """NFS and SMB may refuse every lease."""
    device = path.stat().st_dev
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    mine = f"{os.major(device)}:{os.minor(device)}"
    return any(line.split()[2] == mine and re.search(r" - (nfs|cifs|smb)", line) for line in mounts)
