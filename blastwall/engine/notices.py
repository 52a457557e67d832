"""Who is told what. A notification names tools and records but carries no payload: that stays in the run."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from blastwall.engine.summaries import join, listing, of_not_done, of_touched
from blastwall.ledger import outbox, runs, search
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import OVERWRITTEN, ActionRow
from blastwall_client.states import UNDO_STUCK, ActionState, RunKind, RunStatus

_ASKING = {
    "requested": "Approval needed",
    "reminder": "Approval expires soon",
    "escalated": "Approval escalated",
}


def applied(locked: LockedRun, action: ActionRow, *, warned: bool) -> None:
    """`warned`: its receipt has a `warning`, as when the receiver dropped a field."""
    if (action.tier == 2 or warned) and not locked.run.restored:
        subject = f"{action.title}, for {action.requester}"
        check = f"It did not land quite as sent: blastwall show {action.run_id}" if warned else None
        approved = f"Approved by {', '.join(action.approvals)}." if action.approvals else None
        did, undo = f"The agent {action.agent} did {subject}.", f"To take it back: blastwall undo {action.id}"
        text = join(did, approved, check, undo)
        outbox.post(locked, "write_applied", [action.requester, action.owner], subject, text, action.id)


def duplicated(locked: LockedRun, action: ActionRow, twins: Sequence[ActionRow]) -> None:
    """Those who only stand in, or asked for another try, need not have the right to its record."""
    text = join(
        "It was tried again in the belief that it had failed, and the receiver has done both tries.",
        "To settle it: blastwall attention",
    )
    direct = {action.requester.lower(), action.owner.lower()}
    others = [*(twin.requester for twin in twins), *locked.run.hand_off_to]
    for names, what in ((direct, action.title), (set(map(str.lower, others)) - direct, action.tool)):
        if names:
            subject = f"Done twice: {what}, for {action.requester}"
            outbox.post(locked, "write_duplicated", sorted(names), subject, text, action.id)


def asked(locked: LockedRun, approver: str, actions: Sequence[ActionRow], kind: str = "requested") -> None:
    what = actions[0].title if len(actions) == 1 else f"{len(actions)} writes"
    subject = f"{_ASKING[kind]}: {what}, for {locked.run.requester}"
    lines = [
        action.title + (f" (approvals so far: {', '.join(action.approvals)})" if action.approvals else "")
        for action in actions
    ]
    text = join(listing(lines), "To decide: blastwall approvals")
    outbox.post(locked, f"approval_{kind}", [approver], subject, text, actions[0].id)


def delayed(locked: LockedRun, action: ActionRow, since: datetime) -> None:
    """Each person hears once since the approval, of all the writes that were approved alike."""
    notes = search.notifications_of(locked.tx, action.run_id)
    told = {note.recipient for note in notes if note.kind == "write_delayed" and note.created_at >= since}
    if not (names := [name for name in (action.requester, *action.approvals) if name.lower() not in told]):
        return
    others = [
        each.id
        for each in runs.actions_of(locked.tx, action.run_id, [ActionState.APPROVED])
        if each.id != action.id and (each.tool, each.approvals) == (action.tool, action.approvals)
    ]
    text = join(
        "It is approved, and the receiver is not taking it. It is tried until it expires.",
        f"To see it: blastwall show {action.run_id}",
    )
    subject = f"Delayed: {f'{len(others) + 1} writes' if others else action.title}, for {action.requester}"
    outbox.post(locked, "write_delayed", names, subject, text, action.id, *others)


def unapprovable(locked: LockedRun, actions: Sequence[ActionRow]) -> None:
    """It names no record, as an owner need not have the right to it."""
    run, theirs = locked.run, defaultdict(list)
    for action in actions:
        for name in {each.lower() for each in (run.requester, action.owner, *run.hand_off_to)}:
            theirs[name].append(action)
    text = join(
        "The policy or people's roles have changed, and too few people may now approve it. "
        "It waits until they can, it is withdrawn, or it expires.",
        "To settle it: blastwall attention",
    )
    for name, own in theirs.items():
        what = own[0].tool if len(own) == 1 else f"{len(own)} writes"
        subject = f"Nobody can approve {what}, for {run.requester}"
        outbox.post(locked, "write_unapprovable", [name], subject, text, *(row.id for row in own))


def stopped(locked: LockedRun, status: RunStatus, why: str | None, touched: Sequence[ActionRow]) -> None:
    """Only the requester is told all of it. An owner hears of their own tools' writes."""
    run = locked.run
    if run.dry_run or run.restored:  # Each person gets one message about the whole restore.
        return
    if status is RunStatus.CANCELLED and all(action.state is ActionState.UNDONE for action in touched):
        return
    actions = runs.actions_of(locked.tx, run.id)
    owners = [action.owner for action in actions]
    subject = f"A run for {run.requester} stopped: {status.replace('_', ' ')} ({run.ending})"
    texts = {run.requester.lower(): join(why, of_not_done(actions), of_touched(touched))}
    for name in map(str.lower, [*owners, *run.hand_off_to]):
        theirs = [action for action in touched if action.owner.lower() == name]
        texts.setdefault(name, of_touched(theirs) if theirs else "")
    for name, text in texts.items():
        is_other = name != run.requester.lower() and status is RunStatus.HANDED_OFF
        hint = "To settle it: blastwall attention" if is_other else f"To see it: blastwall show {run.id}"
        outbox.post(locked, f"run_{status}", [name], subject, join(text, hint))


