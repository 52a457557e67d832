"""A read that would send a doubtful value out waits as an action of tier 0, and then is just a read."""

from blastwall.domain.steps import NextStep
from blastwall.domain.verdicts import Proposal
from blastwall.engine import calls
from blastwall.engine.engine import Engine
from blastwall.engine.judging import Judge
from blastwall.engine.next_step import next_step
from blastwall.engine.repeats import Original
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import StepRow
from blastwall_client.states import ActionState


def hold(judge: Judge, locked: LockedRun, step: StepRow, proposal: Proposal) -> None:
    if original := Original.find(locked.tx, locked.run, proposal):
        action = original.action
        calls.note_repeat(locked, step, action)
    else:
        judgement = judge.judge_read(proposal)
        action, reasons = (
            judge.enter(step, proposal, judgement, owner=locked.run.requester),
            judgement.verdict.reasons,
        )
        locked.note(action, "write_gated", action.verdict)
        if locked.run.dry_run:
            locked.transition(action, ActionState.SIMULATED, *reasons)
        else:
            judge.ask(action, proposal, *reasons)
    locked.update_step(step, done=action.state is not ActionState.APPLIED, action_id=action.id)


def release(engine: Engine, due: NextStep, locked: LockedRun) -> NextStep:
    if (actual := next_step(locked)) != due:
        return actual
    action = runs.action_at(locked.tx, due.run_id, due.step)
    action = Judge(engine, locked).check_approvals(action, runs.proposal_of(locked.tx, action))
    if action.state is ActionState.APPROVED:
        data = {"digest": action.digest, "approver": action.approver}
        locked.transition(
            locked.transition(action, ActionState.SENDING, data=data, sent_at=locked.now), ActionState.APPLIED
        )
        for step in runs.steps_of(locked.tx, due.run_id):
            if step.action_id == action.id:
                locked.update_step(step, done=False)
    return next_step(locked)
