"""A short cut past aiohttp's request objects for plain, small service calls.

Those objects cost as much as the rest of a call. aiohttp still parses each head, and at the first thing
out of the ordinary it is given the connection, with every byte not yet answered, for good.
"""

import asyncio
import resource
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple, cast

from aiohttp import HttpVersion11, hdrs, web
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import HttpProcessingError, HttpRequestParser
from aiohttp.tcp_helpers import tcp_keepalive

from runtime.observing import spans
from runtime.observing.callers import REQUEST_ID, Caller, callers
from wsdl.faults import Cause, FaultError
from wsh.hub.identity import conclude, identified, traced
from wsh.hub.limits import IDLE_SECONDS, MAX_CONNECTIONS, SMALL_BODY
from wsh.hub.proxies import TrustedProxies
from wsh.hub.transport import STATUS_HEADERS, Answer, fault_answer

Call = Callable[[Mapping[str, str], bytes, str | None], Awaitable[Answer]]

_MAX_HEAD = 8 << 10
_REST_OF_REQUEST_SECONDS = 1.0
_LINGER_SECONDS = 1.0
_SWEEPS = 15
_UNUSUAL = (hdrs.TRANSFER_ENCODING, hdrs.CONTENT_ENCODING, hdrs.EXPECT, hdrs.UPGRADE)


class _Head(NamedTuple):
    call: Call
    headers: Mapping[str, str]
    length: int
    path: str


