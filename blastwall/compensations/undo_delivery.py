"""An undo's side of the write protocol: `undo`, the ways to look for it, and its states."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from blastwall.activities.delivery import Delivery, Found
from blastwall.compensations import checks
from blastwall.compensations.examining import remark
from blastwall.compensations.listing import conclude
from blastwall.domain.findings import Finding
from blastwall.domain.ids import undo_key
from blastwall.domain.values import Json, JsonObject, overlay, pick
from blastwall.domain.verdicts import Proposal
from blastwall.engine.context import StepContext
from blastwall.engine.previews import read_current
from blastwall.ledger import records, runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import OVERWRITTEN, ActionRow, UndoRow
from blastwall.policies.resending import Miss
from blastwall.tools import Conflict, Context
from blastwall.tools.definitions import WriteTool
from blastwall.tools.running import Invocation, explain
from blastwall_client.states import TRANSITIONS, ActionState, UndoOutcome
from blastwall_client.verdicts import Notice

_CHANGED = "The record has changed since, and stays as it is."
_STATES = {
    UndoOutcome.UNDONE: ActionState.UNDONE,
    UndoOutcome.CONFLICT: ActionState.CONFLICT,
    UndoOutcome.FAILED: ActionState.UNDO_FAILED,
    UndoOutcome.HELD_BACK: ActionState.UNDO_FAILED,
}


@dataclass
class UndoDelivery(Delivery[UndoRow]):
    context: StepContext
    """The write's own run, with the undoer as its user."""
    tool: WriteTool
    entry: UndoRow
    action: ActionRow
    proposal: Proposal
    outcome: JsonObject
    """The write's receipt, and the record as it left it."""
    finding: Finding

    def __post_init__(self) -> None:
        self.run_id = self.entry.run_id

    @property
    def _part(self) -> Proposal:
        """The write, or in a merge a write of just the fields that go back."""
        if not (names := self.finding.restore):
            return self.proposal
        written = checks.as_written(self.proposal, self.outcome) or {}
        part = {"before": self.finding.restored(self.proposal.before), "after": pick(written, names)}
        return self.proposal.model_copy(update=part)

    @property
    def _ctx(self) -> Context:
        # As previewed: what was read back may be an edit that came just after the write.
        part, previewed = self._part, self.proposal.after
        if part.after and previewed:
            part = part.model_copy(update={"after": overlay(part.after, previewed)})
        ctx = self.context.for_tool(undo_key(self.action.run_id, self.action.step), part)
        return replace(ctx, force=True, seen=deepcopy(self._seen)) if self.entry.force else ctx

    @property
    def _seen(self) -> JsonObject | None:
        """The record as it was last read. It is empty if there was none."""
        if self.finding.found is None:
            return None
        written = {} if self.finding.gone else checks.as_written(self.proposal, self.outcome) or {}
        seen = written | self.finding.found
        return pick(seen, self._part.before or seen) if self.tool.options.mergeable else seen

    @property
    def _receipt(self) -> JsonObject:
        return dict(self.outcome.get("receipt", {}))

    def call(self) -> Invocation:
        return self.tool.call("undo", self.proposal.args, self._ctx, self._receipt)

    async def current(self) -> Json:
        ctx = self.context.for_tool(self.action.key, self.proposal)
        return await read_current(self.tool, self.proposal.args, ctx, self._receipt)

    async def look_up(self) -> Found | Miss:
        """A record that looks as the write left it proves nothing: a reversal may not show in it."""
        can_find, can_read, force = self.tool.has("find_undo"), self.tool.has("current"), self.entry.force
        miss = partial(Miss, at=self.context.now, possible=can_find or can_read, conclusive=can_find)
        try:
            if can_find:
                find = self.tool.call("find_undo", self.proposal.args, self._ctx, self._receipt)
                if await find.result(self.tool.options.timeout):
                    return Found()
            if not can_read:
                return miss()
            now = await self.current()
        except Exception as error:  # noqa: BLE001 (a failed look-up proves nothing either way)
            unchecked = "The record cannot be checked for later changes." if can_read and not force else None
            return miss(failure=explain(error), objection=unchecked)
        outcome = {} if self.finding.restore else self.outcome
        if checks.looks_undone(self._part, outcome, now):
            return Found()
        if force:  # It may overwrite what it found, and no more.
            found = checks.differences(self.proposal, self.outcome, now)
            found = pick(found, self.proposal.before or {}) if self.tool.options.mergeable else found
            has_changed = not self.finding.model_copy(update={"found": found}).is_within(self.finding)
        else:
            has_changed = bool(checks.conflict(self._part, outcome, now))
        return miss(objection=_CHANGED if has_changed else None)

    async def outcome_of(self, answer: object, *, late: bool) -> JsonObject:
        return self.context.keyring.used()

    def row(self, locked: LockedRun) -> UndoRow:
        return runs.undo_at(locked.tx, self.run_id, self.entry.position)

    def update(self, locked: LockedRun, row: UndoRow, **changes: Any) -> UndoRow:
        return locked.update_undo(row, **changes)

    def record_intent(self, locked: LockedRun, row: UndoRow, **changes: Any) -> UndoRow:
        self._note(locked, "undo_sending", attempt=changes["attempts"])
        return locked.update_undo(row, **changes)

    def record_done(self, locked: LockedRun, row: UndoRow, outcome: JsonObject) -> None:
        _, action = lock_action(locked, row)
        is_late = row.outcome is not UndoOutcome.PENDING
        # It outranks a person's belief that the write still stands.
        if not is_late or (
            ActionState.UNDONE in TRANSITIONS.get(action.state, ())
            and action.state is not ActionState.UNDOING
        ):
            finish(locked, row, UndoOutcome.UNDONE, None, outcome)
        elif row.outcome is not UndoOutcome.UNDONE:
            self._note(locked, "late_undo")

    def record_deferred(self, locked: LockedRun, row: UndoRow, why: Notice, **changes: Any) -> None:
        if why.code == Conflict.code:
            self.record_failed(locked, row, why, **changes)
        else:
            self._note(locked, "undo_deferred", why)
            locked.update_undo(row, **changes)

    def record_failed(self, locked: LockedRun, row: UndoRow, why: Notice, **changes: Any) -> None:
        outcome = UndoOutcome.CONFLICT if why.code == Conflict.code else UndoOutcome.FAILED
        finish(locked, locked.update_undo(row, **changes), outcome, why)

    def record_doubt(self, locked: LockedRun, row: UndoRow, why: Notice, **changes: Any) -> UndoRow:
        self._note(locked, "undo_in_doubt", why)
        return locked.update_undo(row, **changes)

    def record_unknown(self, locked: LockedRun, row: UndoRow, why: str) -> None:
        doubt = Notice(code="in_doubt", message=f"The undo may or may not have been done. {why}")
        finish(locked, row, UndoOutcome.CONFLICT if why == _CHANGED else UndoOutcome.FAILED, doubt)

    def record_late_error(self, locked: LockedRun, row: UndoRow, why: Notice) -> None:
        self._note(locked, "late_error", why)

    def _note(self, locked: LockedRun, kind: str, why: Notice | None = None, **data: Any) -> None:
        home, action = lock_action(locked, self.entry)
        told = home.store_reasons(why) if why and locked.tx.read_content(action.proposal) else None
        home.note(action, kind, told, undo_run=self.run_id, **data)


