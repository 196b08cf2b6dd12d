"""Gives each request its id, its caller's address, its span and, if it is refused, its line in the log."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext

import structlog
from aiohttp import hdrs, web

from runtime.observing import spans
from runtime.observing.callers import REQUEST_ID, Caller, callers
from wsdl.batch.codes import PATH
from wsh.hub.metrics import BATCH_TRAFFIC
from wsh.hub.proxies import TrustedProxies

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_SERVICES = "/wsh/services/"
_BATCH_PATHS = {start + name: name for name in BATCH_TRAFFIC for start in (PATH, _SERVICES)}
_LINES_A_SECOND = 100

log = structlog.get_logger()


class _FaultLog:
    """Bounded, so that a caller who is being refused cannot fill the disk."""

    _second = _lines = 0

    def add(self, caller: Caller, status: int, address: str | None) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._lines = second, 0
        self._lines += 1
        if self._lines <= _LINES_A_SECOND:
            # A fault's text may quote the request, so only its kind is told.
            known = {"route": caller.route, "fault": caller.fault, "peer": address}
            log.info("fault sent", status=status, **{name: each for name, each in known.items() if each})


_faults = _FaultLog()


@contextmanager
def traced(caller: Caller) -> Iterator[None]:
    attributes = {"http.request.method": "POST", "wsh.request_id": caller.id}
    with spans.span("POST", attributes, "SERVER", spans.context_of(caller.headers)) as caller.span:
        yield


def conclude(caller: Caller, status: int, address: str | None) -> None:
    """For a call that has a span or a fault."""
    if status >= 400:
        _faults.add(caller, status, address)
    if span := caller.span:
        span.set_attribute("http.response.status_code", status)
        if caller.route:
            span.set_attribute("http.route", caller.route)
            span.update_name(f"POST {caller.route}")
        if status >= 500:
            spans.fail(span, caller.fault or str(status))


def identified(handle: Handler, proxies: TrustedProxies | None) -> Handler:
    """For the requests that aiohttp serves."""

    async def handler(request: web.BaseRequest) -> web.StreamResponse:
        if proxies and (address := proxies.caller(request.remote, request.headers)):
            request = request.clone(remote=address)
        caller = Caller(request.headers)
        callers.set((caller,))
        try:
            if request.method == hdrs.METH_POST and request.path.startswith(_SERVICES):
                response = await _call(handle, request, caller)
            else:
                response = await handle(request)
        except web.HTTPError as error:
            error.headers[REQUEST_ID] = caller.id
            raise
        finally:
            caller.answered = True
        if response.status >= 400 and not response.prepared:
            response.headers[REQUEST_ID] = caller.id
        return response

    return handler


async def _call(handle: Handler, request: web.BaseRequest, caller: Caller) -> web.StreamResponse:
    began = time.perf_counter()
    with traced(caller) if spans.tracer else nullcontext():
        response = await handle(request)
        if service := _BATCH_PATHS.get(request.path.rstrip("/")):
            caller.route = PATH + service
            outcome = "ok" if response.status < 400 else "fault"
            BATCH_TRAFFIC[service].record(outcome, time.perf_counter() - began)
        conclude(caller, response.status, request.remote)
    return response
