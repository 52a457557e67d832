"""The figures of a claim, and whether its source has them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

from blastwall.documents.retrieval.words import terms, words
from blastwall.documents.sheets.numbers import SCALES

# Thousands in groups, with decimals after the other sign; or else plain digits.
_NUMBER = re.compile(
    r"(?<![\d.,])(\d{1,3}(?:([,' \u2019\u00a0\u202f])\d{3})(?:\2\d{3})*(?:\.\d+)?"
    r"|\d{1,3}(?:\.\d{3})+,\d+)(?!\d)"
    r"|\d+(?:\.\d+|,\d{1,2}(?![\d,]))?"
)
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "january february march april may june july august september october november december"
_SPELT = {
    word: Decimal(first + step * place)
    for names, first, step in ((_COUNTING, 0, 1), (_TENS, 20, 10), (_MONTHS, 1, 1))
    for place, word in enumerate(names.split())
}
_SCALE = re.compile(rf" ?({'|'.join(SCALES)})\b", re.IGNORECASE)
_ROUNDING = Context(rounding=ROUND_HALF_UP, traps=[])


@dataclass(frozen=True)
class Figure:
    text: str
    value: Decimal
    scale: int = 1
    """A million, for "2.5 million"."""

    def is_among(self, values: Iterable[Decimal]) -> bool:
        """A figure with decimals may be rounded."""
        return any(
            value == self.value
            or ("." in str(self.value) and value.quantize(self.value, context=_ROUNDING) == self.value)
            for written in values
            for value in (written, written / self.scale)
        )


def figures_in(text: str) -> list[Figure]:
    found = []
    for number in _NUMBER.finditer(text):
        digits = number[0].replace(number[2], "") if number[2] else number[0]
        if "," in digits:
            digits = digits.replace(".", "").replace(",", ".")
        scale = _SCALE.match(text, number.end())
        found.append(Figure(number[0], Decimal(digits), SCALES.get(scale[1].lower(), 1) if scale else 1))
    return found


def values_in(text: str) -> set[Decimal]:
    """Every number that a source may mean, also in words, or as a month."""
    written = {value for each in figures_in(text) for value in (each.value, each.value * each.scale)}
    spelt = {_SPELT[word] for word in words(text) if word in _SPELT}
    # "2 100" may be two numbers, but "2,100" is not.
    apart = _DIGITS.findall(re.sub(r"(?<=\d)[,'\u2019\u00a0\u202f](?=\d{3})", "", text))
    return written | spelt | set(map(Decimal, apart))


def lacking(claim: str, source: str) -> list[Figure]:
    values = values_in(source)
    return [figure for figure in figures_in(claim) if not figure.is_among(values)]


def normal_terms(text: str) -> frozenset[str]:
    """Its terms, with one spelling for each number."""
    return terms(_NUMBER.sub(lambda found: f" {figures_in(found[0])[0].value.normalize():f} ", text))
