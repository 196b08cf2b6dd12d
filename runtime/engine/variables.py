"""Mapping variables: values that a session saves with its work, for its next run to start from."""

from collections.abc import Sequence
from typing import Any

from runtime.contracts.resource import Journal, Session, SharedState
from runtime.contracts.rows import DD_DELETE, DD_INSERT, DD_UPDATE
from runtime.errors import StaleStateError
from runtime.expressions.casts import cast
from runtime.expressions.scope import Mistake
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Apply, Const, Operation, Term
from runtime.model.types import INTEGER

VARIABLES = "variables"
"""Their name in the session's store."""

_AGGREGATIONS = {
    "SETVARIABLE": ("max", "min"),
    "SETMAXVARIABLE": ("max",),
    "SETMINVARIABLE": ("min",),
    "SETCOUNTVARIABLE": ("count",),
}


class MappingVariable:
    def __init__(self, name: str, aggregation: str, start: Const, saved: Any, *, overridden: bool) -> None:
        self.name = str(name)
        self.aggregation = aggregation
        self.start = start
        """What expressions read, throughout the run."""
        self.saved = saved
        self.overridden = overridden
        self.current = start.value
        self.journal = Journal()
        self.setters: set[str] = set()

    def setter(self, function: str, value: Term | None, row_type: Term | None, settings: Settings) -> Term:
        """Raises Mistake."""
        if self.aggregation not in _AGGREGATIONS[function]:
            needed = " or ".join(_AGGREGATIONS[function])
            raise Mistake(
                f"{function} needs a variable with `aggregation: {needed}`; {self.name} has {self.aggregation}"
            )
        flag, type_ = row_type or Const(DD_INSERT, INTEGER), self.start.type
        if value is None:
            return Apply(
                Operation(function.lower(), self._count, True, effects=True), (flag,), type_.unbounded
            )
        call = self._set if function == "SETVARIABLE" else self._extend
        return Apply(
            Operation(function.lower(), call, True, effects=True), (cast(value, type_, settings), flag), type_
        )

    def _change(self, value: Any) -> None:
        if value != self.current:
            self.journal.record(setattr, self, "current", self.current)
            self.current = value

    def _set(self, value: Any, row_type: int) -> Any:
        if value is not None and row_type in (DD_INSERT, DD_UPDATE):
            self._change(value)
        return self.current if value is None else value

    def _extend(self, value: Any, row_type: int) -> Any:
        if value is not None and row_type == DD_INSERT:
            self._change(self._further(self.current, value))
        return self.current

    def _count(self, row_type: int) -> Any:
        self._change(self.current + {DD_INSERT: 1, DD_DELETE: -1}.get(row_type, 0))
        return self.current

    def _further(self, one: Any, other: Any) -> Any:
        return max(one, other) if self.aggregation == "max" else min(one, other)

    @property
    def final(self) -> Any:
        return self.current if self.aggregation == "count" else self._further(self.start.value, self.current)


class SavedVariables(SharedState):
    saves_at_end = True
    _session: Session

    def __init__(self, variables: Sequence[MappingVariable], *, batch: bool) -> None:
        self.variables = variables
        self._batch = batch

    async def open(self, session: Session) -> None:
        self._session = session
        for variable in self.variables:
            variable.journal = session.journal

    @property
    def lease(self) -> str:
        return f"state:{self._session.project_name}:{self._session.id}:{VARIABLES}"

    async def load(self) -> None:
        stored = await self._session.store.load_state(VARIABLES)
        for variable in self.variables:
            saved = stored.get(variable.name.casefold())
            if saved != variable.saved:
                if self._batch and not variable.overridden:
                    raise StaleStateError(
                        f"another run of this session changed {variable.name}; run it again"
                    )
                variable.saved = saved
                variable.current = variable.current if self._batch or saved is None else saved

    async def save(self) -> None:
        changed = [each for each in self.variables if each.final != each.saved]
        await self._session.store.save_state(
            VARIABLES, {each.name.casefold(): each.final for each in changed}
        )
        for each in changed:
            self._session.journal.record(setattr, each, "saved", each.saved)
            each.saved = each.final
