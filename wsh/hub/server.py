"""The hub's parts, and the order in which they start, reload and stop."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from functools import partial

import structlog
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from runtime.model.names import Names
from runtime.model.project import Project
from wsdl.faults import Cause, FaultError, shortened
from wsh.console.app import Console
from wsh.hub.authentication import Authenticator
from wsh.hub.batch.service import BatchServices
from wsh.hub.guard import Guard
from wsh.hub.limits import MAX_BODY_MB
from wsh.hub.listening import listen, url_of
from wsh.hub.metrics import hub_registry
from wsh.hub.port import Port
from wsh.hub.proxies import TrustedProxies
from wsh.hub.publication import Publication
from wsh.hub.realtime import REAL_TIME, Endpoint, refusal
from wsh.hub.reloading import Reloader
from wsh.hub.server_role import ServerRole
from wsh.hub.siblings import Siblings
from wsh.hub.transport import Bodies, base_url, respond
from wsh.runs.supervisor import Supervisor
from wsh.scheduler import Scheduler

_OPENING_SECONDS = 1.0

log = structlog.get_logger()


class Hub:
    """Serves a checked project's services and runs its workflows, when asked and by their schedules."""

    _opening: asyncio.Task[None]

    def __init__(
        self,
        project: Project,
        max_body: int = MAX_BODY_MB << 20,
        public_url: str | None = None,
        role: ServerRole = ServerRole.BOTH,
        trusted_proxies: Sequence[str] = (),
        siblings: Siblings | None = None,
    ) -> None:
        self._role = role
        self._siblings = siblings
        self._authenticator = Authenticator(project)
        self._public_url = public_url
        guard, bodies = Guard(project, self._authenticator), Bodies(max_body)
        publish = partial(Publication, guard=guard, bodies=bodies, serves=role.serves)
        self._reloader = Reloader(project, publish, self._switch)
        self._traffic = {name: each.traffic for name, each in self.endpoints.items()}
        self.supervisor = Supervisor(project, executes=role.executes)
        self.scheduler = Scheduler(project, self.supervisor, fires=role.executes)
        self._batch = BatchServices(
            project, self.supervisor, self.scheduler, self._authenticator, bodies, public_url
        )
        self._console = Console(self, self._authenticator, public_url)
        self._registry = hub_registry(self._traffic, self.supervisor.streams, self.supervisor)
        proxies = TrustedProxies(trusted_proxies) if trusted_proxies else None
        self.port = Port(self._application(), self._dispatch, proxies)

    @property
    def publication(self) -> Publication:
        return self._reloader.current

    @property
    def project(self) -> Project:
        return self.publication.project

    @property
    def endpoints(self) -> Names[Endpoint]:
        return self.publication.endpoints

    async def start(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> str:
        """Gives the base URL. Port 0 takes any free port."""
        return await self.start_on(await asyncio.to_thread(listen, host, port), tls)

    async def start_on(self, sockets: Sequence[socket.socket], tls: ssl.SSLContext | None) -> str:
        self.publication.start()
        # Services need no repository, so one that is slow to answer must not hold them up.
        self._opening = asyncio.create_task(self._open_runs())
        if self._role.serves:
            self._console.start()
        await self.port.open(sockets, tls, self.publication.calls)
        if self._siblings:
            await self._siblings.open(self._registry, self.reload)
        starting = [self._opening, *self.publication.starting]
        for task in (await asyncio.wait(starting, timeout=_OPENING_SECONDS))[0]:
            task.result()
        url = url_of(sockets, secure=bool(tls))
        log.info("hub listening", url=url, role=self._role.value)
        for endpoint in self.endpoints.values():
            log.info(
                "service published", service=endpoint.name, url=(self._public_url or url) + endpoint.path
            )
        return url

    def reload(self) -> asyncio.Task[None]:
        """Serves the project as its files are now. The task raises WshError if the old version stays."""
        return self._reloader.request()

    async def reload_all(self) -> None:
        """In each process on this port. Raises WshError."""
        await asyncio.shield(self._siblings.reload() if self._siblings else self.reload())

    async def stop(self) -> None:
        """Stops listening, answers the requests in flight and lets each stream commit what it has read."""
        self.port.shut()
        self._batch.end_waits()
        log.info("hub stopping")
        await self._reloader.halt()
        await asyncio.gather(self._stop_services(), self._stop_runs())
        log.info("hub stopped")

    async def _switch(self, publication: Publication) -> None:
        self.port.route(publication.calls)
        self._traffic.clear()
        self._traffic.update((name, each.traffic) for name, each in publication.endpoints.items())
        self._batch.use(publication.project)
        self.supervisor.use(publication.project)
        await asyncio.wait([self._opening])
        await self.scheduler.reload(publication.project)

    async def _open_runs(self) -> None:
        await self.supervisor.open()
        await self.scheduler.open()

    async def _stop_runs(self) -> None:
        self._opening.cancel()
        await asyncio.wait([self._opening])
        await self.scheduler.close()
        await self.supervisor.close()

    async def _stop_services(self) -> None:
        await self.port.close()
        if self._siblings:
            await self._siblings.close()
        await self._reloader.close()
        await self._batch.close()
        if self._role.serves:
            await self._console.close()
        await self._authenticator.close()

    def _application(self) -> web.Application:
        application = web.Application()
        application.router.add_get("/healthz", self._healthy)
        application.router.add_get("/readyz", self._ready)
        application.router.add_get("/metrics", self._siblings.metrics if self._siblings else self._metrics)
        if self._role.serves:
            application.router.add_route("*", REAL_TIME + "{name:.*}", self._real_time)
            self._batch.add_routes(application.router)
            self._console.add_routes(application.router)
        return application

    async def _dispatch(self, route: Handler, request: web.Request) -> web.StreamResponse:
        """A call at a service's exact address skips the router."""
        publication = self.publication
        if request.method == "POST" and (endpoint := publication.by_path.get(request.raw_path)):
            with publication:
                return await endpoint.call(request)
        return await route(request)

    async def _real_time(self, request: web.Request) -> web.Response:
        name, _, operation = request.match_info["name"].rstrip("/").partition("/")
        endpoint = self.endpoints.get(name)
        if endpoint is None:
            text = f"unknown service '{shortened(name)}'; check the address against the service's WSDL"
            fault = FaultError(Cause.UNKNOWN_SERVICE, text)
            return respond(request, refusal(fault, request.headers.get(hdrs.CONTENT_TYPE, "")))
        if request.method == "POST":
            with self.publication:
                return await endpoint.call(request, operation)
        if operation:
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD", "POST"])
        query = request.rel_url.raw_query_string
        return respond(request, endpoint.describe(query, base_url(request, self._public_url)))

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        await self._registry.refresh()
        return await make_aiohttp_handler(self._registry)(request)

    async def _healthy(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, request: web.Request) -> web.Response:
        if self.port.draining or not all(each.done() for each in self.publication.starting):
            return web.Response(status=503, text="stopping\n" if self.port.draining else "starting\n")
        return web.Response(text="ready\n")
