"""What a person does about a write that was certainly not done: propose it again, or leave it undone."""

from collections.abc import Sequence
from functools import partial

from blastwall.domain.planning import Call
from blastwall.domain.requests import Reject, Remark
from blastwall.domain.values import JsonObject
from blastwall.engine import calls, endings
from blastwall.ledger import controls, runs, stateless, tries
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.gate import check_tool
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals.checks import said, standing_of
from blastwall.service.approvals.repeats import keep_note
from blastwall.service.recovery import undos
from blastwall.service.runs.showing import show_action, show_run
from blastwall.service.runs.waiting import wait_for
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.states import NEVER_HAPPENED, ActionState, OnFailure, RunKind, RunStatus, StopReason
from blastwall_client.views import Action, Run

_GATE_SECONDS = 10


async def propose_again(caller: Caller, action_ids: Sequence[str], request: Remark) -> Run:
    """A run for the first requester with just these writes, which are of one run. A repeat gives the same.

    It is returned once the writes have passed the gate, and so wait for approval.
    """
    async with refusals.traced(caller, "propose again", action=action_ids[0]):
        run_id, is_new = await caller.ledger.transact(partial(_propose, caller, action_ids, request))
    if is_new:
        await caller.starter.start(run_id)

    def look(tx: Transaction, last: bool) -> Run | None:
        run = runs.run(tx, run_id)
        assert run is not None
        return show_run(Access(caller, tx), run) if last or run.status is not RunStatus.RUNNING else None

    return await wait_for(caller, run_id, _GATE_SECONDS, look)


async def dismiss(caller: Caller, action_id: str, request: Reject) -> Action:
    """Leave a write not done, done twice, or not undone. One that nobody can approve is withdrawn."""

    def work(tx: Transaction) -> Action | None:
        access, name = Access(caller, tx), caller.user.name
        if not ((seen := access.action(action_id)).needs_attention or seen.state in NEVER_HAPPENED):
            return None
        locked = LockedRun.lock(tx, seen.run_id)
        action = _permitted(access, runs.action_at(tx, seen.run_id, seen.step))
        if action.needs_attention and action.state is ActionState.AWAITING:
            why = said("withdrawn", "Withdrawn", name, request.note)
            action = locked.transition(
                action, ActionState.CANCELLED, why, actor=name, data=standing_of(access)
            )
        elif action.needs_attention:
            kind = "duplicate_kept" if action.state is ActionState.APPLIED else "left_undone"
            locked.note(action, kind, locked.store_content({"note": request.note}), actor=name)
            action = locked.update_action(action, needs_attention=False)
        else:
            keep_note(access, action, request.note)
        return show_action(access, action)

    async with refusals.traced(caller, "dismiss", action=action_id):
        action = await caller.ledger.transact(work)
    if action is None:
        return await undos.dismiss(caller, action_id, request)
    if action.reasons and action.reasons[0].code == "withdrawn":
        await caller.starter.wake(action.run)
    return action


def _permitted(access: Access, action: ActionRow) -> ActionRow:
    if not access.may_follow_up(action):
        raise Forbidden(
            f"the policy does not let {access.user.name} settle this write; that takes its requester, "
            "`approve` or `undo`"
        )
    return action


def _propose(caller: Caller, action_ids: Sequence[str], request: Remark, tx: Transaction) -> tuple[str, bool]:
    access, name = Access(caller, tx), caller.user.name
    seen = [_permitted(access, access.action(action_id)) for action_id in action_ids]
    if len({action.run_id for action in seen}) > 1:
        raise InvalidInput("writes that are proposed again together must be of one run")
    first, related = _lock_related(tx, access.run_of(seen[0]).terms.get("first_run", seen[0].run_id))
    home = LockedRun.lock(tx, seen[0].run_id)
    access = Access(caller, tx)  # The first has read the runs before a cancellation that held their locks.
    actions = sorted(runs.actions_by_id(tx, action_ids).values(), key=lambda action: action.step)
    if not (new := [action for action in actions if action.proposed_again is None]):
        return str(actions[0].proposed_again), False
    for action in new:
        _check(access, home.run, action)
    locked = _create(access, first, related, new, request.note)
    for step, action in enumerate(new, start=1):
        call = Call(tool=action.tool, args=runs.proposal_of(tx, action).args)
        calls.take(caller.engine, locked, call, step=step, turn=1)
        told = home.store_content({"note": request.note})
        home.note(action, "proposed_again", told, actor=name, run=locked.run.id, **standing_of(access))
        home.update_action(action, needs_attention=False, proposed_again=locked.run.id)
    endings.end(locked, StopReason.ANSWERED, f"Proposed again by {name}.", actor=name)
    return locked.run.id, True


