"""Where a MySQL server is, and how to log in to it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from connectors.sql.server_urls import split_server_url
from runtime.errors import WshError

LOGIN_SECONDS = 15
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_CONVERSIONS: dict[Any, Any] = {**conversions, FIELD_TYPE.TIME: str, FIELD_TYPE.BIT: int.from_bytes}


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    database: str
    user: str
    password: str = field(repr=False)
    encrypted: bool
    verified: bool
    ca: Path | None
    certificate: Path | None

    def __str__(self) -> str:
        return f"MySQL {self.host}:{self.port}/{self.database}"

    def connect(self) -> Any:
        """Blocks."""
        return pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self.password.encode(),
            database=self.database,
            charset="utf8mb4",
            autocommit=True,
            client_flag=CLIENT.FOUND_ROWS,  # an update that changes nothing has still found its row
            cursorclass=SSCursor,
            conv=_CONVERSIONS,
            connect_timeout=LOGIN_SECONDS,
            ssl=self._context() if self.encrypted else None,
            ssl_disabled=not self.encrypted,
        )

    def _context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
            if self.certificate:
                # With no password at all, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(self.certificate, password="")
        except OSError as error:
            raise WshError(f"{self}: {error}; check the files in `tls_ca` and `tls_certificate`") from None
        if not self.verified:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


def read_login(url: str, tls: str | None, ca: Path | None, certificate: Path | None) -> Login:
    example = "mysql://user:password@host:3306/database"
    at = split_server_url(url.partition("?")[0], example, 3306, ())
    if "?" in url or not (at.path and at.user):
        raise WshError(f"the URL is not like {example}; it takes no options, and `tls` goes beside it")
    host = at.host
    tls = tls or ("off" if host in _THIS_MACHINE and not (ca or certificate) else "verify")
    if (ca and tls != "verify") or (certificate and tls == "off"):
        raise WshError(
            f"MySQL {host}: `tls: {tls}` would ignore a file that is given; remove one or the other"
        )
    return Login(host, at.port, at.path, at.user, at.password, tls != "off", tls == "verify", ca, certificate)
