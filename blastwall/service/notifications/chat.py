"""Who gets which chat message."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Protocol

from blastwall.domain.ids import new_id
from blastwall.domain.people import Person, is_role
from blastwall.domain.values import fingerprint
from blastwall.engine.engine import Engine
from blastwall.engine.judging import Judge
from blastwall.ledger import chat, people, runs
from blastwall.ledger.chat import MessageRow
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow, NotificationRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.visibility import Viewer
from blastwall_client.states import ActionState

_AT_ONCE = 50
_ASKING = ("approval_requested", "approval_escalated")  # A reminder only points to an earlier request.
# A run sends somebody this many messages of one kind, and then gathers its writes in shared ones.
_SINGLY, _WINDOW, _GATHERING = 3, timedelta(minutes=10), timedelta(seconds=3)
_MOST_WRITES = 100


class Channel(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def show_payloads(self) -> bool: ...


class Router:
    """For one transaction. `channels` is by role."""

    def __init__(self, engine: Engine, channels: Mapping[str, Channel], tx: Transaction) -> None:
        self._engine, self._channels, self._tx = engine, channels, tx
        self._viewer = cache(lambda name: Viewer(engine, people.person(tx, name), tx))

    def take_outbox(self) -> bool:
        """Turn new notifications into messages. Returns whether there may be more."""
        rows = chat.take(self._tx, _AT_ONCE)
        for told in rows:
            if told.kind in _ASKING:
                asked = [each for each in runs.actions_of(self._tx, told.run_id) if _is_asked_by(told, each)]
                self._ask(told.recipient, asked)
            else:
                self._tell(told)
        return len(rows) == _AT_ONCE

    def review(self, run_id: str) -> None:
        """Ask those who could approve a waiting write of the run now, and have no message about it."""
        chat.lock(self._tx)
        judge = Judge(self._engine, LockedRun.lock(self._tx, run_id))
        theirs: dict[str, list[ActionRow]] = defaultdict(list)
        waiting = runs.actions_of(self._tx, run_id, [ActionState.AWAITING])
        for action, proposal in zip(waiting, runs.proposals_of(self._tx, waiting), strict=True):
            for name in [] if action.held else judge.to_ask(judge.tally(action, proposal)):
                theirs[name].append(action)
        for name, actions in theirs.items():
            self._ask(name, actions)
        chat.retry_unposted(self._tx, run_id)

    def bypass(self, message: MessageRow) -> bool:
        """Send a role's people what its channel does not take. Returns whether it still needs deciding."""
        others = {role: channel for role, channel in self._channels.items() if role != message.recipient}
        direct = Router(self._engine, others, self._tx)
        if message.notification_id is None:
            direct.review(message.run_id)
            return any(action.state is ActionState.AWAITING for action in actions_of(self._tx, message))
        chat.lock(self._tx)
        if told := chat.notification(self._tx, message.notification_id):
            direct._tell(told, message.action_ids)
        return False

    def _ask(self, name: str, asked: Sequence[ActionRow]) -> None:
        approver = self._viewer(name)
        theirs = [each for each in asked if may_approve(approver, [each]) and _counts(approver, each)]
        for group in _grouped(theirs):
            # The role itself must be allowed: somebody who approves pay as one of HR and is also a lead
            # must not bring the payload into the leads' channel.
            roles = [
                role
                for role in approver.policy.roles_of(approver.user)
                if role in self._channels
                and may_approve(Viewer(self._engine, Person(name=role), self._tx), group)
            ]
            shown_there = any(self._channels[role].show_payloads for role in roles)
            for recipient in roles if shown_there else [approver.user.name, *roles]:
                self._add_request(recipient, group)

    def _add_request(self, recipient: str, group: Sequence[ActionRow]) -> None:
        tx, run_id = self._tx, group[0].run_id
        earlier = chat.requests_to(tx, recipient, run_id)
        if not (new := [each for each in group if not any(_asks_for(sent, each) for sent in earlier)]):
            return
        ids, asked_at = [each.id for each in new], max(each.asked_at or tx.now for each in new)
        is_busy = sum(asked_at - (sent.asked_at or asked_at) < _WINDOW for sent in earlier) >= _SINGLY
        for unsent in (sent for sent in earlier if is_busy and sent.mark is None and _has_room(sent, ids)):
            first = runs.action(tx, unsent.action_ids[0])
            if first and first.tool == new[0].tool and chat.extend(tx, unsent, ids, asked_at):
                return
        message = self._message(run_id, recipient, [f"{each.id} {each.asked_at}" for each in new], ids)
        chat.add(tx, replace(message, asked_at=asked_at, due_at=tx.now + _GATHERING * is_busy))

    def _tell(self, told: NotificationRow, about: Sequence[str] = ()) -> None:
        tx, is_reminder = self._tx, told.kind == "approval_reminder"
        if is_reminder and not runs.actions_of(tx, told.run_id, [ActionState.AWAITING]):
            return
        by_channel = not is_role(told.recipient) or told.recipient in self._channels
        for recipient in [told.recipient] if by_channel else self._holders(told.recipient):
            ids = [] if is_reminder else list(about or self._writes_of(told, recipient))
            earlier = chat.notices_like(tx, recipient, told, _WINDOW) if ids else []
            if len(earlier) > _SINGLY and _has_room(earlier[-1], ids):
                chat.extend(tx, earlier[-1], ids, None)
            else:
                message = self._message(told.run_id, recipient, [told.message], ids)
                chat.add(tx, replace(message, notification_id=told.id))

    def _writes_of(self, told: NotificationRow, recipient: str) -> list[str]:
        if told.action_id is None:
            return []
        others = runs.actions_by_id(self._tx, self._tx.read_content(told.message).get("others", [])).values()
        return [told.action_id, *(each.id for each in others if self._viewer(recipient).sees_action(each))]

    def _message(self, run_id: str, recipient: str, about: list[str], ids: list[str]) -> MessageRow:
        channel = self._channels.get(recipient)
        place = f"channel {channel.id} {channel.show_payloads}" if channel else f"user {recipient.lower()}"
        return MessageRow(
            id=new_id("msg"),
            key=fingerprint([place, *about]),
            recipient=recipient,
            run_id=run_id,
            notification_id=None,
            action_ids=ids,
            asked_at=None,
            due_at=self._tx.now,
        )

    def _holders(self, role: str) -> list[str]:
        roles_of = self._engine.policy(self._tx).roles_of
        return [user.name for user in people.everybody(self._tx) if role in roles_of(user)]


