"""Asking for an undo, and dismissing one that did not go through."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from blastwall.activities import notices
from blastwall.compensations.checks import obstacle
from blastwall.compensations.listing import LISTED, enlist, newest_first
from blastwall.domain import limits
from blastwall.domain.errors import Forbidden, InvalidInput, Stale, TooLarge
from blastwall.domain.ids import new_id
from blastwall.domain.requests import Reject, Undo
from blastwall.domain.states import UNDO_STUCK, ActionState, RunKind, RunStatus
from blastwall.domain.verdicts import Notice
from blastwall.domain.views import Action, Run
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.ledger import runs, search
from blastwall.ledger.book import Book
from blastwall.ledger.controls import ControlBook
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.service import lookups, refusals
from blastwall.service.access import Access
from blastwall.service.caller import Caller
from blastwall.service.deciding import said, standing_of
from blastwall.service.showing import show_action, show_run

_PREVIEW_SECONDS = 60

_Owners = dict[tuple[str, str], set[str]]
"""By agent and tool."""


async def undo(caller: Caller, request: Undo) -> Run:
    """Start a run that undoes the chosen writes, newest first. A dry run is its preview, and is awaited."""
    named = {} if request.dry_run else request.model_dump(include={"run", "action"})
    async with refusals.traced(caller, "undo", **named):
        run = await caller.ledger.transact(partial(_create, caller, request))
    await caller.driver.start(run.id)
    return await lookups.run(caller, run.id, _PREVIEW_SECONDS) if request.dry_run else run


async def dismiss(caller: Caller, action_id: str, request: Reject) -> Action:
    """Let a write stay whose undo met a conflict, or failed."""

    def work(tx: Transaction) -> Action:
        access, name = Access(caller, tx), caller.user.name
        seen = access.action(action_id)
        book, action = Book.lock(tx, seen.run_id), runs.action_at(tx, seen.run_id, seen.step)
        if not access.may_undo(action):
            raise Forbidden(f"the policy does not let {name} undo this write")
        if action.state not in UNDO_STUCK:
            raise Stale(f"the write is {action.state}; only a conflict or a failed undo can be dismissed")
        reason = said("dismissed", "Dismissed", name, request.note)
        action = book.move(action, ActionState.DISMISSED, reason, actor=name, data=standing_of(access))
        return show_action(tx, caller.engine.catalog, action)

    async with refusals.traced(caller, "dismiss", action=action_id):
        return await caller.ledger.transact(work)


def _create(caller: Caller, request: Undo, tx: Transaction) -> Run:
    access, name, run_id = Access(caller, tx), caller.user.name, new_id("run")
    actions, warnings = _select(access, request)
    owners = _to_supervise(access, actions, force=request.force)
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
        request=tx.seal(run_id, asked),
        created_at=tx.now,
        updated_at=tx.now,
    )
    book = Book.create(tx, run)
    assert book is not None
    nature = {"dry_run": run.dry_run, "force": request.force, "writes": len(actions), **standing_of(access)}
    book.record("run_started", run.request, actor=name, **nature)
    enlist(book, actions, name, force=request.force)
    if (
        request.run
        and not request.dry_run
        and (undone := access.run(request.run)).status is RunStatus.HANDED_OFF
    ):
        Book.lock(tx, undone.id).set(settled=True)
    for (agent, tool), told in sorted(owners.items()) if not request.dry_run else ():
        ControlBook.lock(tx).set_standing(agent, tool, supervised=True, actor=name, reason=f"Undo {run_id}")
        notices.supervised(book, agent, tool, told)
    return show_run(tx, caller.engine.catalog, book.run)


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
        **request.model_dump(include={"action", "tool", "target", "since", "until"}),
        run=run_id,
        user=access.searched_user(request.user),
        states=None if request.action else LISTED,
        by_sending=True,
    )
    found = search.find_actions(access.tx, selection, None, limits.UNDOS_PER_RUN + 1)
    if len(found) > limits.UNDOS_PER_RUN:
        raise TooLarge(f"that selects more than the limit of {limits.UNDOS_PER_RUN:,} writes; narrow it")
    access.tx.preload(action.proposal for action in found)
    permitted = {action.id: action for action in found if access.may_undo(action)}
    barred = sum(action.id not in permitted and access.sees_action(action) for action in found)
    if barred and (request.run or not permitted):
        raise Forbidden(
            f"the policy does not let {name} undo {barred} of these {barred + len(permitted)} writes"
        )
    left_out = Notice(code="left_out", message=f"Writes that {name} may not undo are left out: {barred}.")
    return newest_first(permitted.values()), [left_out] if barred else []


def _to_supervise(access: Access, actions: Sequence[ActionRow], *, force: bool) -> _Owners:
    """A person's undo says that the agent got it wrong, so that tool's calls are confirmed from now on."""
    writes, owners = access.caller.engine.catalog.writes, defaultdict(set)
    for action in actions:
        if not obstacle(access.tx, writes.get(action.tool), action, force=force):
            owners[action.agent, action.tool].add(writes[action.tool].options.owner)
    return dict(owners)
