"""The requests on whose behalf the current task works."""

import re
import secrets
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span

REQUEST_ID = "X-Request-Id"

_SANE = re.compile(r"[A-Za-z0-9._:=+/@-]{1,128}")


class Caller:
    """One request. Most never need an id, so that is worked out only when asked for."""

    route = ""
    """The address of its service, once that is known to exist."""
    fault = ""
    span: "Span | None" = None
    answered = False
    """A task that it started may live on, and no longer works for it."""
    _id = ""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self.headers = headers

    @property
    def id(self) -> str:
        if not self._id:
            given = self.headers.get(REQUEST_ID, "")
            self._id = given if _SANE.fullmatch(given) else secrets.token_hex(16)
        return self._id


callers: ContextVar[tuple[Caller, ...]] = ContextVar("callers", default=())
"""Several, in a shared micro-batch."""
