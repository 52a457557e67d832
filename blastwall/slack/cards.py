"""What a message says. A card is made afresh from the ledger each time, and so is its own update."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from blastwall.domain.people import is_role
from blastwall.domain.verdicts import IRREVERSIBLE
from blastwall.engine.receipts import STANDING
from blastwall.ledger.chat import MessageRow
from blastwall.service.approvals.chat_decisions import version_of
from blastwall.service.notifications.chat_context import MessageContext
from blastwall.slack import blocks, wording
from blastwall.slack.blocks import Block, one_line
from blastwall_client.states import ActionState
from blastwall_client.views import Action, Notification

Link = Callable[[str], str]
"""From a path of the web app to its URL."""

_ASIDE_CHARS = 300
_SUMMARY_CHARS = 1_200
_VALUE_CHARS = 2_000
_ACCOUNT_LINES, _BRIEF_LINES, _MOST_NAMED = 12, 3, 10
_NAMES_ITS_RECORD = ("write_applied", "undo_stuck")  # Even for an owner with no right to the write.


@dataclass(frozen=True)
class Card:
    text: str
    """For a push notification. Slack may make links in it, so it holds nothing from a payload."""
    blocks: list[Block]


def card_of(context: MessageContext, link: Link) -> Card:
    waiting = [action for action in context.actions if action.state is ActionState.AWAITING]
    told, page = context.notification, _open(context, link)
    if told and not context.actions:
        title, body = _notice(context, told, page)
    elif waiting and not told:
        holdup = next((wording.outcome_of(action) for action in waiting if action.held_up), None)
        title, body = f"{holdup or 'Approval needed'}: {_what(waiting)}", _request(context, waiting, page)
    else:
        title, body = _report(context, page)
    return Card(
        blocks.escaped(title, _ASIDE_CHARS), [blocks.header(title) | {"block_id": context.message.id}, *body]
    )


def reference_to(message: MessageRow, shown: Sequence[Action]) -> str:
    """What a button or a dialog carries, so that it acts on these writes as they are shown."""
    return f"{message.id} {version_of(message, shown)}"


def _request(context: MessageContext, waiting: list[Action], page: Block) -> list[Block]:
    intro = [blocks.section(_intro(context, waiting)), *_account(context, waiting, _BRIEF_LINES, brief=True)]
    terms = _terms(context, waiting)
    if not context.in_full:
        return [*intro, terms, blocks.buttons(page)]
    warnings, reasons = "\n".join(wording.warnings_of(waiting)), "\n".join(wording.reasons_of(waiting))
    payloads = "\n\n".join(map(wording.payload_of, waiting))
    approve, reject, edit = _choices(context, waiting)
    if not context.message.too_long and blocks.may_fit(warnings + reasons + payloads):
        shown = [
            *blocks.whole(reasons),
            *blocks.whole(warnings),
            {"type": "divider"},
            *blocks.whole(payloads),
        ]
        body = [*intro, *shown, {"type": "divider"}, terms, blocks.buttons(*approve, *reject, *edit, page)]
        if _fits(body):
            return body
    cut = [blocks.section(text, _SUMMARY_CHARS) for text in (reasons, warnings) if text]
    why = blocks.section("A message cannot show this whole. Read all of it before you approve it.")
    read = blocks.button("Read and approve" if approve else "Read", "read", value=context.message.id)
    return [*intro, *cut, why, terms, blocks.buttons(read, *reject, page)]


def _intro(context: MessageContext, waiting: Sequence[Action]) -> str:
    first = waiting[0]
    lines = [f"For {first.user}, by the agent {first.agent}.", *_progress(context, waiting)]
    if context.in_full:
        lines += [*wording.holdups_of(waiting), *_event(context)]
        lines.append(f"Task: {blocks.literal(one_line(context.task, _ASIDE_CHARS))}")
        if first.reason and len(waiting) == 1:
            lines.append(f"The agent says: {blocks.literal(one_line(first.reason, _ASIDE_CHARS))}")
    return "\n".join(lines)


def _progress(context: MessageContext, waiting: Sequence[Action]) -> list[str]:
    counts = Counter(quorum.text for action in waiting for quorum in action.quorums)
    lines = [
        f"Approvals: {text}" + (f" ({times} of these writes)" if len(waiting) > 1 else "")
        for text, times in counts.items()
    ]
    return [*lines, *filter(None, [_why_not_asked(context, waiting)])]


def _why_not_asked(context: MessageContext, waiting: Sequence[Action]) -> str | None:
    """Why the message has no button to approve. One in a channel keeps it for the others."""
    notices = [action.why_not_asked for action in waiting if action.why_not_asked]
    is_asked = is_role(context.recipient.name) or len(notices) < len(waiting)
    return None if is_asked else notices[0].message


def _terms(context: MessageContext, waiting: Sequence[Action]) -> Block:
    undoable = all(action.undoable and action.tier < IRREVERSIBLE for action in waiting)
    parts = [f"Tier {max(a.tier for a in waiting)}", "Can be undone" if undoable else "Cannot be undone"]
    if any(action.escalated for action in waiting):
        parts.append("Escalated")
    if others := len(context.message.action_ids) - len(waiting):
        parts.append(f"{others} more of this message no longer {'waits' if others == 1 else 'wait'} here")
    expiry = min((action.expires_at for action in waiting if action.expires_at), default=None)
    if expiry is None or any(action.is_halted for action in waiting):
        return blocks.small(" · ".join(parts))
    return blocks.dated(" · ".join([*parts, "Expires"]), expiry)


def _choices(
    context: MessageContext, waiting: Sequence[Action]
) -> tuple[list[Block], list[Block], list[Block]]:
    """The buttons to approve, to reject and to edit, each if it is on offer."""
    value, is_held = reference_to(context.message, waiting), any(action.held_up for action in waiting)
    if len(value) > _VALUE_CHARS:
        return [], [], []
    how_many = f" all {len(waiting)}" if len(waiting) > 1 else ""
    approve = blocks.button(f"Approve{how_many}", "approve", value=value, style="primary")
    return (
        [] if is_held or _why_not_asked(context, waiting) else [approve],
        [blocks.button(f"Reject{how_many}", "reject", value=value, style="danger")],
        [] if is_held or how_many or not waiting[0].tier else [blocks.button("Edit", "edit", value=value)],
    )


def _report(context: MessageContext, page: Block) -> tuple[str, list[Block]]:
    """What has become of the writes. It has no payload, so that Slack keeps that no longer than needed."""
    actions = context.actions
    if not actions:
        said = blocks.section("It has since been asked again. Open it to see how it stands.")
        return "Asked again", [said, blocks.buttons(page)]
    counts = Counter(map(wording.outcome_of, actions))
    lines = _summary(context, counts)
    if context.in_full:
        lines += [*wording.holdups_of(actions), *_event(context)]
        warned = [action for action in actions if "warning" in (action.receipt or {})]
        lines += [
            f"⚠ {wording.title_of(action)} did not land quite as sent." for action in warned[:_MOST_NAMED]
        ]
    elif not context.notification:
        approvers = sorted({name for action in actions if action.approver for name in action.approvers})
        lines += [f"Approved by {', '.join(approvers)}."] if approvers else []
    said, choices = blocks.section("\n".join(lines)), blocks.buttons(*_follow_ups(context), page)
    bodies = ([said, *_account(context, actions, most), choices] for most in range(_ACCOUNT_LINES, 0, -1))
    outcome = next(iter(counts)) if len(counts) == 1 else "Mixed outcomes"
    return f"{outcome}: {_what(actions)}", next(filter(_fits, bodies), [said, choices])


def _summary(context: MessageContext, counts: Counter[str]) -> list[str]:
    actions, told, first = context.actions, context.notification, context.actions[0]
    names_records = context.in_full or (told is not None and told.kind in _NAMES_ITS_RECORD)
    if len(actions) > 1:
        lines = [f"For {first.user}. " + " ".join(f"{outcome}: {n}." for outcome, n in counts.items())]
        named = actions[:_MOST_NAMED] if told and names_records else []
        lines += [f"• {one_line(wording.title_of(each), 150)}: {wording.outcome_of(each)}" for each in named]
        return lines + [f"• and {len(actions) - len(named)} more"] * (0 < len(named) < len(actions))
    if told and told.subject and not context.in_full:
        return [one_line(told.subject), wording.without_commands(told.text)]
    return [f"{wording.title_of(first) if names_records else first.tool}, for {first.user}."]


def _follow_ups(context: MessageContext) -> list[Block]:
    actions, found = context.actions, list[Block]()
    again = [each for each in actions if each.needs_attention and "propose_again" in each.follow_ups]
    if again and context.in_full and len(value := reference_to(context.message, again)) <= _VALUE_CHARS:
        label = f"Propose {len(again)} again" if len(actions) > 1 else "Propose again"
        found.append(blocks.button(label, "again", value=value))
    if context.may_undo and any(each.state in STANDING and each.undoable for each in actions):
        found.append(blocks.button("Undo", "undo", value=context.message.id))
    return found


def _notice(context: MessageContext, told: Notification, page: Block) -> tuple[str, list[Block]]:
    parts = (one_line(told.subject), *_event(context), wording.without_commands(told.text))
    said = [blocks.section(text) for text in parts if text]
    return told.kind.replace("_", " ").capitalize(), [*said, blocks.buttons(page)]


def _account(
    context: MessageContext, actions: Sequence[Action], most: int, *, brief: bool = False
) -> list[Block]:
    lines = wording.account_of(actions, brief=brief) if context.in_full else []
    more = [blocks.small("Open it for what happened before this.")] * (len(lines) > most)
    return [*more, *(blocks.dated(line.text, line.at) for line in lines[-most:])]


def _event(context: MessageContext) -> list[str]:
    return [wording.event_of(context.trigger, context.event)] if context.trigger else []


def _fits(body: Sequence[Block]) -> bool:
    return blocks.fits([blocks.header(""), *body])


def _open(context: MessageContext, link: Link) -> Block:
    ids, told = context.message.action_ids, context.notification
    if told and not (ids or told.action):
        return blocks.button("Open", "open", url=told.link)
    path = f"/actions/{ids[0]}" if len(ids) == 1 else f"/runs/{context.message.run_id}"
    return blocks.button("Open", "open", url=link(path))


def _what(actions: Sequence[Action]) -> str:
    tools = {action.tool for action in actions}
    if len(actions) == 1:
        return actions[0].tool
    return f"{actions[0].tool}, {len(actions)} writes" if len(tools) == 1 else f"{len(actions)} writes"
