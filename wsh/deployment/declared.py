"""What the entries of declared sections, such as plans and topics, refer to."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from runtime.model.document import Text
from runtime.model.problems import Problems
from runtime.model.project import Project, full_path

NAMED_BY = {
    "containers": ("container", "references"),
    "topics": ("topic", "topics"),
    "workflows": ("workflow", "before", "after", "full", "incremental"),
}
"""For each section, the keys under which entries of others name its own."""


def texts_under(value: Any, keys: tuple[str, ...], within: bool = False) -> Iterator[Text]:
    """At any depth, in a definition as it is written or as it has been read."""
    if isinstance(value, Text) and within:
        yield value
    elif isinstance(value, dict | BaseModel):
        for key, each in dict(value).items():
            yield from texts_under(each, keys, within or key in keys)
    elif isinstance(value, list):
        for each in value:
            yield from texts_under(each, keys, within)


def unused_entries(project: Project) -> Problems:
    """Those that do nothing by themselves, and that no other entry names."""
    warnings, folders = Problems(), project.folders.values()
    entries = [
        each for folder in folders for section in folder.sections.values() for each in section.values()
    ]
    for section in project.sections_in_use():
        if (key := section.key) not in NAMED_BY:
            continue
        named = {full_path(each).casefold() for each in texts_under(entries, NAMED_BY[key])}
        for folder in folders:
            for name in folder.sections[key]:
                assert isinstance(name, Text)
                if f"{folder.name}/{name}".casefold() not in named:
                    warnings.add(name.place, f"nothing uses {section.noun} '{name}'; use it or remove it")
    return warnings
