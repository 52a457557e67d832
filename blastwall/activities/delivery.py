"""The write protocol: commit the intent, send, fence late attempts, reconcile, and admit doubt.

A write and an undo both go through here. Each has a `Delivery` that says what to call and how to record it:
`write_delivery.py` has a write's, and `compensations/undo_delivery.py` an undo's.
"""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Generic, TypeVar

from blastwall.domain import limits
from blastwall.domain.attempts import Attempts
from blastwall.domain.steps import NextStep
from blastwall.domain.values import JsonObject
from blastwall.engine.context import StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.next_step import next_step
from blastwall.ledger.locked_run import LockedRun
from blastwall.policies import resending
from blastwall.policies.resending import MOST_ATTEMPTS, GiveUp, LookAgain, Miss, pause_after
from blastwall.tools import Conflict, Refused, RetryLater
from blastwall.tools.definitions import WriteTool
from blastwall.tools.running import Invocation, explain
from blastwall_client.verdicts import Notice

_Row = TypeVar("_Row", bound=Attempts)
_SILENT = Notice(code="in_doubt", message="The attempt's worker never reported.")


@dataclass(frozen=True)
class Found:
    """The request has landed."""

    answer: object = None


class Delivery(ABC, Generic[_Row]):
    """One request to a receiver. `changes` are columns of its row."""

    run_id: str
    tool: WriteTool

    @abstractmethod
    def call(self) -> Invocation: ...

    @abstractmethod
    async def look_up(self) -> Found | Miss:
        """Look in the receiver for an earlier attempt."""

    @abstractmethod
    async def outcome_of(self, answer: object, *, late: bool) -> JsonObject:
        """What to store of a request that has landed."""

    @abstractmethod
    def row(self, locked: LockedRun) -> _Row: ...

    @abstractmethod
    def update(self, locked: LockedRun, row: _Row, **changes: Any) -> _Row: ...

    @abstractmethod
    def record_intent(self, locked: LockedRun, row: _Row, **changes: Any) -> _Row: ...

    @abstractmethod
    def record_done(self, locked: LockedRun, row: _Row, outcome: JsonObject) -> None:
        """It counts whichever attempt reports it, however late, as it is a fact about the receiver."""

    @abstractmethod
    def record_deferred(self, locked: LockedRun, row: _Row, why: Notice, **changes: Any) -> None:
        """Certainly not done so far. It goes through its checks again."""

    def record_outage(self, locked: LockedRun, row: _Row, why: Notice, seconds: float | None) -> bool:
        """Certainly not taken. True if it waits for the receiver, which then costs it no attempt."""
        return False

    @abstractmethod
    def record_failed(self, locked: LockedRun, row: _Row, why: Notice, **changes: Any) -> None:
        """Certainly not done, for good."""

    @abstractmethod
    def record_doubt(self, locked: LockedRun, row: _Row, why: Notice, **changes: Any) -> _Row: ...

    @abstractmethod
    def record_unknown(self, locked: LockedRun, row: _Row, why: str) -> None:
        """The doubt cannot be settled, so it goes to a person."""

    @abstractmethod
    def record_late_error(self, locked: LockedRun, row: _Row, why: Notice) -> None: ...


@dataclass(frozen=True)
class Attempt(Generic[_Row]):
    """One try at sending a request, whose intent is committed."""

    delivery: Delivery[_Row]
    row: _Row
    deadline: float
    """On this process's monotonic clock, and no later than the deadline in the ledger."""

    @classmethod
    def begin(cls, locked: LockedRun, delivery: Delivery[_Row], row: _Row, token: str) -> "Attempt[_Row]":
        """Commit the intent."""
        options = delivery.tool.options
        deadline = locked.now + timedelta(seconds=options.timeout)
        row = delivery.record_intent(
            locked,
            row,
            attempts=row.attempts + 1,
            attempt=token,
            not_before=None,
            deadline=deadline,
            lands_by=deadline + timedelta(seconds=options.settle or 0),
            sent_at=row.sent_at or locked.now,
        )
        return cls.of(locked, delivery, row)

    @classmethod
    def of(cls, locked: LockedRun, delivery: Delivery[_Row], row: _Row) -> "Attempt[_Row]":
        """The attempt of a committed intent, also where the commit's acknowledgement was lost."""
        return cls(
            delivery, row, locked.tx.began + ((row.deadline or locked.now) - locked.now).total_seconds()
        )


def new_token() -> str:
    return secrets.token_hex(8)


async def commit_and_deliver(
    engine: Engine, run_id: str, commit: Callable[[LockedRun], Attempt[_Row] | NextStep]
) -> NextStep:
    """Make the attempt whose intent `commit` records, if it records one. No cancellation parts the two."""

    async def work() -> NextStep:
        attempt = await engine.ledger.commit_with_retry(run_id, commit)
        return await deliver(engine, attempt) if isinstance(attempt, Attempt) else attempt

    return await engine.shielded(work())


