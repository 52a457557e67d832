"""The second gate, on a fresh preview, and the transaction that commits the intent to send."""

import time
from dataclasses import dataclass
from functools import partial

from blastwall.activities import egress
from blastwall.activities.delivery import Attempt, commit_and_deliver, new_token
from blastwall.activities.write_delivery import WriteDelivery
from blastwall.domain import limits
from blastwall.domain.steps import NextStep
from blastwall.domain.verdicts import AUTHORSHIP, EGRESS, Proposal
from blastwall.engine import deferrals, previews
from blastwall.engine.context import StepContext, StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.facts import hold_facts
from blastwall.engine.judging import Judge
from blastwall.engine.next_step import next_step
from blastwall.ledger import records, runs, tries
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import check_tool
from blastwall.tools.definitions import WriteTool
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Decision, Notice, Verdict

_CHANGED = Notice(code="changed", message="The record or the tool has changed since this was approved.")
_DONE_AFTER_ALL = Notice(code="done_after_all", message="A late answer shows that an earlier try was done.")


@dataclass(frozen=True)
class _Candidate:
    context: StepContext
    action: ActionRow
    proposal: Proposal
    tool: WriteTool | None
    draft: Proposal | Notice
    """The payload as today's tool takes it, or why it does not."""
    permitted: bool


async def send(engine: Engine, due: NextStep) -> NextStep:
    candidate = await engine.ledger.read(partial(_load, engine, due))
    if candidate.action.tier == EGRESS:
        return await engine.ledger.change(due.run_id, partial(egress.release, engine, due))
    async with engine.turn_at(candidate.action) as waited:
        if waited:
            candidate = await engine.ledger.read(partial(_load, engine, due))
        async with candidate.context.within_budget():
            fresh = await _preview_again(candidate)
        commit = partial(_commit, engine, due, candidate, fresh, time.monotonic(), new_token())
        return await commit_and_deliver(engine, due.run_id, commit)


def _load(engine: Engine, due: NextStep, tx: Transaction) -> _Candidate:
    context, action = StepContext.load(engine, tx, due.run_id), runs.action_at(tx, due.run_id, due.step)
    if action.state not in (ActionState.PROPOSED, ActionState.APPROVED):
        raise StepSuperseded
    permitted = check_tool(context.policy, context.user, action.agent, action.tool).passed
    tool, proposal = engine.write_tool(action.agent, action.tool), runs.proposal_of(tx, action)
    return _Candidate(context, action, proposal, tool, _redraft(tool, proposal), permitted)


def _redraft(tool: WriteTool | None, proposal: Proposal) -> Proposal | Notice:
    if tool is None:
        return Notice(code="tool_removed", message=f"The agent no longer has the tool {proposal.tool}.")
    try:
        return previews.unpreviewed(tool, tool.payload(proposal.args))
    except InvalidInput as error:
        return Notice(code="tool_changed", message=f"The tool has changed since: {error.message}")


async def _preview_again(candidate: _Candidate) -> Proposal | Notice:
    tool, draft = candidate.tool, candidate.draft
    if tool is None or isinstance(draft, Notice) or not candidate.permitted:
        return draft
    # Patient, so that a moment's outage does not throw an approval away.
    return await previews.preview(tool, draft, candidate.context.for_tool(candidate.action.key), patient=True)


def _commit(
    engine: Engine,
    due: NextStep,
    candidate: _Candidate,
    fresh: Proposal | Notice,
    seen_at: float,
    token: str,
    locked: LockedRun,
) -> Attempt[ActionRow] | NextStep:
    """The attempt if the write may go out now. Otherwise what the run does instead."""
    action, tool = runs.action_at(locked.tx, due.run_id, due.step), candidate.tool
    if tool and action.attempt == token:  # This transaction did commit, and its acknowledgement was lost.
        return Attempt.of(locked, _delivery(locked, candidate, tool, action), action)
    # `next_step` rechecks that the run is live, the approval unexpired, and that it is this write's turn.
    if (actual := next_step(locked)) != due or action.digest != candidate.action.digest:
        return actual
    if tool is None or isinstance(fresh, Notice):
        assert isinstance(fresh, Notice)
        if not (fresh.code == previews.FAILED and deferrals.defer(locked, action, fresh)):
            locked.transition(action, ActionState.FAILED, fresh)
        return next_step(locked)
    earlier = candidate.proposal
    kept = {name: getattr(earlier, name) for name in (*AUTHORSHIP, "totals")}
    fresh = fresh.model_copy(update=kept)
    hold_facts(locked.tx, tool, action.requester)
    use = records.lock_for_write(locked.tx, action, fresh, candidate.context.now)
    if use.busy_until:
        locked.update_action(action, not_before=use.busy_until)
        return next_step(locked)
    # An outage, a freeze or a wait for these locks may lie between the preview and here.
    if engine.stopping or use.changed or time.monotonic() - seen_at > limits.FRESH_SECONDS:
        return actual
    judge = Judge(engine, locked)
    action = _gate_again(locked, judge, tool, action, fresh, use)
    if action.state in (ActionState.PROPOSED, ActionState.APPROVED):
        return Attempt.begin(locked, _delivery(locked, candidate, tool, action), action, token)
    judge.tell_approvers()
    return next_step(locked)


def _delivery(locked: LockedRun, candidate: _Candidate, tool: WriteTool, action: ActionRow) -> WriteDelivery:
    return WriteDelivery(candidate.context, tool, action, runs.proposal_of(locked.tx, action))


def _gate_again(
    locked: LockedRun, judge: Judge, tool: WriteTool, action: ActionRow, fresh: Proposal, use: records.Use
) -> ActionRow:
    """The action, with its state unchanged if it may go."""
    if judge.is_void(action):
        return judge.ask_after_halt(action)
    if tries.was_done_after_all(locked.tx, action):
        return locked.transition(action, ActionState.CANCELLED, _DONE_AFTER_ALL)
    judgement = judge.judge(tool, fresh, step=action.step, turn=action.turn, batch=action.batch, use=use)
    fresh, verdict, changed = judgement.proposal, judgement.verdict, fresh.digest != action.digest
    # An approver who was not told of an unknown outcome on this record has not approved going past it.
    told = locked.tx.read_content(action.verdict).get("facts", {}).get("in_doubt", ())
    changed |= not set(use.in_doubt) <= set(told)
    changes: dict[str, object] = {"verdict": locked.store_content(judgement.stored())}
    if fresh != runs.proposal_of(locked.tx, action) and fresh.target is not None and not verdict.forbids:
        changes |= action.revised(fresh, locked.store_content(fresh.model_dump()))
    action = locked.update_action(action, **changes)
    shown = action.proposal if "proposal" in changes else None
    locked.note(action, "write_gated_again", shown, action.verdict, digest=action.digest)
    if verdict.decision is Decision.DENY:
        return judge.deny(action, verdict)
    if action.state is ActionState.APPROVED:
        return _check_approval(judge, action, fresh, verdict, changed=changed)
    return judge.ask(action, fresh, *verdict.reasons) if verdict.decision is Decision.CONFIRM else action


def _check_approval(
    judge: Judge, action: ActionRow, fresh: Proposal, verdict: Verdict, *, changed: bool
) -> ActionRow:
    still = verdict.reasons if verdict.decision is Decision.CONFIRM else []
    if changed:
        return judge.ask(action, fresh, _CHANGED, *still)
    return judge.check_approvals(action, fresh, *still)
