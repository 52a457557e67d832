"""What a question is about: which passages belong to a subject, and which subjects an answer settles."""

import re
from collections.abc import Iterable, Sequence

from blastwall.documents.queries import NAME
from blastwall.documents.retrieval import hops
from blastwall.documents.retrieval.evidence import Builtins, Source, only
from blastwall.documents.retrieval.inquiry import Inquiry
from blastwall.documents.retrieval.words import terms
from blastwall.documents.settings import UPLOADS_PREFIX
from blastwall.domain.memory import Pin
from blastwall.domain.planning import Call, Exchange
from blastwall.planners.settling import singular

_KINDS = {"contract": terms("contract agreement lease licence license"), "invoice": terms("invoice")}
"""Documents that differ by their party more than by their words, so that one easily passes for another."""
_OF_A_CONTRACT = re.compile(
    r"\bthis (?:agreement|contract|lease)\b|\b(?:n?either|each) party\b", re.IGNORECASE
)
_IN_A_CLAUSE = terms("agreement party liability liable indemnify warranty terminate governed breach renew")
_MOST_SUBJECTS = 4


def current(memory: Sequence[Pin]) -> list[Pin]:
    return [pin for pin in memory if pin.current and pin.kind in ("subject", "file")][-_MOST_SUBJECTS:]


def kind_of(source: Source) -> str | None:
    named = source.heading | terms(source.passage.collection)
    by_text = "contract" if _OF_A_CONTRACT.search(source.passage.text) else None
    return next((kind for kind, words in _KINDS.items() if words & named), by_text)


def kinds_by_document(sources: Iterable[Source]) -> dict[tuple[str, str], str]:
    return {source.document: kind for source in sources if (kind := kind_of(source))}


def kinds_of(subject: Pin, sources: Sequence[Source]) -> set[str]:
    kinds = kinds_by_document(sources)
    found = {kinds[document] for document in documents_of(subject, sources) if document in kinds}
    return found | ({subject.name.casefold()} & _KINDS.keys())


def is_alike(subject: Pin, other: Source, sources: Sequence[Source]) -> bool:
    """Whether the passage could be taken for the subject's. One clause is enough to tell a contract."""
    kind = kinds_by_document(sources).get(other.document)
    return (kind or ("contract" if other.terms & _IN_A_CLAUSE else None)) in kinds_of(subject, sources)


def searches_about(question: str, subject: Pin, tools: Builtins) -> list[Call]:
    reason, args = (
        "To find passages on what the thread is about.",
        {"query": question, "limit": hops.PASSAGES},
    )
    if subject.collection and "search" in tools:
        within = {"collection": subject.collection, "where": [{"field": NAME, "value": subject.document}]}
        return [Call(tool=tools["search"], args=args | within, reason=reason)]
    calls = hops.searches_for(f"{question} {subject.value}", reason, tools)
    return [call for call in calls if not subject.document or tools.kind_of(call.tool) == "search_uploads"]


def documents_of(subject: Pin, sources: Sequence[Source]) -> set[tuple[str, str]]:
    """Its own document, or those that are called by its name, or else those that mention it."""
    if subject.document:
        own = (each.document for each in sources if each.passage.document == subject.document)
        return {document for document in own if _collection_in(document) == subject.collection}
    name = terms(subject.value)
    called = {each.document for each in sources if name and name <= each.heading}
    return called or {each.document for each in sources if name and name <= each.terms}


def without_rivals(inquiry: Inquiry, searches: Sequence[Exchange]) -> Inquiry:
    """A question about one party's contract is never answered from another's."""
    sources, names = list(inquiry.sources.values()), names_in(inquiry)
    kinds = kinds_by_document(sources)
    named = {each.document for each in sources for name in names if inquiry.mentions(each, terms(name))}
    asked_for = {kinds[document] for document in named if document in kinds}
    rivals = {document for document, kind in kinds.items() if kind in asked_for} - named
    return (
        Inquiry(inquiry.question, only(searches, lambda each: each.document not in rivals))
        if rivals
        else inquiry
    )


def equals_of(inquiry: Inquiry, best: Source) -> list[Source]:
    """One passage of each contract that the question fits as well, if it names none."""
    kinds = kinds_by_document(inquiry.sources.values())
    if best.document not in kinds:
        return []
    asked = inquiry.wanted - inquiry.kind
    others = [
        s
        for s in inquiry.ranked
        if s.document != best.document and kinds.get(s.document) == kinds[best.document]
    ]
    own = asked & best.heading
    if any(not own <= other.heading for other in others):  # It has a word of this one's title alone.
        return []
    needed = inquiry.held_by(best) & inquiry.named
    fitting = [
        other for other in others if inquiry.held_by(other) & asked and needed <= inquiry.held_by(other)
    ]
    return list({source.document: source for source in fitting}.values())


def subject_of(source: Source, name: str | None = None) -> Pin:
    collection, document = _collection_in(source.document), source.passage.document
    key = source.id.partition(":")[0]
    return Pin(
        kind="subject",
        name=kind_of(source) or singular(collection or "file"),
        value=name or document,
        key=key,
        document=document,
        collection=collection,
        sources=[key],
    )


def as_subject(pin: Pin) -> Pin:
    """An attached file or an earlier subject, as what the thread is now about."""
    return pin.model_copy(update={"kind": "subject", "by_person": False})


def settled_by(question: str, cited: Sequence[Source]) -> list[Pin]:
    """A subject for each name in the question. With no name, the one document that the answer rests on."""
    inquiry, documents = Inquiry(question, []), {source.document: source for source in reversed(cited)}
    pins: dict[object, Pin] = {}
    for name in [] if question.islower() else names_in(inquiry):
        called = {each.document: each for each in cited if terms(name) <= each.heading}
        holders = called or {each.document: each for each in cited if terms(name) <= each.terms}
        if len(holders) == 1:
            (document, source), *_ = holders.items()
            pins.setdefault(document, subject_of(source, name))
        elif len(documents) != 1:
            pins[name] = Pin(kind="subject", name="topic", value=name, sources=[])
    return list(pins.values()) or [subject_of(source) for source in documents.values() if len(documents) == 1]


def names_in(inquiry: Inquiry) -> list[str]:
    return [name for name in inquiry.constraints if not name[0].isdigit()]


def _collection_in(document: tuple[str, str]) -> str | None:
    """None for an upload, whose collection has no name that a person would know."""
    return None if document[0].startswith(UPLOADS_PREFIX) else document[0]
