"""Words as queries compare them: without case and accents, by their stems, and despite typos."""

import re

from py_rust_stemmers import SnowballStemmer
from rapidfuzz.distance import OSA

from blastwall.domain.letters import fold

_STEMMER = SnowballStemmer("english")
WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0dff]+(?:['\u2019]\w+)*(?:[+#]+(?!\w)|-(?![^\s?,.]))?|&")
"""Signs after a word are part of it: C++ is not C, nor is A- A."""
_APOSTROPHES = re.compile(r"['\u2019]s$|['\u2019]")


def words_of(text: str) -> list[str]:
    """Folded, and without punctuation or a possessive's ending."""
    found = WORD.findall(fold(text).replace("_", " "))
    return [word if word.isalnum() else _APOSTROPHES.sub("", word).replace("&", "and") for word in found]


def stem(word: str) -> str:
    return str(_STEMMER.stem_word(word))


def is_typo(typed: str, word: str) -> bool:
    """Whether one folded word is clearly a slip for another. Short words and numbers differ by design."""
    shorter, longer = sorted((len(typed), len(word)))
    if shorter < 4 or typed[0] != word[0] or not (typed + word).isalpha():
        return False
    if longer == 4 and sorted(typed) != sorted(word):
        return False
    most = 2 if shorter >= 9 else 1
    return 0 < OSA.distance(typed, word, score_cutoff=most) <= most
