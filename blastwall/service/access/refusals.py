"""A person's attempt that was refused is part of the run's trace too."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall_client.errors import BlastwallError, Forbidden


def note(locked: LockedRun, action: ActionRow | None, actor: str, verb: str, error: BlastwallError) -> None:
    refusal = locked.store_content({"reasons": [{"code": error.code, "message": error.message}]})
    if action:
        locked.note(action, "decision_refused", refusal, actor=actor, decision=verb)
    else:
        locked.record("decision_refused", refusal, actor=actor, decision=verb)


@asynccontextmanager
async def traced(
    caller: Caller, verb: str, *, run: str | None = None, action: str | None = None
) -> AsyncIterator[None]:
    """Record a refusal in the trace of a run or action, after its transaction has rolled back."""

    def work(tx: Transaction) -> None:
        access = Access(caller, tx)
        subject = access.action(action) if action else None
        locked = LockedRun.lock(tx, subject.run_id if subject else access.run(str(run)).id)
        note(locked, subject, caller.user.name, verb, refusal)

    try:
        yield
    except Forbidden as error:
        refusal = error
        if run or action:
            await caller.ledger.transact(work)
        raise
