"""Every service as JSON: the same views, rows and faults as in SOAP."""

import json
from functools import lru_cache

from runtime.contracts.rows import Row
from wsdl.envelope import fault_class
from wsdl.faults import Cause, FaultError, MappingFaultError
from wsh.hub.contracts import Operation
from wsh.hub.guard import NoRoleError
from wsh.hub.json_reader import read_rows
from wsh.hub.json_shapes import Shape, message_shape
from wsh.hub.json_writer import nest_rows
from wsh.hub.throttle import ThrottledError
from wsh.hub.transport import Answer

JSON = "application/json"

_STATUS = {
    Cause.UNAUTHENTICATED: 401,
    Cause.UNKNOWN_SERVICE: 404,
    Cause.TOO_LARGE: 413,
    Cause.RATE_LIMITED: 429,
    Cause.UNAVAILABLE: 503,
    Cause.TIMEOUT: 504,
}
_STATUS_OF_CLASS: dict[type[FaultError], int] = {NoRoleError: 403, ThrottledError: 429}


def read(operation: Operation, body: bytes) -> list[Row]:
    """The rows for `Service.call`. Raises FaultError."""
    request, _ = _shapes(operation)
    return operation.from_views(read_rows(request, body, operation.service.project.time_zone))


def write(operation: Operation, rows: list[Row]) -> Answer:
    """The answer for what `Service.call` gave. Raises FaultError."""
    if operation.one_way:
        return Answer(b"", 202, JSON)
    _, reply = _shapes(operation)
    return _answer(nest_rows(reply, operation.reply_views, operation.to_views(rows)), 200)


def fault(error: FaultError) -> Answer:
    shown = {"code": error.cause.error_code, "message": str(error)}
    code = error.cause.fault_code
    if isinstance(error, MappingFaultError):
        code = error.code
        shown |= {"faultcode": code} | ({"detail": error.detail} if error.detail else {})
    usual = 400 if fault_class(code)[0] == "Client" else 500
    return _answer({"error": shown}, _STATUS_OF_CLASS.get(type(error)) or _STATUS.get(error.cause, usual))


def _answer(document: object, status: int) -> Answer:
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Answer(text.encode(errors="backslashreplace"), status, JSON)


@lru_cache(maxsize=1024)
def _shapes(operation: Operation) -> tuple[Shape, Shape]:
    return message_shape(operation.request_views), message_shape(operation.reply_views)