def supervised(locked: LockedRun, agent: str, tool: str, owners: Collection[str]) -> None:
    subject = f"{tool} is now under supervision for the agent {agent}"
    cause = (
        f"{locked.run.requester} asked for an undo of"
        if locked.run.kind is RunKind.UNDO
        else "A run rolled back"
    )
    text = f"{cause} its writes, so a person now confirms each call."
    outbox.post(locked, "tool_supervised", owners, subject, text)


def undos_stuck(locked: LockedRun) -> None:
    """When an undo or a roll-back ends, each person hears once of all that it could not take back."""
    tx, run = locked.tx, locked.run
    if run.dry_run or run.restored:
        return
    listed = runs.concerned_by(tx, run)
    if not (stuck := [each for each in listed if each.state in UNDO_STUCK and each.undo_run == run.id]):
        return
    undoer = runs.undo_at(tx, run.id, 1).undoer.lower()
    theirs: dict[str, list[ActionRow]] = defaultdict(list)
    for action in stuck:
        for name in {undoer, action.owner.lower()}:
            theirs[name].append(action)
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, own in theirs.items():
        if len(own) == 1:
            _undo_stuck(LockedRun.lock(tx, own[0].run_id), own[0], name, with_cause=name == undoer)
        else:
            alike[tuple(action.id for action in own)].append(name)
    for names in alike.values():
        own = theirs[names[0]]
        text = join(listing([action.title for action in own]), "To settle them: blastwall attention")
        outbox.post(locked, "undo_stuck", names, f"Not undone: {len(own):,} writes", text)


def _undo_stuck(home: LockedRun, action: ActionRow, name: str, *, with_cause: bool) -> None:
    """The cause may quote the record, so it is not for an owner."""
    causes = runs.reasons_of(home.tx, action) if with_cause else []
    text = join(*(cause.message for cause in causes), "To settle it: blastwall attention")
    outbox.post(home, "undo_stuck", [name], f"Not undone: {action.title}", text, action.id)


def overwritten(locked: LockedRun) -> None:
    """When a forced undo ends, each person hears once of all their writes that it overwrote."""
    theirs: dict[str, list[ActionRow]] = defaultdict(list)
    if lost := locked.run.terms.get(OVERWRITTEN):
        for _, action in sorted(runs.actions_by_id(locked.tx, lost).items()):
            theirs[action.requester].append(action)
    for name, own in theirs.items():
        if len(own) == 1:
            what, text = own[0].title, "an earlier write to this record, so what yours set is gone."
        else:  # By id, as the message is kept in one run, and must not name the records of others.
            lines = listing([f"{action.tool}: {action.id}" for action in own])
            what, text = f"{len(own):,} writes", join("earlier writes, so what these set is gone:", lines)
        home, text = (
            LockedRun.lock(locked.tx, own[0].run_id),
            f"{locked.run.requester} forced the undo of {text}",
        )
        outbox.post(home, "write_overwritten", [name], f"Overwritten: {what}", text, own[0].id)
