"""The administrator's page of the audit trail, and the entry that each form leaves in it."""

from aiohttp import web

from runtime.repository.audit import Entry
from runtime.repository.audit_search import search_trail
from runtime.repository.roles import Role
from wsh.console.site import USER
from wsh.console.visit import SUBJECT, Route, Visit

ENTRIES_ON_A_PAGE = 100
_FILTERS = ("user", "action", "since", "until")
_AS_ELSEWHERE = {
    "logout log out": "logout",
    "streams replay all": "rejects replay",
    "streams replay one": "rejects replay",
}


def action_of(route: Route) -> str:
    """The section and the handler's name, as in `debugger start`."""
    name = f"{route.path.split('/')[1]} {route.handler.__name__.strip('_').replace('_', ' ')}"
    return _AS_ELSEWHERE.get(name, name.removeprefix("monitor "))


def entry_for(request: web.Request, action: str, status: int) -> Entry:
    """Takes nothing from the form, whose fields may hold secrets and data."""
    user, places = request.get(USER), dict(request.match_info)
    outcome = "failed" if status >= 500 else "ok" if user and status < 400 else "refused"
    action = places.pop("order", action)
    subject = request.get(SUBJECT) or "/".join(places.values())
    return Entry(user.name if user else "", action, subject, outcome, f"console from {request.remote}")


async def _entries(visit: Visit) -> web.Response:
    visit.require(Role.ADMIN, None)
    project, address = visit.hub.project, visit.request.rel_url
    filters = {name: address.query.get(name, "") for name in _FILTERS}
    found = await search_trail(project, **filters, limit=ENTRIES_ON_A_PAGE + 1)
    records = found[:ENTRIES_ON_A_PAGE]
    older = found != records and address.update_query(until=records[-1].time.isoformat()).raw_query_string
    return visit.page("audit.html", records=records, filters=filters, older=older)


ROUTES = [Route("GET", "/audit", _entries)]
