"""Faults between Blastwall and a write tool. The tool's own code runs, against its real receiver."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

from blastwall.domain.values import JsonObject
from blastwall.tools import Context, Write
from blastwall.tools.definitions import WriteTool

Call = Callable[[], Awaitable[Any]]
"""Runs the tool's own method, with the arguments that Blastwall gave."""


@contextmanager
def intercept(tool: WriteTool, method: str, around: Callable[[Call], Awaitable[Any]]) -> Iterator[None]:
    original = getattr(tool.model, method)

    async def replacement(*args: Any) -> Any:
        return await around(partial(_call, tool, original, *args))

    with patch.object(tool.model, method, replacement):
        yield


@contextmanager
def losing_first_reply(tool: WriteTool, method: str) -> Iterator[None]:
    lost = False

    async def around(call: Call) -> Any:
        nonlocal lost
        answer = await call()
        if lost:
            return answer
        lost = True
        raise ConnectionError("the conformance suite lost the reply")

    with intercept(tool, method, around):
        yield


class Overheard(ExitStack):
    """Notes what `current` is given after a write, so that the tool can then be called directly."""

    def __init__(self, tool: WriteTool) -> None:
        super().__init__()
        self._tool, original = tool, tool.model.current

        async def current(write: Write, ctx: Context, receipt: JsonObject) -> Any:
            self.write, self.ctx, self.receipt, self._loop = write, ctx, receipt, asyncio.get_running_loop()
            return await _call(tool, original, write, ctx, receipt)

        self.enter_context(patch.object(tool.model, "current", current))

    def call(self, method: str, **context: Any) -> Any:
        """On the loop that Blastwall called it from, with these changes to its context."""
        given = self.write, replace(self.ctx, **context), dict(self.receipt)
        calling = _call(self._tool, getattr(self._tool.model, method), *given)
        return asyncio.run_coroutine_threadsafe(calling, self._loop).result()


class LateCommit(ExitStack):
    """The first `apply` times out, and lands at the worst moment that the tool's declaration allows.

    That is after a second attempt if it honours keys, else just after a look-up has missed it, else once
    Blastwall has given up.
    """

    def __init__(self, tool: WriteTool) -> None:
        super().__init__()
        self._held: list[Call] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        self.callback(self._land_at_last)
        self.enter_context(intercept(tool, "apply", self._apply))
        if tool.has("find") and not tool.options.honours_key:
            self.enter_context(intercept(tool, "find", self._then_land))

    async def _apply(self, call: Call) -> Any:
        if self._loop:
            return await self._then_land(call)
        self._loop = asyncio.get_running_loop()
        self._held.append(call)
        raise TimeoutError("the conformance suite holds the request back")

    async def _then_land(self, call: Call) -> Any:
        answer = await call()
        await self._land()
        return answer

    async def _land(self) -> None:
        if self._held:
            with suppress(Exception):  # Nobody is waiting for this answer any more.
                await self._held.pop()()

    def _land_at_last(self) -> None:
        if self._loop:
            asyncio.run_coroutine_threadsafe(self._land(), self._loop).result()


async def _call(tool: WriteTool, method: Callable[..., Any], *args: Any) -> Any:
    invocation = tool.runner.start(partial(method, *args), is_async=inspect.iscoroutinefunction(method))
    return await invocation.result(tool.options.timeout)