def _lock_related(tx: Transaction, run_id: str) -> tuple[LockedRun, list[str]]:
    """The first run, whose lock puts all who share its caps in a row, and so two clicks too.

    With it come the runs whose writes a new try must not repeat. No further run can take its work up now.
    """
    run = runs.run(tx, run_id)
    assert run is not None
    is_stateless = stateless.MARK in run.terms
    latest = stateless.lock_latest(tx, run.requester, run.agent, run.thread) if is_stateless else None
    first = last = LockedRun.lock(tx, run_id)
    while successor := last.run.continued_as:
        last = LockedRun.lock(tx, successor)
    later = LockedRun.lock(tx, latest).run.lineage if latest else []
    related = [*(later if run_id in later else []), *tries.related_runs(tx, first.run)]
    return first, list(dict.fromkeys(related))


def _check(access: Access, run: RunRow, action: ActionRow) -> None:
    """What is sure to stop it is refused here, so that the write keeps its place on the list."""
    tx, tool = access.tx, access.engine.write_tool(action.agent, action.tool)
    if run.dry_run or not action.can_be_proposed_again:
        raise Stale(
            f"the write is {action.state}. Only one that failed, or that was put to people and then was "
            "denied, expired or was cancelled, can be proposed again"
        )
    if tries.was_done_after_all(tx, action):
        raise Stale("a late answer shows that an earlier try of it was done", code="done_after_all")
    if access.is_called_off(action):
        raise Forbidden(
            f"a person has called this write off, so only {action.requester} can propose it again"
        )
    if not tx.read_content(action.proposal):
        raise Stale("its payload has been erased, so it cannot be proposed again", code="erased")
    if tool is None:
        raise Stale(f"the agent {action.agent} no longer has the tool {action.tool}", code="tool_removed")
    tool.payload(runs.proposal_of(tx, action).args)
    if halt := controls.halt_on(tx, access.controls, action.tool):
        raise Stale(f"propose it again once the halt is lifted. Writes are halted by {halt}", code="halted")
    if not (
        check := check_tool(access.policy, access.person(action.requester), action.agent, tool.name)
    ).passed:
        raise Forbidden(f"it would be denied, as it acts for {action.requester}. {check.message}")


def _create(
    access: Access, first: LockedRun, related: list[str], actions: Sequence[ActionRow], note: str | None
) -> LockedRun:
    tx, old, name = access.tx, first.run, access.user.name
    terms: JsonObject = access.caller.agent(old.agent).terms | {
        **old.suspicion,
        "carried": old.terms.get("carried", {}),
        "on_failure": OnFailure.HAND_OFF,
        "hand_off_to": [name, *old.hand_off_to],
        "first_run": old.id,
        "again_of": [action.id for action in actions],
        "shares_caps": old.sharing_caps,
        "earlier": related,
    }
    run = new_run(
        tx,
        {"task": runs.task_of(tx, old)},
        kind=RunKind.AGENT,
        requester=old.requester,
        agent=old.agent,
        terms=terms,
        settled=True,  # If it stops short, its writes need attention themselves.
    )
    remark = tx.store_content(run.id, {"note": note})
    locked = LockedRun.start(tx, run, remark, actor=name, agent=run.agent, terms=run.terms)
    # Whichever of them may still write must count the new run's writes.
    for other in runs.runs_by_id(tx, related).values():
        may_be_continued = not other.again_of and not other.continued_as
        if other.id == old.id or other.status.is_open or may_be_continued:
            key = "shares_caps" if other.id in old.sharing_caps else "earlier"
            held = LockedRun.lock(tx, other.id)
            held.set(terms=held.run.terms | {key: [run.id, *held.run.terms.get(key, [])]})
    return locked
