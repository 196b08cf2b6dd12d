"""The bound on text that a function builds, so that one row cannot exhaust memory."""

from runtime.errors import RowError

MAX_TEXT_LENGTH = 2**24


def require_room(length: int) -> None:
    """Call it before building text of this length."""
    if length > MAX_TEXT_LENGTH:
        raise RowError(f"the result would be longer than {MAX_TEXT_LENGTH:,} characters, the limit for text")
