"""Answering from records with no model: describe, query, and perhaps a write for each record."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from blastwall.documents import questions
from blastwall.documents.queries import QUESTION_CHARS, Description, QueryResult
from blastwall.documents.retrieval.evidence import Builtins
from blastwall.documents.retrieval.follow_ups import SEVERAL
from blastwall.documents.retrieval.for_each import Template
from blastwall.documents.retrieval.words import held, terms, words
from blastwall.domain import limits
from blastwall.domain.memory import Pin
from blastwall.domain.planning import Briefing, Call, Exchange, Plan
from blastwall.domain.values import Json
from blastwall.planners.rules.linking import Linker
from blastwall.planners.rules.suggestions import meant_by
from blastwall.planners.rules.unsure import Unsure, quote
from blastwall.planners.rules.wording import report
from blastwall_client.states import ActionState

Reading = questions.Understood | questions.Unsure | questions.NotStructured

_COUNTED = re.compile(r"how many (.+?) (?:do|does|did|can|may|must|will|is|are|was|were)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\[(\d{1,4})\](?=(?:\[\d{1,4}\])?$)", re.MULTILINE)


def describe(question: str, tools: Builtins) -> Call:
    args = {"question": question[:QUESTION_CHARS]}
    return Call(tool=tools["describe"], args=args, reason="To learn the fields and values that it names.")


def description_of(question: str, exchanges: Sequence[Exchange], tools: Builtins) -> Description | None:
    for made in tools.among(exchanges, "describe"):
        if made.call.args.get("question") == question[:QUESTION_CHARS] and made.outcome.result is not None:
            return Description.model_validate(made.outcome.result)
    return None


def read(chain: Sequence[str], exchanges: Sequence[Exchange], tools: Builtins) -> Reading:
    """The query for a question and its follow-ups, each of which narrows the list before it."""
    reading: Reading = questions.NotStructured()
    for index, question in enumerate(chain):
        description = description_of(question, exchanges, tools)
        if description is None:
            return questions.NotStructured()
        if index == 0:
            reading = questions.interpret(question, description)
        elif isinstance(reading, questions.Understood):
            reading = _narrowed(reading, question, description)
    return reading


def as_meant(understood: questions.Understood, memory: Sequence[Pin]) -> questions.Understood:
    """With each value that the person has said stands for another."""

    def meant(value: Json) -> Json:
        if isinstance(value, list):
            return list(map(meant, value))
        return (meant_by(value, memory) or value) if isinstance(value, str) else value

    where = [each.model_copy(update={"value": meant(each.value)}) for each in understood.query.where]
    if where == understood.query.where:
        return understood
    return replace(understood, query=understood.query.model_copy(update={"where": where}))


def query(understood: questions.Understood, tools: Builtins) -> Call:
    wanted = understood.query
    if "limit" not in wanted.arguments() and wanted.measure == "list":
        wanted = wanted.model_copy(update={"limit": limits.CALLS_PER_TURN})
    return Call(
        tool=tools["query"], args=wanted.arguments(), reason="The question is about fields of records."
    )


def writes_for(
    template: Template, understood: questions.Understood, result: QueryResult, briefing: Briefing
) -> list[Call]:
    """A write for each record, or first the look-ups that those need. Unsure unless all can be made."""
    answer, asked = questions.conclude(understood, result), understood.query
    if result.unmatched or not answer.found:
        raise Unsure("A value in the question matched nothing.")
    if asked.group_by or asked.field or asked.measure not in ("list", "count") or understood.yes_no:
        raise Unsure("The question asks for no list of records.")
    if not answer.complete or (not asked.top and len(answer.records) < result.total):
        raise Unsure(f"{result.total:,} records match, and I have only {len(answer.records):,} of them.")
    if not answer.records:
        raise Unsure("No record matches.")
    orders = template.orders(answer.records)
    linker = Linker(briefing)
    payloads = [linker.arguments(order) for order in orders]
    if briefing.turns_left is not None and briefing.turns_left < 2 + bool(linker.lookups):
        raise Unsure("The run has too few turns left to make the writes and report them.")
    return linker.lookups[: limits.CALLS_PER_TURN] or [
        Call(
            tool=order.card.name,
            args=args or {},
            reason=f"{quote(record.document)} [{record.id}] meets the task's conditions.",
        )
        for order, args, record in zip(orders, payloads, answer.records, strict=True)
    ]


def asks_for_a_stated_number(question: str, description: Description) -> bool:
    """As in "how many days of leave do employees get?", where what is counted is no collection."""
    counted = _COUNTED.match(question)
    if counted is None:
        return False
    collections = " ".join(collection.name for collection in description.collections)
    is_misspelt = held(set(words(counted[1])), set(words(collections)))
    return not (is_misspelt or terms(counted[1]) & terms(collections))


def concluded(answer: questions.Answer, *more: str, first: int = 1) -> Plan:
    """`first` is the number of its first citation, where it follows the answer to another question."""
    text = _NUMBER.sub(lambda found: f"[{int(found[1]) + first - 1}]", answer.text)
    return Plan(answer="\n\n".join([text, *more]), value=answer.value, citations=answer.citations)


def outcome_of(writes: Sequence[Exchange]) -> str:
    states = Counter(made.outcome.state or ActionState.FAILED for made in writes)
    tally = ", ".join(f"{count:,} {state}" for state, count in states.items())
    return f"{writes[0].call.tool} for each: {tally}.\n{report(writes, [])}"


def _narrowed(earlier: questions.Understood, question: str, description: Description) -> Reading:
    before, pronoun = earlier.query, SEVERAL.search(question)
    unsure = questions.Unsure(message=f"I cannot tell which records {quote(question)} is about.")
    if pronoun is None or before.top or before.group_by or before.field:
        return unsure
    # The mentions are placed by character, so they move with the words after the pronoun.
    noun = "the " * (pronoun.group().lower() == "their") + (
        before.collection if earlier.title is None else f"rows of {before.collection}"
    )
    shift = len(noun) - len(pronoun.group())
    mentions = [
        mention.model_copy(update={"start": mention.start + shift * (mention.start > pronoun.start())})
        for mention in description.mentions
        if not pronoun.start() <= mention.start < pronoun.end()
    ]
    whole = question[: pronoun.start()] + noun + question[pronoun.end() :]
    reading = questions.interpret(whole, description.model_copy(update={"mentions": mentions}))
    if not isinstance(reading, questions.Understood):
        return reading if isinstance(reading, questions.Unsure) else unsure
    now = reading.query
    clash = any(c.either is not None for c in now.where) and any(c.either is not None for c in before.where)
    if now.collection != before.collection or clash or (now.without and before.without):
        return unsure
    both = {"where": [*before.where, *now.where], "without": now.without or before.without}
    return replace(reading, query=now.model_copy(update=both))
