"""What has reached a person, and settling a run that was handed off."""

from functools import partial

from blastwall.domain.ids import new_id
from blastwall.domain.requests import Paging, Remark
from blastwall.ledger import runs, search
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, scan
from blastwall.service.runs.lifecycle import planner_for
from blastwall.service.runs.showing import show_actions, show_run
from blastwall.service.triggers import first_turn
from blastwall_client.errors import Forbidden, Stale
from blastwall_client.states import UNDO_STUCK, ActionState, RunKind, RunStatus
from blastwall_client.views import Attention, Run


async def needed(caller: Caller) -> Attention:
    """The newest of each kind that the caller may see."""

    def find(tx: Transaction) -> Attention:
        access = Access(caller, tx)
        user = access.searched_user(None)
        stuck = Selection(user=user, states=UNDO_STUCK | {ActionState.UNKNOWN})
        handed_off = Selection(user=user, status=RunStatus.HANDED_OFF, kind=RunKind.AGENT, settled=False)
        actions, more = scan(Paging(), partial(search.find_actions, tx, stuck), access.sees_action)
        rows, more_runs = scan(Paging(), partial(search.find_runs, tx, handed_off), access.sees_all_writes)
        return Attention(
            actions=show_actions(access, actions),
            runs=[show_run(access, row) for row in rows],
            more=bool(more or more_runs),
        )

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


def _continue(caller: Caller, run_id: str, request: Remark, tx: Transaction) -> Run:
    before, name, new_run = _lock_hand_off(caller, tx, run_id), caller.user.name, new_id("run")
    old = before.run
    if successor := old.terms.get("continued_as"):
        if (first := runs.run(tx, successor)) and first.requester == name:
            return show_run(Access(caller, tx), first)
        raise Stale(f"the run has been continued already, as {successor}", code="continued")
    if not tx.read_content(old.request):
        raise Stale("the run's task has been erased, so it cannot be continued", code="erased")
    if old.terms.get("restored"):
        raise Stale(
            "the run was restored from a backup that may lack writes of it, so continuing could repeat them",
            code="restored",
        )
    agent = caller.agent(old.agent)
    caller.engine.rates.count_start(name)
    run = RunRow(
        id=new_run,
        kind=RunKind.AGENT,
        requester=name,
        agent=agent.name,
        planner=planner_for(agent, old.planner),
        thread=old.thread if name == old.requester else None,
        continues=old.id,
        dry_run=old.dry_run,
        request=tx.store_content(
            new_run, {"task": tx.read_content(old.request).get("task", ""), "note": request.note or ""}
        ),
        terms=agent.terms | {"earlier": old.lineage},
        created_at=tx.now,
        updated_at=tx.now,
    )
    locked = LockedRun.create(tx, run)
    assert locked is not None
    locked.record(
        "run_started",
        run.request,
        actor=name,
        agent=run.agent,
        planner=run.planner,
        continues=old.id,
        terms=run.terms,
    )
    first_turn.hand_on(old, locked)
    before.set(settled=True, terms=old.terms | {"continued_as": run.id})
    before.record("continued", actor=name, run=run.id)
    return show_run(Access(caller, tx), locked.run)
