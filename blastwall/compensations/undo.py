"""Undoing one write: claim its record, look at the record, and send the undo by the write protocol."""

import time
from dataclasses import dataclass
from functools import partial

from blastwall.activities import delivery
from blastwall.activities.delivery import Attempt, Found, deliver, new_token
from blastwall.compensations import checks
from blastwall.compensations.listing import RESEND, conclude
from blastwall.compensations.undo_delivery import UndoDelivery, finish, lock_action
from blastwall.domain import limits
from blastwall.domain.ids import undo_key
from blastwall.domain.steps import NextStep
from blastwall.domain.values import JsonObject, overlay
from blastwall.domain.verdicts import Proposal
from blastwall.engine import previews
from blastwall.engine.context import StepContext, StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.next_step import next_step
from blastwall.ledger import records, runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, UndoRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.resending import key_is_remembered
from blastwall.tools.definitions import WriteTool
from blastwall.tools.running import explain
from blastwall_client.states import ActionState, RunKind, UndoOutcome
from blastwall_client.verdicts import Notice

_IN_DOUBT = Notice(
    code="in_doubt",
    message="An earlier undo may have been done, so it is not repeated. Look in the receiver and resolve it.",
)
_REMOVED = Notice(code="tool_removed", message="The tool was removed while this was being undone.")

_Ending = tuple[UndoOutcome, Notice | None]


@dataclass(frozen=True)
class _Job:
    undo: UndoDelivery
    restored: list[JsonObject]
    """In a dry run: what the undos of newer writes would have put back by now."""
    written_over: Notice | None
    may_resend: bool


async def undo(engine: Engine, due: NextStep) -> NextStep:
    job = await engine.ledger.change(due.run_id, partial(_claim, engine, due))
    if isinstance(job, NextStep):
        return job
    fresh = await _preview(job.undo) if job.undo.entry.force else None
    ending = await _inspect(job)

    async def commit_and_deliver() -> NextStep:
        commit = partial(_commit, engine, job, ending, fresh, time.monotonic(), new_token())
        attempt = await engine.ledger.commit_with_retry(due.run_id, commit)
        return await deliver(engine, attempt) if isinstance(attempt, Attempt) else attempt

    return await engine.shielded(commit_and_deliver())


async def reconcile_undo(engine: Engine, due: NextStep) -> NextStep:
    def load(locked: LockedRun) -> UndoDelivery | NextStep:
        if next_step(locked) != due:
            raise StepSuperseded
        entry = runs.undo_at(locked.tx, due.run_id, due.step)
        _, action = lock_action(locked, entry)
        if tool := engine.catalog.writes.get(action.tool):
            return _delivery(engine, locked.tx, tool, entry, action)
        finish(locked, entry, UndoOutcome.FAILED, _REMOVED)
        return next_step(locked)

    found = await engine.ledger.change(due.run_id, load)
    return found if isinstance(found, NextStep) else await delivery.reconcile(engine, found, found.entry)


def _claim(engine: Engine, due: NextStep, locked: LockedRun) -> _Job | NextStep:
    """From here until the undo ends, no other write or undo of Blastwall's goes to this record."""
    if (actual := next_step(locked)) != due:
        return actual
    tx = locked.tx
    entry = runs.undo_at(tx, due.run_id, due.step)
    home, action = lock_action(locked, entry)
    tool = engine.catalog.writes.get(action.tool)
    if not entry.claimed:
        use = records.lock_for_undo(tx, action)
        if stop := (
            checks.obstacle(tx, tool, action, force=entry.force)
            or (checks.lost_right(engine, tx, entry, action) if locked.run.kind is RunKind.UNDO else None)
            or checks.doubt_in_the_way(use, force=entry.force)
            or checks.newer_write_in_the_way(tx, entry, action)
        ):
            conclude(locked, entry, action, *stop)
            return next_step(locked)
        if not locked.run.dry_run:
            if use.busy_until:
                locked.update_undo(entry, not_before=use.busy_until)
                return next_step(locked)
            data = {
                "undo_run": locked.run.id,
                "force": entry.force,
                "key": undo_key(action.run_id, action.step),
            }
            action = home.transition(
                action, ActionState.UNDOING, actor=entry.undoer, data=data, undo_run=locked.run.id
            )
            entry = locked.update_undo(entry, claimed=True)
    if tool is None:
        finish(locked, entry, UndoOutcome.FAILED, _REMOVED)
        return next_step(locked)
    newer = runs.newer_on_undo_list(tx, entry, action, [UndoOutcome.WOULD_UNDO]) if locked.run.dry_run else []
    return _Job(
        _delivery(engine, tx, tool, entry, action),
        restored=[proposal.before or {} for proposal in runs.proposals_of(tx, newer)],
        written_over=checks.written_over(tx, entry, action),
        may_resend=RESEND in locked.run.terms,
    )


