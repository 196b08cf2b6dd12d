"""The entries of a declared section, across folders."""

from typing import Any

from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.model.project import Project


def section_entries(project: Project, key: str) -> list[tuple[str, Any]]:
    """The valid ones, each with its `folder/name`."""
    return [
        (f"{folder.name}/{name}", entry)
        for folder in project.folders.values()
        for name, entry in folder.sections[key].items()
        if entry is not None
    ]


def entry_named(project: Project, key: str, name: str) -> tuple[str, Any]:
    """For what a user typed: `folder/name`, or a name that only one folder has. Raises UsageError."""
    entries, what = section_entries(project, key), key.removesuffix("s")
    found = [each for each in entries if f"/{each[0]}".casefold().endswith(f"/{name}".casefold())]
    if len(found) > 1:
        raise UsageError(f"several folders have the {what} '{name}'; write {' or '.join(dict(found))}")
    if not found:
        known = (path if "/" in name else path.partition("/")[2] for path, _ in entries)
        raise UsageError(unknown(what, name, known))
    return found[0]
