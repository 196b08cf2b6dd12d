"""The administrator's page for reloading the project."""

from aiohttp import web

from runtime.errors import WshError
from runtime.repository.roles import Role
from wsh.console.visit import Route, Visit


async def _overview(visit: Visit) -> web.Response:
    visit.require(Role.ADMIN, None)
    return visit.page("project.html", problems=[])


async def _reload(visit: Visit) -> web.Response:
    visit.require(Role.ADMIN, None)
    try:
        await visit.hub.reload_all()
    except WshError as error:
        response = visit.page("project.html", problems=str(error).splitlines())
        response.set_status(409)
        return response
    return visit.redirect("/project", "The project has been reloaded.")


ROUTES = [Route("GET", "/project", _overview), Route("POST", "/project", _reload)]
