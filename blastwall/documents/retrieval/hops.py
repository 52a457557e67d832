"""Choosing further searches by code, from what the passages so far have and lack."""

from collections.abc import Iterator, Sequence
from itertools import islice

from blastwall.documents.queries import Description
from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, Source
from blastwall.documents.retrieval.inquiry import REFERENCE, Chain, Inquiry
from blastwall.documents.retrieval.repeats import key_of
from blastwall.documents.retrieval.words import sentences, spelled, terms
from blastwall.domain.planning import Call, Exchange, Turn

PASSAGES = 10
_SEARCHES_PER_HOP = 4
_LEAD_HOPS = 2
_PASSAGES_FOLLOWED = 4
_LEADS_PER_PASSAGE = 2
_TO_FOLLOW = "To follow a name in a passage."


def searches_for(query: str, reason: str, tools: Builtins) -> list[Call]:
    """In the collections, and in the thread's files if it has any."""
    args = {"query": query, "limit": PASSAGES}
    return [Call(tool=tools[kind], args=args, reason=reason) for kind in SEARCHES if kind in tools]


def first_searches(question: str, tools: Builtins) -> list[Call]:
    return searches_for(question, "To find passages on the question.", tools)


def for_misses(inquiry: Inquiry, description: Description | None) -> Iterator[tuple[str, str]]:
    """A query and its reason for each name or number that no passage has."""
    for name in inquiry.missed:
        yield name, "No passage so far mentions this."
    for mention in description.mentions if description else []:
        if mention.match == "typo" and mention.values and inquiry.missed:
            yield inquiry.question.replace(mention.text, mention.values[0]), "To try a name as it is stored."
    if not inquiry.sources:
        yield " ".join(spelled(inquiry.question, inquiry.wanted)), "The first search found nothing."


def for_leads(inquiry: Inquiry) -> Iterator[tuple[str, str]]:
    """Queries that join a name from the best passages to the question, less the names already found."""
    for name in inquiry.constraints:
        if len(inquiry.constraints) > 1 and not name[0].isdigit() and not _has_own_passage(inquiry, name):
            yield name, "To find what is said of this by itself."
    starts: dict[str, Chain] = {}
    for chain in inquiry.chains[:200]:
        covered: frozenset[str] = frozenset()
        for index, source in enumerate(chain.sources):
            covered |= inquiry.held_by(source)
            starts.setdefault(source.id, Chain(chain.sources[: index + 1], covered, chain.score))
    for chain in islice(starts.values(), _PASSAGES_FOLLOWED):
        rest = spelled(inquiry.question, inquiry.wanted - (inquiry.named & chain.covered))
        for name in _best_leads(inquiry, chain.sources[-1])[:_LEADS_PER_PASSAGE]:
            yield " ".join([name, *rest]), _TO_FOLLOW


def has_followed_enough(turns: Sequence[Turn]) -> bool:
    """There is always another name to follow, and each step away from the question finds less."""
    return sum(any(made.call.reason == _TO_FOLLOW for made in turn.exchanges) for turn in turns) >= _LEAD_HOPS


def new_searches(queries: Iterator[tuple[str, str]], made: Sequence[Exchange], tools: Builtins) -> list[Call]:
    """The first few that repeat neither an earlier search nor one another."""
    seen = {key_of(exchange.call, tools) for exchange in made}
    calls = []
    for query, reason in queries:
        for call in searches_for(query, reason, tools):
            if (key := key_of(call, tools)) not in seen and query.strip():
                seen.add(key)
                calls.append(call)
        if len(calls) >= _SEARCHES_PER_HOP:
            break
    return calls


def cross_reference(inquiry: Inquiry, tools: Builtins) -> Call | None:
    """A fetch of the clause that the question or the best quote points to, as in "subject to Section 4.3"."""
    if "fetch" not in tools or not inquiry.ranked:
        return None
    best = max(inquiry.ranked, key=lambda source: len(inquiry.held_by(source) & inquiry.named))
    # At the very start of a quote it is a heading.
    found = REFERENCE.search(inquiry.question) or REFERENCE.search(best.best_quote(inquiry.wanted), 1)
    if found is None:
        return None
    args = {"id": best.id, "reference": found.group()}
    return Call(tool=tools["fetch"], args=args, reason="To read the clause that is referred to.")


def names_a_clause(inquiry: Inquiry) -> bool:
    return bool(REFERENCE.search(inquiry.question))


def _has_own_passage(inquiry: Inquiry, name: str) -> bool:
    return any(source.subject == terms(name) for source in inquiry.sources.values())


def _best_leads(inquiry: Inquiry, source: Source) -> list[str]:
    """Those first that stand among the question's words, and that few other passages have."""
    text = source.passage.text
    weighed = [(text[a:b], inquiry.weight(terms(text[a:b]) & inquiry.wanted)) for a, b in sentences(text)]

    def promise(name: str) -> float:
        found = source.names[name]
        near = max((weight for sentence, weight in weighed if name in sentence), default=0)
        common = sum(found <= other.terms for other in inquiry.sources.values()) / len(inquiry.sources)
        is_whole, is_subject, is_asked = len(found) > 1, found == source.subject, bool(found & inquiry.wanted)
        return near + 0.1 * is_whole + 0.2 * is_subject - 0.1 * is_asked - 0.3 * common

    return sorted(inquiry.leads(source), key=promise, reverse=True)
