"""The values that a workflow carries from run to run, read and set from outside a run."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runtime.engine.parameters import Parameters, Values
from runtime.engine.plan import Plan
from runtime.engine.variables import VARIABLES, SavedVariables
from runtime.errors import UsageError
from runtime.expressions.settings import Settings
from runtime.model.definitions import Mapplet, SessionTask, Variable
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import Problems
from runtime.model.project import FolderWorkflow, Project
from runtime.model.types import BIGINT, DataType
from runtime.model.workflows import Enclosing
from runtime.repository.runs import History
from runtime.repository.sequences import advance, next_number, open_sequences
from runtime.repository.workflow_variables import change_variable, saved_variables
from runtime.transformations.sequence.counters import Numbering, SavedSequence, SharedCounter
from runtime.workflow.ledgers import open_ledger, usual_plan


@dataclass
class Slot(ABC):
    """A place where one value is saved."""

    project: Project
    workflow: FolderWorkflow
    task: str
    """Empty for the workflow's own variables."""
    name: str
    kind: str
    type: DataType
    numbering: Numbering | None

    @property
    def owner(self) -> str:
        return f"{self.workflow.path}/{self.task}" if self.task else self.workflow.path

    def parse(self, text: str) -> Any:
        """Reads it as a parameter file's value is read. Raises UsageError."""
        if not text.strip():
            raise UsageError(f"{self.name} has no value; write {self.name}=VALUE")
        if numbering := self.numbering:
            lowest = numbering.first if numbering.cycles_to is None else numbering.cycles_to
            with suppress(ValueError):
                if lowest <= int(text) <= numbering.end:
                    return int(text)
            raise UsageError(f"{self.name}: '{text}' is no whole number from {lowest} to {numbering.end}")
        project, name = self.project, Text(self.name.rpartition(".")[2])
        settings = Settings(project.file.semantics == "powercenter", True, project.time_zone)
        parameters = Parameters(
            Values(Names([(name, text)])), settings, Problems(), project.file.directories_at(project.root)
        )
        variable = Variable.model_construct(type=self.type, initial=None)
        with parameters.declaring(Mapplet.model_construct(parameters={}, variables={name: variable})):
            return parameters.value(name).value

    def refuse_lowering(self, saved: Any, value: Any) -> None:
        if self.numbering and self.numbering.cycles_to is None and saved is not None and value < int(saved):
            raise UsageError(
                f"{self.name} is at {saved}, so {value} would give numbers twice; pass --force if that is meant"
            )

    @abstractmethod
    async def read(self) -> Any:
        """None if nothing is saved. A sequence's value is its next number."""

    @abstractmethod
    async def write(self, value: Any, *, force: bool) -> None: ...


@dataclass
class _SessionSlot(Slot):
    session: SessionTask
    plan: Plan
    state: str
    key: str

    async def read(self) -> Any:
        async with open_ledger(self.project, self.workflow, self.session, self.plan) as ledger:
            if not await ledger.database.has_table("wsh_state"):
                return None
            saved = (await ledger.load_state(self.state)).get(self.key)
        return int(saved) if self.numbering and saved is not None else saved

    async def write(self, value: Any, *, force: bool) -> None:
        """Takes a turn as a session does, so that one which is running loads the value before its next."""
        async with open_ledger(self.project, self.workflow, self.session, self.plan) as ledger:
            lease = ":".join(("state", *ledger.key, self.state))
            await ledger.create()
            await ledger.add_lease(lease)
            await ledger.database.begin()
            while not await ledger.raise_epoch(lease, (await ledger.lease(lease))[0]):
                pass
            if not force:
                self.refuse_lowering((await ledger.load_state(self.state)).get(self.key), value)
            await ledger.save_state(self.state, {self.key: str(value) if self.numbering else value})
            await ledger.database.commit()


class _SharedSlot(Slot):
    async def read(self) -> Any:
        database = await open_sequences(self.project)
        try:
            saved = await next_number(database, self.project.name, self.name)
        finally:
            await database.close()
        return None if saved is None else int(saved)

    async def write(self, value: Any, *, force: bool) -> None:
        def moved(saved: str | None) -> str:
            if not force:
                self.refuse_lowering(saved, value)
            return str(value)

        database = await open_sequences(self.project)
        try:
            await advance(database, self.project.name, self.name, moved)
        finally:
            await database.close()


@dataclass
class _WorkflowSlot(Slot):
    instance: str

    @property
    def _key(self) -> str:
        return f"{self.task}:{self.name}".casefold()

    async def read(self) -> Any:
        async with History(self.project) as history:
            return (await saved_variables(history, self.workflow.path, self.instance)).get(self._key)

    async def write(self, value: Any, *, force: bool) -> None:
        async with History(self.project) as history:
            await change_variable(history, self.workflow.path, self.instance, self._key, value)


def slots_of(project: Project, workflow: FolderWorkflow, instance: str = "") -> Iterator[Slot]:
    definition = workflow.definition
    worklets = [
        (str(each.task_name), each.body) for each in definition.all_tasks() if isinstance(each, Enclosing)
    ]
    for path, body in [("", definition), *worklets]:
        for name, each in body.variables.items():
            if each.persistent:
                yield _WorkflowSlot(
                    project, workflow, path, str(name), "workflow variable", each.type, None, instance
                )
    for task in definition.sessions:
        yield from _session_slots(project, workflow, task)


def _session_slots(project: Project, workflow: FolderWorkflow, task: SessionTask) -> Iterator[Slot]:
    plan = usual_plan(project, workflow, task)
    place = project, workflow, str(task.task_name)
    for each in plan.resources:
        if isinstance(each, SharedCounter):
            yield _SharedSlot(*place, each.name, "shared sequence", BIGINT, each.numbering)
        elif isinstance(each, SavedSequence):
            name = each.numbering.step
            yield _SessionSlot(
                *place, name, "sequence", BIGINT, each.numbering, task, plan, each.name, each.key
            )
        elif isinstance(each, SavedVariables):
            for variable in each.variables:
                name, type_ = variable.name, variable.start.type
                yield _SessionSlot(
                    *place, name, "mapping variable", type_, None, task, plan, VARIABLES, name.casefold()
                )
