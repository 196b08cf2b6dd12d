"""A plan's refresh dates, and what a run of it would do as things stand."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime, tzinfo

from runtime.errors import UsageError, WshError
from runtime.model.problems import unknown
from runtime.model.project import Project
from runtime.repository.refresh_dates import refresh_store
from runtime.repository.store import repository_exists
from wsh.plans.built import BuiltPlan, BuiltTask, PlanTable
from wsh.plans.refresh_claims import claim_of
from wsh.plans.refresh_rules import FAR_PAST, Load, Mode, Routes, Turn


class PlanRoutes(Routes):
    def __init__(self, plan: BuiltPlan) -> None:
        tables = [table for task in plan.tasks for table in task.tables]
        truncates = {self.name(each): each.truncate for each in tables if each.truncate}
        for table in tables:
            if table.emptied and truncates.get(self.name(table)) != "always":
                truncates[self.name(table)] = table.emptied
        loads = []
        for task in plan.tasks:
            if task.kind == "task":
                read = task.tables_as("source", "lookup")
                writes = frozenset(map(self.name, task.tables_as("target")))
                load = Load(
                    str(task.name),
                    task.task.casefold(),
                    digest(sorted((name.casefold(), value) for name, value in task.parameters.items())),
                    frozenset(self.name(each) for each in task.tables if each.primary),
                    frozenset(map(self.name, read)),
                    writes,
                    {table: truncates[table] for table in writes if table in truncates},
                    frozenset(workflows_of(task)),
                    frozenset(self.name(each) for each in task.tables if each.emptied),
                )
                loads.append(load)
        super().__init__(loads)
        self.tables = frozenset(map(self.name, tables))
        self.targets = frozenset(table for load in loads for table in load.writes)

    def name(self, table: PlanTable) -> str:
        return f"{table.database}:{table.key[1]}".casefold()

    @property
    def shape(self) -> str:
        """Changes with any edit that could make the rest of a run disagree with its first part."""
        parts = (
            (
                each.name,
                each.digest,
                sorted(each.modes),
                sorted(each.primary),
                sorted(each.writes),
                sorted(each.truncates.items()),
            )
            for each in self.loads
        )
        return digest(sorted(parts))


def workflows_of(task: BuiltTask) -> dict[Mode, str]:
    both: dict[Mode, str | None] = {"full": task.full, "incremental": task.incremental}
    return {mode: path for mode, path in both.items() if path}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def wall_time(moment: datetime | None, zone: tzinfo) -> datetime:
    """As mappings see it. In an hour that the clocks repeat, it is set back so that neither pass is skipped."""
    if moment is None:
        return FAR_PAST.replace(tzinfo=None)
    local = moment.astimezone(zone)
    again = local.replace(fold=1).timestamp() - local.timestamp()
    return datetime.fromtimestamp(local.timestamp() - again, zone).replace(tzinfo=None)


@dataclass(frozen=True)
class TableDate:
    connection: str
    table: str
    refreshed: datetime | None
    """The earliest of the dates at which this plan has read it or loaded it. None if one is missing."""


@dataclass(frozen=True)
class Standing:
    turns: dict[str, Turn]
    """By task instance: the mode and $$LAST_REFRESH of the next run, or of the unfinished one."""
    tables: list[TableDate]
    truncated: frozenset[str]
    """As `connection:table`."""
    unfinished_run: int | None
    """The run that has begun and not succeeded. The next start goes on with it."""


async def standing(project: Project, plan: BuiltPlan) -> Standing:
    """Asks only the repository."""
    routes, dates, opened = PlanRoutes(plan), {}, None
    if repository_exists(project):
        async with refresh_store(project) as store:
            dates, opened = await store.dates(), (await store.open_plans()).get(plan.path.casefold())
    decision = routes.decide(dates)
    earliest: dict[str, datetime] = {}
    for feed in decision.feeds:
        for table in routes.tables & {feed.source, feed.target}:
            moment = dates.get(feed, FAR_PAST)
            earliest[table] = min(moment, earliest.get(table, moment))
    tables = [
        TableDate(name.partition(":")[0], name.partition(":")[2], moment if moment > FAR_PAST else None)
        for name, moment in sorted(earliest.items())
    ]
    if opened and (claim := claim_of(opened.decided)).shape == routes.shape:
        decision = claim.decision
    return Standing(decision.turns, tables, decision.truncated, opened.run if opened else None)


async def reset_dates(project: Project, plan: BuiltPlan, tables: list[str]) -> list[str]:
    """Of the tables, or else of all the plan's targets, and of what is built from them. Gives those affected."""
    routes = PlanRoutes(plan)
    chosen: set[str] = set()
    for table in tables:
        fitting = {each for each in routes.tables if table.casefold() in (each, each.partition(":")[2])}
        if not fitting:
            raise UsageError(f"{plan.path}: {unknown('table', table, sorted(routes.tables))}")
        chosen |= fitting
    async with refresh_store(project, changing=True) as store:
        dates = await store.dates()
        everything = {feed.target for feeds in routes.own.values() for feed in feeds}
        void = routes.built_from(chosen or everything, dates)
        for other in (await store.open_plans()).values():
            claim = claim_of(other.decided)
            if void & claim.tables:
                raise WshError(
                    f"run {other.run} of {other.plan} has not finished with these tables; let it succeed, "
                    f"or give it up with `wsh plan reset {other.plan} --abandon`"
                )
        forgotten = [feed for feed in dates if feed.target in void]
        await store.forget(forgotten)
    return sorted({feed.target for feed in forgotten})
