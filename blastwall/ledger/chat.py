"""Chat messages and their delivery. The rows hold ids and times: a message's words are made when it is sent.

The outbox's own `due_at` belongs to the sender, so chat keeps its own note of the notifications it has read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    Select,
    Table,
    Text,
    any_,
    case,
    cast,
    func,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, aggregate_order_by, insert

from blastwall.domain.ids import new_id
from blastwall.ledger.notifications import REQUESTS
from blastwall.ledger.rows import NotificationRow
from blastwall.ledger.tables import actions, installation, metadata, notifications, runs
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import UNSENT, UNSETTLED, ActionState

# Notifications commit out of order, so each look goes back this far. One whose transaction stayed open for
# longer would be missed; the database ends an idle one after 15 seconds.
_OVERLAP = timedelta(minutes=10)
_WATCH = timedelta(days=1)  # How long after its last change a message follows writes that have an outcome.
_Time = DateTime(timezone=True)

Index("notifications_by_time", notifications.c.created_at)

cursor = Table(
    "chat_cursor",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("since", _Time, nullable=False),
)

taken = Table(
    "chat_taken",
    metadata,
    Column("notification_id", Text, primary_key=True),
    Column("created_at", _Time, nullable=False),
)

messages = Table(
    "chat_messages",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("recipient", Text, nullable=False),
    Column("run_id", Text, ForeignKey("runs.id"), nullable=False),
    Column("notification_id", Text),
    Column("action_ids", ARRAY(Text), nullable=False),
    Column("asked_at", _Time),
    Column("due_at", _Time),
    Column("lease", Text),
    Column("setbacks", Integer, nullable=False),
    Column("channel", Text),
    Column("posting_since", _Time),
    Column("ts", Text),
    Column("shown", Text),
    Column("mark", Text),
    Column("watch_until", _Time),
    Column("too_long", Boolean, nullable=False),
    Column("forged", Boolean, nullable=False),
    Index("chat_messages_by_run", "run_id"),
    Index("chat_messages_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    Index("chat_messages_watched", "watch_until", postgresql_where=text("watch_until IS NOT NULL")),
)

_ITS_ACTIONS = actions.c.id == any_(messages.c.action_ids)
_CONTROLS = select(func.concat(installation.c.policy_version, cast(installation.c.halts, Text)))
_RUN_SO_FAR = select(runs.c.event_seq).where(runs.c.id == actions.c.run_id).correlate(actions)
_STANDING = func.concat(
    actions.c.state,
    actions.c.digest,
    func.extract("epoch", actions.c.asked_at),
    func.array_to_string(actions.c.approvals, ","),
    actions.c.escalated,
    actions.c.needs_attention,
    actions.c.proposed_again,
    # What holds a write up is not in its own row: a halt, the policy, or an earlier write of its run.
    case((actions.c.state.in_(UNSENT), _CONTROLS.scalar_subquery())),
    case((actions.c.state == ActionState.APPROVED, _RUN_SO_FAR.scalar_subquery())),
)
_MARK = (
    select(func.md5(func.string_agg(_STANDING, aggregate_order_by(text("' '"), actions.c.id))))
    .where(_ITS_ACTIONS)
    .correlate(messages)
    .scalar_subquery()
)
_KIND = select(notifications.c.kind).where(notifications.c.id == messages.c.notification_id)
_URGENCY = case(
    (messages.c.notification_id.is_(None) & messages.c.ts.is_(None), 0),
    (messages.c.notification_id.is_(None), 1),
    (_KIND.correlate(messages).scalar_subquery() != "write_applied", 2),
    else_=3,
)


@dataclass(frozen=True, kw_only=True)
class MessageRow:
    id: str
    key: str
    """What it tells, and to whom. Two notifications that would say the same make one message."""
    recipient: str
    """A user, or the role whose channel it goes to."""
    run_id: str
    notification_id: str | None
    """None for a request for approval, which is made from its actions alone."""
    action_ids: list[str]
    """The writes that it follows."""
    asked_at: datetime | None
    """Of a request. A write that is asked again later gets another message."""
    due_at: datetime | None
    lease: str | None = None
    """The token of the process that is delivering it. Only its holder may report."""
    setbacks: int = 0
    channel: str | None = None
    posting_since: datetime | None = None
    """Set while a post may have landed without our knowing."""
    ts: str | None = None
    """Its id in the channel, once posted."""
    shown: str | None = None
    """The fingerprint of what the channel has."""
    mark: str | None = None
    """The fingerprint of its writes when it was last delivered."""
    watch_until: datetime | None = None
    too_long: bool = False
    """The service has refused it with its payload."""
    forged: bool = False
    """A click on it has come with a bad signature."""


def begin(tx: Transaction) -> None:
    """The first call sets the start time, so that a new chat gets no older notifications."""
    tx.connection.execute(insert(cursor).values(id=1, since=tx.now).on_conflict_do_nothing())


def lock(tx: Transaction) -> None:
    """Wait until no other process is making messages. Take it before a run's lock."""
    tx.connection.execute(select(cursor.c.id).with_for_update())


