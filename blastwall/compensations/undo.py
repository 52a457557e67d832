"""Undoing one write: claim its record, look at the record, and send the undo by the write protocol."""

import time
from dataclasses import dataclass, replace
from functools import partial

from blastwall.activities import delivery
from blastwall.activities.delivery import Attempt, Found, commit_and_deliver, new_token
from blastwall.compensations import binding, checks
from blastwall.compensations.checks import Ending
from blastwall.compensations.examining import Examination, OtherWrites, remark
from blastwall.compensations.listing import RESEND, conclude
from blastwall.compensations.undo_delivery import UndoDelivery, finish, lock_action
from blastwall.domain import limits
from blastwall.domain.findings import Finding
from blastwall.domain.ids import undo_key
from blastwall.domain.redaction import MASKED
from blastwall.domain.steps import NextStep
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
from blastwall.tools import Conflict
from blastwall.tools.definitions import WriteTool
from blastwall.tools.running import explain
from blastwall_client.states import ActionState, RunKind, UndoOutcome
from blastwall_client.verdicts import Notice

_IN_DOUBT = Notice(
    code="in_doubt",
    message="An earlier undo may have been done, so it is not repeated. Look in the receiver and resolve it.",
)
_REMOVED = Notice(code="tool_removed", message="The tool was removed while this was being undone.")


@dataclass(frozen=True)
class _Job:
    undo: UndoDelivery
    others: OtherWrites
    earlier: Finding
    """That of an earlier undo which was left in doubt."""
    may_resend: bool


async def undo(engine: Engine, due: NextStep) -> NextStep:
    job = await engine.ledger.change(due.run_id, partial(_claim, engine, due))
    if isinstance(job, NextStep):
        return job
    fresh = await _preview(job.undo) if job.undo.entry.force else None
    finding, ending = await _inspect(job)
    if finding.found and not job.undo.entry.force:
        fresh = await _preview(job.undo)
        if ending is None and job.undo.entry.claimed:  # The look at the record comes last before sending.
            finding, ending = await _inspect(job)
    inspected = replace(job.undo, finding=finding)
    commit = partial(_commit, engine, inspected, ending, fresh, time.monotonic(), new_token())
    return await commit_and_deliver(engine, due.run_id, commit)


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
    if due.step == 0:
        binding.finish_check(engine, locked)
        return next_step(locked)
    tx = locked.tx
    entry = runs.undo_at(tx, due.run_id, due.step)
    home, action = lock_action(locked, entry)
    tool = engine.catalog.writes.get(action.tool)
    if not entry.claimed:
        use, shown = records.lock_for_undo(tx, action), binding.as_shown(tx, entry)
        by_field = entry.merge and tool is not None and tool.options.mergeable
        if stop := (
            checks.obstacle(tx, tool, action, force=entry.force)
            or (checks.lost_right(engine, tx, entry, action) if locked.run.kind is RunKind.UNDO else None)
            or checks.doubt_in_the_way(use, force=entry.force)
            or checks.newer_write_in_the_way(tx, entry, action, by_field=by_field)
            or (shown if shown and shown[0] in (UndoOutcome.STAYS, UndoOutcome.HELD_BACK) else None)
        ):
            conclude(locked, entry, action, *stop)
            return next_step(locked)
        if not _only_looks(locked):
            if use.busy_until:
                locked.update_undo(entry, not_before=use.busy_until)
                return next_step(locked)
            key = undo_key(action.run_id, action.step)
            data = {"undo_run": locked.run.id, "force": entry.force, "merge": entry.merge, "key": key}
            action = home.transition(
                action, ActionState.UNDOING, actor=entry.undoer, data=data, undo_run=locked.run.id
            )
            entry = locked.update_undo(entry, claimed=True)
        if shown:
            finish(locked, entry, *shown)
            return next_step(locked)
    if tool is None:
        finish(locked, entry, UndoOutcome.FAILED, _REMOVED)
        return next_step(locked)
    earlier = runs.last_sent_undo(tx, action.id) if action.undo_sent_at else None
    return _Job(
        _delivery(engine, tx, tool, entry, action),
        OtherWrites.load(tx, entry, action),
        earlier=runs.finding_of(tx, earlier) if earlier else Finding(),
        may_resend=RESEND in locked.run.terms,
    )


