"""Lengths of time as English spells them, such as "three (3) years", and the day on which one ends."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

import regex

from blastwall.documents.sheets.conventions import Unclear
from blastwall.documents.sheets.dates import find_dates

_NUMBERS = (
    "one first, two second, three third, four fourth, five fifth, six sixth, seven seventh, eight eighth, "
    "nine ninth, ten tenth, eleven eleventh, twelve twelfth, thirteen thirteenth, fourteen fourteenth, "
    "fifteen fifteenth, sixteen sixteenth, seventeen seventeenth, eighteen eighteenth, nineteen nineteenth, "
    "twenty twentieth, thirty thirtieth, forty fortieth, fifty fiftieth, sixty sixtieth, seventy seventieth, "
    "eighty eightieth, ninety ninetieth"
)
_VALUES = {
    word: value
    for value, pair in zip([*range(1, 20), *range(20, 100, 10)], _NUMBERS.split(", "), strict=True)
    for word in pair.split()
}
_WORD = rf"(?:{'|'.join(_VALUES)})\b"
_WORDS = rf"(?P<words>(?:{_WORD}[ -]hundred\b(?: and)? ?)?(?:{_WORD}(?:(?:- ?| ){_WORD})?)?(?<=\w))"
_DIGITS = r"(?P<digits>\d{1,4}) ?(?:s ?t|n ?d|r ?d|t ?h)?"
_PERIOD = regex.compile(
    rf"(?<![\w/]|\d[.,])(?=\w)(?:{_WORDS}(?: ?\( ?{_DIGITS} ?\))?|{_DIGITS}(?: ?\({_WORDS}\))?|an?)"
    r"[ -]{0,2}(?:(?:full|consecutive|calendar) )*"
    r"(?:(?P<unit>year|month|week|day)(?:s|\(s\))?(?P<anniversary> anniversary)?"
    r"|(?P<anniversary>anniversary))(?!\w)",
    regex.IGNORECASE,
)
_ORDINAL = regex.compile(r"(?i)(?:first|second|third|th|\d ?(?:st|nd|rd))\b")
_SPELT_DAY = regex.compile(rf"(?i)\b(?=\w){_WORDS}(?: \({_DIGITS}\))?(?P<rest>(?: day)? of .{{3,20}})")
_JOINED = regex.compile(r"(?i),? (?:and |plus )?")
_UNITS = {"year": (12, 0), "month": (1, 0), "week": (0, 7), "day": (0, 1)}


class Period(NamedTuple):
    start: int
    end: int
    counts: tuple[tuple[int | None, str], ...]
    """Each with its unit. A count is None where its words and its digits differ."""
    is_anniversary: bool
    """It names the last day itself."""

    def __str__(self) -> str:
        return " and ".join(f"{count} {unit}{'s' * (count != 1)}" for count, unit in self.counts)

    def after(self, first: date, *, day_before: bool) -> date:
        """The day with the same number, or the last of a month that has no such day."""
        months = days = 0
        for count, unit in self.counts:
            if not count:
                raise Unclear("the term's length is zero, or its words and its digits differ")
            months, days = months + count * _UNITS[unit][0], days + count * _UNITS[unit][1]
        year, month = divmod(first.year * 12 + first.month - 1 + months, 12)
        try:
            same = date(year, month + 1, min(first.day, monthrange(year, month + 1)[1]))
            return same + timedelta(days - (day_before and same.day == first.day))
        except (ValueError, OverflowError):
            raise Unclear(f"{self} from {first} is no date") from None


def periods(text: str, start: int = 0, end: int | None = None) -> list[Period]:
    """In order. "Two years and six months" is one period. The text has single spaces."""
    found: list[Period] = []
    for one in _single(text, start, end):
        last = found[-1] if found else None
        is_smaller = last and _UNITS[one.counts[0][1]] < _UNITS[last.counts[-1][1]]
        if last and is_smaller and _JOINED.fullmatch(text, last.end, one.start):
            found[-1] = last._replace(end=one.end, counts=last.counts + one.counts)
        else:
            found.append(one)
    return found


def dates_in(text: str) -> list[tuple[int, int, dict[str, str]]]:
    """As `find_dates`, with those whose day is spelt out: "the first day of May, 2024"."""
    found = find_dates(text)
    for spelt in _SPELT_DAY.finditer(text):
        day = str(_count(spelt["words"]))
        for start, end, readings in find_dates(day + spelt["rest"]):
            if start == 0:
                found.append((spelt.start(), spelt.start("rest") + end - len(day), readings))
    return sorted(found, key=lambda one: one[0])


def _single(text: str, start: int, end: int | None) -> Iterator[Period]:
    for match in _PERIOD.finditer(text, start, end):
        counts = {read(match[part]) for part, read in (("words", _count), ("digits", int)) if match[part]}
        if match["anniversary"] and not counts:
            continue
        # "The third year" is no length, and neither is the word alone.
        if not match["anniversary"] and _ORDINAL.search(text, match.start(), match.start("unit")):
            continue
        count = None if len(counts) > 1 else max(counts, default=1)
        yield Period(*match.span(), ((count, (match["unit"] or "year").lower()),), bool(match["anniversary"]))


def _count(words: str) -> int:
    total = 0
    for word in regex.findall(r"\w+", words.casefold()):
        total = total * 100 if word == "hundred" else total + _VALUES.get(word, 0)
    return total
