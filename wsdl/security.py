"""The WS-Security UsernameToken and Timestamp."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime

from runtime.model.types import BINARY, DATETIME
from wsdl.faults import Cause, FaultError
from wsdl.markup import WHITESPACE, Element, split_tag
from wsdl.values import value_reader

WSSE = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"
WSU = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd"
SECURITY = f"{{{WSSE}}}Security"

FRESH_SECONDS = 300
SKEW_SECONDS = 60
"""How far ahead a caller's clock may be."""

_TOKEN, _USERNAME, _PASSWORD, _NONCE = (
    f"{{{WSSE}}}{name}" for name in ("UsernameToken", "Username", "Password", "Nonce")
)
_TIMESTAMP, _CREATED, _EXPIRES = (f"{{{WSU}}}{name}" for name in ("Timestamp", "Created", "Expires"))
_EPOCH = datetime(1970, 1, 1)
_read_moment, _read_base64 = value_reader(DATETIME, UTC), value_reader(BINARY, UTC)


@dataclass(slots=True)
class Token:
    name: str
    password: str
    is_digest: bool = False
    nonce: bytes = b""
    created: str = ""
    """As it was sent, since the digest covers its spelling."""

    def __repr__(self) -> str:
        return f"Token({self.name!r})"

    def digest_of(self, password: bytes) -> bytes:
        """What a caller who knows this password sends as the digest."""
        return base64.b64encode(hashlib.sha1(self.nonce + self.created.encode() + password).digest())


def hashed_forms(password: bytes) -> list[bytes]:
    """What a caller may send as text in place of the password."""
    return [base64.b64encode(hashlib.new(name, password).digest()) for name in ("md5", "sha1")]


def read_token(headers: list[Element], now: float) -> Token | None:
    """The token in a request's headers. Raises FaultError if it is unusable, or it or a Timestamp is stale."""
    token = None
    for entry in headers:
        for child in entry[:] if entry.tag == SECURITY else ():  # A slice costs less than lxml's iterator.
            if (tag := child.tag) == _TIMESTAMP:
                _check_timestamp(child, now)
            elif tag == _TOKEN:
                if token:
                    raise _refused("the request has several UsernameTokens; send one")
                token = _token(child, now)
    return token


def _token(element: Element, now: float) -> Token:
    name = password = nonce = created = None
    for field in element[:]:
        if (tag := field.tag) == _USERNAME:
            name = field
        elif tag == _PASSWORD:
            password = field
        elif tag == _NONCE:
            nonce = field
        elif tag == _CREATED:
            created = field
    if name is None or password is None:
        raise _refused("the UsernameToken needs both a Username and a Password")
    kind = password.get("Type", "PasswordText")
    if not (is_text := kind.endswith("PasswordText")) and not kind.endswith("PasswordDigest"):
        raise _refused("the password's Type is not supported; send PasswordText or PasswordDigest")
    if created is not None:
        _check_created(created, now, FRESH_SECONDS)
    try:
        decoded = _read_base64(_text(nonce)) if nonce is not None else b""
    except ValueError:
        raise _refused("the UsernameToken's Nonce is not Base64; encode it") from None
    if is_text:
        return Token(_text(name), password.text or "", False, decoded)
    if not decoded or created is None:
        raise _refused("a PasswordDigest could be replayed without a Nonce and a wsu:Created; send both")
    return Token(_text(name), _text(password), True, decoded, _text(created))


def _check_timestamp(timestamp: Element, now: float) -> None:
    created, expires = timestamp.find(_CREATED), timestamp.find(_EXPIRES)
    if created is not None:
        _check_created(created, now, FRESH_SECONDS if expires is None else float("inf"))
    if expires is not None and (late := now - _seconds(expires)) > 0:
        raise _refused(f"the Timestamp expired {late:.0f}s ago; send a new one, and check the caller's clock")


def _check_created(created: Element, now: float, max_age: float) -> None:
    age = now - _seconds(created)
    if not -SKEW_SECONDS <= age <= max_age:
        off = f"old, and the limit is {max_age:g}s" if age > 0 else "in the future"
        raise _refused(
            f"{_place(created)} is {abs(age):.0f}s {off}; send the present time in UTC, and check the caller's clock"
        )


def _seconds(element: Element) -> float:
    try:
        return float((_read_moment(_text(element)) - _EPOCH).total_seconds())
    except ValueError as error:
        raise _refused(f"{_place(element)} {error}") from None


def _place(element: Element) -> str:
    return "/".join(split_tag(str(each.tag))[1] for each in (next(element.iterancestors()), element))


def _text(element: Element) -> str:
    return (element.text or "").strip(WHITESPACE)


def _refused(text: str) -> FaultError:
    return FaultError(Cause.UNAUTHENTICATED, text)
