"""Approving, rejecting and resolving."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import cast

from blastwall.domain.requests import Approve, DecideAll, Reject, Resolve
from blastwall.domain.values import JsonObject
from blastwall.engine.context import StepContext
from blastwall.engine.receipts import mark_applied, outcome_of
from blastwall.ledger import controls, runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.policies.turns import makes_suspect
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals import fatigue
from blastwall.service.approvals.checks import check_cannot_land, decide, said, standing_of
from blastwall.service.recovery import undos
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_action, show_actions
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from blastwall_client.views import Action, Run

_READ_SECONDS = 10  # A person waits for this, and the receiver may be why the write is unknown.


async def approve(caller: Caller, action_id: str, request: Approve) -> Action:
    return (await _answer(caller, {action_id: request.digest}, request.note, approved=True))[0]


async def reject(caller: Caller, action_id: str, request: Reject) -> Action:
    return (await _answer(caller, {action_id: request.digest}, request.note, approved=False))[0]


async def decide_all(caller: Caller, run_id: str, request: DecideAll, *, approved: bool) -> Run:
    """One confirmation for a batch. Writes that it leaves out go on waiting."""
    run = await lookups.run(caller, run_id)
    if strangers := request.digests.keys() - {action.id for action in run.actions}:
        raise InvalidInput(f"digests: {min(strangers)} is not an action of this run")
    await _answer(caller, request.digests, request.note, approved=approved)
    return await lookups.run(caller, run.id)


async def resolve(caller: Caller, action_id: str, request: Resolve) -> Action:
    """A person has looked at the receiver, and says what became of an unknown write, or of its undo."""
    known = await caller.ledger.read(lambda tx: runs.action(tx, action_id))
    if request.outcome == "undone" or (known and known.undo_in_doubt):
        return await undos.resolve(caller, action_id, request)
    step = partial(
        decide, caller, "resolve", {action_id: request.digest}, state=ActionState.UNKNOWN, wake=False
    )
    outcome: JsonObject = {"receipt": request.receipt}
    if request.outcome == "applied" and (read_back := await step(_read_back)):
        with suppress(TimeoutError):
            outcome = await asyncio.wait_for(read_back(request.receipt), _READ_SECONDS)
        if outcome.get("written", {}) is None:  # The write exists, so the receipt must be wrong.
            del outcome["written"]
    return cast(Action, await step(partial(_resolve, request, outcome)))


async def _answer(
    caller: Caller, digests: Mapping[str, str | None], note: str | None, *, approved: bool
) -> list[Action]:
    work = partial(_approve if approved else _reject, note)
    return await decide(caller, "approve" if approved else "reject", digests, work)


def _approve(note: str | None, access: Access, locked: LockedRun, actions: list[ActionRow]) -> list[Action]:
    """The run's lock is held, so approvals that race are counted one after the other."""
    user, standing, counted = access.user, standing_of(access), {}
    for action in actions:
        if not (tally := access.tally(action)).asks(user):
            continue  # Their approval has been counted before.
        tally = tally.plus(user)
        data = {"digest": action.digest, "approvers": tally.approvers, **standing}
        if tally.is_met:
            counted[action.id] = locked.transition(
                action,
                ActionState.APPROVED,
                said("approved", "Approved", ", ".join(tally.approvers), note),
                actor=user.name,
                data=data,
                approver=user.name,
                approvals=tally.approvers,
            )
            continue
        so_far = Notice(
            code="progress", message=f"So far: {'; '.join(each.text for each in tally.progress)}."
        )
        told = locked.store_content({"reasons": [so_far.model_dump()], "note": note})
        locked.note(action, "approval_counted", told, actor=user.name, **data)
        counted[action.id] = locked.update_action(action, approvals=tally.approvers)
    _count_for_streaks(
        locked, [action for action in counted.values() if action.state is ActionState.APPROVED]
    )
    if counted:
        fatigue.count(access.caller, locked, list(counted.values()), approved=True)
    return show_actions(access, [counted.get(action.id, action) for action in actions])


def _reject(note: str | None, access: Access, locked: LockedRun, actions: list[ActionRow]) -> list[Action]:
    name, standing = access.user.name, standing_of(access)
    reason = said("rejected", "Rejected", name, note)
    rejected = [
        locked.transition(
            each, ActionState.REJECTED, reason, actor=name, data={"digest": each.digest, **standing}
        )
        for each in actions
    ]
    _count_for_streaks(locked, rejected)
    if makes_suspect(runs.proposals_of(locked.tx, actions)):
        locked.set(terms=locked.run.terms | {"suspect": True})
    fatigue.count(access.caller, locked, actions, approved=False)
    return show_actions(access, rejected)


def _count_for_streaks(locked: LockedRun, decided: list[ActionRow]) -> None:
    """Once for each write, however many people it took."""
    for action in sorted(decided, key=attrgetter("tool")):  # A fixed order avoids deadlocks.
        is_clean = action.state is ActionState.APPROVED and not action.edited
        controls.count_decision(locked.tx, action.agent, action.tool, clean=is_clean)


def _read_back(
    access: Access, locked: LockedRun, actions: list[ActionRow]
) -> Callable[[JsonObject], Awaitable[JsonObject]] | None:
    (action,), engine = actions, access.caller.engine
    tool = engine.catalog.writes.get(action.tool)
    if tool is None or not locked.tx.read_content(action.proposal):
        return None
    context = StepContext.load(engine, locked.tx, action.run_id)
    return partial(outcome_of, context, tool, action, runs.proposal_of(locked.tx, action), late=True)


def _resolve(
    request: Resolve, outcome: JsonObject, access: Access, locked: LockedRun, actions: list[ActionRow]
) -> Action:
    (action,), name = actions, access.caller.user.name
    if request.outcome == "failed":
        check_cannot_land(locked, action, "write")
    reason = said("resolved", f"Resolved as {request.outcome}", name, request.note)
    data = standing_of(access)
    if request.outcome == "applied":
        action = mark_applied(locked, action, outcome, reason, actor=name, data=data)
    else:
        action = locked.transition(action, ActionState.FAILED, reason, actor=name, data=data)
    return show_action(access, action)
