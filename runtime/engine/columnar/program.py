"""Runs nodes over a whole batch, one node at a time."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import pyarrow as pa

from runtime.contracts.rows import Batch, Failure
from runtime.engine.columnar.batch import ArrowBatch, arrow_type, origin_array
from runtime.engine.columnar.evaluation import has_kernels, holds, value_of
from runtime.engine.columnar.frame import DeclinedError, Frame
from runtime.engine.graph import Assign, Keep, terms
from runtime.engine.rowpath import RowFunction, compile_rows
from runtime.errors import AbortError
from runtime.expressions.rowcode import ROW_ERRORS
from runtime.expressions.terms import Column, columns_in
from runtime.model.types import BIGINT

_ORIGIN = Column("", BIGINT)
_KERNEL_FAILURES = (DeclinedError, pa.ArrowException, *ROW_ERRORS)


class _BadRowError(Exception):
    pass


class _Instruction:
    """A node, by its kernels where they can do it, and else by the row path on the columns that it reads."""

    def __init__(self, node: Assign | Keep) -> None:
        self.node = node
        self.has_kernels = has_kernels(terms(node)[0])
        self._reads = list(dict.fromkeys(column for term in terms(node) for column in columns_in(term)))

    def run(self, frame: Frame) -> Frame:
        node = self.node
        if self.has_kernels:
            with suppress(*_KERNEL_FAILURES):
                if isinstance(node, Keep):
                    return frame.where(holds(node.condition, frame))
                frame[node.column] = value_of(node.value, frame)
                return frame
        failures: list[Failure] = []
        result = self._function.run(Batch(frame.rows(self._reads), range(frame.size)), [], failures)
        if failures:
            raise _BadRowError
        if isinstance(node, Keep):
            return frame.take(pa.array(result.origins, pa.int64()))
        frame[node.column] = [row[0] for row in result.rows]
        return frame

    @cached_property
    def _function(self) -> RowFunction:
        node = self.node
        return compile_rows([node], self._reads, [node.column] if isinstance(node, Assign) else [])


class Program:
    """Its nodes have no variables and no effects but ERROR() and ABORT(), so they can be run again."""

    def __init__(self, nodes: Sequence[Assign | Keep], inputs: list[Column], outputs: list[Column]) -> None:
        self._instructions = list(map(_Instruction, nodes))
        self._inputs = inputs
        self._outputs = outputs
        self.by_kernels = [each.node for each in self._instructions if each.has_kernels]

    def run(self, batch: Batch) -> Batch | None:
        """None if a row is bad."""
        columns = batch.arrays if batch.arrays is not None else map(list, zip(*batch.rows, strict=True))
        held = dict(zip(self._inputs, columns, strict=True))
        first = frame = Frame(len(batch), held | {_ORIGIN: origin_array(batch.origins)})
        try:
            for instruction in self._instructions:
                frame = instruction.run(frame)
                if not frame.size:
                    return Batch([], [])
        except (_BadRowError, AbortError):
            return None
        origins = batch.origins if frame is first else frame[_ORIGIN]
        if batch.arrays is not None and (arrays := self._arrays(frame)) is not None:
            return ArrowBatch(arrays, origins)
        return Batch(frame.rows(self._outputs), origins if frame is first else frame.values(_ORIGIN))

    def _arrays(self, frame: Frame) -> list[pa.Array] | None:
        try:
            arrays = list(map(frame.array, self._outputs))
        except DeclinedError:
            return None
        for at, (array, column) in enumerate(zip(arrays, self._outputs, strict=True)):
            if not isinstance(array, pa.Array):
                return None
            if (wanted := arrow_type(column.type)) not in (None, array.type):
                if array.null_count < len(array):
                    return None  # Its decimals have fewer places than their type allows.
                arrays[at] = pa.nulls(len(array), wanted)
        return arrays
