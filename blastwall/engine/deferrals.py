"""An approval is not thrown away for an outage: the write is tried until it expires."""

from datetime import timedelta
from typing import Any

from blastwall.engine import notices
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.policies.resending import next_try
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice

_TOLD_AFTER = timedelta(minutes=5)


def defer(
    locked: LockedRun, action: ActionRow, why: Notice, seconds: float | None = None, **changes: Any
) -> bool:
    """For a write that was certainly not done. False if it has no approval that lasts until the next try."""
    if not (action.approver and action.expires_at):
        return False
    if (when := next_try(action.deferrals, seconds, locked.now, action.expires_at)) is None:
        return False
    changes |= {"not_before": when, "deferrals": action.deferrals + 1}
    action = locked.transition(action, ActionState.APPROVED, why, kind="write_deferred", **changes)
    since = action.approved_at or action.created_at
    if when - since >= _TOLD_AFTER:
        notices.delayed(locked, action, since)
    return True
