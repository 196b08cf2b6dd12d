"""An environment's overlay: `wsh.NAME.yaml`, laid over `wsh.yaml`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.errors import UsageError
from runtime.model.definitions import ProjectFile
from runtime.model.document import Table, Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, Problems, unknown

ENVIRONMENT_VARIABLE = "WSH_ENV"
OVERLAY_FILES = "wsh.*.yaml"
SAME_EVERYWHERE = {
    "name": "stream positions are stored under it",
    "semantics": "it decides what the mappings compute",
    "null_in_comparison": "it decides what the mappings compute",
}
SQL_OPTIONS = ("written_for", "schemas")
"""The options of a connection that describe the project's own SQL, whatever the server."""

_ONE_VARIABLE = re.compile(r"\$\{\w+\}")


@dataclass(frozen=True)
class OverlayParameter:
    scope: Text
    """`folder`, `folder/workflow`, `folder/workflow/session`, or empty for the whole project."""
    name: Text
    value: Text | None
    """Its environment variables are read only when a run begins."""


def overlay_files(root: Path) -> dict[str, Path]:
    """By the environment's name."""
    return {path.stem.removeprefix("wsh."): path for path in sorted(root.glob(OVERLAY_FILES))}


def overlay_file(root: Path, environment: str) -> Path:
    files = overlay_files(root)
    if environment not in files:
        raise UsageError(
            f"{ENVIRONMENT_VARIABLE} or --env: {root} has no wsh.{environment}.yaml: "
            + unknown("environment", environment, files)
        )
    return files[environment]


def laid_over(base: Table, changes: Table, problems: Problems) -> Table:
    """The settings of `wsh.yaml` as an overlay leaves them. Each value keeps the place where it is written."""
    merged = Table.at(base.place, base)
    keys = [*ProjectFile.key_names(), "parameters"]
    for key in changes:
        value, place = changes[key], changes.key(key).place
        with problems.collect():
            if key not in keys:
                raise DefinitionError(place, unknown("key", key, keys))
            if key in SAME_EVERYWHERE:
                cause = f"`{key}` is the same in every environment, since {SAME_EVERYWHERE[key]}"
                raise DefinitionError(place, f"{cause}; set it in wsh.yaml alone")
            if key == "connections":
                value = _connections(base.get(key), _table(value, changes.key(key)), problems)
            elif key in ("directories", "ldap") and isinstance(value, Table):
                value = _with_keys(base.get(key), value)
            if key != "parameters":
                merged = _with_keys(merged, Table.at(base.place, {key: value}))
    inherited = base.get("repository")
    url = inherited.get("url") if isinstance(inherited, Table) else inherited
    if not changes.get("repository") and not _ONE_VARIABLE.fullmatch(str(merged.get("repository") and url)):
        problems.add(
            changes.place,
            "environments that share a repository share users, runs and saved values; give this one its own,"
            f" as in `repository: sqlite:.wsh/{Path(changes.place.file).stem.removeprefix('wsh.')}.db`",
        )
    return merged


def overlay_parameters(changes: Table, problems: Problems) -> list[OverlayParameter]:
    found: Names[OverlayParameter] = Names()

    def add(scope: Text, table: Table) -> None:
        for key, value in table.items():
            name = table.key(key)
            with problems.collect():
                if "$" not in name and isinstance(value, Table):
                    add(Text(f"{scope}/{name}".strip("/"), name.place), value)
                elif "$" not in name:
                    raise DefinitionError(name.place, f"a parameter's name begins with $; write $${name}")
                elif not isinstance(value, Text | None):
                    raise DefinitionError(name.place, f"{name} takes one value; quote it if it is text")
                elif first := found.get(f"{scope}/{name}"):
                    line = first.name.place.line
                    raise DefinitionError(name.place, f"{name} is already set on line {line}; keep one")
                else:
                    found[f"{scope}/{name}"] = OverlayParameter(scope, name, value)

    if "parameters" in changes:
        with problems.collect():
            add(Text(""), _table(changes["parameters"], changes.key("parameters")))
    return list(found.values())


def _connections(base: Any, changes: Table, problems: Problems) -> Table:
    merged = base if isinstance(base, Table) else Table()
    known = Names(merged.items())
    for key, new in changes.items():
        name = changes.key(key)
        if name not in known:
            problems.add(name.place, f"{unknown('connection', name, known)} (wsh.yaml names them all)")
        elif new is None:
            problems.add(name.place, f"connection '{name}' has no value; give it a URL or remove the key")
        else:
            changed = {known.spelling(name): _connection(known[name], new)}
            merged = Table.at(merged.place, merged | changed)
    return merged


def _connection(old: Any, new: Any) -> Table:
    """Another URL is another server, which must not be sent the old one's credentials."""
    old, new = (
        each if isinstance(each, Table) else Table.at(new.place, {"url": each}) for each in (old, new)
    )
    if "url" in new:
        old = Table({key: value for key, value in old.items() if key in SQL_OPTIONS})
    return _with_keys(old, new)


def _with_keys(old: Any, new: Table) -> Table:
    """An empty value removes its key."""
    replaced = Names(new.items())
    kept = {key: value for key, value in old.items() if key not in replaced} if isinstance(old, Table) else {}
    return Table.at(new.place, kept | {key: value for key, value in new.items() if value is not None})


def _table(value: Any, key: Text) -> Table:
    if not isinstance(value, Table | None):
        raise DefinitionError(key.place, f"{key}: expected keys with values here, as in `name: value`")
    return value or Table()
