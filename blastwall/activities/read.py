"""Reads: they run freely, side by side, and what they return is recorded."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from blastwall.activities import egress
from blastwall.domain import limits
from blastwall.domain.ids import call_key
from blastwall.domain.planning import OUT_OF_TIME, Outcome
from blastwall.domain.redaction import redact_result
from blastwall.domain.steps import NextStep
from blastwall.domain.values import JsonObject, as_json
from blastwall.domain.verdicts import Proposal
from blastwall.engine import calls
from blastwall.engine.context import StepContext, StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.evidence import tracer_for
from blastwall.engine.judging import Judge
from blastwall.engine.memory import thread_of_uploads
from blastwall.engine.next_step import next_step
from blastwall.engine.previews import query
from blastwall.engine.vault import Keyring
from blastwall.ledger import runs, transcript
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import StepKind, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies import turns
from blastwall.policies.reads import ReadFilter
from blastwall.tools.context import WatchedContext
from blastwall.tools.definitions import ReadTool
from blastwall.tools.running import explain
from blastwall_client.errors import BlastwallError, InvalidInput
from blastwall_client.verdicts import Notice

_Answer = JsonObject | Notice
"""The outcome of a read that was made, or why it could not be."""
_CUT_OFF = Notice(code=OUT_OF_TIME, message="The time for retrieval ran out before this had answered.")


@dataclass(frozen=True)
class _Read:
    step: StepRow
    tool: ReadTool
    arguments: dict[str, Any]
    filter: ReadFilter
    held: Proposal | None
    """Set if it would send a doubtful value out."""
    thread: str | None
    seconds: float | None
    """What is left of the budget for retrieval."""


async def read(engine: Engine, due: NextStep) -> NextStep:
    context, reads, refused = await engine.ledger.read(partial(_load, engine, due))
    if any(each.held for each in reads):
        return await engine.ledger.change(due.run_id, partial(_hold, engine, reads))
    async with context.within_budget():
        made = await asyncio.gather(*(_make(engine, context, each) for each in reads))
    answers = sorted([*refused, *made], key=lambda answer: answer[0].step)
    return await engine.ledger.change(due.run_id, partial(_record, answers))


def _load(
    engine: Engine, due: NextStep, tx: Transaction
) -> tuple[StepContext, list[_Read], list[tuple[StepRow, _Answer]]]:
    context = StepContext.load(engine, tx, due.run_id)
    pending = [step for step in runs.pending_steps(tx, due.run_id) if step.kind is StepKind.READ]
    if not pending or pending[0].step != due.step:
        raise StepSuperseded
    steps = [step for step in pending if step.turn == pending[0].turn][: limits.CALLS_AT_ONCE]
    tx.preload(step.call for step in steps)
    checked = [(step, _check(engine, tx, context, step)) for step in steps]
    refused: list[tuple[StepRow, _Answer]] = [(step, why) for step, why in checked if isinstance(why, Notice)]
    return context, [each for _, each in checked if isinstance(each, _Read)], refused


def _check(engine: Engine, tx: Transaction, context: StepContext, step: StepRow) -> _Read | Notice:
    call, agent = transcript.call_of(tx, step), context.run.agent
    if (tool := engine.catalog.reads.get(call.tool)) is None:
        return turns.unknown_tool(call.tool, engine.tools_of(agent))
    try:
        arguments, fields = tool.parse(call.args), tool.fields(call.args)
    except InvalidInput as error:
        return Notice(code=error.code, message=error.message)
    held = None
    if tool.options.egress and step.action_id is None:
        origins = tracer_for(engine, tx, context.run).origins(call.args, tool.card.schema)
        held = turns.held_read(call.tool, call.args, origins)
    rules = ReadFilter.of(context.policy, context.user, agent, tool.card, fields)
    thread = thread_of_uploads(tx, context.run) if tool.card.builtin else context.run.thread
    return rules.refusal(call.args) or _Read(step, tool, arguments, rules, held, thread, call.seconds)


def _hold(engine: Engine, reads: Sequence[_Read], locked: LockedRun) -> NextStep:
    judge, pending = Judge(engine, locked), runs.pending_steps(locked.tx, locked.run.id)
    for each in reads:
        if each.held and each.step in pending and locked.run.is_live:
            egress.hold(judge, locked, each.step, each.held)
    judge.tell_approvers()
    return next_step(locked)


async def _make(engine: Engine, context: StepContext, read: _Read) -> tuple[StepRow, _Answer]:
    step, tool, keyring = read.step, read.tool, Keyring(engine.vault, context.user)
    reader = engine.reader(context.policy, context.user, context.run.agent)
    ctx = replace(context, keyring=keyring).for_tool(call_key(step.run_id, step.step))
    ctx = replace(ctx, roles=reader.roles, collections=reader.collections, thread=read.thread)
    ctx, budget = WatchedContext(**vars(ctx)), asyncio.timeout(read.seconds)
    try:
        async with budget:
            result = await query(partial(tool.call, ctx, read.arguments), tool.options.timeout)
        outcome = Outcome(result=as_json(result, f"the result of {step.tool}", limits.RESULT_BYTES))
    except Exception as error:  # noqa: BLE001 (the planner is told, and the run goes on)
        code = error.code if isinstance(error, BlastwallError) else "read_failed"
        outcome = Outcome(error=_CUT_OFF if budget.expired() else Notice(code=code, message=explain(error)))
    if read.filter:
        outcome = await asyncio.to_thread(read.filter.apply, outcome)
    whose: JsonObject = {"roles": list(reader.roles)} if tool.card.builtin else {"personal": ctx.is_personal}
    return step, _as_stored(outcome, read.filter) | keyring.used() | whose


def _as_stored(outcome: Outcome, rules: ReadFilter) -> JsonObject:
    stored: JsonObject = {"filtered_by": rules.rules} if rules else {}
    if outcome.left_out:
        stored["left_out"] = outcome.left_out.model_dump()
    if outcome.error:
        return {"error": outcome.error.model_dump(), **stored}
    return {"result": redact_result(outcome.result), **stored}


def _record(done: Sequence[tuple[StepRow, _Answer]], locked: LockedRun) -> NextStep:
    pending = {step.step for step in runs.pending_steps(locked.tx, locked.run.id)}
    for step, answer in done:
        if step.step not in pending:
            continue
        if isinstance(answer, Notice):
            calls.refuse(locked, step, answer)
        else:
            outcome = locked.store_content(answer)
            locked.record("read", step.call, outcome, step=step.step, tool=step.tool)
            locked.update_step(step, done=True, outcome=outcome, size=locked.tx.size_of(outcome))
    return next_step(locked)
