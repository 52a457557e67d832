"""OpenTelemetry spans. Importing this takes the extra `otel`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from blastwall.infra.telemetry import Work, observing

_run_id: ContextVar[str | None] = ContextVar("run_id", default=None)


@contextmanager
def exporting_spans() -> Iterator[None]:
    """To where the standard `OTEL_` variables say."""
    ours = Resource.create({"service.name": "blastwall", "service.version": version("blastwall")})
    # Never the global provider: the libraries that use that one record URLs and exceptions' messages.
    provider = TracerProvider(
        resource=ours.merge(OTELResourceDetector().detect()), id_generator=_TracePerRun()
    )
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    try:
        with observing(partial(_record, provider.get_tracer("blastwall"))):
            yield
    finally:
        provider.shutdown()


class _TracePerRun(RandomIdGenerator):
    """Every process arrives at a run's trace id by itself, so Temporal need carry no context."""

    def generate_trace_id(self) -> int:
        if run_id := _run_id.get():
            return int.from_bytes(hashlib.sha256(run_id.encode()).digest()[:16])
        return super().generate_trace_id()


def _record(tracer: Tracer, work: Work) -> None:
    ids = {"blastwall.run_id": work.run_id, "blastwall.step": work.step, "blastwall.outcome": work.outcome}
    before = _run_id.set(work.run_id)
    span = tracer.start_span(
        work.name,
        context=TraceContextTextMapPropagator().extract({"traceparent": work.parent or ""}, Context()),
        kind=SpanKind.SERVER if work.kind == "request" else SpanKind.INTERNAL,
        attributes={name: value for name, value in ids.items() if value},
        start_time=work.began_ns,
    )
    _run_id.reset(before)
    if work.failed:
        span.set_status(StatusCode.ERROR)
    span.end(work.began_ns + int(work.seconds * 1e9))
