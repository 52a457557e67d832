"""Recording what a person has found out about a write whose outcome was unknown."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import cast

from blastwall.domain.redaction import redact_result
from blastwall.domain.requests import Resolve
from blastwall.domain.values import JsonObject
from blastwall.engine.context import StepContext
from blastwall.engine.receipts import STANDING, add_receipt, lacks_receipt, mark_applied, read_back
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals.checks import (
    check_cannot_land,
    decide,
    said,
    standing_of,
)
from blastwall.service.approvals.repeats import keep_note
from blastwall.service.recovery import undos
from blastwall.service.runs.showing import show_action
from blastwall_client.errors import Stale
from blastwall_client.states import ActionState
from blastwall_client.views import Action

_READ_SECONDS = 10  # A person waits for this, and the receiver may be why the write is unknown.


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
