"""Writes a dimension's versions."""

from collections.abc import Sequence
from dataclasses import replace

from connectors.sql.writer import BY_ROW_TYPE, TableWriter
from runtime.contracts.changes import Edits


class VersionWriter(TableWriter):
    def __init__(
        self, connection: str, table: str, names: Sequence[str], surrogate: str, natural: Sequence[str]
    ) -> None:
        super().__init__(connection, table, names, actions=BY_ROW_TYPE, key=[surrogate])
        self._family = tuple(map(names.index, natural))

    @property
    def edits(self) -> Edits:
        """Read after `open`."""
        return self._plan_edits()

    def _plan_edits(self) -> Edits:
        return replace(super()._plan_edits(), family=self._family)
