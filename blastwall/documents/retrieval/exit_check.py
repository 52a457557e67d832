"""The exit check: an answer keeps only citations that are real, and says what they do not bear out."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from blastwall.documents.retrieval import statements
from blastwall.documents.retrieval.claims import Claim, Mark, claims_in
from blastwall.documents.retrieval.evidence import Source
from blastwall.documents.retrieval.figures import lacking
from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.statements import Evidence
from blastwall.documents.retrieval.support import overlap
from blastwall.documents.retrieval.words import names, terms, words
from blastwall.planners.rules.unsure import quote as quoted
from blastwall_client.citations import Citation, ClaimVerdict
from blastwall_client.errors import BlastwallError

JUDGE_SECONDS = 30.0
_MOST_CLAIMS = 200
_FEWEST_TERMS = 3  # "Done." and "Here it is:" claim nothing.
_CLAIM_CHARS = 1_000  # A classifier would not read a longer one to its end.
_UNASKED_OVERLAP = 0.6  # To give a claim a citation that the model did not give.
_LEAST_OVERLAP = 0.35  # With less, a claim that no model has judged is reported as a fault.
_FAULTS = {
    ClaimVerdict.UNSUPPORTED: "was not found to follow from what it cites",
    ClaimVerdict.CONTRADICTED: "was judged to contradict what it cites",
}
_ABSTAINS = re.compile(
    r"\bI\b.{0,20}(?:\bnot?|n['\u2019]t|cannot|unable|nothing)\b|\bno (?:information|passage|record|mention)"
    r"|\b(?:documents?|passages?|records?|results?) (?:do|does|did) ?n[o'\u2019]t|^still open\b|^sorry\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ClaimProblem:
    code: str
    """not_retrieved, misquoted, wrong_figure, unsupported, contradicted, joined, uncited or unchecked."""
    message: str


@dataclass
class Checked:
    text: str = ""
    """The answer, with each mark replaced by the numbers of its citations."""
    citations: list[Citation] = field(default_factory=list)
    problems: list[ClaimProblem] = field(default_factory=list)

    @property
    def faults(self) -> list[ClaimProblem]:
        """The problems that are the answer's own, and no limit of the check."""
        return [problem for problem in self.problems if problem.code != "unchecked"]


@dataclass
class _Cited:
    """A claim with its passages, on its way to a verdict."""

    claim: str
    evidence: Sequence[Evidence]
    verdict: ClaimVerdict | None = None

    @property
    def text(self) -> str:
        return statements.plain(self.claim)


