"""Looking runs, actions and records up."""

from blastwall.domain.people import SYSTEM
from blastwall.domain.requests import (
    ActionFilter,
    ApprovalFilter,
    HistoryFilter,
    RunFilter,
    TracePaging,
)
from blastwall.ledger import runs, search
from blastwall.ledger.audit import past
from blastwall.ledger.rows import ActionRow, EventRow, RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, scan
from blastwall.service.runs.showing import (
    show_action,
    show_actions,
    show_event,
    show_events,
    show_run,
)
from blastwall.service.runs.waiting import wait_for
from blastwall_client.states import TOUCHED, UNSETTLED, ActionState, RunStatus
from blastwall_client.views import Action, Change, Event, Page, Run

_TRACE_PAGE_BYTES = 32_000_000
_CHANGES = {f"write_{state}" for state in TOUCHED - {ActionState.UNDOING}}


async def run(caller: Caller, run_id: str, wait: float = 0, *, accounts: bool = False) -> Run:
    """As soon as it is not running, or after `wait` seconds."""

    def look(tx: Transaction, last: bool) -> Run | None:
        if not last and (peek := runs.run(tx, run_id)) and peek.status is RunStatus.RUNNING:
            return None
        access = Access(caller, tx)
        return show_run(access, access.run(run_id), accounts=accounts)

    if wait:  # The wait itself must not tell that a run exists.
        run_id = await caller.ledger.read(lambda tx: Access(caller, tx).run(run_id).id)
    return await wait_for(caller, run_id, wait, look)


async def find_runs(caller: Caller, chosen: RunFilter, *, accounts: bool = False) -> Page[Run]:
    def find(tx: Transaction) -> Page[Run]:
        access = Access(caller, tx)
        narrowed = chosen.model_dump(exclude={"limit", "cursor", "user"})
        selection = Selection(**narrowed, user=access.searched_user(chosen.user), any_spelling=True)

        def is_listed(row: RunRow) -> bool:
            return access.sees_run(row) and _sees_match(access, row, selection)

        rows, cursor = scan(chosen, lambda *page: search.find_runs(tx, selection, *page), is_listed)
        return Page(items=[show_run(access, row, accounts=accounts) for row in rows], next=cursor)

    return await caller.ledger.transact(find)


async def trace(caller: Caller, run_id: str, paging: TracePaging) -> Page[Event]:
    def read(tx: Transaction) -> Page[Event]:
        access = Access(caller, tx)
        found = access.run(run_id)
        rows = search.events_of(tx, found.id, paging.cursor, paging.limit, _TRACE_PAGE_BYTES)
        more = bool(rows) and rows[-1].seq < found.event_seq
        return Page(items=show_events(access, found, rows), next=str(rows[-1].seq) if more else None)

    return await caller.ledger.transact(read)


async def action(caller: Caller, action_id: str, wait: float = 0) -> Action:
    """As soon as it is settled, or after `wait` seconds."""

    def show(tx: Transaction) -> Action:
        access = Access(caller, tx)
        return show_action(access, access.action(action_id))

    def look(tx: Transaction, last: bool) -> Action | None:
        return show(tx) if last or Access(caller, tx).action(action_id).state not in UNSETTLED else None

    seen = await caller.ledger.read(show)
    if not wait or seen.state not in UNSETTLED:
        return seen
    return await wait_for(caller, seen.run, wait, look, every_event=True)


async def find_actions(caller: Caller, chosen: ActionFilter) -> Page[Action]:
    def find(tx: Transaction) -> Page[Action]:
        access = Access(caller, tx)
        narrowed = chosen.model_dump(exclude={"limit", "cursor", "state", "user"})
        user = access.searched_user(chosen.user)
        selection = Selection(**narrowed, user=user, states=chosen.state or None, any_spelling=True)
        rows, cursor = scan(chosen, lambda *page: _with_proposals(tx, selection, *page), access.sees_action)
        return Page(items=show_actions(access, rows), next=cursor)

    return await caller.ledger.transact(find)


async def approvals(caller: Caller, chosen: ApprovalFilter) -> Page[Action]:
    """What waits for the caller, oldest first."""

    def find(tx: Transaction) -> Page[Action]:
        access = Access(caller, tx)
        selection = Selection(
            **chosen.model_dump(include={"tool", "min_amount", "max_amount"}),
            states=[ActionState.AWAITING],
            user=access.searched_user(chosen.user),
            oldest_first=True,
        )

        def is_theirs(row: ActionRow) -> bool:
            return row.can_be_decided(tx.now) and access.tally(row).asks(access.user)

        rows, cursor = scan(chosen, lambda *page: _with_proposals(tx, selection, *page), is_theirs)
        return Page(items=show_actions(access, rows), next=cursor)

    return await caller.ledger.transact(find)


async def history(caller: Caller, chosen: HistoryFilter) -> Page[Change]:
    """A record's changes and undos, newest first."""

    def find(tx: Transaction) -> Page[Change]:
        access = Access(caller, tx)
        selection = Selection(
            target=chosen.target,
            system=chosen.system,
            any_spelling=True,
            ever_touched=True,
            user=access.searched_user(None),
        )
        rows, cursor = scan(chosen, lambda *page: _with_proposals(tx, selection, *page), access.sees_action)
        traces = past.traces(tx, rows)
        told = (event for trace in traces.values() for event in trace)
        ids = {event.data.get("undo_run", event.chain) for event in told}
        causes = runs.runs_by_id(tx, ids)
        tx.preload(cause.request for cause in causes.values())
        changes = [
            _change(access, shown, event, causes[event.data.get("undo_run", event.chain)])
            for row, shown in zip(rows, show_actions(access, rows), strict=True)
            for event in traces[row.id]
            if event.kind in _CHANGES or (event.kind == "write_failed" and event.actor != SYSTEM)
        ]
        return Page(items=sorted(changes, key=lambda change: change.at, reverse=True), next=cursor)

    return await caller.ledger.transact(find)


def _sees_match(access: Access, run: RunRow, chosen: Selection) -> bool:
    """That a run matches must not give away a write or a read that is hidden in it."""
    if not (chosen.tool or chosen.target):
        return True
    if any(map(access.sees_action, search.matching_writes(access.tx, run, chosen))):
        return True
    read = search.first_read_with(access.tx, run.id, chosen.tool) if chosen.tool else None
    hidden = access.first_hidden_step(run)
    return read is not None and chosen.target is None and (hidden is None or read < hidden)


def _with_proposals(tx: Transaction, chosen: Selection, cursor: str | None, limit: int) -> list[ActionRow]:
    rows = search.find_actions(tx, chosen, cursor, limit)
    tx.preload(row.proposal for row in rows)
    return rows


def _change(access: Access, shown: Action, event: EventRow, cause: RunRow) -> Change:
    tx, state = access.tx, ActionState(event.data["state"])
    said = runs.task_of(tx, cause) if access.sees_run(cause) else ""
    if state in (ActionState.APPLIED, ActionState.UNKNOWN):
        by, why = shown.user, "; ".join(part for part in (said, shown.reason) if part)
    else:
        reasons = [reason["message"] for reason in show_event(tx, event).data.get("reasons", [])]
        by, why = (
            event.actor,
            " ".join(reasons) or (f"Rolled back ({cause.ending})." if cause.rolling_back else said),
        )
    text = next((entry.text for entry in shown.account or () if entry.seq == event.seq), "")
    return Change(at=event.at, state=state, by=by, why=why or None, text=text, run=cause.id, action=shown)
