"""English text as sentences, terms and names, for comparing a question with what was retrieved."""

import re
from collections.abc import Set
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer
from rapidfuzz import process
from rapidfuzz.distance import OSA

from blastwall.domain.letters import fold
from blastwall.planners.rules.tokens import word_set

ASKING = word_set("who whom whose what which why how where when")
AUXILIARIES = word_set("is are was were do does did has have had can could will would should shall may must")
_FUNCTION_WORDS = (
    ASKING
    | AUXILIARIES
    | word_set(
        "a an the and or but if of in on at to for from by with without into onto about as than then so "
        "be been being am it its this that these those there here he she him his her hers they them their "
        "i me my we us our you your s t not no nor also both either each any all some such other another "
        "many much more most very just only own same during while after before between within per via "
        "please tell show give list find look search know say says said according get got name named called "
        "up out over under like kind type however although though since because "
        "explain mention mentions describe summarise summarize compare"
    )
)
_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+")
_NAME_WORD = re.compile(r"[^\W_]+(?:['\u2019&-][^\W_]+)*")
_POSSESSIVE = re.compile(r"['\u2019]s$")
_IN_A_NAME = word_set("of the de la le del da di du van von der")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")
# Not after an initial or an abbreviation, and not at the line breaks that a PDF puts inside a sentence.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Zc])(?<!\b(?:Mr|Ms|Dr|St|No|Co|vs|Jr))(?<!\b(?:Mrs|Inc|Ltd|e\.g|i\.e))(?<!\bCorp)"
    r"[.!?][\"')\u201d]?(?=\s+[^\sa-z])|\n(?=[ \t\r]*(?:\n|[-*•] ))"
)
_SHORTEST_WITH_A_TYPO = 5
_SHORTEST_WITH_TWO = 10
_REMEMBERED = 4_096  # Each turn reads the run's passages anew.

_stem = lru_cache(maxsize=50_000)(SnowballStemmer("english").stem_word)


def words(text: str) -> list[str]:
    """Without case and accents."""
    return _WORD.findall(_THOUSANDS.sub("", fold(text)))


@lru_cache(maxsize=_REMEMBERED)
def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return frozenset(_stem(word) for word in words(text) if word not in _FUNCTION_WORDS)


def spelled(text: str, wanted: Set[str]) -> list[str]:
    """The words of `text` that have these terms, once each and as it spells them."""
    return list(dict.fromkeys(word for word in _WORD.findall(text) if terms(word) & wanted))


def held(wanted: Set[str], found: Set[str]) -> frozenset[str]:
    """The wanted terms that were found, forgiving a typo in a long word but never in a number."""
    return frozenset(term for term in wanted if term in found or _near(term, found))


def sentences(text: str) -> list[tuple[int, int]]:
    """Where each begins and ends, without the space around it."""
    spans, start = [], 0
    for end in [*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]:
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
        start = end
    return spans


@lru_cache(maxsize=_REMEMBERED)
def names(text: str) -> tuple[str, ...]:
    """Runs of capitalised words, such as "Bank of England", and codes such as "INV-204"."""
    runs: list[list[re.Match[str]]] = [[]]
    for word in _NAME_WORD.finditer(text):
        run, spelling = runs[-1], word.group()
        if run and not _adjoins(text, run[-1], word):
            runs.append(run := [])
        if _is_capitalised(spelling) or (run and spelling in _IN_A_NAME):
            if run or fold(spelling) not in _FUNCTION_WORDS:
                run.append(word)
        elif run:
            runs.append([])
    return tuple(dict.fromkeys(name for run in runs if terms(name := _name_of(text, run))))


def _near(term: str, found: Set[str]) -> bool:
    if len(term) < _SHORTEST_WITH_A_TYPO or not term.isalpha():
        return False
    typos = 2 if len(term) >= _SHORTEST_WITH_TWO else 1
    return process.extractOne(term, found, scorer=OSA.distance, score_cutoff=typos) is not None


def _is_capitalised(word: str) -> bool:
    return any(letter.isupper() for letter in word[:2])


def _adjoins(text: str, before: re.Match[str], word: re.Match[str]) -> bool:
    gap = text[before.end() : word.start()]
    after_initial = gap.strip() == "." and len(before.group()) == 1
    return (gap in (" ", " & ") or after_initial) and not _POSSESSIVE.search(before.group())


def _name_of(text: str, run: list[re.Match[str]]) -> str:
    while run and run[-1].group() in _IN_A_NAME:
        run.pop()
    return _POSSESSIVE.sub("", text[run[0].start() : run[-1].end()]) if run else ""
