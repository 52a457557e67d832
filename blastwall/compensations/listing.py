"""The list of an undo, or of a run's own roll-back."""

from collections.abc import Iterable, Sequence
from functools import partial

from blastwall.compensations.checks import obstacle
from blastwall.domain.people import SYSTEM
from blastwall.domain.steps import NextStep
from blastwall.domain.verdicts import EGRESS, IRREVERSIBLE
from blastwall.engine import notices
from blastwall.engine.engine import Engine
from blastwall.engine.next_step import next_step
from blastwall.ledger import runs
from blastwall.ledger.controls import LockedControls, standings
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, UndoRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import TOUCHED, ActionState, RunKind, RunStatus, StopReason, UndoOutcome
from blastwall_client.verdicts import Notice

LISTED = (TOUCHED | {ActionState.SENDING}) - {ActionState.UNDONE}
"""The states of writes that are, or may be, in effect."""

RESEND = "resend"
"""In an undo's terms: a person has named one write and forced it, so an undo in doubt may go out again."""

_CHECKS_AN_EVENT = 10  # Often enough for a page to show progress.

Owners = dict[tuple[str, str], str]
"""By agent and tool."""


def newest_first(actions: Iterable[ActionRow]) -> list[ActionRow]:
    """The writes by time of sending, which differs from step order after a wait for a person."""
    return sorted(
        (action for action in actions if action.tier != EGRESS),
        key=lambda action: (action.sent_at or action.created_at, action.step),
        reverse=True,
    )


def enlist(
    locked: LockedRun, actions: Sequence[ActionRow], undoer: str, *, force: bool = False, merge: bool = False
) -> list[UndoRow]:
    entry = partial(UndoRow, run_id=locked.run.id, undoer=undoer, force=force, merge=merge)
    undos = [
        entry(position=position, action_id=action.id) for position, action in enumerate(actions, start=1)
    ]
    locked.add_undos(undos)
    return undos


def conclude(
    locked: LockedRun, undo: UndoRow, action: ActionRow, outcome: UndoOutcome, why: Notice | None
) -> None:
    note = locked.store_content({"reason": why.model_dump() if why else None, "target": action.target})
    if locked.run.to_check:
        locked.update_undo(undo, checked=outcome, note=note)
        locked.set(terms=locked.run.terms | {"to_check": undo.position + 1})
        if undo.position % _CHECKS_AN_EVENT == 0:
            locked.record("undo_checking", writes=undo.position)
        return
    locked.update_undo(undo, outcome=outcome, note=note, attempt=None)
    about = {"action": action.id, "run": action.run_id, "tool": action.tool}
    locked.record("undo_concluded", note, undo.finding, step=None, actor=SYSTEM, outcome=outcome, **about)


def begin(engine: Engine, locked: LockedRun, actions: Sequence[ActionRow], *, force: bool) -> None:
    """What follows from an undo as such, once it is certain to go ahead."""
    for run_id in sorted(locked.run.terms.get("runs", [])):
        if (undone := runs.run(locked.tx, run_id)) and undone.status is RunStatus.HANDED_OFF:
            LockedRun.lock(locked.tx, run_id).set(settled=True)
    supervise(locked, to_supervise(engine, locked.tx, actions, force=force), locked.run.requester)


def to_supervise(engine: Engine, tx: Transaction, actions: Iterable[ActionRow], *, force: bool) -> Owners:
    """A compensation says that the agent got it wrong, so that tool's calls are confirmed from then on."""
    writes = engine.catalog.writes
    return {
        (action.agent, action.tool): writes[action.tool].options.owner
        for action in actions
        if not obstacle(tx, writes.get(action.tool), action, force=force)
    }


def supervise(locked: LockedRun, owners: Owners, actor: str) -> None:
    for (agent, tool), owner in sorted(owners.items()):
        reason = f"{'Undo' if locked.run.kind is RunKind.UNDO else 'Roll-back of'} {locked.run.id}"
        switches, before = LockedControls.lock(locked.tx), standings(locked.tx).get((agent, tool))
        is_new = not (before and before.supervised)
        if is_new or (before and before.streak):  # Earlier approvals no longer count towards a promotion.
            switches.set_standing(agent, tool, supervised=True, actor=actor, reason=reason)
        if is_new:
            notices.supervised(locked, agent, tool, [owner])


async def roll_back(engine: Engine, due: NextStep) -> NextStep:
    return await engine.ledger.change(due.run_id, partial(_list_roll_back, engine, due))


def _list_roll_back(engine: Engine, due: NextStep, locked: LockedRun) -> NextStep:
    if (actual := next_step(locked)) != due:
        return actual
    run = locked.run
    actions = newest_first(action for action in runs.concerned_by(locked.tx, run) if action.state in LISTED)
    undoer = run.requester if run.ended_by in (None, SYSTEM) else str(run.ended_by)
    locked.set(rolling_back=True)
    locked.record("rolling_back", writes=len(actions))
    barrier, undone = None, []
    for undo, action in zip(enlist(locked, actions, undoer), actions, strict=True):
        if barrier := barrier or _barrier(engine, action):
            conclude(locked, undo, action, UndoOutcome.STAYS, barrier)
        else:
            undone.append(action)
    if not (run.ending is StopReason.CANCELLED and undoer == run.requester):
        supervise(locked, to_supervise(engine, locked.tx, undone, force=False), run.ended_by or SYSTEM)
    return next_step(locked)


def _barrier(engine: Engine, action: ActionRow) -> Notice | None:
    """Others may have acted on such a write, so taking back what led to it is a person's decision."""
    tool = engine.catalog.writes.get(action.tool)
    if action.tier == IRREVERSIBLE:
        why = "is irreversible"
    elif action.state is ActionState.UNKNOWN:
        why = "has an unknown outcome"
    elif tool is None or not tool.has("current"):
        why = "cannot be checked for later changes"
    else:
        return None
    return Notice(code="barrier", message=f"Nothing rolls back by itself past {action.title}, which {why}.")
