"""Encrypted forms that wait to be given back to those who sent them."""

from datetime import timedelta

from sqlalchemy import select

from blastwall.ledger.tables import drafts, tokens
from blastwall.ledger.transaction import Transaction

_LIFETIME, _MOST_EACH = timedelta(hours=1), 20


def holder_of(tx: Transaction, token_id: str) -> str | None:
    """Also of a token that has expired or been revoked."""
    holder: str | None = tx.connection.scalar(select(tokens.c.holder).where(tokens.c.id == token_id))
    return holder


def put(tx: Transaction, draft_id: str, holder: str, sealed: bytes) -> None:
    theirs = select(drafts.c.id).where(drafts.c.holder == holder).correlate(None)
    oldest = theirs.order_by(drafts.c.expires_at.desc()).offset(_MOST_EACH - 1)
    tx.connection.execute(drafts.delete().where((drafts.c.expires_at < tx.now) | drafts.c.id.in_(oldest)))
    row = {"id": draft_id, "holder": holder, "sealed": sealed, "expires_at": tx.now + _LIFETIME}
    tx.connection.execute(drafts.insert(), row)


def get(tx: Transaction, draft_id: str, holder: str) -> bytes | None:
    theirs = drafts.c.id == draft_id, drafts.c.holder == holder, drafts.c.expires_at > tx.now
    sealed: bytes | None = tx.connection.scalar(select(drafts.c.sealed).where(*theirs))
    return sealed


def drop(tx: Transaction, draft_id: str) -> None:
    tx.connection.execute(drafts.delete().where(drafts.c.id == draft_id))
