"""One workflow published as a service."""

import asyncio
import hashlib
import secrets
from collections.abc import Mapping
from copy import copy
from functools import partial
from time import perf_counter
from urllib.parse import quote

import structlog
from aiohttp import hdrs, web
from lxml import etree

from runtime.contracts.rows import Row
from runtime.engine.requests import Idempotency
from runtime.errors import AbortError, OutageError, RowError, WshError
from runtime.model.project import FolderWorkflow, Project
from runtime.observing.callers import callers
from wsdl import mtom
from wsdl.envelope import MAX_ELEMENTS, PREFIX, Envelope, read_envelope, version_for
from wsdl.faults import Cause, FaultError, shortened
from wsdl.markup import Element
from wsh.hub import json_api
from wsh.hub.contracts import GeneratedContract, Operation
from wsh.hub.guard import Guard
from wsh.hub.limits import MAX_BODY_MB, MAX_KEY_LENGTH, SMALL_BODY
from wsh.hub.metrics import Traffic
from wsh.hub.openapi import openapi
from wsh.hub.rates import Rate
from wsh.hub.transport import Answer, Bodies, fault_answer, respond
from wsh.hub.wsdl_contract import wsdl_contract

REAL_TIME = "/wsh/services/RealTime/"

# Larger messages are read and written on a thread, so that they do not hold up other callers.
_INLINE_ROWS = 500
_ACCEPTED = Answer(b"", 202, "text/plain")
_IDEMPOTENCY_KEY = "Idempotency-Key"

log = structlog.get_logger()


