"""The outbox of agents' webhooks. `LockedRun` fills it, in the transaction that settles a write."""

from datetime import timedelta

from sqlalchemy import select

from blastwall.ledger.rows import WebhookRow
from blastwall.ledger.tables import webhooks
from blastwall.ledger.transaction import Transaction


def claim(tx: Transaction, lease: timedelta, limit: int) -> list[WebhookRow]:
    """If the claimant dies, they are due again when the lease ends."""
    due = select(webhooks.c.id).where(webhooks.c.due_at <= tx.now).order_by(webhooks.c.due_at).limit(limit)
    claimed = webhooks.update().where(webhooks.c.id.in_(due.with_for_update(skip_locked=True)))
    leased = claimed.values(due_at=tx.now + lease, attempts=webhooks.c.attempts + 1)
    return tx.rows(WebhookRow, leased.returning(webhooks))


def report(tx: Transaction, row: WebhookRow, retry_in: timedelta | None) -> None:
    its_own = webhooks.c.id == row.id
    later = webhooks.update().values(due_at=tx.now + retry_in) if retry_in else None
    tx.connection.execute((webhooks.delete() if later is None else later).where(its_own))
