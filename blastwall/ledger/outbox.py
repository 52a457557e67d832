"""Notifications, written in the transaction of what they report and delivered afterwards."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import Executable, Table, select

from blastwall.domain.ids import new_id
from blastwall.ledger.rows import NotificationRow
from blastwall.ledger.tables import notifications
from blastwall.ledger.transaction import Transaction

if TYPE_CHECKING:
    from blastwall.ledger.locked_run import LockedRun

CLAIMED_AT_ONCE = 20
_LEASE = timedelta(seconds=60)  # Longer than a delivery takes, or two workers would both send it.


def post(
    locked: "LockedRun",
    kind: str,
    recipients: Iterable[str],
    subject: str,
    text: str,
    action_id: str | None = None,
    *others: str,
) -> None:
    """`others` are the ids of more writes that it is about."""
    message = locked.store_content(
        {"subject": subject, "text": text} | ({"others": list(others)} if others else {})
    )
    rows = [
        NotificationRow(
            id=new_id("ntf"),
            kind=kind,
            recipient=recipient,
            run_id=locked.run.id,
            action_id=action_id,
            message=message,
            created_at=locked.now,
            due_at=locked.now,
        )
        for recipient in dict.fromkeys(name.lower() for name in recipients)
    ]
    locked.tx.insert(notifications, rows)


def claim(tx: Transaction) -> list[NotificationRow]:
    return tx.rows(NotificationRow, claiming(notifications, tx.now))


def claiming(outbox: Table, now: datetime) -> Executable:
    """The statement that takes due rows. If the claimant dies, they are due again when the lease ends."""
    due = select(outbox.c.id).where(outbox.c.due_at <= now).order_by(outbox.c.due_at).limit(CLAIMED_AT_ONCE)
    claimed = outbox.update().where(outbox.c.id.in_(due.with_for_update(skip_locked=True)))
    return claimed.values(due_at=now + _LEASE, attempts=outbox.c.attempts + 1).returning(outbox)


def clear(tx: Transaction) -> None:
    """Drop what is due while there is no channel, so that one set up later gets no backlog."""
    tx.connection.execute(
        notifications.update().where(notifications.c.due_at.is_not(None)).values(due_at=None)
    )


def report(tx: Transaction, row: NotificationRow, delivered: list[str], retry_in: timedelta | None) -> None:
    tx.update(notifications, row, delivered=delivered, due_at=tx.now + retry_in if retry_in else None)