def take(tx: Transaction, limit: int) -> list[NotificationRow]:
    """Notifications that have not been taken yet, requests first. None while another process has the lock."""
    since = tx.connection.scalar(select(cursor.c.since).with_for_update(skip_locked=True))
    if since is None:
        return []
    known = select(taken).where(taken.c.notification_id == notifications.c.id).exists()
    unread = select(notifications).where(notifications.c.created_at >= since, ~known)
    order = notifications.c.kind.not_in(REQUESTS), notifications.c.created_at
    rows = tx.rows(NotificationRow, unread.order_by(*order).limit(limit))
    if rows:
        tx.connection.execute(
            taken.insert(), [{"notification_id": row.id, "created_at": row.created_at} for row in rows]
        )
    elif since < tx.now - 2 * _OVERLAP:
        tx.connection.execute(cursor.update().values(since=tx.now - _OVERLAP))
        tx.connection.execute(taken.delete().where(taken.c.created_at < tx.now - _OVERLAP))
    return rows


def add(tx: Transaction, row: MessageRow) -> None:
    tx.connection.execute(insert(messages).values(vars(row)).on_conflict_do_nothing())


def extend(tx: Transaction, row: MessageRow, action_ids: Sequence[str], asked_at: datetime | None) -> bool:
    """Add writes to a message. A request takes none once delivery has begun, as it may have readers."""
    is_open = messages.c.notification_id.is_not(None) | messages.c.mark.is_(None)
    grown = messages.update().where(messages.c.id == row.id, is_open)
    changes = {
        "action_ids": list(dict.fromkeys([*row.action_ids, *action_ids])),
        "asked_at": max(filter(None, [row.asked_at, asked_at]), default=None),
    }
    return tx.connection.execute(grown.values(changes)).rowcount == 1


def requests_to(tx: Transaction, recipient: str, run_id: str) -> list[MessageRow]:
    """Oldest first."""
    return tx.rows(MessageRow, _sent_to(recipient, run_id).where(messages.c.notification_id.is_(None)))


def notices_like(
    tx: Transaction, recipient: str, told: NotificationRow, within: timedelta
) -> list[MessageRow]:
    """The recent ones of its run and kind, oldest first."""
    alike = _sent_to(recipient, told.run_id).join(
        notifications, notifications.c.id == messages.c.notification_id
    )
    recent = notifications.c.created_at > told.created_at - within
    return tx.rows(MessageRow, alike.where(notifications.c.kind == told.kind, recent))


