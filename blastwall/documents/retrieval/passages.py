"""Answering from passages with no model: the words that bear on the question, and what was not found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from blastwall.documents.retrieval.evidence import Source
from blastwall.documents.retrieval.hops import PASSAGES, names_a_clause
from blastwall.documents.retrieval.inquiry import Inquiry
from blastwall.documents.retrieval.router import kind_of_look_up
from blastwall.documents.retrieval.state import Label, SubQuestion
from blastwall.documents.retrieval.subjects import kinds_by_document
from blastwall.documents.retrieval.words import terms
from blastwall.documents.table_text import TableText
from blastwall.domain.values import shorten
from blastwall.planners.rules.unsure import quote
from blastwall_client.citations import Citation

_MOST_FOR_ONE_HOP = 3
_NEARLY_AS_GOOD = 0.75
_MOST_WORDS_FOR_ONE_HOP = 5
_HALF = 0.5
_SHOWN_CHARS = 700


@dataclass(frozen=True)
class Found:
    text: str
    citations: Sequence[Citation] = field(default=())


def ledger_of(inquiry: Inquiry, *, is_multi_hop: bool) -> list[SubQuestion]:
    """The question, and for several hops each of its names. None is worded from a passage."""
    answered = not why_not(inquiry, is_multi_hop=is_multi_hop) and not inquiry.missed
    ids = [source.id for source in inquiry.chains[0].sources] if answered else []
    parts = [
        SubQuestion(question=f"What is said of {name}?", cited=[holder.id] if holder else [])
        for name in inquiry.constraints
        if (holder := inquiry.holder(name)) is None or is_multi_hop
    ]
    return [SubQuestion(question=inquiry.question, cited=ids), *parts]


def why_not(inquiry: Inquiry, *, is_multi_hop: bool) -> str | None:
    """Why the passages are no answer. A search returns its nearest ones however far off they are."""
    if not inquiry.sources:
        return "The search found no passage."
    if (missed := inquiry.missed) and not inquiry.has_a_start(is_multi_hop=is_multi_hop):
        return f"No passage that I found mentions {_listed(missed)}."
    if _is_about_it(inquiry):
        return None
    lacking = inquiry.unmentioned
    return f"No passage that I found mentions {_listed(lacking)}." if lacking else "No passage is about it."


def _is_about_it(inquiry: Inquiry) -> bool:
    """The question's words must come together: a large collection has each of them somewhere."""
    asked = inquiry.wanted - inquiry.named - inquiry.kind
    if not asked and not inquiry.named:
        asked = inquiry.wanted
    if kind_of_look_up(inquiry.question)[0] is Label.MULTI_HOP or len(asked) > _MOST_WORDS_FOR_ONE_HOP:
        found = asked & inquiry.chains[0].covered
        return bool(found or len(asked) < 2) if inquiry.named else len(found) >= _HALF * len(asked)
    if inquiry.named:
        found = frozenset().union(*map(inquiry.held_by, inquiry.around_the_names))
        numbers = {term for term in inquiry.named if term[0].isdigit()}
        # One word may well have a synonym, but which of a document's passages has it would be a guess.
        around = {source.id: source.document for source in inquiry.around_the_names}
        may_be_synonym = len(asked) == 1 and len(set(around.values())) == len(around)
        may_be_synonym = may_be_synonym and not kinds_by_document(inquiry.around_the_names)
        return numbers <= found and (not asked or may_be_synonym or bool(asked & found))
    found = max((asked & inquiry.held_by(source) for source in inquiry.ranked), key=len)
    may_be_synonyms = asked - found <= terms(" ".join(inquiry.unmentioned))
    return len(found) > _HALF * len(asked) or (len(found) == _HALF * len(asked) and may_be_synonyms)


