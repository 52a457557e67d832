"""The first gate. A turn's writes are previewed and judged together, and become actions."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from blastwall.domain import limits
from blastwall.domain.ids import call_key
from blastwall.domain.steps import NextStep
from blastwall.domain.verdicts import AUTHORSHIP, Proposal
from blastwall.engine import calls, previews
from blastwall.engine.context import StepContext, StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.evidence import tracer_for
from blastwall.engine.judging import Judge
from blastwall.engine.next_step import next_step
from blastwall.engine.repeats import Original, on_top_of_earlier
from blastwall.ledger import runs, transcript, tries
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, StepKind, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies import turns
from blastwall.policies.gate import check_tool, is_for_now
from blastwall.tools.definitions import WriteTool
from blastwall_client.errors import InvalidInput
from blastwall_client.states import NEVER_HAPPENED, ActionState
from blastwall_client.verdicts import Notice, Verdict


@dataclass
class _Draft:
    """A valid call on its way to becoming an action."""

    step: StepRow
    tool: WriteTool
    proposal: Proposal
    permitted: bool
    """The first check has passed, so the tool's code may look at the record."""
    original: Original | None
    failure: Notice | None = None
    again_of: ActionRow | None = None
    outdated: str | None = None
    """The id of the original, if its record has changed since."""

    @property
    def payload_ids(self) -> list[str]:
        """A write that is proposed again also stands for what its agent had asked before any edit."""
        earlier = self.again_of.payload_ids if self.again_of else []
        return [*(each for each in earlier if each != self.proposal.payload_id), self.proposal.payload_id]


_Invalid = list[tuple[StepRow, Notice]]


async def gate(engine: Engine, due: NextStep) -> NextStep:
    context, drafts, invalid = await engine.ledger.read(partial(_load, engine, due))
    async with context.within_budget():
        await _preview_all(context, drafts)
    return await engine.ledger.change(due.run_id, partial(_record, engine, due, drafts, invalid))


def _load(engine: Engine, due: NextStep, tx: Transaction) -> tuple[StepContext, list[_Draft], _Invalid]:
    context = StepContext.load(engine, tx, due.run_id)
    pending = [step for step in runs.pending_steps(tx, due.run_id) if step.kind is StepKind.WRITE]
    turn = next((step.turn for step in pending if step.step == due.step), None)
    steps = [step for step in pending if step.turn == turn]
    if not steps:
        raise StepSuperseded
    tx.preload(step.call for step in steps)
    drafts, invalid, tracer = [], [], tracer_for(engine, tx, context.run)
    for step in steps:
        if (tool := engine.write_tool(context.run.agent, step.tool)) is None:
            invalid.append((step, turns.unknown_tool(step.tool, engine.tools_of(context.run.agent))))
            continue
        try:
            proposal = previews.unpreviewed(tool, tool.payload(transcript.call_of(tx, step).args))
        except InvalidInput as error:
            invalid.append((step, Notice(code=error.code, message=error.message)))
            continue
        proposal = proposal.model_copy(update={"origins": tracer.origins(proposal.args, tool.card.schema)})
        first = runs.action(tx, again[step.step - 1]) if (again := context.run.again_of) else None
        if first:  # Whoever edited it then still may not approve it alone.
            earlier = runs.proposal_of(tx, first)
            proposal = proposal.model_copy(update={name: getattr(earlier, name) for name in AUTHORSHIP})
        permitted = check_tool(context.policy, context.user, context.run.agent, tool.name).passed
        original = Original.find(tx, context.run, proposal)
        drafts.append(_Draft(step, tool, proposal, permitted, original, again_of=first))
    return context, drafts, invalid


async def _preview_all(context: StepContext, drafts: Sequence[_Draft]) -> None:
    room = asyncio.Semaphore(limits.CALLS_AT_ONCE)

    async def preview(draft: _Draft) -> None:
        async with room:
            ctx = context.for_tool(call_key(context.run.id, draft.step.step))
            seen = await previews.preview(draft.tool, draft.proposal, ctx)
            if isinstance(seen, Notice):
                draft.failure = seen
                return
            draft.proposal = seen
            if draft.original and await draft.original.record_has_changed(draft.tool, context, seen):
                draft.outdated = draft.original.action.id

    await asyncio.gather(*(preview(draft) for draft in drafts if draft.permitted))


