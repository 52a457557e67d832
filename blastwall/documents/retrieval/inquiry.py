"""One question, and how far the passages found so far go towards it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from blastwall.documents.retrieval.evidence import Source, sources_in
from blastwall.documents.retrieval.words import held, names, spelled, terms
from blastwall.domain.planning import Exchange

REFERENCE = re.compile(r"\b(?:section|clause|article|paragraph) \d+(?:\.\d+)*", re.IGNORECASE)
_CONSTRAINT = re.compile(r"\b\d[\d,.]*\d{2}\b")  # A year or an amount. Small numbers are often spelt out.
_KIND_ASKED = re.compile(
    r"\b(?:what|which) (?:(?:is|was) the name of the )?([a-z]+) "
    r"(?:is|are|was|were|do|does|did|where|that|\w+ed)\b",
    re.IGNORECASE,
)
_KINDS_OF_TEXT = terms("policy guideline procedure document contract agreement information detail")
_BARE_OBJECT = re.compile(r"\b(?:of|with|in|from|by) (\w+)")
_MOST_OF_A_NAME = 0.7
_ENOUGH = 0.75
_LONGEST_CHAIN = 4
_BEAM = 6
_POOL = 50

# What a passage adds to a chain, beside the share of the question's terms that it brings. These were
# chosen on every other question of benchmarks/multihop.py.
_FIRST_FOR_THE_QUESTION = 0.25
_FIRST_FOR_A_LEAD = 0.15
_NAMED = 0.35
"""The question, or an earlier passage, names what it is about."""
_SHARES_A_NAME = 0.25
_UNLINKED = -0.1
_COST = 0.08
_TEMPERATURE = 0.1


@dataclass(frozen=True)
class Chain:
    """Passages of which each leads to the next by a name, or which the question names."""

    sources: tuple[Source, ...]
    covered: frozenset[str]
    score: float


class Inquiry:
    def __init__(self, question: str, searches: Sequence[Exchange]) -> None:
        self.question = question
        self.wanted = terms(question)
        self.sources: dict[str, Source] = {}
        self._standing: dict[str, float] = {}
        for search in searches:
            is_own = search.call.args.get("query") == question
            for rank, source in enumerate(sources_in(search.outcome.result)):
                self.sources.setdefault(source.id, source)
                standing = (_FIRST_FOR_THE_QUESTION if is_own else _FIRST_FOR_A_LEAD) / (1 + rank / 2)
                self._standing[source.id] = max(self._standing.get(source.id, 0), standing)
        known = frozenset().union(*(source.terms for source in self.sources.values()))
        # A word that some passage has is no typo for another.
        self._held = {
            source.id: (self.wanted & source.terms) | held(self.wanted - known, source.terms)
            for source in self.sources.values()
        }
        counts = Counter(term for found in self._held.values() for term in found)
        weights = {term: math.log(1 + (len(self.sources) + 1) / (counts[term] + 1)) for term in self.wanted}
        self._links: dict[tuple[str, str], float] = {}
        total = math.fsum(weights.values())
        self._weights = {term: weight / total for term, weight in weights.items()}

    @cached_property
    def constraints(self) -> list[str]:
        """The question's names and numbers."""
        question = REFERENCE.sub("it", self.question)
        first, _, rest = question.partition(" ")
        is_title_case = not any(word.islower() for word in rest.split()) and len(rest.split()) > 3
        # A capital at the start of a sentence makes no name.
        named = [] if is_title_case else [name for name in names(question) if name != first.rstrip(",:")]
        if (
            self.question.islower()
        ):  # With no capitals to go by, a name is a word that stands where one would.
            named = [word for word in _BARE_OBJECT.findall(self.question) if word in self.unmentioned]
        return list(dict.fromkeys([*named, *_CONSTRAINT.findall(question)]))

    @cached_property
    def named(self) -> frozenset[str]:
        """The terms of the constraints."""
        return terms(" ".join(self.constraints))

    @cached_property
    def kind(self) -> frozenset[str]:
        """The answer to "which city" need not say "city", nor a refund policy "policy"."""
        return (terms(" ".join(_KIND_ASKED.findall(self.question)[:1])) | _KINDS_OF_TEXT) - self.named

    def holder(self, constraint: str) -> Source | None:
        """The best passage that mentions it."""
        return next((source for source in self.ranked if self.mentions(source, terms(constraint))), None)

    @property
    def missed(self) -> list[str]:
        return [constraint for constraint in self.constraints if self.holder(constraint) is None]

    @property
    def unmentioned(self) -> list[str]:
        """The question's words that no passage has."""
        return spelled(self.question, self.wanted.difference(*self._held.values()))

    @property
    def is_settled(self) -> bool:
        return any(map(self.settles, self._held.values()))

    def has_a_start(self, *, is_multi_hop: bool) -> bool:
        """Whether further hops could lead from these passages to an answer."""
        if self.constraints:
            return not self.missed or (is_multi_hop and self.missed != self.constraints)
        return bool(self.sources) and 2 * len(self.chains[0].covered) >= len(self.wanted)

    def settles(self, found: frozenset[str]) -> bool:
        """Whether one passage's terms have every name and number of the question, and most other words."""
        asked = self.wanted - self.kind or self.wanted
        return self.named <= found and len(found & asked) >= _ENOUGH * len(asked)

    def held_by(self, source: Source) -> frozenset[str]:
        return self._held[source.id]

    def weight(self, found: frozenset[str]) -> float:
        """From 0 to 1. A term that few of the passages have counts for more."""
        return math.fsum(self._weights[term] for term in found)

    @cached_property
    def chains(self) -> list[Chain]:
        """The best first."""
        pool = sorted(self.sources.values(), key=lambda source: -self._standing[source.id])[:_POOL]
        found: dict[frozenset[str], Chain] = {}
        beam = [Chain((), frozenset(), 0)]
        for _ in range(_LONGEST_CHAIN):
            longer = (self._extended(chain, source) for chain in beam for source in pool)
            level: dict[frozenset[str], Chain] = {}
            for chain in sorted(filter(None, longer), key=lambda chain: -chain.score):
                level.setdefault(frozenset(source.id for source in chain.sources), chain)
            found |= level
            beam = list(level.values())[:_BEAM]
        return sorted(found.values(), key=lambda chain: -chain.score)

    @cached_property
    def ranked(self) -> list[Source]:
        """The best chain, and then each passage by how many good chains it is part of."""
        votes = dict.fromkeys(self.sources, 0.0)
        for chain in self.chains:
            vote = math.exp(chain.score / _TEMPERATURE)
            for source in chain.sources:
                votes[source.id] += vote
        best = [source.id for chain in self.chains[:1] for source in chain.sources]
        return [
            self.sources[key] for key in dict.fromkeys([*best, *sorted(votes, key=lambda key: -votes[key])])
        ]

    @cached_property
    def around_the_names(self) -> list[Source]:
        """The passages that mention one of the question's names, and those about something that they name."""
        wanted = [terms(name) for name in self.constraints if not name[0].isdigit()] or [self.named]
        holders = [s for s in self.sources.values() if any(self.mentions(s, name) for name in wanted)]
        named = frozenset().union(*(holder.name_terms for holder in holders))
        return [*holders, *(source for source in self.sources.values() if source.subject in named)]

    def leads(self, source: Source) -> dict[str, frozenset[str]]:
        """The names in a passage that the question lacks, with their terms."""
        return {name: found for name, found in source.names.items() if not found <= self.wanted}

    def is_asked_for(self, source: Source) -> bool:
        """Whether the question names what the passage is about."""
        return bool(source.subject) and source.subject <= self._held[source.id]

    @cached_property
    def _namings(self) -> Counter[frozenset[str]]:
        return Counter(name for source in self.sources.values() for name in source.name_terms)

    def mentions(self, source: Source, name: frozenset[str]) -> bool:
        return len(name & self._held[source.id]) >= _MOST_OF_A_NAME * len(name)

    def _extended(self, chain: Chain, source: Source) -> Chain | None:
        link = _UNLINKED if chain.sources else 0
        for earlier in chain.sources:
            if earlier is source:
                return None
            if (pair := (earlier.id, source.id)) not in self._links:
                self._links[pair] = self._link(earlier, source)
            link = max(link, self._links[pair])
        if self.is_asked_for(source) and not source.subject <= chain.covered:
            link = _NAMED
        own = self._held[source.id]
        gain = self.weight(own - chain.covered) + self._standing[source.id] + link - _COST
        return Chain((*chain.sources, source), chain.covered | own, chain.score + gain)

    def _link(self, one: Source, other: Source) -> float:
        if one.subject == other.subject:
            return _UNLINKED
        if other.subject - self.wanted and other.subject in one.name_terms:
            return _NAMED
        shared = [
            self._namings[name] for name in one.name_terms & other.name_terms if not name <= self.wanted
        ]
        # A name that many of the passages have ties no two of them closely.
        return _SHARES_A_NAME / math.sqrt(min(shared) - 1) if shared else _UNLINKED
