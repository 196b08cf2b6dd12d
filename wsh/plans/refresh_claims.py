"""A plan's run claims its tables from its start until it succeeds or is abandoned."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import msgspec

from runtime.errors import UsageError, WshError
from runtime.model.project import Project
from runtime.repository.refresh_dates import OpenPlan, refresh_store
from runtime.repository.runs import History
from wsh.plans.refresh_rules import FAR_PAST, Decision


@dataclass(frozen=True)
class Claim:
    started: datetime
    horizon: datetime
    """The run reads every change that is stamped later than the old date and no later than this."""
    shape: str
    in_full: bool
    tables: frozenset[str]
    targets: frozenset[str]
    decision: Decision

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()


@lru_cache(maxsize=8)
def claim_of(text: str) -> Claim:
    return msgspec.json.decode(text, type=Claim)


async def unfinished(project: Project, path: str) -> OpenPlan | None:
    async with refresh_store(project) as store:
        return (await store.open_plans()).get(path.casefold())


async def is_running(project: Project, opened: OpenPlan) -> bool:
    async with History(project) as history:
        return any(run.token == opened.token for run in await history.active())


async def abandon(project: Project, name: str) -> OpenPlan:
    """By the stored name, since the plan may have been renamed or deleted since."""
    async with refresh_store(project, changing=True) as store:
        plans = await store.open_plans()
        found = [each for path, each in plans.items() if name.casefold() in (path, path.partition("/")[2])]
        if len(found) != 1:
            choice = f"choose from {', '.join(sorted(plans))}" if plans else "no plan has one"
            raise UsageError(f"'{name}' is not the name of one plan with an unfinished run; {choice}")
        [opened] = found
        if await is_running(project, opened):
            raise WshError(f"run {opened.run} of {opened.plan} is running; end it with `wsh runs stop` first")
        # Their rows may be there already, so the incremental workflow takes over, from the beginning.
        await store.move(claim_of(opened.decided).decision.joining, FAR_PAST)
        await store.close(opened)
    return opened
