"""Calls that name no run, as over MCP.

The calls of one agent of a person all go into one external run until it closes. The caller chooses
neither the run nor the agent nor the step, so nothing that it sends gives it fresh caps.
"""

from datetime import timedelta
from functools import partial

from pydantic import ValidationError

from blastwall.domain import limits
from blastwall.domain.ids import new_id
from blastwall.domain.planning import Call, ToolCard
from blastwall.domain.requests import MakeCall
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import JsonObject
from blastwall.engine import calls
from blastwall.engine.engine import Agent
from blastwall.ledger import runs, stateless, transcript
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import check_tool
from blastwall.policies.reads import ReadFilter
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, no_such_action
from blastwall.service.runs import external, lookups
from blastwall.service.runs.showing import show_outcome
from blastwall.service.runs.waiting import wait_for
from blastwall_client.errors import InvalidInput, Stale
from blastwall_client.states import UNSETTLED, PlannerKind, RunKind, RunStatus
from blastwall_client.views import CallOutcome

_TASK = "Calls of an outside agent, over MCP"
# A shorter window would apply a late re-send twice. A longer one would block a deliberate repeat.
_RESEND_WINDOW = timedelta(hours=1)
_CLOSING_SECONDS = 30


async def tools(caller: Caller) -> list[ToolCard]:
    """The reads, the writes that the caller may use on some record, and document tools with any to read."""
    engine, agent = caller.engine, _agent(caller)

    def find(tx: Transaction) -> list[ToolCard]:
        policy = engine.policy(tx)
        offered = engine.documents.offered_tools(tx, engine.reader(policy, caller.user, agent.name))
        return [
            card
            for card in agent.tools.values()
            if card.builtin in (None, *offered)
            and (
                check_tool(policy, caller.user, agent.name, card.name).passed
                if card.writes
                else not ReadFilter.of(policy, caller.user, agent.name, card).refusal({})
            )
        ]

    return await caller.ledger.transact(find)


async def call(caller: Caller, tool: str, args: JsonObject) -> tuple[str, CallOutcome]:
    """The run that took the call, and its outcome once it is done or waits for a person."""
    try:
        request = MakeCall(step=1, tool=tool, args=args)
    except ValidationError as error:
        raise InvalidInput(describe_errors(error.errors())) from None
    take = partial(_take, caller, request)
    run_id, step = await caller.ledger.transact(take)
    if step is None:
        await lookups.run(caller, run_id, _CLOSING_SECONDS)
        run_id, step = await caller.ledger.transact(take)
    if step is None:
        raise Stale(f"the run {run_id} is still stopping; call again in a moment", code="closing")
    await caller.starter.wake(run_id)
    return run_id, await external.call(caller, run_id, request.model_copy(update={"step": step}))


async def outcome(caller: Caller, action_id: str, seconds: float) -> tuple[str, CallOutcome]:
    """Of the caller's own call that became this action, once it is settled or `seconds` have passed."""
    asked = await caller.ledger.transact(lambda tx: runs.action(tx, action_id))
    if asked is None or not caller.owns(asked):
        raise no_such_action(action_id)

    def look(tx: Transaction, last: bool) -> CallOutcome | None:
        action, step = runs.action_at(tx, asked.run_id, asked.step), runs.step(tx, asked.run_id, asked.step)
        assert step is not None
        done = step.done and action.state not in UNSETTLED
        if not (done or last):
            return None
        return show_outcome(
            Access(caller, tx), step, action, transcript.outcome_of(tx, step, action), done=done
        )

    return asked.run_id, await wait_for(caller, asked.run_id, seconds, look)


def _agent(caller: Caller) -> Agent:
    return caller.agent(caller.bound_agent or caller.engine.settings.outside_agent)


def _take(caller: Caller, request: MakeCall, tx: Transaction) -> tuple[str, int | None]:
    """No step while the last run is stopping: a write of it may be in flight, and this call its re-send."""
    latest = stateless.lock_latest(tx, caller.user.name, _agent(caller).name)
    locked = LockedRun.lock(tx, latest) if latest else None
    if locked is None or not locked.run.status.is_open:
        locked = _open(caller, tx, locked.run if locked else None)
    run = locked.run
    if run.ending:
        return run.id, None
    if run.last_step >= limits.STEPS_PER_RUN:
        raise Stale(f"the run {run.id} has had its {limits.STEPS_PER_RUN:,} calls; finish it", code="steps")
    earlier = stateless.still_binding(tx, run.terms["earlier"], tx.now - _RESEND_WINDOW)
    locked.set(terms=run.terms | {"earlier": earlier})
    step = run.last_step + 1
    locked.record("called", step=step, actor=run.requester)
    calls.take(caller.engine, locked, Call(tool=request.tool, args=request.args), step=step, turn=step)
    return run.id, step


def _open(caller: Caller, tx: Transaction, last: RunRow | None) -> LockedRun:
    caller.engine.rates.count_start(caller.user.name)
    run_id, agent = new_id("run"), _agent(caller)
    earlier = stateless.still_binding(tx, last.lineage if last else [], tx.now - _RESEND_WINDOW)
    terms: JsonObject = agent.terms | {stateless.MARK: True, "earlier": earlier}
    # An agent can get its run handed off at will, so only a pause may give it fresh caps.
    stopped_short = last and last.status is not RunStatus.COMPLETED
    if last and stopped_short and tx.now < last.updated_at + timedelta(seconds=terms["idle"]):
        terms["carried"] = stateless.caps_used(tx, last)
    run = RunRow(
        id=run_id,
        kind=RunKind.AGENT,
        requester=caller.user.name,
        agent=agent.name,
        planner=PlannerKind.EXTERNAL,
        request=tx.store_content(run_id, {"task": _TASK}),
        terms=terms,
        created_at=tx.now,
        updated_at=tx.now,
    )
    locked = LockedRun.create(tx, run)
    assert locked is not None
    nature: JsonObject = {"agent": run.agent, "planner": run.planner, "thread": None, "dry_run": False}
    locked.record("run_started", run.request, actor=run.requester, terms=terms, **nature)
    return locked
