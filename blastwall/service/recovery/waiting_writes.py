"""Keeping the writes that wait in step with halts, and with the policy and the people who could approve."""

import time
from functools import partial

from blastwall.engine import notices
from blastwall.engine.engine import Engine
from blastwall.engine.judging import Judge
from blastwall.ledger import controls, runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.workflows.starter import WorkflowStarter
from blastwall_client.states import ActionState

_WAITING = (ActionState.AWAITING, ActionState.APPROVED)
_ANYWAY_SECONDS = 300  # Rights also change with the time of day, and with the roles that a sign-in gives.


class WaitingWrites:
    """A background job. Any number of workers may do it side by side."""

    def __init__(self, engine: Engine, starter: WorkflowStarter) -> None:
        self._engine, self._starter = engine, starter
        self._seen: object = None
        self._due = 0.0

    async def review_due(self) -> bool:
        ledger = self._engine.ledger
        present = await ledger.read(controls.read)
        seen = present.published, present.halts, present.halted_at
        if seen != self._seen or time.monotonic() >= self._due:
            for run_id in await ledger.read(partial(runs.with_writes_in, states=_WAITING)):
                if await ledger.change(run_id, partial(_review, self._engine)):
                    await self._starter.wake(run_id)
            self._seen, self._due = seen, time.monotonic() + _ANYWAY_SECONDS
        return False


def _review(engine: Engine, locked: LockedRun) -> bool:
    """Whether anything has changed."""
    if not locked.run.is_live:
        return False
    judge, seq, unapprovable = Judge(engine, locked), locked.run.event_seq, []
    actions = runs.actions_of(locked.tx, locked.run.id, _WAITING)
    locked.tx.preload(action.proposal for action in actions)
    for action in actions:
        if judge.is_void(action) or (action.held and not judge.is_halted(action)):
            judge.ask_after_halt(action)
        elif action.state is ActionState.AWAITING and _has_lost_its_approvers(locked, judge, action):
            unapprovable.append(action)
    judge.tell_approvers()
    notices.unapprovable(locked, unapprovable)
    return locked.run.event_seq != seq


def _has_lost_its_approvers(locked: LockedRun, judge: Judge, action: ActionRow) -> bool:
    """It goes on waiting all the same, since a mistake in the policy is soon mended."""
    tally = judge.tally(action, runs.proposal_of(locked.tx, action))
    nobody = judge.out_of_reach(tally)
    if nobody and not action.needs_attention:
        locked.note(action, "write_unapprovable", locked.store_reasons(nobody))
        locked.update_action(action, needs_attention=True)
        return True
    if action.needs_attention and not nobody:
        locked.note(action, "write_approvable")
        changes = {"needs_attention": False, "asked_at": locked.now, "held": judge.is_halted(action)}
        judge.invite(locked.update_action(action, **changes), tally)
    return False
