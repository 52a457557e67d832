"""What one person has been told, and what of it they have read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, exists, func, select

from blastwall.ledger.rows import NotificationRow
from blastwall.ledger.tables import actions, notifications
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import ActionState

REQUESTS = ("approval_requested", "approval_reminder", "approval_escalated")
_COUNTED = 500
_note = notifications.c
# A request names only the first of its writes. One that was asked anew has a later request.
_WAITS = exists().where(
    actions.c.run_id == _note.run_id,
    actions.c.state == ActionState.AWAITING,
    (actions.c.asked_at == _note.created_at)
    | ((actions.c.id == _note.action_id) | (_note.kind != REQUESTS[0]))
    & (actions.c.asked_at < _note.created_at),
)
_DECIDED = _note.kind.in_(REQUESTS) & ~_WAITS


@dataclass(frozen=True)
class Mailbox:
    tx: Transaction
    name: str
    roles: Sequence[str]

    def page(self, cursor: str | None, limit: int, *, unread: bool, decided: bool) -> list[NotificationRow]:
        """Newest first."""
        chosen = [_note.id < cursor] if cursor else []
        chosen += [self._unread] * unread + [~_DECIDED] * (not decided)
        query = select(notifications).where(self._own, *chosen)
        return self.tx.rows(NotificationRow, query.order_by(_note.id.desc()).limit(limit))

    def find(self, notification_id: str) -> NotificationRow | None:
        return self.tx.row(
            NotificationRow, select(notifications).where(self._own, _note.id == notification_id)
        )

    def unread_among(self, ids: Collection[str]) -> set[str]:
        return set(self.tx.connection.scalars(select(_note.id).where(_note.id.in_(ids), self._unread)))

    def undecided_among(self, ids: Collection[str]) -> set[str]:
        query = select(_note.id).where(_note.id.in_(ids), _note.kind.in_(REQUESTS), _WAITS)
        return set(self.tx.connection.scalars(query))

    def count_unread(self) -> int:
        """Among the newest, as every page shows it. What came by name and by a role counts once."""
        newest = select(_note.id).where(self._own).order_by(_note.id.desc()).limit(_COUNTED).correlate(None)
        query = select(func.count(_note.message.distinct())).where(_note.id.in_(newest), self._unread)
        return self.tx.connection.execute(query).scalar_one()

    def mark_read(self, ids: Collection[str] | None, until: str | None) -> None:
        """These, or else all up to and including `until`, or else all."""
        chosen = [_note.id <= until] if until else []
        if ids is not None:
            chosen.append(_note.message.in_(self._messages(ids)))
        unseen = notifications.update().where(self._own, ~self._seen, *chosen)
        self.tx.connection.execute(unseen.values(read_by=func.array_append(_note.read_by, self.name.lower())))

    def mentions(self, run_id: str, action_id: str | None = None) -> bool:
        """A request for approval does not count: whoever may no longer give it has nothing to look up."""
        about = [_note.kind.not_in(REQUESTS), *([_note.action_id == action_id] if action_id else [])]
        return bool(
            self.tx.connection.scalar(select(exists().where(self._own, _note.run_id == run_id, *about)))
        )

    def _messages(self, ids: Collection[str]) -> Select[str]:
        return select(_note.message).where(_note.id.in_(ids)).correlate(None)

    @property
    def _own(self) -> ColumnElement[bool]:
        return _note.recipient.in_([name.lower() for name in (self.name, *self.roles)])

    @property
    def _seen(self) -> ColumnElement[bool]:
        seen: ColumnElement[bool] = _note.read_by.overlap([self.name.lower(), "*"])
        return seen

    @property
    def _unread(self) -> ColumnElement[bool]:
        """A request that has been decided needs no reading."""
        return ~self._seen & ~_DECIDED