def actions_of(tx: Transaction, message: MessageRow) -> list[ActionRow]:
    """In the order proposed, and without those that have been asked again since the message was made."""
    found = runs.actions_by_id(tx, message.action_ids).values()
    return sorted((row for row in found if _asks_for(message, row)), key=lambda row: row.step)


def may_approve(viewer: Viewer, actions: Sequence[ActionRow]) -> bool:
    pairs = zip(actions, runs.proposals_of(viewer.tx, actions), strict=True)
    return bool(actions) and all(viewer.rights(action).may_approve(proposal) for action, proposal in pairs)


def _counts(viewer: Viewer, action: ActionRow) -> bool:
    """Whether they could help its quorums, if it has any, or have."""
    return replace(viewer.tally(action), given=()).why_not_asked(viewer.user) is None


def _asks_for(message: MessageRow, action: ActionRow) -> bool:
    is_asked_again = action.asked_at and message.asked_at and action.asked_at > message.asked_at
    return not is_asked_again and action.id in message.action_ids


def _has_room(message: MessageRow, ids: Sequence[str]) -> bool:
    return len(message.action_ids) + len(ids) <= _MOST_WRITES


def _is_asked_by(told: NotificationRow, action: ActionRow) -> bool:
    """A notification names only the first of the writes that it asks for."""
    if action.id == told.action_id:
        return True
    if told.kind == "approval_escalated":
        return action.escalated and action.state is ActionState.AWAITING
    return action.asked_at == told.created_at


def _grouped(actions: Sequence[ActionRow]) -> list[list[ActionRow]]:
    """A batch is one confirmation, so it is one message. So are more than a few writes with one tool."""
    alike: dict[str, list[ActionRow]] = defaultdict(list)
    for action in actions:
        alike[action.tool].append(action)
    groups: list[list[ActionRow]] = []
    for group in alike.values():
        size = _MOST_WRITES if len(group) > _SINGLY or group[0].batch else 1
        groups += [group[start : start + size] for start in range(0, len(group), size)]
    return groups
