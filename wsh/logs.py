"""Logs go to standard error: readable on a terminal, and one JSON object a line anywhere else."""

import logging
import os
import sys

import structlog
from structlog.typing import EventDict, WrappedLogger

from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.observing import spans
from runtime.observing.callers import callers
from runtime.repository.logs import copy_to_run, current_log
from wsh.traces import start_tracing

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


def _add_ids(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    if run_log := current_log.get():
        event.setdefault("run", run_log.run.id)
    match [caller.id for caller in callers.get() if not caller.answered]:
        case [one]:
            event["request_id"] = one
        case [_, *_] as several:
            event["request_ids"] = several
    if span := spans.recording():
        context = span.get_span_context()
        event.update(trace_id=f"{context.trace_id:032x}", span_id=f"{context.span_id:016x}")
    return event


def configure_logs(default_level: str = "info") -> None:
    """Also starts tracing, if the environment asks for it."""
    level = os.environ.get("WSH_LOG_LEVEL", default_level).lower()
    if level not in _LEVELS:
        raise UsageError(unknown("WSH_LOG_LEVEL", level, _LEVELS))
    processors: list[structlog.typing.Processor] = [
        _add_ids,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: rich ones print local variables, which may hold secrets.
        structlog.processors.format_exc_info,
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback, repr_native_str=True)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer(),
    ]

    def at_level(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
        if _LEVELS.get(method, logging.ERROR) < _LEVELS[level]:
            raise structlog.DropEvent
        return event

    structlog.configure(
        # A run's own log keeps its information, however quiet standard error is.
        [copy_to_run, at_level, *processors],
        wrapper_class=structlog.make_filtering_bound_logger(min(_LEVELS[level], logging.INFO)),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                *processors,
            ]
        )
    )
    logging.basicConfig(handlers=[libraries], level=max(_LEVELS[level], logging.WARNING), force=True)
    # It logs each failed attempt to connect; the stream reports the outage once, with its cause.
    logging.getLogger("aiokafka").setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
    start_tracing()
