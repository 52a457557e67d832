"""What a run does next. Every step ends here, in its last transaction, so the ledger alone decides."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from blastwall.domain import limits
from blastwall.domain.steps import NextStep, Phase
from blastwall.engine import endings
from blastwall.engine.ordering import with_blockers
from blastwall.infra.settings import Budget
from blastwall.ledger import controls, runs, stateless
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import AWAY, ActionRow, StepKind, UndoRow
from blastwall.policies.stopping import spent_budget
from blastwall_client.states import (
    TOUCHED,
    UNSETTLED,
    ActionState,
    PlannerKind,
    RunKind,
    RunStatus,
    StopReason,
)
from blastwall_client.verdicts import Notice

# If a step has not reported by then, the sweeper makes sure that the run still has a workflow.
_CHECK_UP_SECONDS = 20
_EXTENSION = timedelta(hours=1)
_FOLLOW_UP_PAUSE = timedelta(seconds=1)


def next_step(locked: LockedRun) -> NextStep:
    step = _decide(locked) if locked.run.status.is_open else _step(locked, Phase.DONE)
    seconds = step.seconds if step.kind is Phase.WAIT else _CHECK_UP_SECONDS
    locked.sleep_until(locked.now + timedelta(seconds=seconds))
    locked.sends_next = step.kind is Phase.SEND
    return step


def expire_if_due(locked: LockedRun, action: ActionRow) -> ActionRow:
    """On the database's time and under the run's lock, so an approval and its expiry cannot both win."""
    asked = action.state in (ActionState.AWAITING, ActionState.APPROVED)
    if not asked or action.expires_at is None or locked.now < action.expires_at:
        return action
    if controls.read(locked.tx).is_halted(action.tool):  # Nobody can approve it, so it goes on waiting.
        locked.note(action, "expiry_extended")
        return locked.update_action(action, expires_at=locked.now + _EXTENSION, held=True)
    when, setbacks = "before anybody decided", list[Notice]()
    if action.state is ActionState.APPROVED:
        when = "before it could be sent"
        setbacks = runs.reasons_of(locked.tx, action) if action.deferrals else []
    elif action.approvals:
        when = f"with too few approvals: only from {', '.join(action.approvals)}"
    reason = Notice(code="expired", message=f"The request to approve {action.tool} expired {when}.")
    endings.end(locked, StopReason.EXPIRED, reason.message)
    return locked.transition(action, ActionState.EXPIRED, reason, *setbacks)


def _decide(locked: LockedRun) -> NextStep:
    if locked.run.kind is RunKind.INGEST:
        file = runs.first_pending_step(locked.tx, locked.run.id)
        return _close(locked) if locked.run.ending else _step(locked, Phase.INGEST, file.step if file else 0)
    if locked.run.to_check and not locked.run.ending:  # Step 0 compares the whole check with the preview.
        undo = runs.next_undo(locked.tx, locked.run.id, locked.run.to_check)
        return _undo(locked, undo) if undo else _step(locked, Phase.UNDO)
    if locked.run.kind is RunKind.UNDO:
        undo = runs.next_undo(locked.tx, locked.run.id)
        return _undo(locked, undo) if undo and (locked.run.ending is None or undo.claimed) else _close(locked)

    actions = [expire_if_due(locked, each) for each in runs.actions_of(locked.tx, locked.run.id, UNSETTLED)]
    if locked.run.asking_until and locked.now >= locked.run.asking_until:
        endings.end(locked, StopReason.EXPIRED, "Nobody answered the agent's question in time.")
    awaiting = bool(locked.run.asking_until) or any(each.state is ActionState.AWAITING for each in actions)
    _keep_time(locked, stands_still=awaiting or any(each.deferrals for each in actions))
    if not awaiting:
        locked.set(status=RunStatus.RUNNING)
    # Whatever else has happened, a write in flight is followed to its outcome.
    if sending := next((action for action in actions if action.state is ActionState.SENDING), None):
        return _when_due(locked, Phase.RECONCILE, sending.step, sending.tool, sending.not_before)
    if locked.run.is_live and (step := _open_call(locked, actions) or _new_turn(locked)):
        return step
    return _stop(locked)


def _keep_time(locked: LockedRun, *, stands_still: bool) -> None:
    run = locked.run
    if run.planner is PlannerKind.EXTERNAL or run.ending:
        return
    left = run.seconds_left(locked.now)
    if left is None:
        locked.set(clock_since=None if stands_still else locked.now)
    elif stands_still:
        locked.set(clock_since=None, clock_spent=run.terms["seconds"] - left)
    elif spent := spent_budget(run.terms, seconds=run.terms["seconds"] - left):
        endings.end(locked, *spent)


def _open_call(locked: LockedRun, actions: Sequence[ActionRow]) -> NextStep | None:
    """The step for a call that the run has taken. None once they are all settled."""
    if ready := _ready_to_send(locked, actions):
        return _step(locked, Phase.SEND, ready.step, [ready.tool])
    awaiting = [action for action in actions if action.state is ActionState.AWAITING]
    reminders = [time for action in awaiting for time in (action.remind_at, action.escalate_at) if time]
    if any(time <= locked.now for time in reminders):
        return _step(locked, Phase.REMIND)
    if pending := runs.pending_steps(locked.tx, locked.run.id):
        turn = [step for step in pending if step.turn == pending[0].turn]
        if reads := [step for step in turn if step.kind is StepKind.READ][: limits.CALLS_AT_ONCE]:
            return _step(locked, Phase.READ, reads[0].step, [step.tool for step in reads])
        if not locked.run.asking_until:
            return _step(locked, Phase.GATE, turn[0].step, [step.tool for step in turn])
    elif not actions:
        return None
    if awaiting or locked.run.asking_until:
        locked.set(status=RunStatus.WAITING)
    # The caller of a stateless run gets a new one, and so does not need this one kept open.
    if locked.run.planner is PlannerKind.EXTERNAL and stateless.MARK not in locked.run.terms:
        locked.set(terms=locked.run.terms | {AWAY: True})
    times = [
        locked.run.asking_until,
        *reminders,
        *(time for each in actions for time in (each.expires_at, each.not_before)),
    ]
    if (left := locked.run.seconds_left(locked.now)) is not None:
        times.append(locked.now + timedelta(seconds=left))
    return _wait(locked, min(time for time in times if time and time > locked.now))


def _ready_to_send(locked: LockedRun, actions: Sequence[ActionRow]) -> ActionRow | None:
    for action, blocker in with_blockers(locked.tx, actions):
        is_due = action.not_before is None or action.not_before <= locked.now
        if blocker is None and action.state is not ActionState.AWAITING and is_due:
            return action
    return None


def _new_turn(locked: LockedRun) -> NextStep | None:
    """The planner's next turn, or the outside agent's next call. None if the run is over."""
    run, terms = locked.run, locked.run.terms
    if run.ending:
        return None
    if run.planner is PlannerKind.EXTERNAL:
        seconds = max(terms["idle"], terms.get("come_back", Budget().come_back) if AWAY in terms else 0)
        idle_at = run.updated_at + timedelta(seconds=seconds)
        if locked.now < idle_at:
            return _wait(locked, idle_at)
        endings.end(locked, StopReason.IDLE, f"No call came for {seconds:g} seconds.")
    elif spent := spent_budget(terms, turns=run.turns, tokens=run.tokens):
        endings.end(locked, *spent)
    else:
        return _step(locked, Phase.PLAN, run.turns + 1, seconds=run.seconds_left(locked.now) or 0)
    return None


def _stop(locked: LockedRun) -> NextStep:
    endings.drop_unsent(locked)
    if locked.run.rolling_back:
        undo = runs.next_undo(locked.tx, locked.run.id)
        return _undo(locked, undo) if undo else _close(locked)
    if not endings.rolls_back(locked.run):
        return _close(locked)
    endings.stop_follow_ups(locked)
    # Each of those first follows its write in flight to the outcome.
    if any(run.status.is_open for run in runs.runs_by_id(locked.tx, locked.run.stops_too).values()):
        return _wait(locked, locked.now + _FOLLOW_UP_PAUSE)
    is_touched = any(action.state in TOUCHED for action in runs.concerned_by(locked.tx, locked.run))
    return _step(locked, Phase.ROLL_BACK) if is_touched else _close(locked)


def _undo(locked: LockedRun, undo: UndoRow) -> NextStep:
    kind = Phase.RECONCILE_UNDO if undo.attempt or undo.doubtful else Phase.UNDO
    action = runs.actions_by_id(locked.tx, [undo.action_id])[undo.action_id]
    return _when_due(locked, kind, undo.position, action.tool, undo.not_before)


def _close(locked: LockedRun) -> NextStep:
    endings.close(locked)
    return _step(locked, Phase.DONE)


def _when_due(locked: LockedRun, kind: Phase, step: int, tool: str, not_before: datetime | None) -> NextStep:
    return (
        _wait(locked, not_before)
        if not_before and not_before > locked.now
        else _step(locked, kind, step, [tool])
    )


def _wait(locked: LockedRun, until: datetime) -> NextStep:
    return _step(locked, Phase.WAIT, seconds=(until - locked.now).total_seconds())


def _step(
    locked: LockedRun, kind: Phase, step: int = 0, tools: Sequence[str] = (), seconds: float = 0
) -> NextStep:
    run = locked.run
    about = {"agent": run.agent, "kind": run.kind.value, "status": run.status.value}
    if not run.is_live:
        about["stop_reason"] = str(run.ending)
    if parent := run.terms.get("traceparent"):
        about["traceparent"] = parent
    return NextStep(run.id, kind, step, list(tools), seconds, about)
