"""The way into the ledger: run a function in a transaction."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

import structlog
from sqlalchemy import Connection

from blastwall.infra.database import Database
from blastwall.infra.settings import Settings
from blastwall.ledger.controls import check_env
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.transaction import Transaction
from blastwall.ledger.watch import Watch
from blastwall_client.errors import Unavailable

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.5
_log = structlog.get_logger()


class Ledger:
    def __init__(self, database: Database, pseudonym_key: bytes | None = None) -> None:
        """Whatever gates a write or erases needs the key."""
        self.database, self._pseudonym_key = database, pseudonym_key
        self.watch = Watch(database)

    async def transact(self, work: Callable[[Transaction], _T]) -> _T:
        return _logged(*await self.database.transact(partial(_run, work, self._pseudonym_key)))

    def transact_blocking(self, work: Callable[[Transaction], _T]) -> _T:
        """For code that cannot await, such as a tool's."""
        return _logged(*self.database.transact_blocking(partial(_run, work, self._pseudonym_key)))

    async def read(self, work: Callable[[Transaction], _T]) -> _T:
        """For `work` that neither writes nor locks."""
        return _logged(*await self.database.read(partial(_run, work, self._pseudonym_key)))

    async def change(self, run_id: str, work: Callable[[LockedRun], _T]) -> _T:
        """A transaction that holds the run's lock, so changes to one run happen one after another."""
        return await self.transact(lambda tx: work(LockedRun.lock(tx, run_id)))

    async def commit_with_retry(self, run_id: str, work: Callable[[LockedRun], _T]) -> _T:
        """Like `change`, but retried through an outage, so no result is lost. `work` may run twice."""
        while True:
            try:
                return await self.change(run_id, work)
            except Unavailable:
                await asyncio.sleep(_PAUSE_SECONDS)


@asynccontextmanager
async def open_ledger(
    database_url: str,
    pseudonym_key: bytes | None = None,
    *,
    settings: Settings | None = None,
    long_running: bool = False,
) -> AsyncIterator[Ledger]:
    """With its schema brought up to date. With settings, another environment's ledger is left untouched."""
    database = Database(database_url)
    try:
        await asyncio.to_thread(database.check_pooler, reserve=long_running)
        if settings:
            await database.transact(lambda connection: check_env(Transaction(connection, None), settings.env))
        await database.migrate()
        yield Ledger(database, pseudonym_key)
    finally:
        database.close()


def _run(
    work: Callable[[Transaction], _T], key: bytes | None, connection: Connection
) -> tuple[_T, Transaction]:
    tx = Transaction(connection, key)
    result = work(tx)
    tx.flush()
    return result, tx


def _logged(result: _T, tx: Transaction) -> _T:
    for event in tx.events:
        _log.info(event.kind, run_id=event.chain, step=event.step, tool=event.data.get("tool"))
    return result
