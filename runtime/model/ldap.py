"""The `ldap` key of `wsh.yaml`."""

from ipaddress import ip_address
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from runtime.model.document import Table, Text, UnsetVariableError, expand
from runtime.model.options import Duration, Name, OneOrMore, Options
from runtime.model.problems import InvalidProjectError, Problems


def _server_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = parts.port != 0 and "@" not in parts.netloc and not (parts.path.strip("/") or parts.query)
        if plain and parts.hostname and parts.scheme in ("ldap", "ldaps"):
            return url
    except ValueError:
        pass
    # It may hold a password, so it is not repeated.
    raise ValueError("write ldaps://host or ldap://host, with a port if needed and nothing else")


def _group_filter(text: str) -> str:
    if "{dn}" not in text and "{name}" not in text:
        raise ValueError("put {dn} or {name} where the user goes")
    return _filter(text)


def _filter(text: str) -> str:
    if "=" not in text:
        raise ValueError("write an LDAP filter, such as (objectClass=person)")
    text = text.strip()
    if text.count("(") != text.count(")"):
        raise ValueError("the parentheses do not pair up; in a value write them as \\28 and \\29")
    return text if text.startswith("(") else f"({text})"


def _in_any_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


class GroupRole(Options):
    """What the members of a group may do."""

    group: Name
    """The group's distinguished name."""
    role: Annotated[Literal["viewer", "operator", "admin"], BeforeValidator(_in_any_case)]
    folders: Annotated[OneOrMore[Name], Field(min_length=1)] | None = None
    """Default: every folder."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if "=" not in self.group:
            raise ValueError(
                f"give the group's whole name, as in cn={self.group},ou=groups,dc=example,dc=com"
            )
        if self.folders is None and "folders" in self.model_fields_set:
            raise ValueError("`folders` is empty; name some, or remove the key to mean all")
        return self


class Ldap(Options):
    """The directory that checks the passwords of users who are not in the repository."""

    url: Annotated[OneOrMore[Annotated[str, AfterValidator(_server_url)]], Field(min_length=1)]
    """`ldaps://host`, or `ldap://host` for StartTLS. Of several servers, the first that answers is used."""
    start_tls: bool | None = None
    """For `ldap://`. Default: on, except to loopback with no `ca_file`. Off sends passwords in the clear."""
    ca_file: Name | None = None
    """The PEM file of the authorities that sign the servers' certificates. Default: the system's."""
    bind_dn: Name | None = None
    """The account that searches for users and groups. Default: anonymous."""
    bind_password: Name | None = Field(default=None, repr=False)
    user_base: Name
    """Users are searched for at any depth under this entry."""
    name_attribute: Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")] = "uid"
    """It holds the name that a user logs in with. In Active Directory, `sAMAccountName`."""
    user_filter: Annotated[str, AfterValidator(_filter)] = "(objectClass=*)"
    """What a user's entry must also match."""
    group_filter: Annotated[str, AfterValidator(_group_filter)] = (
        "(|(member={dn})(uniqueMember={dn})(memberUid={name}))"
    )
    """What a group's entry matches if the user, `{dn}` or `{name}`, is a member."""
    groups: list[GroupRole] = Field(min_length=1)
    """The groups whose members may log in."""
    domain: Annotated[str, Field(pattern=r"^[^/]+$")] = "LDAP"
    """The security domain that callers may send with a name."""
    timeout: Duration = 3.0
    """How long a server has to connect, and then to give each answer."""
    cache: Duration = 60.0
    """How long the directory's answer about a user is used before it is asked again."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if bool(self.bind_dn) != bool(self.bind_password):
            raise ValueError("set both `bind_dn` and a `bind_password` that is not empty, or neither")
        if self.domain.casefold() == "native":
            raise ValueError("the domain Native is that of the repository's users; choose another")
        if not self.timeout:
            raise ValueError("`timeout` must be above 0")
        return self

    def starts_tls(self, url: str) -> bool:
        parts = urlsplit(url)
        if parts.scheme == "ldaps":
            return False
        if self.start_tls is not None:
            return self.start_tls
        try:
            loopback = ip_address(parts.hostname or "").is_loopback
        except ValueError:
            loopback = parts.hostname == "localhost"
        return bool(self.ca_file) or not loopback


def checked_ldap(written: Any, problems: Problems, notes: Problems) -> Ldap | None:
    """Checks what it can without the environment. A key that needs an unset variable gives a note."""
    if not isinstance(written, Table):
        problems.add(written.place, "ldap: expected keys with values here, as in `url: ldaps://host`")
        return None
    values, unset = Table.at(written.place, {}), []
    for key, value in written.items():
        try:
            values[key] = expand(value)
        except UnsetVariableError as error:
            notes.extend(error.problems)
            unset.append(key)
            if key in ("bind_dn", "bind_password", "user_base", "url"):
                values[key] = Text("ldaps://unset", value.place)
            elif key not in Ldap.key_names():
                values[key] = value
    try:
        return Ldap.read(values)
    except InvalidProjectError as error:
        excused = tuple(f"'{key}' is required" for key in unset)
        problems.extend(each for each in error.problems if not each.message.startswith(excused))
        return None
