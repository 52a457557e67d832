"""The metrics and the probes of one process. They ask for no token, so they have a port of their own."""

import socket
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import product
from typing import Any

from fastapi import FastAPI, Response
from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from blastwall.api.health import check_ready
from blastwall.api.server import serving
from blastwall.infra.telemetry import Work, observing
from blastwall.ledger import controls, gauges
from blastwall.ledger.gauges import Gauges
from blastwall.wiring import Installation
from blastwall_client.errors import Unavailable

_BUCKETS = (0.005, 0.02, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120)


@asynccontextmanager
async def serving_metrics(installation: Installation, listener: socket.socket) -> AsyncIterator[None]:
    metrics = _Metrics(installation)
    app = FastAPI(openapi_url=None)
    app.get("/metrics")(metrics.scrape)
    app.get("/healthz")(metrics.is_ready)
    # An outage of a server is no reason to restart this process, so this asks none.
    app.get("/livez")(_is_alive)
    with observing(metrics.observe):
        async with serving(app, listener):
            yield


async def _is_alive() -> Response:
    return Response("ok")


class _Metrics:
    def __init__(self, installation: Installation) -> None:
        self._installation, self._engine = installation, installation.engine
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._histograms = {
            "step": Histogram(
                "blastwall_step_seconds",
                "Steps that this worker took, with the move that came next or the error.",
                ["move", "outcome"],
                buckets=_BUCKETS,
                registry=registry,
            ),
            "request": Histogram(
                "blastwall_request_seconds",
                "Requests that this process answered.",
                ["route", "status"],
                buckets=_BUCKETS,
                registry=registry,
            ),
        }

    def observe(self, work: Work) -> None:
        self._histograms[work.kind].labels(work.name, work.outcome).observe(work.seconds)

    async def scrape(self) -> Response:
        families: list[Metric] = []
        with suppress(Unavailable):  # Left out, since a zero would say that all is well.
            families += _of_ledger(
                await self._engine.ledger.transact(gauges.read), self._engine.catalog.writes
            )
        up = {("postgresql",): bool(families), ("temporal",): await self._installation.starter.is_reachable()}
        families.append(_gauge("server_up", "Whether this process reaches the server.", ["server"], up))
        text = generate_latest(self._registry) + generate_latest(_Collected(families))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def is_ready(self) -> Response:
        with suppress(Unavailable):
            await check_ready(self._installation)
            return Response("ok")
        return Response("not ready", status_code=503)


class _Collected:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _of_ledger(now: Gauges, tools: Iterable[str]) -> Iterator[Metric]:
    by = ["tool", "state"]
    zeros = dict.fromkeys(product(tools, sorted(gauges.OPEN_STATES)), 0)
    yield _gauge("open_writes", "Writes that are under way, or need a person.", by, zeros | now.open_writes)
    yield _gauge("recent_writes", "Writes proposed in the last 15 minutes.", by, now.recent_writes)
    runs = {(status,): count for status, count in now.runs.items()}
    yield _gauge("runs", "Open runs, and hand-offs that nobody has settled.", ["status"], runs)
    halts = {(controls.ALL_TOOLS,): 0} | {(tool,): 1 for tool in now.halts}
    yield _gauge("halted", "The kill switch; * is for all writes.", ["tool"], halts)
    for name, meaning, seconds in (
        ("oldest_approval", "How long the oldest request for approval has waited.", now.oldest_approval),
        ("most_overdue_run", "How long a run has waited for any worker.", now.most_overdue_run),
        ("oldest_notification", "The age of the oldest undelivered notification.", now.oldest_notification),
    ):
        yield GaugeMetricFamily(f"blastwall_{name}_seconds", meaning, value=seconds)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"blastwall_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family
