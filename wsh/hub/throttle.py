"""Slows down the guessing of passwords."""

from collections import Counter, deque
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address, IPv6Network
from time import monotonic

from wsdl.faults import Cause, FaultError

WINDOW_SECONDS = 60
MAX_FAILURES_PER_USER = 10
MAX_FAILURES_PER_ADDRESS = 100


class ThrottledError(FaultError):
    def __init__(self) -> None:
        text = f"too many logins from this address have failed; try again in {WINDOW_SECONDS} seconds"
        super().__init__(Cause.UNAUTHENTICATED, text)


class Throttle:
    """Counts recent failures by where they came from, so that nobody can lock a user out from elsewhere.

    An attempt counts from its start, or guesses sent together would all be let through.
    """

    def __init__(self) -> None:
        self._attempts: deque[tuple[float, str, str]] = deque()
        self._by_origin: dict[str, Counter[str]] = {}

    def check(self, name: str, address: str) -> None:
        """Raises ThrottledError."""
        if len(self._attempts) < MAX_FAILURES_PER_USER:  # Too few for anyone to be refused.
            return
        while self._attempts and self._attempts[0][0] <= monotonic() - WINDOW_SECONDS:
            self._uncount(self._attempts.popleft())
        counts = self._by_origin.get(_origin(address))
        if counts and (counts[name] >= MAX_FAILURES_PER_USER or counts.total() >= MAX_FAILURES_PER_ADDRESS):
            raise ThrottledError

    def count(self, name: str, address: str) -> tuple[float, str, str]:
        attempt = monotonic(), name, _origin(address)
        self._attempts.append(attempt)
        self._by_origin.setdefault(_origin(address), Counter())[name] += 1
        return attempt

    def forgive(self, attempt: tuple[float, str, str]) -> None:
        with suppress(ValueError):  # It has expired.
            self._attempts.remove(attempt)
            self._uncount(attempt)

    def _uncount(self, attempt: tuple[float, str, str]) -> None:
        _, name, origin = attempt
        self._by_origin[origin] -= Counter([name])
        if not self._by_origin[origin]:
            del self._by_origin[origin]


@lru_cache(maxsize=1024)
def _origin(address: str) -> str:
    """One IPv6 host commonly has a whole /64 to choose from."""
    if ":" not in address:
        return address
    parsed = IPv6Address(address)
    return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
