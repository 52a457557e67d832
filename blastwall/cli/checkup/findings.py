"""What a check finds, and running one so that its failure stops no other."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

import httpx2

from blastwall.domain.redaction import redact
from blastwall.infra.logs import fault
from blastwall_client.errors import BlastwallError, Unavailable
from blastwall_client.http import new_client

PATIENCE_SECONDS = 10


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    message: str


Answer = str | tuple[Status, str]
"""Text alone means that all is well. A check fails by raising."""
Check = Callable[[], Answer | Awaitable[Answer]]


async def examine(subject: str, check: Check) -> Finding:
    try:
        answer = await asyncio.to_thread(check)
        answer = await answer if isinstance(answer, Awaitable) else answer
    except BlastwallError as error:
        answer = Status.FAILED, error.message
    except Exception as error:  # noqa: BLE001 (its message may quote a secret)
        answer = Status.FAILED, "the check broke off: {error} at {at}".format(**fault(error))
    status, message = (Status.OK, answer) if isinstance(answer, str) else answer
    return Finding(subject, status, redact(message))


def ask(method: str, url: str | httpx2.URL) -> httpx2.Response:
    """With no credential, following no redirect."""
    try:
        with new_client(httpx2.Client, timeout=PATIENCE_SECONDS) as client:
            return client.request(method, url)
    except httpx2.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise Unavailable(f"{httpx2.URL(url).netloc.decode()} cannot be reached: {cause}") from None


def reach(url: str) -> str:
    """Only the host's root is asked, since a path may do something, or be a secret."""
    root = httpx2.URL(url).copy_with(raw_path=b"/", userinfo=b"", fragment=None)
    host, status = root.netloc.decode(), ask("HEAD", root).status_code
    if status in (httpx2.codes.BAD_GATEWAY, httpx2.codes.SERVICE_UNAVAILABLE, httpx2.codes.GATEWAY_TIMEOUT):
        raise Unavailable(f"{host} answers HTTP {status}")
    return f"{host} answers"
