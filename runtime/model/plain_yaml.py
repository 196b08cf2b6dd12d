"""Reads with libyaml, which is many times faster than a parser in Python but knows only YAML 1.1.

So it takes just the plain YAML on which 1.1 and 1.2 agree.
"""

import re
from collections.abc import Iterator
from typing import Any

from yaml import CBaseLoader, YAMLError, events, parse

__all__ = ["NotPlainError", "events", "plain_events"]

# Unusual line breaks and marks, a directive, a comment joined to `|`, and `?` or `:` with no key or value in brackets.
_UNUSUAL = re.compile(
    r"[\x85\u2028\u2029\ufeff]|^%[A-Z]|[|>][-+\d]*#|[\[{,]\s*\?|['\"\]}]\s*:[^ \n]", re.MULTILINE
)


class NotPlainError(Exception):
    """The document may be valid YAML 1.2 all the same."""


def plain_events(source: str) -> Iterator[Any]:
    if _UNUSUAL.search(source):
        raise NotPlainError
    tabs_outside_blocks = source.count("\t")
    try:
        for event in parse(source, CBaseLoader):
            if getattr(event, "anchor", None) or getattr(event, "tag", None):
                raise NotPlainError
            if isinstance(event, events.ScalarEvent) and event.style in ("|", ">"):
                tabs_outside_blocks -= event.value.count("\t")
            yield event
    except YAMLError:
        raise NotPlainError from None
    if tabs_outside_blocks:
        raise NotPlainError
