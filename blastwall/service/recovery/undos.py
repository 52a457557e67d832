"""Asking for an undo, and dismissing one that did not go through."""

from functools import partial

from blastwall.compensations.listing import LISTED, RESEND, enlist, newest_first, supervise, to_supervise
from blastwall.domain import limits
from blastwall.domain.ids import new_id
from blastwall.domain.requests import Reject, Resolve, Undo
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.ledger import runs, search
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.policies.patterns import ANY
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals.checks import check_cannot_land, said, standing_of
from blastwall.service.approvals.repeats import is_repeat
from blastwall.service.runs import lookups
from blastwall.service.runs.showing import show_action, show_run
from blastwall_client.errors import Forbidden, InvalidInput, Stale, TooLarge
from blastwall_client.states import UNDO_STUCK, ActionState, RunKind, RunStatus
from blastwall_client.verdicts import Notice
from blastwall_client.views import Action, Run

_PREVIEW_SECONDS = 60


async def undo(caller: Caller, request: Undo) -> Run:
    """Start a run that undoes the chosen writes, newest first. A dry run is its preview, and is awaited."""
    named = {} if request.dry_run else request.model_dump(include={"run", "action"})
    async with refusals.traced(caller, "undo", **named):
        run = await caller.ledger.transact(partial(_create, caller, request))
    await caller.starter.start(run.id, run.kind)
    return await lookups.run(caller, run.id, _PREVIEW_SECONDS) if request.dry_run else run


async def dismiss(caller: Caller, action_id: str, request: Reject) -> Action:
    """Let a write stay whose undo met a conflict, or failed."""

    def work(tx: Transaction) -> Action:
        access, name = Access(caller, tx), caller.user.name
        locked, action = _lock_stuck(access, action_id)
        if is_repeat(access, action, "dismiss"):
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


def _create(caller: Caller, request: Undo, tx: Transaction) -> Run:
    access, name, run_id = Access(caller, tx), caller.user.name, new_id("run")
    actions, warnings = _select(access, request)
    owners = to_supervise(caller.engine, tx, actions, force=request.force)
    will = "Undoing this puts" if request.dry_run else "This has put"
    warnings += [
        Notice(code="supervision", message=f"{will} {tool} under supervision for the agent {agent}.")
        for agent, tool in owners
    ]
    chosen = request.model_dump(mode="json", exclude_none=True, exclude={"dry_run", "force", "reason"})
    task = "Undo " + ", ".join(f"{key} {value}" for key, value in chosen.items())
    asked = {
        "task": f"{task}: {request.reason}" if request.reason else task,
        "warnings": [warning.model_dump() for warning in warnings],
    }
    agents = {action.agent for action in actions}
    run = RunRow(
        id=run_id,
        kind=RunKind.UNDO,
        requester=name,
        agent=agents.pop() if len(agents) == 1 else DEFAULT_AGENT,
        dry_run=request.dry_run,
        request=tx.store_content(run_id, asked),
        terms={RESEND: True} if request.force and request.action else {},
        created_at=tx.now,
        updated_at=tx.now,
    )
    locked = LockedRun.create(tx, run)
    assert locked is not None
    nature = {"dry_run": run.dry_run, "force": request.force, "writes": len(actions), **standing_of(access)}
    locked.record("run_started", run.request, actor=name, **nature)
    enlist(locked, actions, name, force=request.force)
    if (
        request.run
        and not request.dry_run
        and (undone := access.run(request.run)).status is RunStatus.HANDED_OFF
    ):
        LockedRun.lock(tx, undone.id).set(settled=True)
    if not request.dry_run:
        supervise(locked, owners, name)
    return show_run(access, locked.run)


def _select(access: Access, request: Undo) -> tuple[list[ActionRow], list[Notice]]:
    name, run_id = access.caller.user.name, None
    if request.action:
        access.action(request.action)
    if request.run:
        run = access.run(request.run)
        if run.kind is not RunKind.AGENT:
            raise InvalidInput(f"run: {run.id} is of the kind {run.kind}, and has no writes of its own")
        run_id = run.id
    selection = Selection(
        **request.model_dump(include={"action", "tool", "target", "system", "since", "until"}),
        run=run_id,
        user=access.searched_user(request.user),
        states=None if request.action else LISTED,
        by_sending=True,
    )
    found = search.find_actions(access.tx, selection, None, limits.UNDOS_PER_RUN + 1)
    if len(found) > limits.UNDOS_PER_RUN:
        raise TooLarge(f"that selects more than the limit of {limits.UNDOS_PER_RUN:,} writes; narrow it")
    found = newest_first(found)
    access.tx.preload(action.proposal for action in found)
    permitted = {action.id: action for action in found if access.may_undo(action)}
    barred = sum(action.id not in permitted and access.sees_action(action) for action in found)
    if barred and (request.run or not permitted):
        which = f"{barred} of these {barred + len(permitted)} writes"
        raise Forbidden(
            f"the policy does not let {name} undo {which}; that takes a present right to the record"
        )
    if (
        request.target
        and not request.run
        and len(systems := {action.system for action in permitted.values()}) > 1
        and request.target != ANY
    ):
        raise InvalidInput(
            f"target: it names records of {' and '.join(sorted(systems))}; give the system, or a tool"
        )
    left_out = Notice(code="left_out", message=f"Writes that {name} may not undo are left out: {barred}.")
    return list(permitted.values()), [left_out] if barred else []
