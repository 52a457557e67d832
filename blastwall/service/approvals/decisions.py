"""Approving, rejecting and resolving."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import cast

from blastwall.domain.redaction import redact_result
from blastwall.domain.requests import Approve, Decide, DecideAll, Reject, Resolve
from blastwall.domain.values import JsonObject
from blastwall.engine.context import StepContext
from blastwall.engine.receipts import STANDING, add_receipt, lacks_receipt, mark_applied, read_back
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
    check_cannot_land,
    decide,
    decide_across,
    said,
    standing_of,
)
from blastwall.service.approvals.repeats import keep_note
from blastwall.service.recovery import undos
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_action, show_actions
from blastwall_client.errors import InvalidInput, Stale
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from blastwall_client.views import Action, Run

_READ_SECONDS = 10  # A person waits for this, and the receiver may be why the write is unknown.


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


async def resolve(caller: Caller, action_id: str, request: Resolve) -> Action:
    """A person has looked at the receiver, and says what became of an unknown write, or of its undo."""
    known = await caller.ledger.read(lambda tx: runs.action(tx, action_id))
    if request.outcome == "undone" or (known and known.undo_in_doubt):
        return await undos.resolve(caller, action_id, request)
    # A write that was resolved with no receipt can be given one later.
    is_later = request.outcome == "applied" and request.receipt and known and known.state in STANDING
    state = known.state if known and is_later else ActionState.UNKNOWN
    step = partial(decide, caller, "resolve", {action_id: request.digest}, state=state, wake=False)
    outcome: JsonObject = {"receipt": request.receipt}
    if request.outcome == "applied" and (read := await step(_read_back)):
        with suppress(TimeoutError):
            outcome = await asyncio.wait_for(read(request.receipt), _READ_SECONDS)
        if outcome.get("written", {}) is None:  # The write exists, so the receipt must be wrong.
            del outcome["written"]
    return cast(Action, await step(partial(_give_receipt if is_later else _resolve, request, outcome)))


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


def _read_back(
    access: Access, locked: LockedRun, actions: list[ActionRow]
) -> Callable[[JsonObject], Awaitable[JsonObject]] | None:
    (action,), engine = actions, access.caller.engine
    tool = engine.catalog.writes.get(action.tool)
    is_open = action.state is ActionState.UNKNOWN or lacks_receipt(locked.tx, action)
    if tool is None or not is_open or not locked.tx.read_content(action.proposal):
        return None
    context = StepContext.load(engine, locked.tx, action.run_id)
    return partial(read_back, context, tool, action, runs.proposal_of(locked.tx, action))


def _resolve(
    request: Resolve, outcome: JsonObject, access: Access, locked: LockedRun, actions: list[ActionRow]
) -> Action:
    (action,), name = actions, access.caller.user.name
    if action.state is not ActionState.UNKNOWN:  # The caller has resolved it before.
        if action.state is not ActionState(request.outcome):
            raise Stale(f"you have resolved the write as {action.state} already", code="already_decided")
        keep_note(access, action, request.note)
        return show_action(access, action)
    if request.outcome == "failed":
        check_cannot_land(locked, action, "write")
    reason = said("resolved", f"Resolved as {request.outcome}", name, request.note)
    data = standing_of(access)
    if request.outcome == "applied":
        action = mark_applied(locked, action, outcome, reason, actor=name, data=data)
    else:
        action = locked.transition(action, ActionState.FAILED, reason, actor=name, data=data)
    return show_action(access, action)


def _give_receipt(
    request: Resolve, outcome: JsonObject, access: Access, locked: LockedRun, actions: list[ActionRow]
) -> Action:
    (action,) = actions
    if lacks_receipt(locked.tx, action):
        note, by = locked.store_content({"note": request.note}), access.user.name
        action = add_receipt(locked, action, outcome, "receipt_given", note, actor=by, **standing_of(access))
    elif locked.tx.read_content(action.outcome).get("receipt") != redact_result(request.receipt):
        raise Stale("only a write that was resolved with no receipt can be given one", code="already_decided")
    else:
        keep_note(access, action, request.note)
    return show_action(access, action)
