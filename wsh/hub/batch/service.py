"""The batch services over HTTP: their addresses, logins and the way to each operation."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from aiohttp import hdrs, web

from runtime.errors import OutageError, WshError
from runtime.model.project import Project
from runtime.repository.audit import AuditTrail
from wsdl.batch import replies, requests
from wsdl.batch.codes import PATH
from wsdl.batch.description import write_wsdl
from wsdl.batch.operations import SERVICES
from wsdl.batch.reader import Call, read_call
from wsdl.batch.writer import write_fault, write_reply
from wsdl.faults import Cause
from wsh.hub.authentication import Authenticator
from wsh.hub.batch.audit import changes_something, entry_for
from wsh.hub.batch.caller import Caller
from wsh.hub.batch.control import Control
from wsh.hub.batch.logs import Logs
from wsh.hub.batch.metadata import Metadata
from wsh.hub.batch.monitoring import Monitoring
from wsh.hub.batch.refusals import fault_for
from wsh.hub.batch.waits import Waits
from wsh.hub.limits import SMALL_BODY
from wsh.hub.logins import Logins
from wsh.hub.transport import Answer, Bodies, base_url, respond
from wsh.runs.supervisor import Supervisor
from wsh.scheduler import Scheduler

Method = Callable[[Caller, Any], Awaitable[object]]

_SHORT_PATH = "/wsh/services/"


class BatchServices:
    """An operation such as `getDIServerProperties` is the method `get_di_server_properties` of one part."""

    def __init__(
        self,
        project: Project,
        supervisor: Supervisor,
        scheduler: Scheduler,
        authenticator: Authenticator,
        bodies: Bodies,
        public_url: str | None,
    ) -> None:
        self._project = project
        self._bodies = bodies
        self._public_url = public_url
        self._logins = Logins(project, authenticator)
        self._trail = AuditTrail(project)
        self._waits = Waits(self._logins)
        self._logs = Logs(supervisor, self._waits, project.time_zone)
        self._monitoring = Monitoring(project, supervisor, scheduler)
        self._parts = (
            self,
            self._logs,
            Metadata(),
            Control(supervisor, scheduler, self._waits),
            self._monitoring,
        )

    def add_routes(self, router: web.UrlDispatcher) -> None:
        for service in SERVICES:
            for path in (f"{start}{service}{end}" for start in (PATH, _SHORT_PATH) for end in ("", "/")):
                router.add_post(path, partial(self._call, service))
                router.add_get(path, partial(self._describe, service))

    def use(self, project: Project) -> None:
        self._project = self._monitoring.project = project

    def end_waits(self) -> None:
        """Call it when the hub begins to stop, or open waits hold up its last requests."""
        self._waits.close()

    async def close(self) -> None:
        self.end_waits()
        await self._logins.close()
        await self._trail.close()

    async def logout(self, caller: Caller, request: requests.VoidRequest) -> None:
        await self._logins.logout(caller.login)
        self._logs.forget(caller.login)

    async def initialize_di_server_connection(self, caller: Caller, request: object) -> None:
        """A login reaches the one integration service already, so to have checked it is all there is to do."""

    deinitialize_di_server_connection = initialize_di_server_connection

    async def _describe(self, service: str, request: web.Request) -> web.Response:
        if not any(key.lower() == "wsdl" for key in request.query):
            return web.Response(text=f"POST SOAP 1.1 requests here. The WSDL is at {PATH}{service}?WSDL\n")
        address = f"{base_url(request, self._public_url)}{PATH}{service}"
        return respond(request, Answer(write_wsdl(service, address)))

    async def _call(self, service: str, request: web.Request) -> web.Response:
        try:
            async with self._bodies.held(request) as body:
                read = partial(read_call, service, body, request.headers.get(hdrs.CONTENT_TYPE, ""))
                call = read() if len(body) <= SMALL_BODY else await asyncio.to_thread(read)
            result = await self._perform(call, request)
            answer = Answer(await asyncio.to_thread(write_reply, call.operation, result))
        except Exception as error:
            fault = fault_for(error)
            answer = Answer(
                write_fault(*fault), 413 if fault.error_code == Cause.TOO_LARGE.error_code else 500
            )
        return respond(request, answer)

    async def _perform(self, call: Call, http: web.Request) -> object:
        match call.operation.name:
            case "login":
                return await self._login(call.request, http.remote)
            case "pingDIServer":
                return replies.EPingState.ALIVE
            case "getAllRepositories":
                return replies.RepositoryInfoArray(
                    repository_info=[replies.RepositoryInfo(name=self._project.name)]
                )
        login = call.session_id
        if not login and isinstance(call.request, requests.InitializeDIServerConnectionRequest):
            login = call.request.login_handle
        caller, outcome = None, "failed"
        try:
            caller = Caller(
                self._project, await self._logins.user(login), login, lambda: http.transport is not None
            )
            result = await self._method(call.operation.name)(caller, call.request)
            outcome = "ok"
        except WshError as error:
            outcome = "failed" if isinstance(error, OutageError) else "refused"
            raise
        finally:
            if changes_something(call):
                await self._trail.add(entry_for(call, caller, outcome, http.remote))
        return result

    async def _login(self, request: requests.LoginRequest, address: str | None) -> str:
        name, domain = request.user_name, request.user_name_space
        if domain.casefold() not in ("", "native"):
            name = f"{domain}/{name}"
        return await self._logins.login(name, request.password, address)

    def _method(self, operation: str) -> Method:
        name = re.sub(r"DI|[A-Z]", r"_\g<0>", operation).lower()
        methods: list[Method] = [getattr(part, name) for part in self._parts if hasattr(part, name)]
        return methods[0]
