"""Writes, events, undos and refusals in plain words, for messages and dialogs alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from blastwall.domain.values import Json, JsonObject, shorten
from blastwall.service.approvals.versions import Comparison, spelled
from blastwall.slack.blocks import fields, literal, one_line
from blastwall_client import views
from blastwall_client.errors import BlastwallError
from blastwall_client.states import ActionState, UndoOutcome
from blastwall_client.views import AccountEntry, Action, UndoItem

_OUTCOMES = {
    ActionState.PROPOSED: "Not sent yet",
    ActionState.AWAITING: "Waiting for approval",
    ActionState.SENDING: "Being sent",
    ActionState.APPLIED: "Done",
    ActionState.UNKNOWN: "Outcome unknown",
    ActionState.UNDOING: "Being undone",
    ActionState.CONFLICT: "Not undone, as the record has changed",
    ActionState.DISMISSED: "Left as it is",
}
_HOLDUPS = {
    "halted": "Held by a halt",
    "no_approver": "Nobody can approve",
    "retrying": "Delayed",
    "queued": "Waiting for an earlier write",
}
_LAST_DEEDS = {"forced": "Undone by force", "merged": "Partly undone", "overwritten": "Overwritten"}
_UNDO_OUTCOMES = {
    UndoOutcome.PENDING: "Not checked yet",
    UndoOutcome.WOULD_UNDO: "To be undone",
    UndoOutcome.UNDONE: "Undone",
}
_ID = r"(?:act|run)_[0-9a-f]{29}"
_COMMAND = re.compile(r"^To [a-z ]+: blastwall .*\n?|: blastwall show \S+$", re.MULTILINE)
_NAMING = re.compile(r"(?:^|[._-])(?:id|key|number|subject|title|summary)$|[a-z](?-i:Id)$", re.IGNORECASE)
_EVENT_FIELDS, _EVENT_CHARS, _EVENT_DEPTH = 6, 120, 4


@dataclass(frozen=True)
class Line:
    text: str
    at: datetime


def title_of(write: Action | UndoItem) -> str:
    return one_line(views.title_of(write))


def outcome_of(action: Action) -> str:
    if action.held_up:
        return _HOLDUPS.get(action.held_up.code, "Held up")
    last = _entries(action)[-1:]
    by_state = _OUTCOMES.get(action.state, action.state.replace("_", " ").capitalize())
    return _LAST_DEEDS.get(last[0].kind, by_state) if last else by_state


def payload_of(action: Action) -> str:
    """All that the digest binds."""
    lines = [f"Record: {literal(action.target)}", *fields(action.args)]
    before, after = action.before or {}, action.after or {}
    if action.before is None:
        # As JSON, since Python holds 1 equal to true.
        given = {name: literal(value) for name, value in action.args.items()}
        if added := {name: value for name, value in after.items() if given.get(name) != literal(value)}:
            lines += ["→ Also written", *fields(added)]
    else:
        lines += ["→ Before", *fields(before), "→ After", *(fields(after) or ["(nothing)"])]
    return "\n".join(lines)


def reasons_of(waiting: Sequence[Action]) -> list[str]:
    """Who has edited a write is in its account."""
    found = (why.message for action in waiting for why in action.reasons if why.code != "edited")
    return [f"Why a person is needed: {one_line(message)}" for message in dict.fromkeys(found)]


def warnings_of(waiting: Sequence[Action]) -> list[str]:
    return [
        one_line(f"⚠ Warning{f' ({action.target})' if len(waiting) > 1 else ''}: {warning.message}")
        for action in waiting
        for warning in action.warnings
    ]


def holdups_of(actions: Sequence[Action]) -> list[str]:
    return list(dict.fromkeys(one_line(action.held_up.message) for action in actions if action.held_up))


def account_of(actions: Sequence[Action], *, brief: bool = False) -> list[Line]:
    """Oldest first, with one line for what happened to several. `brief` has only what people did since."""
    alike: dict[tuple[str, int], list[tuple[Action, datetime]]] = defaultdict(list)
    for action in actions:
        seen: Counter[str] = Counter()
        entries = _entries(action)
        for entry in [each for each in entries[1:] if each.by] if brief else entries:
            text = entry.text if entry.kind == "asked" and len(actions) > 1 else _sentence(entry)
            seen[text] += 1
            alike[text, seen[text]].append((action, entry.at))
    lines = []
    for (text, _), those in alike.items():
        which = f"{len(those)} writes" if len(those) > 1 else title_of(those[0][0])
        lines.append(Line(f"{which}: {text}" if len(actions) > 1 else text, min(at for _, at in those)))
    return sorted(lines, key=lambda line: line.at)


def event_of(trigger: str, event: Json) -> str:
    """The fields that say what the event is about, such as a ticket's id and subject."""
    values = sorted(_values_in(event, "", _EVENT_DEPTH), key=lambda each: each[0].count("."))
    chosen = [each for each in values if _NAMING.search(each[0])] or values
    lines = [
        f"│ {one_line(name, _EVENT_CHARS)}: {shorten(literal(value), _EVENT_CHARS)}"
        for name, value in chosen[:_EVENT_FIELDS]
    ]
    return "\n".join([f"Started by the trigger {trigger}{', whose event says:' if lines else '.'}", *lines])


