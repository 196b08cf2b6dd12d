"""OpenTelemetry spans. Until the application sets `tracer`, nothing is imported and nothing is made."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, Tracer

Kind = Literal["INTERNAL", "SERVER", "CLIENT", "CONSUMER"]
Attributes = Mapping[str, str | int]

tracer: "Tracer | None" = None

_MOST_LINKS = 128
_NO_SPAN = nullcontext()


def span(
    name: str, attributes: Attributes | None = None, kind: Kind = "INTERNAL", parent: "Context | None" = None
) -> AbstractContextManager["Span | None"]:
    return _span(tracer, name, attributes, kind, parent) if tracer else _NO_SPAN


def inner_span(name: str, attributes: Attributes | None = None) -> AbstractContextManager["Span | None"]:
    """One that means nothing alone, and so never starts a trace."""
    return span(name, attributes) if recording() else _NO_SPAN


def shared_span(
    name: str, attributes: Attributes, callers: Iterable["Span | None"]
) -> AbstractContextManager["Span | None"]:
    """Work done for several spans at once: a child of the first that is sampled, with links to the others."""
    if not tracer:
        return _NO_SPAN
    from opentelemetry.context import Context
    from opentelemetry.trace import set_span_in_context

    known = sorted(filter(None, callers), key=lambda each: not each.get_span_context().trace_flags.sampled)
    parent = set_span_in_context(known[0], Context()) if known else Context()
    return _span(tracer, name, attributes, "INTERNAL", parent, known[1 : _MOST_LINKS + 1])


@contextmanager
def _span(
    tracer: "Tracer",
    name: str,
    attributes: Attributes | None,
    kind: Kind,
    parent: "Context | None",
    linked: Iterable["Span"] = (),
) -> Iterator["Span"]:
    from opentelemetry.trace import Link, SpanKind

    links = [Link(each.get_span_context()) for each in linked]
    # An error's text may quote a row, so only its class is recorded.
    with tracer.start_as_current_span(
        name, parent, SpanKind[kind], attributes, links, record_exception=False, set_status_on_exception=False
    ) as opened:
        try:
            yield opened
        except Exception as error:
            fail(opened, type(error).__name__)
            raise


def fail(failed: "Span", kind: str) -> None:
    from opentelemetry.trace import StatusCode

    failed.set_attribute("error.type", kind)
    failed.set_status(StatusCode.ERROR)


def recording() -> "Span | None":
    """The current span, if it is sampled and still open."""
    if not tracer:
        return None
    from opentelemetry.trace import get_current_span

    return current if (current := get_current_span()).is_recording() else None


def no_parent() -> "Context | None":
    return context_of({}) if tracer else None


def context_of(headers: Mapping[str, str]) -> "Context":
    """What a W3C `traceparent` names, or else no span at all."""
    from opentelemetry.context import Context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator().extract(headers, Context())


def link(linking: "Span", traceparents: Iterable[bytes]) -> None:
    from opentelemetry.trace import get_current_span

    for each in islice(dict.fromkeys(traceparents), _MOST_LINKS):
        sender = get_current_span(context_of({"traceparent": each.decode("latin-1")})).get_span_context()
        if sender.is_valid:
            linking.add_link(sender)


def outgoing_headers() -> dict[str, str]:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return headers
