"""Which partition a row goes to. Every process, and both forms of a batch, give the same answer."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zlib import crc32

from runtime.contracts.rows import Batch

_GOLDEN = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Route(ABC):
    count: int

    @abstractmethod
    def positions(self, batch: Batch, dealt: int) -> Sequence[Any]:
        """For each partition, where its rows are in the batch. `dealt` rows came before these."""


class RoundRobin(Route):
    def positions(self, batch: Batch, dealt: int) -> Sequence[Any]:
        return [range((each - dealt) % self.count, len(batch), self.count) for each in range(self.count)]


@dataclass(frozen=True)
class Keyed(Route):
    """A row's partition is the sum of a number for each key, modulo the count."""

    keys: list[int]

    @abstractmethod
    def number(self, key: int, value: Any) -> int:
        """Below `count`."""

    def positions(self, batch: Batch, dealt: int) -> Sequence[Any]:
        if batch.arrays is not None:
            return self._by_columns(batch.arrays)
        totals = [0] * len(batch)
        for key, column in enumerate(self.keys):
            values = [row[column] for row in batch.rows]
            numbers = {value: self.number(key, value) for value in set(values)}
            totals = [total + numbers[value] for total, value in zip(totals, values, strict=True)]
        parts: list[list[int]] = [[] for _ in range(self.count)]
        for position, total in enumerate(totals):
            parts[total % self.count].append(position)
        return parts

    def _by_columns(self, arrays: list[Any]) -> Sequence[Any]:
        import pyarrow as pa
        import pyarrow.compute as pc

        from runtime.engine.columnar.batch import to_values

        totals = pa.scalar(0)
        for key, column in enumerate(self.keys):
            encoded = arrays[column].dictionary_encode(null_encoding="encode")
            numbers = pa.array([self.number(key, value) for value in to_values(encoded.dictionary)])
            totals = pc.add(totals, numbers.take(encoded.indices))
        partitions = pa.array([*range(self.count)] * len(self.keys)).take(totals)
        return [pc.indices_nonzero(pc.equal(partitions, each)) for each in range(self.count)]


class Hash(Keyed):
    def number(self, key: int, value: Any) -> int:
        # Python's own hash is the same in every process only for numbers, where it also equates 1 and 1.0.
        if isinstance(value, str | datetime):
            value = str(value).encode(errors="surrogatepass")
        code = crc32(value) if isinstance(value, bytes) else hash(value or 0)
        mixed = (code + key) * _GOLDEN % 2**64
        return ((mixed ^ mixed >> 32) * _GOLDEN % 2**64 * self.count) >> 64


@dataclass(frozen=True)
class KeyRange(Keyed):
    bounds: list[Any]

    def number(self, key: int, value: Any) -> int:
        return self.count - 1 if value is None else bisect_right(self.bounds, value)
