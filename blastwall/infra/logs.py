"""Logging. A line carries ids and codes; payloads, results and secrets belong in the ledger or nowhere."""

import logging
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import structlog

from blastwall_client.errors import ConfigError


class _Stderr:
    """A closed pipe or a full disk loses the line. Raising would end the loop or the write that logged it."""

    def msg(self, line: str) -> None:
        with suppress(OSError, ValueError):
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()

    debug = info = warning = error = critical = msg


def configure_logs(default_level: int = logging.INFO) -> None:
    """JSON lines on stderr, or readable ones on a terminal. BLASTWALL_LOG sets the level."""
    name = os.environ.get("BLASTWALL_LOG")
    level = logging.getLevelNamesMapping().get(name.upper()) if name else default_level
    if level is None:
        raise ConfigError(f"BLASTWALL_LOG is debug, info, warning or error, not {name!r}")
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # `step_retried` says the same, as JSON.
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )


def fault(error: BaseException) -> dict[str, str]:
    """An exception's type and where it was raised. Its message is left out: it may quote a payload."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    places = (f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return {"error": type(error).__name__, "at": " < ".join(places)}
