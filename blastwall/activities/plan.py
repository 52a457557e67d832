"""One turn of the planner."""

from dataclasses import replace
from functools import partial

from blastwall.domain.memory import Pin
from blastwall.domain.planning import Briefing, Plan, Writing
from blastwall.domain.steps import NextStep
from blastwall.domain.values import JsonObject, fingerprint
from blastwall.engine import calls, endings
from blastwall.engine.briefing import brief, sources_of
from blastwall.engine.context import StepContext, StepSuperseded
from blastwall.engine.engine import Engine
from blastwall.engine.evidence import tracer_for, with_doubts
from blastwall.engine.next_step import next_step
from blastwall.ledger import memory
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import TurnRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.stopping import stop_after_plan
from blastwall_client.errors import PlannerError
from blastwall_client.states import PlannerKind, StopReason


async def plan(engine: Engine, due: NextStep) -> NextStep:
    context, briefing = await engine.ledger.read(partial(_load, engine, due))
    try:
        async with context.within_budget():
            made = await _think(engine, context, briefing)
    except PlannerError as error:
        return await engine.ledger.change(due.run_id, partial(_stop, due, error.message))
    return await engine.ledger.commit_with_retry(due.run_id, partial(_record, engine, due, briefing, made))


def _load(engine: Engine, due: NextStep, tx: Transaction) -> tuple[StepContext, Briefing]:
    context = StepContext.load(engine, tx, due.run_id)
    if context.run.turns + 1 != due.step:
        raise StepSuperseded
    return context, brief(engine, tx, context)


async def _think(engine: Engine, context: StepContext, briefing: Briefing) -> Plan:
    run, agent = context.run, engine.agents.get(context.run.agent)
    if agent is None or run.planner is None or run.planner not in agent.planners:
        raise PlannerError(f"The config no longer has the agent {run.agent} with a {run.planner} planner.")
    planner, writing = agent.planners[run.planner], Writing()
    if not (run.thread and run.planner is PlannerKind.MODEL):
        return await planner.plan(briefing)
    async with engine.ledger.watch.partial_answers.sending(run.id, writing.text):
        return await planner.plan(replace(briefing, writing=writing))


def _stop(due: NextStep, cause: str, locked: LockedRun) -> NextStep:
    if locked.run.turns + 1 == due.step:
        endings.end(locked, StopReason.ERROR, cause)
    return next_step(locked)


def _record(engine: Engine, due: NextStep, briefing: Briefing, made: Plan, locked: LockedRun) -> NextStep:
    # Of two attempts at one turn, the first to get here counts; the other's calls are never made.
    if locked.run.turns + 1 != due.step or not locked.run.is_live:
        return next_step(locked)
    first = locked.run.last_step + 1
    listed = [{"step": first + index, "tool": call.tool} for index, call in enumerate(made.calls)]
    pins, pinned = memory.stored(locked, _to_remember(engine, briefing, made, locked))
    content = locked.store_content({"text": made.text, "memo": made.memo, "calls": listed, **pins})
    origin = {
        "model": made.model or locked.run.planner,
        "instructions": fingerprint(briefing.instructions)[:12],
    }
    locked.add_turn(TurnRow(run_id=locked.run.id, turn=due.step, plan=content, origin=origin))
    locked.set(turns=due.step, tokens=locked.run.tokens + made.input_tokens + made.output_tokens)
    tokens = {"input_tokens": made.input_tokens, "output_tokens": made.output_tokens}
    data: JsonObject = origin | tokens | pinned
    locked.record("planned", content, turn=due.step, **data)
    for index, call in enumerate(made.calls):
        calls.take(engine, locked, call, step=first + index, turn=due.step)
    if stop := stop_after_plan(made):
        cited = [citation.model_dump() for citation in made.citations]
        result: JsonObject = {"value": made.value, "citations": cited, "sources": sources_of(briefing)}
        endings.end(locked, *stop, **result)
    return next_step(locked)


def _to_remember(engine: Engine, briefing: Briefing, made: Plan, locked: LockedRun) -> list[Pin]:
    if not made.pins:
        return []
    sources = {"sources": sources_of(briefing)}
    pins = [pin.model_copy(update=sources) if pin.sources is None else pin for pin in made.pins]
    return with_doubts(tracer_for(engine, locked.tx, locked.run), pins)
