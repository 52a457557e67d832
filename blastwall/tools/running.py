"""Running a tool's code, which may be async or plain, may hang or block, and may raise anything.

None of it runs on the worker's event loop, so it cannot stall the kill switch, the API or other runs.
"""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import Any

from blastwall.domain.redaction import redact
from blastwall.domain.values import shorten, well_formed
from blastwall.tools.signals import RetryLater
from blastwall_client.errors import BlastwallError

MOST_HUNG_CALLS = 100
_QUICK_SECONDS = 1.0
_BLOCKED_SECONDS = 1.0
_MESSAGE_CHARS = 1_000


class Runner:
    """Starts the calls of one tool, and knows how they have fared."""

    def __init__(self, *, never_blocks: bool = False) -> None:
        """Async code that `never_blocks` is Blastwall's own, and runs on its caller's event loop."""
        self._never_blocks = never_blocks
        self._running: set[Invocation] = set()
        self._was_quick = False

    @property
    def is_quick(self) -> bool:
        """Whether its last call answered at once, and none is overdue."""
        since = time.monotonic() - _QUICK_SECONDS
        return self._was_quick and all(call.began > since for call in tuple(self._running))

    def start(self, call: Callable[[], Any], *, is_async: bool) -> "Invocation":
        # A thread cannot be stopped, so only this bounds how many a tool keeps.
        if (hung := sum(call.is_abandoned for call in tuple(self._running))) >= MOST_HUNG_CALLS:
            raise RetryLater(f"{hung} earlier calls of this tool have never returned.")
        invocation = Invocation(call, is_async=is_async, on_callers_loop=self._never_blocks)
        self._running.add(invocation)
        invocation.answer.add_done_callback(lambda _: self._note_end(invocation))
        return invocation

    def _note_end(self, invocation: "Invocation") -> None:
        self._running.discard(invocation)
        self._was_quick = time.monotonic() - invocation.began < _QUICK_SECONDS and not invocation.is_abandoned


class Invocation:
    """One call in progress. Code that cannot be cancelled may still put its `answer` after its time."""

    def __init__(self, call: Callable[[], Any], *, is_async: bool, on_callers_loop: bool) -> None:
        self.answer: Future[Any] = Future()
        self.answer.set_running_or_notify_cancel()
        self.began, self.is_abandoned = time.monotonic(), False
        self._context, self._callers_loop = copy_context(), asyncio.get_running_loop()
        self._on_callers_loop = on_callers_loop
        self._task: asyncio.Task[Any] | None = None
        self._taken = threading.Lock()
        self._rescue: asyncio.TimerHandle | None = None
        if is_async:
            self._schedule(call)
        else:
            self._in_thread(lambda: self._call_plain(call))

    async def result(self, seconds: float | None) -> Any:
        """Its result, its exception, or TimeoutError."""
        waiting = asyncio.wrap_future(self.answer)
        try:
            await asyncio.wait([waiting], timeout=seconds)
        finally:
            waiting.cancel()
            if self._rescue:
                self._rescue.cancel()
            if not self.answer.done():
                self._abandon()
        if (self.is_abandoned and not self.answer.done()) or isinstance(self.answer.exception(), _Abandoned):
            raise TimeoutError(f"no answer within {seconds:.3g} s" if seconds else "no answer")
        return self.answer.result()

    def _abandon(self) -> None:
        self.is_abandoned = True
        if task := self._task:
            with suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _call_plain(self, call: Callable[[], Any]) -> None:
        try:
            result = call()
        except BaseException as error:  # noqa: BLE001 (it is raised again in the caller)
            self._fail(error)
            return
        if inspect.isawaitable(result):
            self._callers_loop.call_soon_threadsafe(self._schedule, lambda: result)
        else:
            self.answer.set_result(result)

    def _schedule(self, call: Callable[[], Awaitable[Any]]) -> None:
        def on_this_loop() -> None:
            if self._taken.acquire(blocking=False):
                self._task = asyncio.create_task(self._call_async(call))

        def on_a_loop_of_its_own() -> None:
            if self._taken.acquire(blocking=False):
                self._in_thread(lambda: asyncio.run(self._call_async(call)))

        if self._on_callers_loop:
            on_this_loop()
            return
        _shared_loop().call_soon_threadsafe(on_this_loop, context=self._context)
        # If it has not begun by then, another tool is blocking the shared loop.
        self._rescue = self._callers_loop.call_later(_BLOCKED_SECONDS, on_a_loop_of_its_own)

    async def _call_async(self, call: Callable[[], Awaitable[Any]]) -> None:
        self._task = asyncio.current_task()
        try:
            if self.is_abandoned:  # Its deadline has passed, so a write must not begin now.
                raise _Abandoned
            self.answer.set_result(await call())
        except BaseException as error:  # noqa: BLE001 (it is raised again in the caller)
            self._fail(_Abandoned() if self.is_abandoned else error)

    def _fail(self, error: BaseException) -> None:
        """Anything like KeyboardInterrupt would end the worker if it were raised there as it is."""
        is_ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
        self.answer.set_exception(
            error if is_ordinary else RuntimeError(f"the tool raised {type(error).__name__}")
        )

    def _in_thread(self, work: Callable[[], None]) -> None:
        """A daemon thread, as a call that hangs would otherwise block the exit."""
        threading.Thread(target=self._context.copy().run, args=(work,), name="tool", daemon=True).start()


class _Abandoned(Exception):
    pass


def explain(error: BaseException) -> str:
    """For the trace and the planner. It may quote a payload, so it never goes to the logs or to Temporal."""
    text = error.message if isinstance(error, BlastwallError) else f"{type(error).__name__}: {error}"
    return shorten(redact(well_formed(text.removesuffix(": "))), _MESSAGE_CHARS)


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    """One for all async tools, so that they can share a client or a pool of connections."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            with suppress(BaseException):  # From a task that a tool has started.
                loop.run_forever()

    threading.Thread(target=run, name="tools", daemon=True).start()
    return loop
