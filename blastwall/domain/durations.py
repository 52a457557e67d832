"""Durations ("15m") and rates ("60/hour") as people write them."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator

_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)?\s*([a-z]*)")
_TO_THE_MINUTE = re.compile(r"(^|[T ])\d?\d:\d\d(Z|[+-][\d:]+)?$")
_LONGEST = 10 * 366 * 86400


def parse_duration(value: object) -> float:
    """Seconds, from a number or from text such as "30s", "15m", "24h" or "7d"."""
    seconds = 0.0
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())) and match[1]:
        seconds = float(match[1]) * _UNITS.get(match[2] or "s", 0)
    if not 0 < seconds <= _LONGEST:
        raise ValueError(f'{value!r} is not a duration above zero and within ten years, like "30s" or "7d"')
    return float(seconds)


Seconds = Annotated[float, BeforeValidator(parse_duration)]


@dataclass(frozen=True)
class Rate:
    """At most `count` writes in any window of `seconds`."""

    count: int
    seconds: float
    text: str

    @classmethod
    def parse(cls, text: str) -> "Rate":
        count, _, window = (part.strip() for part in text.partition("/"))
        try:
            rate = cls(int(count), parse_duration(window if window[:1].isdigit() else f"1{window}"), text)
        except ValueError:
            rate = None
        if rate is None or rate.count < 1 or not window[-1:].isalpha():
            raise ValueError(f'{text!r} is not a rate like "60/hour" or "5/10m"')
        return rate


def end_of(text: str, time: datetime) -> datetime:
    """For the end of a span. To a person, "until 03:38" includes that whole minute."""
    return time.replace(second=59, microsecond=999_999) if _TO_THE_MINUTE.search(text.strip()) else time
