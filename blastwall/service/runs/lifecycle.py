"""Starting a run, and cancelling one."""

from functools import partial

from blastwall.domain.requests import Finish, Start
from blastwall.domain.values import JsonObject
from blastwall.engine import endings, memory
from blastwall.engine.engine import Agent
from blastwall.ledger import runs, search, tries
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs.showing import show_run
from blastwall_client.errors import Forbidden, InvalidInput, Stale, TooManyRequests
from blastwall_client.states import PlannerKind, RunKind, RunStatus
from blastwall_client.views import Run


async def start(caller: Caller, request: Start) -> Run:
    agent, user = caller.agent(request.agent), caller.user.name
    try:
        caller.engine.rates.count_start(user)
    except TooManyRequests:
        # A client that lost the answer to a start must be able to learn that its run exists.
        first = await caller.ledger.read(
            lambda tx: request.id and runs.run_by_client_id(tx, user, request.id)
        )
        if not first:
            raise
    run, is_new = await caller.ledger.transact(partial(_create, caller, request, agent))
    if is_new:
        await caller.starter.start(run.id)
    return run


async def cancel(caller: Caller, run_id: str, request: Finish) -> Run:
    """Returns at once. The run is `cancelled` when any write in flight and the roll-back are done."""
    async with refusals.traced(caller, "cancel", run=run_id):
        run, follow_ups = await caller.ledger.transact(partial(_cancel, caller, run_id, request))
    for each in follow_ups:
        await caller.starter.wake(each)
    await caller.starter.wake(run.id, run.kind)
    return run


def planner_for(agent: Agent, asked: PlannerKind | None) -> PlannerKind:
    has_model = PlannerKind.MODEL in agent.planners
    if asked is PlannerKind.MODEL and not has_model:
        raise InvalidInput(f"planner: the agent {agent.name} has no model; add [model] to the config")
    return asked or (PlannerKind.MODEL if has_model else PlannerKind.RULES)


def _create(caller: Caller, request: Start, agent: Agent, tx: Transaction) -> tuple[Run, bool]:
    user = caller.user.name
    run = new_run(
        tx,
        {"task": request.task, "thread": request.thread},
        kind=RunKind.AGENT,
        requester=user,
        agent=agent.name,
        planner=planner_for(agent, request.planner),
        thread=request.thread,
        client_id=request.id,
        dry_run=request.dry_run,
        terms=agent.terms | caller.trace_terms | _thread_terms(caller, request, agent, tx),
    )
    if caller.bound_agent and run.thread:
        _check_thread(caller, run, run.thread, tx)
    # The constraint on the client's id does not see one that an erasure has replaced.
    first = runs.run_by_client_id(tx, user, request.id) if request.id else None
    if first is None and (locked := LockedRun.try_start(tx, run, **run.nature, terms=run.terms)):
        return show_run(Access(caller, tx), locked.run), True
    tx.discard(run.request)
    first = first or runs.run_by_client_id(tx, user, str(request.id))
    assert first is not None
    is_alike = first.nature == run.nature and first.thread == run.thread
    if not is_alike or tx.read_content(first.request).get("task") != request.task:
        raise Stale(
            f"the id {request.id!r} is that of another request of yours, {first.id}", code="id_reused"
        )
    return show_run(Access(caller, tx), first), False


def _thread_terms(caller: Caller, request: Start, agent: Agent, tx: Transaction) -> JsonObject:
    terms: JsonObject = {"by_agent": True} if request.thread and caller.bound_agent else {}
    if request.thread and planner_for(agent, request.planner) is not PlannerKind.EXTERNAL:
        terms["memory"] = memory.to_begin_with(caller.engine, tx, caller.user.name, request.thread)
    return terms


def _check_thread(caller: Caller, run: RunRow, thread: str, tx: Transaction) -> None:
    """A thread is an agent's if all its runs are. One that holds only files is its person's."""
    if search.has_other_agents(tx, run):
        raise Forbidden("that thread is another agent's, and this token is not", code="agent_token")
    is_new = search.last_in_thread(tx, run.requester, thread) is None
    if is_new and caller.engine.documents.uploads(tx, run.requester, thread):
        raise Forbidden(
            f"that thread is not this agent's until {run.requester} has started a run of it there",
            code="agent_token",
        )


def _cancel(caller: Caller, run_id: str, request: Finish, tx: Transaction) -> tuple[Run, list[str]]:
    """Also gives the open runs that propose its writes again."""
    access, name = Access(caller, tx), caller.user.name
    locked = LockedRun.lock(tx, access.run(run_id).id)
    run = locked.run
    follow_ups = runs.runs_by_id(tx, tries.with_runs_proposing_again(tx, [run.id])[1:]).values()
    if not all(map(access.may_undo_run, (run, *follow_ups))):
        raise Forbidden(f"the policy does not let {name} cancel this run; that takes `undo`")
    still_open = sorted(each.id for each in follow_ups if each.status.is_open)
    if run.status.is_open:
        endings.cancel(locked, request.answer or f"Cancelled by {name}.", actor=name)
    elif run.status is not RunStatus.CANCELLED:
        hint = f". To stop what was proposed again, cancel {' and '.join(still_open)}" if still_open else ""
        raise Stale(f"the run is {run.status} already; an undo takes its writes back{hint}", code="closed")
    return show_run(access, locked.run), still_open
