"""Runs the blocks of actions."""

import asyncio
import re
from collections.abc import Iterable
from typing import Literal

from connectors.sql.translation.origin import Origin
from runtime.contracts.database import Database
from runtime.errors import WshError
from runtime.expressions.scope import Mistake
from runtime.model.names import Names
from runtime.model.problems import unknown
from wsh.databases import connected, connector_of
from wsh.plans.sql.blocks import is_procedural, template_of
from wsh.plans.sql.catalog import is_among
from wsh.plans.sql.definitions import ActionDesign, ActionUse, TaskActions, chosen
from wsh.plans.sql.functions import Subject, answer, target_of
from wsh.plans.sql.template import value_of
from wsh.plans.sql.work import TaskTable, Work

TaskActionKind = Literal["preceding", "success", "failure", "restart"]

_ROLES = {
    "all_target": ("target",),
    "all_source": ("primary", "auxiliary", "lookup"),
    "source_primary": ("primary",),
    "source_auxiliary": ("auxiliary",),
    "source_lookup": ("lookup",),
}
_NO_TRANSACTION = re.compile(r"VACUUM\b|(CREATE|DROP|REINDEX)\s[\w\s]*?\bCONCURRENTLY\b", re.IGNORECASE)
_CHANGES_ROWS = re.compile(r"(INSERT|UPDATE|DELETE|MERGE|REPLACE|SELECT|WITH)\b", re.IGNORECASE)


async def run_task_actions(kind: TaskActionKind, work: Work, actions: TaskActions) -> None:
    """Runs those of that kind that suit the load. Raises WshError."""
    await run_actions(getattr(actions, kind), work, Subject())


async def run_actions(uses: Iterable[ActionUse], work: Work, subject: Subject) -> bool:
    """Tells whether any block was meant for this load and database."""
    actions, applied = Names(work.actions.items()), False
    for use in chosen(uses, full=work.full):
        if use.action not in actions:
            raise WshError(f"{use.action.place}: {unknown('action', use.action, actions)}")
        if work.rehearsal:
            work.log.info("rehearsal skips action", action=str(use.action))
            continue
        for number, block in enumerate(actions[use.action], 1):
            label = f"action '{use.action}', block {block.name or number}"
            try:
                turns = [
                    (each, connection)
                    for each in _subjects(block, work, subject)
                    for connection in _connections(block, work, each)
                ]
            except WshError as error:
                raise WshError(f"{block.place}: {label}: {error}") from None
            for each, connection in turns:
                applied |= await _persist(label, block, work, connection, each)
    return applied


def _subjects(block: ActionDesign, work: Work, subject: Subject) -> list[Subject]:
    if subject.table or not block.tables:
        return [subject]
    tables = {(each.connection, each.name.casefold()): each for each in _having(work, *_ROLES[block.tables])}
    return [Subject(each) for each in tables.values()]


def _connections(block: ActionDesign, work: Work, subject: Subject) -> list[str]:
    table = subject.table
    if table and block.on in (None, "table"):
        return [table.connection]
    sides = {
        "source": _having(work, "primary") or _having(work, "auxiliary") or _having(work, "lookup"),
        "target": _having(work, "target"),
    }
    if "getTargetTableName" in template_of(block).functions:
        sides["target"] = [target_of(work, subject)]
    if table and (side := "target" if table.role == "target" else "source") == block.on:
        sides[side] = [table]
    wanted = list(sides) if block.on == "both" else ["source" if block.on == "source" else "target"]
    for side in wanted:
        if not sides[side]:
            raise WshError(f"the task has no {side} table in a database; change `on`, or name a table")
    return list(Names((each.connection, None) for side in wanted for each in sides[side]))


def _having(work: Work, *roles: str) -> list[TaskTable]:
    return [each for each in work.tables if each.role in roles]


async def _persist(label: str, block: ActionDesign, work: Work, connection: str, subject: Subject) -> bool:
    place = f"{label} on '{connection}'" + (f" for {subject.table.name}" if subject.table else "")
    for retries_left in range(block.retries, -1, -1):
        try:
            # Each try has a new connection: the last one may be broken, and closing it has rolled it back.
            async with connected(work.project, connection) as database:
                if not is_among(database, block.databases):
                    work.log.info("block skipped", block=place, reason="it is for other databases")
                    return False
                rows = await _run(block, work, database, connection, subject)
        except WshError as error:
            if retries_left and not isinstance(error, Mistake):
                work.log.warning("block failed; retrying", block=place, error=str(error))
                await asyncio.sleep(block.retry_delay)
                continue
            if not block.continue_on_fail:
                raise WshError(f"{block.place}: {place}: {error}") from None
            work.log.warning("block failed; continuing", block=place, error=str(error))
        else:
            work.log.info("block ran", block=place, rows=rows)
        break
    return True


async def _run(block: ActionDesign, work: Work, database: Database, connection: str, subject: Subject) -> int:
    template = template_of(block, database.dialect)
    answers = {name: await answer(name, work, database, connection, subject) for name in template.functions}
    is_native = block.databases or is_procedural(block) or any(name.endswith("Statement") for name in answers)
    origin = (
        Origin() if is_native else Origin.of(connector_of(work.project, connection), work.project.time_zone)
    )
    filled = template.filled(answers.__getitem__, lambda name: value_of(name, work.parameters), origin)
    statements = [sql for sql, _ in filled.templates(database, str)]
    together = len(statements) > 1 and not any(map(_NO_TRANSACTION.match, statements))
    if together := together and (not database.rules.ddl_commits or all(map(_CHANGES_ROWS.match, statements))):
        await database.begin()
    rows = sum([await database.execute(sql) for sql in statements])
    if together:
        await database.commit()
    return rows
