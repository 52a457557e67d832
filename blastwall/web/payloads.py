"""Laying writes out for a person. Whatever the layout, it leaves nothing of the payload out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blastwall.domain.values import JsonObject, canonical, fingerprint
from blastwall_client.states import ActionState
from blastwall_client.views import Action

_MAIL_HEADERS = ("from", "to", "cc", "bcc", "reply_to", "subject")
_MOST_CARDS = 5


@dataclass(frozen=True)
class Layout:
    fields: JsonObject
    """The arguments; of a mail, all but the body."""
    body: str | None
    """A mail's."""
    changed: list[str]
    """Of an update: the names in `before` and `after`."""
    derived: JsonObject
    """Of a create or a send: what `after` says beyond the arguments."""


@dataclass(frozen=True)
class Batch:
    """Writes of one tool that wait together."""

    actions: list[Action]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for action in self.actions for name in action.args))

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(reason.message for action in self.actions for reason in action.reasons))

    @property
    def version(self) -> str:
        return version_of(self.actions)


def layout_of(
    args: JsonObject, before: JsonObject | None, after: JsonObject | None, order: Iterable[str] = ()
) -> Layout:
    fields = in_order(args, order)
    if before is not None:
        return Layout(fields, None, list(before | (after or {})), {})
    derived = _beyond(args, after)
    if "to" not in args or not isinstance(args.get("body"), str):
        return Layout(fields, None, [], derived)
    fields |= {name: derived.pop(name) for name in _MAIL_HEADERS if name in derived and name not in args}
    body = fields.pop("body")
    return Layout(in_order(fields, _MAIL_HEADERS), body, [], derived)


def effect_of(action: Action) -> JsonObject:
    """What a write's preview shows beyond its arguments."""
    if action.before is not None:
        return action.before | (action.after or {})
    return _beyond(action.args, action.after)


def in_order(record: JsonObject, first: Iterable[str]) -> JsonObject:
    return {name: record[name] for name in first if name in record} | record


def stack(actions: Sequence[Action]) -> list[Action | Batch]:
    """One run's waiting writes in their order: a batch, or many of one tool, become one table."""
    waiting = sorted((a for a in actions if a.state is ActionState.AWAITING), key=lambda a: a.step)
    by_tool: dict[str, list[Action]] = defaultdict(list)
    for action in waiting:
        by_tool[action.tool].append(action)
    shown: list[Action | Batch] = []
    for action in waiting:
        alike = by_tool[action.tool]
        if len(alike) == 1 or (len(alike) <= _MOST_CARDS and not any(each.batch for each in alike)):
            shown.append(action)
        elif action is alike[0]:
            shown.append(Batch(alike))
    return shown


def version_of(actions: Iterable[Action]) -> str:
    """Changes with anything that a decision about these writes rests on."""
    shown = [
        [a.id, a.digest, a.state, [each.message for each in a.warnings], *(each.text for each in a.quorums)]
        for a in actions
    ]
    return fingerprint(shown)[:24]


def _beyond(args: JsonObject, after: JsonObject | None) -> JsonObject:
    return {
        name: value
        for name, value in (after or {}).items()
        if name not in args or canonical(args[name]) != canonical(value)
    }
