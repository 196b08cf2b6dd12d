"""The `ftp://` and `ftps://` connections."""

import asyncio
from pathlib import Path
from typing import Self

from pydantic import model_validator

from connectors.remote.client import Client
from connectors.remote.server import FileServer
from connectors.tls import tls_context
from runtime.model.options import Name


class FtpServer(FileServer):
    """An FTP server, as in `ftps://user@host:21/directory`. `ftps` is explicit TLS; `ftp` encrypts nothing."""

    schemes = ("ftp", "ftps")
    default_port = 21

    ca_file: Name | None = None
    """For TLS, a PEM file of the authorities to trust in place of the system's."""

    @property
    def _encrypted(self) -> bool:
        return not self.url.lower().startswith("ftp:")

    @model_validator(mode="after")
    def _authority_needs_tls(self) -> Self:
        if self.ca_file and not self._encrypted:
            raise ValueError("`ca_file` needs TLS; start the URL with ftps://")
        return self

    async def client(self, root: Path) -> Client:
        from connectors.ftp.client import FtpClient

        tls = await asyncio.to_thread(tls_context, root, self.ca_file) if self._encrypted else None
        return FtpClient(self.login, tls)
