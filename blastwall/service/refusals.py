"""A person's attempt that was refused is part of the run's trace too."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from blastwall.domain.errors import BlastwallError, Forbidden
from blastwall.ledger.book import Book
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import Access
from blastwall.service.caller import Caller


def note(book: Book, action: ActionRow | None, actor: str, verb: str, error: BlastwallError) -> None:
    refusal = book.seal({"reasons": [{"code": error.code, "message": error.message}]})
    if action:
        book.note(action, "decision_refused", refusal, actor=actor, decision=verb)
    else:
        book.record("decision_refused", refusal, actor=actor, decision=verb)


@asynccontextmanager
async def traced(
    caller: Caller, verb: str, *, run: str | None = None, action: str | None = None
) -> AsyncIterator[None]:
    """Around a transaction that a missing right rolls back. It needs a run or an action to trace in."""

    def work(tx: Transaction) -> None:
        access = Access(caller, tx)
        subject = access.action(action) if action else None
        book = Book.lock(tx, subject.run_id if subject else access.run(str(run)).id)
        note(book, subject, caller.user.name, verb, refusal)

    try:
        yield
    except Forbidden as error:
        refusal = error
        if run or action:
            await caller.ledger.transact(work)
        raise