def retry_unposted(tx: Transaction, run_id: str) -> None:
    """Make due the requests that found no account to go to, and still wait."""
    waits = (
        select(actions.c.id).where(_ITS_ACTIONS, actions.c.state == ActionState.AWAITING).correlate(messages)
    )
    unposted = messages.c.notification_id.is_(None), messages.c.ts.is_(None), messages.c.due_at.is_(None)
    chosen = messages.update().where(messages.c.run_id == run_id, *unposted, waits.exists())
    tx.connection.execute(chosen.values(due_at=tx.now))


def notice_changes(tx: Transaction) -> None:
    """Make due each message whose writes have changed, whichever interface or process changed them."""
    resting = (messages.c.watch_until.is_not(None), messages.c.due_at.is_(None))
    changed = messages.c.mark.is_distinct_from(_MARK)
    tx.connection.execute(messages.update().where(*resting, changed).values(due_at=tx.now))
    unsettled = select(actions.c.id).where(_ITS_ACTIONS, actions.c.state.in_(UNSETTLED)).correlate(messages)
    over = (messages.c.watch_until < tx.now, ~changed, ~unsettled.exists())
    tx.connection.execute(messages.update().where(*resting, *over).values(watch_until=None))


def claim(tx: Transaction, lease: timedelta, *, updates: bool) -> MessageRow | None:
    """The oldest of the most urgent that are due. If the claimant dies, it is due when the lease ends."""
    due = select(messages.c.id).where(messages.c.due_at <= tx.now).order_by(_URGENCY, messages.c.id).limit(1)
    due = due if updates else due.where(messages.c.ts.is_(None))
    claimed = messages.update().where(
        messages.c.id == due.with_for_update(skip_locked=True).scalar_subquery()
    )
    # Marked before its writes are read, so a change in between is noticed afterwards.
    leased = claimed.values(due_at=tx.now + lease, lease=new_id("lse"), mark=_MARK)
    return tx.row(MessageRow, leased.returning(messages))


def report(tx: Transaction, row: MessageRow, **changes: Any) -> bool:
    """False if the lease has passed to another process."""
    held = messages.update().where(messages.c.id == row.id, messages.c.lease == row.lease)
    return tx.connection.execute(held.values(changes)).rowcount == 1


def rest(tx: Transaction, row: MessageRow, **changes: Any) -> None:
    """Mark the message as delivered until its writes change."""
    until = tx.now + _WATCH if row.action_ids and changes.get("ts") else None
    report(tx, row, due_at=None, lease=None, setbacks=0, posting_since=None, watch_until=until, **changes)


def forget_shown(tx: Transaction, run_id: str, *, redraw: bool) -> None:
    """After an erasure, as a card's fingerprint would confirm a guess at its text."""
    posted = messages.update().where(messages.c.run_id == run_id, messages.c.ts.is_not(None))
    # A delivery under way may have the old text, so it loses its lease, and the new one comes after it.
    again = {"due_at": func.coalesce(messages.c.due_at, tx.now), "lease": None} if redraw else {}
    tx.connection.execute(posted.values(shown=None, **again))


def watch_again(tx: Transaction, row: MessageRow) -> None:
    tx.update(messages, row, watch_until=tx.now + _WATCH)


def flag_forged(tx: Transaction, message_id: str) -> MessageRow | None:
    """Flag a forged click on the message. Returns the message only for the first one."""
    first = messages.update().where(messages.c.id == message_id, ~messages.c.forged)
    return tx.row(MessageRow, first.values(forged=True).returning(messages))


def message(tx: Transaction, message_id: str) -> MessageRow | None:
    return tx.row(MessageRow, select(messages).where(messages.c.id == message_id))


def notification(tx: Transaction, notification_id: str) -> NotificationRow | None:
    return tx.row(NotificationRow, select(notifications).where(notifications.c.id == notification_id))


def _sent_to(recipient: str, run_id: str) -> Select[Any]:
    theirs = messages.c.run_id == run_id, func.lower(messages.c.recipient) == recipient.lower()
    return select(messages).where(*theirs).order_by(messages.c.id)
