"""A person's notifications, each with what has become of its subject."""

from functools import partial

from blastwall.domain.requests import MarkRead, NotificationFilter
from blastwall.ledger import runs
from blastwall.ledger.notifications import REQUESTS, Mailbox
from blastwall.ledger.rows import ActionRow, NotificationRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, scan
from blastwall.service.runs.showing import page_of, show_notification
from blastwall_client.errors import NotFound
from blastwall_client.states import NEVER_HAPPENED, UNDO_STUCK, ActionState
from blastwall_client.views import Notification, Page, Unread


async def notifications(caller: Caller, chosen: NotificationFilter) -> Page[Notification]:
    def find(tx: Transaction) -> Page[Notification]:
        access = Access(caller, tx)
        mailbox = mailbox_of(access)
        fetch = partial(mailbox.page, unread=chosen.unread, decided=chosen.decided)
        rows, cursor = scan(chosen, fetch, lambda _: True)
        ids = [row.id for row in rows]
        unread, undecided = mailbox.unread_among(ids), mailbox.undecided_among(ids)
        actions = runs.actions_by_id(tx, {row.action_id for row in rows if row.action_id})
        of_runs = runs.runs_by_id(tx, {row.run_id for row in rows})
        tx.preload(row.message for row in rows)
        items = []
        for row in rows:
            shown, action = (
                show_notification(tx, row, caller.engine.settings),
                actions.get(row.action_id or ""),
            )
            shown.unread = row.id in unread
            if row.id in undecided:
                shown.state, shown.is_open = ActionState.AWAITING, True
            elif action:
                _add_write(shown, access, action)
            else:
                _add_run(shown, tx, row, of_runs[row.run_id])
            items.append(shown)
        return Page(items=items, next=cursor)

    return await caller.ledger.transact(find)


async def mark_read(caller: Caller, request: MarkRead) -> Unread:
    def work(tx: Transaction) -> Unread:
        mailbox = mailbox_of(Access(caller, tx))
        mailbox.mark_read(request.ids, request.until)
        return Unread(count=mailbox.count_unread())

    return await caller.ledger.transact(work)


async def open_one(caller: Caller, notification_id: str) -> str:
    """Mark it as read, and return the path of its page."""

    def work(tx: Transaction) -> str:
        mailbox = mailbox_of(Access(caller, tx))
        if not notification_id.isprintable() or (row := mailbox.find(notification_id)) is None:
            raise NotFound("you have no notification with this id")
        mailbox.mark_read([row.id], None)
        return page_of(row)

    return await caller.ledger.transact(work)


async def count_unread(caller: Caller) -> int:
    return await caller.ledger.read(lambda tx: mailbox_of(Access(caller, tx)).count_unread())


def mailbox_of(access: Access) -> Mailbox:
    return Mailbox(access.tx, access.user.name, access.policy.roles_of(access.user))


def _add_write(shown: Notification, access: Access, action: ActionRow) -> None:
    if shown.kind in REQUESTS:  # If its write waits again, a later request has it.
        shown.state = None if action.state is ActionState.AWAITING else action.state
        return
    shown.state, shown.is_open = action.state, action.is_unresolved
    if (action.state in NEVER_HAPPENED or action.is_unresolved) and access.sees_action(action):
        shown.reasons = runs.reasons_of(access.tx, action)


def _add_run(shown: Notification, tx: Transaction, row: NotificationRow, run: RunRow) -> None:
    if row.kind.startswith("run_"):
        shown.state, shown.is_open = run.status, run.is_unresolved
    elif row.kind == "undo_stuck":
        shown.is_open = any(action.state in UNDO_STUCK for action in runs.concerned_by(tx, run))
    elif row.kind == "question_asked":
        shown.is_open = run.asking_until is not None
