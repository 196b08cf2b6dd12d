"""Lets the processes of `wsh serve --workers` reload together and show one /metrics."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

import aiohttp
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from runtime.errors import WshError
from wsh.hub.limits import RELOAD_SECONDS
from wsh.hub.metrics import HubRegistry

_SCRAPE_SECONDS = 5.0


class Siblings:
    """Each process, this one included, answers on a loopback port of its own, to those who know the secret.

    The parent keeps those ports open, so a request to a process that is restarting waits for it.
    """

    _runner: web.AppRunner

    def __init__(self, own: socket.socket, urls: Sequence[str], secret: str) -> None:
        self._own = own
        self._urls = urls
        self._authorization = f"Bearer {secret}"

    async def open(self, registry: HubRegistry, reload: Callable[[], Awaitable[None]]) -> None:
        async def own_metrics(request: web.Request) -> web.Response:
            await registry.refresh()
            return web.Response(body=generate_latest(registry))

        async def own_reload(request: web.Request) -> web.Response:
            try:
                await asyncio.shield(reload())
            except WshError as error:
                return web.Response(text=str(error))
            return web.Response()

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            sent = request.headers.get(hdrs.AUTHORIZATION, "")
            if not (sent.isascii() and hmac.compare_digest(sent, self._authorization)):
                raise web.HTTPForbidden
            return await handler(request)

        application = web.Application(middlewares=[guard])
        application.add_routes([web.post("/metrics", own_metrics), web.post("/reload", own_reload)])
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.SockSite(self._runner, self._own).start()

    async def close(self) -> None:
        await self._runner.cleanup()

    async def metrics(self, request: web.Request) -> web.Response:
        """A process that does not answer is left out."""
        answers = await self._ask_all("/metrics", _SCRAPE_SECONDS)
        pages = {str(number): page for number, page in enumerate(answers) if page is not None}
        registry = CollectorRegistry()
        registry.register(_Merged(pages))
        body = await asyncio.to_thread(generate_latest, registry)
        return web.Response(body=body, headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_LATEST})

    async def reload(self) -> None:
        """Raises WshError if any process keeps the old version."""
        answers = await self._ask_all("/reload", 2 * RELOAD_SECONDS)
        problems = ["a process did not answer" if each is None else each for each in answers if each != ""]
        if problems:
            lines = list(dict.fromkeys(problems))
            if reloaded := len(answers) - len(problems):
                lines.append(f"{reloaded} of {len(answers)} processes have the new version; reload again")
            raise WshError("\n".join(lines))

    async def _ask_all(self, path: str, seconds: float) -> list[str | None]:
        async def ask(url: str) -> str | None:
            try:
                async with session.post(url + path, raise_for_status=True) as response:
                    return await response.text("utf-8")
            except (aiohttp.ClientError, TimeoutError):
                return None

        headers, timeout = {hdrs.AUTHORIZATION: self._authorization}, aiohttp.ClientTimeout(seconds)
        async with aiohttp.ClientSession(headers=headers, timeout=timeout) as session:
            return await asyncio.gather(*map(ask, self._urls))


class _Merged(Collector):
    def __init__(self, pages: Mapping[str, str]) -> None:
        self._pages = pages

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for process, page in self._pages.items():
            for family in text_string_to_metric_families(page):
                labelled = [
                    each._replace(labels=each.labels | {"process": process}) for each in family.samples
                ]
                family.samples = []
                families.setdefault(family.name, family).samples += labelled
        return families.values()