def lock_action(locked: LockedRun, entry: UndoRow) -> tuple[LockedRun, ActionRow]:
    """The write that is to be undone, with its own run locked."""
    unlocked = runs.actions_by_id(locked.tx, [entry.action_id])[entry.action_id]
    home = LockedRun.lock(locked.tx, unlocked.run_id)
    return home, runs.action_at(locked.tx, unlocked.run_id, unlocked.step)


def finish(
    locked: LockedRun,
    entry: UndoRow,
    outcome: UndoOutcome,
    why: Notice | None,
    accounts: JsonObject | None = None,
) -> None:
    """End an undo that has claimed its write."""
    home, action = lock_action(locked, entry)
    data = {"undo_run": locked.run.id, "force": entry.force, "merge": entry.merge}
    if outcome is not UndoOutcome.UNDONE:
        assert why is not None
        changes = action.after_failed_undo(entry)
        action = home.transition(action, _STATES[outcome], why, actor=entry.undoer, data=data, **changes)
        conclude(locked, entry, action, outcome, why)
        return
    finding = runs.finding_of(locked.tx, entry)
    # If the write was erased while its undo hung, the trace must not bring its data back.
    is_kept = bool(locked.tx.read_content(action.proposal))
    before = runs.proposal_of(locked.tx, action).before
    effect = _effect(entry, finding, before) if is_kept else {}
    home.transition(
        action,
        ActionState.UNDONE,
        *(_how(locked, entry, finding) if is_kept else []),
        actor=entry.undoer,
        contents=[home.store_content(each) for each in (accounts, effect) if each],
        data=data,
        undo_sent_at=None,
    )
    conclude(locked, entry, action, outcome, remark(finding))
    if entry.force and finding.restore is None:
        _note_overwritten(locked, entry, action)


def _how(locked: LockedRun, entry: UndoRow, finding: Finding) -> list[Notice]:
    """For the write's own trace, if this was no plain undo: who did what, and why."""
    if finding.is_already_right:
        code, deed = "already_right", f"Found right already, and so not sent, in an undo by {entry.undoer}"
    elif finding.keep:
        code, deed = "merged", f"Undone but for {', '.join(finding.keep)}, in a merge by {entry.undoer}"
    elif entry.force:
        code, deed = "forced", f"Undone by force by {entry.undoer}"
    else:
        return []
    why = locked.tx.read_content(locked.run.request).get("why")
    return [Notice(code=code, message=f"{deed}: {why}" if why else f"{deed}.")]


def _effect(entry: UndoRow, finding: Finding, before: JsonObject | None) -> JsonObject:
    """The values that a merge has put back and kept, or that force has destroyed."""
    if finding.keep:
        return {"restored": finding.restored(before), "kept": pick(finding.found or {}, finding.keep)}
    if entry.force and not finding.is_already_right:
        overwritten = None if finding.found is None else finding.overwritten(before)
        return {"restored": finding.restored(before), "overwritten": overwritten}
    return {}


def _note_overwritten(locked: LockedRun, entry: UndoRow, action: ActionRow) -> None:
    for lost in checks.overwritten_by_undo(
        locked.tx, action, records.sent_after(locked.tx, action, checks.STAYING)
    ):
        theirs = LockedRun.lock(locked.tx, lost.run_id)
        theirs.note(lost, "write_overwritten", actor=entry.undoer, undo_run=locked.run.id)
        if lost.id not in (untold := locked.run.terms.get(OVERWRITTEN, [])):
            locked.set(terms=locked.run.terms | {OVERWRITTEN: [*untold, lost.id]})
