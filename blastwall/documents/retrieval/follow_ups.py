"""Questions that lean on the thread: "when does it expire?", "which of those are in Texas?"."""

import re
from collections.abc import Sequence

from blastwall.documents.retrieval.words import names, terms
from blastwall.domain.memory import Pin

_MOST_FOLLOW_UPS = 5

SEVERAL = re.compile(r"\b(?:of |among )?(?:them|they|those|these|their)\b", re.IGNORECASE)
_ONE = re.compile(r"\b(?:its|his|her|it|he|she|him|(?:that|this) (?:one|\w+(?=\W*$)))\b", re.IGNORECASE)
_EMPTY_IT = re.compile(r"\b(?:is it \w+ (?:to|that)|does it (?:take|cost) to)\b", re.IGNORECASE)
_OF_THOSE = re.compile(r"\b(?:of|among) (?:them|those|these)\b", re.IGNORECASE)
_THIS = re.compile(r"\b(?:this|that|it|these|they)\b", re.IGNORECASE)
_PLURAL = re.compile(r"\b(?:files|documents|attachments|uploads|both|each|all)\b", re.IGNORECASE)
_GIST = re.compile(
    r"\b(?:about|summar\w+|gist|overview|describe|explain|say|contain|cover|what(?:['\u2019]s| is| are))\b",
    re.IGNORECASE,
)
_UPLOADS = terms("file upload attach attachment pdf spreadsheet sheet workbook")
_FILES = _UPLOADS | terms("document doc")
_OF_A_GIST = terms("summary gist overview contain content cover brief briefly short sent")


def points_back(question: str) -> bool:
    """Whether a pronoun comes before any name in the question that it could stand for."""
    pronoun = SEVERAL.search(question) or _ONE.search(question)
    if pronoun is None or _EMPTY_IT.search(question):
        return False
    before = question[: pronoun.start()]
    return bool(_OF_THOSE.search(question)) or not (names(before) or len(before.split()) > 6)


def with_subject(question: str, subject: str) -> str:
    """The question with the subject in place of its pronoun, or else at its end."""
    pronoun = (_ONE.search(question) or SEVERAL.search(question)) if points_back(question) else None
    if pronoun is None:
        return f"{question.rstrip('?. ')} for {subject}?"
    owns = pronoun.group().lower() in ("its", "his", "her", "their")
    return question[: pronoun.start()] + subject + "'s" * owns + question[pronoun.end() :]


def narrowing(question: str, memory: Sequence[Pin]) -> list[str]:
    """The question that made a list, and the follow-ups that narrow it, oldest first.

    The list is asked for again rather than remembered, so that the reader's present rights hold.
    """
    earlier = next((pin.texts for pin in memory if pin.kind == "list" and pin.current), [])
    if not question:
        return list(earlier)
    narrows = points_back(question) and SEVERAL.search(question) and len(earlier) <= _MOST_FOLLOW_UPS
    return [*earlier, question] if narrows else [question]


def asks_for_gist(question: str, memory: Sequence[Pin]) -> bool:
    """As in "what is this file about?", which has no word to search for."""
    named = terms(" ".join(pin.value for pin in memory if pin.kind == "file" and _names(question, pin)))
    is_of_one = named or terms(question) & _FILES or _THIS.search(question)
    return bool(is_of_one and _GIST.search(question)) and terms(question) <= _FILES | _OF_A_GIST | named


def documents_meant(question: str, memory: Sequence[Pin]) -> list[Pin]:
    """Those whose gist is asked for: by name, or as what the thread last spoke of, or as its files."""
    files = [pin for pin in memory if pin.kind == "file"]
    current = [pin for pin in memory if pin.current and pin.document]
    if files and terms(question) & _UPLOADS:
        names = {pin.value for pin in files}
        current = [] if _PLURAL.search(question) else [pin for pin in current if pin.document in names]
    return [pin for pin in files if _names(question, pin)] or current or files


def is_plural(question: str) -> bool:
    return bool(SEVERAL.search(question) or _PLURAL.search(question))


def _names(question: str, file: Pin) -> bool:
    return file.value.casefold() in question.casefold()
