"""The background work of a library. Any number of processes may do it side by side."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from blastwall.documents.index import changes
from blastwall.documents.parts import Parts
from blastwall.documents.store import removal, staging, versions
from blastwall.infra.logs import fault
from blastwall_client.errors import NotFound, Unavailable

POLL_SECONDS = 1.0
"""How soon the work of other processes is noticed. A search does not wait for this."""
TIDY_SECONDS = 5.0
PURGE_SECONDS = 600.0
LONGEST_PAUSE_SECONDS = 15.0

_log = structlog.get_logger()


class Maintenance:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._work_came = asyncio.Event()
        self._tidied = time.monotonic()

    def wake(self) -> None:
        self._work_came.set()

    async def run(self) -> None:
        """Three loops, so that keywords never wait for a model, nor either for a purge."""
        async with asyncio.TaskGroup() as loops:
            loops.create_task(_repeat("index", self._follow, POLL_SECONDS))
            loops.create_task(_repeat("purge", self.purge, PURGE_SECONDS))
            if self._parts.settings.embeddings:
                loops.create_task(_repeat("vectors", self.fill, POLL_SECONDS, self._work_came))

    async def fill(self) -> None:
        while await self._parts.filler.fill():
            pass

    async def sync(self) -> bool:
        """Bring this process's index level. False if there is none, since nothing was ever ingested."""
        head = await self._parts.database.transact(partial(changes.read_head, self._parts.model_key))
        if head is not None:
            await (await self._parts.follower()).catch_up(head)
        return head is not None

    async def purge(self) -> None:
        transact = self._parts.database.transact
        await transact(staging.purge)
        await transact(versions.purge)
        for collection in await transact(removal.with_expired_uploads):
            with suppress(NotFound):  # Another process was first.
                await transact(partial(removal.purge_uploads, collection))
        await transact(changes.forget_deletions)
        await transact(self._parts.filler.purge)

    async def _follow(self) -> None:
        if await self.sync() and time.monotonic() - self._tidied > TIDY_SECONDS:
            await (await self._parts.follower()).tidy()
            self._tidied = time.monotonic()


async def _repeat(
    job: str, step: Callable[[], Awaitable[None]], seconds: float, wake: asyncio.Event | None = None
) -> None:
    wake = wake or asyncio.Event()
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(Exception),
        wait=wait_exponential(POLL_SECONDS, LONGEST_PAUSE_SECONDS),
        before_sleep=partial(_log_first_failure, job),
    )
    while True:
        wake.clear()
        await retrying(step)
        if retrying.statistics["attempt_number"] > 1:
            _log.info("knowledge_job_recovered", job=job)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await wake.wait()


def _log_first_failure(job: str, state: RetryCallState) -> None:
    if state.attempt_number == 1 and state.outcome and (error := state.outcome.exception()):
        cause = {"cause": error.message} if isinstance(error, Unavailable) else fault(error)
        _log.warning("knowledge_job_failed", job=job, **cause)
