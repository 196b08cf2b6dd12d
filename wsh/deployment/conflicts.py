"""Decides what becomes of each packed object whose name the destination has for something else."""

import json
from itertools import count

from wsh.deployment.definitions import CONNECTION, FILE, Definition, Key, references


def differs(one: Definition, other: Definition) -> bool:
    """Order counts, as that of a file's columns does."""
    return json.dumps(one.body) != json.dumps(other.body)


def needs(definition: Definition) -> list[Key]:
    return [
        (FILE, "", each.text) if each.section == FILE else each.key(definition.folder)
        for each in references(definition)
        if each.section != CONNECTION
    ]


def with_dependents(keys: set[Key], incoming: dict[Key, Definition]) -> set[Key]:
    needed = {key: needs(each) for key, each in incoming.items()}
    while more := {key for key in needed if key not in keys and not keys.isdisjoint(needed[key])}:
        keys = keys | more
    return keys


def reached(roots: list[Key], incoming: dict[Key, Definition], kept_out: set[Key]) -> set[Key]:
    found, pending = set[Key](), list(roots)
    while pending:
        if (key := pending.pop()) not in found and key not in kept_out:
            found.add(key)
            pending += needs(incoming[key]) if key in incoming else ()
    return found


def rename(
    keys: set[Key], incoming: dict[Key, Definition], present: dict[Key, Definition], files: str
) -> None:
    """Gives these free names, points the pack at them, and puts `files` before each file's path."""
    taken, names = {*incoming, *present}, {}
    for key in sorted(keys):
        section, folder, name = key
        number = next(each for each in count(2) if (section, folder, f"{name}_{each}") not in taken)
        names[key] = f"{incoming[key].name}_{number}"
    for key, definition in incoming.items():
        for reference in references(definition):
            if reference.section == FILE:
                reference.holder[reference.at] = files + reference.text
            elif reference.key(definition.folder) in names:
                reference.point_at(names[reference.key(definition.folder)])
        if key in names:
            definition.rename(names[key])
