"""What the outbox of notifications and that of agents' webhooks share: claim, deliver, and try again."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta
from typing import TypeVar

import httpx2

from blastwall.infra.backoff import pause_after
from blastwall.ledger import outbox
from blastwall_client.http import new_client

_Due = TypeVar("_Due")
_LONGEST_PAUSE_SECONDS = 600


async def deliver_all(
    claimed: Sequence[_Due], deliver: Callable[[httpx2.AsyncClient, _Due], Awaitable[None]]
) -> bool:
    """Whether more may be due."""
    if claimed:
        async with new_client(httpx2.AsyncClient) as http:
            await asyncio.gather(*(deliver(http, each) for each in claimed))
    return len(claimed) == outbox.CLAIMED_AT_ONCE


async def post(
    http: httpx2.AsyncClient, url: str, body: str, headers: Mapping[str, str], seconds: float
) -> None:
    """`seconds` bounds the whole request, so that a receiver which answers slowly cannot hold the outbox."""
    headers = {"Content-Type": "application/json", **headers}
    async with (
        asyncio.timeout(seconds),
        http.stream("POST", url, content=body, headers=headers, timeout=None) as answer,
    ):
        answer.raise_for_status()


def pause_before_retry(attempts: int) -> timedelta:
    return timedelta(seconds=pause_after(attempts, _LONGEST_PAUSE_SECONDS))
