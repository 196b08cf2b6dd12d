"""Lays imported definitions over a container in its own file, and keeps the file's comments."""

from collections.abc import Mapping, MutableMapping
from typing import Any

from runtime.errors import UsageError
from runtime.model.project import Project
from wsh.deployment.writing import replace_file
from wsh.plans.sql.importing import Written
from wsh.powercenter.yaml_text import dumped, round_trip, yaml_text


def write_tables(project: Project, name: str, file: str, changes: Mapping[str, Written]) -> None:
    path = (project.root / file).resolve()
    document = round_trip().load(path.read_text(encoding="utf-8-sig"))
    _lay(document, round_trip().load(yaml_text({"containers": {name: {"tables": dict(changes)}}})))
    replace_file(path, dumped(document).encode())


def _lay(base: MutableMapping[Any, Any], changes: Mapping[str, Any]) -> None:
    spellings = {str(each).casefold(): each for each in base}
    for key, value in changes.items():
        own = spellings.get(key.casefold(), key)
        if isinstance(value, Mapping) and isinstance(old := base.get(own), MutableMapping):
            # What an alias or a merge key shares with another table is not changed for both.
            if getattr(getattr(old, "anchor", None), "value", None):
                raise UsageError(
                    f"'{key}' is shared through a YAML anchor; write it out, or paste the tables in"
                )
            _lay(old, value)
        else:
            base[own] = value
