"""Who gets which chat message, and what it may show them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol

from blastwall.domain.ids import new_id
from blastwall.domain.people import Person, is_role
from blastwall.domain.values import fingerprint
from blastwall.engine.engine import Engine
from blastwall.ledger import chat, people, runs
from blastwall.ledger.chat import MessageRow
from blastwall.ledger.rows import ActionRow, NotificationRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.visibility import Viewer
from blastwall.service.runs.showing import show_actions, show_notification
from blastwall_client.states import ActionState
from blastwall_client.views import Action, Notification

_AT_ONCE = 50
_REQUESTS = ("approval_requested", "approval_escalated")


class Channel(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def show_payloads(self) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class MessageContext:
    """A chat message with its recipient and the present state of what it reports."""

    message: MessageRow
    recipient: Person
    notification: Notification | None
    """None for a request for approval."""
    actions: list[Action]
    """Without those that have been asked again since, which a later message has."""
    task: str
    in_full: bool
    """Its readers may see the payloads."""
    at: datetime


class Router:
    """For one transaction. `channels` is by role."""

    def __init__(self, engine: Engine, channels: Mapping[str, Channel], tx: Transaction) -> None:
        self._engine, self._channels, self._tx = engine, channels, tx

    def take_outbox(self) -> bool:
        """Turn new notifications into messages. Returns whether there may be more."""
        rows = chat.take(self._tx, _AT_ONCE)
        for row in rows:
            chat.add(self._tx, list(self._requests(row) if row.kind in _REQUESTS else self._notices(row)))
        return len(rows) == _AT_ONCE

    def matter_of(self, message: MessageRow) -> MessageContext:
        tx, recipient = self._tx, people.person(self._tx, message.recipient)
        told = chat.notification(tx, message.notification_id) if message.notification_id else None
        rows, run = actions_of(tx, message), runs.run(tx, message.run_id)
        in_full = not told and self._takes_payloads(message) and self._may_approve(recipient, rows)
        return MessageContext(
            message=message,
            recipient=recipient,
            notification=show_notification(tx, told, self._engine.settings) if told else None,
            actions=show_actions(Viewer(self._engine, recipient, tx), rows),
            task=tx.read_content(run.request).get("task", "") if run and in_full else "",
            in_full=in_full,
            at=tx.now,
        )

    def _requests(self, told: NotificationRow) -> Iterator[MessageRow]:
        approver = people.person(self._tx, told.recipient)
        # A notification names only the first of the writes that it asks for.
        asked = [
            action
            for action in runs.actions_of(self._tx, told.run_id)
            if _is_asked_by(told, action)
            and self._may_approve(approver, [action])
            and self._counts(approver, action)
        ]
        for group in _grouped(asked):
            # The role itself must be allowed: somebody who approves pay as one of HR and is also a lead
            # must not bring the payload into the leads' channel.
            roles = [
                role
                for role in self._engine.policy(self._tx).roles_of(approver)
                if role in self._channels and self._may_approve(Person(name=role), group)
            ]
            shown_there = any(self._channels[role].show_payloads for role in roles)
            about = [f"{action.id} {action.asked_at}" for action in group]
            asked_at = max(action.asked_at or told.created_at for action in group)
            for recipient in roles if shown_there else [approver.name, *roles]:
                message = self._message(told, recipient, about, [action.id for action in group])
                yield replace(message, notification_id=None, asked_at=asked_at)

    def _notices(self, told: NotificationRow) -> Iterator[MessageRow]:
        if told.kind == "approval_reminder" and not runs.actions_of(
            self._tx, told.run_id, [ActionState.AWAITING]
        ):
            return
        follows = [told.action_id] if told.action_id and told.kind == "write_applied" else []
        by_channel = not is_role(told.recipient) or told.recipient in self._channels
        for recipient in [told.recipient] if by_channel else self._holders(told.recipient):
            yield self._message(told, recipient, [told.message], follows)

    def _message(self, told: NotificationRow, recipient: str, about: list[str], ids: list[str]) -> MessageRow:
        channel = self._channels.get(recipient)
        place = f"channel {channel.id} {channel.show_payloads}" if channel else f"user {recipient.lower()}"
        return MessageRow(
            id=new_id("msg"),
            key=fingerprint([place, *about]),
            recipient=recipient,
            run_id=told.run_id,
            notification_id=told.id,
            action_ids=ids,
            asked_at=None,
            due_at=self._tx.now,
        )

    def _holders(self, role: str) -> list[str]:
        roles_of = self._engine.policy(self._tx).roles_of
        return [user.name for user in people.everybody(self._tx) if role in roles_of(user)]

    def _takes_payloads(self, message: MessageRow) -> bool:
        if not is_role(message.recipient):
            return True
        channel = self._channels.get(message.recipient)
        return bool(channel and channel.show_payloads and not (message.ts and message.channel != channel.id))

    def _counts(self, user: Person, action: ActionRow) -> bool:
        """Whether they could help its quorums, if it has any, or have."""
        tally = Viewer(self._engine, user, self._tx).tally(action)
        return replace(tally, given=()).why_not_asked(user) is None

    def _may_approve(self, user: Person, actions: Sequence[ActionRow]) -> bool:
        viewer, proposals = Viewer(self._engine, user, self._tx), runs.proposals_of(self._tx, actions)
        pairs = zip(actions, proposals, strict=True)
        return bool(actions) and all(
            viewer.rights(action).may_approve(proposal) for action, proposal in pairs
        )


def actions_of(tx: Transaction, message: MessageRow) -> list[ActionRow]:
    """In the order proposed, and without those that have been asked again since the message was made."""
    found = runs.actions_by_id(tx, message.action_ids).values()
    current = (
        row for row in found if not (row.asked_at and message.asked_at and row.asked_at > message.asked_at)
    )
    return sorted(current, key=lambda row: row.step)


def _is_asked_by(told: NotificationRow, action: ActionRow) -> bool:
    if action.id == told.action_id:
        return True
    if told.kind == "approval_escalated":
        return action.escalated and action.state is ActionState.AWAITING
    return action.asked_at == told.created_at


def _grouped(actions: Sequence[ActionRow]) -> list[list[ActionRow]]:
    """A batch is one confirmation, so it is one message."""
    groups: dict[object, list[ActionRow]] = defaultdict(list)
    for action in actions:
        groups[(action.turn, action.tool) if action.batch else action.id].append(action)
    return list(groups.values())
