"""An outside agent's run: it sends the calls, and they take the same way as any planner's."""

import time
from functools import partial

from blastwall.domain import limits
from blastwall.domain.planning import REVOKED, Call, Outcome
from blastwall.domain.requests import Finish, MakeCall
from blastwall.domain.values import canonical
from blastwall.engine import calls, endings
from blastwall.ledger import runs, transcript
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import AWAY, ActionRow, RunRow, StepKind, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_outcome
from blastwall.service.runs.waiting import wait_for
from blastwall_client.errors import Forbidden, NotFound, Stale
from blastwall_client.states import NEVER_HAPPENED, UNSENT, UNSETTLED, ActionState, PlannerKind, StopReason
from blastwall_client.verdicts import Notice
from blastwall_client.views import CallOutcome, Run

_FINISH_SECONDS = 30


async def call(caller: Caller, run_id: str, request: MakeCall) -> CallOutcome:
    """Returns when the call is done or waits for a person. A repeated step gives its present outcome."""
    run_id, is_new = await caller.ledger.transact(partial(_take, caller, run_id, request))
    if is_new:
        await caller.starter.wake(run_id)
    return await first_outcome(caller, run_id, request.step)


async def first_outcome(caller: Caller, run_id: str, step: int) -> CallOutcome:
    """Of a call that the caller has just made or repeated, once it is done or has a long wait ahead."""
    return await _await_outcome(caller, run_id, step, limits.WAIT_SECONDS, past_waits=False)


async def outcome(
    caller: Caller, run_id: str, step: int, seconds: float, *, past_waits: bool = True
) -> CallOutcome:
    """Of an earlier call, once it is done or `seconds` have passed.

    Unless `past_waits`, it also returns when a person is asked, or the receiver is not taking the write.
    """

    def find(tx: Transaction) -> str:
        run = _own(caller, tx, run_id, only_reads=True)
        if runs.step(tx, run.id, step) is None:
            raise NotFound(f"the run {run.id} has no step {step}")
        return run.id

    return await _await_outcome(caller, await caller.ledger.read(find), step, seconds, past_waits=past_waits)


async def finish(caller: Caller, run_id: str, request: Finish) -> Run:
    run_id = await caller.ledger.transact(partial(_finish, caller, run_id, request))
    await caller.starter.wake(run_id)
    return await lookups.run(caller, run_id, _FINISH_SECONDS)


def check_repeat(tx: Transaction, earlier: StepRow, made: Call, name: str) -> None:
    first = transcript.call_of(tx, earlier)
    if canonical([first.tool, first.args]) != canonical([made.tool, made.args]):
        raise Stale(f"{name} is another call of this run already", code="step_reused")


def take(caller: Caller, locked: LockedRun, made: Call, step: int, client_id: str | None = None) -> None:
    run = locked.run
    if run.ending:
        raise Stale(f"the run has stopped ({run.ending}), and takes no more calls", code="closed")
    if step > limits.STEPS_PER_RUN:
        raise Stale(f"the run {run.id} has had its {limits.STEPS_PER_RUN:,} calls; finish it", code="steps")
    terms = run.terms | caller.trace_terms
    if AWAY in terms and not runs.actions_of(locked.tx, run.id, UNSETTLED):
        del terms[AWAY]
    locked.set(terms=terms)
    locked.record("called", step=step, actor=run.requester)
    calls.take(caller.engine, locked, made, step=step, turn=step, client_id=client_id)


def last_try(tx: Transaction, step: StepRow) -> tuple[StepRow, ActionRow | None]:
    """The step and its write. If a person has proposed that again, those of the newest proposal."""
    while action := runs.action(tx, step.action_id) if step.action_id else None:
        again = runs.run(tx, action.proposed_again) if action.proposed_again else None
        if again is None or action.id not in again.again_of or action.state not in NEVER_HAPPENED:
            break
        following = runs.step(tx, again.id, again.again_of.index(action.id) + 1)
        assert following is not None
        step = following
    return step, action


def _own(caller: Caller, tx: Transaction, run_id: str, *, only_reads: bool = False) -> RunRow:
    run = runs.run(tx, run_id)
    if run is None or not caller.owns(run):
        run = Access(caller, tx).run(run_id)
    if run.requester != caller.user.name:
        raise Forbidden(f"only {run.requester}, who started this run, can drive it")
    if run.planner is not PlannerKind.EXTERNAL and not (only_reads and run.again_of):
        raise Stale(
            "this run has a planner of its own; start one with the planner `external`", code="planner"
        )
    return run


def _take(caller: Caller, run_id: str, request: MakeCall, tx: Transaction) -> tuple[str, bool]:
    locked = LockedRun.lock(tx, _own(caller, tx, run_id).id)
    made = Call(tool=request.tool, args=request.args, reason=request.reason)
    if earlier := runs.step(tx, locked.run.id, request.step):
        check_repeat(tx, earlier, made, f"step {request.step}")
    else:
        take(caller, locked, made, request.step)
    return locked.run.id, not earlier


async def _await_outcome(
    caller: Caller, run_id: str, number: int, seconds: float, *, past_waits: bool
) -> CallOutcome:
    until, watched = time.monotonic() + seconds, run_id

    def look(tx: Transaction, last: bool) -> CallOutcome | str | None:
        """Or the id of the run to watch, as the write may be in another than the call."""
        step = runs.step(tx, run_id, number)
        assert step is not None
        tried, action = last_try(tx, step)
        done = tried.done and not (action and action.state in UNSETTLED)
        if done or last or (not past_waits and action and _may_take_long(action)):
            return _show(caller, tx, step, tried, action, done=done)
        home = (action or tried).run_id
        return None if home == watched else home

    while True:
        seen = await wait_for(caller, watched, until - time.monotonic(), look, every_event=watched != run_id)
        if isinstance(seen, CallOutcome):
            return seen
        watched = seen


def _may_take_long(action: ActionRow) -> bool:
    return action.state is ActionState.AWAITING or (action.state in UNSENT and action.deferrals > 0)


def _show(
    caller: Caller, tx: Transaction, step: StepRow, tried: StepRow, action: ActionRow | None, *, done: bool
) -> CallOutcome:
    outcome, access = transcript.outcome_of(tx, tried, action), Access(caller, tx)
    if step.kind is StepKind.READ and step.outcome and not access.sees_read(access.run(step.run_id), step):
        outcome = Outcome(error=Notice(code=REVOKED, message="What this returned may no longer be read."))
    return show_outcome(access, step, action, outcome, done=done)


def _finish(caller: Caller, run_id: str, request: Finish, tx: Transaction) -> str:
    locked = LockedRun.lock(tx, _own(caller, tx, run_id).id)
    run = locked.run
    if run.ending not in (None, StopReason.ANSWERED, StopReason.IDLE):
        raise Stale(f"the run has stopped already ({run.ending})", code="closed")
    if waiting := runs.actions_of(tx, run.id, [ActionState.AWAITING]):
        raise Stale(f"{waiting[0].tool} ({waiting[0].id}) still waits for a person", code="awaiting")
    endings.end(locked, StopReason.ANSWERED, request.answer, actor=run.requester)
    return run.id
