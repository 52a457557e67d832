"""Calls for which Blastwall opens and closes the runs, as over MCP.

The calls of one agent of a person go into one external run until it closes, or into one for each name that
the host gives. The model chooses neither name nor agent nor step, so nothing that it sends gives it fresh
caps. The runs of one name are a thread.
"""

import re
from datetime import datetime, timedelta
from functools import partial

from pydantic import ValidationError

from blastwall.domain import limits
from blastwall.domain.ids import call_key
from blastwall.domain.planning import Call, ToolCard
from blastwall.domain.requests import MakeCall
from blastwall.domain.validation import describe_errors
from blastwall.domain.values import JsonObject
from blastwall.engine.engine import Agent
from blastwall.engine.repeats import link_follow_ups
from blastwall.ledger import runs, search, stateless
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import RunRow, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import check_tool
from blastwall.policies.reads import ReadFilter
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import no_such_action
from blastwall.service.runs import external, lookups
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.states import ActionState, PlannerKind, RunKind, RunStatus
from blastwall_client.verdicts import Notice
from blastwall_client.views import CallOutcome

_TASK = "Calls of an outside agent, over MCP"
# A shorter window would apply a late re-send twice. A longer one would block a deliberate repeat.
_RESEND_WINDOW = timedelta(hours=1)
_CLOSING_SECONDS = 30
_CALL_ID = re.compile(r"(run_\w+)-([0-9]{1,9})")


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


async def call(caller: Caller, tool: str, args: JsonObject, name: str | None) -> str:
    """Take the call into the run of that name, and give its id. It is made whether or not anybody waits."""
    try:
        request = MakeCall(step=1, tool=tool, args=args)
    except ValidationError as error:
        raise InvalidInput(describe_errors(error.errors())) from None
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= limits.RUN_NAME_CHARS):
        raise InvalidInput(f"a run's name is one line of 1 to {limits.RUN_NAME_CHARS} characters")
    take = partial(_take, caller, request, name and name.strip())
    run_id, step = await caller.ledger.transact(take)
    if step is None:
        await lookups.run(caller, run_id, _CLOSING_SECONDS)
        run_id, step = await caller.ledger.transact(take)
    if step is None:
        raise Stale(f"the run {run_id} is still stopping; call again in a moment", code="closing")
    await caller.starter.wake(run_id)
    return call_key(run_id, step)


async def outcome(caller: Caller, which: str, seconds: float = 0, *, past_waits: bool = True) -> CallOutcome:
    """Of the caller's own call, by its id or its action's."""
    step = await caller.ledger.read(partial(_own_step, caller, which))
    return await external.outcome(caller, step.run_id, step.step, seconds, past_waits=past_waits)


async def times(caller: Caller, which: str) -> tuple[datetime, datetime]:
    """When the call was taken, and when it last changed."""
    return await caller.ledger.read(lambda tx: stateless.times_of(tx, _own_step(caller, which, tx)))


async def withdraw(caller: Caller, which: str) -> bool:
    """Take back the caller's own call. False unless it waited for a person; it then goes on."""

    def work(tx: Transaction) -> str | None:
        _, asked = external.last_try(tx, _own_step(caller, which, tx))
        if asked is None or not caller.owns(asked):
            return None
        locked = LockedRun.lock(tx, asked.run_id)
        action = runs.action_at(tx, asked.run_id, asked.step)
        if action.state is not ActionState.AWAITING:
            return None
        reason = Notice(code="withdrawn", message="The agent's host withdrew it before anybody had decided.")
        locked.transition(action, ActionState.CANCELLED, reason, actor=caller.user.name)
        return action.run_id

    if run_id := await caller.ledger.transact(work):
        await caller.starter.wake(run_id)
    return run_id is not None


def _own_step(caller: Caller, which: str, tx: Transaction) -> StepRow:
    step = None
    if place := _CALL_ID.fullmatch(which):
        step = runs.step(tx, place[1], int(place[2]))
    elif which.isidentifier() and (action := runs.action(tx, which)):
        step = runs.step(tx, action.run_id, action.step)
    run = runs.run(tx, step.run_id) if step else None
    if step is None or run is None or not caller.owns(run):
        raise no_such_action(which)
    return step


def _agent(caller: Caller) -> Agent:
    return caller.agent(caller.bound_agent or caller.engine.settings.outside_agent)


def _thread(caller: Caller, name: str | None) -> str | None:
    """With the agent in it, so that two agents can use one ticket's name and share nothing."""
    return f"mcp:{_agent(caller).name}:{name}" if name else None


def _take(caller: Caller, request: MakeCall, name: str | None, tx: Transaction) -> tuple[str, int | None]:
    """No step while the last run is stopping: a write of it may be in flight, and this call its re-send."""
    latest = stateless.lock_latest(tx, caller.user.name, _agent(caller).name, _thread(caller, name))
    locked = LockedRun.lock(tx, latest) if latest else None
    if locked is None or not locked.run.status.is_open:
        locked = _open(caller, tx, name, locked.run if locked else None)
    run = locked.run
    if run.ending:
        return run.id, None
    locked.set(terms=run.terms | {"earlier": _still_binding(tx, run.terms["earlier"], run.terms, name)})
    step = run.last_step + 1
    external.take(caller, locked, Call(tool=request.tool, args=request.args), step)
    return run.id, step


def _still_binding(tx: Transaction, run_ids: list[str], terms: JsonObject, name: str | None) -> list[str]:
    """A name stands for one task, whose agent may come back days later and send a write again."""
    window = max(_RESEND_WINDOW, timedelta(seconds=terms["come_back"])) if name else _RESEND_WINDOW
    return stateless.still_binding(tx, run_ids, tx.now - window)


def _open(caller: Caller, tx: Transaction, name: str | None, last: RunRow | None) -> LockedRun:
    caller.engine.rates.count_start(caller.user.name)
    agent, thread = _agent(caller), _thread(caller, name)
    earlier = _still_binding(tx, last.lineage if last else [], agent.terms, name)
    terms: JsonObject = agent.terms | {stateless.MARK: True, "earlier": earlier, "by_agent": bool(thread)}
    # An agent can get its run handed off at will, so only a pause may give it fresh caps.
    stopped_short = last and last.status is not RunStatus.COMPLETED
    if last and stopped_short and tx.now < last.updated_at + timedelta(seconds=terms["idle"]):
        terms["carried"] = stateless.caps_used(tx, last)
    if last and (name or "carried" in terms):
        terms |= last.suspicion
    run = new_run(
        tx,
        {"task": f"{_TASK}: {name}" if name else _TASK, "thread": thread},
        kind=RunKind.AGENT,
        requester=caller.user.name,
        agent=agent.name,
        planner=PlannerKind.EXTERNAL,
        thread=thread,
        terms=terms,
    )
    if thread and search.has_other_agents(tx, run):
        raise Forbidden("another agent has used the thread of that name", code="agent_token")
    locked = LockedRun.start(tx, run, terms=terms, **run.nature)
    link_follow_ups(locked)
    return locked
