"""Making a restored ledger safe. Work that it lists as pending may have been done since the backup.

Whoever can reach the database may do this, so it takes no caller.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from blastwall.domain.people import SYSTEM
from blastwall.domain.verdicts import EGRESS
from blastwall.engine import endings
from blastwall.engine.engine import published_policy
from blastwall.ledger import outbox, people, restores, runs, search
from blastwall.ledger.controls import ALL_TOOLS, LockedControls, read
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.notifications import REQUESTS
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
    _tell_each_person_once(tx, real)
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


def _tell_each_person_once(tx: Transaction, handed_off: Sequence[LockedRun]) -> None:
    """Roles are spelled out, since somebody may be requester, approver and owner at once."""
    if not handed_off:
        return
    policy = published_policy(tx, read(tx).policy_version)
    holders = defaultdict(list)
    for user in policy.everybody(people.everybody(tx)):
        for role in policy.roles_of(user):
            holders[role].append(user.name.lower())
    theirs: dict[str, list[LockedRun]] = defaultdict(list)
    for locked in handed_off:
        run, actions = locked.run, runs.concerned_by(tx, locked.run)
        names = {run.requester, *run.hand_off_to, *(action.owner for action in actions)}
        # Those who were asked to approve are the ones who may resolve.
        names |= {told.recipient for told in search.notifications_of(tx, run.id) if told.kind in REQUESTS}
        names |= {name for action in actions for name in action.approvals}
        for person in {each for name in map(str.lower, names) for each in holders.get(name, [name])}:
            theirs[person].append(locked)
    for person, own in theirs.items():
        text = (
            f"Runs that concern you and were handed off: {len(own)}. Their unfinished writes may or may not "
            "have been done since the backup, so look in the outside systems. Writes are halted.\n"
            "To settle them: blastwall attention"
        )
        outbox.post(own[0], "restored", [person], "Blastwall was restored from a backup", text)
