"""What the sessions of a plan's task carry from run to run, and when that must go back."""

import hashlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from runtime.engine.checkpoints import CHECKPOINT
from runtime.engine.given_values import Given
from runtime.engine.ledger import Ledger
from runtime.engine.plan import Plan
from runtime.engine.state_format import encode
from runtime.engine.variables import VARIABLES, SavedVariables
from runtime.errors import UsageError
from runtime.model.definitions import SessionTask
from runtime.model.names import Names
from runtime.model.problems import InvalidProjectError
from runtime.model.project import FolderWorkflow, Project
from runtime.transformations.aggregator.incremental import SavedGroups
from runtime.workflow.context import ActionContext
from runtime.workflow.ledgers import open_ledger, usual_occasion
from runtime.workflow.planning import Occasion, plan_session

LAST_REFRESH, PLAN_START = "$$LAST_REFRESH", "$$PLAN_START"
_A_DATE = "1900-01-01 00:00:00"

T = TypeVar("T")
Variables = tuple[tuple[str, tuple[tuple[str, Any], ...]], ...]
"""By session, in a form that can be noted."""


def given_to(
    project: Project, workflow: FolderWorkflow, session: SessionTask, parameters: Mapping[str, str]
) -> Names[str]:
    """As in a run, with stand-ins for what only the run knows."""
    given: Names[str] = Names((name, _A_DATE) for name in (LAST_REFRESH, PLAN_START))
    given.update(dict.fromkeys(session.assign_before, Given("", null=True)))
    with suppress(UsageError, InvalidProjectError):  # An earlier task may write the parameter file.
        given.update(usual_occasion(project, workflow, session).given or {})
    given.update(parameters)
    return given


class SavedState:
    """Of some sessions of the running workflow. In a rehearsal there is none."""

    def __init__(
        self, context: ActionContext, sessions: list[SessionTask], parameters: Mapping[str, str]
    ) -> None:
        self._project, self._workflow = context.project, context.workflow
        self._sessions = [] if context.rehearsal else [each for each in sessions if not each.disabled]
        self._parameters = parameters

    async def forget(self, *, checkpoints: bool, values: bool) -> None:
        """`values` are variables and aggregates. Sequences stay, since their keys may be in use elsewhere."""

        def names(plan: Plan) -> Iterator[str]:
            if checkpoints and (plan.gate or plan.commit_interval):
                yield CHECKPOINT
            if values:
                yield from _variables(plan)
                yield from _aggregates(plan)

        await self.visit(names, Ledger.forget_state)

    async def variables(self) -> Variables:
        found = []

        async def read(ledger: Ledger, name: str) -> None:
            found.append((ledger.key[1], tuple((await ledger.load_state(name)).items())))

        await self.visit(_variables, read)
        return tuple(found)

    async def totals(self) -> str:
        """A digest of the incremental aggregates, which are too large to be noted and put back."""
        digest = hashlib.sha256()

        async def read(ledger: Ledger, name: str) -> None:
            digest.update("".join(sorted(map(encode, (await ledger.load_state(name)).items()))).encode())

        await self.visit(_aggregates, read)
        return digest.hexdigest()

    async def put_back(self, variables: Variables) -> None:
        async def write(ledger: Ledger, name: str) -> None:
            await ledger.forget_state(name)
            await ledger.save_state(name, dict(dict(variables).get(ledger.key[1], ())))

        await self.visit(_variables, write)

    async def visit(
        self, wanted: Callable[[Plan], Iterable[T]], work: Callable[[Ledger, T], Awaitable[None]]
    ) -> None:
        """Connects only for the sessions that have something `wanted`."""
        project, workflow = self._project, self._workflow
        for session in self._sessions:
            plan = plan_session(project, workflow, session, Occasion())
            if not (found := list(wanted(plan))):
                continue
            try:
                given = given_to(project, workflow, session, self._parameters)
                plan = plan_session(project, workflow, session, Occasion(given))
            except UsageError:
                if plan.guesses_connections:
                    raise
            async with open_ledger(project, workflow, session, plan) as ledger:
                for each in found if await ledger.database.has_table("wsh_state") else ():
                    await work(ledger, each)


def _aggregates(plan: Plan) -> list[str]:
    return [each.name for each in plan.resources if isinstance(each, SavedGroups)]


def _variables(plan: Plan) -> list[str]:
    return [VARIABLES for each in plan.resources if isinstance(each, SavedVariables)]
