import os
from collections.abc import Sequence
from pathlib import Path

from scripts.services.server import HOST, Server, answers, require


def _program(name: str) -> str:
    return require(name, "mariadb-server", Path("/usr/sbin"))


class MariaDb(Server):
    """Offers TLS if its directory holds server.pem, with a certificate and its key."""

    name = "MariaDB"
    variable = "WSH_TEST_MARIADB"

    @property
    def url(self) -> str:
        return f"mariadb://wsh:{self.password}@{HOST}:{self.port()}/mysql"

    def _prepare(self) -> Sequence[str | Path]:
        data, start, pem = (self.directory / name for name in ("data", "start.sql", "server.pem"))
        options = ["--no-defaults", f"--datadir={data}", "--innodb-log-file-size=16M"]
        if not os.geteuid():
            options.append("--user=root")
        if not data.exists():
            self._run(_program("mariadb-install-db"), *options, "--skip-test-db")
        start.touch(mode=0o600)
        start.write_text(
            f"CREATE USER IF NOT EXISTS wsh IDENTIFIED BY '{self.password}';\n"
            "GRANT ALL ON *.* TO wsh WITH GRANT OPTION;\n"
        )
        return [
            _program("mariadbd"),
            *options,
            f"--bind-address={HOST}",
            f"--port={self.port()}",
            "--socket=server.sock",
            "--skip-name-resolve",
            "--max-connect-errors=100000",  # each probe for readiness counts as one
            f"--init-file={start}",
            *([f"--ssl-cert={pem}", f"--ssl-key={pem}"] if pem.exists() else []),
        ]

    def _ready(self) -> bool:
        return answers(self.port(), b"")
