"""Composing the long-running processes: `up`, `serve` and `worker`."""

import asyncio
import math
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from pathlib import Path

import structlog
import typer

from blastwall.api.server import listen
from blastwall.app import serve_app
from blastwall.cli.monitoring import monitored
from blastwall.cli.starting import STOP_SIGNALS, stoppable
from blastwall.infra.background import exit_if_stalled, running
from blastwall.infra.logs import configure_logs
from blastwall.infra.overlays import locating_errors
from blastwall.infra.settings import Settings, load_settings
from blastwall.local_stack import Endpoints, LocalStack, running_endpoints
from blastwall.policies.lint import lint
from blastwall.wiring import Project, connect
from blastwall.worker import working
from blastwall_client.errors import ConfigError, Unavailable
from blastwall_client.places import make_state_folder

_ECHO_SECONDS = 0.5  # A wrapper such as `timeout` passes one signal on twice.
_log = structlog.get_logger()


def up(host: str, port: int, stack: LocalStack | None, ready: Callable[[], Endpoints | None]) -> None:
    project = _load()
    with listen(host, port) as listener:
        asyncio.run(_run(project, ready(), listener, work=True, stack=stack))


def serve(host: str, port: int) -> None:
    with stoppable():
        project = _load()
        with listen(host, port) as listener:
            asyncio.run(_run(project, running_endpoints(project.settings.state_folder), listener, work=False))


def work() -> None:
    with stoppable():
        project = _load()
        asyncio.run(_run(project, running_endpoints(project.settings.state_folder), None, work=True))


def _load() -> Project:
    configure_logs()
    project = Project.load(load_settings(Path.cwd()))
    for problem in lint(project.policy, project.catalog, project.settings):
        _log.warning("policy_problem", line=problem.line, cause=problem.message)
    return project


def _servers(settings: Settings, local: Endpoints | None) -> tuple[str, str]:
    database = settings.database_url or (local and local.database_url)
    temporal = settings.temporal_address or (local and local.temporal_address)
    if not (database and temporal):
        raise ConfigError(
            "this needs existing servers: set [database] url and [temporal] address in blastwall.toml, or "
            "BLASTWALL_DATABASE_URL and BLASTWALL_TEMPORAL_ADDRESS. `blastwall up` starts its own"
        )
    return database, temporal


async def _run(
    project: Project,
    local: Endpoints | None,
    listener: socket.socket | None,
    *,
    work: bool,
    stack: LocalStack | None = None,
) -> None:
    async with AsyncExitStack() as parts:
        parts.enter_context(locating_errors(project.settings.overlay))
        stop = parts.enter_context(_StopSignals(stack))
        await parts.enter_async_context(running(exit_if_stalled(project.settings.limits.stall)))
        installation = await parts.enter_async_context(connect(project, *_servers(project.settings, local)))
        await parts.enter_async_context(monitored(installation))
        if stack:
            await parts.enter_async_context(running(_keep_alive(stack)))
        if work:
            await parts.enter_async_context(working(installation))
        if listener:
            await parts.enter_async_context(serve_app(installation, listener))
            url = parts.enter_context(_announced(project.settings, listener))
        stop.listen()
        typer.echo(f"Blastwall is ready at {url}" if listener else "The worker is ready.")
        if stack and local and local.temporal_ui_url:
            typer.echo(f"Temporal's web interface is at {local.temporal_ui_url}")
        await stop.asked.wait()
        installation.engine.stopping = True
        _log.info("stopping")


class _StopSignals(ExitStack):
    """From `listen` to the end of the block, a signal asks for a stop, and a second one ends the process."""

    def __init__(self, stack: LocalStack | None) -> None:
        super().__init__()
        self._stack, self._loop, self.asked = stack, asyncio.get_running_loop(), asyncio.Event()
        self._first_at: float | None = None

    def listen(self) -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                self.callback(signal.signal, number, signal.signal(number, self._handle))

    def _handle(self, number: int, _: object) -> None:
        if self._first_at is None:
            self._first_at = time.monotonic()
            self._loop.call_soon_threadsafe(self.asked.set)
        elif time.monotonic() - self._first_at > _ECHO_SECONDS:
            self._first_at = math.inf
            try:
                if self._stack:
                    self._stack.close()
            finally:  # Unwinding would wait for the very writes that it is to leave.
                os._exit(128 + number)


@contextmanager
def _announced(settings: Settings, listener: socket.socket) -> Iterator[str]:
    """Leave the address where commands in the project's folder look for it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # noqa: S104 (a name, not a binding)
    url, path = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", settings.url_file
    with suppress(OSError):  # A deployed project's folder may be read-only.
        make_state_folder(path.parent)
        path.write_text(url)
    try:
        yield url
    finally:
        with suppress(OSError):
            if path.read_text() == url:
                path.unlink()


async def _keep_alive(stack: LocalStack) -> None:
    while True:
        await asyncio.sleep(1)
        try:
            for name in await asyncio.to_thread(stack.revive):
                _log.warning("server_restarted", server=name)
        except Unavailable as error:
            _log.error("server_down", cause=error.message)
