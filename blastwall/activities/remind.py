"""Reminding approvers before a request expires, and escalating it to a second role."""

from collections import defaultdict
from functools import partial

from blastwall.domain.steps import NextStep
from blastwall.engine import notices
from blastwall.engine.engine import Engine
from blastwall.engine.judging import Judge
from blastwall.engine.next_step import next_step
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall_client.states import ActionState


async def remind(engine: Engine, due: NextStep) -> NextStep:
    return await engine.ledger.change(due.run_id, partial(_remind, engine))


def _remind(engine: Engine, locked: LockedRun) -> NextStep:
    judge = Judge(engine, locked)
    told: dict[tuple[str, str], list[ActionRow]] = defaultdict(list)
    for action in runs.actions_of(locked.tx, locked.run.id, [ActionState.AWAITING]):
        proposal = runs.proposal_of(locked.tx, action)
        so_far = judge.to_ask(judge.tally(action, proposal))
        kinds: dict[str, str] = {}
        if action.remind_at and action.remind_at <= locked.now:
            action = locked.update_action(action, remind_at=None)
            locked.note(action, "approvers_reminded")
            kinds |= dict.fromkeys(so_far, "reminder")
        if action.escalate_at and action.escalate_at <= locked.now:
            action = locked.update_action(action, escalate_at=None, escalated=True)
            locked.note(action, "approval_escalated", to=engine.settings.approvals.escalate_to)
            from_now = judge.to_ask(judge.tally(action, proposal))
            kinds |= dict.fromkeys(set(from_now) - set(so_far), "escalated")
        if kinds and judge.is_halted(action):  # They are asked anew once it is lifted.
            locked.update_action(action, held=True)
            continue
        for approver, kind in kinds.items() if action.expires_at and locked.now < action.expires_at else ():
            told[approver, kind].append(action)
    for (approver, kind), actions in told.items():
        notices.asked(locked, approver, actions, kind)
    return next_step(locked)
