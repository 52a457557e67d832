"""Laying writes out for a person. Whatever the layout, it leaves nothing of the payload out."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from blastwall.domain.values import Json, JsonObject, canonical, fingerprint
from blastwall.domain.visible import reveal
from blastwall_client.states import ActionState
from blastwall_client.views import Action

_MAIL_HEADERS = ("from", "to", "cc", "bcc", "reply_to", "subject")
_MOST_CARDS = 5
_TABLE_CHARS, _GAP_CHARS = 80, 3  # At the narrowest width at which parts.css keeps a column's words whole.
_PHRASE_CHARS, _WRAPPED_CHARS = 60, 20
_UNIT = re.compile("currency|unit|ccy", re.IGNORECASE)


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
    """Writes of one tool that wait together, in one run or in many."""

    actions: list[Action]

    @property
    def spans_runs(self) -> bool:
        return len({action.run for action in self.actions}) > 1

    @cached_property
    def columns(self) -> list[str]:
        """The arguments that fit side by side with no word broken. The others go under their row."""
        return [name for name in self._fitting if name is not None]

    @property
    def has_effect_column(self) -> bool:
        return None in self._fitting

    @cached_property
    def _fitting(self) -> list[str | None]:
        """None stands for the effect."""
        names = in_order({name: None for action in self.actions for name in action.args}, _MAIL_HEADERS)
        widths: dict[str | None, float] = {
            name: max(len(name), *(_width(action.args.get(name)) for action in self.actions))
            for name in names
        }
        if effect := max(map(_effect_width, self.actions)):
            widths[None] = effect
        left: float = _TABLE_CHARS - self.spans_runs * max(
            len(each.user) + _GAP_CHARS for each in self.actions
        )
        fitting = []
        for name, width in widths.items():
            if width + _GAP_CHARS <= left:
                fitting.append(name)
                left -= width + _GAP_CHARS
        return fitting

    def rest_of(self, action: Action) -> JsonObject:
        return {name: value for name, value in action.args.items() if name not in self.columns}

    @cached_property
    def reasons(self) -> list[str]:
        """Those that every row has."""
        each = [[reason.message for reason in action.reasons] for action in self.actions]
        return [message for message in each[0] if all(message in others for others in each)]

    @property
    def total(self) -> Decimal | None:
        """Of the amounts, unless a row has none or they may be in several currencies."""
        units = {
            canonical(
                {name: value for name, value in (each.args | effect_of(each)).items() if _UNIT.search(name)}
            )
            for each in self.actions
        }
        amounts = [action.amount for action in self.actions if action.amount is not None]
        return (
            sum(amounts, Decimal("0.00")) if len(amounts) == len(self.actions) and len(units) == 1 else None
        )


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


def sections(actions: Sequence[Action], *, of_one_tool: bool = False) -> list[Batch | list[Action]]:
    """An inbox, oldest first: many like writes of several runs as one table, and the others by run."""
    by_tool: dict[str, list[Action]] = defaultdict(list)
    for action in actions:
        by_tool[action.tool].append(action)
    tables = {
        tool: table
        for tool, alike in by_tool.items()
        if (table := Batch(alike)).spans_runs and (of_one_tool or len(alike) > _MOST_CARDS)
    }
    grouped: dict[str, list[Action]] = defaultdict(list)
    for action in actions:
        grouped[action.tool if action.tool in tables else action.run].append(action)
    return [tables.get(key) or group for key, group in grouped.items()]


def is_word(value: Json) -> bool:
    """Whether it has nowhere to break, as an address or a number, or is a list of such."""
    if isinstance(value, list):
        return all(map(is_word, value))
    return not isinstance(value, dict) and len(str(value).split(maxsplit=1)) <= 1


def _width(value: Json) -> float:
    """In characters. Infinite for what is too long for a column."""
    if isinstance(value, list | dict) and not value:
        return len("empty")
    if isinstance(value, list):
        return max(map(_width, value)) + _GAP_CHARS
    text = "" if isinstance(value, dict) else str(value)[: _TABLE_CHARS + 1]
    if isinstance(value, dict) or "\n" in text or (not is_word(text) and len(text) > _PHRASE_CHARS):
        return math.inf
    words = reveal(text).split()
    longest = max((sum(1 if char.isascii() else 2 for char in word) for word in words), default=len("empty"))
    return max(longest, min(len(text), _WRAPPED_CHARS))


def _effect_width(action: Action) -> float:
    before, effect = action.before or {}, effect_of(action)
    return max(
        (
            len(name)
            + _width(value)
            + _GAP_CHARS
            + (_width(before[name]) + _GAP_CHARS if name in before else 0)
            for name, value in effect.items()
        ),
        default=0,
    )


def version_of(action: Action) -> str:
    """Changes with anything that a decision rests on. A halt changes no write, and only adds a word."""
    holdup = action.held_up.code if action.held_up and not action.is_halted else None
    notes = [each.message for each in action.warnings] + [each.text for each in action.quorums]
    return (
        fingerprint([action.id, action.digest, action.state, holdup, notes])[:24]
        + " halted" * action.is_halted
    )


def _beyond(args: JsonObject, after: JsonObject | None) -> JsonObject:
    return {
        name: value
        for name, value in (after or {}).items()
        if name not in args or canonical(args[name]) != canonical(value)
    }