def undo_of(item: UndoItem) -> str:
    lines = [f"{_UNDO_OUTCOMES.get(item.outcome, 'Not undone')}: {title_of(item)}"]
    lines += [without_ids(one_line(item.reason.message))] if item.reason else []
    lines += ["The record has been deleted."] * item.gone
    sides = {"before": item.before, "written": item.written, "previewed": item.previewed, "now": item.now}
    known: dict[str, JsonObject] = {side: values for side, values in sides.items() if values is not None}
    goes = item.outcome in (UndoOutcome.WOULD_UNDO, UndoOutcome.UNDONE)
    for name in dict.fromkeys(name for values in known.values() for name in values):
        parts = (f"{side} {literal(values[name])}" for side, values in known.items() if name in values)
        goes_back = goes and name in (item.restores or {})
        fate = " → kept" if name in item.keeps else " → restored" if goes_back else ""
        lines.append(f"│ {one_line(name)}: {', '.join(parts)}{fate}")
    return "\n".join(lines)


def refusal_of(error: BlastwallError) -> str:
    if error.code == "not_found":
        return "The policy does not let you see or act on this."
    said = without_ids(error.message).rstrip(".")
    return f"Refused: {said}."


def differences_in(compared: Sequence[Comparison]) -> str:
    """Why a click on writes that no longer stand as they were shown has done nothing."""
    alike: dict[str, list[Action]] = defaultdict(list)
    for each in compared:
        if cause := _difference(each):
            alike[cause].append(each.action)
    lines = [
        f"{title_of(those[0]) if len(those) == 1 else f'{len(those)} writes'}: {cause}"
        for cause, those in alike.items()
    ]
    lines = lines or ["It has been asked again since. Decide it in the newer message, or in the web app."]
    return "\n".join(["Nothing was decided or changed.", *lines])


def without_commands(text: str) -> str:
    """A notification's hints for the command line. A message has a button in their place."""
    return without_ids(_COMMAND.sub("", text)).strip()


def without_ids(text: str) -> str:
    text = re.sub(rf" \({_ID}\)", "", text)
    return re.sub(_ID, lambda found: "a write" if found[0].startswith("act") else "a run", text)


def _difference(compared: Comparison) -> str | None:
    action, seen, now = compared.action, compared.seen, compared.now
    if action.state is not ActionState.AWAITING:
        entries = _entries(action)
        decisions = [entry for entry in entries if entry.kind in ("approved", "rejected")]
        return " ".join(dict.fromkeys(map(_sentence, decisions[-1:] + entries[-1:])))
    if seen or now:
        parts = (f"{name} was {spelled(seen, name)} and is now {spelled(now, name)}" for name in seen | now)
        return one_line(f"It has changed since you saw it: {'; '.join(parts)}.")
    if action.held_up:
        return one_line(action.held_up.message)
    return "It has changed since you saw it, or has been asked again." if compared.has_changed else None


def _entries(action: Action) -> list[AccountEntry]:
    """A refused click changes no write, and is explained only to whoever made it."""
    return [entry for entry in action.account or () if entry.kind != "refused"]


def _sentence(entry: AccountEntry) -> str:
    is_note = entry.by and entry.kind not in ("conflict", "undo_failed")
    why = entry.why and (f"“{entry.why}”" if is_note else without_ids(entry.why))
    return one_line(f"{entry.text} {why}" if why else entry.text)


def _values_in(value: Json, path: str, depth: int) -> Iterator[tuple[str, Json]]:
    if isinstance(value, list):  # Some senders wrap each event in a list.
        yield from _values_in(value[0], path, depth) if value else ()
    elif isinstance(value, dict):
        for name, inner in value.items() if depth else ():
            yield from _values_in(inner, f"{path}.{name}" if path else name, depth - 1)
    elif value not in (None, ""):
        yield path or "value", value