def _only_looks(locked: LockedRun) -> bool:
    return locked.run.dry_run or locked.run.to_check is not None


def _delivery(
    engine: Engine, tx: Transaction, tool: WriteTool, entry: UndoRow, action: ActionRow
) -> UndoDelivery:
    context = StepContext.load(engine, tx, action.run_id, entry.undoer)
    proposal, outcome = runs.proposal_of(tx, action), tx.read_content(action.outcome)
    return UndoDelivery(context, tool, entry, action, proposal, outcome, runs.finding_of(tx, entry))


async def _preview(undo: UndoDelivery) -> Proposal | None:
    """The record's attributes as they are now, by which the rights to force and to see it are judged."""
    seen = await previews.preview(undo.tool, undo.proposal, undo.context.for_tool(undo.action.key))
    return seen if isinstance(seen, Proposal) and seen.target == undo.proposal.target else None


async def _inspect(job: _Job) -> tuple[Finding, Ending | None]:
    """The receiver's present state, and what it says against sending the undo."""
    undo = job.undo
    if undo.action.undo_sent_at and (ending := await _settle_earlier_undo(job)):
        return job.earlier, ending
    examination = Examination(undo.tool, undo.entry, undo.proposal, undo.outcome, job.others)
    if not undo.tool.has("current"):
        return examination.unread()
    try:
        now = await undo.current()
    except Conflict as error:  # The record is out of this undo's reach, also under force.
        if not job.others.foreseen:
            return Finding(), (UndoOutcome.CONFLICT, Notice(code="conflict", message=explain(error)))
        now = checks.as_written(undo.proposal, undo.outcome)  # The undo of a newer write may bring it back.
    except Exception as error:  # noqa: BLE001 (unchecked, the undo could overwrite somebody's change)
        if undo.entry.force:
            return examination.unread()
        why = Notice(code="undo_failed", message=f"The record cannot be read: {explain(error)}")
        return Finding(), (UndoOutcome.FAILED, why)
    # Many systems answer alike for a record that is gone and for one that the account may not see.
    return examination.of(now, may_be_hidden=bool(undo.context.keyring.used()))


async def _settle_earlier_undo(job: _Job) -> Ending | None:
    """None if one that was left in doubt may be sent again."""
    undo, options = replace(job.undo, finding=job.earlier), job.undo.tool.options
    if isinstance(seen := await undo.look_up(), Found):
        return UndoOutcome.UNDONE, None
    is_absent = seen.conclusive and not seen.failure and options.settle is not None
    if job.may_resend or is_absent or key_is_remembered(options, undo.action.undo_sent_at, seen.at):
        return None
    return UndoOutcome.FAILED, _IN_DOUBT


def _commit(
    engine: Engine,
    undo: UndoDelivery,
    ending: Ending | None,
    fresh: Proposal | None,
    seen_at: float,
    token: str,
    locked: LockedRun,
) -> Attempt[UndoRow] | NextStep:
    entry, finding = undo.row(locked), undo.finding
    if entry.attempt == token:
        return Attempt.of(locked, undo, entry)
    # An outage or a freeze may lie between the look at the record and here.
    if entry != undo.entry or engine.stopping or time.monotonic() - seen_at > limits.FRESH_SECONDS:
        return next_step(locked)
    if (entry.force or finding.found) and (
        barred := checks.no_right_to_force(engine, locked.tx, entry, undo.action, fresh)
    ):
        # Without that right, what others have put in the record is not theirs to see either.
        finding = finding.model_copy(update={"found": finding.found and dict.fromkeys(finding.found, MASKED)})
        ending = barred if entry.force else ending
    if ending is None or (ending[0] is UndoOutcome.UNDONE and ending[1]):
        ending = binding.overstep(locked.tx, entry, finding) or ending
    entry = locked.update_undo(entry, finding=locked.store_content(finding.model_dump()))
    if _only_looks(locked):
        if ending is None or ending[0] is UndoOutcome.UNDONE:
            ending = UndoOutcome.WOULD_UNDO, remark(finding)
        conclude(locked, entry, undo.action, *ending)
    elif ending:
        finish(locked, entry, *ending)
    else:
        return Attempt.begin(locked, undo, locked.update_undo(entry, sent_at=undo.action.undo_sent_at), token)
    return next_step(locked)