class Endpoint:
    def __init__(self, project: Project, workflow: FolderWorkflow, guard: Guard, bodies: Bodies) -> None:
        self.contract = wsdl_contract(project, workflow) or GeneratedContract(project, workflow)
        self.services = list(dict.fromkeys(each.service for each in self.contract.operations))
        self.options = options = self.services[0].options
        self.name = self.services[0].name
        self.path = REAL_TIME + quote(self.name)
        self.workflow = workflow
        self.traffic = Traffic()
        self._guard = guard if options.protected else None
        self._rate = Rate(options.rate) if options.rate else None
        self.folder = str(workflow.folder.name)
        self._bodies = bodies
        self._max_elements = max(MAX_ELEMENTS, MAX_ELEMENTS * bodies.limit // (MAX_BODY_MB << 20))

    def unguarded(self) -> "Endpoint":
        """The same service, with the same traffic and rate, for a caller who has been admitted already."""
        twin = copy(self)
        twin._guard = None
        return twin

    def describe(self, query: str, base_url: str) -> Answer:
        """The answer to a GET."""
        address = base_url + self.path
        if not self.options.visible:
            return _text("This service publishes no description; ask its owner for the WSDL.", 404)
        if not query:
            return _text(f"POST SOAP or JSON requests here. See {address}?WSDL or {address}?openapi")
        word = query.lower().removesuffix("=")
        if word == "openapi":
            described = openapi(self.contract, self.name, address, self.options.protected)
            return Answer(described, 200, json_api.JSON)
        if document := self.contract.document("wsdl" if word == "wsdl" else query, address):
            return Answer(document)
        return _text(f"This service has no such document; see {address}?WSDL", 404)

    async def call(self, request: web.BaseRequest, operation: str = "") -> web.Response:
        began = perf_counter()
        for caller in callers.get():
            caller.route = self.path
        try:
            async with self._bodies.held(request) as body:
                answer = await self.answer(request.headers, body, request.remote, operation)
        except FaultError as fault:
            answer = self._refuse(fault, request.headers.get(hdrs.CONTENT_TYPE, ""), None, began)
        return respond(request, answer)

    async def answer(
        self, headers: Mapping[str, str], body: bytes, address: str | None, named: str = ""
    ) -> Answer:
        """`named` is the operation in the URL, if any."""
        began, envelope = perf_counter(), None
        content_type = headers.get(hdrs.CONTENT_TYPE, "")
        contract, small = self.contract, len(body) <= SMALL_BODY
        try:
            media = mtom.media_type(content_type)
            if media.name == json_api.JSON:
                answer = await self._answer_json(headers, body, address, named)
                self.traffic.record("ok", perf_counter() - began)
                return answer
            if named:
                text = f"only JSON goes to an operation's address; POST SOAP to {self.path}"
                raise FaultError(Cause.UNKNOWN_SERVICE, text)
            reading = body, content_type, contract.understood, self._max_elements
            envelope = read_envelope(*reading) if small else await asyncio.to_thread(read_envelope, *reading)
            user = await self._admit(envelope.headers, headers, address) if self._guard or self._rate else ""
            action = media.parameters.get("action") or headers.get("SOAPAction", "").strip('" ')
            operation = contract.choose(envelope, action)
            rows = operation.read(envelope) if small else await asyncio.to_thread(operation.read, envelope)
            key = headers.get(_IDEMPOTENCY_KEY)
            once = None if key is None else _idempotency(user, key, self._substance(envelope))
            answer = await operation.service.reply(rows, once, partial(_soap_answer, operation, envelope))
        except Exception as error:
            return self._refuse(self._fault(error), content_type, envelope, began)
        self.traffic.record("ok", perf_counter() - began)
        return answer

    async def _answer_json(
        self, headers: Mapping[str, str], body: bytes, address: str | None, named: str
    ) -> Answer:
        user = await self._admit([], headers, address)
        operation = self._named(named)
        read = json_api.read
        rows = (
            read(operation, body)
            if len(body) <= SMALL_BODY
            else await asyncio.to_thread(read, operation, body)
        )
        key = headers.get(_IDEMPOTENCY_KEY)
        once = None if key is None else _idempotency(user, key, body)
        return await operation.service.reply(rows, once, partial(_json_answer, operation))

    def _named(self, name: str) -> Operation:
        operations = {each.name: each for each in self.contract.operations}
        if not name and len(operations) == 1:
            return self.contract.operations[0]
        if name in operations:
            return operations[name]
        cause = f"unknown operation '{shortened(name)}'" if name else "the service has several operations"
        known = f", one of {', '.join(operations)}" if self.options.visible else ""
        raise FaultError(Cause.UNKNOWN_SERVICE, f"{cause}; POST to {self.path}/OPERATION{known}")

    async def _admit(self, soap: list[Element], http: Mapping[str, str], address: str | None) -> str:
        """The user's name, or nothing if the service is not protected."""
        user = (await self._guard.admit(self.folder, soap, http, address)).name if self._guard else ""
        if self._rate:
            self._rate.take(user or address or "", perf_counter())
        return user

    def _substance(self, envelope: Envelope) -> bytes:
        """What the mapping can see of a request. A retry has a new nonce, and may have a new MIME boundary."""
        seen = [each for each in envelope.headers if each.tag in self.contract.understood]
        return b"".join(etree.tostring(each, with_tail=False) for each in (*seen, envelope.body))

    def _refuse(
        self, fault: FaultError, content_type: str, envelope: Envelope | None, began: float
    ) -> Answer:
        self.traffic.record_fault(fault, perf_counter() - began)
        for caller in callers.get():
            caller.fault = fault.cause.error_code
        prefix = self.options.prefixes.envelope
        return (
            fault_answer(fault, envelope.version, prefix)
            if envelope
            else refusal(fault, content_type, prefix)
        )

    def _fault(self, error: Exception) -> FaultError:
        match error:
            case FaultError():
                if error.cause is Cause.UNWRITABLE:
                    log.error("reply not sent", service=self.name, error=str(error))
                return error
            case RowError():
                return FaultError(Cause.INVALID, str(error))
            case AbortError():
                return FaultError(Cause.ABORTED, str(error))
            case TimeoutError():
                log.warning("call timed out", service=self.name)
                text = f"the service did not answer within its timeout of {self.options.timeout:g}s"
                return FaultError(Cause.TIMEOUT, text)
        # The cause may name hosts, tables or files, so it goes only to the log.
        reference = secrets.token_hex(6)
        trace = None if isinstance(error, WshError) else error
        log.error("call failed", service=self.name, reference=reference, error=str(error), exc_info=trace)
        where = f"the hub's log has the cause under reference {reference}"
        if isinstance(error, OutageError):
            return FaultError(
                Cause.UNAVAILABLE, f"the service is busy or unavailable; try again later ({where})"
            )
        return FaultError(Cause.INTERNAL, f"the service failed; {where}")


def refusal(fault: FaultError, content_type: str, prefix: str = PREFIX) -> Answer:
    """A fault in the form that the request's Content-Type asks for."""
    if content_type.partition(";")[0].strip().lower() == json_api.JSON:
        return json_api.fault(fault)
    return fault_answer(fault, version_for(content_type, fault), prefix)


async def _soap_answer(operation: Operation, request: Envelope, rows: list[Row]) -> Answer:
    if operation.one_way:
        return _ACCEPTED
    write, version = operation.write, request.version
    reply = (
        write(rows, version) if len(rows) <= _INLINE_ROWS else await asyncio.to_thread(write, rows, version)
    )
    if not request.mtom:
        return Answer(reply, 200, version.content_type)
    reply, kind = await asyncio.to_thread(mtom.pack, reply, version.media_type, operation.binary_tags)
    return Answer(reply, 200, kind)


async def _json_answer(operation: Operation, rows: list[Row]) -> Answer:
    if len(rows) <= _INLINE_ROWS:
        return json_api.write(operation, rows)
    return await asyncio.to_thread(json_api.write, operation, rows)


def _idempotency(user: str, key: str, request: bytes) -> Idempotency:
    if not (0 < len(key) <= MAX_KEY_LENGTH and key.isascii() and key.isprintable()):
        text = (
            f"the {_IDEMPOTENCY_KEY} header must hold 1 to {MAX_KEY_LENGTH} ASCII characters, such as a UUID"
        )
        raise FaultError(Cause.INVALID, text)
    return Idempotency(user, key, hashlib.sha256(request).hexdigest())


def _text(line: str, status: int = 200) -> Answer:
    return Answer(f"{line}\n".encode(), status, "text/plain; charset=utf-8")
