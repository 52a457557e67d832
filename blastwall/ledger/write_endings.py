"""Who hears that a write was not done, and whether that needs attention.

`LockedRun.transition` asks here at every change of state, so no ending can pass untold.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from blastwall.domain.people import SYSTEM
from blastwall.domain.verdicts import EGRESS
from blastwall.ledger import outbox, runs, search, tries
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall_client.states import NEVER_HAPPENED, ActionState, StopReason

if TYPE_CHECKING:
    from blastwall.ledger.locked_run import LockedRun

_MOST_NAMED = 20
_UNTOLD = "untold"
"""In a run's terms: the writes whose ending waits to be told with the next ones, and since when."""
_LONGEST_WAIT = timedelta(seconds=30)
_WORDS = {
    ActionState.FAILED: ("Failed", "It failed, so it was not done."),
    ActionState.DENIED: ("Denied", "The gate denied it, so it was not done."),
    ActionState.EXPIRED: ("Expired", "It expired before it could be sent."),
    ActionState.CANCELLED: ("Not sent", "It was cancelled before it could be sent."),
    ActionState.REJECTED: ("Rejected", "It was rejected, so it was not done."),
    ActionState.UNKNOWN: ("Outcome unknown", "It was sent, and may or may not have been done."),
}


def needs_attention(locked: "LockedRun", action: ActionRow, actor: str) -> bool:
    """For a write in its new state. One that a person has ended has had their attention."""
    run = locked.run
    if action.state not in NEVER_HAPPENED or actor != SYSTEM or run.ending is StopReason.CANCELLED:
        return False
    if tries.was_done_after_all(locked.tx, action):
        return False
    is_unwatched = action.state is ActionState.FAILED and "trigger" in run.terms  # Nobody reads its answer.
    return action.tier != EGRESS and bool(action.was_approved or action.again_of or is_unwatched)


def is_told(run: RunRow, action: ActionRow) -> bool:
    """After a restore, each person gets one message about all of it instead."""
    is_wanted = action.needs_attention or action.was_approved or action.state is ActionState.REJECTED
    return action.state in _WORDS and is_wanted and not run.restored


def tell(locked: "LockedRun", ended: Sequence[tuple[ActionRow, str]]) -> None:
    """Each write comes with whoever ended it. A person gets one notification for those that ended alike."""
    alike: dict[tuple[str, ActionState, str], list[ActionRow]] = defaultdict(list)
    for action, actor in _due(locked, ended):
        for name in {name.lower() for name in _concerned(locked, action)} - {actor.lower()}:
            alike[name, action.state, actor].append(action)
    for (name, state, actor), actions in alike.items():
        # Those who answer for a tool or a trigger need not have the right to its records.
        involved = {each.lower() for action in actions for each in _involved(locked, action)}
        titles = [action.title if name in involved else action.tool for action in actions]
        what = titles[0] if len(actions) == 1 else f"{len(actions)} writes"
        headline, sentence = _WORDS[state]
        # The reasons stay with the write: they may quote its record, or be a person's note.
        lines = [sentence if actor == SYSTEM else f"{sentence} {actor} decided that."]
        lines += [f"- {title}" for title in titles[:_MOST_NAMED] if len(actions) > 1]
        is_open = any(action.is_unresolved for action in actions)
        lines += [
            "To settle it: blastwall attention" if is_open else f"To see it: blastwall show {locked.run.id}"
        ]
        subject = f"{headline}: {what}, for {locked.run.requester}"
        outbox.post(locked, f"write_{state}", [name], subject, "\n".join(lines), *(row.id for row in actions))


def _due(locked: "LockedRun", ended: Sequence[tuple[ActionRow, str]]) -> Sequence[tuple[ActionRow, str]]:
    """A run sends its writes one by one, so a batch that is refused would otherwise be told one by one."""
    terms = dict(locked.run.terms)
    untold = terms.pop(_UNTOLD, None) or {"writes": [], "since": None}
    own = [action.id for action, actor in ended if actor == SYSTEM]
    if not (own or untold["writes"]):
        return ended
    since = datetime.fromisoformat(untold["since"]) if untold["since"] else locked.now
    if locked.sends_next and locked.run.status.is_open and locked.now - since < _LONGEST_WAIT:
        locked.set(terms=terms | {_UNTOLD: {"writes": untold["writes"] + own, "since": since.isoformat()}})
        return [(action, actor) for action, actor in ended if actor != SYSTEM]
    locked.set(terms=terms)
    earlier = sorted(runs.actions_by_id(locked.tx, untold["writes"]).values(), key=lambda action: action.step)
    return [*((action, SYSTEM) for action in earlier if is_told(locked.run, action)), *ended]


def _concerned(locked: "LockedRun", action: ActionRow) -> list[str]:
    if action.state is ActionState.UNKNOWN:  # The others hear that the run is handed off.
        return _approvers(locked, action)
    stand_ins = locked.run.hand_off_to if action.needs_attention else []
    return [*_involved(locked, action), *stand_ins]


def _involved(locked: "LockedRun", action: ActionRow) -> list[str]:
    return [action.requester, *_approvers(locked, action)]


def _approvers(locked: "LockedRun", action: ActionRow) -> list[str]:
    """If it was asked again, those whose approval that made void."""
    if action.approvals or not action.approved_at:
        return action.approvals
    approved = (
        each for each in search.events_about(locked.tx, action)[::-1] if each.kind == "write_approved"
    )
    return next((each.data.get("approvers", [each.actor]) for each in approved), [])
