"""Telling a person's second click from a decision that comes too late."""

from blastwall.ledger import search
from blastwall.ledger.rows import ActionRow
from blastwall.service.access.checks import Access

_REASONS = {"reject": "rejected", "resolve": "resolved", "dismiss": "dismissed"}


def is_repeat(access: Access, action: ActionRow, verb: str) -> bool:
    """Whether the caller has decided so before, and that decision still stands."""
    if verb == "approve":
        return action.approver is not None and access.user.name in action.approvals
    reasons = access.tx.read_content(action.note).get("reasons", [])
    if not any(reason["code"] == _REASONS.get(verb) for reason in reasons):
        return False
    changes = [event for event in search.events_about(access.tx, action) if "state" in event.data]
    return changes[-1].actor == access.user.name
