import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scripts.services.server import HOST, Server, require


def _program(name: str) -> str:
    newest_first = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: -float(p.parent.name))
    return require(name, "postgresql", *newest_first)


class Postgres(Server):
    name = "PostgreSQL"
    variable = "WSH_TEST_POSTGRES"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    @property
    def url(self) -> str:
        return f"postgresql://postgres:{self.password}@{HOST}:{self.port()}/postgres"

    def _process_options(self) -> dict[str, Any]:
        if os.geteuid():
            return {}
        account = pwd.getpwnam("postgres")  # the server refuses to run as root
        return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}

    def _prepare(self) -> Sequence[str | Path]:
        home = self.directory / "cluster"
        if not (home / "data" / "PG_VERSION").exists():
            self._create_cluster(home)
        settings = {
            "listen_addresses": HOST,
            "port": self.port(),
            "unix_socket_directories": "",
            "wal_level": "logical",
            "max_connections": 200,
            "track_commit_timestamp": "on",  # benchmarks time a load by its last commit
        }
        return [_program("postgres"), "-D", home / "data", *(f"--{k}={v}" for k, v in settings.items())]

    def _create_cluster(self, home: Path) -> None:
        initdb = _program("initdb")
        home.mkdir(mode=0o700, exist_ok=True)
        password_file = home / "password"
        password_file.write_text(self.password)
        if owner := self._process_options():
            for path in (home, password_file):
                shutil.chown(path, owner["user"], owner["group"])
        self._run(
            initdb,
            f"--pgdata={home / 'data'}",
            "--username=postgres",
            f"--pwfile={password_file}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        )

    def _ready(self) -> bool:
        probe = [_program("pg_isready"), "--quiet", "--dbname", self.url]
        return subprocess.run(probe, check=False).returncode == 0
