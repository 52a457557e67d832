"""From a name to the key of one record, through the read that the slot's link names."""

import re
from collections.abc import Iterator
from contextlib import suppress

from blastwall.domain import limits
from blastwall.domain.memory import Pin
from blastwall.domain.planning import ASK, Briefing, Call, Link, Outcome, ToolCard
from blastwall.domain.values import JsonObject, canonical, shorten
from blastwall.planners.rules.fields import Field
from blastwall.planners.rules.orders import Name, Order
from blastwall.planners.rules.records import (
    Record,
    called,
    listing,
    partly_called,
    records_in,
    resembling,
    spaced,
)
from blastwall.planners.rules.suggestions import FOR_A_SUBJECT, meant_by, suggestion, which
from blastwall.planners.rules.tokens import word_set
from blastwall.planners.rules.unsure import Unsure, quote

_MOST_OPTIONS = 20
_POINTERS = word_set("it him her the this that same one")
_SELDOM_ACCENTED = re.compile(r"[b-df-hj-np-tv-xz]{2,}")


class Linker:
    """Links names by the look-ups made so far, and collects those that are still to be made."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._reads = {card.name: card for card in briefing.tools if not card.writes}
        lookups = (made for turn in briefing.turns for made in turn.exchanges)
        self._outcomes = {(made.call.tool, canonical(made.call.args)): made.outcome for made in lookups}
        self._records: dict[Link, list[Record]] = {}
        self._wanted: dict[tuple[str, bytes], Call] = {}

    @property
    def lookups(self) -> list[Call]:
        return list(self._wanted.values())

    def arguments(self, order: Order) -> JsonObject | None:
        """The order's whole arguments, or None until the look-ups have been made."""
        links = order.card.links
        found = {links[slot].into: self._find(name, slot, links[slot]) for slot, name in order.names.items()}
        schema = order.card.schema
        keys = {into: Field.of(schema, into).from_text(str(r.key)) for into, r in found.items() if r}
        return keys | order.args if len(keys) == len(found) else None

    def _find(self, name: Name, slot: str, link: Link) -> Record | None:
        text, key = _without_noun(name.text, slot), None
        if self._briefing.memory and _points_back(text, slot):
            if (subject := self._subject(slot)) is None:
                return None
            name, text, key = Name(subject.value), subject.value, subject.key
        read = self._read_of(link, text)
        outcomes: list[Outcome] = []
        for breadth, searches in enumerate(_searches(read, link, text)):
            if (latest := self._look_up(read, searches, _to_find(text))) is None:
                return None
            outcomes += latest
            records = self._records_of(link)
            matches = called(name.text, records) or called(text, records)
            if name.doubt and not matches:
                raise Unsure(f"{name.doubt}. If that is part of {slot}, put the whole name in quotes.")
            # A part of a name counts only after a broader search, which might have shown a rival.
            broad = breadth > 0 and any(_worked(outcome) for outcome in latest)
            if broad and not matches and spaced(text) != spaced(slot):  # "The customer" names nobody.
                matches = partly_called(text, records)
            if key is not None:  # Another record may have the name too, or have taken it since.
                matches = [record for record in records if str(record.key) == key]
            if len(matches) > 1:
                return self._choose(text, matches)
            if matches:
                return matches[0]
        similar = resembling(text, self._records_of(link))
        if meant := _picked(meant_by(text, self._briefing.memory), similar):
            return meant
        unsure = _not_found(text, read, outcomes, similar)
        unsure.pins = suggestion(text, [listing([record]) for record in similar], self._briefing)
        raise unsure

    def _subject(self, slot: str) -> Pin | None:
        """What "it" or "the customer" stands for, or None until the requester has been asked."""
        noun, subjects = (
            slot.replace("_", " "),
            [pin for pin in self._briefing.memory if pin.kind == "subject"],
        )
        own = [pin for pin in subjects if pin.name.casefold() == noun]
        if len(own) == 1 and own[0].current and not (own[0].doubtful or own[0].document):
            return own[0]
        # A document's key is not the record's.
        options = {
            pin.value: pin.model_copy(update={"key": None}) if pin.document or pin not in own else pin
            for pin in [*(pin for pin in subjects if pin.current and pin.value != pin.document), *own]
        }
        unsure = Unsure(f"I cannot tell which {noun} you mean. Give its name.")
        answer = self._ask(f"Which {noun} do you mean?", list(options), unsure, FOR_A_SUBJECT)
        return None if answer is None else options.get(answer, Pin(kind="subject", name=noun, value=answer))

    def _choose(self, name: str, matches: list[Record]) -> Record | None:
        """The one that the requester picks, or None until they have been asked."""
        if meant := _picked(meant_by(name, self._briefing.memory), matches):
            return meant
        unsure = Unsure(f"{quote(name)} could be {listing(matches)}. Give the full name, or the key.")
        if (
            answer := self._ask(which(name), [listing([match]) for match in matches], unsure, _to_find(name))
        ) is None:
            return None
        if (chosen := _picked(answer, matches)) is None:
            raise unsure
        return chosen

    def _ask(self, question: str, options: list[str], unsure: Unsure, reason: str) -> str | None:
        ask = next((card for card in self._reads.values() if card.builtin == ASK), None)
        if ask is None or len(options) > _MOST_OPTIONS:
            raise unsure
        outcomes = self._look_up(ask, [{"question": question, "options": options}], reason)
        return str((outcomes[0].result or {}).get("answer", "")) if outcomes else None

    def _look_up(self, read: ToolCard, searches: list[JsonObject], reason: str) -> list[Outcome] | None:
        """What the searches returned, or None if some are still to be made."""
        calls = {(read.name, canonical(args)): args for args in searches}
        missing = [key for key in calls if key not in self._outcomes]
        for key in missing:
            self._wanted.setdefault(key, Call(tool=read.name, args=calls[key], reason=reason))
        return None if missing else [self._outcomes[key] for key in calls]

    def _read_of(self, link: Link, name: str) -> ToolCard:
        if not spaced(name).strip() or len(name) > limits.NAME_CHARS:
            raise Unsure(f"{quote(name)} is not a name.")
        read = self._reads.get(link.read)
        if read is None:
            raise Unsure(f"To look {quote(name)} up I need {link.read}, which this agent does not have.")
        if others := sorted(set(read.schema.get("required", ())) - {link.arg}):
            raise Unsure(f"I cannot look {quote(name)} up, because {read.name} also needs {others[0]}.")
        return read

    def _records_of(self, link: Link) -> list[Record]:
        """Every record that any look-up through the link's read has returned, once."""
        if link not in self._records:
            results = [outcome.result for (tool, _), outcome in self._outcomes.items() if tool == link.read]
            self._records[link] = records_in(results, link)
        return self._records[link]


