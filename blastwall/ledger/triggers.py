"""What triggers have started. Repeats and rates are both told from these rows, so they cannot drift."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Column, DateTime, ForeignKey, Index, Table, Text, exists, select, union_all
from sqlalchemy.dialects.postgresql import insert

from blastwall.domain.durations import Rate
from blastwall.ledger.pseudonyms import is_pseudonym
from blastwall.ledger.rows import RunRow
from blastwall.ledger.tables import metadata, notifications, runs
from blastwall.ledger.transaction import Transaction

firings = Table(
    "firings",
    metadata,
    Column("trigger", Text, primary_key=True),
    Column("delivery", Text, primary_key=True),  # A hash of what names the delivery.
    Column("run_id", Text, ForeignKey("runs.id"), nullable=False),
    Column("at", DateTime(timezone=True), nullable=False),
    Index("firings_by_time", "trigger", "at"),
)

# Temporal's own list lags, so a schedule that has left the config is found here.
schedules = Table("schedules", metadata, Column("trigger", Text, primary_key=True))


def lock(tx: Transaction, trigger: str) -> None:
    tx.lock_name(f"trigger {trigger}")


def run_of(tx: Transaction, trigger: str, delivery: str) -> str | None:
    same = firings.c.delivery.in_(tx.with_pseudonyms(delivery))
    query = select(firings.c.run_id).where(firings.c.trigger == trigger, same)
    return tx.connection.execute(query).scalar()


def seconds_until_free(tx: Transaction, trigger: str, rate: Rate) -> float | None:
    """None if the rate has room now."""
    since = tx.now - timedelta(seconds=rate.seconds)
    recent = select(firings.c.at).where(firings.c.trigger == trigger, firings.c.at > since)
    last_slot = recent.order_by(firings.c.at.desc()).offset(rate.count - 1).limit(1)
    taken: datetime | None = tx.connection.execute(last_slot).scalar()
    return (taken - since).total_seconds() if taken else None


def last_run(tx: Transaction, trigger: str) -> str:
    query = select(firings.c.run_id).where(firings.c.trigger == trigger).order_by(firings.c.at.desc())
    return str(tx.connection.execute(query.limit(1)).scalar_one())


def has_told(tx: Transaction, trigger: str, kind: str, since: datetime) -> bool:
    """By a notification that is filed with what was then the trigger's last run."""
    own = firings.c.trigger == trigger
    lately = select(firings.c.run_id).where(own, firings.c.at > since)
    before = select(firings.c.run_id).where(own, firings.c.at <= since).order_by(firings.c.at.desc()).limit(1)
    told = notifications.c
    chosen = told.run_id.in_(union_all(lately, before)), told.kind == kind, told.created_at > since
    return bool(tx.connection.scalar(select(exists().where(*chosen))))


def add(tx: Transaction, trigger: str, delivery: str, run_id: str) -> None:
    tx.connection.execute(
        firings.insert().values(trigger=trigger, delivery=delivery, run_id=run_id, at=tx.now)
    )


def erase_delivery(tx: Transaction, run: RunRow) -> None:
    """Its hash would confirm a guess at the body. A repeat is still known by the pseudonym."""
    own = (
        firings.c.trigger == run.terms["trigger"],
        firings.c.at == run.created_at,
        firings.c.run_id == run.id,
    )
    delivery = tx.connection.scalar(select(firings.c.delivery).where(*own))
    if delivery and not is_pseudonym(delivery):
        tx.connection.execute(firings.update().where(*own).values(delivery=tx.pseudonym(delivery)))


def active_run_among(tx: Transaction, run_ids: Collection[str], user: str, since: datetime) -> str | None:
    theirs = select(runs.c.id).where(runs.c.requester == user, runs.c.updated_at > since)
    return tx.connection.execute(theirs.where(runs.c.id.in_(run_ids)).limit(1)).scalar() if run_ids else None


def note_schedules(tx: Transaction, names: Collection[str]) -> Sequence[str]:
    """Returns the others that Temporal may still have."""
    for name in sorted(names):
        tx.connection.execute(insert(schedules).values(trigger=name).on_conflict_do_nothing())
    others = select(schedules.c.trigger).where(schedules.c.trigger.not_in(names))
    return tx.connection.execute(others).scalars().all()


def forget_schedule(tx: Transaction, name: str) -> None:
    tx.connection.execute(schedules.delete().where(schedules.c.trigger == name))
