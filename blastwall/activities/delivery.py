"""One attempt at a write whose intent is committed, and the record of what it was told."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from blastwall.activities import notices
from blastwall.activities.advance import advance
from blastwall.activities.engine import Engine
from blastwall.activities.invoking import Invocation, explain, pause_after
from blastwall.activities.previews import read_current
from blastwall.activities.scene import Scene
from blastwall.domain import limits
from blastwall.domain.errors import InvalidInput
from blastwall.domain.moves import Move
from blastwall.domain.people import SYSTEM
from blastwall.domain.states import TRANSITIONS, ActionState
from blastwall.domain.values import JsonObject, as_json, overlay
from blastwall.domain.verdicts import Notice, Proposal
from blastwall.ledger import runs
from blastwall.ledger.book import Book
from blastwall.ledger.rows import ActionRow
from blastwall.tools import Conflict, Context, Refused, RetryLater
from blastwall.tools.definitions import WriteTool
from blastwall.tools.write import is_target

MOST_ATTEMPTS = 5


def new_token() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Attempt:
    scene: Scene
    tool: WriteTool
    action: ActionRow
    proposal: Proposal
    deadline: float
    """On this process's monotonic clock, and no later than the deadline in the ledger."""

    @classmethod
    def begin(cls, book: Book, scene: Scene, tool: WriteTool, action: ActionRow, token: str) -> "Attempt":
        """Commit the intent. Setting `sent_at` is what charges the rates."""
        deadline = book.now + timedelta(seconds=tool.options.timeout)
        action = book.move(
            action,
            ActionState.SENDING,
            data={"attempt": action.attempts + 1, "digest": action.digest, "approver": action.approver},
            attempts=action.attempts + 1,
            attempt=token,
            not_before=None,
            deadline=deadline,
            lands_by=deadline + timedelta(seconds=tool.options.settle or 0),
            sent_at=action.sent_at or book.now,
        )
        return cls.of(book, scene, tool, action)

    @classmethod
    def of(cls, book: Book, scene: Scene, tool: WriteTool, action: ActionRow) -> "Attempt":
        left = ((action.deadline or book.now) - book.now).total_seconds()
        return cls(scene, tool, action, runs.proposal_of(book.tx, action), book.tx.began + left)

    @property
    def context(self) -> Context:
        return self.scene.context(self.action.key, self.proposal)


async def deliver(engine: Engine, attempt: Attempt) -> Move:
    call = None
    try:
        left = attempt.deadline - time.monotonic()
        if left <= 0:  # Frozen since the intent: another worker may have settled the write by now.
            raise RetryLater("The attempt's time was up before it began.")
        call = Invocation(attempt.tool.load(attempt.proposal.args).apply, attempt.context)
        answer = await call.result(left)
    except Exception as error:  # noqa: BLE001 (whatever it is, the write may have been done)
        move = await engine.ledger.insist(attempt.action.run_id, partial(_record_error, attempt, error))
        if call and isinstance(error, TimeoutError):
            engine.in_background(_take_late_receipt(engine, attempt, call))
        return move
    return await take_receipt(engine, attempt, answer, late=attempt.action.doubtful)


async def take_receipt(engine: Engine, attempt: Attempt, answer: object, *, late: bool) -> Move:
    outcome = await outcome_of(attempt, answer, late=late)
    return await engine.ledger.insist(attempt.action.run_id, partial(_record_receipt, attempt, outcome))


async def outcome_of(attempt: Attempt, answer: object, *, late: bool) -> JsonObject:
    """The receipt, and the state that a later undo must still find."""
    receipt = _as_receipt(answer)
    outcome: JsonObject = {"receipt": receipt, **attempt.scene.keyring.used()}
    if attempt.tool.has("current"):
        with suppress(Exception):  # The write stands all the same; its undo then compares with `after`.
            written = await read_current(attempt.tool, attempt.proposal.args, attempt.context, receipt)
            if late and isinstance(written, dict) and attempt.proposal.after:
                # Somebody may have edited it meanwhile, and their edit must not pass for ours.
                written = overlay(written, attempt.proposal.after)
            outcome["written"] = written
    return outcome


def mark_applied(
    book: Book,
    action: ActionRow,
    outcome: JsonObject,
    *reasons: Notice,
    actor: str = SYSTEM,
    data: JsonObject | None = None,
) -> ActionRow:
    named = outcome["receipt"].get("target")
    target, content = named if is_target(named) else action.target, book.seal(outcome)
    action = book.move(
        action,
        ActionState.APPLIED,
        *reasons,
        actor=actor,
        contents=[content],
        data=data,
        outcome=content,
        target=target,
        previewed_target=action.target if target != action.target else None,
        attempt=None,
        not_before=None,
    )
    notices.applied(book, action, warned="warning" in outcome["receipt"])
    return action


async def _take_late_receipt(engine: Engine, attempt: Attempt, call: Invocation) -> None:
    await asyncio.wait([call.task])
    if not call.task.cancelled() and call.task.exception() is None:
        await take_receipt(engine, attempt, call.task.result(), late=True)


def _as_receipt(answer: object) -> JsonObject:
    try:
        receipt = as_json(answer, "the receipt")
    except InvalidInput as error:
        return {"unreadable": error.message}
    return receipt if isinstance(receipt, dict) else {} if receipt is None else {"result": receipt}


def _record_receipt(attempt: Attempt, outcome: JsonObject, book: Book) -> Move:
    """A receipt is a fact about the receiver, so it counts whichever attempt brings it, however late."""
    action = runs.action_at(book.tx, book.run.id, attempt.action.step)
    if not book.tx.open(action.proposal):  # Erased while the call hung, and this must not bring it back.
        outcome = {"receipt": {}}
    if ActionState.APPLIED in TRANSITIONS.get(action.state, ()):
        mark_applied(book, action, outcome)
    elif book.tx.open(action.outcome).get("receipt") != outcome["receipt"]:
        book.note(action, "late_receipt", book.seal(outcome), attempt=attempt.action.attempts)
    return advance(book)


def _record_error(attempt: Attempt, error: Exception, book: Book) -> Move:
    action = runs.action_at(book.tx, book.run.id, attempt.action.step)
    certain = isinstance(error, Refused | RetryLater | Conflict)
    reason = Notice(code=getattr(error, "code", "") if certain else "in_doubt", message=explain(error))
    pause = 0 if isinstance(error, Conflict) else pause_after(action.attempts, error)
    hopeless = isinstance(error, Refused) or pause > limits.WAIT_SECONDS
    again = book.now + timedelta(seconds=0 if hopeless else pause)
    if action.attempt != attempt.action.attempt:
        # Fenced: others have taken over, so this is evidence and changes nothing.
        told = book.seal({"reasons": [reason.model_dump()]}) if book.tx.open(action.proposal) else None
        book.note(action, "late_error", told)
    elif action.doubtful or not certain:
        # What this attempt was told says nothing of an earlier one, so a refusal cannot clear the doubt.
        book.move(
            action,
            ActionState.SENDING,
            reason,
            kind="write_in_doubt",
            attempt=None,
            doubtful=True,
            refused=hopeless or isinstance(error, Conflict),
            not_before=again if attempt.tool.options.honours_key else None,
        )
    elif hopeless or action.attempts >= MOST_ATTEMPTS:
        book.move(action, ActionState.FAILED, reason, attempt=None, sent_at=None, lands_by=None)
    else:
        back = ActionState.APPROVED if action.approver else ActionState.PROPOSED
        book.move(action, back, reason, kind="write_deferred", attempt=None, sent_at=None, not_before=again)
    return advance(book)
