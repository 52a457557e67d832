"""The application, and the server that runs it."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from blastwall.api import audit, documents, evals, health, hooks, people, routes
from blastwall.api.description import DescribedApp
from blastwall.api.intake import Intake
from blastwall.api.measuring import Measuring
from blastwall.api.problems import answer_with_problems
from blastwall.api.slashes import KeepSlashes
from blastwall.service.triggers.webhooks import Webhooks
from blastwall.wiring import Installation
from blastwall_client.errors import Unavailable

_STOP_SECONDS = 5


def routed_app() -> FastAPI:
    """The routes alone, which is enough for their OpenAPI document."""
    # The interactive pages load their scripts from a CDN, so only the OpenAPI document is served.
    app = DescribedApp(title="Blastwall", version=version("blastwall"), docs_url=None, redoc_url=None)
    for module in (routes, documents, people, audit, evals, health):
        app.include_router(module.router)
    app.include_router(hooks.router, responses=routes.router.responses)
    return app


def create_app(installation: Installation) -> FastAPI:
    app = routed_app()
    app.state.installation = installation
    app.state.webhooks = Webhooks(installation.engine, installation.starter)
    app.add_middleware(KeepSlashes)
    app.add_middleware(Intake)
    app.add_middleware(Measuring)
    answer_with_problems(app)
    return app


def listen(host: str, port: int, setting: str = "--port") -> socket.socket:
    """Taken before anything else starts, so that a port in use is reported at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        hint = (
            f". If that is not Blastwall, give another {setting}" if error.errno == errno.EADDRINUSE else ""
        )
        raise Unavailable(f"cannot listen on {host}:{port}: {cause}{hint}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Inherited by each connection.
    return listener


@asynccontextmanager
async def serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process decides when to stop, since the worker must stop too."""
        yield
