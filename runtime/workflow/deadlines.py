"""Times out a service's waiting requests."""

import asyncio
from typing import Any, TypeVar

T = TypeVar("T")


class Deadlines:
    """All wait equally long, so one timer, for the oldest, serves. One for each would cost too much."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due: dict[asyncio.Future[Any], float] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def wait(self, answer: asyncio.Future[T]) -> T:
        """Raises TimeoutError, with which `answer` is then done. With 0 seconds there is no deadline."""
        if not self._seconds:
            return await answer
        loop = answer.get_loop()
        self._due[answer] = loop.time() + self._seconds
        self._timer = self._timer or loop.call_later(self._seconds, self._expire)
        try:
            return await answer
        finally:
            del self._due[answer]

    def _expire(self) -> None:
        loop, self._timer = asyncio.get_running_loop(), None
        for answer, due in self._due.items():
            if (left := due - loop.time()) > 0:
                self._timer = loop.call_later(left, self._expire)
                return
            if not answer.done():
                answer.set_exception(TimeoutError())
