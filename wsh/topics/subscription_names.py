"""Patterns in the names of a subscriber's files, such as `($sequence)`."""

import re
from collections.abc import Mapping

from runtime.errors import UsageError
from runtime.model.problems import unknown

PATTERN = re.compile(r"\(\$(\w+)\)")
FILE_PATTERNS = ("sequence", "instance", "topic", "subscription", "date", "time", "file", "stem", "extension")
_UNSAFE = re.compile(r"[/\\\x00-\x1f\x7f]|^\.")


def filled(path: str, facts: Mapping[str, str]) -> str:
    """No value can add a directory, leave one or hide the file. Raises UsageError."""

    def value(found: re.Match[str]) -> str:
        name = found[1].lower()
        if name not in FILE_PATTERNS or name not in facts:
            raise UsageError(
                unknown("pattern", found[0], [f"(${each})" for each in FILE_PATTERNS if each in facts])
            )
        return _UNSAFE.sub("_", facts[name])

    parts = [(part, PATTERN.sub(value, part)) for part in path.split("/")]
    return "/".join("_" if new != old and not new.strip(".") else new for old, new in parts)
