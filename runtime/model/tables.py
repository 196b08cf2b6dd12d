"""A folder's `tables:`, from which `wsh ddl` creates tables. A run goes by the database's own catalogue."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from runtime.model.names import Names
from runtime.model.options import Name, OneOrMore, Options, PortType
from runtime.model.problems import unknown


def check_columns(declared: Iterable[str], named: Iterable[str]) -> None:
    """Raises ValueError. A table that declares no columns may name any."""
    columns: Names[None] = Names()
    for name in declared:
        if name in columns:
            raise ValueError(f"column '{name}' is declared twice, since names ignore case; keep one")
        columns[name] = None
    for name in named if columns else ():
        if name not in columns:
            raise ValueError(unknown("column", name, columns))


class TableDefinition(Options):
    description: str = ""
    columns: dict[Name, PortType] = Field(min_length=1)
    key: OneOrMore[Name] = Field(default_factory=list)
    """The primary key."""
    required: OneOrMore[Name] = Field(default_factory=list)
    """Columns besides the key that are NOT NULL."""

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        check_columns(self.columns, [*self.key, *self.required])
        return self
