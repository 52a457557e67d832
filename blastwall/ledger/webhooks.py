"""The outbox of agents' webhooks. `LockedRun` fills it, in the transaction that settles a write."""

from datetime import timedelta

from blastwall.ledger.outbox import claiming
from blastwall.ledger.rows import WebhookRow
from blastwall.ledger.tables import webhooks
from blastwall.ledger.transaction import Transaction


def claim(tx: Transaction) -> list[WebhookRow]:
    return tx.rows(WebhookRow, claiming(webhooks, tx.now))


def report(tx: Transaction, row: WebhookRow, retry_in: timedelta | None) -> None:
    its_own = webhooks.c.id == row.id
    later = webhooks.update().values(due_at=tx.now + retry_in) if retry_in else None
    tx.connection.execute((webhooks.delete() if later is None else later).where(its_own))
