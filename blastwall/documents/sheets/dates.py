"""Dates as people spell them. dateutil would fill in a missing day or year, and pick an order unasked."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal

from blastwall.domain.letters import fold

DateOrder = Literal["dmy", "mdy"]

_MONTHS = (
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz mrz maerz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_NAMES = {name: month for month, names in enumerate(_MONTHS, 1) for name in names.split()}
_LONGEST = 80
_FIRST_SHORT_YEAR = 1969  # As in POSIX.

_WORD = r"[^\W\d_]{3,10}"
_DAY = r"(?P<day>\d{1,2})(?:\s?(?:s ?t|n ?d|r ?d|t ?h|er|º))?"  # A PDF may split a raised "th".
_YEAR = r"(?P<year>\d{4}|'?\d\d)"
_GAP = r"[-\s/.,]{0,4}"
_FORMS = [
    rf"(?P<year>\d{{4}})[-/. ](?P<month>\d{{1,2}}|{_WORD})[-/. ]{_DAY}",
    r"(?P<year>\d{4})年(?P<month>\d{1,2})月(?P<day>\d{1,2})日",
    rf"(?P<first>\d{{1,2}})(?P<mark>[-/.]) ?(?P<second>\d{{1,2}})(?P=mark) ?{_YEAR}",
    rf"{_DAY}{_GAP}(?:(?:day\s+)?(?:of|de)\s+)?(?P<month>{_WORD}){_GAP}(?:de\s+)?{_YEAR}",
    rf"(?P<month>{_WORD}){_GAP}{_DAY}[-\s/.,]{{1,4}}{_YEAR}",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,?\s+)?"
_TIME = (
    r"(?:(?:T|,?\s+(?:at\s+)?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]m)?\s?(?:Z|UTC|GMT|[-+]\d\d:?\d\d)?)?"
)
_WHOLE = [re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE) for form in _FORMS]
_WITHIN = [re.compile(rf"(?<![\w/])(?<!\d[-.]){form}(?![\w/]|[-.,]\d)", re.IGNORECASE) for form in _FORMS]
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}\b|\d\d\.\d\d\.\d\d\b")
_SERIAL = re.compile(r"[2-5]\d{4}(?:\.\d+)?")
_DAY_ZERO = date(1899, 12, 30)
_COMPACT = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)")


def date_readings(text: str, *, compact: bool = False) -> dict[str, str]:
    """The ISO date under each order that can read the text. With `compact`, 20210601 is a date too."""
    if len(text) <= _LONGEST:
        for form in [*_WHOLE, _COMPACT] if compact else _WHOLE:
            if match := form.fullmatch(text):
                return _readings(match)
    return {}


def serial_readings(text: str) -> dict[str, str]:
    """A spreadsheet's count of days, which a date turns into when its cell loses its format."""
    if not _SERIAL.fullmatch(text):
        return {}
    return dict.fromkeys(("dmy", "mdy"), (_DAY_ZERO + timedelta(int(text[:5]))).isoformat())


def is_dotted(text: str) -> bool:
    """As 01.02.2024, which no country writes with the month first."""
    return _DOTTED.match(text) is not None


def is_shaped_as_date(text: str) -> bool:
    """True also for a day that does not exist."""
    return bool(_WHOLE[0].fullmatch(text) or _WHOLE[2].fullmatch(text)) and text[-2:].isdigit()


def find_dates(text: str) -> list[tuple[int, int, dict[str, str]]]:
    """The start, end and readings of each date in running text, in order."""
    found = [
        (match.start(), match.end(), readings)
        for form in _WITHIN
        for match in form.finditer(text)
        # In prose, "4.3.21" is a clause and "1 May 30" is no date.
        if (len(match["year"]) == 4 or "/" in match[0]) and (readings := _readings(match))
    ]
    return sorted(found, key=lambda one: one[0])


def _readings(match: re.Match[str]) -> dict[str, str]:
    parts = match.groupdict()
    year = int(parts["year"].lstrip("'"))
    if len(parts["year"]) < 4:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        orders = {"dmy": (second, first), "mdy": (first, second)}
    else:
        orders = dict.fromkeys(("dmy", "mdy"), (_month(parts["month"]), int(parts["day"])))
    readings = {}
    for order, (month, day) in orders.items():
        with suppress(ValueError):
            readings[order] = date(year, month, day).isoformat()
    return readings


@lru_cache(maxsize=1024)
def _month(word: str) -> int:
    """Its number, or 0."""
    if word.isdecimal():
        return int(word)
    months = {month for name, month in _NAMES.items() if name.startswith(fold(word))}
    return months.pop() if len(months) == 1 else 0
