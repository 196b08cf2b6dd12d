"""Decides who may call a protected service."""

import base64
import hashlib
from collections import OrderedDict
from collections.abc import Mapping
from time import time

from aiohttp import hdrs

from runtime.model.project import Project
from runtime.repository.roles import Role
from runtime.repository.users import User
from wsdl.faults import Cause, FaultError
from wsdl.markup import Element
from wsdl.security import FRESH_SECONDS, SKEW_SECONDS, Token, read_token
from wsh.hub.authentication import Authenticator
from wsh.hub.digest_nonces import DigestNonces

MAX_TEXT_NONCES = 100_000
_CALLING_ROLE = Role.VIEWER

# A token may be dated ahead of this replica's clock, and another replica's clock may be behind it.
_NONCE_SECONDS = FRESH_SECONDS + 2 * SKEW_SECONDS


class NoRoleError(FaultError):
    def __init__(self, user: User) -> None:
        super().__init__(
            Cause.UNAUTHENTICATED,
            f"user '{user.name}' has no role in this service's folder; "
            "an administrator can give one with `wsh user grant`",
        )


class Guard:
    """One serves all of a hub's services. It closes when the authenticator does."""

    def __init__(self, project: Project, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        self._digest_nonces = DigestNonces(project, _NONCE_SECONDS)
        self._text_nonces: OrderedDict[bytes, float] = OrderedDict()
        authenticator.closing.push_async_callback(self._digest_nonces.close)

    async def admit(
        self, folder: str, soap_headers: list[Element], http_headers: Mapping[str, str], address: str | None
    ) -> User:
        """Raises FaultError, or OutageError while the repository is unavailable.

        A UsernameToken outranks HTTP Basic, which may have been meant for a proxy.
        """
        now = time()
        token = read_token(soap_headers, now) or _basic(http_headers.get(hdrs.AUTHORIZATION, ""))
        if token.is_digest:
            user = await self._authenticator.authenticate_digest(token, address)
        else:
            user = await self._authenticator.authenticate(token.name, token.password, address)
        # Only now, so that strangers can neither fill the store nor use up a caller's nonce.
        if token.nonce:
            nonce = hashlib.blake2b(token.nonce, digest_size=16).digest()
            if not (
                await self._digest_nonces.claim(nonce) if token.is_digest else self._claim_text(nonce, now)
            ):
                text = "the UsernameToken's Nonce has been used; send a new one with each request"
                raise FaultError(Cause.UNAUTHENTICATED, text)
        if not user.may(_CALLING_ROLE, folder):
            raise NoRoleError(user)
        return user

    def _claim_text(self, nonce: bytes, now: float) -> bool:
        # Whoever can replay a text token has its password, so a write for each call would protect nothing.
        seen = self._text_nonces
        while seen and next(iter(seen.values())) < now:
            seen.popitem(last=False)
        if nonce in seen:
            return False
        seen[nonce] = now + _NONCE_SECONDS
        if len(seen) > MAX_TEXT_NONCES:
            seen.popitem(last=False)
        return True


def _basic(authorization: str) -> Token:
    scheme, _, encoded = authorization.strip().partition(" ")
    if scheme.lower() != "basic":
        text = "this service is protected; send a WS-Security UsernameToken or HTTP Basic credentials"
        raise FaultError(Cause.UNAUTHENTICATED, text)
    try:
        pair = base64.b64decode(encoded.strip(), validate=True)
        try:
            name, password = pair.decode().split(":", 1)
        except UnicodeDecodeError:  # RFC 7617 leaves the charset open, and requests and CXF send Latin-1.
            name, password = pair.decode("latin-1").split(":", 1)
    except ValueError:
        text = "the Authorization header is unreadable; send 'Basic' and name:password in Base64"
        raise FaultError(Cause.UNAUTHENTICATED, text) from None
    return Token(name, password)
