"""How a run stops: first the reason is set, and once nothing is in flight or left to roll back, it closes."""

from blastwall.domain.people import SYSTEM
from blastwall.domain.values import Json
from blastwall.engine import calls, notices, summaries
from blastwall.ledger import runs, tries
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import RunRow
from blastwall.policies.stopping import outweighs
from blastwall_client.states import (
    TOUCHED,
    UNSENT,
    ActionState,
    OnFailure,
    RunKind,
    RunStatus,
    StopReason,
    UndoOutcome,
)
from blastwall_client.verdicts import Notice

_FIXED_STATUS = {
    StopReason.ANSWERED: RunStatus.COMPLETED,
    StopReason.IDLE: RunStatus.COMPLETED,
    StopReason.CANCELLED: RunStatus.CANCELLED,
    StopReason.UNKNOWN: RunStatus.HANDED_OFF,
    StopReason.NO_APPROVER: RunStatus.HANDED_OFF,
    StopReason.BLOCKED: RunStatus.HANDED_OFF,
    StopReason.STALE_PREVIEW: RunStatus.FAILED,
}
"""For every other reason the run has stopped short, and follows its agent's `on_failure`."""


def end(
    locked: LockedRun, reason: StopReason, answer: str | None, *, actor: str = SYSTEM, **result: Json
) -> None:
    """`answer` is the run's answer, or why it has none."""
    if locked.run.status.is_open and outweighs(reason, locked.run.ending):
        content = locked.store_content({"answer": answer, **result})
        locked.set(ending=reason, ended_by=actor, result=content)
        if reason is not StopReason.ANSWERED:
            locked.record("stopping", content, actor=actor, stop_reason=reason)


def rolls_back(run: RunRow) -> bool:
    return not run.stopped_with and _final_status(run) in (RunStatus.CANCELLED, RunStatus.FAILED)


def stop_follow_ups(locked: LockedRun) -> None:
    """Stop the runs that have proposed its writes again. Its roll-back takes their writes with its own."""
    run = locked.run
    if run.stops_too or run.rolling_back or not rolls_back(run):
        return
    follow_ups = tries.with_runs_proposing_again(locked.tx, [run.id])[1:]
    for other in (LockedRun.lock(locked.tx, run_id) for run_id in follow_ups):
        if not other.run.rolling_back:
            other.set(terms=other.run.terms | {"stopped_with": run.id})
        if other.run.status.is_open:
            why = f"It proposed writes of {run.id} again, and that run is being rolled back."
            cancel(other, why, actor=run.ended_by or SYSTEM)
    if follow_ups:
        locked.set(terms=run.terms | {"stops_too": follow_ups})


def cancel(locked: LockedRun, why: str, *, actor: str) -> None:
    end(locked, StopReason.CANCELLED, why, actor=actor)
    drop_unsent(locked)
    locked.set(status=RunStatus.RUNNING)
    stop_follow_ups(locked)


def drop_unsent(locked: LockedRun) -> None:
    reason = Notice(code="cancelled", message=f"The run stopped ({locked.run.ending}) before this was done.")
    if locked.run.ending is StopReason.ANSWERED:
        return
    for action in runs.actions_of(locked.tx, locked.run.id, UNSENT):
        locked.transition(action, ActionState.CANCELLED, reason)
    for step in runs.pending_steps(locked.tx, locked.run.id):
        calls.refuse(locked, step, reason)
    locked.set(asking_until=None)


def close(locked: LockedRun) -> None:
    """Final. A run that did not complete lists what it touched, and tells the people concerned."""
    tx = locked.tx
    if locked.run.ending is None:
        end(locked, StopReason.ANSWERED, None)
    run, status = locked.run, _final_status(locked.run)
    result = tx.read_content(run.result)
    if run.kind is RunKind.UNDO or run.rolling_back:
        _drop_undos(locked)
        notices.undos_stuck(locked)
        notices.overwritten(locked)
    if run.kind is RunKind.UNDO:
        result = {"answer": summaries.join(result.get("answer"), summaries.of_undo(tx, run))}
    elif status is not RunStatus.COMPLETED:
        touched = [action for action in runs.concerned_by(tx, run) if action.state in TOUCHED]
        # A planner's own words may quote what it read, and stay in the run.
        notices.stopped(locked, status, None if "sources" in result else result.get("answer"), touched)
        result = result | {"answer": summaries.join(result.get("answer"), summaries.of_touched(touched))}
    elif run.continues:
        _give_back_hand_off(locked, run.continues)
    content = run.result if result == tx.read_content(run.result) else locked.store_content(result)
    locked.set(status=status, result=content, clock_since=None)
    locked.record("run_closed", content, status=status, stop_reason=run.ending)


def give_up(locked: LockedRun, cause: str) -> None:
    """After a fault in Blastwall itself: put the run before a person rather than try for ever."""
    if not locked.run.status.is_open:
        return
    reason = Notice(code="error", message=cause)
    for action in runs.actions_of(locked.tx, locked.run.id, [ActionState.SENDING]):
        locked.transition(action, ActionState.UNKNOWN, reason, attempt=None, doubtful=True)
        end(locked, StopReason.UNKNOWN, cause)
    if (undo := runs.next_undo(locked.tx, locked.run.id)) and (
        undoing := runs.action(locked.tx, undo.action_id)
    ):
        if undoing.state is ActionState.UNDOING and undoing.undo_run == locked.run.id:
            LockedRun.lock(locked.tx, undoing.run_id).transition(
                undoing, ActionState.UNDO_FAILED, reason, **undoing.after_failed_undo(undo)
            )
        locked.update_undo(
            undo, outcome=UndoOutcome.FAILED, note=locked.store_content({"reason": reason.model_dump()})
        )
    end(locked, StopReason.ERROR, cause)
    locked.set(terms=locked.run.terms | {"on_failure": OnFailure.HAND_OFF})
    drop_unsent(locked)
    close(locked)


def _final_status(run: RunRow) -> RunStatus:
    if run.ending in _FIXED_STATUS:
        return _FIXED_STATUS[run.ending]
    return RunStatus.FAILED if run.terms.get("on_failure") == OnFailure.ROLL_BACK else RunStatus.HANDED_OFF


def _give_back_hand_off(locked: LockedRun, continued: str) -> None:
    """A continuation whose every write was denied has not dealt with the hand-off, so another may."""
    actions = runs.actions_of(locked.tx, locked.run.id)
    if not actions or any(action.state is not ActionState.DENIED for action in actions):
        return
    earlier = LockedRun.lock(locked.tx, continued)
    if earlier.run.status is RunStatus.HANDED_OFF:
        terms = {name: value for name, value in earlier.run.terms.items() if name != "continued_as"}
        earlier.set(settled=False, terms=terms)
        earlier.record("hand_off_reopened", run=locked.run.id)


def _drop_undos(locked: LockedRun) -> None:
    if runs.next_undo(locked.tx, locked.run.id):
        note = locked.store_content(
            {"reason": {"code": "cancelled", "message": "The undo stopped before this write."}}
        )
        for undo in runs.undos_of(locked.tx, locked.run.id):
            if undo.outcome is UndoOutcome.PENDING:
                locked.update_undo(undo, outcome=UndoOutcome.STAYS, note=note)
