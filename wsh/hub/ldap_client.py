"""Asks one LDAP server about one user. Every call blocks, so keep it off the event loop."""

import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ldap3  # type: ignore[import-untyped]
from ldap3.core import results  # type: ignore[import-untyped]
from ldap3.core.exceptions import LDAPException  # type: ignore[import-untyped]
from ldap3.utils.conv import escape_bytes  # type: ignore[import-untyped]

from runtime.errors import OutageError
from runtime.model.ldap import GroupRole, Ldap
from runtime.model.problems import DefinitionError

# Servers differ in how they refuse a locked or disabled account.
_REFUSALS = (
    results.RESULT_INVALID_CREDENTIALS,
    results.RESULT_INAPPROPRIATE_AUTHENTICATION,
    results.RESULT_INSUFFICIENT_ACCESS_RIGHTS,
    results.RESULT_CONSTRAINT_VIOLATION,
    results.RESULT_UNWILLING_TO_PERFORM,
)


@dataclass(frozen=True)
class Answer:
    server: str
    dn: str = ""
    name: str = ""
    """As the directory spells it."""
    groups: tuple[GroupRole, ...] = ()
    missing_groups: tuple[str, ...] = ()
    refusal: str = ""
    """Why the user may not log in. It is for administrators, never for the caller."""


class _VerifiedTls(ldap3.Tls):  # type: ignore[misc]
    """ldap3's own verifies nothing by default, and matches host names itself."""

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__(validate=ssl.CERT_REQUIRED)
        self._context = context

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        connection.socket = self._context.wrap_socket(
            connection.socket, server_hostname=connection.server.host
        )


class LdapClient:
    def __init__(self, settings: Ldap, root: Path) -> None:
        self._settings = settings
        authorities = settings.ca_file
        try:
            self._tls = _VerifiedTls(ssl.create_default_context(cafile=authorities and root / authorities))
        except OSError as error:
            raise DefinitionError(
                getattr(authorities, "place", settings.place),
                f"ca_file: cannot use {authorities}: {error.strerror}; give a PEM file of certificates",
            ) from None

    def ask(self, url: str, name: str, password: bytes | None) -> Answer:
        """With no password, only finds the user and the groups. Raises OutageError."""
        connection = self._connection(url)
        try:
            self._open(connection, url)
            return self._answer(connection, url, name, password)
        except (LDAPException, OSError, OutageError) as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            remedy = "; set `ca_file`, and use a host name that the certificate has" if untrusted else ""
            raise OutageError(f"{url}: {error}{remedy}") from None
        finally:
            with suppress(LDAPException, OSError):
                connection.unbind()
            if connection.socket:  # ldap3 leaves it open after a failure to connect.
                connection.socket.close()

    def _connection(self, url: str) -> Any:
        parts, settings = urlsplit(url), self._settings
        server = ldap3.Server(
            parts.hostname,
            parts.port,
            use_ssl=parts.scheme == "ldaps",
            tls=self._tls,
            get_info=ldap3.NONE,
            connect_timeout=settings.timeout,
        )
        return ldap3.Connection(
            server,
            # A referral would have the passwords sent to whatever server it names.
            auto_referrals=False,
            read_only=True,
            check_names=False,
            receive_timeout=ceil(settings.timeout),  # ldap3 packs it as a whole number.
        )

    def _open(self, connection: Any, url: str) -> None:
        settings = self._settings
        connection.open(read_server_info=False)
        if settings.starts_tls(url) and not connection.start_tls(read_server_info=False):
            raise OutageError("StartTLS failed; turn it on in the server, or use ldaps://")
        dn, password = settings.bind_dn, settings.bind_password
        if dn and password and not _bind(connection, dn, password.encode()):
            raise _failure(connection, "the searching account was refused", "`bind_dn` and `bind_password`")

    def _answer(self, connection: Any, url: str, name: str, password: bytes | None) -> Answer:
        settings = self._settings
        wanted = f"(&({settings.name_attribute}={_escaped(name)}){settings.user_filter})"
        connection.search(str(settings.user_base), wanted, attributes=[settings.name_attribute])
        if connection.result["result"] != results.RESULT_SUCCESS:
            raise _failure(connection, "the search for users failed", "`user_base` and `bind_dn`")
        # A server ignores spaces and accents' forms, which would give a guesser many names for one user.
        found = {
            entry["dn"]: spelled
            for entry in _entries(connection)
            for values in entry["raw_attributes"].values()
            for spelled in (value.decode(errors="replace") for value in values or ())
            if spelled.casefold() == name.casefold()
        }
        if len(found) != 1:
            count = "several entries have" if found else "no entry has"
            return Answer(url, refusal=f"{count} this {settings.name_attribute} under {settings.user_base}")
        [(dn, name)] = found.items()
        groups, missing = self._groups(connection, dn, name)
        refusal = ""
        # Only members' passwords are tried, so that the hub cannot be used to guess at or lock out the others.
        if not groups:
            refusal = f"{dn} is in none of the `groups`"
        elif password is not None and not _bind(connection, dn, password):
            if connection.result["result"] not in _REFUSALS:
                raise _failure(connection, "the password could not be checked", "the server's log")
            refusal = f"the password of {dn} was refused ({connection.result['description']})"
        return Answer(url, dn, name, groups, missing, refusal)

    def _groups(self, connection: Any, dn: str, name: str) -> tuple[tuple[GroupRole, ...], tuple[str, ...]]:
        """Each group is asked for by name, so the server compares the names and no list can be cut short."""
        values = {"{dn}": dn, "{name}": name}
        wanted = re.sub(
            r"\{(dn|name)\}", lambda found: _escaped(values[found[0]]), self._settings.group_filter
        )
        held, missing = set(), []
        for group in dict.fromkeys(str(each.group) for each in self._settings.groups):
            connection.search(group, wanted, ldap3.BASE)
            if connection.result["result"] in (results.RESULT_NO_SUCH_OBJECT, results.RESULT_REFERRAL):
                missing.append(group)
            elif connection.result["result"] != results.RESULT_SUCCESS:
                raise _failure(connection, f"the search in {group} failed", "`groups` and `group_filter`")
            elif _entries(connection):
                held.add(group)
        return tuple(each for each in self._settings.groups if each.group in held), tuple(missing)


def _bind(connection: Any, dn: str, password: bytes) -> bool:
    """Bytes are sent as they are, where ldap3 would rewrite text with SASLprep."""
    connection.authentication, connection.user, connection.password = ldap3.SIMPLE, str(dn), password
    return bool(connection.bind(read_server_info=False))


def _entries(connection: Any) -> list[dict[str, Any]]:
    return [each for each in connection.response or () if each["type"] == "searchResEntry"]


def _escaped(text: str) -> str:
    """Every byte, so that ldap3's parser of filters sees no user's character."""
    return str(escape_bytes(text.encode()))


def _failure(connection: Any, what: str, where: str) -> OutageError:
    return OutageError(f"{what} ({connection.result['description']}); check {where}")
