"""Stores the nonces of password digests. Callers who wait together share one write."""

import asyncio
from time import time

from runtime.model.project import Project
from runtime.repository.nonces import NonceStore
from wsh.hub.repository_link import RepositoryLink

_MOST_SHARED = 256

_Claim = tuple[str, asyncio.Future[bool]]


class DigestNonces:
    def __init__(self, project: Project, kept_seconds: float) -> None:
        self._repository = RepositoryLink(lambda: NonceStore.open(project))
        self._kept_seconds = kept_seconds
        self._waiting: list[_Claim] = []
        self._writer: asyncio.Task[None] | None = None

    def claim(self, nonce: bytes) -> asyncio.Future[bool]:
        """Whether this is the nonce's first use, once that is stored. Raises OutageError."""
        first_use = asyncio.get_running_loop().create_future()
        self._waiting.append((nonce.hex(), first_use))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        return first_use

    async def close(self) -> None:
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])
        for _, first_use in self._waiting:
            first_use.cancel()
        await self._repository.close()

    async def _write(self) -> None:
        waiting = self._waiting
        while waiting:
            try:
                answers = await self._store([nonce for nonce, _ in waiting[:_MOST_SHARED]])
            except Exception as error:
                # Those behind fail too, so that no queue grows through an outage.
                for _, first_use in waiting:
                    if not first_use.done():
                        first_use.set_exception(error)
                waiting.clear()
                return
            for (_, first_use), answer in zip(waiting, answers, strict=False):
                if not first_use.done():
                    first_use.set_result(answer)
            del waiting[: len(answers)]

    async def _store(self, nonces: list[str]) -> list[bool]:
        now = time()
        return await self._repository.run(lambda store: store.claim(nonces, now + self._kept_seconds, now))
