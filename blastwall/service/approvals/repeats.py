"""Telling a person's second click from a decision that comes too late."""

from blastwall.ledger import runs, search
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.service.access.checks import Access

_REASONS = {"reject": "rejected", "resolve": "resolved", "dismiss": "dismissed"}


def is_repeat(access: Access, action: ActionRow, verb: str) -> bool:
    """Whether the caller has decided so before, and that decision still stands."""
    if verb == "approve":
        return action.approver is not None and access.user.name in action.approvals
    reasons = runs.reasons_of(access.tx, action)
    if not any(reason.code == _REASONS.get(verb) for reason in reasons):
        return False
    changes = [event for event in search.events_about(access.tx, action) if "state" in event.data]
    return changes[-1].actor == access.user.name


def keep_note(access: Access, action: ActionRow, note: str | None) -> None:
    """A repeat decides nothing, but a note that the caller has not given before goes on the record."""
    tx, name = access.tx, access.user.name
    if not (note and tx.read_content(action.proposal)):
        return
    own = [
        each for event in search.events_about(tx, action) if event.actor == name for each in event.contents
    ]
    tx.preload(own)
    for said in map(tx.read_content, own):
        reasons = said.get("reasons", [])
        if said.get("note") == note or any(each["message"].endswith(f": {note}") for each in reasons):
            return
    locked = LockedRun.lock(tx, action.run_id)
    locked.note(action, "note_added", locked.store_content({"note": note}), actor=name)
