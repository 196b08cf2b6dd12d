"""A hub's connections: taking them, and ending them without failing a request."""

import asyncio
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from wsh.hub.direct import Call, DirectLane
from wsh.hub.limits import BACKLOG, DRAIN_SECONDS, HANDSHAKE_SECONDS, IDLE_SECONDS, LAST_CALL_SECONDS
from wsh.hub.proxies import TrustedProxies

Dispatch = Callable[[Handler, web.Request], Awaitable[web.StreamResponse]]
"""Answers a request, by itself or through the application's router."""

_POLL_SECONDS = 0.02

log = structlog.get_logger()


class Port:
    _lane: DirectLane

    def __init__(
        self, application: web.Application, dispatch: Dispatch, proxies: TrustedProxies | None
    ) -> None:
        # aiohttp's keep-alive timer also runs while a request's head is arriving.
        self._runner = web.AppRunner(
            application, access_log=None, shutdown_timeout=1, keepalive_timeout=IDLE_SECONDS
        )
        self._dispatch = dispatch
        self._proxies = proxies
        self._listeners: list[tuple[asyncio.Server, socket.socket]] = []
        self._tls: ssl.SSLContext | None = None
        self.in_flight = 0
        self.draining = False

    async def open(
        self, sockets: Sequence[socket.socket], tls: ssl.SSLContext | None, calls: Mapping[str, Call]
    ) -> None:
        """Takes over the sockets."""
        await self._runner.setup()
        server = self._runner.server
        assert server is not None
        server.request_handler = partial(self._handle, server.request_handler)
        self._lane, self._tls = DirectLane(server, calls, self._proxies), tls
        for each in sockets:
            listener = await asyncio.get_running_loop().create_server(
                self._lane,
                sock=each.dup(),
                backlog=BACKLOG,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None,
            )
            self._listeners.append((listener, each))

    def route(self, calls: Mapping[str, Call]) -> None:
        self._lane.route(calls)

    def drain(self) -> None:
        """From now on, each connection ends with its next reply."""
        self.draining = True
        self._lane.close()

    async def last_call(self) -> None:
        """Takes no new connections, and gives the open ones a moment to send."""
        self.drain()
        loop = asyncio.get_running_loop()
        queued = [
            asyncio.create_task(loop.connect_accepted_socket(self._lane, each, ssl=self._tls))
            for each in self._stop_listening()
        ]
        # A caller may be about to send on a connection that looks idle, or be in an unseen TLS handshake.
        deadline = time.monotonic() + LAST_CALL_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            if not (self._tls or self._lane.connections or self._lane.server.connections):
                break
        for task in queued:
            task.cancel()
        await asyncio.gather(*queued, return_exceptions=True)

    def shut(self) -> None:
        self.drain()
        for each in self._stop_listening():
            each.close()

    async def close(self) -> None:
        """After `shut`. Answers the requests in flight."""
        # aiohttp's own shutdown stops reading, which would strand a request whose body is still arriving.
        deadline = time.monotonic() + DRAIN_SECONDS
        while True:
            # The pause also lets a connection that has just left the lane show its request.
            await asyncio.sleep(_POLL_SECONDS)
            if not (waiting := self.in_flight + len(self._lane.connections)):
                break
            if time.monotonic() > deadline:
                log.warning("requests abandoned", count=waiting)
                break
        await self._runner.cleanup()

    def _stop_listening(self) -> list[socket.socket]:
        """Gives the connections that only the kernel had accepted, which closing would reset."""
        queued = []
        while self._listeners:
            listener, listening = self._listeners.pop()
            listener.close()
            with listening, suppress(OSError):
                listening.setblocking(False)
                for _ in range(BACKLOG):
                    queued.append(listening.accept()[0])
        return queued

    async def _handle(self, route: Handler, request: web.Request) -> web.StreamResponse:
        self.in_flight += 1
        try:
            response = await self._dispatch(route, request)
        except web.HTTPException as refusal:
            if self.draining:
                refusal.force_close()
            raise
        finally:
            self.in_flight -= 1
        if self.draining:
            response.force_close()
        return response