def answer_from(inquiry: Inquiry, referred: Sequence[Source], *, is_multi_hop: bool, first: int = 1) -> Found:
    """`referred` are the clauses that the best passage points to, and `first` the first citation's number."""
    if referred and names_a_clause(inquiry):
        citations = [source.cite(source.passage.text) for source in referred[:_MOST_FOR_ONE_HOP]]
        return Found("\n".join(_quoted(citations, first)), citations)
    if why := why_not(inquiry, is_multi_hop=is_multi_hop):
        return Found(f"I could not find an answer. {why}")
    if inquiry.is_settled and not is_multi_hop:
        quoted = _best_alone(inquiry)
        others = [s for s in inquiry.ranked if s not in quoted and _bears_on(inquiry, s, quoted)]
    else:
        quoted = _telling(inquiry)
        others = [s for s in inquiry.ranked if s not in quoted and (is_multi_hop or inquiry.held_by(s))]
    sources = {source.id: source for source in [*quoted, *referred[:1], *others][:PASSAGES]}
    citations = [
        source.cite(source.best_quote(_sought(inquiry, source, quoted))) for source in sources.values()
    ]
    shown = len(quoted) + len(referred[:1])
    lines = _quoted(citations[:shown], first)
    if more := [
        f"{_place(cited)} [{number}]" for number, cited in enumerate(citations[shown:], first + shown)
    ]:
        lines.append(f"These may bear on it too: {'; '.join(more)}.")
    if lacking := inquiry.unmentioned:
        place = len(lines) if inquiry.is_settled else 0  # A doubtful answer begins with the doubt.
        lines.insert(place, f"No passage that I found mentions {_listed(lacking)}.")
    return Found("\n".join(lines), citations)


def _best_alone(inquiry: Inquiry) -> list[Source]:
    """Passages that each have the question's names, so that none about another thing is mixed in."""
    alone = [chain for chain in inquiry.chains if len(chain.sources) == 1 and inquiry.named <= chain.covered]
    alone.sort(key=lambda chain: not inquiry.settles(chain.covered))
    least = _NEARLY_AS_GOOD * inquiry.weight(alone[0].covered)
    return [chain.sources[0] for chain in alone if inquiry.weight(chain.covered) >= least][:_MOST_FOR_ONE_HOP]


def _telling(inquiry: Inquiry) -> list[Source]:
    """Those of the best chain that a name ties to the question or to one another."""
    chain, covered = inquiry.chains[0].sources, frozenset[str]()
    telling: list[Source] = []

    def standing(source: Source) -> tuple[int, float]:
        return len(inquiry.held_by(source) & inquiry.named), inquiry.weight(inquiry.held_by(source))

    for source in sorted(chain, key=standing, reverse=True):
        is_led_to = any(source.subject in other.name_terms - {other.subject} for other in chain)
        is_tied = not telling or any(source.name_terms & other.name_terms for other in telling)
        brings = inquiry.held_by(source) - covered
        if (brings and is_tied) or brings & inquiry.named or inquiry.is_asked_for(source) or is_led_to:
            telling.append(source)
            covered |= inquiry.held_by(source)
    return telling or [chain[0]]


def _bears_on(inquiry: Inquiry, source: Source, quoted: Sequence[Source]) -> bool:
    """Whether the question or a quoted passage names what it is about, or it names what they are about."""
    return inquiry.is_asked_for(source) or any(
        one.subject and one.subject != other.subject and one.subject <= other.terms
        for best in quoted
        for one, other in ((source, best), (best, source))
    )


def _sought(inquiry: Inquiry, source: Source, chain: Sequence[Source]) -> frozenset[str]:
    """What a quote should show: the question's words, and the names that lead to the other passages."""
    onward = frozenset().union(*(other.subject for other in chain if other.subject <= source.terms))
    return (inquiry.wanted - inquiry.kind or inquiry.wanted) | onward


def _quoted(citations: Sequence[Citation], first: int) -> list[str]:
    return [
        f"“{_shown(citation.quote)}” ({_place(citation)}) [{number}]"
        for number, citation in enumerate(citations, first)
    ]


def _shown(quote: str) -> str:
    """A table keeps its lines, and its rows are never cut."""
    return quote if TableText.parse(quote) else shorten(" ".join(quote.split()), _SHOWN_CHARS)


def _place(citation: Citation) -> str:
    section = f", section {citation.section}" if citation.section else ""
    page = f", page {citation.page}" if citation.page else ""
    return " ".join(f"{citation.document}{section}{page}".split())


def _listed(texts: Sequence[str]) -> str:
    return " or ".join(map(quote, texts[:8]))
