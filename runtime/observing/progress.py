"""How far each stream of this process is behind. It outlives a stream's connections, so it tells in an outage too."""

import asyncio
import math
import time
from collections.abc import Mapping

from runtime.contracts.sources import Subscription
from runtime.errors import WshError
from runtime.observing.tallies import SessionName

_MEASURE_SECONDS = 10.0

Following = Mapping[str, tuple[Subscription, Mapping[str, str]]]
"""By source: its latest subscription, and its committed positions, which the stream keeps up to date."""


class Progress:
    """The stream's thread notes what it does, and the scraping thread measures."""

    def __init__(self) -> None:
        self.following: Following = {}
        self.backlog: int | None = None
        self._oldest_in_hand = self._noticed = math.inf
        self._commits = 0

    @property
    def lag(self) -> float:
        """The age of the oldest message that is known to wait."""
        return max(time.time() - min(self._oldest_in_hand, self._noticed), 0.0)

    def took(self, oldest: float) -> None:
        self._oldest_in_hand = min(self._oldest_in_hand, oldest)

    def committed(self) -> None:
        self._oldest_in_hand = self._noticed = math.inf
        self._commits += 1

    def leave(self) -> None:
        """The stream has ended, or is another worker's."""
        self.following, self.backlog = {}, None
        self.committed()

    async def measure(self) -> None:
        commits = self._commits
        try:
            async with asyncio.timeout(_MEASURE_SECONDS):
                counts = [await each.backlog(dict(stored)) for each, stored in self.following.values()]
        except (WshError, OSError):  # The stream reports its own outages.
            counts = []
        self.backlog = sum(filter(None, counts)) if counts and None not in counts else None
        if self.backlog == 0:
            self._noticed = math.inf
        elif self.backlog and commits == self._commits:
            self._noticed = min(self._noticed, time.time())


progresses: dict[SessionName, Progress] = {}


def progress_of(workflow: str, session: str) -> Progress:
    return progresses.setdefault((workflow, session), Progress())
