"""Which fault a failure becomes."""

import secrets
from typing import NamedTuple

import structlog

from runtime.errors import OutageError, UsageError, WshError
from runtime.repository.runs_records import AlreadyRunningError, UnknownRunError
from runtime.workflow.parameter_files import MissingParameterFileError
from wsdl.batch.codes import ErrorCode
from wsdl.faults import FaultError
from wsh.hub.logins import InvalidSessionError
from wsh.runs.requests import ParameterError, UnknownTaskError

log = structlog.get_logger()

_SERVERS_FAULT = (ErrorCode.RUN_FAILED, ErrorCode.UNAVAILABLE)
_CODES = {
    AlreadyRunningError: ErrorCode.ALREADY_RUNNING,
    UnknownRunError: ErrorCode.NO_RUN,
    UnknownTaskError: ErrorCode.NO_TASK,
    ParameterError: ErrorCode.START_REFUSED,
    UsageError: ErrorCode.INVALID,
}


class RefusalError(WshError):
    """Its text goes to the caller."""

    def __init__(self, code: ErrorCode, text: str) -> None:
        super().__init__(text)
        self.code = code


class Fault(NamedTuple):
    fault_code: str
    error_code: str
    text: str


def fault_for(error: Exception) -> Fault:
    match error:
        case InvalidSessionError():
            return Fault("Client", ErrorCode.INVALID_SESSION, str(error))
        case FaultError():
            return Fault(error.cause.fault_code, error.cause.error_code, str(error))
        case RefusalError():
            return Fault("Server" if error.code in _SERVERS_FAULT else "Client", error.code, str(error))
        case ParameterError(__context__=MissingParameterFileError()):
            return Fault("Client", ErrorCode.NO_PARAMETER_FILE, str(error))
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return Fault("Client", code, str(error))
    # The cause may name hosts, tables or files, so it goes only to the log.
    reference = secrets.token_hex(6)
    trace = None if isinstance(error, WshError) else error
    log.error("batch call failed", reference=reference, error=str(error), exc_info=trace)
    where = f"the hub's log has the cause under reference {reference}"
    if isinstance(error, OutageError):
        return Fault(
            "Server", ErrorCode.UNAVAILABLE, f"the repository is unavailable; try again later ({where})"
        )
    return Fault("Server", ErrorCode.INTERNAL, f"the call failed; {where}")
