"""Sequences are saved under a task's name, which has its source's in it. A new name must not repeat their keys."""

from collections import defaultdict
from contextlib import suppress

from runtime.contracts.database import bind
from runtime.engine.ledger import Ledger
from runtime.engine.plan import Plan
from runtime.engine.session import session_id
from runtime.errors import UsageError, WshError
from runtime.model.definitions import SessionTask
from runtime.transformations.sequence.counters import SavedSequence
from runtime.workflow.context import ActionContext
from wsh.plans.built import BuiltPlan
from wsh.plans.saved_state import SavedState

_NEXT = SavedSequence.key
_LEFT = "left"
"""Its next number when its session left the plan. If that comes back, another may have gone on from there."""


async def refuse_restarted_sequences(context: ActionContext, plan: BuiltPlan, within: str) -> None:
    """Raises WshError if one is new to the plan and behind a namesake that has left. `within` begins its paths."""
    workflow, prefix = context.workflow, f"{context.workflow.path}/{within}"
    sessions: dict[str, list[SessionTask]] = defaultdict(list)
    for session in workflow.definition.sessions:
        sessions[session.task_name.removeprefix(within).partition(".")[0]].append(session)
    present = {session_id(workflow.path, each) for each in workflow.definition.sessions}
    inactive = tuple(f"{prefix}{name}." for name in plan.inactive)
    refusals = []

    async def compare(ledger: Ledger, sequence: SavedSequence) -> None:
        project, own = ledger.key
        saved = await ledger.load_state(sequence.name)
        is_settled = saved.get(_NEXT) != saved.get(_LEFT)
        ahead = []
        sql = bind("SELECT DISTINCT stream FROM wsh_state WHERE project = ? AND name = ?")
        for (other,) in await ledger.database.fetch(sql, project, sequence.name):
            if other in present or other.startswith(inactive) or not other.startswith(prefix):
                continue
            if other.rpartition(".")[2].casefold() != own.rpartition(".")[2].casefold():
                continue
            theirs = Ledger(ledger.database, project, other)
            left = await theirs.load_state(sequence.name)
            if left.get(_LEFT) != left[_NEXT]:
                await theirs.save_state(sequence.name, {_LEFT: left[_NEXT]})
            if not is_settled and int(left[_NEXT]) > sequence.numbering.resume(saved.get(_NEXT)):
                ahead.append((int(left[_NEXT]), other))
        if ahead:
            (number, other), name = max(ahead), sequence.numbering.step
            refusals.append(
                f"`wsh state set {own} {name}={number}` to go on from {other.removeprefix(prefix)}"
            )

    for task in plan.tasks:
        with suppress(UsageError):  # An earlier task may write the parameter that names its database.
            await SavedState(context, sessions[task.name], task.parameters).visit(_sequences, compare)
    if refusals:
        raise WshError(
            f"a source or task of {plan.path} has a new name, under which a sequence could give keys twice; run"
            f" {', and '.join(refusals)}. If it is new, and not renamed, set the number that it is to begin at"
        )


def _sequences(plan: Plan) -> list[SavedSequence]:
    found = (each for each in plan.resources if isinstance(each, SavedSequence))
    return [each for each in found if each.numbering.cycles_to is None]
