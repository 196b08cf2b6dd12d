"""The Services pages. Each is under /services/about/, apart from the SOAP addresses beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from aiohttp import hdrs, web
from lxml import etree

from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.repository.roles import Role
from wsdl.envelope import SOAP_12, Version
from wsdl.faults import FaultError
from wsdl.markup import parse
from wsh.console.services_forms import Field, RequestForm
from wsh.console.streams_charts import Chart, amount, duration, moment
from wsh.console.streams_history import Calls, Series
from wsh.console.visit import Route, Visit
from wsh.hub.contracts import Operation
from wsh.hub.metrics import percentile
from wsh.hub.realtime import Endpoint

_SHOWN_BYTES = 200_000
_SPELLINGS = {"amount": amount, "duration": duration, "moment": moment, "percentile": percentile}


@dataclass(frozen=True)
class Exchange:
    request: str
    reply: str
    status: int
    seconds: float
    cut: bool


async def list_services(visit: Visit) -> web.StreamResponse:
    history = visit.history
    query = visit.request.query.get("q", "").strip()
    own = [each for each in visit.hub.endpoints.values() if visit.may(Role.VIEWER, each.folder)]
    found = sorted((each for each in own if _matches(each, query)), key=lambda each: each.name.casefold())
    rates = {name: series.latest_rate(lambda calls: calls.total) for name, series in history.services.items()}
    return visit.page("services/list.html", endpoints=found, query=query, rates=rates, **_SPELLINGS)


async def show_service(visit: Visit) -> web.StreamResponse:
    endpoint = _endpoint(visit)
    series, zone = visit.history.services.get(endpoint.name) or Series(), visit.hub.project.time_zone
    charts = [
        Chart("Calls a second", series.rate(lambda calls: calls.total), zone),
        Chart("Latency, 95th percentile", series.between(_slow_call), zone, duration),
        Chart("Faults a second", series.rate(lambda calls: calls.faults), zone, tone="bad"),
    ]
    return _page(visit, "service", endpoint, charts=charts, zone=zone)


async def try_service(visit: Visit) -> web.StreamResponse:
    endpoint = _endpoint(visit)
    operation = _operation(endpoint, visit.request.query.get("operation"))
    form, exchange, values = RequestForm(operation), None, {}
    blanks: list[Field] = []
    if visit.request.method == hdrs.METH_POST:
        visit.require(Role.OPERATOR, endpoint.folder)
        values = {name: str(value).replace("\r\n", "\n") for name, value in visit.form.items()}
        if "envelope" in values or not (blanks := form.blanks(values)):
            request = values["envelope"].encode() if "envelope" in values else form.envelope(values)
            exchange = await _call(endpoint, request, form.action, visit.user.name)
    return _page(
        visit,
        "try",
        endpoint,
        operation=operation,
        request_form=form,
        values=values,
        blanks=blanks,
        envelope=values.get("envelope") or (exchange.request if exchange else _indented(form.sample())),
        exchange=exchange,
        may_call=visit.may(Role.OPERATOR, endpoint.folder),
    )


async def _call(endpoint: Endpoint, request: bytes, action: str, user: str) -> Exchange:
    version = Version.SOAP_12 if SOAP_12.encode() in request else Version.SOAP_11
    headers = {str(hdrs.CONTENT_TYPE): version.content_type, "SOAPAction": action}
    began = perf_counter()
    answer = await endpoint.unguarded().answer(headers, request, user)
    seconds, cut = perf_counter() - began, len(answer.body) > _SHOWN_BYTES
    return Exchange(_indented(request), _indented(answer.body[:_SHOWN_BYTES]), answer.status, seconds, cut)


def _page(visit: Visit, name: str, endpoint: Endpoint, **values: Any) -> web.StreamResponse:
    return visit.page(f"services/{name}.html", endpoint=endpoint, **values, **_SPELLINGS)


def _endpoint(visit: Visit) -> Endpoint:
    endpoint = visit.hub.endpoints.get(visit.request.match_info["name"])
    if endpoint is None or not visit.may(Role.VIEWER, endpoint.folder):
        raise web.HTTPNotFound(text="None of your folders has a service of that name.")
    return endpoint


def _operation(endpoint: Endpoint, name: str | None) -> Operation:
    operations = {each.name: each for each in endpoint.contract.operations}
    if name and name not in operations:
        raise UsageError(unknown("operation", name, operations))
    return operations[name] if name else endpoint.contract.operations[0]


def _matches(endpoint: Endpoint, query: str) -> bool:
    operations: Sequence[Operation] = endpoint.contract.operations
    about = endpoint.name, endpoint.workflow.path, endpoint.workflow.definition.description
    text = " ".join((*about, *(each.name for each in operations))).casefold()
    return all(word in text for word in query.casefold().split())


def _slow_call(old: Calls, new: Calls) -> float | None:
    since = [after - before for before, after in zip(old.buckets, new.buckets, strict=True)]
    return percentile(since, 0.95) if min(since) >= 0 else None


def _indented(document: bytes) -> str:
    try:
        root = parse(document)
    except FaultError:
        return document.decode(errors="replace")
    etree.indent(root)
    return etree.tostring(root, encoding="unicode")


ROUTES = [
    Route("GET", "/services", list_services),
    Route("GET", "/services/about/{name}", show_service),
    Route("GET", "/services/about/{name}/try", try_service),
    Route("POST", "/services/about/{name}/try", try_service),
]
