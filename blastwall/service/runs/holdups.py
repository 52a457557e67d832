"""What keeps a write from going on, and what a person can do about one that was not done."""

from typing import Literal

from blastwall.ledger import controls, tries
from blastwall.ledger.rows import ActionRow
from blastwall.service.access.visibility import Viewer
from blastwall_client.states import UNSENT, ActionState
from blastwall_client.verdicts import Notice

FollowUp = Literal["propose_again", "dismiss"]
_NO_APPROVER = Notice(
    code="no_approver", message="Too few people may approve it, since the policy or their roles have changed."
)


def holdup_of(viewer: Viewer, action: ActionRow) -> Notice | None:
    if action.state not in UNSENT:
        return None
    if action.asked_at and (halt := controls.halt_on(viewer.tx, viewer.controls, action.tool)):
        message = f"It waits, and can be approved once the halt is lifted. Writes are halted by {halt}"
        return Notice(code="halted", message=message)
    if action.state is ActionState.AWAITING:
        return _NO_APPROVER if action.needs_attention else None
    blocker = viewer.blocker_of(action)
    if blocker and (blocker.state is ActionState.AWAITING or blocker.deferrals):
        why = "still waits for approval" if blocker.state is ActionState.AWAITING else "is being tried again"
        message = f"It goes after step {blocker.step} of its run, which is to the same record and {why}."
        return Notice(code="queued", message=message)
    if action.deferrals:
        tries = "once" if action.deferrals == 1 else f"{action.deferrals} times"
        message = f"The receiver is not taking it. It has been tried {tries}, and is tried until it expires."
        return Notice(code="retrying", message=message)
    return None


def follow_ups_of(viewer: Viewer, action: ActionRow) -> list[FollowUp]:
    found: list[FollowUp] = []
    is_whole = action.can_be_proposed_again and viewer.tx.read_content(action.proposal)
    is_wanted = is_whole and not (viewer.run_of(action).dry_run or viewer.is_called_off(action))
    is_due = is_wanted and not tries.was_done_after_all(viewer.tx, action)
    if is_due and viewer.engine.write_tool(action.agent, action.tool):
        found.append("propose_again")
    if action.needs_attention:
        found.append("dismiss")
    return found if found and viewer.may_follow_up(action) else []
