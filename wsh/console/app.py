"""Mounts the console's sections on the hub, behind the login."""

import asyncio
import hmac
import pkgutil
import re
import secrets
from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict

from runtime.errors import OutageError, UsageError, WshError
from runtime.repository.audit import AuditTrail
from runtime.repository.runs_records import UnknownRunError
from wsdl.faults import Cause, FaultError
from wsh.console.audit import action_of, entry_for
from wsh.console.site import (
    GUEST_COOKIE,
    LOGIN_COOKIE,
    MOUNT,
    TOKEN_FIELD,
    TOKEN_HEADER,
    USER,
    Site,
    form_token,
)
from wsh.console.streams_history import History
from wsh.console.visit import ForbiddenError, Page, Route, Visit
from wsh.hub.authentication import Authenticator
from wsh.hub.logins import InvalidSessionError, Logins
from wsh.hub.throttle import ThrottledError

if TYPE_CHECKING:
    from wsh.hub.server import Hub

_HERE = Path(__file__).parent
_HOME = "/monitor"
_OWN_PATH = re.compile(r"/[!-~]*")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

log = structlog.get_logger()


class Console:
    _sampling: asyncio.Task[None]

    def __init__(self, hub: "Hub", authenticator: Authenticator, public_url: str | None) -> None:
        self._hub = hub
        self._authenticator = authenticator
        self._logins = Logins(hub.project, authenticator)
        self._trail = AuditTrail(hub.project)
        self._site = Site(public_url)
        self._history = History()
        self._files = {each.name: each for each in (_HERE / "static").iterdir()}

    def add_routes(self, router: web.UrlDispatcher) -> None:
        """Add the SOAP services' first. Theirs are longer, so they outrank a section's under /wsh/services."""
        own = [
            Route("GET", "", _home),
            Route("GET", "/", _home),
            Route("POST", "/logout", self._log_out),
        ]
        router.add_get(MOUNT + "/static/{name}", self._static)
        router.add_get(MOUNT + "/login", partial(self._answer, self._login_page))
        router.add_post(MOUNT + "/login", partial(self._answer, self._log_in))
        for route in (*own, *_section_routes()):
            answer = partial(self._answer, partial(self._visit, route.handler))
            if route.method != "GET":
                answer = partial(self._audited, action_of(route), answer)
            router.add_route(route.method, MOUNT + route.path, answer)
        # A mistyped address under /wsh/services is more likely a program's, and gets a plain 404.
        router.add_get(MOUNT + "/{rest:(?!services/).+}", partial(self._answer, partial(self._visit, _lost)))

    def start(self) -> None:
        """The charts then have a past by the time that somebody looks."""
        self._sampling = asyncio.create_task(self._history.follow(self._hub))

    async def close(self) -> None:
        self._sampling.cancel()
        await self._logins.close()
        await self._trail.close()

    async def _static(self, request: web.Request) -> web.StreamResponse:
        if not (path := self._files.get(request.match_info["name"])):
            raise web.HTTPNotFound
        return web.FileResponse(path, headers=_HEADERS | {"Cache-Control": "no-cache"})

    async def _audited(self, action: str, handler: Handler, request: web.Request) -> web.StreamResponse:
        status = 500
        try:
            response = await handler(request)
            status = response.status
        except web.HTTPRedirection as redirection:
            status = redirection.status
            raise
        finally:
            await self._trail.add(entry_for(request, action, status))
        return response

    async def _answer(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        try:
            response = await handler(request)
        except web.HTTPRedirection:
            raise
        except Exception as error:
            status, message = _explained(error, request.method)
            user = request.get(USER)
            values = {"user": user, "project": self._hub.project, "may": user and user.may}
            values |= {"heading": HTTPStatus(status).phrase.capitalize(), "message": message}
            response = self._site.page(request, "error.html", values)
            response.set_status(status)
        response.headers.update(_HEADERS)
        return response

    async def _visit(self, handler: Page, request: web.Request) -> web.StreamResponse:
        login = request.cookies.get(LOGIN_COOKIE, "")
        try:
            if not (login.isascii() and login.isalnum()):
                raise InvalidSessionError
            request[USER] = await self._logins.user(login)
        except InvalidSessionError:
            wanted = request.raw_path.removeprefix(MOUNT) if request.method == "GET" else ""
            return self._site.redirect(request, f"/login?next={quote(wanted)}" if wanted else "/login")
        form = MultiDict[str]() if request.method == "GET" else await _checked_form(request, login)
        with self._hub.publication:
            return await handler(Visit(request, self._hub, request[USER], form, self._site, self._history))

    async def _login_page(self, request: web.Request, name: str = "", error: str = "") -> web.Response:
        guest = request.cookies.get(GUEST_COOKIE) or secrets.token_hex()
        values = {
            "csrf": self._site.token_field(guest),
            "nobody": not await self._authenticator.has_users(),
            "name": name,
            "error": error,
        }
        response = self._site.page(request, "login.html", values)
        if not request.cookies.get(GUEST_COOKIE):
            self._site.remember(request, response, GUEST_COOKIE, guest)
        return response

    async def _log_in(self, request: web.Request) -> web.Response:
        form = await _checked_form(request, request.cookies.get(GUEST_COOKIE, ""))
        name = form.get("name", "").strip()
        try:
            login = await self._logins.login(name, form.get("password", ""), request.remote)
        except FaultError as fault:
            response = await self._login_page(request, name, str(fault))
            busy = fault.cause is Cause.UNAVAILABLE
            response.set_status(429 if isinstance(fault, ThrottledError) else 503 if busy else 403)
            return response
        wanted = request.query.get("next", "")
        own = _OWN_PATH.fullmatch(wanted) and not re.search(r"(?i)[/\\](\.|%2e)", wanted.partition("?")[0])
        response = self._site.redirect(request, wanted if own else _HOME)
        self._site.remember(request, response, LOGIN_COOKIE, login)
        return response

    async def _log_out(self, visit: Visit) -> web.Response:
        await self._logins.logout(visit.request.cookies[LOGIN_COOKIE])
        response = visit.redirect("/login", "You have logged out.")
        self._site.forget(response, LOGIN_COOKIE)
        return response


async def _home(visit: Visit) -> web.Response:
    return visit.redirect(_HOME)


async def _lost(visit: Visit) -> web.Response:
    raise web.HTTPNotFound


def _section_routes() -> Iterator[Route]:
    for module in pkgutil.iter_modules([str(_HERE)]):
        yield from getattr(import_module(f"{__package__}.{module.name}"), "ROUTES", ())


async def _checked_form(request: web.Request, cookie: str) -> MultiDict[str]:
    try:
        posted = await request.post()
    except (ValueError, LookupError):
        raise WshError("the form cannot be read; send it as UTF-8") from None
    form = MultiDict[str]((name, value) for name, value in posted.items() if isinstance(value, str))
    sent = form.popall(TOKEN_FIELD, [request.headers.get(TOKEN_HEADER, "")])[0]
    # A site on another port or subdomain can plant cookies, but cannot forge this header.
    elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if elsewhere or not (cookie and sent.isascii() and hmac.compare_digest(sent, form_token(cookie))):
        raise ForbiddenError("the form has expired or came from another site; reload its page and try again")
    return form


def _explained(error: Exception, method: str) -> tuple[int, str]:
    match error:
        case ForbiddenError():
            return 403, str(error)
        case UnknownRunError():
            return 404, str(error)
        case UsageError() if method == "GET" and str(error).startswith("unknown "):
            return 404, str(error)
        case web.HTTPException():
            usual = error.text == f"{error.status}: {error.reason}"
            return error.status, "the console has nothing for this request" if usual else error.text or ""
        case WshError() if not isinstance(error, OutageError):
            return 400, str(error)
    # The cause may name hosts or files, and whoever asked may not have logged in.
    reference, outage = secrets.token_hex(6), isinstance(error, OutageError)
    log.error("page failed", reference=reference, error=str(error), exc_info=None if outage else error)
    where = f"the hub's log has the cause under reference {reference}"
    return (
        (503, f"a server is busy or unavailable; {where}") if outage else (500, f"the page failed; {where}")
    )
