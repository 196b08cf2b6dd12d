"""The life of a server whose settings, data and log all stay in one directory."""

import fcntl
import hashlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 20


class Unavailable(Exception):
    """The server cannot run on this machine; the message gives the remedy."""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def scratch_directory() -> Path:
    """A new directory that the postgres user can enter, which root's checkout may not be."""
    directory = Path(tempfile.mkdtemp(prefix="wsh-services-"))
    directory.chmod(0o711)
    return directory


def cache_directory(kind: str, *inputs: bytes) -> Path:
    """Where what is fetched or built from these inputs stays, for all of the user's checkouts."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wsh"
    return cache / f"{kind}-{hashlib.sha256(b''.join(inputs)).hexdigest()[:12]}"


def require(program: str, package: str, *places: Path) -> str:
    """The program's path: in one of `places`, or else on PATH."""
    search = os.pathsep.join([*map(str, places), *os.get_exec_path()])
    if found := shutil.which(program, path=search):
        return found
    raise Unavailable(f"{program} is not installed (on Debian: apt-get install {package})")


def answers(port: int, greeting: bytes) -> bool:
    try:
        with socket.create_connection((HOST, port), timeout=2) as connection:
            connection.sendall(greeting)
            return bool(connection.recv(1))
    except OSError:
        return False


class Server(ABC):
    """Keeps its ports and data across restarts. Any process can take it over by naming its directory."""

    name: ClassVar[str]
    variable: ClassVar[str]
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.log = self.directory / "server.log"
        self._state_file = self.directory / "state.json"
        self._state: dict[str, Any] = {}
        if self._state_file.exists():
            self._state = json.loads(self._state_file.read_text())
        self._child: subprocess.Popen[bytes] | None = None

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _prepare(self) -> Sequence[str | Path]:
        """Write the settings and the first data, and return the command that runs the server."""

    @abstractmethod
    def _ready(self) -> bool: ...

    def _process_options(self) -> dict[str, Any]:
        return {}

    def port(self, purpose: str = "clients") -> int:
        return int(self._state.setdefault(f"{purpose}_port", free_port()))

    @property
    def password(self) -> str:
        return str(self._state.setdefault("password", secrets.token_hex(12)))

    @property
    def running(self) -> bool:
        # The server's processes inherit a lock on the log. Unlike a pid, it cannot pass to a stranger.
        try:
            with self.log.open("rb") as log:
                fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def start(self) -> None:
        """Return once clients are served. A running server is left as it is."""
        if not self.running:
            self._spawn()
        deadline = time.monotonic() + START_SECONDS
        while not self._ready():
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise Unavailable(f"{self.name} did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        if not self._end(self.stop_signal):
            self.kill()

    def kill(self) -> None:
        """End the server as a crash would."""
        if not self._end(signal.SIGKILL):
            raise TimeoutError(f"{self.name} outlived SIGKILL; see which process holds {self.log} open")

    def restart(self) -> None:
        self.stop()
        self.start()

    def _spawn(self) -> None:
        self.directory.mkdir(exist_ok=True)
        self.directory.chmod(0o711)
        command = self._prepare()
        with self.log.open("ab") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            self._child = subprocess.Popen(
                command,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process_options(),
            )
        self._state["group"] = self._child.pid
        self._state_file.touch(mode=0o600)
        self._state_file.write_text(json.dumps(self._state))

    def _run(self, *command: str | Path) -> None:
        done = subprocess.run(
            command,
            cwd=self.directory,
            capture_output=True,
            text=True,
            check=False,
            **self._process_options(),
        )
        if done.returncode:
            raise Unavailable(f"{self.name} could not be set up:\n{done.stdout}{done.stderr}")

    def _end(self, how: signal.Signals) -> bool:
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self._state["group"], how)
        deadline = time.monotonic() + STOP_SECONDS
        while self.running:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        if self._child:
            self._child.wait()
        return True
