"""The `http://` and `https://` connections."""

import re
from base64 import b64encode
from pathlib import Path
from ssl import SSLContext
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, model_validator

from connectors.tls import tls_context
from runtime.contracts.connector import Connector
from runtime.errors import RowError
from runtime.model.options import Duration, Name, OneOrMore, Size

_PORTS = {"http": 80, "https": 443}
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_TRANSPORT_HEADERS = ("host", "content-length", "transfer-encoding", "connection")
_UNCLEAR = re.compile(r"[\x00-\x20\x7f\\#]")
"""What URL parsers disagree about, or leave out of the request."""
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def check_header_name(name: str) -> None:
    """Raises ValueError."""
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f"'{name}' cannot name a header; use letters, digits and -")
    if name.lower() in _TRANSPORT_HEADERS:
        raise ValueError(f"the header {name} is set by WSH; remove it")


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and not _UNCLEAR.search(url):
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        pass
    return None


class HttpServer(Connector):
    """A SOAP service or another HTTP server, as in `https://host/orders`. Its certificate is always verified,
    and redirects are never followed."""

    schemes = ("https", "http")

    user: Name | None = None
    """In place of the URL's."""
    password: Name | None = Field(default=None, repr=False)
    """In place of the URL's. Take it from the environment."""
    auth: Literal["basic", "token", "token_digest"] = "basic"
    """How the login is sent: by HTTP Basic, or as a WS-Security UsernameToken with a text or digest password."""
    headers: dict[Name, Name] = Field(default_factory=dict, repr=False)
    """Sent with every call, as for an API key."""
    hosts: OneOrMore[Name] = Field(default_factory=list)
    """Further servers, as `host` or `host:port`, that a step's `endpoint` may name. They get the login too."""
    ca_file: Name | None = None
    """A PEM file of the authorities to trust in place of the system's."""
    cert_file: Name | None = None
    """A PEM file with the client's certificate."""
    key_file: Name | None = None
    """Its key, where `cert_file` does not hold it."""
    key_password: Name | None = Field(default=None, repr=False)
    """For an encrypted key. Take it from the environment."""
    timeout: Duration = Field(default=30.0, gt=0)
    """For one whole call. A slower answer counts as an outage."""
    max_reply: Size = Field(default=16 << 20, gt=0)
    """A larger reply, counted after decompression, is a row error."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not (origin := _origin(self.url)):
            raise ValueError(
                "the URL is not valid; write https://host:port/path, and set `user` and `password`"
            )
        if None in self._origins:
            raise ValueError("write each of `hosts` as host or host:port")
        user, password = self.login
        if bool(user) != bool(password) or (self.auth != "basic" and not user):
            raise ValueError("a login needs both `user` and `password`; set both")
        if ":" in user and self.auth == "basic":
            raise ValueError("HTTP Basic cannot send a user with ':' in the name")
        if origin[0] == "http" and (self.ca_file or self.cert_file):
            raise ValueError("certificates need TLS; begin the URL with https://")
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("a key needs its certificate; set `cert_file`")
        for name, value in self.headers.items():
            check_header_name(name)
            if CONTROL.search(value):
                raise ValueError(f"the header {name} holds a line break or control character; remove it")
        return self

    @property
    def _origins(self) -> set[tuple[str, str, int] | None]:
        scheme = urlsplit(self.url).scheme
        others = (None if "/" in host else _origin(f"{scheme}://{host}") for host in self.hosts)
        return {_origin(self.url), *others}

    @property
    def login(self) -> tuple[str, str]:
        url = urlsplit(self.url)
        return str(self.user or unquote(url.username or "")), str(
            self.password or unquote(url.password or "")
        )

    @property
    def standing_headers(self) -> dict[str, str]:
        headers = {str(name): str(value) for name, value in self.headers.items()}
        if self.auth == "basic" and self.login[0]:
            headers["Authorization"] = f"Basic {b64encode(':'.join(self.login).encode()).decode()}"
        return headers

    def address(self, endpoint: str | None = None) -> str:
        """The connection's own URL or, if it is allowed, one from a row. Raises RowError."""
        if endpoint is None:
            url = urlsplit(self.url)
            return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        if _origin(endpoint) not in self._origins or "@" in urlsplit(endpoint).netloc:
            raise RowError("endpoint: it is no URL on the connection's server; list others under `hosts`")
        return endpoint

    def without_secrets(self, text: str) -> str:
        """For what a server says, since some quote the request."""
        credentials = (value.rpartition(" ")[2] for value in self.standing_headers.values())
        for secret in filter(None, (*(each for each in credentials if len(each) >= 8), self.login[1])):
            text = text.replace(secret, "***")
        return text

    def tls(self, root: Path) -> SSLContext:
        return tls_context(root, self.ca_file, self.cert_file, self.key_file, self.key_password or "")