def _delivery(
    engine: Engine, tx: Transaction, tool: WriteTool, entry: UndoRow, action: ActionRow
) -> UndoDelivery:
    context = StepContext.load(engine, tx, action.run_id, entry.undoer)
    return UndoDelivery(
        context, tool, entry, action, runs.proposal_of(tx, action), tx.read_content(action.outcome)
    )


async def _preview(undo: UndoDelivery) -> Proposal | None:
    """The record's attributes as they are now, by which the right to force is judged."""
    seen = await previews.preview(undo.tool, undo.proposal, undo.context.for_tool(undo.action.key))
    return seen if isinstance(seen, Proposal) and seen.target == undo.proposal.target else None


async def _inspect(job: _Job) -> _Ending | None:
    """What the receiver's present state says against sending the undo."""
    undo, force = job.undo, job.undo.entry.force
    if undo.action.undo_sent_at and (ending := await _settle_earlier_undo(job)):
        return ending
    if force:
        return None
    if not undo.tool.has("current"):
        return (UndoOutcome.CONFLICT, job.written_over) if job.written_over else None
    try:
        now = await undo.current()
    except Exception as error:  # noqa: BLE001 (unchecked, the undo could overwrite somebody's change)
        return UndoOutcome.FAILED, Notice(
            code="undo_failed", message=f"The record cannot be read: {explain(error)}"
        )
    for restored in job.restored:
        now = restored if now is None else overlay(now, restored) if isinstance(now, dict) else now
    why_not = checks.conflict(undo.proposal, undo.outcome, now) or job.written_over
    return (UndoOutcome.CONFLICT, why_not) if why_not else None


async def _settle_earlier_undo(job: _Job) -> _Ending | None:
    """None if one that was left in doubt may be sent again."""
    undo, options = job.undo, job.undo.tool.options
    if isinstance(seen := await undo.look_up(), Found):
        return UndoOutcome.UNDONE, None
    is_absent = seen.conclusive and not seen.failure and options.settle is not None
    if job.may_resend or is_absent or key_is_remembered(options, undo.action.undo_sent_at, seen.at):
        return None
    return UndoOutcome.FAILED, _IN_DOUBT


def _commit(
    engine: Engine,
    job: _Job,
    ending: _Ending | None,
    fresh: Proposal | None,
    seen_at: float,
    token: str,
    locked: LockedRun,
) -> Attempt[UndoRow] | NextStep:
    undo, entry = job.undo, job.undo.row(locked)
    if entry.attempt == token:
        return Attempt.of(locked, undo, entry)
    # An outage or a freeze may lie between the look at the record and here.
    if entry != undo.entry or engine.stopping or time.monotonic() - seen_at > limits.FRESH_SECONDS:
        return next_step(locked)
    if entry.force:
        ending = checks.no_right_to_force(engine, locked.tx, entry, undo.action, fresh) or ending
    if locked.run.dry_run:
        outcome, why = ending if ending and ending[1] else (UndoOutcome.WOULD_UNDO, None)
        conclude(locked, entry, undo.action, outcome, why)
    elif ending:
        finish(locked, entry, *ending)
    else:
        return Attempt.begin(locked, undo, locked.update_undo(entry, sent_at=undo.action.undo_sent_at), token)
    return next_step(locked)
