"""Timing steps and requests, for metrics and spans. With no observer, nothing is measured."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal


@dataclass
class Work:
    """Ids and codes only. Nothing that a person, a model or an outside system wrote belongs here."""

    kind: Literal["step", "request"]
    name: str
    """A step's kind, or a method and a route's template."""
    run_id: str | None = None
    step: int | None = None
    parent: str | None = None
    """The caller's `traceparent`."""
    outcome: str = ""
    """The next step's kind, a status code, or an exception's type."""
    failed: bool = False
    began_ns: int = 0
    seconds: float = 0


Observer = Callable[[Work], None]
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_observers: list[Observer] = []


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Tell `observer` of all the work that this process finishes during the block."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def traceparent(header: str | None) -> str | None:
    """The header if it is valid. W3C Trace Context says to ignore any other."""
    return header if header and _TRACEPARENT.fullmatch(header) else None


def is_observed() -> bool:
    return bool(_observers)


@contextmanager
def measured(work: Work) -> Iterator[Work]:
    if not _observers:
        yield work
        return
    work.began_ns, began = time.time_ns(), time.monotonic()
    try:
        yield work
    except BaseException as error:
        work.outcome, work.failed = type(error).__name__, isinstance(error, Exception)
        raise
    finally:
        work.seconds = time.monotonic() - began
        for observer in tuple(_observers):
            observer(work)
