"""Starts OpenTelemetry tracing, if the standard OTEL_* variables ask for it."""

import os

from runtime.errors import UsageError
from runtime.observing import spans

_PROTOCOL = "http/protobuf"


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def start_tracing() -> None:
    """The provider sends what is left when the process exits."""
    wanted = _setting("EXPORTER_OTLP_TRACES_ENDPOINT") or _setting("EXPORTER_OTLP_ENDPOINT")
    if (
        spans.tracer
        or not wanted
        or _setting("SDK_DISABLED") == "true"
        or _setting("TRACES_EXPORTER") == "none"
    ):
        return
    protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL") or _setting("EXPORTER_OTLP_PROTOCOL") or _PROTOCOL
    if protocol != _PROTOCOL:
        raise UsageError(
            f"OTEL_EXPORTER_OTLP_PROTOCOL: traces cannot be sent by '{protocol}'; set it to {_PROTOCOL},"
            " and the endpoint to the collector's HTTP port, usually 4318"
        )
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise UsageError(
            "OTEL_EXPORTER_OTLP_ENDPOINT is set, and traces need OpenTelemetry; run: pip install 'wsh[otel]'"
        ) from None
    resource = Resource.create({"service.name": "wsh"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    spans.tracer = provider.get_tracer("wsh")
