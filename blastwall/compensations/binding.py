"""Holding an undo to its preview.

Such an undo goes through its list twice. The first pass is the check: it works as a preview does, and
changes nothing. Only if all of it equals the preview does the second pass send anything.
"""

from blastwall.compensations.checks import Ending
from blastwall.compensations.listing import begin, conclude
from blastwall.domain.findings import Finding
from blastwall.engine import endings
from blastwall.engine.engine import Engine
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import UndoRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import StopReason, UndoOutcome
from blastwall_client.verdicts import Notice

DIFFERS = "differs_from_preview"

_NOT_BEGUN = Notice(code="not_begun", message="It is as previewed. Nothing was undone, as others are not.")
_TOO_LATE = Notice(code="conflict", message="The record changed after it was checked. That change stays.")


def finish_check(engine: Engine, locked: LockedRun) -> None:
    """Let the undo go ahead, or end it with what differs."""
    tx, run = locked.tx, locked.run
    entries, actions = runs.undos_of(tx, run.id), runs.concerned_by(tx, run)
    shown = {entry.action_id: entry for entry in runs.undos_of(tx, run.terms["preview"])}
    tx.preload(content for each in [*entries, *shown.values()] for content in (each.finding, each.note))
    differences = [_difference(tx, shown[entry.action_id], entry) for entry in entries]
    locked.set(terms={name: value for name, value in run.terms.items() if name != "to_check"})
    if not (count := sum(map(bool, differences))):
        locked.record("undo_checked", writes=len(entries))
        begin(engine, locked, actions, force=any(entry.force for entry in entries))
        return
    for entry, action, difference in zip(entries, actions, differences, strict=True):
        outcome = UndoOutcome.HELD_BACK if difference else UndoOutcome.STAYS
        conclude(locked, entry, action, outcome, difference or _NOT_BEGUN)
    locked.set(terms=run.terms)
    which = "1 write is" if count == 1 else f"{count:,} writes are"
    endings.end(locked, StopReason.STALE_PREVIEW, f"Nothing was undone: {which} no longer as previewed.")


def as_shown(tx: Transaction, entry: UndoRow) -> Ending | None:
    """A write that was shown as not being undone is not, whatever has happened since the check."""
    if entry.checked is None or entry.checked is UndoOutcome.WOULD_UNDO:
        return None
    return entry.checked, _reason(tx, entry)


def overstep(tx: Transaction, entry: UndoRow, finding: Finding) -> Ending | None:
    """A conflict, if going ahead now would differ from what was shown."""
    if entry.checked is None or finding.is_already_right or finding.is_within(runs.finding_of(tx, entry)):
        return None
    return UndoOutcome.CONFLICT, _TOO_LATE


def _difference(tx: Transaction, shown: UndoRow, entry: UndoRow) -> Notice | None:
    then, now, why = runs.finding_of(tx, shown), runs.finding_of(tx, entry), _reason(tx, entry)
    if (shown.outcome, then) == (entry.checked, now):
        return None
    if entry.checked in (UndoOutcome.STAYS, UndoOutcome.HELD_BACK, UndoOutcome.FAILED) and why:
        cause = why.message
    elif left_out := [each for each in now.over if each not in then.over]:
        cause = (
            f"It depends on a newer write to the record, which this undo does not take back ({left_out[0]})."
        )
    elif (then.found, then.gone) != (now.found, now.gone) and then.found is not None:
        cause = "The record has been deleted." if now.gone else "The record has changed."
    else:
        cause = why.message if why else "It would now be undone in another way."
    return Notice(code=DIFFERS, message=f"Not as previewed. {cause}")


def _reason(tx: Transaction, entry: UndoRow) -> Notice | None:
    reason = tx.read_content(entry.note).get("reason")
    return Notice(**reason) if reason else None
