"""Background jobs. A process never goes on without one: it exits, so that its supervisor starts another."""

import asyncio
import faulthandler
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NoReturn

import structlog

from blastwall.infra.logs import fault
from blastwall_client.errors import Unavailable

_STDERR = 2
_log = structlog.get_logger()


@asynccontextmanager
async def running(job: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run a job for the length of the block. If the job dies, the block is cancelled and raises Unavailable.

    A TaskGroup would do nearly the same, but wraps the block's own errors, and overlooks a cancelled job.
    """
    name = getattr(job, "__qualname__", "")
    owner, task = asyncio.current_task(), asyncio.create_task(job)
    assert owner is not None
    deaths: list[str] = []

    def on_end(_: object) -> None:
        if error := asyncio.CancelledError() if task.cancelled() else task.exception():
            _log.error("background_job_died", job=name, **fault(error))
            deaths.append(type(error).__name__)
            owner.cancel()

    task.add_done_callback(on_end)
    try:
        yield
    except asyncio.CancelledError:
        if not deaths:
            raise
    finally:
        task.remove_done_callback(on_end)
        task.cancel()
        await asyncio.wait([task])
    if deaths:
        owner.uncancel()
        raise Unavailable(f"the background job {name} has died of {deaths[0]}. The log says where.")


async def exit_if_stalled(seconds: float) -> NoReturn:
    """End the process with status 1, and print each thread's stack, if the event loop stands still.

    The timer is faulthandler's, which also fires while native code keeps the interpreter's lock.
    """
    try:
        while True:
            faulthandler.dump_traceback_later(seconds, file=_STDERR, exit=True)
            await asyncio.sleep(seconds / 20)
    finally:
        faulthandler.cancel_dump_traceback_later()
