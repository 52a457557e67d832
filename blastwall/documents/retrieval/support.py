"""How far a quote has a claim's words. That finds the quote for a claim, and verifies nothing."""

import re

from blastwall.documents.retrieval.figures import lacking
from blastwall.documents.retrieval.words import terms, words

_NEGATION = re.compile(r"\b(?:not|no|never|neither|nor|cannot|without|none)\b|n['\u2019]t\b", re.IGNORECASE)
_RISING = terms("increase raise higher greater elevated enhance promote improve")
_FALLING = terms("decrease reduce lower fewer less diminish inhibit suppress impair")
_CONFLICT = 0.3
"""What is left of a score after each conflict."""


def overlap(claim: str, quote: str, source: str = "") -> float:
    """From 0 to 1: the share of the claim's terms that the quote has, cut for each conflict.

    `source` is the document's title, which a quote need not repeat.
    """
    claimed, quoted = terms(claim), terms(quote)
    if not claimed & quoted:
        return 0.0
    faults = conflicts(claim, quote) + bool(lacking(claim, f"{quote}\n{source}"))
    return len(claimed & (quoted | terms(source))) / len(claimed) * _CONFLICT**faults


def conflicts(claim: str, quote: str) -> int:
    """One if only one of them is negated, and one if they point in opposite directions."""
    is_negated = bool(_NEGATION.search(claim)) != _denies(quote, terms(claim))
    return is_negated + ({_direction(terms(claim)), _direction(terms(quote))} == {1, -1})


def _denies(quote: str, claimed: frozenset[str]) -> bool:
    """Whether a negation stands just before a word of the claim. One elsewhere is about something else."""
    following = (words(quote[found.end() : found.end() + 60])[:3] for found in _NEGATION.finditer(quote))
    return any(terms(" ".join(after)) & claimed for after in following)


def _direction(found: frozenset[str]) -> int:
    return bool(found & _RISING) - bool(found & _FALLING)
