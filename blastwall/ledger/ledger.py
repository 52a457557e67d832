"""The way into the ledger: run a function in a transaction."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import TypeVar

import structlog
from sqlalchemy import Connection

from blastwall.domain.errors import Unavailable
from blastwall.infra.database import Database
from blastwall.ledger.book import Book
from blastwall.ledger.copies import Copy, Situation
from blastwall.ledger.transaction import NotInMemory, Transaction
from blastwall.ledger.watch import Watch

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.5
_log = structlog.get_logger()


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.watch = Watch(database)
        self._kept: dict[str, Copy] = {}

    async def transact(self, work: Callable[[Transaction], _T]) -> _T:
        return self._committed(*await self.database.transact(partial(self._run, work)))

    def transact_blocking(self, work: Callable[[Transaction], _T]) -> _T:
        """For code that cannot await, such as a tool's."""
        return self._committed(*self.database.transact_blocking(partial(self._run, work)))

    async def read(self, work: Callable[[Transaction], _T]) -> _T:
        """For `work` that neither writes nor locks."""
        return self._committed(*await self.database.read(partial(self._run, work)))

    async def resume(self, run_id: str, work: Callable[[Transaction], _T]) -> _T:
        """`read`, to begin a step. Right after a change it goes on from that, in memory if it can."""
        left = None
        if copy := self._kept.get(run_id):
            left, copy.left = copy.left, None
        if left:
            with suppress(NotInMemory):
                return self._committed(*self._run(work, None, left))
        return self._committed(*await self.database.read(partial(self._run, work, resumed=left)))

    async def change(self, run_id: str, work: Callable[[Book], _T]) -> _T:
        """A transaction that holds the run's lock, so changes to one run happen one after another."""
        return await self.transact(lambda tx: work(Book.lock(tx, run_id)))

    async def insist(self, run_id: str, work: Callable[[Book], _T]) -> _T:
        """`change`, through any outage, for what only this process knows. `work` must bear a repeat."""
        while True:
            try:
                return await self.change(run_id, work)
            except Unavailable:
                await asyncio.sleep(_PAUSE_SECONDS)

    @contextmanager
    def keeping(self, run_id: str) -> Iterator[None]:
        """Keep a copy of the run between the transactions of the block."""
        self._kept[run_id] = Copy()
        try:
            yield
        finally:
            self._kept.pop(run_id, None)

    def _run(
        self,
        work: Callable[[Transaction], _T],
        connection: Connection | None,
        resumed: Situation | None = None,
    ) -> tuple[_T, Transaction]:
        tx = Transaction(connection, self._kept, resumed)
        result = work(tx)
        tx.flush()
        return result, tx

    def _committed(self, result: _T, tx: Transaction) -> _T:
        for run_id, copy in tx.worth_keeping.items():
            kept = self._kept.get(run_id)
            if kept and copy.run and not kept.is_newer_than(copy.run):
                # A closed run's contents may be erased, and no copy of them must outlive that.
                self._kept[run_id] = copy if copy.run.status.is_open else Copy()
        for event in tx.events:
            _log.info(event.kind, run_id=event.chain, step=event.step, tool=event.data.get("tool"))
        return result


@asynccontextmanager
async def open_ledger(database_url: str) -> AsyncIterator[Ledger]:
    """With its schema brought up to date."""
    database = Database(database_url)
    try:
        await database.migrate()
        yield Ledger(database)
    finally:
        database.close()
