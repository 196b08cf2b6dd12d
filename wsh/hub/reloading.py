"""Reads a served project again, and clears away the versions that it replaces."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from runtime.errors import OutageError, WshError
from runtime.model.loader import load_project
from runtime.model.project import Project
from runtime.workflow.environment_check import check_environment
from wsh.hub.limits import RELOAD_SECONDS
from wsh.hub.publication import Publication

# Logins, locks and the slots for runs were made from these, and outlive a reload.
_FIXED_SETTINGS = ("name", "repository", "ldap", "time_zone", "max_runs")

log = structlog.get_logger()


class Reloader:
    """`switch` is given each new version once that is ready, and must send calls to it before it first waits."""

    def __init__(
        self,
        project: Project,
        publish: Callable[[Project], Publication],
        switch: Callable[[Publication], Awaitable[None]],
    ) -> None:
        self.current = publish(project)
        self._publish = publish
        self._switch = switch
        self._turn = asyncio.Lock()
        self._switching = asyncio.Lock()
        self._reloads: set[asyncio.Task[None]] = set()
        self._retiring: set[asyncio.Task[None]] = set()
        self._draining: set[asyncio.Task[None]] = set()
        self._halted = False

    def request(self) -> asyncio.Task[None]:
        """The task raises WshError, which has been logged, if the old version stays."""
        task = _kept(self._reloads, asyncio.create_task(self._reload()))
        task.add_done_callback(_report)
        return task

    async def halt(self) -> None:
        """Gives up the reloads that have changed nothing yet."""
        self._halted = True
        async with self._switching:
            for task in self._reloads:
                task.cancel()
        await asyncio.gather(*self._reloads, return_exceptions=True)

    async def close(self) -> None:
        for task in self._draining:
            task.cancel()
        await asyncio.gather(self.current.close(), *self._retiring)

    async def _reload(self) -> None:
        async with self._turn:
            if self._halted:
                raise OutageError("the hub is stopping")
            old = self.current
            new = await asyncio.to_thread(lambda: self._publish(_reread(old.project)))
            try:
                await _prepare(new, old)
                async with self._switching:
                    self.current = new
                    await self._switch(new)
            finally:
                self._retire(old if self.current is new else new)

    def _retire(self, publication: Publication) -> None:
        async def retire(draining: asyncio.Task[None]) -> None:
            await asyncio.wait([draining])
            await publication.close()

        draining = _kept(self._draining, asyncio.create_task(publication.unused()))
        _kept(self._retiring, asyncio.create_task(retire(draining)))


def _reread(old: Project) -> Project:
    project = load_project(old.root, old.registry)
    check_environment(project).problems.raise_any()
    for setting in _FIXED_SETTINGS:
        if getattr(project.file, setting) != getattr(old.file, setting):
            raise WshError(f"wsh.yaml: `{setting}` cannot change in a reload; undo it, or restart the hub")
    return project


async def _prepare(new: Publication, old: Publication) -> None:
    try:
        await asyncio.wait_for(new.succeed(old), RELOAD_SECONDS)
    except TimeoutError:
        raise WshError(f"the services did not start within {RELOAD_SECONDS:g}s; see the hub's log") from None


def _kept(tasks: set[asyncio.Task[None]], task: asyncio.Task[None]) -> asyncio.Task[None]:
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def _report(task: asyncio.Task[None]) -> None:
    if task.cancelled():
        return
    if error := task.exception():
        trace = None if isinstance(error, WshError) else error
        log.error("project not reloaded", problems=str(error).splitlines(), exc_info=trace)
    else:
        log.info("project reloaded")
