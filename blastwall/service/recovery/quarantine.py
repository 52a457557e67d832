"""Making a restored ledger safe. Work that it lists as pending may have been done since the backup.

Whoever can reach the database may do this, so it takes no caller.
"""

from dataclasses import dataclass

from blastwall.domain.people import SYSTEM
from blastwall.domain.verdicts import EGRESS
from blastwall.engine import endings
from blastwall.ledger import restores, runs
from blastwall.ledger.controls import ALL_TOOLS, LockedControls
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import UNSETTLED, ActionState, StopReason, UndoOutcome
from blastwall_client.verdicts import Notice

_HALT = "The database was restored from a backup. Check what has happened since, then resume."
_ENDING = (
    "The database was restored from a backup, and this run may have gone on after that was made. "
    "Look in the outside systems before you ask for it again."
)
_WRITE = Notice(code="restored", message="It may have been sent after the backup that was restored.")
_UNDO = Notice(code="restored", message="It may have been undone after the backup that was restored.")


@dataclass(frozen=True)
class Quarantine:
    runs: int
    writes: int
    undos: int
    tokens: int
    """Those revoked."""
    processes: int
    """APIs and workers that were connected, and so may have acted on the old ledger already."""


def quarantine(tx: Transaction, *, revoke_tokens: bool = False) -> Quarantine:
    """Close every open run, and halt. It is one transaction, so no `resume` can meet half of it."""
    locked_runs = [LockedRun.lock(tx, run_id) for run_id in restores.open_runs(tx)]
    locked_runs = [locked for locked in locked_runs if locked.run.status.is_open]
    real = [locked for locked in locked_runs if not locked.run.dry_run]
    writes, undos = sum(map(_doubt_writes, real)), sum(map(_doubt_undos, real))
    for locked in locked_runs:
        _hand_off(locked)
    for run_id in restores.unsettled_hand_offs(tx):  # Also an earlier hand-off may have been continued since.
        locked = LockedRun.lock(tx, run_id)
        locked.set(terms=locked.run.terms | {"restored": True})
    controls = LockedControls.lock(tx)
    controls.record("restored", runs=len(locked_runs), writes=writes, undos=undos)
    controls.halt(ALL_TOOLS, SYSTEM, _HALT)
    tokens = restores.revoke_every_token(controls) if revoke_tokens else 0
    return Quarantine(len(locked_runs), writes, undos, tokens, restores.processes_connected(tx))


def _doubt_writes(locked: LockedRun) -> int:
    """Mark open writes unknown, even those that waited: they may have been approved and sent since."""
    writes = [
        action for action in runs.actions_of(locked.tx, locked.run.id, UNSETTLED) if action.tier != EGRESS
    ]
    for action in writes:
        changes = {"attempt": None, "doubtful": True, "not_before": None}
        locked.put_in_doubt(action, ActionState.UNKNOWN, _WRITE, **changes)
    return len(writes)


def _doubt_undos(locked: LockedRun) -> int:
    """A later undo of an `undo_failed` write first looks at whether the record is back already."""
    pending = [
        undo for undo in runs.undos_of(locked.tx, locked.run.id) if undo.outcome is UndoOutcome.PENDING
    ]
    doubted = 0
    for undo in pending:
        action = runs.action(locked.tx, undo.action_id)
        if action and action.state in (ActionState.APPLIED, ActionState.UNDOING):
            LockedRun.lock(locked.tx, action.run_id).put_in_doubt(
                action,
                ActionState.UNDO_FAILED,
                _UNDO,
                lands_by=None,
                undo_sent_at=action.sent_at or action.created_at,
            )
            doubted += 1
        note = locked.store_content({"reason": _UNDO.model_dump()})
        locked.update_undo(undo, outcome=UndoOutcome.FAILED, note=note, attempt=None)
    return doubted


def _hand_off(locked: LockedRun) -> None:
    locked.set(terms=locked.run.terms | {"restored": True})
    endings.end(locked, StopReason.UNKNOWN, _ENDING)
    endings.drop_unsent(locked)
    endings.close(locked)
