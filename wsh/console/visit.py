"""What a section's handler is given: the request, who made it, and the ways to answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from aiohttp import web
from multidict import MultiDict

from runtime.errors import WshError
from runtime.repository.roles import Role
from runtime.repository.users import User
from wsh.console.site import Site
from wsh.console.streams_history import History

if TYPE_CHECKING:
    from wsh.hub.server import Hub

SUBJECT = web.RequestKey("subject", str)
"""What a form acts on, for the audit trail, where its address does not say."""


class ForbiddenError(WshError):
    """The user lacks a role, or the form did not come from the console."""


@dataclass(frozen=True)
class Visit:
    request: web.Request
    hub: "Hub"
    user: User
    form: MultiDict[str]
    """The fields of a POST, whose CSRF token has been checked."""
    site: Site
    history: History

    @property
    def root(self) -> str:
        """The console's base path as the browser sees it."""
        return self.site.root

    def may(self, role: Role | str, folder: str | None) -> bool:
        """None asks about all folders at once."""
        return self.user.may(Role(role), folder)

    def require(self, role: Role | str, folder: str | None) -> None:
        if not self.may(role, folder):
            where = "all folders" if folder is None else f"folder '{folder}'"
            raise ForbiddenError(
                f"this needs the {role} role in {where}; an administrator can give it with `wsh user grant`"
            )

    def page(self, template: str, /, **values: object) -> web.Response:
        """Templates also get `root`, `csrf`, `user`, `project` and `may`."""
        given = {"user": self.user, "project": self.hub.project, "may": self.may}
        return self.site.page(self.request, template, given | values)

    def redirect(self, path: str, notice: str = "") -> web.Response:
        """`path` is relative to /wsh, such as `/monitor`. The next page shows the notice once."""
        return self.site.redirect(self.request, path, notice)


Page = Callable[[Visit], Awaitable[web.StreamResponse]]


class Route(NamedTuple):
    method: str
    path: str
    """Relative to /wsh, in aiohttp's syntax."""
    handler: Page
