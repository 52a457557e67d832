"""The exit check: an answer keeps only citations that are real, and says what they do not bear out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from blastwall.documents.retrieval.claims import Claim, Mark, claims_in
from blastwall.documents.retrieval.evidence import Source
from blastwall.documents.retrieval.support import SUPPORTED, support
from blastwall.documents.retrieval.words import names, terms, words
from blastwall.planners.rules.unsure import quote as quoted
from blastwall_client.citations import Citation

_MOST_CLAIMS = 200
_FEWEST_TERMS = 3  # "Done." and "Here it is:" claim nothing.
_UNASKED_SUPPORT = 0.6  # To give a claim a citation that the model did not give.
_ABSTAINS = re.compile(
    r"\bI\b.{0,20}(?:\bnot?|n['\u2019]t|cannot|unable|nothing)\b|\bno (?:information|passage|record|mention)"
    r"|\b(?:documents?|passages?|records?|results?) (?:do|does|did) ?n[o'\u2019]t|^still open\b|^sorry\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ClaimProblem:
    code: str
    """not_retrieved, misquoted, unsupported, joined, uncited or unchecked."""
    message: str


@dataclass
class Checked:
    text: str = ""
    """The answer, with each mark replaced by the numbers of its citations."""
    citations: list[Citation] = field(default_factory=list)
    problems: list[ClaimProblem] = field(default_factory=list)


def check(answer: str, sources: Mapping[str, Source], computed: str = "") -> Checked:
    """A claim that cites nothing gets the passage that states it, if there is one.

    `sources` is what this run retrieved, and `computed` its counts and sums, which no passage holds.
    """
    checker = _Checker(sources, computed)
    claims = claims_in(answer, sources)
    pieces, position = [], 0
    for index, claim in enumerate(claims):
        numbers = checker.check(claim) if index < _MOST_CLAIMS else {}
        for mark in claim.marks:
            shown = "".join(f"[{number}]" for number in numbers.get(mark, []))
            pieces += [answer[position : mark.start], f" {shown}" if shown else ""]
            position = mark.end
    if len(claims) > _MOST_CLAIMS:
        checker.report("unchecked", f"Only the first {_MOST_CLAIMS} sentences were checked.")
    checker.result.text = "".join([*pieces, answer[position:]])
    return checker.result


def abstains(text: str) -> bool:
    """Whether it says that something was not found, which needs no citation."""
    return bool(_ABSTAINS.search(text))


class _Checker:
    def __init__(self, sources: Mapping[str, Source], computed: str) -> None:
        self._sources = sources
        self._computed = computed
        self.result = Checked()

    def report(self, code: str, message: str) -> None:
        self.result.problems.append(ClaimProblem(code, message))

    def check(self, claim: Claim) -> dict[Mark, list[int]]:
        """The numbers of each mark's citations."""
        if not claim.marks:
            self._attribute(claim.text)
            return {}
        cited = [
            (mark, *found)
            for mark in claim.marks
            for pointer in mark.pointers
            if (found := self._resolve(claim.text, pointer, mark.quote))
        ]
        if not cited:
            return {}
        sources = [source for _, source, _ in cited]
        titles = " ".join([self._computed, *(source.title for source in sources)])
        score = support(claim.text, " ".join(quote for _, _, quote in cited), titles)
        if self._joins(claim.text, sources):
            score = 0.0
        elif score < SUPPORTED and terms(claim.text):
            self.report("unsupported", f"{quoted(claim.text)} is not borne out by what it cites.")
        numbers: dict[Mark, list[int]] = {}
        for mark, source, quote in cited:
            self.result.citations.append(source.cite(quote, claim.text, score))
            numbers.setdefault(mark, []).append(len(self.result.citations))
        return numbers

    def _resolve(self, claim: str, pointer: str, quote: str | None) -> tuple[Source, str] | None:
        wanted = terms(claim)
        meant = [s for s in self._sources.values() if pointer in (s.id, s.passage.document)]
        if not meant:
            self.report("not_retrieved", f"{quoted(claim)} cites {quoted(pointer)}, which was not retrieved.")
            return None
        if quote is None:
            source = max(meant, key=lambda source: len(wanted & source.terms))
            return source, source.best_quote(wanted)
        for source in meant:
            if exact := _located(quote, source.passage.text):
                return source, exact
        self.report("misquoted", f"{quoted(claim)} quotes words that its passage does not hold.")
        return None

    def _attribute(self, claim: str) -> None:
        wanted = terms(claim)
        if not wanted or abstains(claim) or claim.endswith((":", "?")):
            return
        likely = sorted(self._sources.values(), key=lambda source: -len(wanted & source.terms))[:3]
        quotes = [(source, source.best_quote(wanted)) for source in likely]
        scored = [(support(claim, quote, source.title), source, quote) for source, quote in quotes]
        if likely and self._joins(claim, likely[:1]):
            return
        if scored and (best := max(scored, key=lambda entry: entry[0]))[0] >= _UNASKED_SUPPORT:
            self.result.citations.append(best[1].cite(best[2], claim, best[0]))
        elif len(wanted) >= _FEWEST_TERMS:
            self.report("uncited", f"{quoted(claim)} has no citation, and I found no passage that states it.")

    def _joins(self, claim: str, cited: Sequence[Source]) -> bool:
        """Reports a claim that takes a part from a second document, and does not say that it is another."""
        wanted = terms(claim)
        main = max(cited, key=lambda source: len(wanted & source.terms))
        lacking = wanted - self._terms_of(main) - terms(self._computed)
        facts = terms(" ".join([*names(claim), *(word for word in words(claim) if word[0].isdigit())]))
        lenders = [source for source in cited if lacking & source.terms]
        lenders = lenders or [s for s in self._sources.values() if lacking & facts & s.terms]
        if not lenders or any(self._tied(wanted, main, other) for other in lenders):
            return False
        pair = f"{main.passage.document} and {lenders[0].passage.document}"
        self.report("joined", f"{quoted(claim)} joins facts of two documents as one: {pair}.")
        return True

    def _tied(self, claimed: frozenset[str], one: Source, other: Source) -> bool:
        """Whether one document is about something that the other names, or the claim names them both."""
        if one.subject != other.subject and (self._names(one, other) or self._names(other, one)):
            return True
        own, others = (source.subject | terms(source.stem) for source in (one, other))
        return bool((own - others) & claimed and (others - own) & claimed)

    def _names(self, source: Source, other: Source) -> bool:
        passages = (s for s in self._sources.values() if s.document == source.document)
        return bool(other.subject) and any(other.subject in passage.name_terms for passage in passages)

    def _terms_of(self, source: Source) -> frozenset[str]:
        """Of all that was retrieved from its document."""
        return frozenset().union(*(s.terms for s in self._sources.values() if s.document == source.document))


def _located(quote: str, text: str) -> str | None:
    """The quote as the passage spells it. Case, spacing and punctuation may differ; words may not."""
    parts = re.findall(r"\w+", quote)
    found = re.search(r"\b" + r"\W+".join(parts) + r"\b", text, re.IGNORECASE) if parts else None
    return found.group() if found else None
