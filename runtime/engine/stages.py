"""The running parts of a pipeline. Each is pushed batches and pushes its own on."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from runtime.contracts.resource import Journal
from runtime.contracts.rows import Batch, Failure
from runtime.engine.graph import Arrangement, Fetch, Operator, Target
from runtime.engine.rowpath import RowFunction
from runtime.expressions.terms import Column


@dataclass
class Harvest:
    """What a pipeline has produced and the session has not yet taken."""

    journal: Journal
    outputs: dict[Target, list[Batch]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    finished: set[Target] = field(default_factory=set)
    deliver: Callable[["Stage", Batch], Awaitable[None]] | None = None
    """Pushes what an operator emits at its end, and takes the results, so that they never pile up."""
    settling: list["Gathering"] = field(default_factory=list)
    """Upstream first."""
    delivers_all: bool = False
    """What an operator emits before its end goes through `deliver` too."""
    closing: bool = False
    variables: list[tuple[RowFunction, list[Any]]] = field(default_factory=list)
    """The values of the variable ports of each row function."""

    async def close_transaction(self) -> None:
        """Has each step with `scope: transaction` give its rows."""
        self.closing = True
        try:
            for gathering in self.settling:
                await gathering.settle()
        finally:
            self.closing = False

    @contextmanager
    def keeping_variables(self) -> Iterator[None]:
        """Around a rollback that the mapping asked for. Variable ports, which decide such things, go on."""
        kept = [values.copy() for _, values in self.variables]
        yield
        for (_, values), old in zip(self.variables, kept, strict=True):
            values[:] = old

    async def push(self, stage: "Stage", batch: Batch) -> None:
        """Takes a batch as far as it can go."""
        await stage.push(batch)
        for gathering in self.settling:
            await gathering.settle()

    def take_failures(self) -> list[Failure]:
        """In source order, whatever the batch size."""
        failures, self.failures = sorted(self.failures, key=lambda failure: failure.origin), []
        return failures

    def take_outputs(self) -> dict[Target, list[Batch]]:
        outputs, self.outputs = self.outputs, {}
        return outputs


class Stage(ABC):
    gathers = False
    """An operator lies ahead, so a push cannot be undone."""

    @abstractmethod
    async def push(self, batch: Batch) -> None: ...

    @abstractmethod
    async def finish(self) -> None:
        """Ends the input. The stage is then as new."""


class Fan(Stage):
    def __init__(self, branches: list[Stage]) -> None:
        self._branches = branches
        self.gathers = any(branch.gathers for branch in branches)

    async def push(self, batch: Batch) -> None:
        for branch in self._branches:
            await branch.push(batch)

    async def finish(self) -> None:
        for branch in self._branches:
            await branch.finish()


class RowStage(Stage):
    def __init__(self, function: RowFunction, following: Stage, harvest: Harvest) -> None:
        self.gathers = following.gathers
        self._function = function
        self._following = following
        self._harvest = harvest
        self._variables = list(function.initial)
        if self._variables:
            harvest.variables.append((function, self._variables))

    async def push(self, batch: Batch) -> None:
        variables = self._variables
        if variables:
            self._harvest.journal.record(variables.__setitem__, slice(None), variables.copy())
        output = self._function.run(batch, variables, self._harvest.failures)
        if self._function.awaits:
            output = await output
        if output.origins:
            await self._following.push(output)

    async def finish(self) -> None:
        self._variables[:] = self._function.initial
        await self._following.finish()


class FetchStage(Stage):
    def __init__(self, node: Fetch, layout: list[Column], following: Stage) -> None:
        self.gathers = following.gathers
        self._call = node.call
        self._indexes = [layout.index(column) for column in node.arguments]
        self._following = following

    async def push(self, batch: Batch) -> None:
        values = await self._call([tuple([row[index] for index in self._indexes]) for row in batch.rows])
        rows = [(*row, value) for row, value in zip(batch.rows, values, strict=True)]
        await self._following.push(Batch(rows, batch.origins))

    async def finish(self) -> None:
        await self._following.finish()


class Gathering:
    """One operator, behind a `Side` for each of its inputs."""

    def __init__(self, arrangement: Arrangement, following: Stage, harvest: Harvest) -> None:
        self._arrangement = arrangement
        self._following = following
        self._harvest = harvest
        self._restart()
        self._settles = type(self._operator).settle is not Operator.settle
        self.gathers = following.gathers or not self._settles
        if self._settles:
            harvest.settling.insert(0, self)

    def _restart(self) -> None:
        self._operator = self._arrangement.start()
        self._unfinished = len(self._arrangement.inputs)

    async def push(self, side: int, batch: Batch) -> None:
        batches = self._operator.push(side, batch)
        await (
            self._deliver(batches)
            if self._harvest.delivers_all and not self._settles
            else self._emit(batches)
        )

    async def settle(self) -> None:
        await self._emit(self._operator.settle())

    async def finish(self, side: int) -> None:
        await self._operator.before_finish(side)
        await self._deliver(self._operator.finish(side))
        self._unfinished -= 1
        if not self._unfinished:
            self._restart()
            await self._following.finish()

    async def _deliver(self, batches: Iterable[Batch]) -> None:
        deliver = self._harvest.deliver or self._harvest.push
        for batch in batches:
            if batch:
                await deliver(self._following, batch)

    async def _emit(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            if batch:
                await self._following.push(batch)


class Side(Stage):
    def __init__(self, gathering: Gathering, side: int) -> None:
        self.gathers = gathering.gathers
        self._gathering = gathering
        self._side = side

    async def push(self, batch: Batch) -> None:
        await self._gathering.push(self._side, batch)

    async def finish(self) -> None:
        await self._gathering.finish(self._side)


class TargetStage(Stage):
    def __init__(self, target: Target, harvest: Harvest) -> None:
        self._target = target
        self._harvest = harvest

    async def push(self, batch: Batch) -> None:
        self._harvest.outputs.setdefault(self._target, []).append(batch)

    async def finish(self) -> None:
        self._harvest.finished.add(self._target)
