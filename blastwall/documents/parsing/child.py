"""The child process: it takes pickled calls on stdin, one at a time, and answers on stdout."""

import math
import os
import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path

from blastwall.infra.logs import fault
from blastwall_client.errors import InvalidInput

# The parent enforces the limits. These wider ones hold if it is dead, or looks too late.
_SPARE_SECONDS = 10
_SPARE_BYTES = 1_000_000_000


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get between the answers.
    for stop in (signal.SIGINT, signal.SIGTERM):  # Meant for the parent. It must not look like a crash.
        signal.signal(stop, signal.SIG_IGN)
    with suppress(OSError):  # If the machine runs out of memory, Linux then kills this and not the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")
    while True:  # EOFError ends it when the parent has gone.
        _set_backstops(*pickle.load(sys.stdin.buffer))  # noqa: S301 (from the parent)
        pickle.dump(_answer(), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        if sys.platform != "win32":
            signal.alarm(0)


def _answer() -> tuple[str, object]:
    try:
        return "result", pickle.load(sys.stdin.buffer)()  # noqa: S301 (from the parent)
    except InvalidInput as error:
        return "refusal", error
    except MemoryError:
        return "memory", None
    except Exception as error:  # noqa: BLE001 (the parent logs it)
        return "fault", fault(error)


def _set_backstops(seconds: float, memory: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    signal.alarm(math.ceil(seconds) + _SPARE_SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold the file.
    with suppress(ValueError, OSError):  # The system's own limit is lower.
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (memory + _SPARE_BYTES, hard))
