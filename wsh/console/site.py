"""The console as a browser meets it: pages, redirects, cookies and the token in each form."""

import hmac
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlsplit

from aiohttp import hdrs, web
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from runtime.model.project import Project
from runtime.repository.roles import Role
from runtime.repository.users import User

MOUNT = "/wsh"
USER = web.RequestKey("user", User)
LOGIN_COOKIE = "wsh_login"
GUEST_COOKIE = "wsh_guest"
"""Stands in for the login, to protect the login form itself."""
TOKEN_FIELD = "csrf"
TOKEN_HEADER = "X-CSRF-Token"

_NOTICE_COOKIE = "wsh_notice"
_NOTICE_LENGTH = 300
_LIVE_HEADER = "X-Live-Refresh"

_templates = Environment(loader=PackageLoader("wsh.console"), autoescape=True, auto_reload=False)


def form_token(cookie: str) -> str:
    """Derived rather than stored, so that every replica of the hub agrees on it."""
    return hmac.new(cookie.encode(errors="replace"), b"console form", "sha256").hexdigest()


def _tabs(user: User | None, project: object) -> list[str]:
    if not (user and isinstance(project, Project)):
        return []
    folders = [each for name, each in project.folders.items() if user.may(Role.VIEWER, name)]
    used = [key for key in ("plans", "topics") if any(each.sections.get(key) for each in folders)]
    administration = ["project", "audit"] if user.may(Role.ADMIN, None) else []
    return ["monitor", *used, "services", "streams", "designs", *administration]


class Site:
    def __init__(self, public_url: str | None) -> None:
        public = urlsplit(public_url or "")
        self.root = public.path + MOUNT
        self._secure = public.scheme == "https"

    def page(self, request: web.Request, template: str, values: Mapping[str, object]) -> web.Response:
        cookies = request.cookies
        notice = "" if _LIVE_HEADER in request.headers else unquote(cookies.get(_NOTICE_COOKIE, ""))
        given = {
            "root": self.root,
            "csrf": self.token_field(cookies.get(LOGIN_COOKIE, "")),
            "console_tab": request.path.removeprefix(MOUNT + "/").partition("/")[0],
            "console_tabs": _tabs(request.get(USER), values.get("project")),
            "console_notice": notice,
        }
        text = _templates.get_template(template).render({**given, **values})
        response = web.Response(body=text.encode(errors="replace"), content_type="text/html", charset="utf-8")
        if notice:
            self.forget(response, _NOTICE_COOKIE)
        return response

    def redirect(self, request: web.Request, path: str, notice: str = "") -> web.Response:
        response = web.Response(status=303, headers={hdrs.LOCATION: self.root + path})
        if notice:
            self.remember(request, response, _NOTICE_COOKIE, quote(notice[:_NOTICE_LENGTH], safe=""))
        return response

    def token_field(self, cookie: str) -> Markup:
        return Markup('<input type="hidden" name="{}" value="{}">').format(TOKEN_FIELD, form_token(cookie))

    def remember(self, request: web.Request, response: web.Response, name: str, value: str) -> None:
        secure = self._secure or request.secure
        response.set_cookie(name, value, path=self.root, httponly=True, samesite="Lax", secure=secure)

    def forget(self, response: web.Response, name: str) -> None:
        response.del_cookie(name, path=self.root)
