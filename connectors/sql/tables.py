"""What a database tells about a table beyond what the engine asks."""

from dataclasses import dataclass

from runtime.contracts.database import TableInfo


@dataclass(frozen=True, kw_only=True)
class SqlTable(TableInfo):
    required: tuple[str, ...]
    """The columns without which every insert is sure to fail."""
