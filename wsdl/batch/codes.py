"""What the batch services and their clients agree on beyond the schema. It imports nothing heavy."""

from enum import StrEnum

NAMESPACE = "http://www.informatica.com/wsh"
PATH = "/wsh/services/BatchServices/"

LOCAL_PARAMETER_FILE = "LocalParameterFile"
"""The name of a start's `Attribute` that holds the text of a parameter file on the caller's machine."""


class ErrorCode(StrEnum):
    """A fault's `ErrorCode`. The numbered ones are PowerCenter's; `wsdl.faults.Cause` has the general ones."""

    INVALID_SESSION = "WSH_95064"
    EMPTY_WORKFLOW_NAME = "WSH_95002"
    NOT_RUNNING = "LMWSH_95219"
    BAD_LOGIN = "WSH_UNAUTHENTICATED"
    NO_PERMISSION = "WSH_NO_PERMISSION"
    NO_FOLDER = "WSH_NO_FOLDER"
    NO_WORKFLOW = "WSH_NO_WORKFLOW"
    NO_TASK = "WSH_NO_TASK"
    NO_RUN = "WSH_NO_RUN"
    """The workflow or task exists, but has no such run."""
    NO_PARAMETER_FILE = "WSH_NO_PARAMETER_FILE"
    NO_LOG_HANDLE = "WSH_NO_LOG_HANDLE"
    ALREADY_RUNNING = "WSH_ALREADY_RUNNING"
    NOT_RECOVERABLE = "WSH_NOT_RECOVERABLE"
    START_REFUSED = "WSH_START_REFUSED"
    RUN_FAILED = "WSH_RUN_FAILED"
    """What was waited for ended in any other way than success."""
    INVALID = "WSH_INVALID"
    UNAVAILABLE = "WSH_UNAVAILABLE"
    INTERNAL = "WSH_INTERNAL"
