"""Sealing the record at intervals, and handing the checkpoints out."""

import time
from functools import partial

import httpx2
import structlog

from blastwall.domain.audit import Checkpoint, SigningKey
from blastwall.domain.requests import TracePaging
from blastwall.engine.engine import Engine
from blastwall.infra.keys import derive_key
from blastwall.ledger.audit import sealing
from blastwall.ledger.audit.signing import Signer
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.audit.rights import check_overseer
from blastwall_client.errors import NotFound
from blastwall_client.http import new_client
from blastwall_client.views import Page

_POSTED_AT_ONCE = 20
_TIMEOUT_SECONDS = 10
_log = structlog.get_logger()


def signer_of(engine: Engine) -> Signer:
    return Signer(derive_key(engine.settings.state_folder, sealing.KEY_PURPOSE))


async def seal_all(engine: Engine) -> None:
    work = partial(sealing.seal, signer=signer_of(engine))
    while (checkpoint := await engine.ledger.transact(work)) and not checkpoint.complete:
        pass


class Sealer:
    """A background job. Any number of workers may do it side by side."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._due = engine, time.monotonic()

    async def seal_due(self) -> bool:
        settings = self._engine.settings.audit
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + settings.seal_every
            await seal_all(self._engine)
            while settings.webhook and await self._post(settings.webhook):
                pass
        return False

    async def _post(self, url: str) -> bool:
        """Whether more may be unsent. One that was not taken goes again, in order, at the next interval."""
        transact = self._engine.ledger.transact
        if not (unsent := await transact(partial(sealing.unsent, limit=_POSTED_AT_ONCE))):
            return False
        body = "".join(f"{checkpoint.model_dump_json()}\n" for checkpoint in unsent)
        try:
            async with (
                new_client(httpx2.AsyncClient, timeout=_TIMEOUT_SECONDS) as http,
                http.stream(
                    "POST", url, content=body, headers={"Content-Type": "application/jsonl"}
                ) as answer,
            ):
                answer.raise_for_status()
        except httpx2.HTTPError as error:
            _log.warning("checkpoints_deferred", number=unsent[0].number, error=type(error).__name__)
            return False
        await transact(partial(sealing.mark_sent, numbers=[checkpoint.number for checkpoint in unsent]))
        return len(unsent) == _POSTED_AT_ONCE


def key(caller: Caller) -> SigningKey:
    return SigningKey(key=signer_of(caller.engine).key)


async def seal(caller: Caller) -> Checkpoint:
    """The newest checkpoint, once all that has been committed is sealed."""
    await caller.ledger.transact(partial(check_overseer, caller))
    await seal_all(caller.engine)
    if (newest := await caller.ledger.transact(sealing.latest)) is None:
        raise NotFound("there is no checkpoint, and no event waits for one")
    return newest


async def listed(caller: Caller, paging: TracePaging) -> Page[Checkpoint]:
    def find(tx: Transaction) -> Page[Checkpoint]:
        check_overseer(caller, tx)
        found = sealing.after(tx, paging.cursor, paging.limit)
        return Page(items=found, next=str(found[-1].number) if len(found) == paging.limit else None)

    return await caller.ledger.transact(find)