async def deliver(engine: Engine, attempt: Attempt[Any]) -> NextStep:
    """Call the tool once, and record its answer or its error."""
    delivery, call = attempt.delivery, None
    try:
        left = attempt.deadline - time.monotonic()
        if left <= 0:  # This process stalled after the intent, so another worker may have settled the write.
            raise RetryLater("The attempt's time was up before it began.")
        call = delivery.call()
        answer = await call.result(left)
    except Exception as error:  # noqa: BLE001 (whatever it is, the request may have been done)
        following = await engine.ledger.commit_with_retry(
            delivery.run_id, partial(_record_error, attempt, error)
        )
        if call and isinstance(error, TimeoutError):
            engine.in_background(_take_late_answer(engine, delivery, call))
        return following
    return await _take_answer(engine, delivery, answer, late=attempt.row.doubtful)


async def reconcile(engine: Engine, delivery: Delivery[_Row], row: _Row) -> NextStep:
    """After "may have been done": find the request, send it again where that is safe, or give up."""
    seen = await delivery.look_up()
    if isinstance(seen, Found):
        return await engine.shielded(_take_answer(engine, delivery, seen.answer, late=True))
    if engine.stopping:
        raise StepSuperseded
    decide = partial(_decide, delivery, row, seen, new_token())
    return await commit_and_deliver(engine, delivery.run_id, decide)


async def _take_answer(engine: Engine, delivery: Delivery[Any], answer: object, *, late: bool) -> NextStep:
    outcome = await delivery.outcome_of(answer, late=late)

    def record(locked: LockedRun) -> NextStep:
        delivery.record_done(locked, delivery.row(locked), outcome)
        return next_step(locked)

    return await engine.ledger.commit_with_retry(delivery.run_id, record)


async def _take_late_answer(engine: Engine, delivery: Delivery[Any], call: Invocation) -> None:
    try:
        answer = await call.result(None)
    except Exception:  # noqa: BLE001 (the attempt is in doubt already, and an error adds nothing)
        return
    await _take_answer(engine, delivery, answer, late=True)


def _record_error(attempt: Attempt[Any], error: Exception, locked: LockedRun) -> NextStep:
    delivery, row = attempt.delivery, attempt.delivery.row(locked)
    certain = isinstance(error, Refused | RetryLater | Conflict)
    why = Notice(code=getattr(error, "code", "") if certain else "in_doubt", message=explain(error))
    pause = 0 if isinstance(error, Conflict) else pause_after(row.attempts, error)
    hopeless = isinstance(error, Refused) or pause > limits.WAIT_SECONDS
    again = locked.now + timedelta(seconds=0 if hopeless else pause)
    if row.attempt != attempt.row.attempt:
        # Another attempt has taken over, so this answer is only recorded and changes no state.
        delivery.record_late_error(locked, row, why)
    elif row.doubtful or not certain:
        # What this attempt was told says nothing of an earlier one, so a refusal cannot clear the doubt.
        not_before = again if delivery.tool.options.honours_key else None
        refused = hopeless or isinstance(error, Conflict)
        delivery.record_doubt(
            locked, row, why, attempt=None, doubtful=True, refused=refused, not_before=not_before
        )
    elif isinstance(error, RetryLater) and delivery.record_outage(locked, row, why, error.seconds):
        pass
    elif hopeless or row.attempts >= MOST_ATTEMPTS:
        delivery.record_failed(locked, row, why, attempt=None, sent_at=None, lands_by=None)
    else:
        delivery.record_deferred(locked, row, why, attempt=None, sent_at=None, not_before=again)
    return next_step(locked)


def _decide(
    delivery: Delivery[_Row], seen: _Row, miss: Miss, token: str, locked: LockedRun
) -> Attempt[_Row] | NextStep:
    row = delivery.row(locked)
    if row.attempt == token:
        return Attempt.of(locked, delivery, row)
    if row != seen:
        return next_step(locked)
    if row.attempt and row.deadline and miss.at < row.deadline:  # Its worker may be about to report.
        delivery.update(locked, row, not_before=resending.next_look(row, miss, row.deadline, locked.now))
        return next_step(locked)
    if row.attempt:
        row = delivery.record_doubt(locked, row, _SILENT, attempt=None, doubtful=True)
    match resending.after_miss(row, delivery.tool.options, miss, locked.now):
        case LookAgain(at, is_setback):
            delivery.update(locked, row, not_before=at, setbacks=row.setbacks + is_setback)
        case GiveUp(why):
            delivery.record_unknown(locked, row, why)
        case _:
            return Attempt.begin(locked, delivery, row, token)
    return next_step(locked)
