"""One HTTP exchange, and when it may be tried again."""

import asyncio
import random
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from connectors.http.server import HttpServer
from runtime.errors import OutageError, RowError, WshError
from runtime.observing import spans

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

_BUSY = (408, 429, 502, 503, 504)
_LONGEST_PAUSE = 30.0
_CONNECT_SECONDS = 10.0


class Request(NamedTuple):
    method: str
    url: str
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: str
    """The whole header."""
    charset: str | None


class Retries(NamedTuple):
    most: int
    pause: float
    idempotent: bool


class _UnsentError(OutageError):
    """The server cannot have acted."""


class _BusyError(OutageError):
    retry_after = 0.0


class Client:
    _http: "ClientSession"

    def __init__(self, place: str, server: HttpServer) -> None:
        """Messages name `place`, never a URL, which may hold a key."""
        self.place, self.server = place, server

    async def open(self, root: Path) -> None:
        import aiohttp

        server = self.server
        tls = await asyncio.to_thread(server.tls, root) if server.url.lower().startswith("https") else True
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # One row's call must not colour another's.
            headers=server.standing_headers,
            timeout=aiohttp.ClientTimeout(server.timeout, connect=min(server.timeout / 2, _CONNECT_SECONDS)),
        )

    async def close(self) -> None:
        await self._http.close()

    async def call(
        self, request: Callable[[], Request], vet: Callable[[Response], None], retries: Retries
    ) -> Response:
        """`request` is asked at each try, so that a nonce is fresh. `vet` may raise OutageError too."""
        tries = 0
        while True:
            try:
                response = await (self._traced if spans.tracer else self._exchange)(request())
                vet(response)
            except OutageError as error:
                if tries == retries.most or not (retries.idempotent or isinstance(error, _UnsentError)):
                    raise
                pause = retries.pause * 2**tries * random.uniform(0.5, 1)
                asked = error.retry_after if isinstance(error, _BusyError) else 0
                await asyncio.sleep(min(max(pause, asked), _LONGEST_PAUSE))
                tries += 1
            else:
                return response

    async def _traced(self, request: Request) -> Response:
        """The span has no URL, which may hold a row's values or a key."""
        attributes = {"http.request.method": request.method, "wsh.callee": self.place}
        with spans.span(request.method, attributes, "CLIENT") as span:
            assert span
            # A mapping or a connection that sends a traceparent of its own keeps it.
            sent = [*dict(request.headers), *self._http.headers]
            if "traceparent" not in map(str.lower, sent):
                request = request._replace(headers=(*request.headers, *spans.outgoing_headers().items()))
            response = await self._exchange(request)
            span.set_attribute("http.response.status_code", response.status)
            if response.status >= 400:
                spans.fail(span, str(response.status))
            return response

    async def _exchange(self, request: Request) -> Response:
        import aiohttp
        from yarl import URL

        try:
            async with self._http.request(
                request.method,
                URL(request.url, encoded=request.url.isascii()),
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
            ) as response:
                self._check_status(response)
                body = await self._body(response)
                return Response(
                    response.status, body, response.headers.get("Content-Type", ""), response.charset
                )
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "")
            raise WshError(
                f"{self.place} has a certificate that is not trusted ({cause}); check the URL and `ca_file`"
            ) from None
        except aiohttp.ClientSSLError:
            raise WshError(f"{self.place} refuses TLS; check the URL and `cert_file`") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise _UnsentError(f"{self.place} cannot be reached; check the URL and the server") from None
        except TimeoutError:
            raise OutageError(
                f"{self.place} gave no answer in {self.server.timeout:g}s; check it, or raise `timeout`"
            ) from None
        except aiohttp.ClientError as error:
            remedy = ", and whether it wants a `cert_file`" if request.url.startswith("https") else ""
            raise OutageError(
                f"{self.place} broke off the call ({type(error).__name__}); check the server{remedy}"
            ) from None

    def _check_status(self, response: "ClientResponse") -> None:
        said = f"{self.place} answered {response.status}"
        if response.status == 401:
            raise WshError(f"{said}; check the connection's `user`, `password` and `auth`")
        if response.status in _BUSY:
            error, after = _BusyError(f"{said}; try again later"), response.headers.get("Retry-After", "")
            error.retry_after = float(after) if after.isdecimal() else 0
            raise error

    async def _body(self, response: "ClientResponse") -> bytes:
        body, limit = bytearray(), self.server.max_reply
        async for piece in response.content.iter_any():
            body += piece
            if len(body) > limit:
                raise RowError(f"the reply is over {limit:,} bytes; raise the connection's `max_reply`")
        return bytes(body)

    def refusal(self, status: int) -> WshError:
        """What an answer that the step has no use for means."""
        said = f"{self.place} answered {status}"
        if status >= 500:
            return OutageError(f"{said}; see the server's log")
        if 300 <= status < 400:
            return WshError(f"{said}, and redirects are not followed; put the final address in the URL")
        if status in (403, 405, 407, 415):
            return WshError(f"{said}; check the connection's URL and rights")
        return RowError(f"the server answered {status}")
