"""Metrics and spans for a long-running process, as its environment asks. Unasked, neither is imported."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog

from blastwall.api.server import listen
from blastwall.wiring import Installation
from blastwall_client.errors import ConfigError

# Not in blastwall.toml: processes share that, and two on one machine cannot share a port.
_PORT, _HOST = "BLASTWALL_METRICS_PORT", "BLASTWALL_METRICS_HOST"
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
NO_EXPORTER = "an OTLP endpoint is set, but no span is sent: install Blastwall with its extra `otel`"
_log = structlog.get_logger()


@asynccontextmanager
async def monitored(installation: Installation) -> AsyncIterator[None]:
    async with AsyncExitStack() as parts:
        if address := metrics_address():
            from blastwall.api.metrics import serving_metrics

            listener = parts.enter_context(listen(*address, "BLASTWALL_METRICS_PORT"))
            await parts.enter_async_context(serving_metrics(installation, listener))
            _log.info("metrics_served", host=address[0], port=listener.getsockname()[1])
        if wants_spans():
            try:
                from blastwall.infra.spans import exporting_spans
            except ImportError:  # A platform may set the variable for everything that it runs.
                _log.warning("spans_not_exported", cause=NO_EXPORTER)
            else:
                parts.enter_context(exporting_spans())
        yield


def metrics_address() -> tuple[str, int] | None:
    if not (port := os.environ.get(_PORT)):
        return None
    if not (port.isdecimal() and int(port) < 2**16):
        raise ConfigError(f"{_PORT} must be a port number, not {port!r}")
    return os.environ.get(_HOST) or "127.0.0.1", int(port)


def wants_spans() -> bool:
    return any(map(os.environ.get, _ENDPOINTS)) and os.environ.get("OTEL_TRACES_EXPORTER") != "none"
