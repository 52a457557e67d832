"""What a chat message may show its readers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from blastwall.domain.people import Person, is_role
from blastwall.domain.values import Json
from blastwall.engine.engine import Engine
from blastwall.ledger import chat, people, runs
from blastwall.ledger.chat import MessageRow
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.visibility import Viewer
from blastwall.service.notifications.chat import Channel, actions_of, may_approve
from blastwall.service.runs.showing import show_actions, show_notification
from blastwall_client.views import Action, Notification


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
    """Its readers may see the payloads, and the writes' accounts."""
    at: datetime
    trigger: str | None = None
    """The one that started the run."""
    event: Json = None
    """That trigger's payload, if the readers may see it."""
    may_undo: bool = False


def context_of(
    engine: Engine, channels: Mapping[str, Channel], message: MessageRow, tx: Transaction
) -> MessageContext:
    recipient = people.person(tx, message.recipient)
    viewer, rows, run = Viewer(engine, recipient, tx), actions_of(tx, message), runs.run(tx, message.run_id)
    assert run is not None
    told = chat.notification(tx, message.notification_id) if message.notification_id else None
    may_see = all(map(viewer.sees_action, rows)) if told else may_approve(viewer, rows)
    in_full = may_see and _takes_payloads(message, channels)
    # Other notifications are only filed with the run.
    is_about_run = rows or (told and told.kind.startswith(("run_", "approval_")))
    trigger = run.terms.get("trigger") if in_full and is_about_run and viewer.sees_run(run) else None
    return MessageContext(
        message=message,
        recipient=recipient,
        notification=show_notification(tx, told, engine.settings) if told else None,
        actions=show_actions(viewer, rows),
        task=runs.task_of(tx, run) if in_full and not told else "",
        in_full=in_full,
        at=tx.now,
        trigger=trigger,
        event=_event_of(viewer, run) if trigger else None,
        # Somebody in a channel may have a right that its role lacks.
        may_undo=bool(told) and (is_role(recipient.name) or all(_may_undo(viewer, row) for row in rows)),
    )


def _takes_payloads(message: MessageRow, channels: Mapping[str, Channel]) -> bool:
    if not is_role(message.recipient):
        return True
    channel = channels.get(message.recipient)
    return bool(channel and channel.show_payloads and not (message.ts and message.channel != channel.id))


def _event_of(viewer: Viewer, run: RunRow) -> Json:
    """It is the run's first read, and is seen by those who see that in the trace."""
    hidden, read = viewer.first_hidden_step(run), runs.step(viewer.tx, run.id, 1)
    if read is None or (hidden is not None and hidden <= read.step):
        return None
    return viewer.tx.read_content(read.outcome).get("result", {}).get("payload")


def _may_undo(viewer: Viewer, action: ActionRow) -> bool:
    return viewer.rights(action).may_take_back(runs.proposal_of(viewer.tx, action))
