"""What a message format must do, and the formats that exist.

A format is a module with a `decoder` and an `encoder` function, imported only when a session uses it.
"""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, cast

from connectors.fields import each_decoded
from connectors.messages.paths import FieldPath
from connectors.messages.registry import SchemaRegistry
from runtime.contracts.rows import Batch, Row
from runtime.contracts.sources import Unreadable
from runtime.expressions.settings import Settings
from runtime.model.types import DataType

FormatName = Literal["json", "delimited", "avro", "raw", "xml"]

FORMAT_KEYS: dict[FormatName, tuple[str, ...]] = {
    "json": ("paths", "each"),
    "delimited": ("delimiter", "encoding", "date_format"),
    "avro": ("paths", "each", "schema", "registry", "subject", "register"),
    "raw": ("encoding",),
    "xml": ("paths", "each", "schema", "element", "namespace"),
}
"""The step's keys that each format heeds."""


@dataclass(frozen=True)
class Body:
    """How a step's columns lie in a message."""

    columns: Mapping[str, DataType]
    settings: Settings
    paths: Mapping[str, FieldPath] = field(default_factory=dict)
    each: FieldPath | None = None
    delimiter: str = ","
    encoding: str = "utf-8"
    date_format: str | None = None
    schema: Path | None = None
    registry: SchemaRegistry | None = None
    root: Path = Path()
    subject: str = ""
    register: bool = True
    element: str = ""
    namespace: str = ""

    @property
    def written_paths(self) -> list[FieldPath]:
        return [self.paths.get(name, (name,)) for name in self.columns]


class Decoder(ABC):
    @abstractmethod
    def rows(self, payload: bytes) -> list[Row]:
        """They hold the columns' `delivered_types`. Raises RowError."""

    def decode(self, payloads: Sequence[bytes], first_origin: int) -> tuple[Batch, Unreadable]:
        return each_decoded(self.rows, enumerate(payloads, first_origin))

    async def prepare_for(self, payloads: Sequence[bytes]) -> None:  # noqa: B027 - most need nothing
        """Fetches what `decode` will need."""


Encoder = Callable[[Row], bytes]
"""Raises RowError."""


class Format(Protocol):
    decoder: Callable[[Body], Decoder]
    encoder: Callable[[Body], Awaitable[Encoder]]


def load_format(name: FormatName) -> Format:
    return cast(Format, importlib.import_module(f"connectors.messages.{name}_format"))
