"""The services of one version of the project."""

import asyncio
from collections.abc import Mapping

from runtime.errors import WshError
from runtime.model.names import Names
from runtime.model.project import Project
from wsh.hub.direct import Call
from wsh.hub.guard import Guard
from wsh.hub.realtime import Endpoint
from wsh.hub.transport import Answer, Bodies

_POLL_SECONDS = 0.05


class Publication:
    """Use an endpoint within `with publication:`, which keeps it open even if a reload replaces it."""

    def __init__(self, project: Project, guard: Guard, bodies: Bodies, serves: bool = True) -> None:
        published = [each for each in project.workflows() if serves and each.definition.service]
        endpoints = [Endpoint(project, each, guard, bodies) for each in published]
        self.project = project
        self.endpoints = Names((each.name, each) for each in endpoints)
        self.by_path = {each.path: each for each in endpoints}
        self.calls = {each.path: self._counted(each) for each in endpoints}
        self._services = [service for each in endpoints for service in each.services]
        self.starting: list[asyncio.Task[None]] = []
        self._users = 0

    def __enter__(self) -> None:
        self._users += 1

    def __exit__(self, *_: object) -> None:
        self._users -= 1

    def start(self) -> None:
        """Sets going the services that no request may start."""
        self.starting = [
            asyncio.create_task(each.start()) for each in self._services if not each.options.runnable
        ]

    async def succeed(self, old: "Publication") -> None:
        """Gets ready to take the calls of `old`. Raises WshError rather than break a service that works."""
        self.start()
        await asyncio.gather(*self.starting)
        for name, endpoint in self.endpoints.items():
            if before := old.endpoints.get(name):
                endpoint.traffic = before.traffic
                if _answers(before) and not _answers(endpoint):
                    raise WshError(f"service '{name}' did not start; the hub's log has the cause")

    async def unused(self) -> None:
        while self._users:  # noqa: ASYNC110 - an event would cost every call something
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        for task in self.starting:
            task.cancel()
        await asyncio.gather(*self.starting, return_exceptions=True)
        await asyncio.gather(*(each.close() for each in self._services))

    def _counted(self, endpoint: Endpoint) -> Call:
        async def call(headers: Mapping[str, str], body: bytes, address: str | None) -> Answer:
            with self:
                return await endpoint.answer(headers, body, address)

        return call


def _answers(endpoint: Endpoint) -> bool:
    return all(each.options.runnable or each.running for each in endpoint.services)
