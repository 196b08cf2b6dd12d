"""The Dask cluster of one session: the project's own by its address, or else local processes."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from runtime.errors import OutageError, WshError

T = TypeVar("T")

WAIT_SECONDS = 30
_POLL_SECONDS = 0.01
_COUNT_SECONDS = 1.0


async def _came_true(done: Callable[[], bool], client: Any) -> bool:
    """False if the scheduler is lost. Polled, since Dask's callbacks never fire once it is gone."""
    counted = staffed = time.monotonic()
    while client.status == "running" and not done():
        await asyncio.sleep(_POLL_SECONDS)
        if time.monotonic() - counted >= _COUNT_SECONDS and client.status == "running":
            workers = await asyncio.to_thread(client.nthreads)
            counted = time.monotonic()
            if workers:
                staffed = counted
            elif counted - staffed >= WAIT_SECONDS:
                raise OutageError(
                    f"the Dask cluster has had no worker for {WAIT_SECONDS} seconds, and nothing was"
                    " committed; start its workers and run the session again"
                )
    return bool(client.status == "running")


class Cluster:
    """Dask's client has an event loop of its own, so work on the session's loop never starves it."""

    def __init__(self, address: str, count: int) -> None:
        self._address = address
        self._count = count
        self._stack = ExitStack()
        self._starting = asyncio.create_task(asyncio.to_thread(self._start))

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Dask gives a dead worker's task to another."""
        client = await asyncio.shield(self._starting)
        from distributed import KilledWorker

        try:
            future = await asyncio.to_thread(client.submit, function, *arguments, pure=False)
            if await _came_true(future.done, client) and not future.cancelled():
                # The worker may die with the result, and then this waits for the task again.
                fetch: asyncio.Task[T] = asyncio.create_task(asyncio.to_thread(future.result))
                try:
                    if await _came_true(fetch.done, client):
                        return fetch.result()
                finally:
                    fetch.cancel()
        except KilledWorker:
            raise WshError(
                "one partition has ended several Dask workers; give them more memory, or lower `memory`"
            ) from None
        except Exception:
            if client.status == "running":
                raise
        raise OutageError("the Dask scheduler was lost, and nothing was committed; run the session again")

    async def close(self) -> None:
        await asyncio.gather(self._starting, return_exceptions=True)
        await asyncio.to_thread(self._stack.close)

    def _start(self) -> Any:
        try:
            import distributed
        except ModuleNotFoundError:
            raise WshError("`partitions` needs Dask; run pip install 'wsh[dask]'") from None
        logging.getLogger("distributed").setLevel(logging.ERROR)
        dask: Any = distributed
        try:
            where = self._address or self._stack.enter_context(self._local(dask))
            client = dask.Client(where, timeout=WAIT_SECONDS, set_as_default=False)
            self._stack.callback(client.close)
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            remedy = "; check `cluster` in wsh.yaml, and that it has workers" if self._address else ""
            raise OutageError(f"cannot use the Dask cluster: {error}{remedy}") from None
        return client

    def _local(self, dask: Any) -> Any:
        from dask import config
        from dask.system import CPU_COUNT

        # Dask always opens HTTP ports, and with no routes they show nothing.
        config.set({f"distributed.{each}.http.routes": [] for each in ("scheduler", "worker")})
        return dask.LocalCluster(
            n_workers=min(self._count, CPU_COUNT),
            threads_per_worker=1,
            host="127.0.0.1",
            # A scheduler runs any code that it is sent, so other users of this machine must not reach it.
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
