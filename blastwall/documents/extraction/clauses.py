"""The sentences in which an English contract speaks of its own term."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import regex

from blastwall.documents.extraction.cues import SENTENCE_END, literal

_CLAUSE_CHARS = 600
_BEFORE_CHARS = 300
_MOST_SUBJECTS = 2_000
_KINDS = "licen[cs]e|amendment|addendum|order|subscription|policy|memorandum|work|(?-i:[A-Z]{3})"

# "It lasts a year" goes on from the sentence before.
_STOP = regex.compile(
    rf"(?!\. It )(?:{SENTENCE_END}|(?<=\b(?:Date|Term|Year))\. |\. (?=\d+\. |\(\w{{1,3}}\) ))"
)
_OPENS_SENTENCE = regex.compile(r"Th(?:e|is) ")
_NOT_SUBJECT = regex.compile(
    r"(?ir)\b(?:of|under|to|in|into|during|by|with|for|from|throughout|within|after|before|beyond|on|upon"
    r"|as|if|when|while|renewal|extended|extension|additional|successive|subsequent"
    r"|terminates?|renews?|extends?|an?|each|any|such|(?<!agreed? )that) (?:the )?\W?$"
)
_CONDITION = regex.compile(
    r"(?i)\b(?:if|in the event|in case|should|provided,? (?:however|that)|thereafter"
    r"|(?:after|upon|following|at) (?:the )?(?:initial|expir|end of|termination)\w*)\b"
)
_IN_A_NAME = regex.compile(r"(?r)\p{L} $")
_VERB = regex.compile(
    r"(?i),| \(| -| (?:shall|will|is|means?|commences|begins|starts|ends|expires|runs|lasts|continues)\b"
)
_LABEL = regex.compile(r" ?[:|]")
_HEADING = regex.compile(
    r"(?<=^|[\d.)] )(?:Term|TERM|Duration|DURATION)(?i: (?:of|and|&)(?: \w+){1,3}?)?(?:[.:]| -+)? "
    r"(?:\d[\d.]* |\(\w\) )?(?P<subject>Th(?:e|is) (?P<term>(?:initial )?term of )?"
    r"|(?P<term>)(?=[\w-]+(?: \(\d+\))? (?:year|month)))"
)
_DEFINED = regex.compile(r"(?i)\((?:the )?[\"“](?:initial )?term[\"”]\)")
_ASIDE = regex.compile(
    r"(?i)\b(?:unless|subject to|except|if not (?:sooner|earlier|terminated))\b(?:(?!\b(?:until"
    r"|(?:shall|will) (?:continu|remain|expir|end|termin|commenc|begin)"
    r"|for an? (?:initial )?(?:period|term)))"
    r"[^,;)])*|\bwithout (?:further )?notice"
    r"|\((?:the |hereinafter |collectively|[\"“])[^()]*\)|-{3,}"
)
_OTHER_MATTER = regex.compile(
    r"(?i)\b(?:renew\w*|(?<!hereby |is )extended|extension|successive|additional|further|if|in the event"
    r"|may(?!,? \d)|notice|surviv\w+|right to|within"
    r"|(?<!as )provided|not|supersed\w+|replac\w+|pay\w*|amended)\b"
    r"|;(?! and)"
)


class Clause(NamedTuple):
    start: int
    """Where its subject begins."""
    at: int
    """Where its subject ends, and `words` begin."""
    words: str
    """The rest of the sentence, as far as it is about the term. Asides are spaces, so offsets hold."""
    is_of_term: bool
    """The subject is the term, and not the document."""
    is_explicit: bool
    """Not known only by a heading, a label or a name in brackets, which may be a schedule's."""

    @property
    def end(self) -> int:
        return self.at + len(self.words.rstrip(" ,(."))

    def before(self, position: int) -> str:
        return " ".join(self.words[: position - self.at].replace(",", " ").split()) + " "


def term_clauses(text: str, names: tuple[str, ...]) -> Iterator[Clause]:
    """The text has single spaces. `names` are further words that the document may call itself by."""
    for subject in islice(_subjects(names).finditer(text), _MOST_SUBJECTS):
        is_label = bool(subject["term"] and _LABEL.match(text, subject.end()))
        if _is_subject(text, subject, is_label):
            yield _clause(text, *subject.span(), bool(subject["term"]), not is_label)
    for heading in islice(_HEADING.finditer(text), _MOST_SUBJECTS):
        yield _clause(text, *heading.span("subject"), heading["term"] is not None, False)
    for name in islice(_DEFINED.finditer(text), _MOST_SUBJECTS):
        start = _sentence_start(text, name.start())
        yield _clause(text, start, start, False, False)


@lru_cache(maxsize=64)
def _subjects(names: tuple[str, ...]) -> regex.Pattern[str]:
    own = "|".join(["agreement|contract|lease", *map(literal, names)])
    document = rf"(?:this (?:[\w&-]+ ){{0,4}}?(?:{own}|{_KINDS})|the (?:{own}))\b"
    term = (
        rf"(?:term|period) of (?:the )?validity|(?:initial|{own}) period|period(?= of this (?:{own}))"
        rf"|(?:(?:initial|original|primary|minimum|subscription|{own}) )?(?:term|duration)"
    )
    whose = (
        rf"(?: \([^()]{{0,80}}\))? (?:of {document}|hereof|of this \w+"
        r"|(?<=initial term )of the(?: \w+){1,3}?(?=,| shall| will| is))"
    )
    return regex.compile(rf"(?i)\b(?:(?:the [\"“]?)?(?P<term>{term})\b[\"”]?(?P<whose>{whose})?|{document})")


def _is_subject(text: str, subject: regex.Match[str], is_label: bool) -> bool:
    start = max(subject.start() - _BEFORE_CHARS, 0)
    if subject["term"] and not subject["whose"]:
        # Not "Renewal Term", "the term of the loan" or "the term 'Product'".
        is_bare = " " not in subject[0] and _IN_A_NAME.search(text, start, subject.start())
        if is_label:
            return not _OTHER_MATTER.search(" ".join(text[start : subject.start()].split()[-1:]))
        if is_bare or not _VERB.match(text, subject.end()):
            return False
    if _OPENS_SENTENCE.match(subject[0]):
        return True
    before = text[_sentence_start(text, subject.start()) : subject.start()]
    return not (_NOT_SUBJECT.search(before) or _CONDITION.search(_ASIDE.sub("", before)))


def _sentence_start(text: str, position: int) -> int:
    start = max(position - _BEFORE_CHARS, 0)
    return max((stop.end() - 1 for stop in _STOP.finditer(text, start, position + 1)), default=start)


def _clause(text: str, start: int, at: int, is_of_term: bool, is_explicit: bool) -> Clause:
    stop = _STOP.search(text, at, at + _CLAUSE_CHARS)
    words = text[at : stop.start() if stop else at + _CLAUSE_CHARS]
    words = _ASIDE.sub(lambda aside: " " * len(aside[0]), words)
    other = _OTHER_MATTER.search(words)
    return Clause(start, at, words[: other.start()] if other else words, is_of_term, is_explicit)
