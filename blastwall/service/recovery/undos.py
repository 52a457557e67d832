"""Asking for an undo, and dismissing one that did not go through."""

from functools import partial

from blastwall.compensations.listing import RESEND, begin, enlist, to_supervise
from blastwall.domain.requests import Reject, Resolve, Undo
from blastwall.domain.values import JsonObject
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.ledger import runs
from blastwall.ledger.locked_run import LockedRun, new_run
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals.checks import check_cannot_land, said, standing_of
from blastwall.service.approvals.repeats import is_repeat, keep_note
from blastwall.service.recovery import undo_selection
from blastwall.service.recovery.undo_selection import Chosen
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_action, show_run
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.states import UNDO_STUCK, ActionState, RunKind, RunStatus
from blastwall_client.verdicts import Notice
from blastwall_client.views import Action, Run


async def undo(caller: Caller, request: Undo) -> Run:
    """Start a run that undoes the chosen writes, newest first. A dry run is its preview, and is awaited.

    Confirming a preview again gives the run of the first confirmation.
    """
    named = {} if request.dry_run else {"run": request.run or request.preview, "action": request.action}
    async with refusals.traced(caller, "undo", **named):
        run = await caller.ledger.transact(partial(_confirm if request.preview else _select, caller, request))
    if run.status.is_open:
        await caller.starter.start(run.id, run.kind)
    return await lookups.run(caller, run.id, request.wait) if request.dry_run and request.wait else run


async def dismiss(caller: Caller, action_id: str, request: Reject) -> Action:
    """Let a write stay whose undo met a conflict, or failed."""

    def work(tx: Transaction) -> Action:
        access, name = Access(caller, tx), caller.user.name
        locked, action = _lock_stuck(access, action_id)
        if is_repeat(access, action, "dismiss"):
            keep_note(access, action, request.note)
            return show_action(access, action)
        if action.state not in UNDO_STUCK:
            raise Stale(f"the write is {action.state}; only a conflict or a failed undo can be dismissed")
        reason = said("dismissed", "Dismissed", name, request.note)
        action = locked.transition(
            action, ActionState.DISMISSED, reason, actor=name, data=standing_of(access)
        )
        return show_action(access, action)

    async with refusals.traced(caller, "dismiss", action=action_id):
        return await caller.ledger.transact(work)


async def resolve(caller: Caller, action_id: str, request: Resolve) -> Action:
    """A person has looked at the receiver, and says whether an undo in doubt was done."""

    def work(tx: Transaction) -> Action:
        access, name = Access(caller, tx), caller.user.name
        locked, action = _lock_stuck(access, action_id)
        if action.state == request.outcome and is_repeat(access, action, "resolve"):
            keep_note(access, action, request.note)
            return show_action(access, action)
        if not action.undo_in_doubt or request.outcome == "failed":
            raise Stale("only an undo that may or may not have been done is resolved, as undone or applied")
        state = ActionState(request.outcome)
        if state is ActionState.APPLIED:
            check_cannot_land(locked, action, "undo")
        reason = said("resolved", f"Resolved as {state}", name, request.note)
        action = locked.transition(
            action, state, reason, actor=name, data=standing_of(access), undo_sent_at=None
        )
        return show_action(access, action)

    async with refusals.traced(caller, "resolve", action=action_id):
        return await caller.ledger.transact(work)


def _lock_stuck(access: Access, action_id: str) -> tuple[LockedRun, ActionRow]:
    seen = access.action(action_id)
    locked, action = LockedRun.lock(access.tx, seen.run_id), runs.action_at(access.tx, seen.run_id, seen.step)
    if not access.may_undo(action):
        raise Forbidden(f"the policy does not let {access.user.name} undo this write")
    return locked, action


def _select(caller: Caller, request: Undo, tx: Transaction) -> Run:
    access = Access(caller, tx)
    chosen = undo_selection.of_selection(access, request)
    locked = _create(access, request, chosen, {})
    if not request.dry_run:
        begin(caller.engine, locked, chosen.actions, force=request.force)
    return show_run(access, locked.run)


def _confirm(caller: Caller, request: Undo, tx: Transaction) -> Run:
    access = Access(caller, tx)
    shown = LockedRun.lock(tx, access.run(str(request.preview)).id)
    preview = shown.run
    if preview.kind is not RunKind.UNDO or not preview.dry_run:
        raise InvalidInput(f"preview: {preview.id} is not the dry run of an undo")
    if preview.requester != caller.user.name:  # It read the records as that person, with their rights.
        raise Forbidden(f"that preview is {preview.requester}'s; preview the undo yourself, and confirm that")
    if first := preview.terms.get("confirmed_as"):
        return show_run(access, access.run(first))
    if preview.status is not RunStatus.COMPLETED:
        raise Stale(f"the preview is {preview.status}; only a completed one can be confirmed")
    how = {name: bool(preview.terms.get(name)) for name in ("force", "merge")}
    if extra := [name for name in how if getattr(request, name) and not how[name]]:
        raise InvalidInput(f"{extra[0]}: the preview was made without it; make one with it, and confirm that")
    chosen = undo_selection.of_preview(access, preview, request.leave_out)
    why = request.reason or tx.read_content(preview.request).get("why")
    asked = request.model_copy(update=how | {"reason": why})
    locked = _create(access, asked, chosen, {"preview": preview.id, "to_check": 1})
    shown.set(terms=preview.terms | {"confirmed_as": locked.run.id})
    shown.record("preview_confirmed", actor=caller.user.name, undo_run=locked.run.id)
    return show_run(access, locked.run)


def _create(access: Access, request: Undo, chosen: Chosen, terms: JsonObject) -> LockedRun:
    tx, name = access.tx, access.user.name
    will = f"Asking for this undo {'puts' if request.dry_run else 'has put'}"
    warnings = chosen.warnings + [
        Notice(
            code="supervision",
            message=f"{will} {tool} under supervision for the agent {agent}, whatever comes of the undo.",
        )
        for agent, tool in to_supervise(access.engine, tx, chosen.actions, force=request.force)
    ]
    warnings += undo_selection.still_waiting(access, chosen)
    asked = {
        "task": f"{chosen.title}: {request.reason}" if request.reason else chosen.title,
        "title": chosen.title,
        "why": request.reason,
        "warnings": [warning.model_dump() for warning in warnings],
    }
    how = {"force": request.force, "merge": request.merge}
    resend = {RESEND: True} if request.force and chosen.is_one_write else {}
    agents = {action.agent for action in chosen.actions}
    run = new_run(
        tx,
        asked,
        kind=RunKind.UNDO,
        requester=name,
        agent=agents.pop() if len(agents) == 1 else DEFAULT_AGENT,
        dry_run=request.dry_run,
        terms=chosen.terms | how | resend | terms,
    )
    nature: JsonObject = {"dry_run": run.dry_run, "writes": len(chosen.actions), "preview": request.preview}
    locked = LockedRun.start(tx, run, **nature | how | standing_of(access))
    enlist(locked, chosen.actions, name, force=request.force, merge=request.merge)
    return locked