def _record(
    engine: Engine, due: NextStep, drafts: Sequence[_Draft], invalid: _Invalid, locked: LockedRun
) -> NextStep:
    first = runs.step(locked.tx, due.run_id, due.step)
    if first is None or first.done or not locked.run.is_live:
        return next_step(locked)
    for step, error in invalid:
        calls.refuse(locked, step, error)
    tries.lock_payloads(locked.tx, locked.run, (each for draft in drafts for each in draft.payload_ids))
    judge = Judge(engine, locked)
    new = {
        draft.proposal.payload_id: draft.tool
        for draft in drafts
        if draft.outdated or not draft.original or _limit_has_passed(locked, judge, draft, draft.original)
    }
    batches = turns.batches(list(new.values()), partial(runs.slots_held, locked.tx, locked.run))
    for draft in drafts:
        step = draft.step
        alike = runs.with_payload(locked.tx, locked.run.lineage, *draft.payload_ids)
        original = Original.among(locked.tx, locked.run, alike)
        if original and _still_binds(locked, judge, draft, original):
            action = original.action
            calls.note_repeat(locked, step, action)
        else:
            batch = draft.again_of.batch if draft.again_of else step.tool in batches
            action = _judge(locked, judge, draft, alike, batch=batch)
            _take_over(locked, action, alike)
        locked.update_step(step, done=True, action_id=action.id)
    judge.tell_approvers()
    return next_step(locked)


def _take_over(locked: LockedRun, action: ActionRow, alike: Sequence[ActionRow]) -> None:
    """The agent tries a failed write once more, so no person should propose it again too."""
    for earlier in alike if action.state not in NEVER_HAPPENED else ():
        if earlier.run_id == action.run_id and earlier.state in NEVER_HAPPENED and not earlier.proposed_again:
            locked.update_action(earlier, needs_attention=False, proposed_again=action.run_id)


def _still_binds(locked: LockedRun, judge: Judge, draft: _Draft, original: Original) -> bool:
    """Whether the call gets the outcome of the earlier write that it repeats."""
    if original.action.id == draft.outdated or original.is_overridden(locked.tx):
        return False
    if (denial := original.denial(locked.tx)) and denial.forbids:
        # The agent may since have done what the rule asks for.
        return bool(draft.failure) or _verdict_now(judge, draft).forbids
    return not _limit_has_passed(locked, judge, draft, original)


def _limit_has_passed(locked: LockedRun, judge: Judge, draft: _Draft, original: Original) -> bool:
    denial = original.denial(locked.tx)
    return bool(denial and is_for_now(denial) and not is_for_now(_verdict_now(judge, draft)))


def _verdict_now(judge: Judge, draft: _Draft) -> Verdict:
    step = draft.step
    return judge.judge(draft.tool, draft.proposal, step=step.step, turn=step.turn, batch=False).verdict


def _judge(
    locked: LockedRun, judge: Judge, draft: _Draft, alike: Sequence[ActionRow], *, batch: bool
) -> ActionRow:
    run, step, tool = locked.run, draft.step, draft.tool
    proposal = on_top_of_earlier(locked.tx, run, tool.system, step.step, step.turn, draft.proposal)
    judgement = judge.judge(tool, proposal, step=step.step, turn=step.turn, batch=batch)
    proposal, verdict = judgement.proposal, judgement.verdict
    if verdict.forbids:  # Proposing a write is no way to read a record that one may not touch.
        proposal = proposal.model_copy(update={"before": None, "after": None})
    action = judge.enter(
        step,
        proposal,
        judgement,
        owner=tool.options.owner,
        system=tool.system,
        amount=tool.amount_of(proposal.args),
        payload_ids=draft.payload_ids,
        earlier_tries=tries.followed(alike, draft.again_of),
    )
    state = turns.state_after_gate(verdict, draft.failure, dry_run=run.dry_run)
    if draft.failure and state is ActionState.FAILED:
        return locked.transition(action, state, draft.failure)
    locked.note(action, "write_gated", action.verdict)
    match state:
        case ActionState.DENIED:
            return judge.deny(action, verdict)
        case ActionState.SIMULATED:
            return locked.transition(action, state, *verdict.reasons)
        case ActionState.AWAITING:
            return judge.ask(action, proposal, *verdict.reasons)
    return action
