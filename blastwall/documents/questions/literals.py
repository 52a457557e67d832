"""Numbers and dates, as people write them in a question."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from blastwall.documents.sheets.numbers import SCALES
from blastwall.documents.spelling import is_typo

MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_COUNTS = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
_SPELT = "|".join(_COUNTS)
_SCALES = SCALES | {"hundred": 100}
# A short one is joined to its number: "5 m" is metres.
_SCALE = "|".join(f" {word}" if len(word) > 2 else word for word in _SCALES)
UNIT = r"(?i:kg|cm|mm|km|gb|mb|tb|lbs?)\b"
_ORDINALS = ("first", "second", "third", "fourth")
_DAY, _YEAR, _NAME = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>[12]\d{3})", r"(?P<m>[a-z]{3,10})\.?"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{text})(?:(?!\w|[.,/]\d)|(?={UNIT}))", re.IGNORECASE | re.ASCII)


_DATES = [
    _pattern(each)
    for each in (
        rf"{_YEAR}[-/](?P<m>\d\d?)(?:[-/]{_DAY})?",
        rf"{_DAY}(?: of)?[ -]{_NAME},?[ -]{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
        rf"{_NAME}(?:,| of)? {_YEAR}",
        rf"(?P<m>\d\d?)/{_YEAR}",
    )
]
_NUMERIC_DATE = _pattern(rf"(\d\d?)([/.-])(\d\d?)\2{_YEAR}")
_QUARTER = _pattern(rf"(?:([qh])([1-4])|({'|'.join(_ORDINALS)}) (q|h)(?:uarter|alf))(?: of)? {_YEAR}")
_DECADE = _pattern(r"([12]\d\d)0'?s")
_MONTH = _pattern("|".join(MONTHS))
_NEAR_DAY = _pattern("yesterday|today|tomorrow")
_RELATIVE = _pattern(rf"(this|last|past|next) (?:(\d{{1,3}}|{_SPELT}) )?(day|week|month|year)s?")
_AGO = _pattern(
    rf"(\d{{1,3}}|a|{_SPELT}) (day|week|month|year)s? ago|(?<=older than )(\d{{1,3}}) (day|week|month)s?"
)
_NUMBER = _pattern(
    r"(?P<sign>-)?(?P<money>[$€£¥] ?)?"
    rf"(?P<n>\d{{1,3}}(?:,\d{{3}}){{1,5}}(?:\.\d{{1,9}})?|\d{{1,18}}(?:\.\d{{1,9}})?"
    rf"|\.\d{{1,9}}|{_SPELT}|a(?= [mb]illion))"
    rf"(?P<scale>{_SCALE})?"
    r"(?P<unit> ?(?:[$€£%]|percent))?(?P<plus>\+)?"
)


@dataclass(frozen=True)
class Literal:
    """A year such as 2021 is both a number and a period."""

    number: int | float | None = None
    period: tuple[str, str] | None = None
    """Its first and last year, month or day."""
    month: int | None = None
    """Of any year."""
    scale: int = 1
    """The 1,000 of "350k"."""
    money: bool = False
    or_more: bool = False
    ago: bool = False
    """A day counted back from today, so that more of it is earlier."""
    fault: str | None = None


def literals_at(text: str, at: int, today: date | None) -> Iterator[tuple[int, Literal]]:
    """Each reading of what starts here, with its end."""
    for pattern in _DATES:
        if (match := pattern.match(text, at)) and (month := _month(match["m"])) is not None:
            yield match.end(), _date(int(match["y"]), month, match.groupdict().get("d"))
    if match := _NUMERIC_DATE.match(text, at):
        yield match.end(), _day_or_month_first(int(match[1]), int(match[3]), int(match["y"]), match[2])
    if match := _QUARTER.match(text, at):
        months = 3 if (match[1] or match[4]).lower() == "q" else 6
        last = months * (int(match[2]) if match[2] else _ORDINALS.index(match[3].lower()) + 1)
        if last <= 12:
            period = (f"{match['y']}-{last - months + 1:02}", f"{match['y']}-{last:02}")
            yield match.end(), Literal(period=period)
    if match := _DECADE.match(text, at):
        yield match.end(), Literal(period=(f"{match[1]}0", f"{match[1]}9"))
    if match := _MONTH.match(text, at):
        yield match.end(), Literal(month=_month(match[0]))
    if today:
        yield from _relative(text, at, today)
    if match := _NUMBER.match(text, at):
        yield match.end(), _number(match)


def _month(word: str) -> int | None:
    if word.isdigit():
        return int(word)
    word = word.lower()
    return next((n for n, name in enumerate(MONTHS, 1) if name.startswith(word) or is_typo(word, name)), None)


def _date(year: int, month: int, day: str | int | None) -> Literal:
    try:
        written = date(year, month, 1 if day is None else int(day)).isoformat()[: 7 if day is None else 10]
    except ValueError:
        return Literal(fault="is no date")
    return Literal(period=(written, written))


def _day_or_month_first(first: int, second: int, year: int, separator: str) -> Literal:
    if first > 12 or first == second or separator == ".":
        return _date(year, second, first)
    if second > 12:
        return _date(year, first, second)
    return Literal(fault="could have the day or the month first; write the month as a word")


def _relative(text: str, at: int, today: date) -> Iterator[tuple[int, Literal]]:
    if match := _NEAR_DAY.match(text, at):
        day = str(today + timedelta(["yesterday", "today", "tomorrow"].index(match[0].lower()) - 1))
        yield match.end(), Literal(period=(day, day))
    if match := _AGO.match(text, at):
        day = str(_shifted(today, -int(_count(match[1] or match[3])), (match[2] or match[4]).lower()))
        yield match.end(), Literal(period=(day, day), ago=True)
    if not (match := _RELATIVE.match(text, at)):
        return
    which, unit = match[1].lower(), match[3].lower()
    other = _shifted(today, {"this": 0, "next": 1}.get(which, -1) * int(_count(match[2] or "1")), unit)
    # "The last year" runs up to today, and "last year" is the calendar's.
    if match[2] or which == "past" or text[:at].lower().endswith("the "):
        period = (str(min(today, other)), str(max(today, other)))
    elif unit == "week":
        monday = other - timedelta(other.weekday())
        period = (str(monday), str(monday + timedelta(6)))
    else:
        whole = str(other)[: {"year": 4, "month": 7}.get(unit)]
        period = (whole, whole)
    yield match.end(), Literal(period=period)


def _shifted(day: date, count: int, unit: str) -> date:
    if unit in ("day", "week"):
        return day + timedelta(count * (7 if unit == "week" else 1))
    year, month = divmod(day.year * 12 + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _count(word: str) -> Decimal:
    word = word.lower().replace(",", "")
    return Decimal(_COUNTS.index(word) if word in _COUNTS else 1 if word == "a" else word)


def _number(match: re.Match[str]) -> Literal:
    scale = _SCALES.get((match["scale"] or "").strip().lower(), 1)
    exact = _count(match["n"]) * scale
    exact = -exact if match["sign"] else exact
    unit = (match["unit"] or "").strip().lower()
    return Literal(
        number=int(exact) if exact == exact.to_integral_value() else float(exact),
        period=(match[0], match[0]) if re.fullmatch(r"(?:1[5-9]|2[01])\d\d", match[0]) else None,
        scale=scale,
        money=bool(match["money"]) or unit not in ("", "%", "percent"),
        or_more=bool(match["plus"]),
    )
