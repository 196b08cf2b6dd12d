"""How waiting runs are shared out among the workers."""

import time

from runtime.contracts.database import bind
from runtime.repository.runs import History
from runtime.repository.runs_records import Run
from runtime.repository.runs_workers import Worker, clock, living_workers

_PATIENCE_SECONDS = 2.0
_QUEUED = "status = 'waiting' AND worker = '' AND origin = 'hub' ORDER BY id LIMIT 1000"


def deal(runs: list[Run], workers: list[Worker]) -> dict[int, str]:
    """Each run, by id, goes to the worker that is least full, and of those to the one that has waited longest."""
    loads = {each: each.runs for each in workers}
    dealt = {}
    for run in runs:
        if not (free := [each for each, load in loads.items() if load < each.room]):
            break
        chosen = min(free, key=lambda each: (loads[each] / each.room, each.last_claim, each.name))
        loads[chosen] += 1
        dealt[run.id] = chosen.name
    return dealt


class RunQueue:
    """As the worker of `history` sees it. Every worker deals the whole queue alike, and takes its own hand."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._left_since: dict[int, float] = {}

    async def claim(self, most: int) -> list[Run]:
        """Each is alive until `History.release`."""
        history = self._history
        if most <= 0 or not await history.where(_QUEUED):
            self._left_since.clear()
            return []
        # During a rolling upgrade, a workflow may be known to some workers alone.
        known = {each.path for each in history.project.workflows()}
        async with history.connection.transaction(alone=True) as database:
            workers = await living_workers(database, history.project)
            if not any(each.name == history.worker and each.room for each in workers):
                return []
            queued = [each for each in await history.select(database, _QUEUED) if each.workflow in known]
            dealt, now = deal(queued, workers), time.monotonic()
            self._left_since = {number: self._left_since.get(number, now) for number in dealt}
            # A run that its worker leaves lying is anyone's.
            ours = [
                each
                for each in queued
                if each.id in dealt
                and (dealt[each.id] == history.worker or now - self._left_since[each.id] > _PATIENCE_SECONDS)
            ]
            claimed = [await history.claim(database, each) for each in ours[:most]]
            if claimed:
                noted = bind("UPDATE wsh_workers SET last_claim = ? WHERE name = ?")
                await database.execute(noted, await clock(database), history.worker)
        return claimed
