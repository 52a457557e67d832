"""What only a restored ledger needs."""

from collections.abc import Sequence

from sqlalchemy import select, text

from blastwall.ledger import tables
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import RunKind, RunStatus

_runs = tables.runs.c
# Every API and every worker holds one such connection; see `watch`.
_LISTENERS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
)


def open_runs(tx: Transaction) -> Sequence[str]:
    """Undos first, which is the order of their locks."""
    query = select(_runs.id).where(_runs.status.in_([status for status in RunStatus if status.is_open]))
    return tx.connection.execute(query.order_by(_runs.kind != RunKind.UNDO, _runs.id)).scalars().all()


def unsettled_hand_offs(tx: Transaction) -> Sequence[str]:
    """Hand-offs that nobody had taken up."""
    handed_off = _runs.status == RunStatus.HANDED_OFF, _runs.kind == RunKind.AGENT, ~_runs.dry_run
    query = select(_runs.id).where(*handed_off, ~_runs.terms.has_key("continued_as"))
    return tx.connection.execute(query.order_by(_runs.id)).scalars().all()


def processes_connected(tx: Transaction) -> int:
    return int(tx.connection.execute(_LISTENERS).scalar_one())


def revoke_every_token(locked: LockedControls) -> int:
    """Sessions and sign-in links too, and the roles that a sign-in gave."""
    tx, tokens = locked.tx, tables.tokens
    revoke = tokens.update().where(tokens.c.revoked_at.is_(None)).values(revoked_at=tx.now)
    revoked = tx.connection.execute(revoke.returning(tokens.c.id, tokens.c.holder)).all()
    tx.connection.execute(tables.users.update().values(roles=[]))
    for token, holder in revoked:
        locked.record("token_revoked", user=holder, token=token)
    return len(revoked)