async def check(answer: str, sources: Mapping[str, Source], judge: Judge, computed: str = "") -> Checked:
    """A claim that cites nothing gets the passage that states it, if there is one.

    `sources` is what this run retrieved, and `computed` what its queries and other tools gave.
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
    await checker.conclude(judge)
    checker.result.text = "".join([*pieces, answer[position:]])
    return checker.result


def abstains(text: str) -> bool:
    """Whether it says that something was not found, which needs no citation."""
    return bool(_ABSTAINS.search(text))


class _Checker:
    def __init__(self, sources: Mapping[str, Source], computed: str) -> None:
        self._sources = sources
        self._computed = computed
        self._cited: list[_Cited] = []
        self._uncited: list[str] = []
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
        numbers: dict[Mark, list[int]] = {}
        before = sum(len(each.evidence) for each in self._cited)
        for number, (mark, _, _) in enumerate(cited, before + 1):
            numbers.setdefault(mark, []).append(number)
        self._examine(claim.text, [(source, quote) for _, source, quote in cited])
        return numbers

    async def conclude(self, judge: Judge) -> None:
        """Has the claims judged that code could not settle, and gives each citation its verdict."""
        cause = await self._judge([each for each in self._cited if each.verdict is None], judge)
        unjudged = [each for each in self._cited if each.verdict is None]
        for each in unjudged:
            quotes = " ".join(evidence.near for evidence in each.evidence)
            titles = "\n".join([self._computed, statements.labels_of(each.evidence)])
            each.verdict = ClaimVerdict.UNCHECKED
            if overlap(each.text, quotes, titles) < _LEAST_OVERLAP:
                each.verdict = ClaimVerdict.UNSUPPORTED
                self.report("unsupported", f"{quoted(each.claim)} does not match the words of what it cites.")
        for claim in self._uncited:  # Last, so that they crowd no failed claim out of a short list.
            self._report_uncited(claim)
        for each in self._cited:
            self.result.citations += [e.source.cite(e.quote, each.claim, each.verdict) for e in each.evidence]
        if count := sum(each.verdict is ClaimVerdict.UNCHECKED for each in unjudged):
            what = (
                "1 statement shares words with its source"
                if count == 1
                else f"{count} statements share words with their sources"
            )
            message = f"{what}, but the meaning was not checked: {cause}."
            self.result.problems.insert(0, ClaimProblem("unchecked", message))

    async def _judge(self, open_: list[_Cited], judge: Judge) -> str | None:
        """Why some have no verdict, if so."""
        if not open_:
            return None
        waiting = iter(open_)
        try:
            async with asyncio.timeout(JUDGE_SECONDS):
                async for verdict in judge.verdicts(
                    [statements.statement_of(c.text, c.evidence) for c in open_]
                ):
                    self._settle(next(waiting), verdict)
        except TimeoutError:
            return f"the model that judges it was not ready, or not done, within {JUDGE_SECONDS:g} s"
        except BlastwallError as error:
            return error.message
        return None

    def _examine(self, claim: str, cited: Sequence[tuple[Source, str]]) -> None:
        """Settles what needs no model."""
        text = statements.plain(claim)
        evidence = [statements.evidence_of(text, source, quote, len(cited)) for source, quote in cited]
        self._cited.append(each := _Cited(claim, evidence))
        if statements.is_verbatim(text, evidence):
            each.verdict = ClaimVerdict.QUOTED
        elif self._joins(claim, [source for source, _ in cited]):
            each.verdict = ClaimVerdict.UNSUPPORTED
        elif fault := statements.wrong_figure(text, evidence, self._computed):
            each.verdict = ClaimVerdict.UNSUPPORTED
            self.report("wrong_figure", f"{quoted(claim)} {fault}.")
        elif not terms(text):  # "Yes." means nothing without its question.
            each.verdict = ClaimVerdict.UNCHECKED
        elif len(text) > _CLAIM_CHARS:
            each.verdict = ClaimVerdict.UNCHECKED
            self.report("unchecked", f"{quoted(claim)} is too long to check.")
        elif lacking(text, statements.all_of(evidence)):
            each.verdict = ClaimVerdict.UNCHECKED
            self.report(
                "unchecked",
                f"{quoted(claim)} has a figure from a query or a tool, so its meaning was not checked.",
            )

    def _settle(self, cited: _Cited, verdict: ClaimVerdict) -> None:
        cited.verdict = verdict
        if verdict in _FAULTS:
            self.report(verdict.value, f"{quoted(cited.claim)} {_FAULTS[verdict]}.")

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
        scored = [
            (overlap(statements.plain(claim), quote, source.title), source, quote) for source, quote in quotes
        ]
        if likely and self._joins(claim, likely[:1]):
            return
        if scored and (best := max(scored, key=lambda entry: entry[0]))[0] >= _UNASKED_OVERLAP:
            self._examine(claim, [(best[1], best[2])])
        elif likely and statements.evidence_of(statements.plain(claim), *quotes[0]).fault:
            self._examine(claim, quotes[:1])
        elif len(wanted) >= _FEWEST_TERMS:
            self._uncited.append(claim)

    def _report_uncited(self, claim: str) -> None:
        said = f"{quoted(claim)} has no citation, and I found no passage that states it."
        if self._computed:  # Neither a count nor another tool's result can be cited, so this is no fault.
            self.report("unchecked", f"{said} It may rest on a query or a tool.")
        else:
            self.report("uncited", said)

    def _joins(self, claim: str, cited: Sequence[Source]) -> bool:
        """Reports a claim that takes a part from a second document, and does not say that it is another."""
        wanted = terms(claim)
        main = max(cited, key=lambda source: len(wanted & source.terms))
        missing = wanted - self._terms_of(main) - terms(self._computed)
        facts = terms(" ".join([*names(claim), *(word for word in words(claim) if word[0].isdigit())]))
        lenders = [source for source in cited if missing & source.terms]
        lenders = lenders or [s for s in self._sources.values() if missing & facts & s.terms]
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
