"""What a run's last turn has settled for its thread: the person's answers, and the records dealt with."""

import re
from collections.abc import Iterator, Sequence

from blastwall.domain import limits
from blastwall.domain.memory import Pin
from blastwall.domain.planning import ASK, Briefing, Exchange, Link, ToolCard
from blastwall.domain.targets import names_a_record
from blastwall.domain.values import Json, shorten
from blastwall.planners.rules.records import Record, records_in, spaced
from blastwall.planners.rules.rows import rows_in
from blastwall.planners.rules.suggestions import FOR_A_SUBJECT

_TEXT_CHARS = 600
_LOOKS_UP = re.compile(r"(?:^|_)(?:find|get|search|list|read|lookup|fetch|show)_([a-z]+)")
_LABELS = ("name", "title", "subject")


def settled(briefing: Briefing) -> list[Pin]:
    cards = {card.name: card for card in briefing.tools}
    earlier = [made for turn in briefing.turns for made in turn.exchanges]
    pins: list[Pin] = []
    for made in (made for turn in briefing.turns[-1:] for made in turn.exchanges):
        card = cards.get(made.call.tool)
        if (
            card is None
            or made.call.reason == FOR_A_SUBJECT
            or (made.outcome.error and not made.outcome.state)
        ):
            continue
        if card.builtin == ASK:
            question, answer = (
                shorten(text, _TEXT_CHARS) for text in (made.call.args["question"], _reply(made))
            )
            pins.append(Pin(kind="answer", name=question, value=answer))
        elif card.writes:
            pins += _written(made, card, earlier, briefing.tools)
        elif not card.builtin:
            said = [briefing.task, *(_reply(each) for each in earlier if _is_question(each, cards))]
            pins += _looked_up(made, spaced(" ".join(said)), briefing.tools)
    return pins


def singular(noun: str) -> str:
    return re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", noun.replace("_", " ").lower()))


def _written(
    made: Exchange, card: ToolCard, earlier: Sequence[Exchange], cards: Sequence[ToolCard]
) -> Iterator[Pin]:
    args, target = made.outcome.edited or made.call.args, made.outcome.target or ""
    keys = {slot: str(args[link.into]) for slot, link in card.links.items() if link.into in args}
    kind, _, key = target.partition("/")
    if not keys and key and names_a_record(target) and "@" not in key:  # A mail's target is its recipient.
        keys = {kind: key}
    for name, key in keys.items():
        found = (record for read in earlier for noun, record in _records(read, cards) if noun == name)
        yield _subject(name, next((each for each in found if str(each.key) == key), Record(key, "", "")))


def _looked_up(made: Exchange, said: str, cards: Sequence[ToolCard]) -> Iterator[Pin]:
    """Only one that the person named. A broader search may return one record by chance."""
    asked = (spaced(str(value)) for value in made.call.args.values() if isinstance(value, str | int))
    if len(found := _records(made, cards)) == 1 and any(words.strip() and words in said for words in asked):
        yield _subject(*found[0])


def _records(read: Exchange, cards: Sequence[ToolCard]) -> list[tuple[str, Record]]:
    """With what each is called: by the link that names the read, or else by the read's own name."""
    tool, result = read.call.tool, read.outcome.result
    links = ((slot, link) for card in cards for slot, link in card.links.items() if link.read == tool)
    if linked := next(links, None):
        return [(linked[0], record) for record in records_in([result], linked[1])]
    if read.outcome.state or not (noun := _LOOKS_UP.search(tool)):
        return []
    rows: Json = [result] if isinstance(result, dict) and "id" in result else rows_in(result) or []
    label = next((name for name in _LABELS if rows and name in rows[0]), "id")
    return [
        (singular(noun[1]), record) for record in records_in([rows], Link(read=tool, into="", label=label))
    ]


def _subject(name: str, record: Record) -> Pin:
    key, label = (shorten(str(text), limits.NAME_CHARS) for text in (record.key, record.label or record.key))
    return Pin(kind="subject", name=name.replace("_", " "), value=label, key=key, sources=[])


def _is_question(made: Exchange, cards: dict[str, ToolCard]) -> bool:
    return made.call.tool in cards and cards[made.call.tool].builtin == ASK


def _reply(question: Exchange) -> str:
    return str((question.outcome.result or {}).get("answer", ""))