class DirectLane:
    """The listening socket's protocol factory. A request has an id, whichever way it goes from here."""

    def __init__(self, server: web.Server, calls: Mapping[str, Call], proxies: TrustedProxies | None) -> None:
        self.server = server
        self.proxies = proxies
        server.request_handler = identified(server.request_handler, proxies)
        self.connections: set[_Connection] = set()
        self.closing = False
        self._calls = calls
        # A client repeats its head byte for byte, but for a few lengths.
        self.head = lru_cache(maxsize=1024)(self._parse_head)
        # Some of the process's files are kept for its databases and logs.
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = MAX_CONNECTIONS if files < 0 else min(MAX_CONNECTIONS, files * 3 // 4)
        self._sweep()

    def __call__(self) -> asyncio.Protocol:
        if len(self.connections) + len(self.server.connections) >= self._most:
            return _Refusal()
        return _Connection(self)

    def route(self, calls: Mapping[str, Call]) -> None:
        """Open connections follow from their next request on."""
        self._calls = calls
        self.head.cache_clear()

    def close(self) -> None:
        """Each connection leaves `connections` once its call in flight is answered."""
        self.closing = True
        self._sweeper.cancel()
        for connection in self.connections:
            connection.wake()

    def _sweep(self) -> None:
        """One timer closes idle connections, since one for each call would cost too much."""
        for connection in self.connections:
            connection.age()
        self._sweeper = asyncio.get_running_loop().call_later(IDLE_SECONDS / _SWEEPS, self._sweep)

    def _parse_head(self, raw: bytes) -> _Head | None:
        loop = asyncio.get_running_loop()
        try:
            messages, _, _ = HttpRequestParser(BaseProtocol(loop), loop, SMALL_BODY).feed_data(raw)
        except HttpProcessingError:
            return None
        if len(messages) != 1:
            return None
        message = messages[0][0]
        call, length = self._calls.get(message.path), int(message.headers.get(hdrs.CONTENT_LENGTH, 0))
        plain = (
            message.method == hdrs.METH_POST and message.version == HttpVersion11 and not message.should_close
        )
        if (
            call
            and plain
            and 0 < length <= SMALL_BODY
            and not any(each in message.headers for each in _UNUSUAL)
        ):
            return _Head(call, message.headers, length, message.path)
        return None


class _Refusal(asyncio.Protocol):
    """A connection past the limit."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        fault = FaultError(Cause.UNAVAILABLE, "the hub has too many connections; try again later")
        body, _, content_type = fault_answer(fault)
        start = _reply_start(503, content_type, int(time.time()))
        cast(asyncio.Transport, transport).write(
            b"%b%d\r\nConnection: close\r\n\r\n%b" % (start, len(body), body)
        )
        # To close with the request unread would reset the connection, and lose the fault.
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, transport.abort)  # type: ignore[attr-defined]


class _Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    _task: asyncio.Task[None]

    def __init__(self, lane: DirectLane) -> None:
        self._lane = lane
        self._loop = asyncio.get_running_loop()
        self._buffer = b""
        self._waiter: asyncio.Future[None] | None = None
        self._leaving = False
        self._idle_sweeps = 0
        self._peer: str | None = None
        self._address: str | None = None
        """The current call's, which behind a trusted proxy is not the peer's."""
        self._writing_paused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        tcp_keepalive(self._transport)
        if peer := transport.get_extra_info("peername"):
            self._address = self._peer = peer[0]
        self._lane.connections.add(self)
        self._task = self._loop.create_task(self._serve())

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > _MAX_HEAD + SMALL_BODY:
            self._transport.pause_reading()
            self._leaving = True
        self.wake()

    def pause_writing(self) -> None:
        self._writing_paused = self._leaving = True

    def resume_writing(self) -> None:
        self._writing_paused = False

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave()

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def age(self) -> None:
        if self._waiter and not self._waiter.done() and not self._buffer:
            self._idle_sweeps += 1
            if self._idle_sweeps > _SWEEPS:
                self._transport.close()

    def _leave(self) -> None:
        self._leaving = True
        self.wake()

    async def _serve(self) -> None:
        lane, overdue = self._lane, None
        try:
            while not (self._leaving or lane.closing):
                buffer = self._buffer
                if (start := buffer.find(b"\r\n\r\n", 0, _MAX_HEAD) + 4) >= 4:
                    if (head := lane.head(buffer[:start])) is None:
                        break
                    if len(buffer) >= (end := start + head.length):
                        if overdue:
                            overdue.cancel()
                            overdue = None
                        self._buffer, self._idle_sweeps = buffer[end:], 0
                        caller, body = Caller(head.headers), buffer[start:end]
                        callers.set((caller,))
                        if lane.proxies:
                            self._address = lane.proxies.caller(self._peer, head.headers)
                        if spans.tracer:
                            with traced(caller):
                                self._reply_noted(
                                    await head.call(head.headers, body, self._address), head, caller
                                )
                        elif (answer := await head.call(head.headers, body, self._address)).status < 400:
                            # Replies then leave together. A write between calls wakes a client each time.
                            await asyncio.sleep(0)
                            self._reply(answer)
                        else:
                            self._reply_noted(answer, head, caller)
                        caller.answered = True
                        continue
                if buffer and not overdue:
                    overdue = self._loop.call_later(_REST_OF_REQUEST_SECONDS, self._leave)
                self._waiter = self._loop.create_future()
                await self._waiter
        finally:
            self._hand_over()

    def _reply_noted(self, answer: Answer, head: _Head, caller: Caller) -> None:
        caller.route = head.path
        conclude(caller, answer.status, self._address)
        self._reply(answer, f"{REQUEST_ID}: {caller.id}\r\n".encode() if answer.status >= 400 else b"")

    def _reply(self, answer: Answer, more_headers: bytes = b"") -> None:
        if not self._transport.is_closing():
            start = _reply_start(answer.status, answer.content_type, int(time.time()))
            self._transport.write(b"%b%d\r\n%b\r\n%b" % (start, len(answer.body), more_headers, answer.body))

    def _hand_over(self) -> None:
        if not self._transport.is_closing():
            handler = self._lane.server()
            self._transport.set_protocol(handler)
            handler.connection_made(self._transport)
            if self._writing_paused:
                handler.pause_writing()
            self._transport.resume_reading()
            handler.data_received(self._buffer)
        self._lane.connections.discard(self)


@lru_cache(maxsize=16)
def _reply_start(status: int, content_type: str, second: int) -> bytes:
    more = "".join(f"{name}: {value}\r\n" for name, value in STATUS_HEADERS.get(status, {}).items())
    return (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nDate: {formatdate(second, usegmt=True)}\r\n"
        f"{more}Content-Type: {content_type}\r\nContent-Length: "
    ).encode()
