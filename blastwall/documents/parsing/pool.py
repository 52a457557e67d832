"""Running a parser in a child process, under limits of memory and time.

Children are reused, since starting one costs far more than most files do. `multiprocessing` would run the
user's main script again in each, and its pools cannot kill one call alone.
"""

import asyncio
import atexit
import os
import pickle
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import psutil
import structlog

from blastwall.documents.files import Unreadable
from blastwall.documents.settings import ParsingSettings
from blastwall.documents.threads import in_background
from blastwall_client.errors import Unavailable

_T = TypeVar("_T")
_AT_ONCE = 4
_CHECK_SECONDS = 0.05
_MEGABYTE = 1_000_000
_MOST_IDLE_BYTES = 200 * _MEGABYTE  # A child that has grown past this is not kept.
# The parent's path comes last, so that a project's own `csv.py` cannot replace the library's.
_BOOT = "import sys; sys.path += sys.argv[1:]; from blastwall.documents.parsing.child import serve; serve()"
_log = structlog.get_logger()
_idle: deque["_Child"] = deque()


class ParserPool:
    def __init__(self, limits: ParsingSettings) -> None:
        self._limits = limits
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self, job: Callable[[], _T]) -> _T:
        """The result of `job`, which must be picklable, or InvalidInput. Cancelling kills the child."""
        async with self._slots:
            child = _take_idle() or _Child()
            try:
                kind, value = await self._supervise(child, job)
            except BaseException:
                child.kill()
                raise
            if kind in ("result", "refusal") and child.memory() < _MOST_IDLE_BYTES:
                _idle.append(child)
            else:
                child.kill()
        match kind:
            case "result":
                return cast(_T, value)
            case "refusal":
                raise value
            case "memory":
                raise self._out_of_memory()
        _log.error("parser_crashed", **value)
        raise Unreadable(f"its parser crashed ({value['error']}); it may be damaged", code="crashed")

    async def _supervise(self, child: "_Child", job: Callable[[], object]) -> tuple[str, Any]:
        seconds, memory = self._limits.timeout, self._limits.megabytes * _MEGABYTE
        deadline = time.monotonic() + seconds
        answer = asyncio.wrap_future(in_background(partial(child.call, job, seconds, memory)))
        try:
            while not (await asyncio.wait([answer], timeout=_CHECK_SECONDS))[0]:
                if child.memory() > memory:
                    raise self._out_of_memory()
                if time.monotonic() > deadline:
                    raise Unreadable(
                        f"reading it takes longer than the limit of {seconds:g} s; "
                        "split it, or raise knowledge.parsing.timeout",
                        code="too_slow",
                    )
            return answer.result()
        finally:
            answer.cancel()

    def _out_of_memory(self) -> Unreadable:
        return Unreadable(
            f"reading it takes more than the limit of {self._limits.megabytes:,} MB of memory; "
            "split it, or raise knowledge.parsing.megabytes",
            code="too_large",
        )


class _Child:
    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # A parser's warning may quote the file.
                env=os.environ
                | {"OPENBLAS_NUM_THREADS": "1"},  # openpyxl imports numpy, which reserves memory for each.
                start_new_session=True,  # Out of reach of the terminal's signals.
            )
        except OSError as error:
            raise Unavailable(f"no process can be started to read the file: {error.strerror}") from None

    def call(self, job: Callable[[], object], seconds: float, memory: int) -> tuple[str, Any]:
        """It blocks until the child answers or dies."""
        requests, answers = self.process.stdin, self.process.stdout
        assert requests
        assert answers
        try:
            pickle.dump((seconds, memory), requests)
            pickle.dump(job, requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            return cast(tuple[str, Any], pickle.load(answers))  # noqa: S301 (from our own child)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self.process.wait()
            return "fault", {"error": signal.strsignal(-status) if status < 0 else f"exit status {status}"}

    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss
        return 0

    def kill(self) -> None:
        self.process.kill()
        in_background(self.close)  # Freeing gigabytes takes a while, and `call` may still hold a pipe.

    def close(self) -> None:
        """Closes the pipes, at which an idle child exits, and waits for it."""
        with suppress(OSError), self.process:
            pass


def _take_idle() -> _Child | None:
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.close()
        return child
    return None


@atexit.register
def _end_idle() -> None:
    while child := _take_idle():
        child.process.kill()
        child.close()