def _to_find(name: str) -> str:
    return f"To find the record that {quote(name)} means."


def _points_back(name: str, slot: str) -> bool:
    return set(spaced(name).split()) <= _POINTERS | set(spaced(slot.replace("_", " ")).split())


def _picked(answer: str | None, records: list[Record]) -> Record | None:
    if not answer or not spaced(answer).strip():
        return None
    listed = [record for record in records if listing([record]) == answer]
    chosen = listed or called(answer, records) or partly_called(answer, records)
    return chosen[0] if len(chosen) == 1 else None


def _without_noun(name: str, slot: str) -> str:
    """For the slot `customer`, "the customer Globex" is "Globex"."""
    noun = re.escape(slot.replace("_", " "))
    return re.sub(rf"^(?:the )?(?:{noun} )?(?=\W*\w)", "", name, flags=re.IGNORECASE)


def _searches(read: ToolCard, link: Link, name: str) -> list[list[JsonObject]]:
    """Ever broader searches, a list for each turn, for a read that minds case or accents or lists a page.

    They are few, because reads have caps.
    """
    word = max(spaced(name).split(), key=len)
    consonants = max(_SELDOM_ACCENTED.findall(word[1:]), key=len, default=word[1:3])
    rounds = [[name], ["", word[: min(3, len(word) - 1)]], [name.title(), consonants, word[-2:]]]
    searches = [list(_arguments(read, link.arg, queries)) for queries in rounds]
    if link.key in read.schema.get("properties", {}) and not read.schema.get("required"):
        # No search by name finds a key, in a table that is too long to list.
        searches[0] += _arguments(read, link.key, [name.removeprefix("#")])
    return searches


def _arguments(read: ToolCard, arg: str, queries: list[str]) -> Iterator[JsonObject]:
    for query in queries:
        if not query and arg not in read.schema.get("required", ()):
            yield {}
            continue
        with suppress(Unsure):  # The read would refuse it.
            yield {arg: Field.of(read.schema, arg).from_text(query)}


def _worked(outcome: Outcome) -> bool:
    return outcome.error is None and not outcome.omitted


def _not_found(name: str, read: ToolCard, outcomes: list[Outcome], similar: list[Record]) -> Unsure:
    hint = f" Did you mean {listing(similar)}?" if similar else ""
    # A broader search may well be refused as too broad, which is no news if the first one worked.
    if outcomes and (error := outcomes[0].error):
        return Unsure(
            f"Looking {quote(name)} up with {read.name} failed: {shorten(error.message, 300)}{hint}"
        )
    return Unsure(f"{read.name} found no record called {quote(name)}.{hint}")
