"""One session's directory under `staging`."""

import fcntl
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from runtime.partitioning.staging import reaching

_PREFIX = "wsh-partitions-"


class Area:
    """Open to this user alone, since tapes are pickles and hold the session's rows."""

    def __init__(self, parent: Path) -> None:
        with reaching(parent):
            parent.mkdir(parents=True, exist_ok=True)
            self.directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            self._lock = (self.directory / "new").open("wb")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            (self.directory / "new").rename(self.directory / "lock")  # No sweep finds it unlocked.

    def sweep(self) -> None:
        """Removes what killed sessions left."""
        for other in self.directory.parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                if other.lstat().st_uid == self.directory.stat().st_uid and not other.is_symlink():
                    with (other / "lock").open("r+b") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(other)

    def close(self) -> None:
        self._lock.close()
        with suppress(OSError):
            _remove(self.directory)


def _remove(directory: Path) -> None:
    # Renamed first, so that a task that is still running can add nothing, and ends.
    shutil.rmtree(directory.rename(f"{directory}.ended"))
