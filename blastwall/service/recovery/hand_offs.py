"""Settling a run that was handed off: continuing it in a linked run, or dismissing it."""

from collections.abc import Collection
from functools import partial

from blastwall.domain.requests import Remark
from blastwall.domain.verdicts import Facts
from blastwall.engine.repeats import link_follow_ups
from blastwall.ledger import runs, search
from blastwall.ledger.history import history_before
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import gate
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.runs.lifecycle import planner_for
from blastwall.service.runs.showing import show_run
from blastwall.service.triggers import first_turn
from blastwall_client.errors import Forbidden, Stale
from blastwall_client.states import NEVER_HAPPENED, ActionState, RunKind, RunStatus
from blastwall_client.verdicts import Verdict
from blastwall_client.views import Run


async def runs_to_continue(caller: Caller, run_ids: Collection[str]) -> set[str]:
    """Of those that the caller may settle: those that would get anywhere in the caller's name."""

    def find(tx: Transaction) -> set[str]:
        access = Access(caller, tx)
        return {run.id for run in map(access.run, run_ids) if not (run.again_of or _barred_tool(access, run))}

    return await caller.ledger.transact(find)


async def continue_run(caller: Caller, run_id: str, request: Remark) -> Run:
    """The same task in a linked run, which acts for the caller and repeats none of the old run's writes."""
    async with refusals.traced(caller, "continue", run=run_id):
        run = await caller.ledger.transact(partial(_continue, caller, run_id, request))
    if run.status.is_open:
        await caller.starter.start(run.id)
    return run


async def dismiss_run(caller: Caller, run_id: str, request: Remark) -> Run:
    """Say that a hand-off has been dealt with."""

    def work(tx: Transaction) -> Run:
        locked = _lock_hand_off(caller, tx, run_id)
        last, said = search.last_event(tx, locked.run.id, ["hand_off_dismissed"]), {"note": request.note}
        if not (last and last.actor == caller.user.name and tx.read_content(last.contents[0]) == said):
            locked.set(settled=True)
            locked.record("hand_off_dismissed", locked.store_content(said), actor=caller.user.name)
        return show_run(Access(caller, tx), locked.run)

    async with refusals.traced(caller, "dismiss", run=run_id):
        return await caller.ledger.transact(work)


def _lock_hand_off(caller: Caller, tx: Transaction, run_id: str) -> LockedRun:
    access = Access(caller, tx)
    locked = LockedRun.lock(tx, access.run(run_id).id)
    run = locked.run
    if not access.may_undo_run(run):
        raise Forbidden(f"the policy does not let {caller.user.name} settle this run; that takes `undo`")
    if run.status is not RunStatus.HANDED_OFF or run.kind is not RunKind.AGENT:
        raise Stale(f"the run is {run.status}; only an agent's run that was handed off needs settling")
    return locked


def _barred_tool(access: Access, run: RunRow) -> str | None:
    """The tool of a write that the run left undone, and that the caller may not make."""
    if run.requester == access.user.name:
        return None
    facts = Facts(requester=access.user, agent=run.agent, cap=1)
    for action in runs.actions_of(access.tx, run.id, NEVER_HAPPENED - {ActionState.REJECTED}):
        verdict = access.tx.read_content(action.verdict)
        if not verdict or Verdict(**verdict).forbids or action.proposed_again:
            continue
        past = history_before(access.tx, action, access.policy.reads)
        proposal = runs.proposal_of(access.tx, action)
        if gate(access.policy, proposal, facts.model_copy(update={"history": past})).forbids:
            return action.tool
    return None


def _continue(caller: Caller, run_id: str, request: Remark, tx: Transaction) -> Run:
    before, name = _lock_hand_off(caller, tx, run_id), caller.user.name
    old = before.run
    if successor := old.continued_as:
        if (first := runs.run(tx, successor)) and first.requester == name:
            return show_run(Access(caller, tx), first)
        raise Stale(f"the run has been continued already, as {successor}", code="continued")
    if not tx.read_content(old.request):
        raise Stale("the run's task has been erased, so it cannot be continued", code="erased")
    if old.restored:
        raise Stale(
            "the run was restored from a backup that may lack writes of it, so continuing could repeat them",
            code="restored",
        )
    if old.again_of:
        raise Stale("this run only proposed writes again, so propose those again instead")
    if tool := _barred_tool(Access(caller, tx), old):
        raise Forbidden(
            f"a continued run acts for you, and the policy does not let {name} make its write with {tool}. "
            f"Leave it to {old.requester}, or to somebody else who may",
            code="tool_forbidden",
        )
    agent = caller.agent(old.agent)
    caller.engine.rates.count_start(name)
    memory = old.memory if name == old.requester else {}
    run = new_run(
        tx,
        {"task": runs.task_of(tx, old), "note": request.note or ""},
        kind=RunKind.AGENT,
        requester=name,
        agent=agent.name,
        planner=planner_for(agent, old.planner),
        thread=old.thread if name == old.requester else None,
        continues=old.id,
        dry_run=old.dry_run,
        terms=agent.terms | old.suspicion | {"earlier": old.lineage, "memory": memory},
    )
    locked = LockedRun.start(tx, run, agent=run.agent, planner=run.planner, continues=old.id, terms=run.terms)
    first_turn.hand_on(old, locked)
    link_follow_ups(locked)
    before.set(settled=True, terms=old.terms | {"continued_as": run.id})
    before.record("continued", actor=name, run=run.id)
    return show_run(Access(caller, tx), locked.run)
