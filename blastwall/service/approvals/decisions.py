"""Approving and rejecting."""

from collections.abc import Mapping
from operator import attrgetter

from blastwall.domain.requests import Approve, Decide, DecideAll, Reject
from blastwall.ledger import controls, runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.policies.quorums import Tally
from blastwall.policies.turns import makes_suspect
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals import fatigue
from blastwall.service.approvals.checks import (
    Asked,
    decide_across,
    said,
    standing_of,
)
from blastwall.service.approvals.repeats import keep_note
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_actions
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from blastwall_client.views import Action, Run


async def approve(caller: Caller, action_id: str, request: Approve) -> Action:
    return (await _answer(caller, {action_id: Asked("approve", request.digest)}, request.note, None))[0]


async def reject(caller: Caller, action_id: str, request: Reject) -> Action:
    return (await _answer(caller, {action_id: Asked("reject", request.digest)}, None, request.note))[0]


async def decide_table(caller: Caller, request: Decide) -> list[Action]:
    """One confirmation for writes of any runs. If one is not as the caller saw it, nothing is decided."""
    asked = {action_id: Asked("approve", digest) for action_id, digest in request.approve.items()}
    asked |= {action_id: Asked("reject", digest) for action_id, digest in request.reject.items()}
    return await _answer(caller, asked, request.approve_note, request.reject_note)


async def decide_all(caller: Caller, run_id: str, request: DecideAll, *, approved: bool) -> Run:
    """Writes of one run. Those that it leaves out go on waiting."""
    run = await lookups.run(caller, run_id)
    if strangers := request.digests.keys() - {action.id for action in run.actions}:
        raise InvalidInput(f"digests: {min(strangers)} is not an action of this run")
    if approved:
        await decide_table(caller, Decide(approve=request.digests, approve_note=request.note))
    else:
        await decide_table(caller, Decide(reject=request.digests, reject_note=request.note))
    return await lookups.run(caller, run.id)


async def _answer(
    caller: Caller, asked: Mapping[str, Asked], approve_note: str | None, reject_note: str | None
) -> list[Action]:
    def work(access: Access, actions: list[ActionRow]) -> list[Action]:
        waiting = [action for action in actions if action.state is ActionState.AWAITING]
        # Who counts is settled before the first change, as a rule may ask what the run has done.
        to_approve = [
            (action, tally)
            for action in waiting
            if asked[action.id].verb == "approve" and (tally := access.tally(action)).asks(access.user)
        ]
        approved = [_approve(access, action, tally, approve_note) for action, tally in to_approve]
        rejected = [_reject(access, each, reject_note) for each in waiting if asked[each.id].verb == "reject"]
        _count_for_streaks(access, approved + rejected)
        if approved or rejected:
            fatigue.count(access, approved or rejected, approved=bool(approved))
        decided = {action.id: action for action in approved + rejected}
        for action in (each for each in actions if each.id not in decided):
            keep_note(access, action, approve_note if asked[action.id].verb == "approve" else reject_note)
        return show_actions(access, [decided.get(action.id, action) for action in actions])

    return await decide_across(caller, asked, work)


def _approve(access: Access, action: ActionRow, tally: Tally, note: str | None) -> ActionRow:
    """The run's lock is held, so approvals that race are counted one after the other."""
    locked, user = LockedRun.lock(access.tx, action.run_id), access.user
    tally = tally.plus(user)
    data = {"digest": action.digest, "approvers": tally.approvers, **standing_of(access)}
    if tally.is_met:
        return locked.transition(
            action,
            ActionState.APPROVED,
            said("approved", "Approved", ", ".join(tally.approvers), note),
            actor=user.name,
            data=data,
            approver=user.name,
            approvals=tally.approvers,
        )
    so_far = Notice(code="progress", message=f"So far: {'; '.join(each.text for each in tally.progress)}.")
    told = locked.store_content({"reasons": [so_far.model_dump()], "note": note})
    locked.note(action, "approval_counted", told, actor=user.name, **data)
    return locked.update_action(action, approvals=tally.approvers)


def _reject(access: Access, action: ActionRow, note: str | None) -> ActionRow:
    locked, name = LockedRun.lock(access.tx, action.run_id), access.user.name
    if makes_suspect(runs.proposals_of(access.tx, [action])):
        locked.set(terms=locked.run.terms | {"suspect": True})
    data = {"digest": action.digest, **standing_of(access)}
    return locked.transition(
        action, ActionState.REJECTED, said("rejected", "Rejected", name, note), actor=name, data=data
    )


def _count_for_streaks(access: Access, decided: list[ActionRow]) -> None:
    """Once for each write, however many people it took. A table's rejections are counted last."""
    for action in sorted(decided, key=attrgetter("tool", "agent")):  # A fixed order avoids deadlocks.
        if action.state is not ActionState.AWAITING:
            is_clean = action.state is ActionState.APPROVED and not action.edited
            controls.count_decision(access.tx, action.agent, action.tool, clean=is_clean)
