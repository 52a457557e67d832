"""What a message says. A card is made afresh from the ledger each time, and so is its own update."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC

from blastwall.domain.people import is_role
from blastwall.service.approvals.chat_decisions import version_of
from blastwall.service.notifications.chat import MessageContext
from blastwall.slack import blocks
from blastwall.slack.blocks import Block, one_line
from blastwall_client.states import NEVER_HAPPENED, UNDO_STUCK, ActionState
from blastwall_client.views import Action, Notification

Link = Callable[[str], str]
"""From a path of the web app to its URL."""

_ASIDE_CHARS = 300
_SUMMARY_CHARS = 1_200
_EXPLAINED = NEVER_HAPPENED | UNDO_STUCK | {ActionState.UNKNOWN, ActionState.DISMISSED}
_OUTCOMES = {
    ActionState.PROPOSED: "Approved",
    ActionState.SENDING: "Approved",
    ActionState.APPLIED: "Done",
    ActionState.UNKNOWN: "Outcome unknown",
    ActionState.UNDOING: "Being undone",
    ActionState.CONFLICT: "Not undone, as the record has changed",
    ActionState.DISMISSED: "Left as it is",
}
_ABOUT_A_TOOL = ("approver_fatigue", "tool_supervised")


@dataclass(frozen=True)
class Card:
    text: str
    """For a push notification. Slack may make links in it, so it holds nothing from a payload."""
    blocks: list[Block]


def card_of(context: MessageContext, link: Link) -> Card:
    waiting = [action for action in context.actions if action.state is ActionState.AWAITING]
    if context.notification:
        title, body = _notice(context, context.notification, link)
    elif waiting:
        title, body = f"Approval needed: {_what(waiting)}", _request(context, waiting, link)
    else:
        title, body = _settled(context, link)
    return Card(
        blocks.escaped(title, _ASIDE_CHARS), [blocks.header(title) | {"block_id": context.message.id}, *body]
    )


def _request(context: MessageContext, waiting: list[Action], link: Link) -> list[Block]:
    intro, terms, page = (
        blocks.section(_intro(context, waiting)),
        _terms(context, waiting),
        _open(context, link),
    )
    if not context.in_full:
        return [intro, terms, blocks.buttons(page)]
    warnings = "\n".join(_warnings(waiting))
    reasons = "\n".join(_reasons("Why a person is needed: ", waiting))
    payloads = "\n\n".join(map(_payload, waiting))
    if not context.message.too_long and blocks.may_fit(warnings + reasons + payloads):
        shown = [
            *blocks.whole(reasons),
            *blocks.whole(warnings),
            {"type": "divider"},
            *blocks.whole(payloads),
        ]
        body = [intro, *shown, {"type": "divider"}, terms, blocks.buttons(*_choices(context, waiting), page)]
        if blocks.fits([blocks.header(""), *body]):
            return body
    cut = [blocks.section(text, _SUMMARY_CHARS) for text in (reasons, warnings) if text]
    why = blocks.section(
        "Slack cannot show this whole, so it cannot be approved here. Open it to read all of it."
    )
    return [intro, *cut, why, terms, blocks.buttons(page)]


def _intro(context: MessageContext, waiting: Sequence[Action]) -> str:
    first = waiting[0]
    lines = [f"For {first.user}, by the agent {first.agent}."]
    if context.in_full:
        lines.append(f"Task: {blocks.literal(one_line(context.task, _ASIDE_CHARS))}")
        if first.reason and len(waiting) == 1:
            lines.append(f"The agent says: {blocks.literal(one_line(first.reason, _ASIDE_CHARS))}")
    return "\n".join([*lines, *_progress(context, waiting)])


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
    undoable = all(action.undoable and action.tier < 3 for action in waiting)
    parts = [f"Tier {max(a.tier for a in waiting)}", "Can be undone" if undoable else "Cannot be undone"]
    if expiry := min((action.expires_at for action in waiting if action.expires_at), default=None):
        parts.append(f"Expires {expiry.astimezone(UTC):%Y-%m-%d %H:%M} UTC")
    if any(action.escalated for action in waiting):
        parts.append("Escalated")
    if others := len(context.message.action_ids) - len(waiting):
        parts.append(f"{others} more of this batch no longer wait here")
    return blocks.small(" · ".join(parts))


def _payload(action: Action) -> str:
    """All that the digest binds."""
    lines = [f"Record: {blocks.literal(action.target)}", *blocks.fields(action.args)]
    before, after = action.before or {}, action.after or {}
    if action.before is None:
        if added := {n: v for n, v in after.items() if n not in action.args or not _same(action.args[n], v)}:
            lines += ["→ Also written", *blocks.fields(added)]
    else:
        lines += ["→ Before", *blocks.fields(before), "→ After", *(blocks.fields(after) or ["(nothing)"])]
    return "\n".join(lines)


def _same(one: object, other: object) -> bool:
    return blocks.literal(one) == blocks.literal(other)  # Python holds 1 equal to true.


def _warnings(waiting: Sequence[Action]) -> list[str]:
    return [
        one_line(f"⚠ Warning{f' ({action.target})' if len(waiting) > 1 else ''}: {warning.message}")
        for action in waiting
        for warning in action.warnings
    ]


def _reasons(label: str, actions: Iterable[Action]) -> list[str]:
    return list(dict.fromkeys(label + one_line(why.message) for action in actions for why in action.reasons))


def _choices(context: MessageContext, waiting: Sequence[Action]) -> list[Block]:
    value = f"{context.message.id} {version_of({action.id: action.digest for action in waiting})}"
    how_many = f" all {len(waiting)}" if len(waiting) > 1 else ""
    approve = blocks.button(f"Approve{how_many}", "approve", value=value, style="primary")
    return [
        *([] if _why_not_asked(context, waiting) else [approve]),
        blocks.button(f"Reject{how_many}", "reject", value=value, style="danger"),
        *([] if how_many else [blocks.button("Edit", "edit", value=value)]),
    ]


def _settled(context: MessageContext, link: Link) -> tuple[str, list[Block]]:
    """With no payload, so that Slack keeps it no longer than it is needed."""
    actions, page = context.actions, blocks.buttons(_open(context, link))
    if not actions:
        return "Asked again", [
            blocks.section("It has since been asked again. Open it to see how it stands."),
            page,
        ]
    first, counts = actions[0], Counter(map(_outcome, actions))
    what = f"{first.tool} on {first.target}" if context.in_full else first.tool
    lines = [one_line(f"{what}, for {first.user}.")]
    if len(actions) > 1:
        lines = [f"For {first.user}. " + " ".join(f"{outcome}: {n}." for outcome, n in counts.items())]
    if approvers := sorted({name for action in actions if action.approver for name in action.approvers}):
        lines.append(f"Approved by {', '.join(approvers)}.")
    if context.in_full:
        lines += _reasons("", (action for action in actions if action.state in _EXPLAINED))
    title = f"{_outcome(first) if len(counts) == 1 else 'Decided'}: {_what(actions)}"
    return title, [blocks.section("\n".join(lines)), page]


def _notice(context: MessageContext, told: Notification, link: Link) -> tuple[str, list[Block]]:
    if context.actions:
        (action,) = context.actions
        what = one_line(f"{action.tool} on {action.target}, for {action.user}, by the agent {action.agent}.")
        can_undo = action.state is ActionState.APPLIED and action.undoable
        undo = [blocks.button("Undo", "undo", value=context.message.id)] if can_undo else []
        body = [blocks.section(what), blocks.buttons(*undo, _open(context, link))]
        return f"{_outcome(action)}: {action.tool}", body
    page = blocks.button(
        "Open", "open", url=link("/tools" if told.kind in _ABOUT_A_TOOL else f"/runs/{told.run}")
    )
    said = [blocks.section(text) for text in (one_line(told.subject), told.text) if text]
    return told.kind.replace("_", " ").capitalize(), [*said, blocks.buttons(page)]


def _open(context: MessageContext, link: Link) -> Block:
    ids = context.message.action_ids
    path = f"/actions/{ids[0]}" if len(ids) == 1 else f"/runs/{context.message.run_id}"
    return blocks.button("Open", "open", url=link(path))


def _what(actions: Sequence[Action]) -> str:
    return actions[0].tool if len(actions) == 1 else f"{actions[0].tool}, {len(actions)} writes"


def _outcome(action: Action) -> str:
    return _OUTCOMES.get(action.state, action.state.replace("_", " ").capitalize())
