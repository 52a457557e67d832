"""Connections to one server. A command is kept running between calls, once for each credential."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import Context
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from blastwall.connectors.mcp.settings import ServerSettings
from blastwall.domain import limits
from blastwall.domain.values import fingerprint
from blastwall_client.http import new_client

_IDLE_SECONDS = 300
_TIMEOUT = httpx2.Timeout(limits.CALL_SECONDS, connect=10)  # The tool's own timeout fires first.


class Link:
    """A task of its own holds the connection, as the library must close it in the task that opened it."""

    def __init__(self, settings: ServerSettings, passed: dict[str, str], folder: Path, *, loud: bool) -> None:
        self.last_answer: httpx2.Response | None = None
        """To a POST. The library does not pass a status on."""
        self.reusable = settings.command is not None
        self._settings, self._passed, self._folder, self._loud = settings, passed, folder, loud
        self._users = 0
        self._timer: asyncio.TimerHandle | None = None
        self._closing = asyncio.Event()
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._hold(), context=Context())

    async def client(self) -> Client:
        either: list[asyncio.Future[Any]] = [self._client, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self.task.done():
            raise ConnectionError("it has stopped" if self.task.cancelled() else self.task.result())
        return self._client.result()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        if self._timer:
            self._timer.cancel()
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                seconds = _IDLE_SECONDS if self.reusable else 0
                self._timer = asyncio.get_running_loop().call_later(seconds, self._close)

    def _close(self) -> None:
        self.reusable = False
        self._closing.set()
        if not self._client.done():
            self.task.cancel()

    async def _hold(self) -> str:
        """Returns why the connection has ended."""
        try:
            async with self._connected() as client:
                self._client.set_result(client)
                await self._closing.wait()
        except Exception as error:  # noqa: BLE001 (the users of the link are told)
            return cause_of(error)
        finally:
            self.reusable = False
        return "the connection was closed"

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        async with AsyncExitStack() as stack:
            if command := self._settings.command:
                # What a server prints may quote a payload or a credential, so it stays out of the logs.
                log = sys.stderr if self._loud else stack.enter_context(Path(os.devnull).open("w"))  # noqa: ASYNC230, SIM115
                process = StdioServerParameters(
                    command=command[0], args=command[1:], env=self._passed, cwd=self._folder
                )
                transport = stdio_client(process, log)
            else:
                http = new_client(
                    httpx2.AsyncClient,
                    headers=self._passed,
                    timeout=_TIMEOUT,
                    event_hooks={"response": [self._note]},
                )
                transport = streamable_http_client(
                    str(self._settings.url),
                    http_client=await stack.enter_async_context(http),
                    # Room for a result that comes as both text and structured content.
                    max_sse_event_size=3 * limits.RESULT_BYTES,
                    keep_open_on_network_error=True,
                )
            # A write has happened, whether or not its answer fits the server's own schema.
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _note(self, answer: httpx2.Response) -> None:
        if answer.request.method == "POST":
            self.last_answer = answer


class Links:
    def __init__(self, settings: ServerSettings, folder: Path, *, loud: bool = False) -> None:
        """With `loud`, a command's stderr is this process's."""
        self._settings, self._folder, self._loud = settings, folder, loud
        self._open: dict[Link, tuple[asyncio.AbstractEventLoop, str]] = {}

    def get(self, passed: dict[str, str]) -> Link:
        whose = asyncio.get_running_loop(), fingerprint(passed)
        link = next((link for link, owner in self._open.items() if owner == whose and link.reusable), None)
        if link is None:
            link = new = Link(self._settings, passed, self._folder, loud=self._loud)
            self._open[new] = whose
            new.task.add_done_callback(lambda _: self._open.pop(new))
        return link


def cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
