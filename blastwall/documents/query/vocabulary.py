"""The stored values of one text field, and where a text mentions them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from blastwall.documents.query.countries import SAME_COUNTRY
from blastwall.documents.spelling import is_typo, stem, words_of
from blastwall.domain.letters import fold

Match = Literal["exact", "form", "typo"]
MATCHES: tuple[Match, ...] = ("exact", "form", "typo")
"""Best first."""

_ENDINGS = ("s", "ed", "ing", "er")
_FEW = 2_000
_MOST_READINGS = 8
_LONGEST_ALIAS = 4
# "Virginia" is not short for "West Virginia", nor "paid" for "not paid".
_CHANGES_MEANING = frozenset(
    {"new", "north", "south", "east", "west", "northern", "not", "no", "non", "un", "semi", "ex", "vice"}
)


@dataclass(frozen=True)
class Found:
    start: int
    end: int
    """In words."""
    key: str
    """The stored words, folded."""
    match: Match
    whole: bool


class Vocabulary:
    def __init__(self, values: Sequence[str], *, has_long: bool = False) -> None:
        """`values` are distinct, the commonest first. With `has_long`, some were left out for length."""
        self.values = values
        self.has_long = has_long
        self._stored: dict[str, tuple[str, ...]] = {}
        for value in values:
            key = _key(value)
            self._stored[key] = (*self._stored.get(key, ()), value)
        # One string to search is far smaller than an index of words, and as quick at these sizes.
        self._lines = "\n" + "".join(f" {key} \n" for key in self._stored)

    def stored(self, key: str) -> list[str]:
        return list(self._stored.get(key, ()))

    def spelt_as(self, text: str) -> list[str]:
        """The values that differ from `text` only in case, accents and punctuation."""
        same = self.stored(_key(text))
        # "1.5" is not "1-5", nor "-3" "3".
        literal = [value for value in same if fold(value) == fold(text)]
        return literal if literal and any(char.isdigit() for char in text) else same

    def holding(self, key: str) -> Iterator[str]:
        """The longer values that have these words in a row."""
        at = self._lines.find(f" {key} ")
        while at >= 0:
            start, end = self._lines.rfind("\n", 0, at) + 2, self._lines.find("\n", at)
            line = self._lines[start : end - 1]
            if line != key and self._lines[start:at].rpartition(" ")[2] not in _CHANGES_MEANING:
                yield from self._stored[line]
            at = self._lines.find(f" {key} ", end)

    def count_holding(self, key: str) -> int:
        """An upper bound, which is quick."""
        return self._lines.count(f" {key} ")

    def nearest(self, text: str, most: int = 3) -> list[str]:
        close = process.extract(
            _key(text), self._stored.keys(), scorer=fuzz.ratio, limit=most, score_cutoff=65
        )
        return [self._stored[key][0] for key, _, _ in close]

    def corrected(self, text: str) -> Found | None:
        """The only stored words that all of `text` can stand for."""
        words = words_of(text)
        found = [each for each in self.find(words) if each.end - each.start == len(words)]
        return found[0] if len(found) == 1 else None

    def find(self, words: Sequence[str]) -> list[Found]:
        """Every run of `words` that is a stored value, and the longest ones that are part of one."""
        readings = [self._readings(word) for word in words]
        found = [each for start in range(len(words)) for each in self._runs(readings, start)]
        found += self._aliases(words)
        # Sorted so that a part comes after all that could cover it.
        found.sort(key=lambda each: (each.start, -each.end, not each.whole))
        kept: list[Found] = []
        for each in found:
            if each.whole or not any(_covers(other, each) for other in kept):
                kept.append(each)
        return kept

    def _runs(self, readings: Sequence[Sequence[tuple[str, Match]]], start: int) -> Iterator[Found]:
        runs: list[tuple[str, Match]] = list(readings[start])
        end = start + 1
        while runs:
            for key, match in runs:
                yield Found(start, end, key, match, key in self._stored)
            if end == len(readings):
                return
            longer = [
                (f"{key} {word}", max(match, how, key=MATCHES.index))
                for key, match in runs
                for word, how in readings[end]
            ]
            runs = [run for run in longer if f" {run[0]} " in self._lines][:_MOST_READINGS]
            end += 1

    def _aliases(self, words: Sequence[str]) -> Iterator[Found]:
        for start in range(len(words)):
            for end in range(start + 1, min(start + _LONGEST_ALIAS, len(words)) + 1):
                phrase = " ".join(words[start:end])
                keys = [key for key in SAME_COUNTRY.get(phrase, ()) if key in self._stored]
                if joined := self._unspaced.get(phrase.replace(" ", "")):
                    keys.append(joined)
                if phrase not in self._stored:
                    yield from (Found(start, end, key, "form", True) for key in keys)

    def _readings(self, word: str) -> list[tuple[str, Match]]:
        """The stored words that a typed word may stand for."""
        readings: list[tuple[str, Match]] = [(word, "exact")] if word in self._words else []
        if word.isalpha() and len(word) > 2:
            readings += [
                (other, "form")
                for other in self._stems.get(stem(word), ())
                if other != word and max(other, word, key=len).endswith(_ENDINGS)
            ]
        # Ireland is no slip for Iceland.
        if not readings and word.isalpha() and len(word) > 3 and word not in SAME_COUNTRY:
            close = process.extract(
                word, self._initials.get(word[0], ()), scorer=OSA.distance, score_cutoff=2, limit=20
            )
            readings = [(other, "typo") for other, _, _ in close if is_typo(word, other)]
        return readings[:_MOST_READINGS]

    @cached_property
    def _words(self) -> set[str]:
        return set(self._lines.split())

    @cached_property
    def _initials(self) -> dict[str, list[str]]:
        initials: dict[str, list[str]] = {}
        for word in sorted(filter(str.isalpha, self._words)):
            initials.setdefault(word[0], []).append(word)
        return initials

    @cached_property
    def _stems(self) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for words in self._initials.values():
            for word in words:
                stems.setdefault(stem(word), []).append(word)
        return stems

    @cached_property
    def _unspaced(self) -> dict[str, str]:
        """So that "scifi" finds "Sci-Fi". Among many names, that would join what is unrelated."""
        keys = self._stored if len(self._stored) <= _FEW else ()
        return {joined: key for key in keys if (joined := key.replace(" ", "")).isalpha()}


def _key(text: str) -> str:
    return " ".join(words_of(text)) or " ".join(text.split())


def _covers(one: Found, part: Found) -> bool:
    if (one.start, one.end) == (part.start, part.end):
        return one.whole and one.match != "typo"
    return one.start <= part.start and part.end <= one.end and (one.whole or one.match == "exact")
